import { DECLARED, LEDGER } from '../declared/rights.ts';
import { core, leases, optional, rightsIn } from '../rights.ts';

/** Reading how topics and users stand, and whose they are. */
export const ENTITIES = [
  DECLARED,
  leases('get'),
  rightsIn('pawl.dev')('list', 'kafkatopics kafkausers'),
  optional(rightsIn('kafka.strimzi.io')('list', 'kafkatopics kafkausers')),
].flat();

export const TOPICS = [ENTITIES, LEDGER, leases('create update')].flat();
export const USERS = [TOPICS, core('create update delete', 'secrets')].flat();
