import { expect, test } from '@jest/globals';
import { certificateAt, createCa } from '../support/certificates.ts';
import { secretText } from '../support/declared.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import { installation } from '../support/pawl.ts';
import { useShop } from '../support/shop.ts';
import { offerHistory } from '../support/temporal.ts';
import { until } from '../support/wait.ts';

const shop = useShop(3);
const replace = (...flags) => ['kafka', 'replace-ca', 'shop', '-n', shop.namespace.name, '--settle', '0', ...flags];
const published = () => secretText(shop.namespace, 'shop-cluster-ca-cert', 'ca.crt');
const deletions = (count) => until(`${count} deletions`, () => shop.deleted().length >= count, { intervalMs: 20 });
const thrice = () => shop.brokers.flatMap((pod) => [pod, pod, pod]);

/** How many brokers a client that trusts `ca` can connect to. */
async function reachableWith(ca) {
  const attempts = await Promise.allSettled(shop.brokers.map((pod) => certificateAt(shop.host(pod), 9093, ca)));
  return attempts.filter(({ status }) => status === 'fulfilled').length;
}

test('[extended] a replacement finishes after a kill in each phase, and no client needs the new CA before the approval', async () => {
  const [pawl, oldCa] = [installation(), await published()];
  const oldKey = await secretText(shop.namespace, 'shop-cluster-ca', 'ca.key');
  let server = await pawl.serve();
  const killAt = async (count) => {
    await deletions(count);
    await server.kill();
    server = await pawl.serve();
  };
  await shop.started();
  const load = startLoad(shop);
  expect((await pawl.json(replace('--dry-run'))).plan.replaceCa.phases).toEqual(['trust', 'sign', 'drop']);
  expect(await published()).toBe(oldCa);

  await pawl.run(replace('--detach', '--request-id', 'ca'));
  await killAt(2);
  const { blocker } = await pawl.until('ca', ({ state, endTime }) => endTime ?? state === 'AWAITING_APPROVAL');
  const both = await published();
  expect(blocker.message).toContain('Approve once every client trusts both CAs');
  expect([await reachableWith(oldCa), await reachableWith(both), shop.deleted().length]).toEqual([3, 3, 3]);
  expect((await pawl.run(shop.apply())).stdout).toContain('Changed no object\nRestarted no pod');

  await pawl.run(['ops', 'approve', 'ca']);
  await killAt(4);
  await killAt(8);

  expect((await pawl.until('ca', ({ endTime }) => endTime)).state).toBe('SUCCEEDED');
  const newCa = await published();
  expect(oldCa + newCa).toBe(both);
  expect([await reachableWith(oldCa), await reachableWith(newCa), shop.deleted().toSorted()]).toEqual([0, 3, thrice()]);
  expect(await secretText(shop.namespace, shop.brokers[0], 'ca.crt')).toBe(newCa);
  expect(JSON.stringify(await shop.namespace.list('secrets'))).not.toContain(btoa(oldKey));
  expect(await load.stop()).toMatchObject(NO_HARM);
  await offerHistory(server, 'ca', 'replace-ca');
}, 900_000);

test("[extended] a cluster moves to the user's own CA, and a cancelled replacement is finished by the next", async () => {
  const [pawl, own] = [installation(), await createCa()];
  await pawl.serve();
  await shop.started();
  const load = startLoad(shop);
  await shop.namespace.patch('secrets', 'shop-cluster-ca', { stringData: { 'ca.key': own.key } });
  await shop.namespace.patch('secrets', 'shop-cluster-ca-cert', { stringData: { 'ca.crt': own.cert } });
  shop.documents.kafka.spec.clusterCa = { generateCertificateAuthority: false };
  expect(await pawl.run(shop.apply())).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('pawl kafka replace-ca shop'),
  });

  await pawl.run(replace('--no-wait-for-clients', '--detach', '--request-id', 'first'));
  await deletions(4);
  await pawl.run(['ops', 'cancel', 'first']);
  expect((await pawl.until('first', ({ endTime }) => endTime)).state).toBe('CANCELLED');
  expect((await pawl.run(['kafka', 'status', 'shop', '-n', shop.namespace.name])).stdout).toContain(
    `the CA's replacement is in the phase "sign"`,
  );
  const { plan, state } = await pawl.json(replace());

  expect([state, plan.replaceCa]).toMatchObject(['SUCCEEDED', { phases: ['sign', 'drop'], isOwnCa: true }]);
  expect([await reachableWith(own.cert), await published(), shop.deleted().toSorted()]).toEqual([
    3,
    own.cert,
    thrice(),
  ]);
  expect((await pawl.run(shop.apply())).stdout).toContain('Restarted no pod');
  expect(await load.stop()).toMatchObject(NO_HARM);
}, 900_000);
