// A declared cluster as a subject of the fault harness. One node makes every kind of write that a larger cluster does.
import { X509Certificate } from 'node:crypto';
import { certificateAt } from '../support/certificates.ts';
import { documentsOf, fileOf, inventory, secretText, shopIn } from '../support/declared.ts';
import { watchDeletions } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';

export const POD = 'shop-main-0';
export const RESTART = [
  `PATCH pods/${POD}`,
  `DELETE pods/${POD}`,
  'POST events',
  'POST pods',
  `PATCH pods/${POD} (record)`,
];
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

/** Returns what tells how the node's certificates have changed since now. */
export async function certificatesIn(namespace) {
  const keys = ['tls.crt', 'ca.crt'];
  const read = () => Promise.all(keys.map((key) => secretText(namespace, POD, key)));
  const before = await read();
  return async () => {
    const [after, ca] = [await read(), await secretText(namespace, 'shop-cluster-ca-cert', 'ca.crt')];
    const shown = await certificateAt(shopIn(namespace, 1).host(POD), 9093, ca);
    return {
      showsItsSecret: shown.fingerprint256 === new X509Certificate(after[0]).fingerprint256 && after[1] === ca,
      changed: keys.filter((_, index) => before[index] !== after[index]),
      trustedCas: ca.match(/BEGIN/g).length,
    };
  };
}

export const ended = { leases: [], operations: ['SUCCEEDED'] };
