import { describe, expect, test } from '@jest/globals';
import { poolDocument } from '../support/declared.ts';
import { NO_HARM, startLoad } from '../support/load.ts';
import { throttlesIn, replicaCounts, setOptions, storeMegabytes, votersOf } from '../support/moves.ts';
import { installation } from '../support/pawl.ts';
import { useShop } from '../support/shop.ts';
import { offerHistory } from '../support/temporal.ts';
import { sleep, until } from '../support/wait.ts';

const controllers = (replicas) => poolDocument('more', { replicas, roles: ['controller'] });

describe('a new cluster', () => {
  const shop = useShop(3);

  test('goes from 3 controllers to 5 and back under load without a restart, and replaces one that has lost its disk', async () => {
    await shop.started();
    const [pawl, load, founders] = [installation(), startLoad(shop), await votersOf(shop)];
    const server = await pawl.serve();
    const apply = async (...flags) => (await pawl.json(shop.apply(...flags))).result.applyKafka;

    shop.documents.more = controllers(2);
    expect((await pawl.run(shop.apply('--dry-run'))).stdout).toContain(
      'Would change the voters: add node 3\nWould change the voters: add node 4',
    );
    expect((await apply()).voters).toEqual(['add node 3', 'add node 4']);
    expect(await votersOf(shop)).toEqual({ ...founders, 3: expect.any(String), 4: expect.any(String) });

    delete shop.documents.more;
    expect((await apply()).voters.toSorted()).toEqual(['remove node 3', 'remove node 4']);
    expect([await votersOf(shop), shop.deleted().sort()]).toEqual([founders, ['shop-more-3', 'shop-more-4']]);

    await shop.namespace.delete('persistentvolumeclaims', 'data-0-shop-main-2');
    await shop.namespace.delete('pods', 'shop-main-2');
    await until(
      'the claim to go',
      async () => !(await shop.namespace.get('persistentvolumeclaims', 'data-0-shop-main-2')),
    );
    const { id, plan, result } = await pawl.json(shop.apply());

    expect([plan.applyKafka.voters, result.applyKafka.voters]).toEqual([['replace node 2'], ['replace node 2']]);
    const voters = await votersOf(shop);
    expect([voters, voters[2] === founders[2]]).toEqual([{ ...founders, 2: expect.any(String) }, false]);
    await offerHistory(server, id, 'apply-kafka-lost-disk');
    // The quorum can spare another voter only if the new disk has a vote.
    await shop.healthy();
    expect(await pawl.run([...shop.roll, '--pod', 'shop-main-1', '--settle', '0'])).toExitWith(0);
    expect(await load.stop()).toMatchObject(NO_HARM);
  });

  test('[extended] shrinks to one controller, whichever leads, and takes no controller on ephemeral storage', async () => {
    const pawl = installation();
    shop.documents.more = { ...controllers(2), spec: { ...controllers(2).spec, storage: { type: 'ephemeral' } } };
    expect((await pawl.run(shop.apply())).stderr).toContain(
      'the pool more keeps the metadata log on ephemeral storage',
    );
    delete shop.documents.more;
    shop.documents.main.spec.replicas = 1;
    shop.config['min.insync.replicas'] = 1;

    const { stderr, code } = await pawl.run(shop.apply());

    expect([code, stderr]).toEqual([0, expect.stringContaining('Kafka keeps the registration of controller 1, 2')]);
    expect([Object.keys(await votersOf(shop)), await shop.namespace.names('pods')]).toEqual([['0'], ['shop-main-0']]);
  });
});

describe('a cluster on Kafka 3.9', () => {
  const shop = useShop(3, (_, spec) => Object.assign(spec, { version: '3.9.1', image: 'registry.lab/kafka:3.9.1' }));

  test('[extended] gets a fourth node as voter and broker, and has its rates put back', async () => {
    shop.podOf = (id) => `shop-main-${id}`;
    await storeMegabytes(shop, 'bulk', 1, { partitions: 4, replicas: 3 });
    await setOptions(shop, 0, { 'leader.replication.throttled.rate': '77000000' });
    shop.documents.main.spec.replicas = 4;

    expect(await installation().run(shop.apply('--rebalance'))).toExitWith(0);

    expect([Object.keys(await votersOf(shop)), await replicaCounts(shop)]).toEqual([
      ['0', '1', '2', '3'],
      { 0: 3, 1: 3, 2: 3, 3: 3 },
    ]);
    expect(await throttlesIn(shop)).toEqual(['0 leader.replication.throttled.rate=77000000']);
  });
});

describe('a static quorum', () => {
  const shop = useShop(3, (_, spec) => (spec.metadataVersion = '3.8'));

  test('[extended] is converted only with consent, under load, and then takes more controllers', async () => {
    const pawl = installation();
    const grown = (...flags) => shop.applyChanged((_, all) => (all.more = controllers(2)), ...flags);
    expect((await pawl.run(grown('--convert-quorum'))).stderr).toContain(
      'only from the metadata version 4.1 on, and the cluster has 3.8-IV0',
    );
    delete shop.spec.metadataVersion;
    expect(await pawl.run(shop.apply())).toExitWith(0);
    await shop.started();
    const [load, fixed] = [startLoad(shop), await votersOf(shop)];

    expect((await pawl.run(grown())).stderr).toMatch(
      /the voters of this static quorum are fixed. Make it dynamic with --convert-quorum/,
    );
    expect((await pawl.run(grown('--convert-quorum', '--dry-run'))).stdout).toContain(
      'Would make the quorum dynamic, which cannot be undone',
    );
    expect([await votersOf(shop), new Set(Object.values(fixed)).size, shop.deleted()]).toEqual([fixed, 1, []]);

    expect(await pawl.run(grown('--convert-quorum', '--skip', 'shop-main-2'))).toExitWith(0);
    // A pod from before the conversion starts again on the new files.
    await shop.namespace.patch('pods', 'shop-main-2', { metadata: { annotations: { refresh: 'its files' } } });
    await sleep(3000);
    shop.kill('shop-main-2');
    await until('its container to be back', async () => {
      const [{ ready, restartCount }] = (await shop.namespace.get('pods', 'shop-main-2')).status.containerStatuses;
      return ready && restartCount === 1;
    });
    expect(await pawl.run(grown())).toExitWith(0);

    expect([new Set(Object.values(await votersOf(shop))).size, shop.deleted().sort()]).toEqual([5, shop.brokers]);
    expect(await load.stop()).toMatchObject(NO_HARM);
    expect((await pawl.run(grown('--dry-run'))).stdout).toBe('Would change no object of shop\nWould restart no pod\n');
  });
});
