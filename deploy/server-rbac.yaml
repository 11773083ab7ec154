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
  # The leader watches everywhere, and changes a cluster only where pawl-kafka-apply is bound.
  - {
      apiGroups: [pawl.dev],
      resources: [podsets, kafkas, kafkanodepools, kafkatopics, kafkausers],
      verbs: [list, watch],
    }
  - { apiGroups: [""], resources: [pods], verbs: [list, watch] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch] }
  # A broker's rack, and the address of its node port, are those of its Node.
  - { apiGroups: [""], resources: [nodes], verbs: [get, list] }
  # Elsewhere, a resource's status says that the role is missing.
  - {
      apiGroups: [pawl.dev],
      resources: [kafkas/status, kafkanodepools/status, kafkatopics/status, kafkausers/status],
      verbs: [update],
    }
  - { apiGroups: [events.k8s.io], resources: [events], verbs: [create] }
  # These keep a cluster's data from going with its namespace, and the cluster from going with the CRD.
  - { apiGroups: [""], resources: [persistentvolumes], verbs: [get, patch] }
  - {
      apiGroups: [apiextensions.k8s.io],
      resources: [customresourcedefinitions],
      resourceNames: [kafkas.pawl.dev, kafkatopics.pawl.dev, kafkausers.pawl.dev],
      verbs: [get],
    }
  # These let a deletable topic's resource go with its namespace, whose role bindings may have gone first.
  - { apiGroups: [""], resources: [namespaces], verbs: [get] }
  - { apiGroups: [pawl.dev], resources: [kafkatopics], verbs: [patch] }
  # This shows Strimzi's clusters in the metrics.
  - { apiGroups: [kafka.strimzi.io], resources: [kafkas], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pawl-server
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-server }
subjects: [{ kind: ServiceAccount, name: pawl }]
