import { CLUSTER } from '../kafka/rights.ts';
import { core, optional, policy, rightsIn } from '../rights.ts';

const pawl = rightsIn('pawl.dev');
const networking = rightsIn('networking.k8s.io');

/** The objects of a declared cluster, pods aside. */
export const objects = (verbs: string) =>
  [
    core(verbs, 'services configmaps secrets persistentvolumeclaims'),
    networking(verbs, 'ingresses networkpolicies'),
    policy(verbs, 'poddisruptionbudgets'),
    pawl(verbs, 'podsets'),
  ].flat();

/** Reading a declared cluster. Where no leader keeps its pods in being, a step that has the lock does. */
export const DECLARED = [
  CLUSTER,
  objects('get list'),
  core('watch create patch delete', 'pods'),
  // Only racks and node ports need this, which takes effect only through a ClusterRoleBinding.
  optional(core('get list', 'nodes')),
  pawl('watch', 'podsets'),
  pawl('get', 'kafkas'),
  policy('patch', 'poddisruptionbudgets'),
  pawl('update', 'podsets/status'),
].flat();

export const LEDGER = core('get create update', 'configmaps');

/** These take effect only through a ClusterRoleBinding, as the server's own role has. */
export const VOLUMES = optional(core('get patch', 'persistentvolumes'));
