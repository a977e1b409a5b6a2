apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: brainslice
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: brainslice }
