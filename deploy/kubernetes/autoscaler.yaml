apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: rankmeld
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: rankmeld
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 60
