// A declared cluster as a subject of the fault harness. One node makes every kind of write that a larger cluster does.
import { documentsOf, fileOf, inventory } from '../support/declared.ts';
import { watchDeletions } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';

export const POD = 'shop-main-0';
export const times = (label, count) =>
  Array.from({ length: count }, (_, index) => (index === 0 ? label : `${label} #${index + 1}`));

export function documents(edit = {}) {
  const given = documentsOf(1);
  // Alone, a node has no controller left to shut down with.
  Object.assign(given.kafka.spec.kafka, { template: { pod: { terminationGracePeriodSeconds: 3 } }, ...edit });
  return fileOf(given);
}

export async function subject(pawl, namespace, args, more = async () => ({})) {
  const deletions = await watchDeletions(namespace);
  const locks = async () => (await namespace.names('leases')).filter((name) => name !== 'pawl-requests-shop');
  return {
    pawl,
    args: [...args, '-n', namespace.name],
    leases: locks,
    endState: async () => ({
      objects: Object.keys(await inventory(namespace)).length,
      deleted: deletions(),
      leases: await locks(),
      operations: (await pawl.operations()).map(({ state }) => state),
      ...(await more()),
    }),
  };
}

export async function applyUndisturbed(namespace, file = documents()) {
  const { code, stderr } = await installation().run(['kafka', 'apply', '-f', file, '-n', namespace.name]);
  if (code !== 0) throw new Error(stderr);
}

export const ended = { leases: [], operations: ['SUCCEEDED'] };
