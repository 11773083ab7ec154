// Ends a batch, however far it has come, and leaves the throttles as they were before it.
import { formatList } from '../../../kafka/format-list.ts';
import { keyOf } from '../../../kafka/rebalance/moves.ts';
import { isSpent, stillRunning } from '../../../kafka/rebalance/record.ts';
import type { Cluster } from '../cluster.ts';
import { currentBroker, type Site } from '../entities/site.ts';
import { type Recorded, readRecord, writeRecord } from './record.ts';
import { restore } from './throttles.ts';

/** Moves that still run are taken back, as they would otherwise go on unthrottled. Returns the record as it is then. */
export async function windUp(site: Site, cluster: Cluster, record: Recorded): Promise<Recorded> {
  // An attempt that was frozen must not end the batch of one that came after it.
  const present = await readRecord(site);
  if (present && present.lease?.metadata.resourceVersion !== record.lease?.metadata.resourceVersion) return present;
  await withdraw(cluster, record);
  const rates = await restore(cluster, record);
  const isSame = record.batch.length + record.lists.length === 0 && rates.length === record.rates.length;
  const left = { ...record, lease: present?.lease, batch: [], lists: [], rates };
  return isSame || (!present && isSpent(left)) ? left : writeRecord(site, left);
}

export function leftoverWarnings({ name, rates }: Recorded): string[] {
  const ids = [...new Set(rates.map(({ id }) => id))];
  return ids.length > 0
    ? [
        `broker ${formatList(ids, 10)} does not answer, and so keeps pawl's throttled rate, which slows nothing by itself. Once it is back, run "pawl release ${name}"`,
      ]
    : [];
}

async function withdraw(cluster: Cluster, { batch }: Recorded): Promise<void> {
  if (batch.length === 0) return;
  const { replicas } = (await currentBroker(cluster)).client;
  const running = stillRunning(batch, await replicas.reassignments());
  if (running.length === 0) return;
  const inSync = new Map(
    (await replicas.partitionsOf(running.map(({ topic }) => topic))).map((each) => [keyOf(each), each.isr]),
  );
  // Where only a new replica is in sync, a cancel would drop the one complete copy.
  const safe = running.filter((move) => inSync.get(keyOf(move))?.some((id) => move.from.includes(id)));
  await replicas.reassign(safe.map(({ topic, index }) => ({ topic, index })));
  // A cancel does not bring back the order, and so the preferred leader.
  const left = new Set((await replicas.reassignments()).map(keyOf));
  const back = new Map(
    (await replicas.partitionsOf(safe.map(({ topic }) => topic))).map((each) => [keyOf(each), each.replicas]),
  );
  const cancelled = safe.filter(
    (move) => !left.has(keyOf(move)) && move.from.every((id) => back.get(keyOf(move))?.includes(id)),
  );
  await replicas.reassign(cancelled.map(({ topic, index, from }) => ({ topic, index, replicas: from })));
}
