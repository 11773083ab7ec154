// Logins, against stand-ins for the registry, its login service and the credential helpers.
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { beforeEach, describe, expect, test } from '@jest/globals';
import { findLogin } from '../../src/clients/registry/credentials.ts';
import { parseReference } from '../../src/clients/registry/reference.ts';
import { writeFiles } from '../support/bundle.ts';
import { run } from '../support/process.ts';
import { failureOf, listen, privateCa, serveImage, setEnv } from '../support/registry.ts';

const PASSWORD = 's3cret:pässword';
const IDENTITY = 's3cret-identity';
const base64 = (value) => Buffer.from(value).toString('base64');
const AUTH = base64(`me:${PASSWORD}`);
const CONTENT = { a: '1' };

function useConfig(config) {
  const content = typeof config === 'string' || Buffer.isBuffer(config) ? config : JSON.stringify(config);
  const root = writeFiles({ 'config.json': content });
  setEnv({ DOCKER_CONFIG: root, REGISTRY_AUTH_FILE: '', XDG_RUNTIME_DIR: root, XDG_CONFIG_HOME: root });
}
beforeEach(() => useConfig({}));

const challenge = (response, value) => response.writeHead(401, { 'www-authenticate': value }).end();
const basicRegistry = (tls) =>
  serveImage({
    tls,
    guard: ({ headers }, response) =>
      headers.authorization === `Basic ${AUTH}` ? undefined : challenge(response, 'Basic realm="r"'),
  });

async function tokenRegistry({
  isPublic = false,
  header = (realm) => `Bearer realm="${realm}",service="s"`,
  guard,
  tls,
} = {}) {
  const logins = [];
  const service = await listen((request, response) => {
    void text(request).then((form) => {
      const query = Object.fromEntries(
        form ? new URLSearchParams(form) : new URL(request.url, 'http://h').searchParams,
      );
      logins.push(query);
      if (form)
        return response.writeHead(query.refresh_token === IDENTITY ? 200 : 400).end('{"token":"","access_token":"t"}');
      return response
        .writeHead(isPublic || request.headers.authorization === `Basic ${AUTH}` ? 200 : 401)
        .end('{"token":"t"}');
    });
  });
  const realm = `http://${service.host}/token`;
  const registry = await serveImage({
    tls,
    guard: (request, response) =>
      request.headers.authorization === 'Bearer t' ? guard?.(request, response) : challenge(response, header(realm)),
  });
  return { ...registry, realm, logins };
}

async function expectDenied(pulling, message) {
  const error = await failureOf(pulling);
  expect(error).toMatchObject({ problem: 'denied', message: expect.stringContaining(message) });
  expect(inspect(error)).not.toMatch(new RegExp(`s3cret|${base64('me:s3cret')}`));
}

describe.each([
  ['basic', basicRegistry],
  ['token', tokenRegistry],
])('a %s login', (_, serve) => {
  test('comes from the Docker config, and a denial says which was used', async () => {
    const { host, pull } = await serve();
    await expectDenied(pull(), 'denies access to app without a login');
    useConfig({ auths: { [host]: { auth: base64('me:s3cret-old') } } });
    await expectDenied(pull(), `with the login from ${process.env.DOCKER_CONFIG}/config.json`);
    useConfig(`{"auths": {"${host}": {"password": s3cret}}}`);
    await expectDenied(pull(), 'config.json is not a valid Docker config');
    useConfig({ auths: { [host]: { auth: AUTH } } });
    expect(await pull()).toEqual(CONTENT);
  });

  test("comes from a pull secret before the worker's own", async () => {
    const { host, pull } = await serve();
    const secret = (password, key = host) => ({
      dockerConfig: JSON.stringify({ auths: { [key]: { username: 'me', password } } }),
    });
    await expectDenied(pull(secret(PASSWORD, 'other.test')), 'the pull secret has none for it');
    await expectDenied(pull({ dockerConfig: 's3cret' }), 'the pull secret is not a valid Docker config');
    useConfig({ auths: { [host]: { auth: AUTH } } });
    await expectDenied(pull(secret('s3cret-old')), 'with the login from the pull secret');
    expect(await pull(secret(PASSWORD, 'other.test'))).toEqual(CONTENT);
    useConfig({ auths: { [host]: { auth: base64('me:old') } } });
    expect(await pull(secret(PASSWORD))).toEqual(CONTENT);
  });
});

