// Real brokers under a stand-in for Strimzi's operator.
import { expect, test } from '@jest/globals';
import { forbidRestarts } from '../support/budget.ts';
import { createCa } from '../support/certificates.ts';
import { fileOf } from '../support/declared.ts';
import { entitiesOf, topicDocument, userDocument } from '../support/entities.ts';
import { call } from '../support/kube.ts';
import { partitionsOf, storeMegabytes, throttlesIn } from '../support/moves.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { createStrimzi, NODES, PAUSE } from '../support/strimzi.ts';
import { offerHistory, temporal } from '../support/temporal.ts';
import { later, sleep, until } from '../support/wait.ts';

const kafka = useKafka({ create: createStrimzi });
const roll = (...args) => [...kafka.roll, '--settle', '0', ...args];
const resource = () => kafka.namespace.get('kafkas', 'shop');
const pauseMarks = async () => Object.keys((await resource()).metadata.annotations).filter((key) => /pause/.test(key));
const annotate = (plural, name, annotations) => kafka.namespace.patch(plural, name, { metadata: { annotations } });
const blockedBy = (reason) => (operation) => operation.blocker?.reason === reason;
const inState = (state) => (operation) => operation.state === state;

test('[extended] under v1beta2, pods with a reason restart while the operator is paused, and it gets the cluster back', async () => {
  const pawl = installation();
  const seenAtDelete = [];
  const proxy = await startProxy(async ({ label, path }) => {
    if (/strimzi\.io\/v1(\/|$)/.test(path)) return { status: 404, body: '{}' };
    if (label.startsWith('DELETE pods')) seenAtDelete.push((await resource()).status.conditions[0].type);
  });
  const server = await pawl.serve(['--no-leader-election', '--kubeconfig', proxy.kubeconfig]);
  const { spec } = await kafka.namespace.get('strimzipodsets', 'shop-dual');
  spec.pods[0].metadata.annotations['strimzi.io/revision'] = 'new';
  await kafka.namespace.patch('strimzipodsets', 'shop-dual', { spec });
  await annotate('pods', NODES[2], { 'strimzi.io/manual-rolling-update': 'true' });

  const { id, state, plan } = await pawl.json(roll());

  expect(state).toBe('SUCCEEDED');
  expect(Object.fromEntries(plan.rollKafka.pods.map(({ name, reasons }) => [name, reasons]))).toEqual({
    [NODES[0]]: ['old revision'],
    [NODES[2]]: ['manual request'],
  });
  expect(kafka.deleted().toSorted()).toEqual([NODES[0], NODES[2]]);
  expect(seenAtDelete).toEqual(['ReconciliationPaused', 'ReconciliationPaused']);
  expect(await pauseMarks()).toEqual([]);
  await offerHistory(server, id, 'roll-kafka-strimzi');

  proxy.writes.length = 0;
  expect(await pawl.run(roll())).toMatchObject({ code: 0, stdout: expect.stringContaining('Restarted no pod') });
  expect(proxy.writes.filter(({ label }) => !label.endsWith(' leases'))).toEqual([]);
});

test('[extended] a changed CA, certificate or read-only option is a reason, and one that Kafka changes live is none', async () => {
  const { namespace } = kafka;
  const pawl = installation();
  await pawl.serve();
  const reasonsAfter = async (plural, name, patch) => {
    const { data, metadata } = await namespace.get(plural, name);
    await namespace.patch(plural, name, patch);
    const { pods = [] } = (await pawl.json(roll('--dry-run'))).plan.rollKafka;
    await namespace.patch(plural, name, { data, metadata: { annotations: metadata.annotations } });
    return pods.map((pod) => `${pod.name}: ${pod.reasons}`).toSorted();
  };
  const renewed = { metadata: { annotations: { 'strimzi.io/ca-cert-generation': '1' } } };
  const option = (line) => ({ data: { 'server.config': line } });

  expect(await reasonsAfter('secrets', 'shop-cluster-ca-cert', renewed)).toEqual(
    NODES.map((pod) => `${pod}: cluster CA changed`),
  );
  expect(await reasonsAfter('secrets', 'shop-clients-ca-cert', renewed)).toEqual(
    NODES.map((pod) => `${pod}: clients CA changed`),
  );
  expect(
    await reasonsAfter('secrets', NODES[1], { stringData: { [`${NODES[1]}.crt`]: (await createCa()).cert } }),
  ).toEqual([`${NODES[1]}: certificate changed`]);
  expect(await reasonsAfter('configmaps', NODES[1], option('auto.create.topics.enable=false'))).toEqual([
    `${NODES[1]}: configuration changed (auto.create.topics.enable)`,
  ]);
  expect(await reasonsAfter('configmaps', NODES[1], option('num.io.threads=9'))).toEqual([]);
});

