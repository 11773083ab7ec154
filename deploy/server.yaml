apiVersion: v1
kind: Namespace
metadata:
  name: pawl
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pawl
spec:
  replicas: 2
  # Replicas of two releases may refuse each other's work, so the old ones stop first. Operations wait meanwhile.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 100% }
  selector:
    matchLabels: { app.kubernetes.io/name: pawl }
  template:
    metadata:
      labels: { app.kubernetes.io/name: pawl }
    spec:
      serviceAccountName: pawl
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: pawl }
      containers:
        - name: pawl
          image: pawl
          args:
            - server
            - --listen=0.0.0.0:7244
            - --metrics-listen=0.0.0.0:9464
            - --auth
            - --token-audience=pawl
            - --tls-cert=/etc/pawl/tls/tls.crt
            - --tls-key=/etc/pawl/tls/tls.key
          envFrom:
            - configMapRef: { name: pawl }
            - secretRef: { name: pawl-temporal, optional: true }
          ports:
            - { name: grpc, containerPort: 7244 }
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            tcpSocket: { port: grpc }
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            tcpSocket: { port: grpc }
          # It does not ask Temporal, as a restart would not bring that back.
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tls, mountPath: /etc/pawl/tls, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tls, secret: { secretName: pawl-tls } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: pawl
spec:
  selector: { app.kubernetes.io/name: pawl }
  ports:
    - { name: grpc, port: 7244 }
    - { name: metrics, port: 9464 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pawl
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: pawl }
