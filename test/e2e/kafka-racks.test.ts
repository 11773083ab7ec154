import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { beforeAll, expect, test } from '@jest/globals';
import { alterPartitionReassignmentsV0 } from '@platformatic/kafka';
import { forbidRestarts } from '../support/budget.ts';
import { fileOf } from '../support/declared.ts';
import { topicDocument } from '../support/entities.ts';
import { call } from '../support/kube.ts';
import { createRacks, DATA } from '../support/layouts.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { offerHistory } from '../support/temporal.ts';
import { cleanUp, later, sleep, until } from '../support/wait.ts';

const kafka = useKafka({ create: createRacks });
const broker = (ordinal) => `kafka-broker-${ordinal}`;
const roll = (...args) => [...kafka.roll, '--settle', '0', ...args];
const planOf = async (pawl, ...args) => (await pawl.json(roll('--dry-run', ...args))).plan.rollKafka;
const batchesOf = ({ pods }) =>
  Object.values(Object.groupBy(pods, ({ batch }) => batch)).map((batch) => batch.map(({ name }) => name));
const reasonsOf = ({ pods = [] }) => Object.fromEntries(pods.map(({ name, reasons }) => [name, reasons]));
const annotate = (pod) =>
  kafka.namespace.patch('pods', pod, { metadata: { annotations: { 'pawl.dev/restart': 'true' } } });
const dataOf = (pod) => `${DATA}/${kafka.namespace.name}/${pod}`;
const RACKS = [0, 1, 2].map((rack) => [broker(rack), broker(rack + 3)]);

let untouched;
beforeAll(async () => {
  untouched = await installation().json(roll()).finally(cleanUp);
});

test('[extended] with no record of what the pods loaded, a roll says "unknown" and restarts nothing', () => {
  const { plan, result } = untouched;
  expect(result.rollKafka.restarted).toBeUndefined();
  expect(plan.rollKafka.untouched.map(({ status }) => status)).toEqual([...Array(6).fill('unknown'), 'not named']);
  expect(plan.rollKafka.warnings).toEqual([
    expect.stringContaining('kafka-broker-5, as it is unknown whether one is needed'),
    expect.stringContaining('kafka-controller belongs to the same Kafka cluster'),
  ]);
});

test('[extended] batches go by rack under load, each restart leaves an Event, and from then on only pods with a reason restart', async () => {
  const { namespace } = kafka;
  const pawl = installation();
  const server = await pawl.serve();
  const load = startLoad(kafka);

  const { id, steps } = await pawl.json([...kafka.roll, '--all', '--max-parallel', '2', '--settle', '2s']);

  expect(await kafka.misplacedLeaders()).toBe(0);
  expect(await load.stop()).toMatchObject(NO_HARM);
  expect(steps.slice(1).map(({ summary }) => summary)).toEqual(
    RACKS.map((pods) => `restart ${pods.join(', ')}: requested`),
  );
  expect(kafka.deleted().toSorted()).toEqual(kafka.brokers);
  const events = (await namespace.list('events')).filter(
    ({ reason, message }) => reason === 'PawlRestart' && message.includes(id),
  );
  expect(events.map(({ involvedObject }) => involvedObject.name).toSorted()).toEqual(kafka.brokers);
  await offerHistory(server, id, 'roll-kafka-batches');

  expect((await planOf(pawl)).untouched.slice(0, 6)).toEqual(
    kafka.brokers.map((name) => ({ name, status: 'up to date' })),
  );
  for (const [plural, name, field, key, reason] of [
    ['configmaps', 'config', 'data', 'server.properties', 'configuration changed (configmap/config)'],
    ['secrets', 'tls', 'stringData', 'tls.crt', 'certificate changed (secret/tls)'],
    ['secrets', 'tls', 'stringData', 'ca.crt', 'CA changed (secret/tls)'],
  ]) {
    await namespace.patch(plural, name, { [field]: { [key]: 'two' } });
    expect(Object.values(reasonsOf(await planOf(pawl)))).toEqual(kafka.brokers.map(() => [reason]));
    await namespace.patch(plural, name, { [field]: { [key]: 'one' } });
  }

  const resize = (conditions) =>
    call('PATCH', `${namespace.path('persistentvolumeclaims', `data-${broker(4)}`)}/status`, {
      status: { conditions },
    });
  await resize([{ type: 'FileSystemResizePending', status: 'True' }]);
  later(() => resize(null));
  await annotate(broker(1));
  const chosen = pawl.start(roll('--max-parallel', '2', '--no-election', '--grace-period', '77', '-o', 'json'));
  const going = await until(
    'a pod to go',
    async () => (await namespace.list('pods')).find(({ metadata }) => metadata.deletionTimestamp),
    { intervalMs: 20 },
  );

  expect(reasonsOf(JSON.parse((await chosen.ended).stdout).plan.rollKafka)).toEqual({
    [broker(1)]: ['manual request'],
    [broker(4)]: [`file system resize pending (persistentvolumeclaim/data-${broker(4)})`],
  });
  expect(going.metadata.deletionGracePeriodSeconds).toBe(77);
  expect(kafka.deleted().slice(6).toSorted()).toEqual(RACKS[1]);
  expect(await kafka.misplacedLeaders()).toBeGreaterThan(0);
});

