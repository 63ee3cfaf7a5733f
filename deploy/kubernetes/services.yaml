# One address. Each connection goes to one replica.
apiVersion: v1
kind: Service
metadata:
  name: rankmeld
spec:
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
      appProtocol: grpc
---
# Every replica's address, for clients that balance each call with round_robin.
apiVersion: v1
kind: Service
metadata:
  name: rankmeld-headless
spec:
  clusterIP: None
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
      appProtocol: grpc
    - name: metrics
      port: 9464
      targetPort: metrics
