import { afterAll, beforeAll, beforeEach } from '@jest/globals';
import { createKafka } from './kafka.ts';
import { watchDeletions } from './kube.ts';

/** One cluster for a test file. Each test finds it healthy and unlocked, and `deleted()` lists its own deletions. */
export function useKafka({ create = createKafka, ...options } = {}) {
  const kafka = {};
  beforeAll(async () => {
    Object.assign(kafka, await create({ ...options, keep: true }));
  });
  beforeEach(async () => {
    await kafka.namespace.delete('leases', '');
    await kafka.healthy();
    kafka.deleted = await watchDeletions(kafka.namespace);
  });
  afterAll(() => kafka.namespace?.remove());
  return kafka;
}
