// Ends a batch, however far it has come, and leaves the throttles as they were before it.
import { setTimeout as sleep } from 'node:timers/promises';
import { formatList } from '../../../kafka/format-list.ts';
import { isSameOrder, keyOf } from '../../../kafka/rebalance/moves.ts';
import { isSpent, stillRunning } from '../../../kafka/rebalance/record.ts';
import type { Cluster } from '../cluster.ts';
import { currentBroker, type Site } from '../entities/site.ts';
import { isSameVersion, type Recorded, readRecord, writeRecord } from './record.ts';
import { restore } from './throttles.ts';

const SHOWN_WITHIN_MS = 2000;

/** Moves that still run are taken back, as they would otherwise go on unthrottled. Returns the record as it is then. */
export async function windUp(
  site: Site,
  cluster: Cluster,
  record: Recorded,
  { isBlind = false } = {},
): Promise<Recorded> {
  // An attempt that was frozen must not end the batch of one that came after it.
  const present = await readRecord(site);
  if (present && !isSameVersion(present, record)) return present;
  await withdraw(cluster, record);
  const rates = await restore(cluster, record, isBlind);
  const isSame = record.batch.length === 0 && rates.length === record.rates.length;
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
  const read = async () =>
    new Map((await replicas.partitionsOf(running.map(({ topic }) => topic))).map((each) => [keyOf(each), each]));
  const before = await read();
  // A cancel drops the new replicas, so it is left out where one of those makes up for an old one that is out of sync.
  const safe = running.filter((move) => {
    const { isr = [] } = before.get(keyOf(move)) ?? {};
    return isr.every((id) => move.from.includes(id)) || move.from.every((id) => isr.includes(id));
  });
  await replicas.reassign(safe.map(({ topic, index }) => ({ topic, index })));

  // A cancel does not bring back the order, and so the preferred leader. One that came too late has left the move done.
  for (const endMs = performance.now() + SHOWN_WITHIN_MS; ; await sleep(50)) {
    const present = await read();
    const cancelled = safe.filter((move) =>
      isSameOrder(move.from.toSorted(byId), present.get(keyOf(move))?.replicas.toSorted(byId)),
    );
    if (cancelled.length < safe.length && performance.now() < endMs) continue;
    await replicas.reassign(cancelled.map(({ topic, index, from }) => ({ topic, index, replicas: from })));
    return;
  }
}

function byId(a: number, b: number): number {
  return a - b;
}
