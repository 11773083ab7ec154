// Asks Kafka itself how the cluster will stand once its options have changed live, which is when the roll begins.
import type { Admin } from '../../clients/kafka/admin.ts';
import { ifAnswered } from '../../clients/kafka/error.ts';
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import { foreignOverrides, formatOverride } from '../../kafka/declared/foreign-overrides.ts';
import { type Configured, declaredNames, loadedBy, stateOf } from '../../kafka/declared/in-force.ts';
import { withLoaded } from '../../kafka/declared/members.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import type { PodSetDraft } from '../../kafka/declared/objects.ts';
import { unknownOptions } from '../../kafka/declared/option-checks.ts';
import { wantedOptions } from '../../kafka/declared/options.ts';
import { contentsOf } from '../../kafka/declared/secrets.ts';
import { formatList } from '../../kafka/format-list.ts';
import type { Situation } from '../../kafka/restart.ts';
import { answersIn, type Snapshot } from '../../kafka/snapshot.ts';
import { Cluster } from '../../services/kafka/cluster.ts';
import { readConfigured } from '../../services/kafka/options.ts';
import { podSetSource } from '../../services/kafka/podsets.ts';
import { podSetsTarget } from '../../services/kafka/target.ts';
import { forecastReloads } from '../../services/kafka/reloads.ts';
import type { Step } from '../step.ts';
import { checkedReconfiguration } from './live.ts';
import type { Survey } from './survey.ts';

const MIN_ISR = 'min.insync.replicas';

export interface Forecast {
  readonly situation: Situation;
  /** With the annotations that they will have. */
  readonly pods: readonly Pod[];
  readonly level?: number;
  /** The pods that load new certificates without a restart. */
  readonly reloads: string[];
  /** Those that change without a restart. */
  readonly options: string[];
  /** Other people's, which give way. */
  readonly overrides: string[];
  readonly warnings: string[];
}

export async function forecast(
  step: Step,
  { layout, present, pods, secrets, ledger }: Survey,
  sets: readonly PodSetDraft[],
  { canary }: { canary: boolean },
): Promise<Forecast> {
  const { name } = layout.declaration;
  const unchanged = { pods, reloads: [], options: [], overrides: [], warnings: [] };
  if (pods.length === 0 || !present.some(({ kind }) => kind === 'PodSet'))
    return { ...unchanged, situation: { members: [], snapshot: [], budgets: [], nowMs: Date.now() } };

  const look = async (cluster: Cluster): Promise<Forecast> => {
    const situation = await cluster.safetySnapshot(pods.map(({ metadata }) => metadata.name));
    const wanted = wantedOptions(sets);
    const nodes = await readConfigured(cluster, pods, wanted);
    const staying = pods.filter(({ metadata }) => wanted.has(metadata.name));
    const planned = await checkedReconfiguration(cluster, nodes, staying, ledger.overrides);
    if (!planned) return { ...unchanged, situation };

    const { admin, running, live, deferred } = planned;
    const [foreign, unknown] = [foreignOverrides(running), unknownOptions(nodes)];
    return {
      situation: live.includes(MIN_ISR)
        ? { ...situation, snapshot: await withMinIsr(admin, situation.snapshot, nodes) }
        : situation,
      pods: pods.map((pod) => {
        const node = nodes.find((each) => each.pod === pod);
        return node ? withLoaded(pod, loadedBy(node, running.recorded, live), node.otherProtocols) : pod;
      }),
      level: await ifAnswered(admin.metadataLevel()),
      reloads: [],
      options: declaredNames(nodes, live),
      overrides: foreign.filter(({ isDeclared }) => isDeclared).map(formatOverride),
      warnings: [
        ...deferred.map((each) => `${each.name} needs a restart this time: ${each.reason}`),
        ...foreign
          .filter(({ isDeclared }) => !isDeclared)
          .map((each) => `the override ${formatOverride(each)} stays in force, as pawl did not set it`),
        ...(unknown.length > 0
          ? [`Kafka does not know the option ${formatList(unknown, 10)}; unless a plugin reads it, check its spelling`]
          : []),
      ],
    };
  };
  const identity = secrets.find((secret) => secret.name === namesOf(name).admin)?.content;
  const target = { ...podSetsTarget(name), clusterId: ledger.clusterId };
  const contents = contentsOf(secrets);
  const withReloads = async (cluster: Cluster) => {
    const seen = await look(cluster);
    // A reload reaches every broker at once, so a canary takes the restarts instead.
    return canary ? seen : { ...seen, ...(await forecastReloads(cluster, seen.pods, contents, ledger.upkeep)) };
  };
  return Cluster.observe(step, target, withReloads, podSetSource(step, name, identity));
}

async function withMinIsr(admin: Admin, snapshot: Snapshot, nodes: readonly Configured[]): Promise<Snapshot> {
  const coming = Math.max(...nodes.map((node) => Number(stateOf(node, MIN_ISR)?.target ?? 1)));
  const topics = new Set(answersIn(snapshot).flatMap(({ minIsr }) => [...(minIsr?.keys() ?? [])]));
  const inheriting = await admin.topicsInheriting(MIN_ISR, [...topics]);
  return snapshot.map((node) => {
    if (!node.answer?.minIsr) return node;
    const minIsr = [...node.answer.minIsr].map(
      ([topic, now]) => [topic, inheriting.has(topic) ? coming : now] as const,
    );
    return { ...node, answer: { ...node.answer, minIsr: new Map(minIsr) } };
  });
}
