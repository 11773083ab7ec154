# Outgoing traffic stays open, as only you know where the API server, Temporal, the registries and the brokers are.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pawl
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: pawl }
  policyTypes: [Ingress]
  ingress:
    # Each call needs a token, so it may come from anywhere.
    - ports: [{ port: grpc }]
    # Metrics need no token, and they name namespaces and targets.
    - ports: [{ port: metrics }]
      from:
        - namespaceSelector:
            matchLabels: { pawl.dev/metrics: "true" }
