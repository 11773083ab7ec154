// Another number of replicas takes hours of copying, so for that a KafkaTopic does get an operation.
import type { Upkeep } from '../kafka/declared/ledger.ts';
import { withFields } from '../kafka/declared/operations.ts';
import type { Goal } from '../kafka/rebalance/moves.ts';
import { describeFailure } from '../operations/failure.ts';
import { operationIdOf } from '../operations/kind.ts';
import { type RebalanceKafkaPlan, rebalanceKafka } from '../operations/rebalance-kafka.ts';
import { pascalCase, type Verdict } from './kafka-rules.ts';
import { LEADER, type Operations, pauseOf } from './operations.ts';

export const CHANGING_REPLICAS = 'ChangingReplicas';

const AGAIN_AFTER_MS = { success: 10_000, failure: 120_000 };
const MAX_TOPICS = 1000;

export interface Counts {
  readonly namespace: string;
  readonly cluster: string;
  readonly upkeep?: Upkeep;
  /** The topics whose replicas are not as declared. */
  readonly differing: Goal['replicas'];
  /** What each resource that is in force declares. */
  readonly declared: ReadonlyMap<string, number | undefined>;
}

/** Starts, follows and cancels the operation. Returns how the differing topics stand. */
export async function changeReplicas(
  operations: Operations,
  { namespace, cluster, upkeep, differing, declared }: Counts,
): Promise<Verdict> {
  const own = (await operations.on(namespace, cluster))
    .filter(({ operation, requester }) => operation.kind === rebalanceKafka.name && requester === LEADER)
    .toSorted((a, b) => b.startMs - a.startMs);
  const topicsOf = ({ plan }: { plan?: object }) => (plan as RebalanceKafkaPlan | undefined)?.replicas ?? [];
  const open = own.filter(({ endMs }) => endMs === undefined);
  for (const stale of open.filter((each) => topicsOf(each).some(({ topic, count }) => declared.get(topic) !== count)))
    await operations.steer(stale.operation.id, 'cancel', { reason: 'a KafkaTopic declares something else now' });

  const reconciling = (message: string): Verdict => ({ holds: 'Reconciling', reason: CHANGING_REPLICAS, message });
  const last = open[0] ?? own[0];
  if (last) {
    const { operation, progress, endMs, actions = [] } = last;
    const { state, blocker, step, failure } = progress;
    const approve = state === 'AWAITING_APPROVAL' ? `. Run "pawl ops approve ${operation.id}"` : '';
    if (endMs === undefined)
      return reconciling(`${operation.id}: ${withFields(blocker?.message ?? step ?? 'queued')}${approve}`);
    if (failure && state === 'FAILED' && Date.now() - endMs < AGAIN_AFTER_MS.failure)
      return { holds: 'Stalled', reason: pascalCase(failure.type), message: withFields(describeFailure(failure)) };
    if (Date.now() - endMs < AGAIN_AFTER_MS.success) return reconciling(`${operation.id} has ended`);
    const pause = pauseOf(last);
    const wasStopped =
      state === 'CANCELLED' &&
      (pause !== undefined || !actions.some(({ verb, by }) => verb === 'cancel' && by === LEADER));
    return start(wasStopped);
  }
  return start(false);

  /** What a person has stopped does not go on without them. */
  async function start(needsApproval: boolean): Promise<Verdict> {
    if (differing.length === 0) return reconciling('');
    const { window, freeze, timeZone, requireApproval, throttle, batchSize, patience } = upkeep?.operations ?? {};
    const terms = {
      window,
      freeze,
      timeZone,
      throttle,
      batchSize,
      patience,
      requireApproval: needsApproval || requireApproval,
    };
    const id = operationIdOf(rebalanceKafka, cluster);
    await operations.start(
      rebalanceKafka,
      { ...terms, name: cluster, replicas: differing.slice(0, MAX_TOPICS) },
      { id, namespace },
    );
    return reconciling(`${id}: queued`);
  }
}