test.each([
  (realm) => `Bearer realm="${realm}",service="s",scope="repository:app:pull,push"`,
  (realm) => `bearer service=s, Realm=${realm}`,
  (realm) => ['Basic realm="r"', `Bearer realm="${realm}", service="s"`],
])('one token, only to pull, serves a whole image (challenge %#)', async (header) => {
  const { pull, logins } = await tokenRegistry({ isPublic: true, header });
  expect(await pull()).toEqual(CONTENT);
  expect(logins).toEqual([{ scope: 'repository:app:pull', service: 's' }]);
});

test('a token that expires during the pull is renewed', async () => {
  let uses = 0;
  const registry = await tokenRegistry({
    isPublic: true,
    guard: (_, response) => (++uses === 3 ? challenge(response, `Bearer realm="${registry.realm}"`) : undefined),
  });
  expect(await registry.pull()).toEqual(CONTENT);
  expect(registry.logins).toHaveLength(2);
});

test('an identity token is exchanged by OAuth', async () => {
  const { host, pull, logins } = await tokenRegistry();
  useConfig({ auths: { [host]: { auth: base64('00000000:'), identitytoken: IDENTITY } } });
  expect(await pull()).toEqual(CONTENT);
  expect(logins).toEqual([
    {
      grant_type: 'refresh_token',
      refresh_token: IDENTITY,
      client_id: 'pawl',
      scope: 'repository:app:pull',
      service: 's',
    },
  ]);
  useConfig({ auths: { [host]: { identitytoken: 's3cret-expired' } } });
  await expectDenied(pull(), 'with the login from');
});

test.each(['{', '{"credsStore": "absent"}'])('the config %s does not stop a public pull', async (config) => {
  useConfig(config);
  expect(await (await tokenRegistry({ isPublic: true })).pull()).toEqual(CONTENT);
});

test('a registry that sends plain HTTP on to its own HTTPS gets the login there', async () => {
  const { ca, tls } = await privateCa();
  const secure = await basicRegistry(tls);
  const plain = await listen(({ url }, response) =>
    response.writeHead(301, { location: `https://${secure.host}${url}` }).end(),
  );
  useConfig({ auths: { [plain.host]: { auth: AUTH } } });

  expect(await secure.pull({ useHttp: true, ca }, `${plain.host}/app:v1`)).toEqual(CONTENT);
});

describe('a login stays with the registry', () => {
  test('when blobs redirect to storage', async () => {
    const seen = [];
    const storage = await listen((request, response) => {
      seen.push(request.headers.authorization);
      registry.answer(request, response);
    });
    const registry = await tokenRegistry({
      guard: ({ url }, response) => {
        if (!url.includes('/blobs/')) return undefined;
        const location = url.startsWith('/moved') ? `http://${storage.host}${url}?signature=x` : `/moved${url}`;
        return response.writeHead(307, { location }).end();
      },
    });
    useConfig({ auths: { [registry.host]: { auth: AUTH } } });

    expect(await registry.pull()).toEqual(CONTENT);
    expect(seen).toEqual([undefined, undefined]);
  });

  test('when that storage asks for one', async () => {
    const seen = [];
    const storage = await listen(({ url, headers }, response) => {
      seen.push([url, headers.authorization]);
      challenge(response, `Bearer realm="http://${storage.host}/token"`);
    });
    const { host, pull } = await serveImage({
      guard: (_, response) => response.writeHead(302, { location: `http://${storage.host}/?signature=s3cret` }).end(),
    });
    useConfig({ auths: { [host]: { auth: AUTH } } });

    await expect(pull()).rejects.toThrow(`cannot pull from the registry ${host} at ${storage.host}: HTTP status 401`);
    expect(seen).toEqual([['/?signature=s3cret', undefined]]);
  });

  test('when its login service redirects elsewhere', async () => {
    const seen = [];
    const other = await listen((request, response) => {
      void text(request).then((body) => response.writeHead(401).end(void seen.push(body)));
    });
    const { host, pull } = await serveImage({
      guard: ({ url, headers }, response) =>
        url === '/token'
          ? response.writeHead(307, { location: `http://${other.host}/` }).end()
          : challenge(response, `Bearer realm="http://${headers.host}/token"`),
    });
    useConfig({ auths: { [host]: { identitytoken: IDENTITY } } });

    await expectDenied(pull(), 'denies access');
    expect(seen).toEqual(['']);
  });

  test('when it speaks TLS and its login service does not', async () => {
    const { ca, tls } = await privateCa();
    const { host, pull, logins } = await tokenRegistry({ tls });
    useConfig({ auths: { [host]: { auth: AUTH } } });

    await expectDenied(pull({ ca }), 'names no HTTPS address to log in at');
    expect(logins).toEqual([]);
  });
});

