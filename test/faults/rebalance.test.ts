// Writes to Kafka do not pass the proxy. The renewal after the batch is recorded comes once the throttles are set.
import { partitionsOf, reassign, runningMoves, setOptions, storeMegabytes, throttlesIn } from '../support/moves.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { until } from '../support/wait.ts';
import { sweep } from './harness.ts';

const kafka = useKafka();
const RATE = 'leader.replication.throttled.rate';
const replicas = async () => (await partitionsOf(kafka, 'moving')).map(({ isrNodes }) => isrNodes.length);

sweep('kafka rebalance', {
  async prepare(pawl) {
    if (!(await partitionsOf(kafka)).some(({ topic }) => topic === 'moving'))
      await storeMegabytes(kafka, 'moving', 1, { on: [100] });
    await setOptions(kafka, 100, { [RATE]: '77000000' });
    await reassign(kafka, 'moving', 0, [100]);
    await until('one replica', async () => (await replicas())[0] === 1);
    const leases = () => kafka.namespace.names('leases');
    return {
      pawl,
      args: [
        'kafka',
        'rebalance',
        'kafka',
        '-n',
        kafka.namespace.name,
        '--replicas',
        'moving=3',
        '--allow-unavailable',
        'moving',
      ],
      leases,
      endState: async () => ({
        replicas: await replicas(),
        running: await runningMoves(kafka),
        throttles: await throttlesIn(kafka),
        leases: await leases(),
        operations: (await pawl.operations()).map(({ state, result }) => [
          state,
          result?.rebalanceKafka.moved.replicas,
        ]),
      }),
    };
  },
  writes: [
    'POST leases',
    'POST moves leases',
    'PUT moves leases',
    'PUT moves leases #2',
    'DELETE moves leases',
    'DELETE leases',
  ],
  pivot: 'PUT moves leases',
  renewalsAfter: ['POST moves leases', 'PUT moves leases'],
  undisturbed: {
    endState: {
      replicas: [3],
      running: [],
      throttles: [`100 ${RATE}=77000000`],
      leases: [],
      operations: [['SUCCEEDED', 2]],
    },
  },
});
