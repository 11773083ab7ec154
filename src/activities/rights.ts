// The Kubernetes rights that steps declare. The doctor's checks and the roles in deploy/ follow from them.

export interface Right {
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  /** Only some requests or clusters need it, so the doctor does not ask for it. */
  readonly isOptional?: boolean;
  /** It takes a ClusterRoleBinding. */
  readonly isClusterWide?: boolean;
}

/** Gives what makes the rights of an API group from verbs and resources, each separated by spaces. */
export function rightsIn(group: string): (verbs: string, resources: string) => Right[] {
  return (verbs, resources) =>
    resources.split(' ').flatMap((resource) => verbs.split(' ').map((verb) => ({ verb, group, resource })));
}

export const core = rightsIn('');
export const apps = rightsIn('apps');
export const policy = rightsIn('policy');
export const leases = (verbs: string) => rightsIn('coordination.k8s.io')(verbs, 'leases');

export function optional(...rights: readonly Right[][]): Right[] {
  return rights.flat().map((right) => ({ ...right, isOptional: true }));
}

export function clusterWide(...rights: readonly Right[][]): Right[] {
  return optional(...rights).map((right) => ({ ...right, isClusterWide: true }));
}
