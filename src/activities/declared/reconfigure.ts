import type { Admin } from '../../clients/kafka/admin.ts';
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { declaredNames, isSettled, loadedBy, type Override } from '../../kafka/declared/in-force.ts';
import { loadedMarksOf } from '../../kafka/declared/members.ts';
import { changedOptions, type Options, reads, wantedOptions } from '../../kafka/declared/options.ts';
import { type Alteration, hasTaken, recordFor } from '../../kafka/declared/reconfiguration.ts';
import { primaryName } from '../../kafka/declared/synonyms.ts';
import { formatList } from '../../kafka/format-list.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { Cluster } from '../../services/kafka/cluster.ts';
import { readLedger } from '../../services/kafka/inventory.ts';
import type { ConfiguredPod } from '../../services/kafka/options.ts';
import { readPodSets } from '../../services/kafka/podsets.ts';
import { podSetsTarget } from '../../services/kafka/target.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Step } from '../step.ts';
import { writeLedger } from './store.ts';
import { checkedReconfiguration, awaitAll } from './live.ts';

/** Changes the options that Kafka can change while it runs, and notes on each pod what it runs with. */
export function reconfigure(
  step: Step,
  { cluster: name, expected }: { cluster: string; expected: readonly string[] },
): Promise<Outcome & { options: string[] }> {
  return withCluster(step, podSetsTarget(name), async (cluster) => {
    const wanted = wantedOptions(await readPodSets(step, name));
    const ledger = await readLedger(step, name);
    let recorded: readonly Override[] = ledger?.overrides ?? [];
    let { nodes, pods } = await awaitAll(step, cluster, wanted, 'described its options', () => true);
    // An earlier attempt may have changed those that the plan expected.
    const [changed, tried] = [new Set(expected.map(primaryName)), new Set<string>()];

    for (;;) {
      const planned = await checkedReconfiguration(cluster, nodes, pods, recorded);
      if (!planned) break;
      const { admin, running, alterations, live } = planned;
      const record = recordFor(running, alterations);
      if (ledger && JSON.stringify(record) !== JSON.stringify(recorded))
        await writeLedger(step, name, { ...ledger, overrides: record }, { confirm: alterations.length > 0 });
      recorded = record;
      // One that had no effect would have none the next time either.
      if (alterations.length === 0 || tried.has(JSON.stringify(alterations))) break;
      tried.add(JSON.stringify(alterations));

      await step.confirm();
      await alter(cluster, admin, nodes, alterations);
      for (const each of live) changed.add(each);
      ({ nodes, pods } = await awaitAll(step, cluster, wanted, 'taken the new options', (node) =>
        alterations.every((each) => hasTaken(node, each)),
      ));
    }

    for (const node of nodes) await noteLoaded(step, node, loadedBy(node, recorded));
    const taken = [...changed].filter((option) =>
      nodes.some((node) => reads(node, option) && isSettled(node, option, recorded)),
    );
    const options = declaredNames(nodes, taken);
    return {
      options,
      outcome: options.length > 0 ? `changed ${formatList(options, 10)} without a restart` : undefined,
    };
  });
}

/** A broker takes changes to its own overrides only from itself. */
async function alter(
  cluster: Cluster,
  anyAdmin: Admin,
  nodes: readonly ConfiguredPod[],
  alterations: readonly Alteration[],
): Promise<void> {
  for (const [nodeId, changes] of Map.groupBy(alterations, (each) => each.nodeId)) {
    const node = nodes.find(({ id }) => id === nodeId);
    const admin = node ? (await cluster.link(node.pod)).client.admin : anyAdmin;
    const refusal = await admin.alter(changes, { nodeId });
    if (refusal)
      throw new PawlError('UNSUPPORTED', `Kafka refuses the new options${node ? ` of ${node.name}` : ''}: ${refusal}`, {
        nextStep: 'Correct spec.kafka.config',
      });
  }
}

async function noteLoaded(step: Step, { pod, loaded, otherProtocols }: ConfiguredPod, options: Options): Promise<void> {
  if (changedOptions(loaded, options).length === 0 && !otherProtocols) return;
  const { name, uid } = pod.metadata;
  try {
    await step.kube
      .resource(Pod, step.namespace)
      .patch(name, { metadata: { uid, annotations: loadedMarksOf(options, otherProtocols) } });
  } catch (error) {
    // Its replacement starts with them.
    if (!hasStatus(error, 404, 409, 422)) throw error;
  }
}