test.each(['{"token":"s3cret\\nx"}', '{"token": s3cret', '{}'])(
  'the token answer %s fails without being quoted',
  async (body) => {
    const { pull } = await serveImage({
      guard: ({ url, headers }, response) =>
        url.startsWith('/token')
          ? response.end(body)
          : challenge(response, `Bearer realm="http://${headers.host}/token"`),
    });
    const error = await failureOf(pull());
    expect(error.message).toMatch(/^cannot pull from the registry/);
    expect(inspect(error)).not.toContain('s3cret');
  },
);

describe('a credential helper', () => {
  /** Returns the file in which the helper notes how it was called. */
  function useHelper(answer, exitCode = 0) {
    const root = writeFiles({
      'docker-credential-test': `#!/bin/sh\necho "$1 $(cat)" >"$0.call"\necho '${answer}'\nexit ${exitCode}\n`,
    });
    chmodSync(join(root, 'docker-credential-test'), 0o755);
    setEnv({ PATH: `${root}:${process.env.PATH}` });
    return join(root, 'docker-credential-test.call');
  }

  test.each([
    [{ Username: 'me', Secret: PASSWORD }, () => ({ credsStore: 'test' })],
    [{ Username: '<token>', Secret: IDENTITY }, (host) => ({ credsStore: 'absent', credHelpers: { [host]: 'test' } })],
  ])('gives the login %j', async (answer, config) => {
    const { host, pull } = await tokenRegistry();
    const call = useHelper(JSON.stringify(answer));
    useConfig({ auths: { [host]: {} }, ...config(host) });

    expect(await pull()).toEqual(CONTENT);
    expect(readFileSync(call, 'utf8')).toBe(`get ${host}\n`);
  });

  test('is asked for Docker Hub by the name that Docker uses', async () => {
    const call = useHelper('{"Username":"me","Secret":"p"}');
    useConfig({ credHelpers: { 'https://index.docker.io/v1/': 'test' } });
    expect((await findLogin(parseReference('busybox'))).login).toEqual({ username: 'me', password: 'p' });
    expect(readFileSync(call, 'utf8')).toBe('get https://index.docker.io/v1/\n');
  });

  test('that is missing, fails or has nothing is named as such', async () => {
    const { host, pull } = await basicRegistry();
    useConfig({ credsStore: 'test' });
    await expectDenied(pull(), 'the helper docker-credential-test is not on PATH');
    useHelper('cannot decrypt s3cret', 1);
    await expectDenied(pull(), 'the helper docker-credential-test failed');
    useHelper('credentials not found in native keychain', 1);
    await expectDenied(pull(), 'without a login');
    useConfig({ credsStore: 'test', auths: { [host]: { auth: AUTH } } });
    expect(await pull()).toEqual(CONTENT);
  });

  test('is never chosen by a pull secret', async () => {
    const call = useHelper(JSON.stringify({ Username: 'me', Secret: PASSWORD }));
    await expectDenied((await basicRegistry()).pull({ dockerConfig: '{"credsStore":"test"}' }), 'has none for it');
    expect(existsSync(call)).toBe(false);
  });
});

describe('a Docker config', () => {
  const loginFor = async (image) => (await findLogin(parseReference(image))).login;
  const clean = JSON.stringify({ auths: { 'example.com': { auth: AUTH } } }, undefined, 2);

  test.each([
    ['a byte order mark and CRLF', `\uFEFF${clean.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\uFEFF${clean}`, 'utf16le')],
    ['UTF-16BE', Buffer.from(`\uFEFF${clean}`, 'utf16le').swap16()],
    ['a URL with another path as the key', clean.replace('example.com', 'https://example.com/api/docker')],
    ['a URL as the key', clean.replace('example.com', 'https://Example.com/v2/')],
    ['an encoded line end', clean.replace(AUTH, base64(`me:${PASSWORD}\n`))],
    [
      'nulls and capitals',
      { Auths: { a: null, 'example.com': { auth: null, Username: 'me', Password: PASSWORD } }, credsStore: null },
    ],
  ])('may have %s', async (_, config) => {
    useConfig(config);
    expect(await loginFor('example.com/app')).toEqual({ username: 'me', password: PASSWORD });
  });

  test.each([
    ['example.com/app', 'example.com'],
    ['example.com/team/app', 'example.com/team'],
    ['example.com/teams/app', 'example.com'],
    ['eu.example.com/app', '*.example.com'],
    ['busybox', 'https://index.docker.io/v1/'],
    ['example.com:5000/app', undefined],
    ['example.com.other.test/app', undefined],
    ['a.eu.example.com/app', undefined],
  ])('gives %s the entry %s', async (image, key) => {
    const keys = ['example.com', 'example.com/team', '*.example.com', 'https://index.docker.io/v1/'];
    useConfig({ auths: Object.fromEntries(keys.map((each) => [each, { username: each, password: 'p' }])) });
    expect((await loginFor(image))?.username).toBe(key);
  });

  test('is found by REGISTRY_AUTH_FILE, then DOCKER_CONFIG, then the home directory', async () => {
    const config = (username) => JSON.stringify({ auths: { 'example.com': { username, password: 'p' } } });
    const HOME = writeFiles({
      'auth.json': config('file'),
      'config.json': config('directory'),
      '.docker/config.json': config('home'),
    });
    const module = new URL('../../src/clients/registry/credentials.ts', import.meta.url).href;
    const script = `const { findLogin } = await import(${JSON.stringify(module)});
      console.log((await findLogin({ registry: 'example.com', repository: 'app' })).login.username)`;
    const userWith = (REGISTRY_AUTH_FILE, DOCKER_CONFIG) =>
      run(process.execPath, ['--input-type=module', '-e', script], {
        env: { HOME, REGISTRY_AUTH_FILE, DOCKER_CONFIG },
      });

    expect(await userWith(join(HOME, 'auth.json'), HOME)).toBe('file\n');
    expect(await userWith('', HOME)).toBe('directory\n');
    expect(await userWith('', '')).toBe('home\n');
  });
});

