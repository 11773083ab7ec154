// A step's view of a Kafka cluster.
import { Session } from '../../clients/kafka/session.ts';
import { PodSetController } from '../../controllers/podset.ts';
import { clusterSelector } from '../../kafka/declared/names.ts';
import { Cluster } from '../../services/kafka/cluster.ts';
import type { Target } from '../../services/kafka/target.ts';
import type { Step } from '../step.ts';
import { releasePause } from './operator.ts';

const KEEP_MS = 2000;
/** Connecting to every node is most of a short step's time, so an operation's next step takes over its last one's connections. */
const spare = new Map<string, { session: Session; expiry: NodeJS.Timeout }>();

export async function withCluster<T>(step: Step, target: Target, use: (cluster: Cluster) => Promise<T>): Promise<T> {
  const { strimzi, podSets } = target;
  const session = takeSession(step);
  if (strimzi) step.onOrphaned = () => releasePause(step, strimzi);
  const controller = podSets === undefined ? undefined : startPodSetController(step, podSets);
  try {
    return await use(new Cluster(step, target, session));
  } finally {
    giveBack(step, session);
    await controller?.stop();
  }
}

/** Whether the leader among lasting workers looks after the PodSets of this operation's namespace. */
export function isLed({ deps: { led }, operation: { context, namespace } }: Step): boolean {
  return led?.context === context && (led.namespace ?? namespace) === namespace;
}

/** Where no leader does, the step itself keeps the cluster's pods in being. The caller must stop it. */
function startPodSetController(step: Step, cluster: string): PodSetController | undefined {
  if (!step.holdsLock || isLed(step)) return undefined;
  const scope = { namespace: step.namespace, labelSelector: clusterSelector(cluster) };
  return new PodSetController(() => step.kube, scope, step.log);
}

/** For this caller alone, until it gives it back. */
function takeSession({ kube, operation: { id, namespace } }: Step): Session {
  const { session = new Session(kube, namespace), expiry } = spare.get(id) ?? {};
  clearTimeout(expiry);
  spare.delete(id);
  return session;
}

function giveBack({ operation: { id } }: Step, session: Session): void {
  const kept = spare.get(id);
  if (kept) return kept.session.absorb(session);
  session.forgetFailures();
  const close = () => {
    spare.delete(id);
    session.close();
  };
  spare.set(id, { session, expiry: setTimeout(close, KEEP_MS).unref() });
}
