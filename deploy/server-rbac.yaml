# What the server needs before it is given any namespace to work in.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pawl
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pawl-leader
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pawl-leader], verbs: [get, update, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pawl-leader
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: pawl-leader }
subjects: [{ kind: ServiceAccount, name: pawl }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pawl-key
rules:
  # The first replica makes the key. Kubernetes cannot limit a create to one name.
  - { apiGroups: [""], resources: [secrets], verbs: [create] }
  - { apiGroups: [""], resources: [secrets], resourceNames: [pawl-key], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pawl-key
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: pawl-key }
subjects: [{ kind: ServiceAccount, name: pawl }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-server
rules:
  - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
  - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
  # The PodSet controller watches everywhere, and writes only where pawl-kafka-apply is bound.
  - { apiGroups: [pawl.dev], resources: [podsets], verbs: [list, watch] }
  - { apiGroups: [""], resources: [pods], verbs: [list, watch] }
  # These show Strimzi's clusters in the metrics, and whether its operator still runs.
  - { apiGroups: [kafka.strimzi.io], resources: [kafkas], verbs: [list] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [strimzi-cluster-operator], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pawl-server
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-server }
subjects: [{ kind: ServiceAccount, name: pawl }]
