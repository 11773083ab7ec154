// Three controllers at the metadata version 3.6, and three brokers whose listeners change.
import { expect, test } from '@jest/globals';
import { kafkaIn } from '../support/kafka.ts';
import { createNamespace } from '../support/kube.ts';
import {
  asList,
  DOMAIN,
  headless,
  hostData,
  kafkaContainer,
  podsOf,
  quorumOf,
  statefulSet,
  TEST_PORT,
} from '../support/layouts.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import { installation } from '../support/pawl.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { later, until } from '../support/wait.ts';

const CONTROLLERS = podsOf('kafka-controller', 3);

/** `listeners` are those that the pods declare, by name. The brokers talk to each other and to the tests on another. */
function brokers(listeners) {
  const all = Object.entries({ ...listeners, test: TEST_PORT }).map(([name, port]) => [name, String(port)]);
  const settings = {
    ...quorumOf(3),
    'process.roles': 'broker',
    'node.id': '10$N',
    listeners: all.map(([name, port]) => `${name}://:${port}`),
    'advertised.listeners': all.map(([name, port]) => `${name}://$POD_NAME.${DOMAIN}:${port}`),
    'listener.security.protocol.map': [...all.map(([name]) => name), 'controller'].map((name) => `${name}:PLAINTEXT`),
    'inter.broker.listener.name': 'test',
  };
  return statefulSet('broker', 3, {
    containers: [kafkaContainer({ settings, ports: listeners })],
    volumes: [hostData],
  });
}

const kafka = useKafka({
  async create() {
    const namespace = await createNamespace({ keep: true });
    const controller = kafkaContainer({
      settings: {
        ...quorumOf(3),
        'process.roles': 'controller',
        'node.id': '1$N',
        listeners: 'CONTROLLER://:9093',
        'listener.security.protocol.map': 'CONTROLLER:PLAINTEXT',
      },
      ports: { controller: 9093 },
      format: '--release-version 3.6',
    });
    const controllers = statefulSet('controller', 3, { containers: [controller], volumes: [hostData] });
    await namespace.apply(asList(headless('kafka', { app: 'kafka' }), controllers, brokers({ client: 9092 })));
    return kafkaIn(namespace, { brokers: podsOf('kafka-broker', 3), firstId: 100, port: TEST_PORT, size: 6 }).started();
  },
});
const roll = (...flags) => [...kafka.roll, '--settle', '0', ...flags];

test('[extended] controllers that cannot say who they are, are rolled', async () => {
  const load = startLoad(kafka);
  expect(await installation().run(roll('--pod', CONTROLLERS.join()))).toExitWith(0);
  expect(await load.stop()).toMatchObject(NO_HARM);
  expect(kafka.deleted().toSorted()).toEqual(CONTROLLERS);
});

test.each([
  ['renamed', { plain: 9092 }],
  ['added', { internal: 9094, plain: 9092 }],
])('[extended] brokers are rolled when a listener is %s', async (_, listeners) => {
  await kafka.namespace.apply(asList(brokers(listeners)));
  await until('the new revision', async () => {
    const { metadata, status } = await kafka.namespace.get('statefulsets', 'kafka-broker');
    return status.observedGeneration === metadata.generation;
  });
  const load = startLoad(kafka);
  expect(await installation().run(roll('--timeout', '4m'))).toExitWith(0);
  expect(await load.stop()).toMatchObject(NO_HARM);
  expect([kafka.deleted(), await kafka.misplacedLeaders()]).toEqual([kafka.brokers, 0]);
});

test("[extended] pods of another operator's StatefulSet restart only with consent", async () => {
  const { apiVersion, kind, metadata } = await kafka.namespace.get('services', 'kafka');
  const own = (ownerReferences) =>
    kafka.namespace.patch('statefulsets', 'kafka-broker', { metadata: { ownerReferences } });
  await own([{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }]);
  later(() => own(null));

  expect((await installation().json(roll('--pod', 'kafka-broker-0'))).failure).toMatchObject({
    type: 'UNSAFE',
    message: expect.stringContaining('the StatefulSet kafka-broker belongs to service/kafka'),
  });
  expect(kafka.deleted()).toEqual([]);
  expect(await installation().run(roll('--pod', 'kafka-broker-0', '--ignore-owner'))).toExitWith(0);
  expect(kafka.deleted()).toEqual(['kafka-broker-0']);
});
