// The command with a real Temporal, and a cluster address at which nothing listens.
import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { kubeconfigFor } from '../support/kube.ts';
import { installation, PAWL } from '../support/pawl.ts';
import { run, tempDir } from '../support/process.ts';
import { temporal } from '../support/temporal.ts';

const NOWHERE = '127.0.0.1:2';
const ROLL = ['kafka', 'roll', 'kafka', '--all'];
const offline = (env = {}) => installation({ KUBECONFIG: kubeconfigFor(`https://${NOWHERE}`), ...env });

test('bin/pawl works through a link, from any directory', async () => {
  const directory = tempDir();
  symlinkSync(PAWL, join(directory, 'pawl'));
  expect(await run('./pawl', ['--help'], { cwd: directory })).toContain('Usage: pawl');
});

test.each([
  [[...ROLL, '--sttle', '1s'], "unknown option '--sttle'"],
  [[...ROLL, '--settle', '10'], '--settle must be a duration such as 30s or 2m, up to a year, not "10"'],
  [['kafka', 'roll'], 'either NAME or --selector'],
  [[...ROLL, '--pod', 'kafka-0'], '--all and --pod exclude each other'],
  [['kafka', 'roll', '--pod', 'kafka-0', 'kafka', '--skip', 'kafka-0'], 'a pod in --skip cannot also be in --pod'],
  [[...ROLL, '--grace-period', '0'], '--grace-period must be at least 1s'],
  [[...ROLL, '--max-parallel', '0'], '--max-parallel must be from 1 to 100'],
  [[...ROLL, '--controller-sasl-username', 'admin'], '--controller-sasl-secret is required for a SASL login'],
  [
    [...ROLL, '--sasl-secret', 'admin', '--sasl-mechanism', 'GSSAPI'],
    '--sasl-mechanism must be PLAIN, SCRAM-SHA-256 or',
  ],
  [[...ROLL, '-n', 'Prod'], '--namespace must be a namespace name'],
  [[...ROLL, '--port', '70000'], '--port must be a port number'],
  [[...ROLL, '--request-id', 'a b'], '--request-id must be'],
  [[...ROLL, '--detach'], '--detach needs a server'],
  [[...ROLL, '--server', NOWHERE, '--kubeconfig', 'x'], '--kubeconfig is for embedded use'],
  [[...ROLL, '--server', 'http://pawl'], 'must be HOST:PORT'],
  [[...ROLL, '--kubeconfig', '/no/such/file'], 'the kubeconfig /no/such/file does not exist'],
  [[...ROLL, '--context', 'prod'], 'there is no context "prod"'],
  [['run', 'bundle'], "missing required argument 'image'"],
  [['run', 'bundle', 'Not An Image'], 'IMAGE must be an image reference'],
  [['run', 'bundle', 'a', '--install-mode', 'Own'], '--install-mode must be AllNamespaces'],
  [['ops', 'list', '-o', 'yaml'], 'Allowed choices are text, json'],
  [['server', '--listen', '0.0.0.0:7244'], 'pass --insecure'],
  [['server', '--allow-registry', 'example.com,https://example.com/'], 'Each must be HOST or HOST/PATH'],
  [['server', '--no-leader-election', '--context', 'prod'], 'there is no context "prod"'],
])('%j is bad input', async (args, message) => {
  const { code, stdout, stderr } = await offline().run(args);
  expect({ code, stdout, stderr }).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  expect(stderr.match(/^pawl: /gm)).toHaveLength(1);
});

test.each([
  [['run', 'bundle', '-o', 'json'], 'INVALID_REQUEST', 2],
  [['cleanup', 'a', '--output=json', '--context', 'prod'], 'INVALID_REQUEST', 2],
  [['run', 'bundle', 'a', '-ojson', '--subscription-config', '/no/such/file'], 'INVALID_REQUEST', 2],
  [['ops', 'list', '-o=json', '--server', NOWHERE], 'UNREACHABLE', 1],
])('%j prints its refusal as JSON too', async (args, type, exitCode) => {
  const { code, stdout, stderr } = await offline().run(args);

  const { failure } = JSON.parse(stdout);
  expect({ code, failure }).toEqual({
    code: exitCode,
    failure: { type, message: expect.any(String), nextStep: expect.any(String) },
  });
  expect(stderr).toContain(failure.message);
});

