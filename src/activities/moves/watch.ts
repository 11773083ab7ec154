// Waits for the moves of a batch.
import { setTimeout as sleep } from 'node:timers/promises';
import { ifAnswered } from '../../clients/kafka/error.ts';
import { topicsOf } from '../../kafka/assignments.ts';
import { formatList } from '../../kafka/format-list.ts';
import { addedBy, isSameOrder, keyOf } from '../../kafka/rebalance/moves.ts';
import { type Outlook, progressOf } from '../../kafka/rebalance/progress.ts';
import { type MovesRecord, type Started, stillRunning } from '../../kafka/rebalance/record.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Cluster } from '../../services/kafka/cluster.ts';
import { currentBroker } from '../../services/kafka/entities/site.ts';
import { isSameVersion, type Recorded, readRecord } from '../../services/kafka/rebalance/record.ts';
import { impose } from '../../services/kafka/rebalance/throttles.ts';
import { siteOf } from '../entities/target.ts';
import type { Look, Step } from '../step.ts';

const MEASURE_EVERY_MS = 3000;
/** Each new text costs history. */
const REPORT_EVERY_MS = 10_000;
/** Kafka averages a throttle over 11 s, and may send nothing for that long. */
const STALLED_AFTER_MS = 20_000;
/** A broker that follows the controllers shows the end of a move by then. */
const SHOWN_WITHIN_MS = 5000;
const ELECTED_WITHIN_MS = 30_000;

interface Watched {
  /** Why the moves that still run must be taken back. */
  readonly stall?: string;
  readonly trouble?: PawlError;
}

export async function awaitCopies(
  step: Step,
  cluster: Cluster,
  record: Recorded,
  { outlook, patienceMs }: { outlook: Outlook; patienceMs: number },
): Promise<Watched> {
  const { batch, moved } = record;
  const startedMs = step.spentMs;
  let { client } = await currentBroker(cluster);
  let [measuredAtMs, reportedAtMs, gainedAtMs] = [startedMs, -Infinity, startedMs];
  let [leastBehind, fewest, copied, message] = [Infinity, Infinity, 0, ''];

  return step.waitFor(async (): Promise<Look<Watched>> => {
    const reassignments = await ifAnswered(client.replicas.reassignments());
    if (!reassignments) ({ client } = await currentBroker(cluster));
    const running = reassignments ? stillRunning(batch, reassignments) : batch;
    if (running.length === 0) return { done: {} };
    const nowMs = step.spentMs;
    if (nowMs - measuredAtMs >= MEASURE_EVERY_MS) {
      const { behind, silent, ...measured } = await measure(cluster, batch, running);
      // Strimzi's topic operator and Kafka's own tool both clear throttles that are not theirs.
      // An attempt that was frozen must not bring back those of a batch that another has ended.
      if (isSameVersion(await readRecord(siteOf(step, record.target)), record)) await impose(cluster, record);
      if (silent.length === 0 && behind < leastBehind) [leastBehind, gainedAtMs] = [behind, nowMs];
      if (running.length < fewest) [fewest, leastBehind, gainedAtMs] = [running.length, Infinity, nowMs];
      [measuredAtMs, copied] = [nowMs, measured.copied];
      const stalledMs = nowMs - gainedAtMs;
      const stall =
        silent.length > 0
          ? `broker ${formatList(silent, 10)} does not answer`
          : `the copies of ${formatList(topicsOf(running))} get no nearer to their leaders`;
      if (patienceMs > 0 && stalledMs >= Math.max(patienceMs, STALLED_AFTER_MS))
        return { done: { stall, trouble: silent.length > 0 ? undefined : tooSlow(stall, stalledMs) } };
      if (stalledMs >= STALLED_AFTER_MS) {
        if ((await step.isLockWanted()) || (await step.isAskedToHold())) return { done: { stall } };
        [message, reportedAtMs] = [
          `${stall}; ${progressOf({ bytes: outlook.bytes }, moved.bytes, moved.bytes + copied)}`,
          nowMs,
        ];
      }
    }
    if (nowMs - reportedAtMs >= REPORT_EVERY_MS) {
      // What an earlier attempt has seen copied says nothing of the speed.
      const elapsedSeconds = (step.isRetry ? nowMs : nowMs - startedMs) / 1000;
      [message, reportedAtMs] = [progressOf(outlook, moved.bytes, moved.bytes + copied, elapsedSeconds), nowMs];
    }
    return {
      blocker: { reason: measuredAtMs - gainedAtMs >= STALLED_AFTER_MS ? 'MoveStalled' : 'Moving', message },
      againInMs: nowMs - startedMs < 2000 ? 100 : 300,
    };
  });
}

