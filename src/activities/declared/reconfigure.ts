import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { isReady } from '../../clients/kube/status.ts';
import { optionsOf } from '../../kafka/declared/members.ts';
import { LOADED } from '../../kafka/declared/names.ts';
import { changedOptions } from '../../kafka/declared/options.ts';
import { type Alteration, type Configured, hasTaken } from '../../kafka/declared/reconfiguration.ts';
import { some } from '../../kafka/snapshot.ts';
import { PawlError } from '../../operation/failure.ts';
import type { Outcome } from '../../operation/protocol.ts';
import { Cluster } from '../kafka/cluster.ts';
import { readPodSets, readPods } from '../kafka/podsets.ts';
import type { Step } from '../step.ts';
import { anyBroker, readConfigured, validAlterations } from './live.ts';
import { podSetsTarget } from '../kafka/target.ts';

/** A node that has not answered or taken a change by then keeps it as a reason to restart. */
const PATIENCE_MS = 20_000;

/** Changes the options that Kafka can change while it runs, and notes on each pod that it has taken them. */
export function reconfigure(
  step: Step,
  { cluster: name }: { cluster: string },
): Promise<Outcome & { options: string[] }> {
  return Cluster.with(step, podSetsTarget(name), async (cluster) => {
    const manifests = (await readPodSets(step, name)).flatMap(({ spec }) => spec.pods);
    const wanted = new Map(manifests.map((manifest) => [manifest.metadata.name, optionsOf(manifest)]));
    const askAll = (what: string, holds: (node: Configured) => boolean) => {
      const untilMs = step.spentMs + PATIENCE_MS;
      return step.waitFor<(Configured & { pod: Pod })[]>(async () => {
        const pods = (await readPods(step, name)).filter((pod) => isReady(pod) && wanted.has(pod.metadata.name));
        const nodes = await readConfigured(cluster, pods, wanted);
        const behind = pods
          .filter((pod) => !nodes.some((node) => node.pod === pod && holds(node)))
          .map(({ metadata }) => metadata.name);
        if (behind.length === 0 || step.spentMs > untilMs) return { done: nodes };
        return {
          blocker: {
            reason: 'Reconfiguring',
            message: `${some(behind)} ${behind.length > 1 ? 'have' : 'has'} not ${what} yet`,
            object: `pod/${behind[0]}`,
          },
        };
      });
    };

    const before = await askAll('described its options', () => true);
    const admin = await anyBroker(
      cluster,
      before.map(({ pod }) => pod),
    );
    const { alterations = [] } = (admin && (await validAlterations(admin, before))) ?? {};
    if (!admin || alterations.length === 0) return { options: [] };

    await step.confirm();
    const refusal = await admin.alter(alterations);
    if (refusal)
      throw new PawlError('UNSUPPORTED', `Kafka refuses the new options: ${refusal}`, {
        nextStep: 'Correct spec.kafka.config',
      });
    const live = alterations.filter(({ suffices }) => suffices);
    const after = await askAll('taken the new options', (node) =>
      concerning(node, live).every((each) => hasTaken(node, each)),
    );
    for (const node of after)
      await noteTaken(
        step,
        node,
        concerning(node, live).filter((each) => hasTaken(node, each)),
      );
    const options = live.map((each) => each.name);
    return { options, outcome: options.length > 0 ? `changed ${some(options, 10)} without a restart` : undefined };
  });
}

function concerning({ loaded, wanted }: Configured, alterations: readonly Alteration[]): Alteration[] {
  const changed = changedOptions(loaded, wanted);
  return alterations.filter(({ name }) => changed.includes(name));
}

async function noteTaken(
  step: Step,
  { pod, loaded, wanted }: Configured & { pod: Pod },
  taken: readonly Alteration[],
): Promise<void> {
  if (taken.length === 0) return;
  const options = { ...loaded, ...Object.fromEntries(taken.map(({ name }) => [name, wanted[name]])) };
  const { name, uid } = pod.metadata;
  try {
    await step.kube
      .resource(Pod, step.operation.namespace)
      .patch(name, { metadata: { uid, annotations: { [LOADED.options]: JSON.stringify(options) } } });
  } catch (error) {
    // Its replacement starts with them.
    if (!hasStatus(error, 404, 409, 422)) throw error;
  }
}
