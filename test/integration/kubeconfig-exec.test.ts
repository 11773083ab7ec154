// Exec plugins, against a stand-in API server.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inspect } from 'node:util';
import { expect, test } from '@jest/globals';
import { createCa } from '../support/certificates.ts';
import { clientFor, mapsFor, OBJECT, serveApi, talkToPod, writeKubeconfig } from '../support/kubeconfig.ts';
import { start } from '../support/process.ts';
import { failureOf, setEnv } from '../support/registry.ts';

const apiVersion = 'client.authentication.k8s.io/v1';
const credential = (status) => JSON.stringify({ apiVersion, kind: 'ExecCredential', status });
/** The token is "t" and the number of the run. */
const answer = (status) => `cat <<END\n${credential({ token: 't$run', ...status })}\nEND`;

function usePlugin(cluster, script = answer(), exec = {}) {
  const plugin = `#!/bin/sh\ncd "$(dirname "$0")"\necho $$ >>runs\nrun=$(grep -c . runs)\n${script}\n`;
  const user = { exec: { apiVersion, command: './plugin', interactiveMode: 'IfAvailable', ...exec } };
  const path = writeKubeconfig(cluster, user, { plugin });
  const file = (name) => join(dirname(path), name);
  const read = (name) => (existsSync(file(name)) ? readFileSync(file(name), 'utf8') : '');
  return { path, file, read, runs: () => read('runs').split('\n').filter(Boolean) };
}

test.each([false, true])('a plugin gets its arguments and environment (provideClusterInfo: %s)', async (provide) => {
  setEnv({ INHERITED: 'kept', REPLACED: 'old' });
  const api = await serveApi();
  const cluster = { ...api.cluster, 'tls-server-name': 'registry.test' };
  const config = { audience: 'a', port: 1 };
  const { path, read } = usePlugin(
    { ...cluster, extensions: [{ name: 'client.authentication.k8s.io/exec', extension: config }] },
    `echo "$1|$INHERITED|$REPLACED" >seen; printenv KUBERNETES_EXEC_INFO >info; ${answer()}`,
    { args: ['two words'], env: [{ name: 'REPLACED', value: 'new' }], provideClusterInfo: provide },
  );
  await mapsFor(path).get('one');

  expect([api.tokens(), read('seen')]).toEqual([['t1'], 'two words|kept|new\n']);
  expect(JSON.parse(read('info'))).toEqual({
    apiVersion,
    kind: 'ExecCredential',
    spec: { interactive: false, cluster: provide ? { ...cluster, config } : undefined },
  });
});

test('one run serves every client and request of the process, and one more serves all that get a 401', async () => {
  let valid = 't1';
  const api = await serveApi({ accepts: (token) => token === valid });
  const { path, runs } = usePlugin(api.cluster);
  const crowd = () => Promise.all(Array.from({ length: 8 }, () => mapsFor(path).get('one')));
  await crowd();
  await crowd();
  expect(runs()).toHaveLength(1);
  valid = 't2';
  await crowd();
  expect(runs()).toHaveLength(2);
  valid = 't3';
  expect(await talkToPod(clientFor(path))).toBe('hello pod');
});

test('a write is sent once more after a 401, and is checked again first', async () => {
  const api = await serveApi({ accepts: () => false });
  const { path, runs } = usePlugin(api.cluster);
  const checks = [];
  const beforeSend = () => checks.push({ runs: runs().length, sent: api.requests.length });
  await expect(mapsFor(path).delete('one', { beforeSend })).rejects.toMatchObject({ status: 401 });
  expect(api.tokens()).toEqual(['t1', 't2']);
  expect(checks).toEqual([
    { runs: 1, sent: 0 },
    { runs: 2, sent: 1 },
  ]);
});

test.each([
  ['a 403', (response) => response.writeHead(403).end()],
  ['a 500', (response) => response.writeHead(500).end()],
  ['a cut connection', (response) => response.destroy()],
])('a write is not sent again after %s', async (_, respond) => {
  const api = await serveApi({ answer: respond });
  await failureOf(mapsFor(usePlugin(api.cluster).path).create(OBJECT));
  expect(api.tokens()).toEqual(['t1']);
});

