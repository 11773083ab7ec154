// A second real registry, with a private CA and a password, of which the worker knows only through Secrets.
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { bundleFiles, pushBundle, writeFiles } from '../support/bundle.ts';
import { createNamespace } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { run, start } from '../support/process.ts';
import { privateCa } from '../support/registry.ts';
import { historyOf } from '../support/temporal.ts';

const PASSWORD = 's3cret';
/** The registry takes only bcrypt, which Node lacks. */
const HTPASSWD = 'me:$2b$04$abcdefghijklmnopqrstuuLZYjhNQAOdpbzt4WxWlUHjv1wsyH5DG';

async function startRegistry() {
  const { ca, caFile, tls } = await privateCa();
  const root = writeFiles({
    key: tls.key,
    cert: tls.cert,
    htpasswd: HTPASSWD,
    'registry.yaml': JSON.stringify({
      version: '0.1',
      storage: { inmemory: {} },
      auth: { htpasswd: { realm: 'test', path: 'htpasswd' } },
      http: { addr: '127.0.0.1:0', tls: { certificate: 'cert', key: 'key' } },
    }),
  });
  const [, host] = await start('docker-registry', ['serve', 'registry.yaml'], { cwd: root }).says(
    /listening on (127[\d.:]+)/,
  );
  const auths = { [host]: { auth: btoa(`me:${PASSWORD}`) } };
  const env = {
    DOCKER_CONFIG: writeFiles({ 'config.json': JSON.stringify({ auths }) }),
    SSL_CERT_DIR: join(caFile, '..'),
  };
  return { host, ca, auths, copyFrom: (source, image) => run('crane', ['copy', source, image], { env }) };
}

test('a private registry is read with a CA secret and a pull secret, which stay out of history', async () => {
  const [registry, bundle, namespace] = await Promise.all([startRegistry(), pushBundle(), createNamespace()]);
  const image = `${registry.host}/bundle:v1`;
  await registry.copyFrom(bundle.image, image);
  const secrets = {
    ca: { 'cert.pem': registry.ca },
    login: { '.dockerconfigjson': JSON.stringify({ auths: registry.auths }) },
    older: { '.dockercfg': JSON.stringify(registry.auths) },
  };
  for (const [name, stringData] of Object.entries(secrets))
    await namespace.create('secrets', { metadata: { name }, stringData });
  const pawl = installation({ DOCKER_CONFIG: writeFiles({}) });
  const server = await pawl.serve();
  const install = (...flags) => pawl.json(['run', 'bundle', image, '-n', namespace.name, '--timeout', '5m', ...flags]);

  expect((await install()).failure).toMatchObject({
    type: 'UNREACHABLE',
    message: expect.stringContaining('certificate'),
  });
  expect((await install('--ca-secret-name=ca')).failure).toMatchObject({
    type: 'FORBIDDEN',
    message: expect.stringContaining('without a login'),
  });
  expect((await install('--ca-secret-name=login')).failure.message).toBe('the Secret login has no key cert.pem');
  expect((await install('--skip-tls-verify', '--pull-secret-name=older', '--dry-run')).state).toBe('SUCCEEDED');
  const { id, state } = await install('--ca-secret-name=ca', '--pull-secret-name=login');

  expect(state).toBe('SUCCEEDED');
  expect((await namespace.get('clusterserviceversions', bundle.csv)).status.phase).toBe('Succeeded');
  const payloads = JSON.stringify(await historyOf(server, id)).replace(/(?<="data":")[^"]*/g, atob);
  expect(payloads).toContain('"pullSecretName":"login"');
  expect(payloads + server.stderr).not.toMatch(
    new RegExp(`${PASSWORD}|${registry.auths[registry.host].auth}|BEGIN CERT`),
  );
});

test('[extended] a bundle directory is refused by file and line, or if only an image could carry it', async () => {
  const pawl = installation();
  const failureFor = async (files) => (await pawl.json(['run', 'bundle', writeFiles(files)])).failure;

  expect(await failureFor({ ...bundleFiles(), 'manifests/csv.yaml': 'kind: A\r\nspec:\r\n\ta: 1\r\n' })).toMatchObject({
    type: 'INVALID_BUNDLE',
    message: expect.stringContaining('manifests/csv.yaml line 3 is not valid YAML'),
  });
  expect((await failureFor(bundleFiles({ paddingBytes: 800_000 }))).message).toContain('only from an image');
});
