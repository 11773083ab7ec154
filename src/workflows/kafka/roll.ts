import type { StepResult } from '../../activities/index.ts';
import type { Policy } from '../../kafka/snapshot.ts';
import type { Blocker } from '../../operations/blocker.ts';
import { durationMs } from '../../operations/duration.ts';
import type { PlannedPod, RollKafkaPlan, RollKafkaRequest, RollKafkaResult } from '../../operations/roll-kafka.ts';
import type { Op, Procedure } from '../shell.ts';

const AFTER_DELETE = ['PodRestarting', 'LogRecovery', 'Rejoining', 'Settling', 'Electing'];

/** For a restart that was stopped at this blocker. */
export function mayHaveDeleted(blocker: Blocker | undefined): boolean {
  return [...AFTER_DELETE, 'Retrying'].includes(blocker?.reason ?? '');
}

export function policyOf({
  allowUnavailable,
  allowDataLoss,
  allowQuorumLoss,
  isrMargin,
  ignorePdb,
  skip,
  replaceUnresponsive,
}: Policy): Policy {
  return { allowUnavailable, allowDataLoss, allowQuorumLoss, isrMargin, ignorePdb, skip, replaceUnresponsive };
}

export function rollProcedure(
  request: RollKafkaRequest,
  op: Op,
): Procedure<RollKafkaPlan, RollKafkaResult> & {
  readonly restarted: readonly string[];
  underWay(): readonly string[];
} {
  const { maxParallel } = request;
  const policy = policyOf(request);
  const options = {
    settleMs: durationMs(request.settle),
    patienceMs: durationMs(request.patience),
    gracePeriodSeconds:
      request.gracePeriod === undefined ? undefined : Math.ceil(durationMs(request.gracePeriod) / 1000),
    elect: !request.noElection,
  };
  const restarted: string[] = [];
  const replacedByOthers: string[] = [];
  const warnings = new Set<string>();
  let planned: StepResult<'planRoll'> | undefined;
  /** The pods of the restart that was begun last, until it has returned. */
  let underWay: readonly string[] = [];
  /** By the last restart. It does not outlast a hold. */
  let chosenAhead: StepResult<'restartBroker'>['next'];
  let begun = false;
  let mayHoldOperator = false;
  let awaitsCanary = request.canary;

  const remaining = () => (planned?.plan.pods ?? []).filter(({ name }) => !restarted.includes(name));

  const restartNext = async ({ target }: StepResult<'planRoll'>, pods: readonly PlannedPod[]) => {
    const parallel = awaitsCanary ? 1 : maxParallel;
    const candidates = pods.map(({ name, uid }) => ({ name, uid }));
    const chosen =
      chosenAhead?.length && parallel === 1
        ? { batch: chosenAhead }
        : await op.run('chooseBroker', 'choose what restarts next', {
            target,
            candidates,
            policy,
            maxParallel: parallel,
          });
    const batch = chosen.batch.map((pod) => ({
      ...pod,
      reasons: pods.find(({ name }) => name === pod.name)?.reasons ?? [],
    }));
    const names = batch.map(({ name }) => name);
    const later = pods.flatMap(({ name, uid, nodeId }) => (names.includes(name) ? [] : [{ name, uid, nodeId }]));
    const why = [...new Set(batch.flatMap(({ reasons }) => reasons))].join(', ').slice(0, 150);

    [begun, underWay] = [true, names];
    const done = await op.run('restartBroker', `restart ${names.join(', ')}: ${why}`, {
      target,
      batch,
      later,
      policy,
      options,
    });
    [underWay, chosenAhead] = [[], done.next];
    restarted.push(...done.restarted);
    replacedByOthers.push(...(done.byOthers ?? []));
    for (const warning of done.warnings) warnings.add(warning);

    // Controllers go first, and show little of what a change does to clients.
    const isBroker = ({ roles }: PlannedPod) => roles.join() !== 'controller';
    const canary = pods.find((pod) => done.restarted.includes(pod.name) && (isBroker(pod) || !pods.some(isBroker)));
    if (!awaitsCanary || !canary) return;
    awaitsCanary = false;
    if (remaining().length > 0)
      op.stopForApproval(`${canary.name} is back in sync, and the rest (${remaining().length}) needs approval`);
  };

  /** Rolling again with --all would restart some pods a second time. */
  const howToGoOn = (replaced: readonly string[], doubtful: readonly string[]) => {
    const left = remaining()
      .map(({ name }) => name)
      .filter((name) => !replaced.includes(name) && !doubtful.includes(name));
    const done = [...restarted, ...replaced];
    return [
      done.length > 0 && `Already replaced: ${done.join(', ')}`,
      doubtful.length > 0 && `Perhaps replaced, as the pod's age will show: ${doubtful.join(', ')}`,
      left.length === 0 && 'No other pod is left to restart',
      left.length > 0 &&
        (request.all || request.pods.length > 0
          ? `To restart only the rest, roll with --pod ${left.join(',')}`
          : 'The same command restarts only the pods that still need it'),
    ]
      .filter(Boolean)
      .join('. ');
  };
  const afterDelete = (object: string | undefined) =>
    howToGoOn(
      underWay.filter((name) => object === `pod/${name}`),
      underWay.filter((name) => object !== `pod/${name}`),
    );

  return {
    restarted,
    underWay: () => underWay,

    async plan() {
      // Once a restart has been tried, the UIDs must never be read again: a new one could be a replacement's.
      // Every step reads the cluster afresh, so only an approval can go stale.
      if (!planned || !begun) planned = await op.run('planRoll', 'plan the roll', { request, policy });
      else if (request.requireApproval || request.canary) {
        const subject = { target: planned.target, pods: planned.plan.pods.map(({ name }) => name) };
        planned = { ...planned, ...(await op.run('reviewRoll', 'look for changes since the plan', subject)) };
      }
      const { plan, refusal, target, basis, clusterWindows } = planned;
      const lock = target.podSets ? podSetsLock(target.podSets) : lockName(plan.clusterId);
      return { plan, refusal, lock, basis, clusterWindows, isIdle: remaining().length === 0 };
    },

    async run() {
      [underWay, chosenAhead] = [[], undefined];
      if (planned?.target.strimzi && planned.pausesOperator) {
        mayHoldOperator = true;
        await op.run('pauseOperator', 'pause Strimzi', planned.target.strimzi);
      }
      while (planned && remaining().length > 0) await restartNext(planned, remaining());
      return {
        restarted: restarted.filter((name) => !replacedByOthers.includes(name)),
        replacedByOthers,
        // After a restart, what the plan found may no longer be true.
        warnings: restarted.length > 0 ? [...warnings] : (planned?.ailments ?? []),
      };
    },

    async handBack() {
      if (mayHoldOperator && planned?.target.strimzi)
        await op.runRegardless('resumeOperator', 'hand back to Strimzi', planned.target.strimzi);
      mayHoldOperator = false;
    },

    adviceOnStopping(blocker) {
      if (underWay.length > 0 && AFTER_DELETE.includes(blocker?.reason ?? '')) return afterDelete(blocker?.object);
      // While the cluster cannot be seen, a delete may have landed unnoticed.
      const doubtful = blocker?.reason === 'Retrying' ? underWay : [];
      return restarted.length + doubtful.length > 0
        ? howToGoOn([], doubtful)
        : 'No pod was restarted; run the command again to start over';
    },

    adviceOnFailing: ({ type, object }) =>
      restarted.length + underWay.length > 0 ? afterDelete(type === 'RESTART_FAILED' ? object : undefined) : undefined,
  };
}

/** By name, as the lock is needed before the cluster has an id. */
export function podSetsLock(cluster: string): string {
  return `pawl-podsets-${cluster}`;
}

/** One lock per Kafka cluster, however a request names it. Two ids that fold to one name only share a queue. */
function lockName(clusterId: string): string {
  return `pawl-kafka-${clusterId
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '0')
    .slice(0, 200)}`;
}
