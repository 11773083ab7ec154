// Plans an apply, whose documents may or may not have a cluster among them.
import { type Manifest, parseManifest } from '../../kafka/entities/manifest.ts';
import { allowanceFor } from '../../kafka/rebalance/allowance.ts';
import { outlineApply } from '../../operations/apply-kafka.ts';
import { abridged } from '../../operations/lines.ts';
import type { Cluster } from '../../services/kafka/cluster.ts';
import { surveyReplicas } from '../../services/kafka/rebalance/survey.ts';
import { planAlone } from '../entities/plan.ts';
import { findTarget, siteOf } from '../entities/target.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import { forecastMoves } from '../moves/plan.ts';
import type { Step } from '../step.ts';
import { planCluster } from './plan.ts';
import { type ApplyPlanned, type Asked, shown } from './planned.ts';
import { planOf } from './resizing.ts';

export async function planApply(step: Step, asked: Asked): Promise<ApplyPlanned> {
  const manifest = parseManifest(asked.declared.documents);
  const planned = await (manifest.declaration ? planCluster : planEntities)(step, asked, manifest);
  const { estimate } = planned.plan.moves ?? {};
  const basis = estimate && allowanceFor(estimate, asked.moving.allowance);
  return {
    ...planned,
    basis,
    hasTopics: manifest.topics.length > 0,
    hasUsers: planned.hasUsers ?? manifest.users.length > 0,
  };
}

async function planEntities(
  step: Step,
  { roll, policy, timeMs, moving }: Asked,
  manifest: Manifest,
): Promise<ApplyPlanned> {
  const { target, clusterWindows } = await findTarget(step, roll);
  const { changes, warnings, replicas = [] } = await planAlone(step, target, { manifest, timeMs });
  const goal = { leaving: [], replicas, balances: false };
  const look = async (cluster: Cluster) =>
    forecastMoves(
      await surveyReplicas(siteOf(step, target), cluster),
      { goal, throttle: moving.throttle, allowUnavailable: policy.allowUnavailable },
      { isFinal: true },
    );
  const forecast = replicas.length > 0 ? await withCluster(step, target, look) : undefined;
  const plan = {
    name: manifest.name,
    ...shown(changes),
    newPods: [],
    liveOptions: [],
    roll: { clusterId: target.clusterId, owners: [], pods: [], untouched: [], blockers: [], warnings: [] },
    moves: forecast && { ...planOf(goal), estimate: forecast.estimate },
    bootstrap: [],
    warnings: [...warnings, ...(forecast?.warnings ?? [])],
  };
  const outcome = `${changes.length} of ${manifest.topics.length + manifest.users.length} topics and users change`;
  return { plan, outline: abridged(outlineApply(plan)), cautions: warnings, target, clusterWindows, outcome };
}