describe('a podman login', () => {
  const auths = (username, key = 'example.com') => ({ [key]: { auth: base64(`${username}:p`) } });
  const authFile = (...entries) => JSON.stringify({ auths: Object.assign({}, ...entries) });
  const userFor = async (image) => (await findLogin(parseReference(image))).login?.username;
  const usePodman = (content) => setEnv({ XDG_RUNTIME_DIR: writeFiles({ 'containers/auth.json': content }) });

  test('serves a pull, whatever is wrong with the Docker config, and a denial names its file', async () => {
    const { host, pull } = await tokenRegistry();
    for (const config of [{}, '{', { credsStore: 'absent', auths: { [host]: {} } }]) {
      useConfig(config);
      usePodman(authFile({ [host]: { auth: AUTH } }));
      expect(await pull()).toEqual(CONTENT);
    }
    usePodman(authFile(auths('old', host)));
    await expectDenied(pull(), `with the login from ${process.env.XDG_RUNTIME_DIR}/containers/auth.json`);
    useConfig({});
    usePodman('{s3cret');
    await expectDenied(pull(), 'containers/auth.json is not a valid Docker config');
  });

  test.each([
    ['example.com/team/app', 'example.com/team/app'],
    ['example.com/team/apps', 'example.com/team'],
    ['example.com/tools/v2', 'example.com/tools/v2'],
    ['example.com/tools/other', 'example.com'],
    ['busybox', 'docker.io/library'],
    ['me/app', 'docker.io'],
  ])('for %s is that of %s', async (image, key) => {
    const paths = ['', '/team', '/team/app', '/tools/v2'].map((path) => `example.com${path}`);
    const entries = ['docker.io', 'docker.io/library', ...paths].map((each) => auths(each, each));
    usePodman(authFile(auths('url', 'https://example.com'), ...entries));
    expect(await userFor(image)).toBe(key);
  });

  test.each([
    [{}, ['.docker/config.json', 'run/containers/auth.json', '.config/containers/auth.json', '.dockercfg']],
    [
      { REGISTRY_AUTH_FILE: 'named.json', XDG_CONFIG_HOME: 'xdg' },
      ['named.json', 'run/containers/auth.json', 'xdg/containers/auth.json', '.docker/config.json', '.dockercfg'],
    ],
  ])("is looked for in operator-sdk's order, with %j", async (variables, order) => {
    const content = (name) => (name === '.dockercfg' ? JSON.stringify(auths(name)) : authFile(auths(name)));
    const HOME = writeFiles(Object.fromEntries(order.map((name) => [name, content(name)])));
    const env = { HOME, DOCKER_CONFIG: '', XDG_CONFIG_HOME: '', XDG_RUNTIME_DIR: join(HOME, 'run') };
    for (const [name, path] of Object.entries(variables)) env[name] = join(HOME, path);
    const module = new URL('../../src/clients/registry/credentials.ts', import.meta.url).href;
    const script = `const { findLogin } = await import(${JSON.stringify(module)});
      for (const name of process.argv.slice(1)) {
        console.log((await findLogin({ registry: 'example.com', repository: 'app' })).login?.username);
        fs.writeFileSync(name, '{}');
      }`;
    const args = ['--input-type=module', '-e', `import fs from 'node:fs'; ${script}`, ...order];
    expect((await run(process.execPath, args, { env, cwd: HOME })).trim().split('\n')).toEqual(order);
  });
});
