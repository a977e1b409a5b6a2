# Stateless replicas. The log and the keys are in PostgreSQL, and the models are in the image.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: brainslice
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: brainslice }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: brainslice }
    spec:
      automountServiceAccountToken: false
      # Otherwise Kubernetes adds BRAINSLICE_* variables of its own, named after the Service.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: brainslice }
      containers:
        - name: service
          image: brainslice
          env:
            - name: BRAINSLICE_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: brainslice, key: database-url }
          ports:
            - { name: http, containerPort: 8000 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 10
          lifecycle:
            # Keeps accepting requests until the Service has stopped sending them here.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: "2", memory: 1Gi, ephemeral-storage: 4Gi }
            limits: { cpu: "2", memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: uploads, mountPath: /tmp }
      volumes:
        - { name: uploads, emptyDir: {} }
