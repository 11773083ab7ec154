// With a canary, options that change without a restart go to one broker first.
import { KafkaError } from '../../clients/kafka/error.ts';
import { declaredNames, type Override, type Configured } from '../../kafka/declared/in-force.ts';
import { isBroker } from '../../kafka/declared/members.ts';
import { wantedOptions } from '../../kafka/declared/options.ts';
import { hasTaken, trialOn } from '../../kafka/declared/reconfiguration.ts';
import { formatList } from '../../kafka/format-list.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { readLedger } from '../../services/kafka/inventory.ts';
import { readPodSets } from '../../services/kafka/podsets.ts';
import { podSetsTarget } from '../../services/kafka/target.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Step } from '../step.ts';
import { writeLedger } from './store.ts';
import { awaitAll, checkedReconfiguration } from './live.ts';

export interface Trial extends Outcome {
  readonly broker?: string;
  /** Those that the broker now runs with. */
  readonly options: readonly string[];
  /** What must be approved before the other brokers change. Absent if there is nothing to confine. */
  readonly question?: string;
}

/** An option that cannot be confined to one broker is not changed at all, and waits for the approval too. */
export function tryOptions(
  step: Step,
  { cluster: name, except, expected }: { cluster: string; except: readonly string[]; expected: readonly string[] },
): Promise<Trial> {
  return withCluster(step, podSetsTarget(name), async (cluster) => {
    const wanted = wantedOptions(await readPodSets(step, name));
    const ledger = await readLedger(step, name);
    const recorded = ledger?.overrides ?? [];
    const { nodes, pods } = await awaitAll(step, cluster, wanted, 'described its options', () => true);
    const planned = await checkedReconfiguration(cluster, nodes, pods, recorded);
    const brokers = pods.filter(isBroker).length;
    const live = planned?.live ?? expected;
    if (!ledger || live.length === 0 || brokers < 2) return { options: [] };

    // Once a broker has had a trial, no other gets one, even if that broker has fallen silent over it.
    const [earlier] = [...wanted.keys()].filter((pod) =>
      recorded.some(({ nodeId }) => nodeId !== undefined && pod.endsWith(`-${nodeId}`)),
    );
    const [canary] = nodes
      .filter((node) => node.broker && !except.includes(node.name) && node.name === (earlier ?? node.name))
      .toSorted((a, b) => a.id - b.id);
    const admin = canary && (await cluster.link(canary.pod)).client.admin;
    const nodeId = canary?.id;
    const trial: Override[] = [];
    const candidates = canary ? trialOn(canary, live, recorded) : [];
    // They are tried together first, as one option can depend on another.
    if (admin && candidates.length > 0 && !(await admin.alter(candidates, { nodeId, validateOnly: true })))
      trial.push(...candidates);
    else
      for (const each of candidates)
        if (!(await admin?.alter([...trial, each], { nodeId, validateOnly: true }))) trial.push(each);

    if (canary && admin && trial.length > 0) {
      const isNew = (each: Override) =>
        !recorded.some((old) => old.nodeId === nodeId && old.name === each.name && old.value === each.value);
      // The ledger comes first, so that the next apply takes the overrides back whatever becomes of this one.
      await writeLedger(step, name, { ...ledger, overrides: [...recorded, ...trial.filter(isNew)] });
      await step.confirm();
      const refusal = await admin.alter(trial, { nodeId });
      if (refusal)
        throw new PawlError('UNSUPPORTED', `Kafka refuses the new options of ${canary.name}: ${refusal}`, {
          nextStep: 'Correct spec.kafka.config',
        });
      const isTaken = (node: Configured) => trial.every((each) => hasTaken(node, each));
      const after = await awaitAll(step, cluster, wanted, 'taken the new options', isTaken);
      if (!after.nodes.some((node) => node.id === nodeId && isTaken(node)))
        throw new KafkaError('silent', `${canary.name} does not show that it has taken the new options`);
    }

    const options = declaredNames(
      nodes,
      trial.map((each) => each.name),
    );
    const untried = declaredNames(
      nodes,
      live.filter((option) => !trial.some((each) => each.name === option)),
    );
    const outcome = [
      ...(earlier && !canary ? [`${earlier} has been given new options, and is silent or skipped`] : []),
      ...(options.length > 0 ? [`${canary?.name} runs with the declared ${formatList(options, 10)}`] : []),
      ...(untried.length > 0 ? [`${formatList(untried, 10)} cannot be tried on one broker`] : []),
    ].join('; ');
    return {
      broker: canary?.name,
      options,
      outcome,
      question: `${outcome}, and the change for all ${brokers} brokers needs approval`,
    };
  });
}