test('[extended] a dry run shows batches that real assignments and budgets allow, and what would be refused, with no write', async () => {
  const pawl = installation();
  const proxy = await startProxy();
  await pawl.serve(['--no-leader-election', '--kubeconfig', proxy.kubeconfig]);
  const pairs = ['--all', '--max-parallel', '2'];
  expect(batchesOf(await planOf(pawl, '--all', '--max-parallel', '6'))).toEqual(RACKS);

  await kafka.createTopic('lopsided', { on: [100, 103, 101] });
  later(() => kafka.deleteTopic('lopsided'));
  expect(batchesOf(await planOf(pawl, ...pairs))).not.toContainEqual(RACKS[0]);

  await forbidRestarts(kafka, 1);
  await until(
    'the budget',
    async () => (await kafka.namespace.get('poddisruptionbudgets', 'none')).status.expectedPods,
  );
  expect(await planOf(pawl, ...pairs)).toMatchObject({
    warnings: expect.arrayContaining([expect.stringContaining('the disruption budget none allows no more')]),
  });
  expect(batchesOf(await planOf(pawl, ...pairs, '--ignore-pdb')).length).toBeLessThan(6);

  expect((await pawl.json(roll('--all', '--isr-margin', '1'))).failure).toMatchObject({
    type: 'UNSAFE',
    message: 'there are too few replicas of lopsided, orders for an ISR margin of 1',
  });
  const whole = await pawl.run([
    'kafka',
    'roll',
    'shop',
    '-n',
    kafka.namespace.name,
    '--all',
    '--skip',
    broker(2),
    '--dry-run',
  ]);
  expect(whole).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/\n1 +kafka-controller-0 +10 +controller[^]*kafka-broker-2 +skipped/),
  });
  expect(whole.stderr).toMatch(/kafka-controller-0: the logs are in an emptyDir[^]*--allow-quorum-loss/);
  expect(proxy.writes).toEqual([]);
});

test('[extended] a bad change stops at the first casualty, also when run again; corrected, the broken pod goes first', async () => {
  const pawl = installation();
  const server = await pawl.serve();
  const { containers } = (await kafka.namespace.get('statefulsets', 'kafka-broker')).spec.template.spec;
  const setEnv = (...more) =>
    kafka.namespace.patch('statefulsets', 'kafka-broker', {
      spec: { template: { spec: { containers: [{ ...containers[0], env: [...containers[0].env, ...more] }] } } },
    });
  later(() => setEnv());
  await setEnv({ name: 'BAD_CHANGE', value: 'yes' });

  const { id, failure, plan } = await pawl.json(roll('--skip', broker(0), '--patience', '10s'));

  expect(plan.rollKafka.pods[0]).toMatchObject({ name: broker(1), reasons: ['old revision'] });
  expect(failure).toMatchObject({
    type: 'RESTART_FAILED',
    object: `pod/${broker(1)}`,
    nextStep: expect.stringContaining(`Already replaced: ${broker(1)}.`),
  });
  await offerHistory(server, id, 'roll-kafka-casualty');
  // Kafka's own rules would allow this one, which shares its rack and so no partition.
  const { blocker } = await pawl.cancelAt(broker(1), roll('--pod', broker(4)));
  expect(blocker.object).toBe(`pod/${broker(1)}`);
  await until('a refusal', async () =>
    (await pawl.json(roll('--dry-run'))).failure?.message.includes('would get the same template'),
  );
  expect(kafka.deleted()).toEqual([broker(1)]);

  await setEnv();
  await annotate(broker(0));
  expect(await pawl.run(roll())).toExitWith(0);
  expect(kafka.deleted()).toEqual([broker(1), broker(1), broker(0)]);
});

