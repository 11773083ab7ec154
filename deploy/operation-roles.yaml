# Bind these to the service account pawl, with a RoleBinding in each namespace in which it is to work.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-olm
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, patch, delete] }
  - { apiGroups: [""], resources: [configmaps, services], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [""], resources: [pods], verbs: [list, delete] }
  - { apiGroups: [""], resources: [secrets, serviceaccounts], verbs: [get] }
  - { apiGroups: [apps], resources: [deployments], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [apps], resources: [replicasets], verbs: [list] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, delete] }
  - apiGroups: [operators.coreos.com]
    resources: [catalogsources, subscriptions]
    verbs: [get, list, create, patch, delete]
  - { apiGroups: [operators.coreos.com], resources: [operatorgroups], verbs: [list, create, delete] }
  - { apiGroups: [operators.coreos.com], resources: [installplans], verbs: [get, list, patch, delete] }
  - { apiGroups: [operators.coreos.com], resources: [clusterserviceversions], verbs: [get, list, patch, delete] }
  - { apiGroups: [operators.coreos.com], resources: [clusterserviceversions/status], verbs: [patch] }
  - { apiGroups: [operators.coreos.com], resources: [operatorconditions], verbs: [get, delete] }
  - { apiGroups: [""], resources: [events], verbs: [list] }
---
# For checking CRD changes, a cleanup that deletes CRDs, and rollbacks. This one and the next need a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-olm-crds
rules:
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, delete] }
  - { apiGroups: [operators.coreos.com], resources: [clusterserviceversions], verbs: [get, list] }
  - { apiGroups: [operators.coreos.com], resources: [operators], verbs: [get] }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [get] }
---
# OLM makes a role that may read each API of each operator, and this one gathers them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-olm-objects
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: { olm.managed: "true", rbac.authorization.k8s.io/aggregate-to-view: "true" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-kafka-roll
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, patch, delete] }
  - { apiGroups: [""], resources: [pods], verbs: [get, list, patch, delete] }
  - { apiGroups: [""], resources: [pods/portforward], verbs: [get, create] }
  - { apiGroups: [""], resources: [configmaps, secrets], verbs: [get] }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list] }
  - { apiGroups: [apps], resources: [statefulsets], verbs: [get, list] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list] }
  - { apiGroups: [events.k8s.io], resources: [events], verbs: [create] }
  - { apiGroups: [kafka.strimzi.io], resources: [kafkas], verbs: [get, list, patch] }
  - { apiGroups: [kafka.strimzi.io], resources: [kafkarebalances], verbs: [list] }
  - { apiGroups: [core.strimzi.io], resources: [strimzipodsets], verbs: [list] }
---
# Beside pawl-kafka-roll.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-kafka-apply
rules:
  - apiGroups: [""]
    resources: [services, configmaps, secrets, persistentvolumeclaims]
    verbs: [get, list, create, update, patch, delete]
  - { apiGroups: [""], resources: [pods], verbs: [watch, create] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, create, update, patch, delete] }
  - { apiGroups: [pawl.dev], resources: [podsets], verbs: [get, list, watch, create, update, patch, delete] }
  - { apiGroups: [pawl.dev], resources: [podsets/status], verbs: [update] }
