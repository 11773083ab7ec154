// One declared node with two volumes, as the roll, the apply, the doctor and the metrics each see it.
import { chmodSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { describeLogDirsV4 } from '@platformatic/kafka';
import { shortenCertificates, volumePath } from '../support/declared.ts';
import { installation } from '../support/pawl.ts';
import { storeRecords } from '../support/records.ts';
import { useShop } from '../support/shop.ts';
import { sleep, until } from '../support/wait.ts';

const POD = 'shop-main-0';
const shop = useShop(1, ({ main, kafka }) => {
  main.spec.storage.volumes.push({ id: 1, type: 'persistent-claim', size: '1Gi' });
  kafka.spec.maintenanceTimeWindows = [`* * ${(new Date().getUTCHours() + 12) % 24} ? * *`];
});
const CONSENT = ['--allow-quorum-loss', '--allow-unavailable', 'kept,also-kept'];

/** A server that does not lead, so that nothing but an operation recreates a pod. */
async function observer() {
  const pawl = installation();
  const { name } = shop.namespace;
  const { metricsPort } = await pawl.serve([
    '--no-leader-election',
    '--watch-namespace',
    name,
    '--metrics-listen',
    '127.0.0.1:0',
  ]);
  const scrape = async () => (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
  return {
    pawl,
    scrape,
    expectNamed: async (reason, words) => {
      const { checks } = await pawl.json(['doctor', '-n', name]);
      expect(checks).toContainEqual({
        name: 'Kafka: shop',
        status: 'warning',
        message: expect.stringContaining(words),
      });
      const roll = await pawl.run(shop.roll);
      expect(roll.stdout + roll.stderr).toContain(words);
      const sample = new RegExp(
        `^pawl_kafka_problems\\{.*namespace="${name}",target="shop",reason="${reason}"\\} [1-9]`,
        'm',
      );
      await until(`the metric for ${reason}`, async () => sample.test(await scrape()));
    },
  };
}

test('[extended] an offline log directory is named, no apply calls it ready, and a restart brings its records back', async () => {
  const { pawl, expectNamed } = await observer();
  const records = await storeRecords(shop, 'kept', { replicas: 1 });
  const { checks } = await pawl.json(['doctor', '-n', shop.namespace.name]);
  expect(checks.filter(({ name }) => name === 'Kafka: shop')).toMatchObject([{ status: 'ok' }]);

  const directory = `${volumePath(await shop.namespace.get('persistentvolumeclaims', `data-1-${POD}`))}/kafka-log0`;
  chmodSync(directory, 0);
  await until('Kafka to give the directory up', async () =>
    (await shop.ask(POD, describeLogDirsV4.api, [])).results.some(({ errorCode }) => errorCode !== 0),
  );
  const words = `${POD} has the offline log directory /var/lib/kafka/data-1/kafka-log0`;
  await expectNamed('OfflineLogDirectory', words);
  const failure = {
    message: words,
    nextStep: expect.stringContaining(`"pawl kafka roll shop -n ${shop.namespace.name} --pod ${POD}"`),
  };
  expect((await pawl.json(shop.apply('--dry-run'))).failure).toMatchObject({ ...failure, type: 'UNSAFE' });
  // An apply that changes a claim is let through, and so comes to the last check.
  shop.documents.main.spec.storage.volumes[1].deleteClaim = true;
  expect((await pawl.json(shop.apply())).failure).toMatchObject({ ...failure, type: 'INSTALL_FAILED' });

  chmodSync(directory, 0o775);
  expect(await pawl.run([...shop.roll, '--pod', POD, '--settle', '0', ...CONSENT])).toExitWith(0);
  expect(await records.readBack()).toBe(records.count);
});

test('[extended] a missing pod, and a certificate near and past its end, are named, and an apply mends each', async () => {
  const { pawl, scrape, expectNamed } = await observer();
  const records = await storeRecords(shop, 'also-kept', { replicas: 1 });

  await shop.namespace.delete('pods', POD);
  await until('the pod to go', async () => (await shop.namespace.names('pods')).length === 0);
  await expectNamed('PodMissing', `${POD} does not exist: no running pawl leader has recreated it`);

  const endMs = await shortenCertificates(shop, 75_000);
  // Unlike an apply, a roll brings the pod back with the certificate as it is.
  expect(await pawl.run([...shop.roll, '--all', '--settle', '0'])).toExitWith(0);
  await expectNamed('CertificateExpiring', `the certificate of ${POD} expires on`);
  expect(await scrape()).toMatch(
    new RegExp(`^pawl_kafka_certificate_end_timestamp_seconds.* ${Math.floor(endMs / 1000)}$`, 'm'),
  );
  const { plan } = await pawl.json(shop.apply('--dry-run', ...CONSENT));
  expect(plan.applyKafka.roll.pods).toMatchObject([{ reasons: ['certificate changed'] }]);

  await sleep(endMs + 1000 - Date.now());
  await expectNamed('CertificateExpired', 'has expired');
  expect(await pawl.run(shop.apply())).toExitWith(0);
  expect(await records.readBack()).toBe(records.count);
  await until('the metrics to clear', async () => !/^pawl_kafka_problems.* [1-9]/m.test(await scrape()));
});