test('[extended] log recovery uses up no patience, a cancel waits for the pod, and --abandon gives up on it', async () => {
  // Kafka blocks on this pipe while it loads its logs.
  const [hook, checkpoint, saved] = ['hook', 'kafka/recovery-point-offset-checkpoint', 'saved'].map(
    (file) => `${dataOf(broker(2))}/${file}`,
  );
  writeFileSync(
    hook,
    'mv /data/kafka/recovery-point-offset-checkpoint /data/saved; mkfifo /data/kafka/recovery-point-offset-checkpoint',
  );
  const pawl = installation();
  const server = await pawl.serve();
  await pawl.run(roll('--pod', broker(2), '--patience', '40s', '--detach', '--request-id', 'roll'));
  await pawl.until('roll', ({ blocker }) => blocker?.reason === 'LogRecovery');
  rmSync(hook);
  later(() => writeFile(checkpoint, readFileSync(saved)));

  await pawl.run(['ops', 'cancel', 'roll']);
  await sleep(40_000);

  expect(await pawl.json(['ops', 'get', 'roll'])).toMatchObject({
    state: 'WAITING',
    requested: 'cancel',
    blocker: { reason: 'LogRecovery' },
  });
  await pawl.run(['ops', 'cancel', 'roll', '--abandon']);
  const { failure } = await pawl.until('roll', ({ state }) => state === 'CANCELLED');
  expect(failure.nextStep).toContain(`Already replaced: ${broker(2)}.`);
  expect([kafka.deleted(), await kafka.namespace.names('leases')]).toEqual([[broker(2)], []]);
  await offerHistory(server, 'roll', 'roll-kafka-abandoned');
});

test('[extended] a frozen broker holds up the roll unless it is skipped, a reassignment always does, and it is replaced on request', async () => {
  const pawl = installation();
  await pawl.serve();
  await kafka.createTopic('moving', { on: [100, 101, 103] });
  later(() => kafka.deleteTopic('moving'));
  kafka.freeze(broker(5));
  const blockersOf = async (...args) => (await planOf(pawl, ...args)).blockers ?? [];

  expect(await blockersOf('--pod', broker(2))).toEqual([
    expect.stringMatching(/^kafka-broker-5 is silent .* might fare no better/),
  ]);
  expect(await blockersOf('--pod', broker(2), '--skip', broker(5))).toEqual([]);
  expect(await blockersOf('--pod', broker(5))).toEqual([expect.stringContaining('may be recovering its logs')]);
  const move = [{ name: 'moving', partitions: [{ partitionIndex: 0, replicas: [100, 101, 105] }] }];
  await kafka.ask(broker(0), alterPartitionReassignmentsV0.api, 5000, true, move);
  expect(await blockersOf('--pod', broker(2), '--skip', broker(5))).toEqual([
    expect.stringContaining('a reassignment of moving is running'),
  ]);
  // It has four replicas just now, and will keep three.
  const refusalOf = async (replicas) => {
    const topic = topicDocument('moving', { replicas });
    topic.metadata.labels['strimzi.io/cluster'] = 'kafka-broker';
    const args = ['kafka', 'apply', '-f', fileOf([topic]), '-n', kafka.namespace.name, '--dry-run'];
    return (await pawl.json(args)).failure?.message;
  };
  expect([await refusalOf(3), await refusalOf(4)]).toEqual([undefined, expect.stringContaining('factor of 3, and')]);

  expect(await pawl.run(roll('--replace-unresponsive', broker(5), '--grace-period', '1s'))).toExitWith(0);
  expect(kafka.deleted()).toEqual([broker(5)]);
});
