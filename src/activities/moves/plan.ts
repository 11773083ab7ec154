// Looks at where the replicas are, and says what a goal would take.
import { KafkaError } from '../../clients/kafka/error.ts';
import { formatList } from '../../kafka/format-list.ts';
import { allowanceFor } from '../../kafka/rebalance/allowance.ts';
import { planAvailable } from '../../kafka/rebalance/availability.ts';
import { estimateOf } from '../../kafka/rebalance/estimate.ts';
import type { Broker, Goal } from '../../kafka/rebalance/moves.ts';
import {
  absentFrom,
  blockerIn,
  hiddenTopicsIn,
  mistakeIn,
  raisedObjection,
  type Surveyed,
  warningsOn,
} from '../../kafka/rebalance/readiness.ts';
import { rateOption } from '../../kafka/rebalance/throttles.ts';
import type { Blocker } from '../../operations/blocker.ts';
import { PawlError } from '../../operations/failure.ts';
import { abridged } from '../../operations/lines.ts';
import { describeEstimate, describeTotals, type MovesEstimate } from '../../operations/moves.ts';
import type { RebalanceKafkaPlan } from '../../operations/rebalance-kafka.ts';
import type { Cluster } from '../../services/kafka/cluster.ts';
import { currentBroker, type Site } from '../../services/kafka/entities/site.ts';
import type { Naming } from '../../services/kafka/locate.ts';
import { inSlices, surveyReplicas } from '../../services/kafka/rebalance/survey.ts';
import { refuse } from '../declared/survey.ts';
import { findTarget, siteOf } from '../entities/target.ts';
import { readPause } from '../kafka/operator.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Step } from '../step.ts';

export interface Asked {
  readonly goal: Goal;
  readonly throttle: number;
  readonly allowUnavailable: readonly string[];
  /** That of the plan before this one. */
  readonly allowance?: string;
}

export interface Reviewed {
  readonly plan: RebalanceKafkaPlan & { readonly estimate: MovesEstimate };
  readonly outline: readonly string[];
  readonly allowance: string;
}

export async function planRebalance(
  step: Step,
  { naming, ...asked }: Asked & { naming: Naming },
): Promise<Reviewed & { target: Site['target']; clusterWindows?: string[]; outcome: string }> {
  const { target, clusterWindows } = await findTarget(step, naming);
  return withCluster(step, target, async (cluster) => {
    const seen = await surveyReplicas(siteOf(step, target), cluster);
    await expectRights(cluster, seen, asked.throttle);
    const mistake = mistakeIn(seen, asked.goal);
    refuse(mistake?.isMissing ? 'NOT_FOUND' : 'UNSUPPORTED', mistake);
    const reviewed = await review(step, target, seen, asked, { isFinal: true });
    const { estimate } = reviewed.plan;
    return {
      ...reviewed,
      target,
      clusterWindows,
      outcome: `move ${estimate.partitions > 0 ? describeTotals(estimate) : 'nothing'}`,
    };
  });
}

/** What is left of a rebalance that has begun. */
export function reviewRebalance(
  step: Step,
  { target, ...asked }: Asked & { target: Site['target'] },
): Promise<Reviewed> {
  return withCluster(step, target, async (cluster) =>
    review(step, target, await surveyReplicas(siteOf(step, target), cluster), asked, { isFinal: false }),
  );
}

/** With `isFinal`, a goal that cannot be met is refused. The brokers that are `coming` have not started yet. */
export async function forecastMoves(
  seen: Surveyed,
  { goal, throttle, allowUnavailable }: Asked,
  { isFinal, coming = [] }: { isFinal: boolean; coming?: readonly Broker[] },
) {
  // A broker that is down is waited for, and then has whatever room it has.
  const unknown = [...coming, ...absentFrom(seen, goal).map((id) => ({ id, roomBytes: Infinity }))];
  const brokers: Broker[] = [...seen.brokers, ...unknown];
  const isRackless = unknown.length > 0 && seen.brokers.some(({ rack }) => rack);
  const map = { ...seen, brokers: isRackless ? brokers.map((each) => ({ ...each, rack: undefined })) : brokers };
  const plan = await inSlices(planAvailable(map, goal, { allowUnavailable }));
  if (isFinal) refuse('UNSAFE', raisedObjection(seen, goal) ?? plan.obstacle ?? plan.objection);
  const ids = formatList(
    unknown.map(({ id }) => id),
    10,
  );
  return {
    estimate: estimateOf({ ...map, brokers }, plan.moves, throttle),
    warnings: [
      ...warningsOn(isRackless ? map : seen, goal, plan),
      ...(isRackless
        ? [`the figures leave racks aside, as broker ${ids} cannot tell its own yet; the moves will keep them apart`]
        : []),
    ],
  };
}

/** Cruise Control moves in batches too, so between two of them only its resource shows that it is at work. */
export async function blockerOf(
  step: Step,
  { strimzi }: Site['target'],
  seen: Surveyed,
  goal: Goal,
  expected?: readonly number[],
): Promise<Blocker | undefined> {
  const state = strimzi && (await readPause(step, { ...strimzi, mending: true })).state;
  return state?.kind === 'blocked' && state.blocker.reason === 'Rebalance'
    ? state.blocker
    : blockerIn(seen, goal, expected);
}

async function review(
  step: Step,
  target: Site['target'],
  seen: Surveyed,
  asked: Asked,
  options: { isFinal: boolean },
): Promise<Reviewed> {
  const { goal } = asked;
  const { estimate, warnings } = await forecastMoves(seen, asked, options);
  const blocker = await blockerOf(step, target, seen, goal);
  const plan = {
    clusterId: target.clusterId,
    removeBrokers: [...goal.leaving],
    replicas: [...goal.replicas],
    estimate,
    blockers: blocker ? [blocker.message] : [],
    warnings,
  };
  return { plan, outline: abridged(describeEstimate(estimate)), allowance: allowanceFor(estimate, asked.allowance) };
}

async function expectRights(cluster: Cluster, seen: Surveyed, throttle: number): Promise<void> {
  const { client, identity } = await currentBroker(cluster);
  const hidden = hiddenTopicsIn(seen);
  // A topic that has just been deleted looks the same, and this error is tried again for a moment.
  if (hidden) throw new KafkaError('rejected', hidden.message);
  await client.replicas.reassign([]);
  const trial = [{ name: rateOption('leader'), value: String(throttle) }];
  const refusal = throttle > 0 && (await client.admin.alter(trial, { nodeId: identity.nodeId, validateOnly: true }));
  if (refusal)
    throw new PawlError('UNSUPPORTED', `Kafka refuses the throttle: ${refusal}`, {
      nextStep: 'Remove the cause, or move without one by --throttle 0',
    });
}
