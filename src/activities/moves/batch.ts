// One batch of moves, from the look to the last throttle that is put back. Throttles exist only within this step, and
// the record in the cluster comes before them, so whoever finds that record can finish the batch.
import { KafkaError } from '../../clients/kafka/error.ts';
import { planAvailable } from '../../kafka/rebalance/availability.ts';
import { leewayOf, nextBatchOf } from '../../kafka/rebalance/batch.ts';
import { NOTHING, secondsFor, type Totals, totalsOf } from '../../kafka/rebalance/estimate.ts';
import { addedBy, isSameOrder, keyOf, type Move } from '../../kafka/rebalance/moves.ts';
import { type Outlook, progressOf } from '../../kafka/rebalance/progress.ts';
import { isSpent } from '../../kafka/rebalance/record.ts';
import { blockerOfMoves, rackObjection, raisedObjection, warningsOn } from '../../kafka/rebalance/readiness.ts';
import { withLeftovers } from '../../kafka/rebalance/throttles.ts';
import type { Blocker } from '../../operations/blocker.ts';
import { PawlError } from '../../operations/failure.ts';
import { describeTotals } from '../../operations/moves.ts';
import type { Outcome } from '../../operations/protocol.ts';
import type { Cluster } from '../../services/kafka/cluster.ts';
import { currentBroker, type Site } from '../../services/kafka/entities/site.ts';
import { deleteRecord, type Recorded, readRecord, writeRecord } from '../../services/kafka/rebalance/record.ts';
import { inSlices, surveyReplicas } from '../../services/kafka/rebalance/survey.ts';
import { impose, throttlesFor } from '../../services/kafka/rebalance/throttles.ts';
import { leftoverWarnings, windUp } from '../../services/kafka/rebalance/wind-up.ts';
import { refuse } from '../declared/survey.ts';
import { siteOf } from '../entities/target.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import { type Look, type Step, Stop } from '../step.ts';
import type { BatchResult, Job } from './job.ts';
import { blockerOf } from './plan.ts';
import { awaitArrival, awaitCopies } from './watch.ts';

type Next = Pick<BatchResult, 'isDone' | 'givesWay' | 'warnings'> | { moves: readonly Move[]; batch: readonly Move[] };

/** Each look asks every broker for every replica. */
const LOOK_AGAIN_MS = 2000;

export function moveBatch(step: Step, job: Job): Promise<BatchResult> {
  const site = siteOf(step, job.target);
  // An earlier attempt may have throttled something, and only the record can tell.
  step.mayStopBlind = false;
  return withCluster(step, job.target, async (cluster) => {
    step.onOrphaned = () => restoreThrottles(step, job.target);
    const found = await readRecord(site);
    const isOwn = found?.operation === step.operation.id && found.run === job.run;
    const moved = isOwn && found.moved.partitions > (job.moved?.partitions ?? 0) ? found.moved : (job.moved ?? NOTHING);
    const own = { operation: step.operation.id, name: step.operation.target, target: job.target, run: job.run, moved };
    if (found?.batch.length) {
      // It is that of an operation which has ended without a worker, or has lost the lock.
      if (!isOwn) await step.confirm();
      const record = isOwn ? found : await writeRecord(site, { ...found, ...own });
      const { bytes } = totalsOf(record.batch, moved);
      const outlook = { bytes: Math.max(job.planned?.bytes ?? 0, bytes) };
      return { ...(await seeThrough(step, cluster, job, record, outlook)), planned: job.planned };
    }

    step.mayStopBlind = true;
    const next = await step.waitFor(() => look(step, cluster, job, moved));
    const earlier = found && (await windUp(site, cluster, found));
    if (!('batch' in next))
      return {
        ...next,
        moved,
        planned: job.planned,
        warnings: [...(next.warnings ?? []), ...(earlier ? leftoverWarnings(earlier) : [])],
      };

    const { batch, moves } = next;
    const wanted = await throttlesFor(cluster, batch, job.throttle);
    const rates = withLeftovers(wanted.rates, earlier?.rates ?? []);
    // Unlike a create, an update that arrives late is refused, and so cannot record a batch that has long been done.
    const lease = earlier?.lease ?? (await writeRecord(site, { ...own, batch: [], lists: [], rates: [] })).lease;
    await step.confirm();
    step.mayStopBlind = false;
    const record = await writeRecord(site, { ...own, ...wanted, rates, batch: [...batch], lease });
    const total = totalsOf(moves, moved);
    const outlook = { bytes: total.bytes, seconds: secondsFor(moves, job.throttle) };
    const start = () => begin(step, cluster, { ...record, rates: rates.slice(0, wanted.rates.length) });
    return { ...(await seeThrough(step, cluster, job, record, outlook, start)), planned: job.planned ?? total };
  });
}

/** Comes before the first batch, and on every way out. The batch of another operation is left for `moveBatch` to finish. */
export async function restoreThrottles(step: Step, target: Site['target']): Promise<Outcome> {
  const site = siteOf(step, target);
  const found = await readRecord(site);
  if (!found || (found.operation !== step.operation.id && found.batch.length > 0)) return {};
  const record = await withCluster(step, target, (cluster) => windUp(site, cluster, found));
  if (isSpent(record)) await deleteRecord(site, record);
  const [warning] = leftoverWarnings(record);
  return { outcome: warning ?? (!isSpent(found) ? 'they are as they were' : undefined) };
}