test.each([
  [[...ROLL, '--server', NOWHERE], {}, `cannot reach the pawl server at ${NOWHERE}: connection refused`],
  [['ops', 'list'], { PAWL_SERVER: NOWHERE }, 'cannot reach the pawl server'],
  [['worker'], { TEMPORAL_ADDRESS: NOWHERE }, `Temporal at ${NOWHERE} does not answer`],
  [ROLL, {}, `the Kubernetes API server at https://${NOWHERE} does not answer: connection refused`],
  [['run', 'bundle', `${NOWHERE}/bundle`], {}, `cannot pull from the registry ${NOWHERE}: connection refused`],
  [['ops', 'list'], { PAWL_TEMPORAL_BIN: '/no/temporal' }, 'the embedded Temporal server did not start'],
  [['ops', 'get', 'nobody'], {}, 'there is no operation nobody'],
])('%j %j fails with one message', async (args, env, message) => {
  const { code, stderr } = await offline(env).run(args);
  expect({ code, last: stderr.trim().split('\n').at(-1) }).toEqual({ code: 1, last: expect.stringContaining(message) });
  expect(stderr).not.toMatch(/^\s+at /m);
});

test.each([
  [{ TEMPORAL_ADDRESS: '127.0.0.1:99999' }, 'TEMPORAL_ADDRESS must have a port up to 65535'],
  [{ PAWL_SERVER: NOWHERE, PAWL_SERVER_CA: PAWL }, 'the file in PAWL_SERVER_CA holds no PEM certificate'],
])('%j is bad input', async (env, message) => {
  expect(await offline(env).run(['ops', 'list'])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test('a request id returns the first operation, however the flags are spelt, and refuses another payload', async () => {
  const pawl = offline();
  const first = await pawl.json([...ROLL, '--request-id', 'one', '--settle', '1m']);
  expect(first).toMatchObject({ id: 'one', state: 'FAILED', failure: { type: 'UNREACHABLE' } });

  expect(await pawl.json([...ROLL, '--settle', '60s', '-n', 'default', '--request-id', 'one'])).toEqual(first);
  expect(await pawl.run([...ROLL, '--request-id', 'one'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('belongs to a different request'),
  });
  const elsewhere = ['--kubeconfig', kubeconfigFor('https://127.0.0.1:3')];
  expect(await pawl.run([...ROLL, '--request-id', 'one', '--settle', '1m', ...elsewhere])).toExitWith(2);
});

test('[extended] commands that start together share one Temporal, which keeps 30 days, and the last one out stops it', async () => {
  const pawl = offline();

  const operations = await Promise.all(['a', 'b', 'c'].map((name) => pawl.json(['kafka', 'roll', name, '--all'])));

  expect(operations.map(({ target, failure }) => [target, failure.type])).toEqual(
    ['a', 'b', 'c'].map((name) => [name, 'UNREACHABLE']),
  );
  expect(readdirSync(join(pawl.stateDir, 'commands'))).toEqual([]);
  const server = await pawl.serve();
  expect((await pawl.json(['ops', 'list'])).operations).toHaveLength(3);
  expect((await pawl.json(['ops', 'list', '--limit', '2'])).operations).toHaveLength(2);
  expect(await temporal(server, 'operator', 'namespace', 'describe', '-n', 'default')).toContain('720h');
  expect(await (await fetch(`${server.ui}/api/v1/namespaces/default/workflows`)).text()).toContain(operations[0].id);

  server.signal('SIGTERM');
  expect(await server.ended).toExitWith(0);
  await expect(fetch(server.ui)).rejects.toThrow('fetch failed');
});

test('[extended] a server registers its search attributes in a Temporal namespace that lacks them', async () => {
  const first = await offline().serve();
  await temporal(first, 'operator', 'namespace', 'create', '-n', 'own');
  const pawl = offline({ TEMPORAL_ADDRESS: first.temporal, TEMPORAL_NAMESPACE: 'own' });
  const args = ['server', '--listen', '127.0.0.1:0', '--no-leader-election'];
  expect((await pawl.run(args)).stderr).toMatch(/cannot keep the signing key in the Secret pawl-key.*PAWL_KEY_FILE/);

  const { grpc } = await pawl.replica(args, { env: { PAWL_KEY_FILE: join(pawl.stateDir, 'shared-key') } });

  expect(await pawl.json([...ROLL, '--server', grpc])).toMatchObject({
    failure: { message: expect.stringContaining('Kubernetes API server') },
  });
  expect(await temporal(first, 'workflow', 'list', '-n', 'own', '--query', "PawlKind = 'RollKafka'")).toContain(
    'roll-kafka-kafka-',
  );
});
