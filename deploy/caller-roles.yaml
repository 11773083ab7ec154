# For those who call the server, to be bound per namespace. The resources exist only in pawl's access checks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-on-call
rules:
  - apiGroups: [pawl.dev]
    resources: [runbundle, upgradebundle, cleanup, rollkafka, applykafka, deletekafka, "*/schedules"]
    verbs: [get, pause, resume, cancel]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-operator
rules:
  - apiGroups: [pawl.dev]
    resources: [runbundle, upgradebundle, cleanup, rollkafka, applykafka, deletekafka, "*/schedules"]
    verbs: [get, create, approve, pause, resume, cancel, trigger, delete]
