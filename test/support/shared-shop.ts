import { afterAll, beforeAll, beforeEach } from '@jest/globals';
import { describeConfigsV4 } from '@platformatic/kafka';
import { documentsOf, fileOf, namespaceWithStorage, shopIn } from './declared.ts';
import { watchDeletions } from './kube.ts';
import { installation } from './pawl.ts';

/** One declared cluster for a test file. `config` and `documents` are changed in place, and `apply` takes them as they are then. */
export function useShop(replicas, edit = () => {}) {
  const documents = documentsOf(replicas);
  const spec = documents.kafka.spec.kafka;
  // The last node has no controller left to shut down with.
  spec.template = { pod: { terminationGracePeriodSeconds: replicas === 1 ? 3 : 15 } };
  edit(documents, spec);
  const shop = {
    documents,
    spec,
    config: spec.config,
    apply: (...flags) => [
      'kafka',
      'apply',
      '-f',
      fileOf(documents),
      '-n',
      shop.namespace.name,
      '--settle',
      '0',
      ...flags,
    ],

    /** The same, for a copy of the documents that `change` edits. */
    applyChanged(change, ...flags) {
      const copy = structuredClone(documents);
      change(copy.kafka.spec.kafka, copy);
      return shop.apply(...flags).with(3, fileOf(copy));
    },

    valuesOf: (name) =>
      Promise.all(
        shop.brokers.map(async (pod, id) => {
          const resource = { resourceType: 4, resourceName: String(id), configurationKeys: [name] };
          return (await shop.ask(pod, describeConfigsV4.api, [resource], false, false)).results[0].configs[0].value;
        }),
      ),
  };
  beforeAll(async () => {
    Object.assign(shop, shopIn(await namespaceWithStorage(), replicas));
    const { code, stderr } = await installation().run(shop.apply());
    if (code !== 0) throw new Error(stderr);
  });
  beforeEach(async () => {
    shop.deleted = await watchDeletions(shop.namespace);
  });
  afterAll(() => shop.namespace?.remove());
  return shop;
}
