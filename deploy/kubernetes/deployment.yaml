apiVersion: apps/v1
kind: Deployment
metadata:
  name: rankmeld
spec:
  # The autoscaler owns the number of replicas.
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set RANKMELD_* variables of its own, named after the Services.
      enableServiceLinks: false
      # Longer than the shutdown delay and timeout together.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rankmeld
      containers:
        - name: rankmeld
          image: rankmeld
          env:
            - name: RANKMELD_CONFIG
              value: /etc/rankmeld/rankmeld.toml
            # With no CPU limit, the default would be every core of the node.
            - name: RANKMELD_THREADS
              value: "2"
            # Clients reconnect about this often, which is how a new replica gets its share.
            - name: RANKMELD_MAX_CONNECTION_AGE
              value: 2m
            # Time for every node to take the pod out of the Service.
            - name: RANKMELD_SHUTDOWN_DELAY
              value: 5s
          ports:
            - name: grpc
              containerPort: 50051
            - name: health
              containerPort: 50052
            - name: metrics
              containerPort: 9464
          # The kubelet's gRPC probes speak no TLS, so they use the health port.
          readinessProbe:
            grpc:
              port: 50052
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            grpc:
              port: 50052
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests:
              cpu: "2"
              memory: 768Mi
            # No CPU limit: throttling would stall small calls together with heavy ones.
            limits:
              memory: 768Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # No subPath, which would never see a change to the ConfigMap.
            - name: config
              mountPath: /etc/rankmeld
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: rankmeld
