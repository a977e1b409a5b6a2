apiVersion: v1
kind: Service
metadata:
  name: brainslice
spec:
  selector: { app.kubernetes.io/name: brainslice }
  ports:
    - { name: http, port: 8000, targetPort: http }
