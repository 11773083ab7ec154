// How long a health check takes beside each of the costliest requests, and the steps that they cause.
import { promisify } from 'node:util';
import { Client, credentials } from '@grpc/grpc-js';
import { service } from 'grpc-health-check';
import { connect } from '../src/index.ts';
import { isFinished } from '../src/operations/api.ts';
import { createNamespace } from '../test/support/kube.ts';
import { installation } from '../test/support/pawl.ts';
import { later, sleep, until } from '../test/support/wait.ts';
import { ADMITTED, REFUSED } from './costly.ts';
import { compare, interleave, median, secondsOf, within } from './measure.ts';

export async function stall({ runs = 3 }) {
  const [server, { name: namespace }] = await Promise.all([installation().serve(), createNamespace()]);
  const [api, health] = [connect(server.grpc), new Client(server.grpc, credentials.createInsecure())];
  later(() => [api, health].map((client) => client.close()));
  const { path, requestSerialize, responseDeserialize } = service.Check;
  const check = promisify(health.makeUnaryRequest.bind(health, path, requestSerialize, responseDeserialize, {}));
  await check();

  const slowestCheckBeside = (work) => async () => {
    const state = { isOver: false };
    const working = work().finally(() => (state.isOver = true));
    working.catch(() => undefined);
    let ms = 0;
    for (; !state.isOver; await sleep(10)) ms = Math.max(ms, 1000 * (await secondsOf(check)));
    await working;
    return { ms };
  };

  async function carryOut([call, fields]) {
    const value = { ...fields, namespace };
    if (call === 'createSchedule') {
      await api.createSchedule({ id: 'costly', request: { kind: { case: 'cleanup', value } } });
      // Nothing tells when the worker has looked at a closed window.
      await sleep(3000);
      await api.listSchedules({});
      return api.deleteSchedule({ id: 'costly' });
    }
    const { id } = await api[call](value);
    const hasPlanned = (operation) => isFinished(operation) || operation.blocker?.reason === 'WindowClosed';
    await until(`the plan of ${id}`, async () => hasPlanned(await api.getOperation({ id })), { intervalMs: 300 });
    return api.cancelOperation({ id });
  }
  async function refuse([call, fields]) {
    const type = await api[call]({ ...fields, namespace }).catch(({ failure }) => failure.type);
    if (type !== 'INVALID_REQUEST') throw new Error('a request that is over a limit was not refused');
  }

  // The first operation also loads the worker's code.
  await carryOut(['cleanup', { package: 'widgets' }]);
  const contestants = (requests, send, suffix = '') =>
    Object.entries(requests).map(([name, request]) => [name + suffix, slowestCheckBeside(() => send(request))]);
  const { idle, ...busy } = await interleave(runs, {
    idle: slowestCheckBeside(() => sleep(3000)),
    ...Object.fromEntries([...contestants(ADMITTED, carryOut), ...contestants(REFUSED, refuse, ', refused')]),
  });
  const [costliest] = Object.values(busy).toSorted((a, b) => median(b.ms) - median(a.ms));
  return [
    ...Object.entries(busy).map(([name, { ms }]) =>
      compare(name, { pawl: ms, baseline: idle.ms, against: 'idle', unit: 'ms' }),
    ),
    within('the slowest health check beside the costliest', costliest.ms, 1000, 'ms'),
  ];
}
