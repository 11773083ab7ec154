# Two replicas of "pawl server". docs/deployment.md says what an overlay must add.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pawl
resources:
  - podset-crd.yaml
  - crds/kafkas.yaml
  - crds/kafkanodepools.yaml
  - crds/kafkatopics.yaml
  - crds/kafkausers.yaml
  - server.yaml
  - server-rbac.yaml
  - network-policy.yaml
  - operation-roles.yaml
  - caller-roles.yaml
configMapGenerator:
  - name: pawl
    literals:
      - TEMPORAL_ADDRESS=temporal-frontend.temporal:7233
