import { apps, core, optional, policy, rightsIn } from '../rights.ts';

export const strimzi = (verbs: string) => optional(rightsIn('kafka.strimzi.io')(verbs, 'kafkas'));

/** A cluster's pods, whoever owns them, and a way into each. */
export const CLUSTER = [
  core('get list', 'pods'),
  core('get', 'configmaps secrets'),
  apps('get list', 'statefulsets'),
  policy('list', 'poddisruptionbudgets'),
  strimzi('get list'),
  optional(core('get create', 'pods/portforward'), rightsIn('core.strimzi.io')('list', 'strimzipodsets')),
].flat();

export const REBALANCES = optional(rightsIn('kafka.strimzi.io')('list', 'kafkarebalances'));

/** Taking a cluster from Strimzi's operator. */
export const PAUSE = [strimzi('get patch'), REBALANCES].flat();
