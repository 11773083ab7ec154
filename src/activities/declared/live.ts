// Reading a running cluster's options, and finding out which changes it takes.
import type { Admin } from '../../clients/kafka/admin.ts';
import { ifAnswered, KafkaError } from '../../clients/kafka/error.ts';
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import { isReady } from '../../clients/kube/status.ts';
import { foreignOverrides, overrideObjection } from '../../kafka/declared/foreign-overrides.ts';
import type { Configured, Override } from '../../kafka/declared/in-force.ts';
import { isBroker } from '../../kafka/declared/members.ts';
import { wrongType } from '../../kafka/declared/option-checks.ts';
import type { Options } from '../../kafka/declared/options.ts';
import {
  planReconfiguration,
  type Reconfiguration,
  type Running,
  validatorsAmong,
} from '../../kafka/declared/reconfiguration.ts';
import { formatList } from '../../kafka/format-list.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Cluster } from '../../services/kafka/cluster.ts';
import { type ConfiguredPod, readConfigured } from '../../services/kafka/options.ts';
import { readPods } from '../../services/kafka/podsets.ts';
import type { Step } from '../step.ts';
import { refuse } from './survey.ts';

/** A node that has not answered or taken a change by then keeps it as a reason to restart. */
const PATIENCE_MS = 20_000;

async function anyBroker(cluster: Cluster, pods: readonly Pod[]): Promise<Admin | undefined> {
  for (const pod of pods.filter((each) => isReady(each) && isBroker(each))) {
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

/**
 * Throws if an option cannot be given its declared value, live or by a restart. It changes nothing, and returns the
 * broker to which changes should go. Undefined if none answers.
 */
export async function checkedReconfiguration(
  cluster: Cluster,
  nodes: readonly ConfiguredPod[],
  pods: readonly Pod[],
  recorded: readonly Override[] = [],
): Promise<({ admin: Admin; running: Running } & Reconfiguration) | undefined> {
  const nextStep = 'Correct spec.kafka.config';
  const mistake = wrongType(nodes);
  if (mistake) throw new PawlError('UNSUPPORTED', mistake, { nextStep });

  const admin = await anyBroker(
    cluster,
    validatorsAmong(nodes).map(({ pod }) => pod),
  );
  if (!admin) return undefined;
  const isComplete = pods.every(
    ({ metadata, status }) =>
      nodes.some(({ name }) => name === metadata.name) || !status.containerStatuses.some(({ state }) => state.running),
  );
  const running = { nodes, isComplete, recorded, overrides: await admin.overrides() };
  refuse('UNSAFE', overrideObjection(foreignOverrides(running)));
  const planned = await planReconfiguration(running, (alterations) => admin.alter(alterations, { validateOnly: true }));
  const { invalid } = planned;
  if (invalid)
    throw new PawlError('UNSUPPORTED', `Kafka refuses the change of ${invalid.name}: ${invalid.reason}`, { nextStep });
  return { admin, running, ...planned };
}

/** Returns the nodes that answer, once `holds` for every ready pod or the patience is over. */
export function awaitAll(
  step: Step,
  cluster: Cluster,
  wanted: ReadonlyMap<string, Options>,
  what: string,
  holds: (node: Configured) => boolean,
): Promise<{ nodes: ConfiguredPod[]; pods: Pod[] }> {
  const untilMs = step.spentMs + PATIENCE_MS;
  return step.waitFor<{ nodes: ConfiguredPod[]; pods: Pod[] }>(async () => {
    const pods = (await readPods(step, cluster.target.podSets ?? '')).filter(({ metadata }) =>
      wanted.has(metadata.name),
    );
    const nodes = await readConfigured(cluster, pods, wanted);
    const behind = pods
      .filter((pod) => isReady(pod) && !nodes.some((node) => node.pod === pod && holds(node)))
      .map(({ metadata }) => metadata.name);
    if (behind.length === 0 || step.spentMs > untilMs) return { done: { nodes, pods } };
    return {
      blocker: {
        reason: 'Reconfiguring',
        message: `${formatList(behind)} ${behind.length > 1 ? 'have' : 'has'} not ${what} yet`,
        object: `pod/${behind[0]}`,
      },
    };
  });
}
