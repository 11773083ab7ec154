import { defineKind, type Scheme } from '../scheme.ts';

const apiVersion = 'rbac.authorization.k8s.io/v1';
const cluster = { apiVersion, scope: 'Cluster' } as const;

export const Role = defineKind({ apiVersion, kind: 'Role', plural: 'roles' }, {});
export const RoleBinding = defineKind({ apiVersion, kind: 'RoleBinding', plural: 'rolebindings' }, {});
export const ClusterRole = defineKind({ ...cluster, kind: 'ClusterRole', plural: 'clusterroles' }, {});
export const ClusterRoleBinding = defineKind(
  { ...cluster, kind: 'ClusterRoleBinding', plural: 'clusterrolebindings' },
  {},
);

export function addToScheme(scheme: Scheme): void {
  scheme.add(Role, RoleBinding, ClusterRole, ClusterRoleBinding);
}
