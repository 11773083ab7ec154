// Puts one round of questions to the nodes.
import { expectKafkaError, ifAnswered, type KafkaError } from '../../clients/kafka/error.ts';
import type { Link } from '../../clients/kafka/session.ts';
import { topicsOf } from '../../kafka/assignments.ts';
import type { Answer } from '../../kafka/snapshot.ts';

export interface Questions {
  /** The pods that the round is about, by UID. They are the first witnesses. */
  readonly subjects: readonly string[];
  /** With this, as many brokers are asked all that a verdict needs. Without it, only the subjects list their partitions. */
  readonly witnesses?: number;
}

/** All get one controller's answer, so more would only load it. */
const FORWARDERS = 3;

type Draft = { -readonly [Key in keyof Answer]: Answer[Key] };

/** Answers by UID. A node that fails any question of its own has given none. */
export async function collectNodeState(
  links: ReadonlyMap<string, Link>,
  { subjects, witnesses }: Questions,
): Promise<Map<string, Answer | KafkaError>> {
  const answers = new Map([...links].map(([uid, { identity }]): [string, Draft] => [uid, { identity }]));
  const failures = new Map<string, KafkaError>();
  const askEach = (uids: Iterable<string>, ask: (client: Link['client'], answer: Draft) => Promise<unknown>) =>
    Promise.all(
      [...new Set(uids)].map(async (uid) => {
        const [link, answer] = [links.get(uid), answers.get(uid)];
        if (!link || !answer || failures.has(uid)) return;
        await ask(link.client, answer).catch((thrown: unknown) => {
          const error = expectKafkaError(thrown);
          if (error.problem === 'denied') answer.denial = error.message;
          else failures.set(uid, error);
        });
      }),
    );

  // The cheap sign of life comes first, so that decoding a long answer cannot make another node look silent.
  await askEach(links.keys(), async (client, answer) => {
    if (answer.identity.broker) {
      answer.brokers = await client.brokers();
      answer.offlineDirectories = await client.offlineDirectories();
    } else answer.quorum = await client.quorum();
  });
  const brokers = [...new Set([...subjects, ...links.keys()])].filter((uid) => answers.get(uid)?.brokers);
  const own = brokers.filter((uid) => subjects.includes(uid));
  const asked = brokers.slice(0, witnesses ?? 2);

  // Disks before metadata, so that a topic created in between does not look hidden.
  if (witnesses)
    await askEach([...own, ...asked], async (client, answer) => (answer.stored = await client.storedTopics()));
  await askEach(witnesses ? asked : own, async (client, answer) => {
    answer.metadata = await client.metadata();
    if (!witnesses) return;
    const ids = new Set(own.map((uid) => answers.get(uid)?.identity.nodeId));
    const relevant = answer.metadata.partitions.filter(
      ({ replicas }) => subjects.length === 0 || replicas.some((id) => ids.has(id)),
    );
    answer.minIsr = await client.minIsr([...new Set(relevant.map(({ topic }) => topic))]);
  });

  // A broker forwards these to the active controller, so a hang is not this node's silence.
  await askEach(asked.slice(0, FORWARDERS), async (client, answer) => {
    const unlessDenied = <T>(asking: Promise<T>) =>
      asking.catch((error: unknown) =>
        expectKafkaError(error).problem === 'denied' ? Promise.reject(error) : undefined,
      );
    answer.quorum = await unlessDenied(client.quorum());
    if (witnesses && answer.quorum)
      answer.reassigning = await ifAnswered(client.replicas.reassignments().then(topicsOf));
  });
  return new Map<string, Answer | KafkaError>([...answers, ...failures]);
}
