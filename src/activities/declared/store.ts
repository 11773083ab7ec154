// The writes of a ledger and of Secrets. Each fails if another attempt has written meanwhile, so a cluster never gets a
// second id, and a late attempt cannot replace a key that is in use.
import { ConfigMap, Secret } from '../../clients/kube/apis/core-v1.ts';
import { Ledger } from '../../kafka/declared/ledger.ts';
import { labelsOf, namesOf } from '../../kafka/declared/names.ts';
import type { WantedSecret } from '../../kafka/declared/secrets.ts';
import { formatList } from '../../kafka/format-list.ts';
import type { Outcome } from '../../operations/protocol.ts';
import type { KubeObject } from '../../clients/kube/meta.ts';
import { LEDGER_KEY, ledgerAmong } from '../../services/kafka/inventory.ts';
import type { Step } from '../step.ts';

/**
 * A write that only takes note of what is so may skip `confirm`, and so need no open window. With `seen`, it fails if
 * the ledger is no longer the one among those objects.
 */
export async function writeLedger(
  step: Step,
  cluster: string,
  ledger: Ledger,
  { confirm = true, seen = [] }: { confirm?: boolean; seen?: readonly KubeObject[] } = {},
): Promise<void> {
  const maps = step.kube.resource(ConfigMap, step.namespace);
  const { ledger: name } = namesOf(cluster);
  const data = { [LEDGER_KEY]: JSON.stringify(Ledger.parse(ledger)) };
  const present = await maps.get(name);
  if (present?.data[LEDGER_KEY] === data[LEDGER_KEY]) return;
  if (confirm) await step.confirm();
  const { metadata } = ledgerAmong(cluster, seen) ?? {};
  await (present
    ? maps.update({ ...present, metadata: metadata ?? present.metadata, data })
    : maps.create({ metadata: { name, labels: labelsOf(cluster) }, data }));
}

/** `seen` are the Secrets from which the wanted ones were worked out. */
export async function writeSecrets(
  step: Step,
  cluster: string,
  wanted: readonly WantedSecret[],
  seen: ReadonlyMap<string, Secret>,
): Promise<Outcome> {
  const secrets = step.kube.resource(Secret, step.namespace);
  for (const { name, nodeId, content } of wanted) {
    const data = Object.fromEntries(
      Object.entries(content).map(([key, text]) => [key, Buffer.from(text).toString('base64')]),
    );
    const present = seen.get(name);
    await step.confirm();
    await (present
      ? secrets.update({ ...present, data })
      : secrets.create({ metadata: { name, labels: labelsOf(cluster, nodeId) }, data }));
  }
  return wanted.length > 0 ? { outcome: `wrote the Secrets ${formatList(wanted.map(({ name }) => name))}` } : {};
}