test("[extended] someone else's pause, its stale acknowledgement, a rebalance and a busy operator are each waited for", async () => {
  const { namespace, strimzi } = kafka;
  const pawl = installation();
  await pawl.serve();
  later(() => (strimzi.busy = false));
  const start = (id) => pawl.run(roll('--all', '--detach', '--request-id', id));
  const cancel = (id) => pawl.run(['ops', 'cancel', id]).then(() => pawl.until(id, inState('CANCELLED')));

  await annotate('kafkas', 'shop', { [PAUSE]: 'true' });
  await start('first');
  await pawl.until('first', blockedBy('OperatorPaused'));
  await cancel('first');
  expect(await pauseMarks()).toEqual([PAUSE]);

  strimzi.busy = true;
  await annotate('kafkas', 'shop', { [PAUSE]: null });
  await namespace.create('kafkarebalances', {
    apiVersion: 'kafka.strimzi.io/v1',
    kind: 'KafkaRebalance',
    metadata: { name: 'even', labels: { 'strimzi.io/cluster': 'shop' } },
  });
  await call('PATCH', `${namespace.path('kafkarebalances', 'even')}/status`, {
    status: { conditions: [{ type: 'Rebalancing', status: 'True' }] },
  });
  await start('second');
  await pawl.until('second', blockedBy('OperatorBusy'));
  strimzi.busy = false;
  await pawl.until('second', blockedBy('Rebalance'));
  expect(await pauseMarks()).toEqual([]);

  strimzi.busy = true;
  await namespace.delete('kafkarebalances', 'even');
  await pawl.until('second', blockedBy('OperatorPausing'));
  await sleep(2000);
  await cancel('second');
  expect([await pauseMarks(), kafka.deleted()]).toEqual([[], []]);
});

test('[extended] a migration from ZooKeeper is refused, and a rebalance that is about to start by itself is waited for', async () => {
  const { namespace } = kafka;
  const pawl = installation();
  await pawl.serve();
  await annotate('kafkas', 'shop', { 'strimzi.io/kraft': 'migration' });
  const { failure } = await pawl.json(roll('--all'));
  await annotate('kafkas', 'shop', { 'strimzi.io/kraft': null });
  expect(failure).toMatchObject({ type: 'UNSUPPORTED', message: expect.stringContaining('is migrating') });

  await namespace.create('kafkarebalances', {
    apiVersion: 'kafka.strimzi.io/v1',
    kind: 'KafkaRebalance',
    metadata: {
      name: 'auto',
      labels: { 'strimzi.io/cluster': 'shop' },
      annotations: { 'strimzi.io/rebalance-auto-approval': 'true' },
    },
  });
  later(() => namespace.delete('kafkarebalances', 'auto'));
  await call('PATCH', `${namespace.path('kafkarebalances', 'auto')}/status`, {
    status: { conditions: [{ type: 'ProposalReady', status: 'True' }] },
  });
  const { blocker } = await pawl.cancelAt('the KafkaRebalance auto is under way', roll('--all'));
  expect(blocker.reason).toBe('Rebalance');
  expect([await pauseMarks(), kafka.deleted()]).toEqual([[], []]);
});

