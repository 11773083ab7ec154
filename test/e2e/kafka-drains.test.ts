// Evictions through Kubernetes' own API, as a node drain makes them.
import { expect, test } from '@jest/globals';
import { evict, evictAll } from '../support/evictions.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import { leadersOf } from '../support/resources.ts';
import { useShop } from '../support/shop.ts';
import { sleep, until } from '../support/wait.ts';

const shop = useShop(3, ({ kafka }) => (kafka.spec.operations = { settle: '0' }));

const answers = () => Promise.all(shop.brokers.map((pod) => evict(shop.namespace, pod, '?dryRun=All')));
const untilAnswers = (...expected) =>
  until(`the answers ${expected.join()}`, async () => (await answers()).join() === expected.join(), {
    intervalMs: 300,
  });

test('a loop that evicts every pod ends, and takes no partition under min.insync.replicas', async () => {
  const { lead } = await leadersOf(shop.namespace);
  await shop.started();
  expect(await answers()).toEqual([429, 429, 429]);
  const load = startLoad(shop);
  await lead();

  const seen = await evictAll(shop);
  await shop.healthy();

  expect([seen, shop.deleted().toSorted()]).toEqual([[201, 429], shop.brokers]);
  expect(await load.stop()).toMatchObject(NO_HARM);
});

test('[extended] while a broker is frozen and its pod ready, or the leader has stopped, every eviction gets a 429', async () => {
  const { pawl, lead } = await leadersOf(shop.namespace);
  await shop.started();
  const leader = await lead();
  await untilAnswers(201, 201, 201);

  const thaw = shop.freeze(shop.brokers[1]);
  await untilAnswers(429, 429, 429);
  const { conditions, nodes } = await pawl.json(['kafka', 'status', 'shop', '-n', shop.namespace.name]);
  expect([conditions[0].status, nodes.map(({ blocker }) => blocker.includes(shop.brokers[1]))]).toEqual([
    'False',
    [true, true, true],
  ]);
  await sleep(12_000);
  expect(await answers()).toEqual([429, 429, 429]);
  thaw();
  await untilAnswers(201, 201, 201);

  leader.signal('SIGTERM');
  expect(await leader.ended).toExitWith(0);
  expect(await answers()).toEqual([429, 429, 429]);
});

test('[extended] a pod with the only replica of a topic stays until the documents consent, and keeps no other from going', async () => {
  const { pawl, lead } = await leadersOf(shop.namespace);
  await shop.started();
  await shop.createTopic('lonely', { on: [1] });
  const { metricsPort } = await lead('--metrics-listen', '127.0.0.1:0');

  await untilAnswers(201, 429, 201);
  const { message } = await until('an Event', async () =>
    (await shop.namespace.list('events')).find(({ reason }) => reason === 'EvictionsRefused'),
  );
  expect(message).toMatch(/^evictions of shop-main-1 are refused: .*lonely/);
  expect(await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text()).toMatch(
    /^pawl_kafka_unevictable_pods\{.*\} 1$/m,
  );

  shop.documents.kafka.spec.operations.allowUnavailable = ['lonely'];
  expect(await pawl.run(shop.apply())).toExitWith(0);
  await untilAnswers(201, 201, 201);
  await until('the second budget to go', async () => (await shop.namespace.names('poddisruptionbudgets')).length === 1);
  expect(shop.deleted()).toEqual([]);
});
