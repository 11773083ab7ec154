import { apps, clusterWide, core, optional, rightsIn } from '../rights.ts';

export const olm = rightsIn('operators.coreos.com');
export const crds = (verbs: string) =>
  clusterWide(rightsIn('apiextensions.k8s.io')(verbs, 'customresourcedefinitions'));
const rbac = rightsIn('rbac.authorization.k8s.io');

/** What is installed in the namespace. */
export const INVENTORY = [
  olm('get list', 'catalogsources subscriptions installplans clusterserviceversions'),
  olm('list', 'operatorgroups'),
  olm('get', 'operatorconditions'),
].flat();

/** Why a pod does not start. */
export const DIAGNOSIS = [
  core('list', 'pods'),
  apps('get list', 'deployments'),
  apps('list', 'replicasets'),
  optional(core('list', 'events')),
].flat();

/** The login and the CA for a registry. */
export const PULL = optional(core('get', 'secrets serviceaccounts'));

/** Who else uses a CRD. */
export const CRD_REVIEW = [crds('get'), clusterWide(olm('get list', 'clusterserviceversions'))].flat();

/** The objects of a catalog's server. */
export const servers = (verbs: string) => [...core(verbs, 'configmaps services'), ...apps(verbs, 'deployments')];

/** What a CSV that was deleted in a reinstall has left behind. */
export const ORPHANS = [
  apps('list delete', 'deployments'),
  olm('delete', 'operatorconditions'),
  optional(rbac('list delete', 'roles rolebindings')),
].flat();

/** What OLM has made for a package, in the namespace and beyond. */
export const LEFTOVERS = [
  optional(rbac('get', 'roles rolebindings'), core('get', 'secrets serviceaccounts')),
  clusterWide(olm('get', 'operators'), rbac('get', 'clusterroles clusterrolebindings')),
].flat();
