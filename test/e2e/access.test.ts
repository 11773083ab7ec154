// A server with TLS and --auth, against the lab's real TokenReview and RBAC.
import { expect, test } from '@jest/globals';
import { connect, Operations } from '../../src/index.ts';
import { runId } from '../../src/operations/schedule.ts';
import { createCa } from '../support/certificates.ts';
import { documentsOf, textOf } from '../support/declared.ts';
import { call, createNamespace } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { run } from '../support/process.ts';
import { later, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

async function startSecured(...flags) {
  const [ca, namespace] = await Promise.all([createCa(), createNamespace()]);
  const { certFile, keyFile } = await ca.issue('pawl', 'localhost');
  const pawl = installation({ PAWL_OPM_IMAGE: 'registry.lab/opm:latest' });
  const security = ['--auth', '--tls-cert', certFile, '--tls-key', keyFile];
  const server = await pawl.serve(['--no-leader-election', '--metrics-listen', '127.0.0.1:0', ...security, ...flags]);
  const address = server.grpc.replace('127.0.0.1', 'localhost');
  const clientWith = (token) => {
    const client = connect(address, { ca: ca.cert, token });
    later(() => client.close());
    return client;
  };
  const tokenOf = async (name, ...more) =>
    (await run('kubectl', ['create', 'token', name, '-n', namespace.name, ...more])).trim();
  /** A service account with these rules in the namespace. */
  const account = (name, ...rules) => accountIn(namespace, name, ...rules);
  const accountIn = async (home, name, ...rules) => {
    const head = (kind) => ({ apiVersion: 'rbac.authorization.k8s.io/v1', kind, metadata: { name } });
    const subjects = [{ kind: 'ServiceAccount', name, namespace: home.name }];
    const items = [
      { ...head('ServiceAccount'), apiVersion: 'v1' },
      { ...head('Role'), rules },
      { ...head('RoleBinding'), subjects, roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name } },
    ];
    await home.apply(JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    const token = (await run('kubectl', ['create', 'token', name, '-n', home.name])).trim();
    return { ...clientWith(token), token, user: `system:serviceaccount:${home.name}:${name}` };
  };
  return { pawl, server, ca, address, namespace: namespace.name, clientWith, tokenOf, account, accountIn };
}

const may = (resources, verbs) => ({ apiGroups: ['pawl.dev'], resources, verbs });
const refusal = (promise) =>
  promise.then(
    () => 'allowed',
    ({ failure }) => `${failure.type}: ${failure.message}`,
  );
const FROZEN = { freeze: ['2020-01-01..2049-12-31'], window: ['01:00-02:00'] };

test('every call needs a token, and then a right to its kind of operation in its namespace', async () => {
  const { pawl, server, ca, address, namespace, clientWith, account } = await startSecured();
  const [owner, viewer, nobody] = await Promise.all([
    account('owner', may(['cleanup', 'cleanup/schedules'], ['*'])),
    account('viewer', may(['*'], ['get'])),
    account('nobody'),
  ]);
  const request = { namespace, package: 'widgets', requester: 'someone else' };
  const scheduled = { kind: { case: 'cleanup', value: { ...request, ...FROZEN } } };
  expect(await owner.cleanup({ ...request, requestId: 'it' })).toMatchObject({ requester: owner.user });
  await owner.createSchedule({ id: 'it', request: scheduled });

  const message = {
    ...request,
    id: 'it',
    request: scheduled,
    name: 'kafka',
    image: 'a',
    documents: textOf(documentsOf()),
    topics: ['orders'],
    users: ['ann'],
  };
  const tryAll = async (client) => {
    const outcomes = {};
    for (const { localName: name, methodKind } of Operations.methods) {
      const answer = client[name](message, new AbortController().signal);
      outcomes[name] = (await refusal(methodKind === 'unary' ? answer : Array.fromAsync(answer))).replace(/:.*/, '');
    }
    return outcomes;
  };
  const allowedFor = async (client, refusals = ['FORBIDDEN']) =>
    Object.entries(await tryAll(client)).flatMap(([name, outcome]) =>
      refusals.includes(outcome) ? [] : [`${name} ${String(outcome)}`],
    );
  for (const token of [undefined, 'made-up'])
    expect(new Set(Object.values(await tryAll(clientWith(token))))).toEqual(new Set(['UNAUTHENTICATED']));
  expect(await refusal(clientWith('made-up').getOperation({ id: 'absent' }))).toMatch(/^UNAUTHENTICATED/);
  expect(await refusal(nobody.getKafkaStatus(message))).toContain('may not get kafkastatus');
  expect(await allowedFor(nobody, ['FORBIDDEN', 'NOT_FOUND'])).toEqual(['listSchedules allowed']);
  const reads = ['getOperation', 'checkOperation', 'listOperations', 'watchOperation', 'getSchedule', 'listSchedules'];
  expect((await allowedFor(viewer)).toSorted()).toEqual(
    ['getKafkaStatus NOT_FOUND', ...reads.map((name) => `${name} allowed`)].toSorted(),
  );

  await until(
    'the lists',
    async () => (await viewer.listOperations({})).operations[0] && (await viewer.listSchedules({})).schedules[0],
  );
  expect([(await nobody.listOperations({})).operations, (await nobody.listSchedules({})).schedules]).toEqual([[], []]);
  expect(await refusal(owner.cleanup({ ...request, namespace: 'default' }))).toContain('may not create cleanup');
  expect(await refusal(owner.rollKafka({ namespace, name: 'kafka' }))).toContain('may not create rollkafka');
  expect(await refusal(owner.cleanup({ ...request, context: 'prod' }))).toContain('does not act on the context prod');

  const cli = (env) =>
    pawl.run(['schedule', 'pause', 'it', '--by', 'the boss', '--server', address], {
      env: { PAWL_TOKEN: owner.token, ...env },
    });
  expect((await cli({ PAWL_SERVER_CA: ca.certFile })).stdout).toContain(`paused by ${owner.user}`);
  expect((await cli({})).stderr).toContain('TLS to the pawl server');

  const calls = server.stderr.match(/^\{.*"call":.*\}$/gm).map((line) => JSON.parse(line).call);
  for (const call of [
    { name: 'pauseSchedule', user: owner.user, id: 'it', namespace, outcome: 'OK' },
    { name: 'cleanup', user: nobody.user, namespace, outcome: 'FORBIDDEN' },
    { name: 'watchOperation', outcome: 'UNAUTHENTICATED' },
  ])
    expect(calls).toContainEqual(expect.objectContaining(call));
  expect(calls).not.toContainEqual(expect.objectContaining({ name: 'getOperation', outcome: 'OK' }));
  for (const token of [owner.token, 'made-up']) expect(server.stderr).not.toContain(token);
  expect(await (await fetch(`http://127.0.0.1:${server.metricsPort}/metrics`)).text()).toContain(
    'pawl_calls_total{call="cleanup",outcome="UNAUTHENTICATED"} 2',
  );
});

test("[extended] no refusal, page or schedule tells a caller of another's operations, and a taken id costs no opening", async () => {
  const [{ namespace, account, accountIn }, elsewhere] = await Promise.all([startSecured(), createNamespace()]);
  const [owner, neighbour] = await Promise.all([
    account('owner', may(['*'], ['*'])),
    accountIn(elsewhere, 'neighbour', may(['*'], ['*'])),
  ]);
  const ours = { namespace, package: 'payroll' };
  const theirs = { namespace: elsewhere.name, package: 'widgets' };
  for (const number of [1, 2, 3]) {
    await owner.cleanup({ ...ours, requestId: `ours-${number}` });
    await neighbour.cleanup({ ...theirs, requestId: `theirs-${number}` });
  }
  await until(
    'the index',
    async () => (await neighbour.listOperations({ states: ['FAILED', 'SUCCEEDED'] })).operations.length === 3,
  );

  const taken = await refusal(neighbour.cleanup({ ...theirs, requestId: 'ours-1' }));
  expect(taken).toBe('REQUEST_ID_IN_USE: the request id ours-1 belongs to a different request');
  for (const name of ['getOperation', 'cancelOperation'])
    expect(await refusal(neighbour[name]({ id: 'ours-1' }))).toBe(
      (await refusal(neighbour[name]({ id: 'absent' }))).replace('absent', 'ours-1'),
    );
  expect(await neighbour.listOperations({ target: 'payroll', pageSize: 1 })).toMatchObject({
    operations: [],
    nextPageToken: '',
  });
  const pages = [];
  for (let pageToken; pageToken !== ''; ) {
    const page = await neighbour.listOperations({ pageSize: 2, pageToken });
    pages.push(page.operations.map(({ id }) => id));
    pageToken = page.nextPageToken;
  }
  expect([pages.map(({ length }) => length), pages.flat().toSorted()]).toEqual([
    [2, 1],
    ['theirs-1', 'theirs-2', 'theirs-3'],
  ]);

  // The neighbour first has a schedule of that name, whose run takes the id of this opening.
  const { opensAtMs, flags } = windowIn(-60, 3600);
  const nightly = (value) => ({
    id: 'nightly',
    request: { kind: { case: 'cleanup', value: { ...value, window: flags.slice(1) } } },
  });
  await neighbour.createSchedule(nightly(theirs));
  await until("the neighbour's run", async () => (await neighbour.getSchedule({ id: 'nightly' })).runs[0].endTime);
  await neighbour.deleteSchedule({ id: 'nightly' });
  await until('the name to be free', () => owner.createSchedule(nightly(ours)));
  const { runs } = await until('our run', async () => {
    const schedule = await owner.getSchedule({ id: 'nightly' });
    return schedule.runs.length > 0 && schedule;
  });
  expect(runs).toMatchObject([
    { namespace, id: expect.stringMatching(`^${runId('nightly', opensAtMs)}-[0-9a-f]{12}$`) },
  ]);
});

test("[extended] a schedule's run is refused once its creator has lost a right that it took", async () => {
  const { namespace, account } = await startSecured();
  const secrets = { apiGroups: [''], resources: ['secrets'], resourceNames: ['login'], verbs: ['get'] };
  const creator = await account('creator', may(['*'], ['*']), secrets);
  const { flags } = windowIn(4, 3600);
  const value = { namespace, name: 'kafka', brokerCredentials: { saslSecret: 'login' }, window: flags.slice(1) };
  await creator.createSchedule({ id: 'weekly', request: { kind: { case: 'rollKafka', value } } });
  await creator.pauseSchedule({ id: 'weekly' });
  const role = `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/roles/creator`;
  await call('PATCH', role, { rules: [may(['*'], ['*'])] });
  await creator.resumeSchedule({ id: 'weekly' });

  const { message } = await until(
    'the run to fail',
    async () => (await creator.getSchedule({ id: 'weekly' })).runs[0].failure,
    {
      intervalMs: 500,
    },
  );

  expect(message).toBe(
    `${creator.user}, who created the schedule, may no longer get secrets login in namespace ${namespace}`,
  );
});

test("[extended] a caller cannot have pawl use another's Secret, or a registry that is not listed", async () => {
  const { namespace, account } = await startSecured(
    '--allow-registry',
    'registry.lab/team',
    '--allow-insecure-registry',
    'registry.lab/plain',
  );
  const secrets = { apiGroups: [''], resources: ['secrets'], resourceNames: ['mine'], verbs: ['get'] };
  const caller = await account('caller', may(['*'], ['create']), secrets);
  const install = (fields) =>
    refusal(caller.runBundle({ namespace, dryRun: true, image: 'registry.lab/team/a:1', ...fields }));
  const documents = documentsOf();
  const env = [{ name: 'WORD', valueFrom: { secretKeyRef: { name: 'theirs', key: 'word' } } }];
  documents.main.spec.template = { kafkaContainer: { env } };
  delete documents.kafka.spec.kafka.image;

  for (const fields of [
    { pullSecretName: 'mine' },
    { opmImage: 'registry.lab/opm:latest' },
    { image: 'registry.lab/plain/a:1', useHttp: true, opmImage: 'registry.lab/team/opm' },
  ])
    expect(await install(fields)).toBe('allowed');
  for (const refused of await Promise.all([
    install({ pullSecretName: 'theirs' }),
    refusal(caller.rollKafka({ namespace, name: 'kafka', controllerCredentials: { saslSecret: 'theirs:password' } })),
    refusal(caller.applyKafka({ namespace, documents: textOf(documents) })),
  ]))
    expect(refused).toContain('may not get secrets theirs');
  for (const fields of [
    { image: 'registry.lab/teams/a:1' },
    { indexImage: 'registry.lab/a' },
    { opmImage: 'registry.lab/a' },
    { useHttp: true },
    { caSecretName: 'mine' },
  ])
    expect(await install(fields)).toContain('does not take images from');
  expect(await install({ image: '/etc' })).toContain('a server cannot read a bundle directory');
});

test('[extended] a token must be for the audience, and calls are limited in size and rate', async () => {
  const { clientWith, tokenOf } = await startSecured('--token-audience', 'pawl');
  const client = clientWith(await tokenOf('default', '--audience', 'pawl'));

  expect(await refusal(client.listOperations({}))).toBe('allowed');
  for (const token of [await tokenOf('default'), 'lab-admin'])
    expect(await refusal(clientWith(token).listOperations({}))).toMatch(/^UNAUTHENTICATED.*does not accept/);
  expect(await refusal(client.applyKafka({ documents: 'x'.repeat(300_000) }))).toContain('larger than max');

  const stranger = clientWith(undefined);
  expect(await refusal(stranger.listOperations({}))).toBe('UNAUTHENTICATED: the call has no token');
  const flood = async () =>
    (await Promise.all(Array.from({ length: 300 }, () => refusal(stranger.getOperation({}))))).join();
  await until('the limit', async () => (await flood()).includes('RATE_LIMITED'), { intervalMs: 0 });
});