test.each([
  ['2001-01-01T00:00:00Z', ['t1', 't2']],
  ['2999-01-01T00:00:00+02:00', ['t1', 't1']],
  [null, ['t1', 't1']],
])('a token that expires at %s gives %j', async (expirationTimestamp, tokens) => {
  const api = await serveApi();
  const maps = mapsFor(usePlugin(api.cluster, answer({ expirationTimestamp })).path);
  await maps.get('one');
  await maps.get('one');
  expect(api.tokens()).toEqual(tokens);
});

test("a plugin's new client certificate gets new connections", async () => {
  const ca = await createCa();
  const api = await serveApi({ tls: { ca: ca.cert, requestCert: true } });
  const { path, file } = usePlugin(api.cluster, 'cat answer');
  const maps = mapsFor(path);
  for (const name of ['first', 'second']) {
    const { cert, key } = await ca.issue(name);
    const status = { clientCertificateData: cert, clientKeyData: key, expirationTimestamp: '2001-01-01T00:00:00Z' };
    writeFileSync(file('answer'), credential(status));
    await maps.get('one');
  }
  expect(api.requests.map(({ subject }) => subject)).toEqual(['first', 'second']);
});

test('a plugin that hangs is killed, and the next request runs it again', async () => {
  const api = await serveApi();
  const { path, runs } = usePlugin(api.cluster, `trap '' TERM; [ $run = 1 ] && exec sleep 30; ${answer()}`);
  await expect(mapsFor(path, { execTimeoutMs: 1000 }).get('one')).rejects.toMatchObject({
    status: 0,
    message: expect.stringMatching(/plugin did not finish within 1 s$/),
  });
  expect(() => process.kill(Number(runs()[0]), 0)).toThrow('ESRCH');
  await mapsFor(path).get('one');
  expect(api.tokens()).toEqual(['t2']);
});

test.each([
  ['echo s3cret; exit 3', { args: ['s3cret'] }, 'plugin failed with exit code 3'],
  ['kill -9 $$', {}, 'plugin was ended by SIGKILL'],
  ['echo "{s3cret"', {}, 'plugin printed no ExecCredential'],
  ['exec yes s3cret', {}, 'plugin printed far more than a credential'],
  [answer({ token: '' }), {}, 'plugin gave neither a token nor a certificate with its key'],
  [answer({ clientKeyData: 's3cret' }), {}, 'plugin gave only one of a certificate and its key'],
  [answer({ clientCertificateData: 's3cret', clientKeyData: 's3cret' }), {}, 'not a matching pair in PEM'],
  [answer(), { interactiveMode: 'Always' }, 'plugin needs a terminal'],
  ['', { command: 'absent-plugin', installHint: 'Get it\nhere.\n' }, 'absent-plugin is not installed. Get it here'],
  ['', { command: './config' }, 'config cannot be run (EACCES)'],
  ['', { args: ['s3cret\0'] }, 'plugin cannot be run'],
])('a failure is named without quoting the plugin (%#)', async (script, exec, message) => {
  const api = await serveApi();
  const { path } = usePlugin(api.cluster, script, exec);
  const isTTY = process.stdin.isTTY;
  process.stdin.isTTY = false;
  const error = await failureOf(mapsFor(path).get('one')).finally(() => (process.stdin.isTTY = isTTY));
  expect(error).toMatchObject({ status: 401, message: expect.stringContaining(message) });
  expect(inspect(error)).not.toContain('s3cret');
  expect(api.requests).toEqual([]);
});

test("a plugin's stderr is shown while it runs, and is in no error", async () => {
  const api = await serveApi();
  const { path, file } = usePlugin(
    api.cluster,
    'echo enter code s3cret >&2; until [ -e done ]; do sleep 0.05; done; exit 1',
  );
  const url = (name) => JSON.stringify(new URL(`../../src/clients/kube/${name}.ts`, import.meta.url).href);
  const script = `const [{ Clientset }, { loadContext }] = [await import(${url('clientset')}), await import(${url('kubeconfig')})];
    await new Clientset(loadContext([process.argv[1]])).portForward('a', 'b', 1).catch(console.log)`;
  const child = start(process.execPath, ['--input-type=module', '-e', script, path]);
  await child.says(/enter code s3cret/);
  writeFileSync(file('done'), '');
  const { stdout } = await child.ended;
  expect(stdout).toContain('failed with exit code 1');
  expect(stdout).not.toContain('s3cret');
});