test('[extended] an operator that freezes after it has acknowledged the pause is named, and no pod is deleted', async () => {
  const { namespace } = kafka;
  const pawl = installation();
  const { metricsPort } = await pawl.serve([
    '--no-leader-election',
    '--watch-namespace',
    namespace.name,
    '--metrics-listen',
    '127.0.0.1:0',
  ]);
  const lift = await forbidRestarts(kafka);
  await pawl.run(roll('--all', '--detach', '--request-id', 'frozen'));
  await pawl.until('frozen', blockedBy('DisruptionBudget'));
  const renewTime = new Date(Date.now() - 60_000).toISOString().replace('Z', '000Z');
  await namespace.create('leases', {
    metadata: { name: 'strimzi-cluster-operator' },
    spec: { holderIdentity: 'operator', renewTime },
  });
  later(() => namespace.delete('leases', 'strimzi-cluster-operator'));
  await lift();

  await pawl.until('frozen', blockedBy('OperatorFrozen'));
  const { stdout } = await pawl.run(['doctor', '-n', namespace.name]);
  expect(stdout).toMatch(
    /warning +Kafka: shop +Strimzi's operator is frozen or down[^]*paused by the operation frozen/,
  );
  await until('the metric', async () =>
    /^pawl_kafka_problems.*reason="OperatorFrozen"\} 1$/m.test(
      await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text(),
    ),
  );
  await pawl.run(['ops', 'cancel', 'frozen']);
  await pawl.until('frozen', inState('CANCELLED'));
  expect([await pauseMarks(), kafka.deleted()]).toEqual([[], []]);
});

test('[extended] the pause is released during a hold, on a timeout and on Terminate, but not once a person has set it anew', async () => {
  await forbidRestarts(kafka);
  const pawl = installation();
  const server = await pawl.serve();
  const blocked = async (id) => {
    await pawl.until(id, blockedBy('DisruptionBudget'));
    expect(await pauseMarks()).toHaveLength(2);
  };
  const start = (id, ...args) =>
    pawl.run(roll('--all', '--detach', '--request-id', id, ...args)).then(() => blocked(id));

  await start('held');
  await pawl.run(['ops', 'pause', 'held']);
  await pawl.until('held', inState('PAUSED'));
  expect(await pauseMarks()).toEqual([]);
  await pawl.run(['ops', 'resume', 'held']);
  await blocked('held');
  await temporal(server, 'workflow', 'terminate', '--workflow-id', 'held');
  await until(
    'the pause and the lock to go',
    async () => (await pauseMarks()).length + (await kafka.namespace.names('leases')).length === 0,
  );

  expect((await pawl.json(roll('--all', '--timeout', '15s'))).steps.at(-1).summary).toBe('hand back to Strimzi');
  expect(await pauseMarks()).toEqual([]);

  await start('overruled');
  later(() => annotate('kafkas', 'shop', { [PAUSE]: null }));
  for (const value of [null, 'true']) await annotate('kafkas', 'shop', { [PAUSE]: value });
  await pawl.run(['ops', 'cancel', 'overruled']);
  const { steps } = await pawl.until('overruled', inState('CANCELLED'));
  expect(steps.at(-1).outcome).toBe('shop stays paused, by someone else');
  expect([await pauseMarks(), kafka.deleted()]).toEqual([[PAUSE], []]);
});

test('[extended] a cluster that Strimzi reports as not ready is waited for, unless the roll is to mend it', async () => {
  const pawl = installation();
  await pawl.serve();
  await until('the operator', async () => (await resource()).status.conditions[0].type === 'Ready');
  kafka.strimzi.busy = true;
  later(() => (kafka.strimzi.busy = false));
  const conditions = [{ type: 'NotReady', status: 'True', message: 'a pod is stuck' }];
  await call('PATCH', `${kafka.namespace.path('kafkas', 'shop')}/status`, { status: { conditions } });
  const blockers = async (...args) => (await pawl.json(roll('--dry-run', ...args))).plan.rollKafka.blockers ?? [];

  expect(await blockers('--all')).toEqual(['Strimzi does not report shop as ready: a pod is stuck']);
  kafka.freeze(NODES[1]);
  expect((await blockers('--replace-unresponsive', NODES[1])).join()).not.toContain('Strimzi');
  expect((await pawl.run(['kafka', 'roll', 'shop-dual', '-n', kafka.namespace.name])).stderr).toContain(
    'Name one of: shop.',
  );
});

