import { KafkaError } from '../../clients/kafka/node-client.ts';
import { type Link, Session } from '../../clients/kafka/session.ts';
import { StatefulSet } from '../../clients/kube/apis/apps-v1.ts';
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { PodDisruptionBudget } from '../../clients/kube/apis/policy-v1.ts';
import { formatSelector } from '../../clients/kube/selector.ts';
import { isTerminating } from '../../clients/kube/status.ts';
import { candidatePorts, downReason, type Member } from '../../kafka/members.ts';
import type { Answer, NodeEvidence, Snapshot } from '../../kafka/snapshot.ts';
import { membersOf } from '../../kafka/statefulset.ts';
import { PawlError } from '../../operation/failure.ts';
import type { Step } from '../step.ts';

export interface Target {
  readonly name: string;
  readonly port?: number;
  /** Known once the roll is planned. A node that belongs to another cluster counts as silent. */
  readonly clusterId?: string;
}

export interface Evidence {
  readonly members: readonly Member[];
  readonly budgets: readonly PodDisruptionBudget[];
  readonly snapshot: Snapshot;
  /** The time since the first question was sent. */
  ageMs(): number;
}

/** A link to each pod by UID, or why there is none. */
type Links = ReadonlyMap<string, Link | string>;

/** One step's view of a Kafka cluster. The roll sees members and evidence, and not what kind of object has the pods. */
export class Cluster {
  readonly #step: Step;
  readonly #target: Target;
  readonly #session: Session;

  private constructor(step: Step, target: Target) {
    this.#step = step;
    this.#target = target;
    this.#session = new Session(step.kube, step.operation.namespace);
  }

  static async with<T>(step: Step, target: Target, use: (cluster: Cluster) => Promise<T>): Promise<T> {
    const cluster = new Cluster(step, target);
    try {
      return await use(cluster);
    } finally {
      cluster.#session.close();
    }
  }

  async members(): Promise<Member[]> {
    const {
      kube,
      operation: { namespace },
    } = this.#step;
    const sets = kube.resource(StatefulSet, namespace);
    const { name } = this.#target;
    const set = await sets.get(name);
    if (!set) {
      const known = (await sets.list().catch(() => ({ items: [] }))).items.map(({ metadata }) => metadata.name);
      throw new PawlError('NOT_FOUND', `there is no StatefulSet ${name} in namespace ${namespace}`, {
        object: `statefulset/${name}`,
        nextStep:
          known.length > 0 ? `Name one of: ${known.slice(0, 10).join(', ')}` : 'Check the name, namespace and context',
      });
    }
    const { items } = await kube.resource(Pod, namespace).list({ labelSelector: formatSelector(set.spec.selector) });
    return membersOf(set, items);
  }

  /** Everything that a restart is judged on, gathered at one moment. */
  async examine(): Promise<Evidence> {
    // Connecting can take seconds, so it is over before the clock starts.
    const links = await this.#connect(await this.members());
    const [wallMs, monotonicMs] = [Date.now(), performance.now()];
    const [members, budgets, answers] = await Promise.all([
      this.members(),
      this.#step.kube.resource(PodDisruptionBudget, this.#step.operation.namespace).list(),
      ask(links, () => 'everything'),
    ]);
    return {
      members,
      budgets: budgets.items,
      snapshot: members.map((member) => evidenceOf(member, answers)),
      // The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
      ageMs: () => Math.max(Date.now() - wallMs, performance.now() - monotonicMs),
    };
  }

  /** A cheaper look: the quorum from every node, and partitions only from `subject`. */
  async glance(members: readonly Member[], subject?: Member): Promise<Snapshot> {
    const answers = await ask(await this.#connect(members), (uid) =>
      uid === subject?.pod?.metadata.uid ? 'partitions' : 'quorum',
    );
    return members.map((member) => evidenceOf(member, answers));
  }

  async link(pod: Pod): Promise<Link> {
    const { port, clusterId } = this.#target;
    const link = await this.#session.link(pod, port ? [port] : candidatePorts(pod));
    if (clusterId === undefined || link.identity.clusterId === clusterId) return link;
    throw new KafkaError('rejected', `it belongs to the Kafka cluster ${link.identity.clusterId}`);
  }

  async #connect(members: readonly Member[]): Promise<Links> {
    const pods = members.flatMap(({ pod }) => (pod && !isTerminating(pod) ? [pod] : []));
    const linkOrReason = (pod: Pod) =>
      this.link(pod).catch((error: unknown) => {
        if (error instanceof KafkaError && error.problem === 'zookeeper') {
          throw new PawlError(
            'UNSUPPORTED',
            `${pod.metadata.name} runs Kafka with ZooKeeper, and pawl rolls only KRaft clusters`,
            {
              object: `pod/${pod.metadata.name}`,
              nextStep: 'Migrate the cluster to KRaft first',
            },
          );
        }
        return reasonOf(error);
      });
    return new Map(await Promise.all(pods.map(async (pod) => [pod.metadata.uid, await linkOrReason(pod)] as const)));
  }
}

type Depth = 'quorum' | 'partitions' | 'everything';

async function ask(links: Links, depthOf: (uid: string) => Depth): Promise<Map<string, Answer | string>> {
  const entries = [...links].map(async ([uid, link]) => {
    return [uid, typeof link === 'string' ? link : await interview(link, depthOf(uid)).catch(reasonOf)] as const;
  });
  return new Map(await Promise.all(entries));
}

async function interview({ client, identity }: Link, depth: Depth): Promise<Answer> {
  if (!identity.broker) return { identity, quorum: await client.quorum() };

  const metadata = depth === 'quorum' ? undefined : await client.metadata();
  const topics = [...new Set(metadata?.partitions.map(({ topic }) => topic))];
  const minIsr = depth === 'everything' ? await client.minIsr(topics) : undefined;
  // A broker forwards the rest to the active controller. They come last, as a hang there is not this node's silence.
  const ifAnswered = <T>(asking: Promise<T>) => asking.catch((error: unknown) => void reasonOf(error));
  const quorum = await ifAnswered(client.quorum());
  const reassigning = depth === 'everything' && quorum ? await ifAnswered(client.reassigningTopics()) : undefined;
  return { identity, metadata, minIsr, quorum, reassigning };
}

function reasonOf(error: unknown): string {
  if (error instanceof KafkaError) return error.message;
  throw error;
}

/** Answers are matched by UID, so an old pod's answer never speaks for its replacement. */
function evidenceOf(member: Member, answers: ReadonlyMap<string, Answer | string>): NodeEvidence {
  const said = answers.get(member.pod?.metadata.uid ?? '') ?? 'it has only just appeared';
  return {
    pod: member.name,
    down: downReason(member),
    ...(typeof said === 'string' ? { silence: said } : { answer: said }),
  };
}
