// What a server asks of Temporal for one page of operations.
import { InterceptingCall } from '@grpc/grpc-js';
import { Client, Connection } from '@temporalio/client';
import { createService } from '../src/api/service.ts';
import { connect } from '../src/index.ts';
import { offline } from '../test/support/pawl.ts';
import { later, until } from '../test/support/wait.ts';
import { compare, interleave, secondsOf, within } from './measure.ts';

const OPERATIONS = 200;

export async function list({ runs = 9 }) {
  const server = await offline().serve();
  const api = connect(server.grpc);
  later(() => api.close());
  for (let count = 0; count < OPERATIONS; count++)
    await api.pauseOperation({ id: (await api.cleanup({ package: 'widgets' })).id });
  await until(
    'the index',
    async () =>
      (await api.listOperations({ pageSize: OPERATIONS, states: ['PAUSED'] })).operations.length === OPERATIONS,
    { intervalMs: 1000 },
  );

  let calls = 0;
  const counting = (options, next) => (calls++, new InterceptingCall(next(options)));
  const connection = await Connection.connect({ address: server.temporal, interceptors: [counting] });
  later(() => connection.close());
  const page = (hasWorker) => async () => {
    const service = createService(new Client({ connection }), { hasWorker });
    calls = 0;
    const ms = 1000 * (await secondsOf(() => service.listOperations({ pageSize: OPERATIONS })));
    return { ms, calls };
  };
  const { served, each } = await interleave(runs, { served: page(true), each: page(false) });
  return [
    within(`calls to Temporal for a page of ${OPERATIONS} open operations`, served.calls, 1, 'calls'),
    compare('its time', { pawl: served.ms, baseline: each.ms, against: 'asking for each', unit: 'ms' }),
  ];
}