/**
 * Returns the moves that have ended at their targets, once those have their preferred leaders. Unless the batch
 * `isWhole`, a crash may have kept some from starting.
 */
export async function awaitArrival(
  step: Step,
  cluster: Cluster,
  { batch }: MovesRecord,
  { isWhole }: { isWhole: boolean },
): Promise<{ arrived: Started[]; trouble?: PawlError }> {
  const link = await currentBroker(cluster);
  const reassignments = await link.client.replicas.reassignments();
  const [ours, running] = [stillRunning(batch, reassignments), new Set(reassignments.map(keyOf))];
  for (const startedMs = performance.now(); ; await sleep(50)) {
    const partitions = await link.client.replicas.partitionsOf(batch.map(({ topic }) => topic));
    const present = new Map(partitions.map((each) => [keyOf(each), each]));
    const ended = batch.filter((move) => !ours.includes(move) && present.has(keyOf(move)));
    const isAt = (move: Started, end: 'from' | 'to') =>
      !running.has(keyOf(move)) && isSameOrder(move[end], present.get(keyOf(move))?.replicas);
    const arrived = ended.filter((move) => isAt(move, 'to'));
    const waitedMs = performance.now() - startedMs;
    if (arrived.length < ended.length && waitedMs < SHOWN_WITHIN_MS) continue;

    const misled = arrived
      .flatMap((move) => present.get(keyOf(move)) ?? [])
      .filter(({ leader, replicas: [first = -1], isr }) => leader !== first && isr.includes(first));
    if (misled.length > 0 && waitedMs < ELECTED_WITHIN_MS) {
      await ifAnswered(link.client.electPreferred(misled));
      await step.checkStop(1000);
      continue;
    }
    const strayed = ended.filter((move) => !arrived.includes(move) && (isWhole || !isAt(move, 'from')));
    const nextStep = 'The other moves of the batch stand. Run the command again once that is over';
    const message =
      strayed.length > 0
        ? `someone has cancelled or redirected a move of ${formatList(topicsOf(strayed))}, and pawl leaves it to them`
        : misled.length > 0 && `Kafka does not elect the preferred leaders of ${formatList(topicsOf(misled))}`;
    return { arrived, trouble: message ? new PawlError('CONFLICT', message, { nextStep }) : undefined };
  }
}

/** A copy has to catch up with what is written meanwhile too, so it is measured against its sources as they are now. */
async function measure(cluster: Cluster, batch: readonly Started[], running: readonly Started[]) {
  const sizes = new Map<number, Map<string, number>>();
  const ids = new Set(running.flatMap(({ from, to }) => [...from, ...to]));
  const asked = (await cluster.brokers()).filter(({ identity }) => ids.has(identity.nodeId));
  await Promise.all(
    asked.map(async ({ client, identity }) => {
      const stored = (await ifAnswered(client.replicas.directories(running)))?.flatMap(({ replicas }) => replicas);
      if (stored) sizes.set(identity.nodeId, new Map(stored.map((each) => [keyOf(each), each.bytes])));
    }),
  );
  let [behind, copied] = [0, 0];
  for (const move of batch) {
    const sizeOn = (id: number) => sizes.get(id)?.get(keyOf(move)) ?? 0;
    for (const id of addedBy(move)) {
      copied += running.includes(move) ? Math.min(sizeOn(id), move.bytes) : move.bytes;
      behind += Math.max(Math.max(...move.from.map(sizeOn)) - sizeOn(id), 0);
    }
  }
  const needed = running.flatMap((move) =>
    move.from.some((id) => sizes.has(id)) ? move.to : [...move.from, ...move.to],
  );
  return { behind, copied, silent: [...new Set(needed)].filter((id) => !sizes.has(id)) };
}

function tooSlow(stall: string, stalledMs: number): PawlError {
  return new PawlError(
    'TIMED_OUT',
    `${stall}, and have not for ${Math.round(stalledMs / 1000)}s, so they are taken back`,
    {
      nextStep: "Run it again with a --throttle well above what those topics are written at, or see the brokers' logs",
    },
  );
}
