// An apply succeeds only on the nodes' own word.
import { deviationsOf } from '../../kafka/declared/in-force.ts';
import { wantedOptions } from '../../kafka/declared/options.ts';
import { formatList } from '../../kafka/format-list.ts';
import { ailmentsOf, diskAdvice } from '../../kafka/health.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { readLedger } from '../../services/kafka/inventory.ts';
import { readConfigured } from '../../services/kafka/options.ts';
import { readPodSets } from '../../services/kafka/podsets.ts';
import { podSetsTarget } from '../../services/kafka/target.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Look, Step } from '../step.ts';

/** Every node has just been seen to serve, so only a passing silence is waited for. */
export const VERIFY_PATIENCE_MS = 20_000;

/** Throws unless each node serves, has all its log directories, and reports the declared options. */
export function verifyNodes(
  step: Step,
  { cluster: name, except }: { cluster: string; except: readonly string[] },
): Promise<Outcome & { warnings: string[] }> {
  return withCluster(step, podSetsTarget(name), async (cluster) => {
    const wanted = wantedOptions(await readPodSets(step, name));
    const recorded = (await readLedger(step, name))?.overrides ?? [];

    return step.waitFor(async (): Promise<Look<{ warnings: string[] }>> => {
      const members = await cluster.members();
      const ailments = ailmentsOf({ members, snapshot: await cluster.quickSnapshot(members), nowMs: Date.now() });
      const nodes = await readConfigured(
        cluster,
        members.flatMap(({ pod }) => pod ?? []),
        wanted,
      );
      const deviations = members.flatMap(({ name: pod }) => {
        const node = nodes.find((each) => each.name === pod);
        const messages = node ? deviationsOf(node, recorded) : [`${pod} does not describe its options`];
        return messages.map((message) => ({ reason: node ? 'Deviation' : 'NodeDown', message, object: `pod/${pod}` }));
      });
      const all = [...ailments, ...deviations];
      const problems = all.filter(
        ({ reason, object }) => reason !== 'CertificateExpiring' && !except.some((pod) => object === `pod/${pod}`),
      );
      const [first] = problems;
      if (!first) return { done: { warnings: all.slice(0, 20).map(({ message }) => message) } };

      const lasting = problems.find(({ reason }) => reason === 'OfflineLogDirectory' || reason === 'Deviation');
      if (!lasting && step.spentMs < VERIFY_PATIENCE_MS) return { blocker: { ...first, reason: 'Verifying' } };
      const { reason, object } = lasting ?? first;
      throw new PawlError('INSTALL_FAILED', formatList(problems.map(({ message }) => message)), {
        object,
        nextStep:
          reason === 'OfflineLogDirectory'
            ? diskAdvice(name, step.namespace, object?.slice('pod/'.length) ?? '')
            : 'Remove the cause and apply again',
      });
    });
  });
}
