// Topics and users as subjects of the fault harness. Writes to Kafka do not pass its proxy, but each lies between two
// that do: a renewal of the lock comes before it, and a write of the ledger before and after all of them.
import { afterAll } from '@jest/globals';
import { Connection } from '@platformatic/kafka';
import { fileOf, namespaceWithStorage, secretText, shopIn } from '../support/declared.ts';
import { entitiesOf, securedDocuments, topicDocument } from '../support/entities.ts';
import { applyUndisturbed, POD, subject } from './declared.ts';

/** One cluster for a sweep. Each call gives a name that no earlier run has used. */
export function useCluster() {
  let namespace;
  let count = 0;
  afterAll(() => namespace?.remove());
  return async (pawl) => {
    if (!namespace) {
      const documents = { ...securedDocuments(), topic: topicDocument('first') };
      documents.kafka.spec.kafka.listeners[2].tls = false;
      await applyUndisturbed((namespace = await namespaceWithStorage()), fileOf(documents));
    }
    const kafka = shopIn(namespace, 1);
    const logsIn = async (username) => {
      const sasl = {
        mechanism: 'SCRAM-SHA-512',
        username,
        password: await secretText(namespace, username, 'password'),
      };
      const connection = new Connection('test', { sasl }).on('error', () => {});
      const connecting = connection.connect(kafka.host(POD), 9094);
      return connecting
        .then(
          () => true,
          () => false,
        )
        .finally(() => connection.socket?.destroy());
    };
    return {
      namespace,
      name: `n${++count}`,
      live: entitiesOf(kafka),
      logsIn,
      // An attempt that follows a crash first notes what that one has left, and then what it does itself.
      subject: async (args, more) => ({
        ...(await subject(pawl, namespace, args, more)),
        repeatable: ['PUT configmaps'],
      }),
    };
  };
}