async function look(step: Step, cluster: Cluster, job: Job, moved: Totals): Promise<Look<Next>> {
  const { target, goal, expected, planned, allowUnavailable } = job;
  // The operation that waits may be the very roll that mends a broker.
  const waitAt = async (blocker: Blocker): Promise<Look<Next>> =>
    (await step.isLockWanted()) ? { done: { givesWay: true } } : { blocker, againInMs: LOOK_AGAIN_MS };
  const seen = await surveyReplicas(siteOf(step, target), cluster).catch((error: unknown) => {
    if (error instanceof KafkaError && error.problem === 'silent') return error;
    throw error;
  });
  if (seen instanceof KafkaError) return waitAt({ reason: 'NodeSilent', message: seen.message });
  // An empty broker may be the one that keeps the racks apart.
  const countsOnAll = goal.balances || seen.brokers.some(({ rack }) => rack);
  const blocker = await blockerOf(step, target, seen, goal, countsOnAll ? (seen.declared ?? expected) : []);
  if (blocker) return waitAt(blocker);
  refuse('UNSAFE', raisedObjection(seen, goal));
  if (goal.balances) refuse('UNSUPPORTED', rackObjection(seen, goal.leaving));

  const { balances, trades } = leewayOf(planned, moved);
  const plan = await inSlices(
    planAvailable(seen, { ...goal, balances: goal.balances && balances }, { allowUnavailable, trades }),
  );
  const { moves, obstacle } = plan;
  // The files of a replica that has moved away are deleted only after a minute.
  if (obstacle?.reason === 'NoSpace') return waitAt({ reason: 'NoSpace', message: obstacle.message });
  refuse('UNSAFE', obstacle ?? plan.objection);
  const batch = nextBatchOf(moves, seen.brokers, job);
  if (batch.length > 0) return { done: { moves, batch } };
  const stuck = moves.length > 0 ? blockerOfMoves(moves, seen) : undefined;
  if (stuck && moves.some(({ isRequired }) => isRequired)) return waitAt(stuck);
  const uneven = stuck?.message ?? (goal.balances && !trades ? 'the cluster has kept changing meanwhile' : undefined);
  const warnings = [...warningsOn(seen, goal, plan), ...(uneven ? [`the brokers may not be even, as ${uneven}`] : [])];
  return { done: { isDone: true, warnings } };
}

/** Returns whether it has started the moves. It has not if a partition has changed since the look. */
async function begin(step: Step, cluster: Cluster, record: Recorded): Promise<boolean> {
  const { batch } = record;
  // A worker that was frozen at the record's write must throttle nothing once another attempt has taken over.
  await step.checkStop(0);
  const copiers = new Set(batch.flatMap((move) => (addedBy(move).length > 0 ? [move.leader, ...addedBy(move)] : [])));
  const unthrottled = (await impose(cluster, record)).find(({ id }) => copiers.has(id));
  if (unthrottled) throw new KafkaError('rejected', `broker ${unthrottled.id} does not take its throttle`);
  const { replicas } = (await currentBroker(cluster)).client;
  await step.confirm();
  // Kafka lets a new target override a running one, so this is the last thing that is asked.
  const [running, partitions] = await Promise.all([
    replicas.reassignments(),
    replicas.partitionsOf(batch.map(({ topic }) => topic)),
  ]);
  const present = new Map(partitions.map((each) => [keyOf(each), each.replicas]));
  if (running.length > 0 || !batch.every((move) => isSameOrder(move.from, present.get(keyOf(move))))) return false;
  const refusal = await replicas.reassign(batch.map(({ topic, index, to }) => ({ topic, index, replicas: to })));
  if (refusal)
    throw new PawlError('CONFLICT', `Kafka refuses to move a partition of ${refusal.topic}: ${refusal.message}`, {
      nextStep: 'Remove the cause and run the command again',
    });
  return true;
}

/** Without `start` it only finishes what has been started. An error that is tried again leaves a started batch to the next attempt. */
async function seeThrough(
  step: Step,
  cluster: Cluster,
  job: Job,
  record: Recorded,
  outlook: Outlook,
  start?: () => Promise<boolean>,
): Promise<BatchResult> {
  const site = siteOf(step, job.target);
  let { moved } = record;
  let outcome = 'not begun, as the cluster has changed since the look';
  let failure: Error | undefined;
  let isStarted = start === undefined;
  try {
    isStarted ||= (await start?.()) === true;
    if (isStarted) {
      step.commit();
      const watched = await awaitCopies(step, cluster, record, { outlook, patienceMs: job.patienceMs });
      const { arrived, trouble } = await awaitArrival(step, cluster, record, { isWhole: start !== undefined });
      moved = totalsOf(arrived, moved);
      failure = watched.trouble ?? trouble;
      const done = `moved ${describeTotals(totalsOf(arrived))}`;
      outcome = watched.stall
        ? `${done}, and took the rest back, as ${watched.stall}`
        : `${done}; ${progressOf(outlook, record.moved.bytes, moved.bytes)}`;
    }
  } catch (error) {
    if (isStarted && !(error instanceof Stop || error instanceof PawlError)) throw error;
    failure = error as Error;
  }
  const left = await windUp(site, cluster, { ...record, moved }, { isBlind: failure instanceof KafkaError });
  if (failure && left.operation === record.operation && isSpent(left)) await deleteRecord(site, left);
  if (failure) throw failure;
  return { moved, outcome, givesWay: (await step.isLockWanted()) || undefined };
}
