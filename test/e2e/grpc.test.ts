import { expect, test } from '@jest/globals';
import { pushBundle } from '../support/bundle.ts';
import { createNamespace } from '../support/kube.ts';
import { olmIn } from '../support/olm.ts';
import { installation } from '../support/pawl.ts';
import { start } from '../support/process.ts';
import { until } from '../support/wait.ts';

async function serve() {
  const { grpc } = await installation().serve();
  const grpcurl = (flags, ...args) => start('grpcurl', ['-plaintext', ...flags, grpc, ...args]).ended;
  const call = async (method, request) => {
    const { stdout, stderr } = await grpcurl(
      ['-d', JSON.stringify(request)],
      method.includes('/') ? method : `pawl.v1.Operations/${method}`,
    );
    return { stderr, replies: JSON.parse(`[${stdout.replaceAll('}\n{', '},{')}]`) };
  };
  return { grpcurl, call };
}

test('[extended] grpcurl starts an operation and follows it by reflection alone; a repeated request id returns the first', async () => {
  const [{ call }, bundle, namespace] = await Promise.all([serve(), pushBundle(), createNamespace()]);
  const request = { request_id: 'ci-1234', image: bundle.image, namespace: namespace.name, timeout: '300s' };

  const [first] = (await call('RunBundle', request)).replies;
  const same = { id: 'ci-1234', createTime: first.createTime };
  expect((await call('RunBundle', request)).replies).toMatchObject([same]);
  const { replies: states } = await call('WatchOperation', { id: 'ci-1234' });

  expect(states.filter(({ state, blocker }) => state === 'WAITING' && blocker.message).length).toBeGreaterThan(0);
  expect(states.at(-1)).toMatchObject({ state: 'SUCCEEDED', result: { runBundle: { csv: bundle.csv } } });
  expect((await namespace.get('clusterserviceversions', bundle.csv)).status.phase).toBe('Succeeded');

  expect((await call('RunBundle', request)).replies).toMatchObject([{ ...same, state: 'SUCCEEDED' }]);
  expect((await call('RunBundle', { ...request, dry_run: true })).stderr).toContain('AlreadyExists');
  expect((await call('CancelOperation', { id: 'ci-1234' })).replies).toMatchObject([{ state: 'SUCCEEDED' }]);

  await call('RunBundle', { ...request, request_id: 'ci-1235', dry_run: true });
  await call('WatchOperation', { id: 'ci-1235' });
  const page = async (page_token) => (await call('ListOperations', { page_size: 1, page_token })).replies[0];
  const newest = await until(
    'the list to show it',
    async () => (await page('')).operations[0].id === 'ci-1235' && page(''),
  );
  expect((await page(newest.nextPageToken)).operations).toMatchObject([same]);
});

test('[extended] reflection describes the service with its comments, health answers, and errors have their codes', async () => {
  const { grpcurl, call } = await serve();

  expect((await grpcurl([], 'list')).stdout).toMatch(/grpc.health.v1.Health\n[^]*pawl.v1.Operations/);
  expect((await grpcurl([], 'describe', 'pawl.v1.RollKafkaRequest')).stdout).toContain('// Plan only; write nothing.');
  expect((await call('grpc.health.v1.Health/Check', {})).replies).toEqual([{ status: 'SERVING' }]);
  expect((await call('RollKafka', { all: true })).stderr).toMatch(/InvalidArgument[^]*either name or selector/);
  expect((await call('RollKafka', { name: 'kafka', all: true, settle: '-1s' })).stderr).toMatch(
    /InvalidArgument[^]*settle must be a duration/,
  );
  expect((await call('RollKafka', { name: 'kafka', all: true, context: 'prod' })).stderr).toMatch(
    /InvalidArgument[^]*no context "prod"/,
  );
  expect((await call('ListOperations', { page_token: 'nonsense' })).stderr).toContain('InvalidArgument');
  for (const method of ['Get', 'Watch', 'Pause', 'Resume', 'Cancel']) {
    expect((await call(`${method}Operation`, { id: 'nobody' })).stderr).toMatch(/NotFound[^]*no operation nobody/);
  }
});

test('[extended] an operator is upgraded and cleaned up over gRPC', async () => {
  const [{ call }, first, namespace] = await Promise.all([serve(), pushBundle(), createNamespace()]);
  const second = await pushBundle({ name: first.name, version: '2.0.0' });
  const resultOf = async (method, request) => {
    const [{ id }] = (await call(method, { ...request, namespace: namespace.name, timeout: '300s' })).replies;
    const { result, failure } = (await call('WatchOperation', { id })).replies.at(-1);
    return result ?? failure;
  };
  const olm = olmIn(namespace);
  await resultOf('RunBundle', { image: first.image });

  const upgrade = { image: second.image, stable_for: '1s', rollback_on_failure: true };
  expect(await resultOf('UpgradeBundle', upgrade)).toMatchObject({ upgradeBundle: { csv: second.csv } });
  await olm.expectRunning(second);
  expect(await olm.servers()).toHaveLength(3);

  await olm.createWidget(first.name, { name: 'one' });
  expect(await resultOf('Cleanup', { package: first.name })).toMatchObject({ cleanup: { customResources: 1 } });
  await olm.emptied();
});
