// Another number of replicas takes hours of copying, so for that a KafkaTopic does get an operation.
import type { Upkeep } from '../kafka/declared/ledger.ts';
import { withFields } from '../kafka/declared/operations.ts';
import type { Goal } from '../kafka/rebalance/moves.ts';
import { describeFailure } from '../operations/failure.ts';
import { operationIdOf } from '../operations/kind.ts';
import { type RebalanceKafkaPlan, rebalanceKafka } from '../operations/rebalance-kafka.ts';
import { pascalCase, type Verdict } from './kafka-rules.ts';
import { LEADER, type Operations, pauseOf, type Seen } from './operations.ts';

/** Temporal's index shows an operation within this time. */
const INDEXED_WITHIN_MS = 10_000;
const AFTER_FAILURE_MS = 120_000;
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

export class ReplicaChanges {
  readonly #operations: Operations;
  /** The clusters that are known to have no such operation open. */
  readonly #atRest = new Set<string>();
  readonly #startedAtMs = new Map<string, number>();

  constructor(operations: Operations) {
    this.#operations = operations;
  }

  isAtRest(key: string): boolean {
    return this.#atRest.has(key);
  }

  /** Starts, follows and cancels the operation. Returns how the differing topics stand, if there are any. */
  async reconcile(key: string, counts: Counts): Promise<Verdict | undefined> {
    const { namespace, cluster, differing, declared } = counts;
    if (differing.length === 0 && this.#atRest.has(key)) return undefined;
    this.#atRest.delete(key);
    const own = (await this.#operations.on(namespace, cluster))
      .filter(({ operation, requester }) => operation.kind === rebalanceKafka.name && requester === LEADER)
      .toSorted((a, b) => b.startMs - a.startMs);
    const open = own.filter(({ endMs }) => endMs === undefined);
    const isStale = ({ plan }: Seen) =>
      differing.length === 0 && !plan
        ? true
        : (plan as RebalanceKafkaPlan | undefined)?.replicas.some(({ topic, count }) => declared.get(topic) !== count);
    for (const { operation } of open.filter(isStale))
      await this.#operations.steer(operation.id, 'cancel', { reason: 'a KafkaTopic declares something else now' });

    const mayBeUnlisted = Date.now() - (this.#startedAtMs.get(key) ?? 0) < INDEXED_WITHIN_MS;
    if (differing.length === 0) {
      if (open.length === 0 && !mayBeUnlisted) this.#atRest.add(key);
      return undefined;
    }
    const last = open[0] ?? own[0];
    const standing = last && verdictOn(last);
    if (standing ?? mayBeUnlisted) return standing ?? reconciling('an operation is starting');
    this.#startedAtMs.set(key, Date.now());
    return reconciling(`${await this.#start(counts, last !== undefined && wasStopped(last))}: queued`);
  }

  /** What a person has stopped does not go on without an approval. */
  async #start({ namespace, cluster, upkeep, differing }: Counts, needsApproval: boolean): Promise<string> {
    const { window, freeze, timeZone, requireApproval, throttle, batchSize, patience, allowUnavailable } =
      upkeep?.operations ?? {};
    const terms = {
      window,
      freeze,
      timeZone,
      throttle,
      batchSize,
      patience,
      allowUnavailable,
      requireApproval: needsApproval || requireApproval,
    };
    const id = operationIdOf(rebalanceKafka, cluster);
    await this.#operations.start(
      rebalanceKafka,
      { ...terms, name: cluster, replicas: differing.slice(0, MAX_TOPICS) },
      { id, namespace },
    );
    return id;
  }
}

/** Undefined once another operation may follow this one. */
function verdictOn({
  operation: { id },
  progress: { state, blocker, step, failure },
  endMs,
}: Seen): Verdict | undefined {
  const approve = state === 'AWAITING_APPROVAL' ? `. Run "pawl ops approve ${id}"` : '';
  if (endMs === undefined) return reconciling(`${id}: ${withFields(blocker?.message ?? step ?? 'queued')}${approve}`);
  return failure && state === 'FAILED' && Date.now() - endMs < AFTER_FAILURE_MS
    ? { holds: 'Stalled', reason: pascalCase(failure.type), message: withFields(describeFailure(failure)) }
    : undefined;
}

function wasStopped(seen: Seen): boolean {
  const isOwnCancel = seen.actions?.some(({ verb, by }) => verb === 'cancel' && by === LEADER);
  return seen.progress.state === 'CANCELLED' && (pauseOf(seen) !== undefined || !isOwnCancel);
}

function reconciling(message: string): Verdict {
  return { holds: 'Reconciling', reason: 'ChangingReplicas', message };
}
