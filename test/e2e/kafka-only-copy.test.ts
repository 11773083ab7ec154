// One node on a claim, and beside it a broker whose logs go with its pod.
import { expect, test } from '@jest/globals';
import { inventory, poolDocument } from '../support/declared.ts';
import { createKafka } from '../support/kafka.ts';
import { installation } from '../support/pawl.ts';
import { run } from '../support/process.ts';
import { startProxy } from '../support/proxy.ts';
import { storeRecords } from '../support/records.ts';
import { useShop } from '../support/shop.ts';
import { until } from '../support/wait.ts';

const EPHEMERAL = 'shop-more-1';
const shop = useShop(1, (documents) => {
  documents.more = poolDocument('more', { replicas: 1, roles: ['broker'], storage: { type: 'ephemeral' } });
});
const inside = (pod, script) => run('kubectl', ['exec', '-n', shop.namespace.name, pod, '--', 'sh', '-c', script]);

test('no roll, apply or delete destroys the only copy of a topic, unless --allow-data-loss names it', async () => {
  const pawl = installation();
  await pawl.serve();
  const sole = await storeRecords(shop, 'sole', { on: [1] });
  const copied = await storeRecords(shop, 'copied', { on: [1, 0] });
  const roll = [...shop.roll, '--pod', EPHEMERAL, '--settle', '0'];
  const resize = shop.applyChanged((_, { more }) => (more.spec.jvmOptions = { '-Xmx': '300m' }));

  for (const command of [
    roll,
    [...roll, '--allow-unavailable', 'sole'],
    [...resize, '--allow-unavailable', 'sole'],
    ['kafka', 'delete', 'shop', '-n', shop.namespace.name],
  ]) {
    expect((await pawl.json(command)).failure).toMatchObject({
      type: 'UNSAFE',
      message: expect.stringContaining('would destroy records of sole'),
      nextStep: expect.stringMatching(/with --allow-data-loss sole(,|$)/),
    });
  }
  expect([await sole.readBack(), shop.deleted()]).toEqual([sole.count, []]);

  const { result } = await pawl.json([...roll, '--allow-data-loss', 'sole']);
  expect(result.rollKafka.warnings).toEqual([`records of sole went with ${EPHEMERAL}, as the request allows`]);
  expect([await sole.readBack(), await copied.readBack(), shop.deleted()]).toEqual([0, copied.count, [EPHEMERAL]]);
});

test('[extended] a topic that is created after the plan holds the restart up', async () => {
  const pawl = installation();
  let late;
  const proxy = await startProxy(async ({ label }) => {
    if (label === 'POST leases') late ??= await storeRecords(shop, 'late', { on: [1] });
  });
  await pawl.serve(['--no-leader-election', '--kubeconfig', proxy.kubeconfig]);
  await pawl.run([...shop.roll, '--pod', EPHEMERAL, '--allow-unavailable', 'late', '--detach', '--request-id', 'late']);
  await pawl.until('late', ({ blocker }) => blocker?.reason === 'OnlyCopy');
  await pawl.run(['ops', 'cancel', 'late']);
  await pawl.until('late', ({ endTime }) => endTime);
  expect([await late.readBack(), shop.deleted()]).toEqual([late.count, []]);
});

test('[extended] the claim of a pool that was left out stays, if a topic gets there while its broker goes', async () => {
  const storage = { type: 'persistent-claim', size: '1Gi', deleteClaim: true };
  const withPool = shop.applyChanged(
    (_, copy) => (copy.spare = poolDocument('spare', { replicas: 1, roles: ['broker'], storage })),
  );
  expect(await installation().run(withPool)).toExitWith(0);
  let late;
  const proxy = await startProxy(async ({ label }) => {
    if (label === 'DELETE podsets') late ??= await storeRecords(shop, 'late', { on: [2] });
  });

  const { failure } = await installation().json(shop.apply('--kubeconfig', proxy.kubeconfig));
  expect(failure).toMatchObject({ type: 'UNSAFE', message: expect.stringContaining('still holds replicas of late') });
  expect(Object.keys(await inventory(shop.namespace))).toContain('persistentvolumeclaims/data-shop-spare-2');

  expect(await installation().run(withPool)).toExitWith(0);
  expect(await late.readBack()).toBe(late.count);
  await shop.deleteTopic('late');
  expect(await installation().run(shop.apply())).toExitWith(0);
  expect(Object.keys(await inventory(shop.namespace)).join()).not.toContain('spare');
});

test('[extended] pods that crash without a quorum are replaced together only with consent to lose their storage', async () => {
  const pawl = installation();
  const home = ['-n', shop.namespace.name, '--watch-namespace', shop.namespace.name];
  await pawl.serve(home);
  const sole = await storeRecords(shop, 'sole', { on: [1] });
  // A container that restarts in place keeps its emptyDir, and reads the ConfigMap as it is then.
  const pods = ['shop-main-0', EPHEMERAL];
  const files = await Promise.all(pods.map((pod) => shop.namespace.get('configmaps', pod)));
  for (const { metadata, data } of files) {
    await shop.namespace.patch('configmaps', metadata.name, {
      data: { 'server.properties': `${data['server.properties']}num.partitions=x\n` },
    });
    // A change to the pod has the kubelet bring its files up to date at once.
    await shop.namespace.patch('pods', metadata.name, { metadata: { annotations: { touched: 'yes' } } });
    await until('the file', () => inside(metadata.name, 'grep num.partitions=x /etc/pawl/config/server.properties'));
  }
  for (const pod of pods) shop.kill(pod);
  await until('both to crash', async () =>
    (await shop.namespace.list('pods')).every(
      ({ status }) => status.containerStatuses[0].restartCount > 0 && !status.containerStatuses[0].state.running,
    ),
  );

  shop.config['auto.create.topics.enable'] = false;
  await until('the refusal', async () => (await pawl.json(shop.apply('--dry-run'))).failure);
  expect((await pawl.json(shop.apply())).failure).toMatchObject({
    type: 'UNSAFE',
    nextStep: expect.stringContaining("--allow-data-loss '*'"),
  });
  expect(shop.deleted()).toEqual([]);

  for (const { metadata, data } of files) {
    await shop.namespace.patch('configmaps', metadata.name, { data });
    await shop.namespace.patch('pods', metadata.name, { metadata: { annotations: { touched: null } } });
  }
  expect(await sole.readBack()).toBe(sole.count);
});

test("[extended] a StatefulSet's emptyDir is guarded too", async () => {
  const kafka = await createKafka({ edit: (yaml) => yaml.replace(/hostPath: .*/, 'emptyDir: {}') });
  const sole = await storeRecords(kafka, 'sole', { on: [101] });
  const { failure } = await installation().json([...kafka.roll, '--all', '--allow-unavailable', 'sole']);
  expect(failure.message).toMatch(/^the storage of kafka-1 goes with the pod .* would destroy records of sole$/);
  expect(await sole.readBack()).toBe(sole.count);
});
