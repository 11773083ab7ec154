import { CLUSTER } from '../kafka/rights.ts';
import { core, optional, policy, rightsIn } from '../rights.ts';

const pawl = rightsIn('pawl.dev');

/** The objects of a declared cluster, pods aside. */
export const objects = (verbs: string) =>
  [
    core(verbs, 'services configmaps secrets persistentvolumeclaims'),
    policy(verbs, 'poddisruptionbudgets'),
    pawl(verbs, 'podsets'),
  ].flat();

/** Reading a declared cluster. Where no leader keeps its pods in being, a step that has the lock does. */
export const DECLARED = [
  CLUSTER,
  objects('get list'),
  core('watch create delete', 'pods'),
  pawl('watch', 'podsets'),
  pawl('get', 'kafkas'),
  policy('patch', 'poddisruptionbudgets'),
  pawl('update', 'podsets/status'),
].flat();

export const LEDGER = core('get create update', 'configmaps');

/** These take effect only through a ClusterRoleBinding, as the server's own role has. */
export const VOLUMES = optional(core('get patch', 'persistentvolumes'));
