// What was held must not write over what someone has done since.
import { expect, test } from '@jest/globals';
import { inventory } from '../support/declared.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { storeRecords } from '../support/records.ts';
import { useShop } from '../support/shop.ts';
import { offerHistory } from '../support/temporal.ts';

const DAY_MS = 86_400_000;
const shop = useShop(1, (_, { config }) =>
  Object.assign(config, {
    'log.retention.ms': 14 * DAY_MS,
    'log.retention.check.interval.ms': 500,
    'log.initial.task.delay.ms': 0,
  }),
);

test('an apply or a delete that was held does not write over a later apply, even one that changed nothing', async () => {
  const pawl = installation();
  const server = await pawl.serve();
  const kept = await storeRecords(shop, 'kept', { replicas: 1, ageMs: 10 * DAY_MS });
  const before = await inventory(shop.namespace);
  const held = ['--require-approval', '--detach', '--request-id'];

  for (const [id, command] of [
    ['shorten', shop.applyChanged((spec) => (spec.config['log.retention.ms'] = DAY_MS))],
    ['delete', ['kafka', 'delete', 'shop', '-n', shop.namespace.name, '--delete-data']],
  ]) {
    await pawl.run([...command, ...held, id]);
    await pawl.until(id, ({ state }) => state === 'AWAITING_APPROVAL');
    expect(await pawl.run(shop.apply('--request-id', `after-${id}`))).toExitWith(0);
    await pawl.run(['ops', 'approve', id]);
    expect((await pawl.until(id, ({ endTime }) => endTime)).failure).toMatchObject({
      type: 'SUPERSEDED',
      message: `the later operation after-${id} has since declared what becomes of shop`,
    });
    await offerHistory(server, id, `${command[1]}-kafka-superseded`);
  }
  expect([await inventory(shop.namespace), await kept.readBack()]).toEqual([before, kept.count]);
});

test('[extended] a delete that was held leaves the claims of a cluster that someone has brought back by hand', async () => {
  const { namespace } = shop;
  const pawl = installation();
  let hasPaused = false;
  const proxy = await startProxy(async ({ path }) => {
    if (hasPaused || !path.endsWith('pawl-requests-shop') || (await namespace.names('pods')).length > 0) return;
    hasPaused = true;
    await pawl.run(['ops', 'pause', 'delete']);
  });
  await pawl.serve(['--no-leader-election', '--kubeconfig', proxy.kubeconfig]);
  const { apiVersion, kind, metadata, spec } = await namespace.get('podsets', 'shop-main');
  await pawl.run([
    'kafka',
    'delete',
    'shop',
    '-n',
    namespace.name,
    '--delete-data',
    '--detach',
    '--request-id',
    'delete',
  ]);
  await pawl.until('delete', ({ state }) => state === 'PAUSED');
  await namespace.create('podsets', {
    apiVersion,
    kind,
    metadata: { name: metadata.name, labels: metadata.labels },
    spec,
  });

  await pawl.run(['ops', 'resume', 'delete']);

  expect((await pawl.until('delete', ({ endTime }) => endTime)).failure.message).toContain('brought the cluster back');
  expect((await namespace.list('persistentvolumeclaims')).map(({ metadata }) => metadata.deletionTimestamp)).toEqual([
    undefined,
  ]);
});
