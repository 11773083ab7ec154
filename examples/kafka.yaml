# As files:     pawl kafka apply -f examples/kafka.yaml -n streaming
# As resources: kubectl apply -f examples/kafka.yaml -n streaming
apiVersion: pawl.dev/v1alpha1
kind: Kafka
metadata:
  name: shop
spec:
  # Certificates are renewed on a Sunday between 00:00 and 04:00 UTC.
  maintenanceTimeWindows: ["* * 0-3 ? * SUN"]
  kafka:
    version: 4.3.1
    listeners:
      - { name: tls, port: 9093, type: internal, tls: true }
    config:
      default.replication.factor: 3
      min.insync.replicas: 2
---
apiVersion: pawl.dev/v1alpha1
kind: KafkaNodePool
metadata:
  name: main
  labels:
    strimzi.io/cluster: shop
spec:
  replicas: 3
  roles: [controller, broker]
  resources:
    limits: { memory: 2Gi }
  storage: { type: persistent-claim, size: 20Gi }
