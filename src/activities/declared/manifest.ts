// Plans an apply, whose documents may or may not have a cluster among them.
import { type Manifest, parseManifest } from '../../kafka/entities/manifest.ts';
import { outlineApply } from '../../operations/apply-kafka.ts';
import { abridged } from '../../operations/lines.ts';
import { planAlone } from '../entities/plan.ts';
import { findTarget } from '../entities/target.ts';
import type { Step } from '../step.ts';
import { planCluster } from './plan.ts';
import { type ApplyPlanned, type Asked, shown } from './planned.ts';

export async function planApply(step: Step, asked: Asked): Promise<ApplyPlanned> {
  const manifest = parseManifest(asked.declared.documents);
  const planned = await (manifest.declaration ? planCluster : planEntities)(step, asked, manifest);
  return { ...planned, hasTopics: manifest.topics.length > 0, hasUsers: planned.hasUsers ?? manifest.users.length > 0 };
}

async function planEntities(step: Step, { roll, timeMs }: Asked, manifest: Manifest): Promise<ApplyPlanned> {
  const { target, clusterWindows } = await findTarget(step, roll);
  const { changes, warnings } = await planAlone(step, target, { manifest, timeMs });
  const plan = {
    name: manifest.name,
    ...shown(changes),
    newPods: [],
    liveOptions: [],
    roll: { clusterId: target.clusterId, owners: [], pods: [], untouched: [], blockers: [], warnings: [] },
    bootstrap: [],
    warnings,
  };
  const outcome = `${changes.length} of ${manifest.topics.length + manifest.users.length} topics and users change`;
  return { plan, outline: abridged(outlineApply(plan)), cautions: warnings, target, clusterWindows, outcome };
}
