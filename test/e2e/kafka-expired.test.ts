import { expect, test } from '@jest/globals';
import { shortenCertificates } from '../support/declared.ts';
import { installation } from '../support/pawl.ts';
import { startProxy } from '../support/proxy.ts';
import { storeRecords } from '../support/records.ts';
import { leadersOf } from '../support/resources.ts';
import { useShop } from '../support/shop.ts';
import { sleep, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

const shop = useShop(3);

/** Stores records, and lets the nodes' certificates expire while no leader runs. */
async function lapse(pawl) {
  const records = await storeRecords(shop, 'kept', { replicas: 3 });
  const endMs = await shortenCertificates(shop, 150_000);
  expect(await pawl.run([...shop.roll, '--all', '--settle', '0'])).toExitWith(0);
  await sleep(endMs + 1000 - Date.now());
  return records;
}

test('[extended] an apply mends three nodes whose certificates have expired, with each restarted once and none outside the window', async () => {
  const pawl = installation();
  const records = await lapse(pawl);

  // The window closes between the last write and the wait that would replace the pods.
  const window = windowIn(-100, 15);
  const proxy = await startProxy(async ({ label, isWrite, forward }) => {
    if (!isWrite || label !== 'PATCH podsets') return;
    const answer = await forward();
    await sleep(window.closesAtMs - Date.now());
    return answer;
  });
  const late = installation().start(shop.apply(...window.flags, '--kubeconfig', proxy.kubeconfig));
  await late.says(/wait for new nodes: not begun, as the window has closed[^]*window is closed/);
  await late.kill();
  expect(shop.deleted()).toHaveLength(3);

  const { plan, result, failure } = await pawl.json(shop.apply());
  expect(failure).toBeUndefined();
  expect(plan.applyKafka.roll.pods.map(({ batch }) => batch)).toEqual([1, 1, 1]);
  expect([result.applyKafka.restarted.toSorted(), shop.deleted().length]).toEqual([shop.brokers, 6]);
  expect(await records.readBack()).toBe(records.count);
}, 600_000);

test('[extended] a leader that starts after the certificates have expired mends the nodes unasked', async () => {
  const records = await lapse(installation());
  const { pawl, lead } = await leadersOf(shop.namespace);

  await lead();

  const ended = async () => (await pawl.json(['ops', 'list'])).operations.find(({ endTime }) => endTime);
  expect(await until('a renewal', ended, { intervalMs: 3000 })).toMatchObject({
    kind: 'RenewKafka',
    state: 'SUCCEEDED',
  });
  expect([shop.deleted().length, await records.readBack()]).toEqual([6, records.count]);
});
