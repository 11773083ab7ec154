// The certificates of a cluster that was made from files, as its nodes show them to a new connection.
import { X509Certificate } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { runId } from '../../src/operations/schedule.ts';
import { forbidRestarts } from '../support/budget.ts';
import { certificateAt, createCa } from '../support/certificates.ts';
import { secretText, shortenCertificates } from '../support/declared.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import { installation } from '../support/pawl.ts';
import { leadersOf } from '../support/resources.ts';
import { useShop } from '../support/shop.ts';
import { offerHistory } from '../support/temporal.ts';
import { sleep, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

const shop = useShop(3, ({ kafka }) => (kafka.spec.operations = { settle: '0' }));

async function shown(ca) {
  const trusted = ca ?? (await secretText(shop.namespace, 'shop-cluster-ca-cert', 'ca.crt'));
  return Promise.all(shop.brokers.map((pod) => certificateAt(shop.host(pod), 9093, trusted)));
}
const serials = async (ca) => (await shown(ca)).map(({ serialNumber }) => serialNumber);

const listed = async (pawl) => (await pawl.json(['ops', 'list', '--kind', 'RenewKafka'])).operations;

/** Waits until the leader has started so many renewals, and all have ended. */
const renewals = (pawl, count) =>
  until(
    `${count} renewals`,
    async () => {
      const operations = await listed(pawl);
      return operations.length >= count && operations.every(({ endTime }) => endTime) && operations;
    },
    { intervalMs: 3000 },
  );

test.each([
  ['', 600_000, false],
  ['[extended] well past their end, ', 240_000, true],
])('%scertificates that last minutes are renewed with no command, and no write fails', async (_, leftMs, waits) => {
  const endMs = await shortenCertificates(shop, leftMs);
  const { pawl, lead } = await leadersOf(shop.namespace);
  expect(await installation().run([...shop.roll, '--all', '--settle', '0'])).toExitWith(0);
  await shop.started();
  expect((await shown()).map(({ validToDate }) => Math.abs(validToDate - endMs) < 2000)).toEqual([true, true, true]);
  const load = startLoad(shop);

  await lead();

  expect(await renewals(pawl, 1)).toMatchObject([{ state: 'SUCCEEDED', requester: 'the pawl leader' }]);
  expect((await shown()).map(({ validToDate }) => validToDate - endMs > 360 * 86_400_000)).toEqual([true, true, true]);
  expect(shop.deleted().slice(3).toSorted()).toEqual(shop.brokers);
  if (waits) {
    // Only new connections check certificates, and each restart makes some.
    await sleep(endMs + 1000 - Date.now());
    await pawl.run([...shop.roll, '--all', '--settle', '0']);
  }
  expect(shop.deleted()).toHaveLength(waits ? 9 : 6);
  await shop.healthy();
  expect(await load.stop()).toMatchObject(NO_HARM);
});

test("[extended] a listener's new certificate is loaded with no restart, and one that cannot be used changes nothing", async () => {
  const ca = await createCa();
  const hosts = shop.brokers.map((pod) => shop.host(pod));
  const [first, second, third, renamed] = await Promise.all(
    ['shop', 'shop', 'shop', 'other'].map((name) => ca.issue(name, ...hosts)),
  );
  const store = ({ cert, key }) => shop.namespace.patch('secrets', 'mine', { stringData: { crt: cert, key } });
  const expectShown = async ({ cert }) =>
    expect(await serials(ca.cert)).toEqual(Array(3).fill(new X509Certificate(cert).serialNumber));
  await shop.namespace.create('secrets', { metadata: { name: 'mine' } });
  await store(first);
  shop.spec.listeners[1].configuration = {
    brokerCertChainAndKey: { secretName: 'mine', certificate: 'crt', key: 'key' },
  };
  const { pawl, lead } = await leadersOf(shop.namespace);
  const leader = await lead();
  expect(await pawl.run(shop.apply())).toExitWith(0);
  await shop.started();
  await expectShown(first);
  const load = startLoad(shop);

  await store({ cert: second.cert, key: first.key });
  await leader.says(/key is not that of the certificate\), so the listener tls keeps its certificate/);
  await store(second);
  const isReloading = async () =>
    (await shop.namespace.get('pods', shop.brokers[2])).metadata.annotations['pawl.dev/reload'];
  await until('the reload', isReloading, { intervalMs: 50 });
  await sleep(4000).finally(shop.freeze(shop.brokers[2]));

  const [{ id }] = await renewals(pawl, 1);
  expect((await pawl.json(['ops', 'get', id])).result.renewKafka).toMatchObject({ reloaded: shop.brokers });
  await expectShown(second);
  expect(shop.deleted()).toHaveLength(3);
  await offerHistory(leader, id, 'renew-kafka-reloaded');
  expect((await pawl.run(shop.apply())).stdout).toContain('Changed no object\nRestarted no pod');

  // Kafka reloads no certificate with another subject.
  const { operations } = shop.documents.kafka.spec;
  operations.window = windowIn(3600, 7200).flags.slice(1);
  expect(await pawl.run(shop.apply())).toExitWith(0);
  // The renewal that waits gives way to a reload, and then to there being nothing to do.
  for (const count of [3, 5]) {
    await store(renamed);
    await until('a renewal to wait', async () => (await listed(pawl))[0].blocker.reason === 'WindowClosed', {
      intervalMs: 3000,
    });
    await store(third);
    expect((await renewals(pawl, count)).map(({ state }) => state).slice(0, 2)).toEqual(['SUCCEEDED', 'FAILED']);
    await expectShown(third);
  }
  expect(shop.deleted()).toHaveLength(3);

  delete operations.window;
  expect(await pawl.run(shop.apply())).toExitWith(0);
  await store(renamed);
  await renewals(pawl, 6);
  await expectShown(renamed);
  expect(shop.deleted()).toHaveLength(6);
  expect(await load.stop()).toMatchObject(NO_HARM);
});

