// The slowest write in the roll of a declared cluster, with pawl's defaults for followers and with Kafka's.
import { brokersApart } from '../test/support/declared.ts';
import { startLoad } from '../test/support/load.ts';
import { installation } from '../test/support/pawl.ts';
import { sleep } from '../test/support/wait.ts';
import { compare, interleave } from './measure.ts';

const KAFKAS_DEFAULTS = { 'replica.fetch.backoff.ms': 1000, 'replica.fetch.wait.max.ms': 500 };

export async function quiet({ runs = 3 }) {
  const pawl = installation();
  await pawl.serve();
  const rolling = async (config) => {
    const shop = await (await brokersApart(pawl, 6, config)).started();
    return async () => {
      const load = startLoad(shop);
      await load.warmUp(5000);
      const { state, failure } = await pawl.json([...shop.roll, '--pod', shop.brokers.join(), '--settle', '5s']);
      // The last leaders have only just moved back.
      await sleep(2000);
      const { lostWrites, failedWrites, samplesUnderMinIsr, slowestWriteMs } = await load.stop();
      if (state !== 'SUCCEEDED' || lostWrites + failedWrites + samplesUnderMinIsr > 0)
        throw new Error(
          `the roll did harm or failed: ${JSON.stringify({ failure, lostWrites, failedWrites, samplesUnderMinIsr })}`,
        );
      return { slowestWriteMs };
    };
  };
  const { own, kafkas } = await interleave(runs, { own: await rolling({}), kafkas: await rolling(KAFKAS_DEFAULTS) });
  return [
    compare('slowest write in rolling six brokers', {
      pawl: own.slowestWriteMs,
      baseline: kafkas.slowestWriteMs,
      against: "with Kafka's defaults",
      target: 0.5,
      unit: 'ms',
    }),
  ];
}
