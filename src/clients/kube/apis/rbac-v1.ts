import { defineKind, type Scheme } from '../scheme.ts';

const cluster = { apiVersion: 'rbac.authorization.k8s.io/v1', scope: 'Cluster' } as const;

export const ClusterRole = defineKind({ ...cluster, kind: 'ClusterRole', plural: 'clusterroles' }, {});
export const ClusterRoleBinding = defineKind(
  { ...cluster, kind: 'ClusterRoleBinding', plural: 'clusterrolebindings' },
  {},
);

export function addToScheme(scheme: Scheme): void {
  scheme.add(ClusterRole, ClusterRoleBinding);
}