test('[extended] a pause that a killed roll left behind is ended by the next, even if that has nothing to restart', async () => {
  const lift = await forbidRestarts(kafka);
  const killed = installation().start(roll('--all'));
  await killed.says(/waiting: restart/);
  await killed.kill();
  await lift();
  expect(await pauseMarks()).toHaveLength(2);

  expect(await installation().run(roll())).toExitWith(0);

  expect([await pauseMarks(), kafka.deleted()]).toEqual([[], []]);
});

test('[extended] a long wait hands the cluster back, and the operator is paused again before the delete', async () => {
  const lift = await forbidRestarts(kafka);
  let seenAtDelete;
  const proxy = await startProxy(async ({ label }) => {
    if (label.startsWith('DELETE pods')) seenAtDelete = (await resource()).status.conditions[0].type;
  });
  const command = installation().start(roll('--pod', NODES[1], '--kubeconfig', proxy.kubeconfig));
  await command.says(/allows no disruption/);

  await until('the hand-back', async () => (await resource()).status.conditions[0].type === 'Ready');
  await lift();

  expect(await command.ended).toExitWith(0);
  expect([seenAtDelete, await pauseMarks(), kafka.deleted()]).toEqual(['ReconciliationPaused', [], [NODES[1]]]);
});

test("topics are applied to Strimzi's cluster unless its topic operator has them, and likewise users", async () => {
  const pawl = installation();
  const apply = (document) => pawl.json(['kafka', 'apply', '-f', fileOf([document]), '-n', kafka.namespace.name]);
  const setOperators = (entityOperator) => kafka.namespace.patch('kafkas', 'shop', { spec: { entityOperator } });
  later(() => setOperators(null));
  await setOperators({ userOperator: {} });

  expect((await apply(userDocument('ann'))).failure.message).toContain(
    "Strimzi's user operator manages the users of shop",
  );
  expect((await apply(topicDocument('billing', { replicas: 3 }))).state).toBe('SUCCEEDED');
  await setOperators({ topicOperator: {} });
  const { failure } = await pawl.json(['kafka', 'delete-topic', 'shop', 'billing', '-n', kafka.namespace.name]);

  expect(failure.message).toContain("Strimzi's topic operator manages the topics of shop");
  expect(await entitiesOf(kafka).topic('billing')).toBeDefined();
  await kafka.deleteTopic('billing');
});

test("[extended] replicas move on Strimzi's cluster, but not while one of its own rebalances is under way", async () => {
  const { namespace } = kafka;
  await storeMegabytes(kafka, 'moving', 1, { partitions: 1, replicas: 1 });
  later(() => kafka.deleteTopic('moving'));
  await call('POST', namespace.path('kafkarebalances'), {
    apiVersion: 'kafka.strimzi.io/v1',
    kind: 'KafkaRebalance',
    metadata: { name: 'theirs', labels: { 'strimzi.io/cluster': 'shop' } },
  });
  await call('PATCH', `${namespace.path('kafkarebalances', 'theirs')}/status`, {
    status: { conditions: [{ type: 'Rebalancing', status: 'True' }] },
  });
  const command = installation().start([
    'kafka',
    'rebalance',
    'shop',
    '-n',
    namespace.name,
    '--replicas',
    'moving=2',
    '--allow-unavailable',
    'moving',
  ]);

  await command.says(/the KafkaRebalance theirs is under way/);
  await namespace.delete('kafkarebalances', 'theirs');

  expect(await command.ended).toExitWith(0);
  expect([(await partitionsOf(kafka, 'moving'))[0].isrNodes.length, await throttlesIn(kafka)]).toEqual([2, []]);
});
