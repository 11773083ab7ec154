// One node with every kind of login, two users and their topics, for all the tests of a file.
import { fileOf, shopIn } from './declared.ts';
import { entitiesOf, ownerDocument, securedDocuments, topicDocument } from './entities.ts';
import { installation } from './pawl.ts';
import { cleanUp } from './wait.ts';

export const cluster = securedDocuments();
// Kafka would otherwise write an empty record to its metadata log twice a second.
cluster.kafka.spec.kafka.config['metadata.max.idle.interval.ms'] = 0;
cluster.kafka.spec.kafkaExporter = { groupExcludeRegex: 'hidden' };
cluster.kafka.spec.kafka.listeners.push(
  { name: 'outside', port: 9095, type: 'nodeport', tls: false, authentication: { type: 'scram-sha-512' } },
  {
    name: 'custom',
    port: 9096,
    type: 'internal',
    tls: false,
    authentication: {
      type: 'custom',
      sasl: true,
      listenerConfig: {
        'sasl.enabled.mechanisms': 'SCRAM-SHA-512',
        'scram-sha-512.sasl.jaas.config': 'org.apache.kafka.common.security.scram.ScramLoginModule required;',
      },
    },
  },
);
export const first = [
  ownerDocument('ann'),
  ownerDocument('bob', 'tls'),
  topicDocument('ann-orders', { partitions: 1, replicas: 1 }),
  topicDocument('bob-orders'),
];

export async function startShop(namespace) {
  const at = () => ['-n', namespace.name];
  const applying = (documents, ...flags) => ['kafka', 'apply', '-f', fileOf(documents), ...at(), ...flags];

  /** A server makes each of many small applies a matter of a second. */
  async function served() {
    const pawl = installation();
    await pawl.serve();
    const outcome = async (args) => {
      const { result, failure } = await pawl.json(args);
      return failure ? `${failure.type}: ${failure.message}` : Object.values(result)[0];
    };
    return { pawl, outcome, apply: (...documents) => outcome(applying(documents)) };
  }

  const { result, failure } = await installation().json(applying([...Object.values(cluster), ...first]));
  if (failure) throw new Error(failure.message);
  await cleanUp();
  const kafka = shopIn(namespace, 1);
  return { kafka, live: entitiesOf(kafka), bootstrap: result.applyKafka.bootstrap, at, applying, served };
}
