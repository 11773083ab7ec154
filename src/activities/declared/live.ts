// Reading a running cluster's options, and finding out which changes it takes.
import type { Admin } from '../../clients/kafka/admin.ts';
import { ifAnswered, KafkaError } from '../../clients/kafka/error.ts';
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import { isReady } from '../../clients/kube/status.ts';
import { optionsOf } from '../../kafka/declared/members.ts';
import { LABELS } from '../../kafka/declared/names.ts';
import type { Options } from '../../kafka/declared/options.ts';
import { type Alteration, alterationsFor, type Configured } from '../../kafka/declared/reconfiguration.ts';
import { PawlError } from '../../operation/failure.ts';
import type { Cluster } from '../kafka/cluster.ts';

export async function anyBroker(cluster: Cluster, pods: readonly Pod[]): Promise<Admin | undefined> {
  for (const pod of pods.filter((each) => isReady(each) && each.metadata.labels[LABELS.broker] === 'true')) {
    const link = await ifAnswered(cluster.link(pod));
    if (link) return link.client.admin;
  }
  return undefined;
}

export async function expectBroker(cluster: Cluster, pods: readonly Pod[]): Promise<Admin> {
  const admin = await anyBroker(cluster, pods);
  if (admin) return admin;
  throw new KafkaError('silent', 'no broker answers');
}

/** Of the pods that are in `wanted` and answer. */
export async function readConfigured(
  cluster: Cluster,
  pods: readonly Pod[],
  wanted: ReadonlyMap<string, Options>,
): Promise<(Configured & { pod: Pod })[]> {
  const read = async (pod: Pod) => {
    const options = wanted.get(pod.metadata.name);
    if (!options) return [];
    const settings = await ifAnswered(
      cluster.link(pod).then(({ client, identity }) => client.admin.options(identity.nodeId)),
    );
    return settings ? [{ pod, loaded: optionsOf(pod), wanted: options, settings }] : [];
  };
  return (await Promise.all(pods.filter(isReady).map(read))).flat();
}

/** Those that Kafka says it would accept. A change that it takes only at a start becomes a restart, with a warning. */
export async function validAlterations(
  admin: Admin,
  nodes: readonly Configured[],
): Promise<{ alterations: Alteration[]; warnings: string[] }> {
  const overrides = await admin.overrides();
  const all = alterationsFor(nodes, overrides);
  const check = (alterations: readonly Alteration[]) => admin.alter(alterations, { validateOnly: true });
  // Together first, as one option can depend on another.
  if (all.length === 0 || !(await check(all))) return { alterations: all, warnings: [] };

  const [alterations, warnings]: [Alteration[], string[]] = [[], []];
  for (const alteration of all) {
    const { name, suffices } = alteration;
    const refusal = await check([...alterations, alteration]);
    if (!refusal) {
      alterations.push(alteration);
      continue;
    }
    const clear = name in overrides ? [{ name, suffices: false }] : [];
    const needsRestart =
      suffices && /Dynamic thread count|Cannot update these configs|dynamically|without listener prefix/.test(refusal);
    // The cluster's default would outrank the file even after a restart.
    if (!needsRestart || (clear.length > 0 && (await check(clear))))
      throw new PawlError('UNSUPPORTED', `Kafka refuses the change of ${name}: ${refusal}`, {
        nextStep: 'Correct spec.kafka.config',
      });
    alterations.push(...clear);
    warnings.push(`${name} needs a restart this time: ${refusal}`);
  }
  return { alterations, warnings };
}
