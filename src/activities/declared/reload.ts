// Has brokers load the new certificates of their listeners while they run.
import { ifAnswered } from '../../clients/kafka/error.ts';
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { LOADED } from '../../kafka/declared/names.ts';
import { keystoreOptionsOf } from '../../kafka/declared/properties.ts';
import { formatList } from '../../kafka/format-list.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { readPods } from '../../services/kafka/podsets.ts';
import { judgeReloads } from '../../services/kafka/reloads.ts';
import { podSetsTarget } from '../../services/kafka/target.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Look, Step } from '../step.ts';
import { surveyRunning } from './running.ts';

/** The kubelet rewrites a pod's files at once when the pod changes, and otherwise within a minute and a half. */
const RELOAD = 'pawl.dev/reload';
const PATIENCE_MS = 120_000;

/** A pod loses its reason to restart only once it shows the certificates. One that does not in time keeps it. */
export async function reloadCertificates(
  step: Step,
  { cluster: name, pods: names }: { cluster: string; pods: readonly string[] },
): Promise<Outcome & { reloaded: string[] }> {
  const { layout, contents } = await surveyRunning(step, name);
  const ports = (layout.upkeep.listeners ?? []).filter(({ source }) => source);
  return withCluster(step, podSetsTarget(name), (cluster) =>
    step.waitFor(async (): Promise<Look<Outcome & { reloaded: string[] }>> => {
      const pods = (await readPods(step, name)).filter(({ metadata }) => names.includes(metadata.name));
      const judged = await judgeReloads(cluster, pods, contents, layout.upkeep);
      for (const { pod, stamp, verdict } of judged) {
        if (verdict === 'loaded') await annotate(step, pod, { [LOADED.certificate]: stamp, [RELOAD]: null });
        if (verdict !== 'reload') continue;
        if (pod.metadata.annotations[RELOAD] !== stamp) await annotate(step, pod, { [RELOAD]: stamp });
        await step.confirm();
        // Any change to a broker's own options has it read its keystores again, also the removal of one that is not set.
        const changes = ports.map((listener) => ({ name: `${keystoreOptionsOf(listener)}.location` }));
        await ifAnswered(cluster.link(pod).then(({ client, identity }) => client.admin.alter(changes, identity)));
      }
      const namesOf = (...verdicts: string[]) =>
        judged.filter(({ verdict }) => verdicts.includes(verdict)).map(({ pod }) => pod.metadata.name);
      // A broker can be slow to answer while it reloads.
      const waiting = namesOf('reload', 'silent');
      if (waiting.length > 0 && step.spentMs < PATIENCE_MS) {
        const message = `${formatList(waiting)} ${waiting.length > 1 ? 'do' : 'does'} not show the new certificates yet`;
        return { blocker: { reason: 'Reloading', message, object: `pod/${waiting[0]}` }, againInMs: 1000 };
      }
      const reloaded = names.filter((pod) => !namesOf('reload', 'silent', 'restart').includes(pod));
      return { done: { reloaded, outcome: `reloaded on ${formatList(reloaded, 10) || 'no pod'}` } };
    }),
  );
}

async function annotate(step: Step, { metadata }: Pod, annotations: Record<string, string | null>): Promise<void> {
  try {
    await step.kube
      .resource(Pod, step.namespace)
      .patch(metadata.name, { metadata: { uid: metadata.uid, annotations } });
  } catch (error) {
    // Its replacement starts with the new files.
    if (!hasStatus(error, 404, 409, 422)) throw error;
  }
}
