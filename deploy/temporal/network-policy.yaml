# Apply this in Temporal's namespace. Whoever reaches Temporal can read, steer and terminate operations.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: temporal-for-pawl
spec:
  # Temporal's Helm chart gives this label to its services, its UI and its admin tools. All of them are covered, since
  # the UI and the internal services would otherwise be ways around the frontend.
  podSelector:
    matchLabels: { app.kubernetes.io/name: temporal }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: temporal }
    - ports: [{ port: 7233 }]
      from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: pawl }
          podSelector:
            matchLabels: { app.kubernetes.io/name: pawl }
