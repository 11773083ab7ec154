// Three declared nodes that begin on Kafka 3.9.
import { expect, test } from '@jest/globals';
import { apiVersionsV3 } from '@platformatic/kafka';
import { IMAGE } from '../support/declared.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import { installation } from '../support/pawl.ts';
import { run } from '../support/process.ts';
import { useShop } from '../support/shop.ts';

const shop = useShop(3, (_, spec) => Object.assign(spec, { version: '3.9.1', image: 'registry.lab/kafka:3.9.1' }));

const releases = () =>
  Promise.all(
    shop.brokers.map(
      async (pod) =>
        /Kafka version: (\S+) \(org/.exec(await run('kubectl', ['logs', '-n', shop.namespace.name, pod]))?.[1],
    ),
  );
const metadataLevel = async () =>
  (await shop.ask(shop.brokers[0], apiVersionsV3.api, 'test', '1')).finalizedFeatures.find(
    ({ name }) => name === 'metadata.version',
  ).maxVersionLevel;

test('[extended] under load, Kafka 3.9 is rolled, takes an option live, and is upgraded to 4.3', async () => {
  const pawl = installation();
  await pawl.serve();
  await shop.started();
  expect([await releases(), await metadataLevel()]).toEqual([['3.9.1', '3.9.1', '3.9.1'], 21]);
  const load = startLoad(shop);

  expect(await pawl.run([...shop.roll, '--all', '--settle', '1s'])).toExitWith(0);
  shop.config['log.retention.hours'] = 720;
  expect((await pawl.json(shop.apply())).result.applyKafka.liveOptions).toEqual(['log.retention.hours']);
  Object.assign(shop.spec, { version: '4.3.1', image: IMAGE });
  expect(await pawl.run(shop.apply('--settle', '1s'))).toExitWith(0);

  const measured = await load.stop();
  expect(measured).toMatchObject(NO_HARM);
  expect(measured.acknowledgedWrites).toBeGreaterThan(1000);
  expect(shop.deleted().toSorted()).toEqual(shop.brokers.flatMap((pod) => [pod, pod]));
  expect([await releases(), await metadataLevel()]).toEqual([['4.3.1', '4.3.1', '4.3.1'], 30]);
}, 900_000);