test('[extended] "kafka renew" renews now, and with --if-due or --dry-run leaves fresh certificates alone', async () => {
  const pawl = installation();
  const server = await pawl.serve();
  const renew = (...flags) => ['kafka', 'renew', 'shop', '-n', shop.namespace.name, '--settle', '0', ...flags];
  const before = await serials();

  expect((await pawl.run(renew('--if-due'))).stdout).toContain('Changed no Secret\nRestarted no pod');
  expect((await pawl.json(renew('--dry-run'))).plan.renewKafka.secrets).toEqual(['shop-admin-certs', ...shop.brokers]);
  expect([await serials(), shop.deleted()]).toEqual([before, []]);

  expect(await pawl.run(renew('--request-id', 'renew'))).toExitWith(0);
  expect((await serials()).filter((serial) => before.includes(serial))).toEqual([]);
  expect(shop.deleted().toSorted()).toEqual(shop.brokers);
  expect((await pawl.run(shop.apply())).stdout).toContain('Changed no object\nRestarted no pod');
  await offerHistory(server, 'renew', 'renew-kafka');
});

test('[extended] a schedule starts a renewal, and one a replacement of the CA', async () => {
  const [pawl, { opensAtMs, flags }] = [installation(), windowIn(-60, 3600)];
  await pawl.serve();
  const planOf = async (verb) => {
    const words = ['kafka', verb, 'shop', '-n', shop.namespace.name, '--require-approval', ...flags];
    expect(await pawl.run(['schedule', 'create', verb, ...words])).toExitWith(0);
    return (await pawl.until(runId(verb, opensAtMs), ({ state }) => state === 'AWAITING_APPROVAL')).plan;
  };

  expect((await planOf('renew')).renewKafka.secrets).toEqual(['shop-admin-certs', ...shop.brokers]);
  expect((await planOf('replace-ca')).replaceCa.phases).toEqual(['trust', 'sign', 'drop']);
  expect(shop.deleted()).toEqual([]);
});

test('[extended] in their last hour, certificates are renewed past a blocked roll and its disruption budget, also under TLS 1.2', async () => {
  shop.config['ssl.enabled.protocols'] = 'TLSv1.2';
  shop.config['ssl.protocol'] = 'TLSv1.2';
  expect(await installation().run(shop.apply())).toExitWith(0);
  const { pawl, lead } = await leadersOf(shop.namespace);
  await forbidRestarts({ namespace: shop.namespace, selector: { 'pawl.dev/cluster': 'shop' } });
  await lead();
  const { id } = await pawl.json([...shop.roll, '--all', '--detach']);
  await pawl.until(id, ({ blocker }) => blocker?.reason === 'DisruptionBudget');
  const before = await serials();

  await shortenCertificates(shop, 1_800_000);

  expect(await renewals(pawl, 1)).toMatchObject([{ state: 'SUCCEEDED' }]);
  expect((await serials()).filter((serial) => before.includes(serial))).toEqual([]);
  expect((await pawl.json(['ops', 'get', id])).blocker.message).toContain('certificates expire within the hour');
});
