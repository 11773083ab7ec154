import type { Chosen, RestartOptions } from '../../activities/kafka/batch.ts';
import type { RollPlanned } from '../../activities/kafka/plan.ts';
import type * as activities from '../../activities/roll-kafka.ts';
import type { Policy } from '../../kafka/snapshot.ts';
import { durationMs } from '../../operations/duration.ts';
import type { Pace } from '../../operations/pace.ts';
import type { CommonRequest } from '../../operations/request.ts';
import type { PlannedPod, RollKafkaRequest, RollKafkaResult } from '../../operations/roll-kafka.ts';
import type { Inspection, Op } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';

const { chooseBroker, restartBroker } = stepsOf<typeof activities>();

/** The restarts of one roll. What is left follows from the results of those that have finished. */
export class Restarts {
  readonly #op: Op;
  readonly #planned: Omit<RollPlanned, 'outcome'>;
  readonly #pace: Pace;
  /** The last restart has said which pod should follow it, which saves a step. */
  #suggested?: readonly Chosen[];

  constructor(op: Op, planned: Omit<RollPlanned, 'outcome'>, pace: Pace) {
    this.#op = op;
    this.#planned = planned;
    this.#pace = pace;
  }

  get remaining(): PlannedPod[] {
    const restarted = new Set(restartedBy(this.#op));
    return this.#planned.plan.pods.filter(({ name }) => !restarted.has(name));
  }

  /** The first broker that has restarted. Controllers go first, and show little of what a change does to clients. */
  get canary(): string | undefined {
    const brokers = this.#planned.plan.pods.filter(({ roles }) => roles.join() !== 'controller');
    return restartedBy(this.#op).find((pod) => brokers.length === 0 || brokers.some(({ name }) => name === pod));
  }

  get result(): RollKafkaResult {
    const [restarted, results] = [restartedBy(this.#op), this.#op.results(restartBroker)];
    const replacedByOthers = results.flatMap(({ byOthers = [] }) => byOthers);
    return {
      restarted: restarted.filter((name) => !replacedByOthers.includes(name)),
      replacedByOthers,
      // After a restart, what the plan found may no longer be true.
      warnings:
        restarted.length > 0
          ? [...new Set(results.flatMap(({ warnings }) => warnings))]
          : (this.#planned.ailments ?? []),
    };
  }

  /** Restarts up to so many pods together, or none if the operation has had to hold and must choose again. */
  async next(maxParallel: number): Promise<void> {
    const [op, { target }, policy, pods] = [this.#op, this.#planned, policyOf(this.#pace), this.remaining];
    const candidates = pods.map(({ name, uid }) => ({ name, uid }));
    const chosen =
      this.#suggested?.length && maxParallel === 1
        ? this.#suggested
        : (await op.check(chooseBroker, 'choose what restarts next', { target, candidates, policy, maxParallel }))
            .batch;
    const batch = chosen.map((pod) => ({ ...pod, reasons: pods.find(({ name }) => name === pod.name)?.reasons ?? [] }));
    const names = batch.map(({ name }) => name);
    const later = pods.flatMap(({ name, uid, nodeId }) => (names.includes(name) ? [] : [{ name, uid, nodeId }]));
    const why = [...new Set(batch.flatMap(({ reasons }) => reasons))].join(', ').slice(0, 150);

    const restart = { target, batch, later, policy, options: optionsOf(this.#pace) };
    this.#suggested = (await op.attempt(restartBroker, `restart ${names.join(', ')}: ${why}`, restart))?.hint;
  }
}

/** It includes the pods that someone else turned out to have replaced. */
export function restartedBy(op: Inspection): string[] {
  return op.results(restartBroker).flatMap(({ restarted }) => restarted);
}

/** The roll of those pods of the operation's declared cluster that have a reason. */
export function rollRequestOf(
  { operation }: Pick<Inspection, 'operation'>,
  pace: Pace & CommonRequest,
): RollKafkaRequest {
  return { ...pace, name: operation.target, otherNames: [], all: false, pods: [], ignoreOwner: false };
}

export function policyOf(pace: Pace): Policy {
  const { allowUnavailable, allowDataLoss, allowQuorumLoss, isrMargin, ignorePdb, skip, replaceUnresponsive } = pace;
  return { allowUnavailable, allowDataLoss, allowQuorumLoss, isrMargin, ignorePdb, skip, replaceUnresponsive };
}

function optionsOf({ settle, patience, gracePeriod, noElection }: Pace): RestartOptions {
  return {
    settleMs: durationMs(settle),
    patienceMs: durationMs(patience),
    gracePeriodSeconds: gracePeriod === undefined ? undefined : Math.ceil(durationMs(gracePeriod) / 1000),
    elect: !noElection,
  };
}
