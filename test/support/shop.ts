import { beforeEach } from '@jest/globals';
import { documentsOf, fileOf, namespaceWithStorage, shopIn } from './declared.ts';
import { watchDeletions } from './kube.ts';
import { installation } from './pawl.ts';
import { later } from './wait.ts';

/** A new declared cluster for each test of a file. `config` and `documents` are changed in place, and `apply` takes them as they are then. */
export function useShop(replicas, edit = () => {}) {
  const shop = {
    apply: (...flags) => [
      'kafka',
      'apply',
      '-f',
      fileOf(shop.documents),
      '-n',
      shop.namespace.name,
      '--settle',
      '0',
      ...flags,
    ],

    /** The same, for a copy of the documents that `change` edits. */
    applyChanged(change, ...flags) {
      const copy = structuredClone(shop.documents);
      change(copy.kafka.spec.kafka, copy);
      return shop.apply(...flags).with(3, fileOf(copy));
    },
  };
  beforeEach(async () => {
    const documents = documentsOf(replicas);
    const spec = documents.kafka.spec.kafka;
    // The last node has no controller left to shut down with.
    spec.template = { pod: { terminationGracePeriodSeconds: replicas === 1 ? 3 : 15 } };
    edit(documents, spec);
    const namespace = await namespaceWithStorage();
    later(namespace.remove);
    Object.assign(shop, shopIn(namespace, replicas), { documents, spec, config: spec.config });
    const { code, stderr } = await installation().run(shop.apply());
    if (code !== 0) throw new Error(stderr);
    shop.deleted = await watchDeletions(namespace);
  });
  return shop;
}
