// The oidc auth-provider, against stand-ins for the issuer and the API server.
import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { expect, jest, test } from '@jest/globals';
import { load } from 'js-yaml';
import { base64, mapsFor, serveApi, sharedCa, writeKubeconfig } from '../support/kubeconfig.ts';
import { failureOf, listen } from '../support/registry.ts';
import { later } from '../support/wait.ts';

const jwt = (sub, exp = 32e9) => `e30.${Buffer.from(JSON.stringify({ sub, exp })).toString('base64url')}.s3cret`;
const EXPIRED = jwt('expired', 1);

/** Each refresh token works once. `intercept` answers in the issuer's place by returning something. */
async function setUp({ idToken = EXPIRED, accepts, intercept } = {}) {
  const { ca, tls } = await sharedCa();
  const refreshes = [];
  let issued = 0;
  const { host } = await listen((request, response) => {
    if (request.url === '/realm/.well-known/openid-configuration')
      return response.end(JSON.stringify({ token_endpoint: `https://${host}/token` }));
    return void text(request).then((body) => {
      const form = Object.fromEntries(new URLSearchParams(body));
      refreshes.push({ ...form, authorization: request.headers.authorization });
      if (intercept?.(response, form)) return;
      if (form.refresh_token !== `s3cret-${issued}`)
        response.writeHead(400).end('{"error":"invalid_grant","error_description":"s3cret is spent"}');
      else response.end(JSON.stringify({ id_token: jwt(++issued), refresh_token: `s3cret-${issued}` }));
    });
  }, tls);
  const api = await serveApi({ accepts });
  const config = {
    'idp-issuer-url': `https://${host}/realm/`,
    'idp-certificate-authority-data': base64(ca),
    'client-id': 'kube',
    'client-secret': 's3cret',
    'id-token': idToken,
    'refresh-token': 's3cret-0',
  };
  const user = (changes) => ({ 'auth-provider': { name: 'oidc', config: { ...config, ...changes } } });
  const path = writeKubeconfig(api.cluster, user());
  const rewrite = (changes) => writeKubeconfig(api.cluster, user(changes), {}, path);
  const saved = () => load(readFileSync(path, 'utf8')).users[0].user['auth-provider'].config;
  return { api, path, refreshes, rewrite, saved };
}

test('an expired id-token is refreshed once for all clients, and kubectl finds the new tokens', async () => {
  const { api, path, refreshes } = await setUp();
  writeFileSync(path, `${readFileSync(path, 'utf8')}preferences: { colors: yes }\nextensions: [{ name: "no" }]\n`);
  chmodSync(path, 0o640);
  const link = join(dirname(path), 'link');
  symlinkSync(path, link);
  const expected = { ...load(readFileSync(path, 'utf8')), preferences: { colors: true } };
  Object.assign(expected.users[0].user['auth-provider'].config, { 'id-token': jwt(1), 'refresh-token': 's3cret-1' });

  await Promise.all([1, 2, 3].map(() => mapsFor(link).get('one')));

  expect(api.tokens()).toEqual(Array(3).fill(jwt(1)));
  expect(refreshes).toEqual([
    { grant_type: 'refresh_token', refresh_token: 's3cret-0', authorization: `Basic ${base64('kube:s3cret')}` },
  ]);
  expect(load(readFileSync(path, 'utf8'))).toEqual(expected);
  expect([statSync(path).mode & 0o777, lstatSync(link).isSymbolicLink()]).toEqual([0o640, true]);
  expect(readdirSync(dirname(path))).toEqual(['config', 'link']);
});

test('an id-token that kubectl has saved meanwhile is used without a refresh', async () => {
  const { api, path, refreshes, rewrite } = await setUp();
  const maps = mapsFor(path);
  rewrite({ 'id-token': jwt('kubectl') });
  await maps.get('one');
  expect([api.tokens(), refreshes]).toEqual([[jwt('kubectl')], []]);
});

test('an id-token that is rejected before its time is refreshed, with the refresh token now in the file', async () => {
  const { api, path, rewrite, saved } = await setUp({ accepts: (token) => token === jwt(1) });
  const maps = mapsFor(rewrite({ 'id-token': jwt('revoked'), 'refresh-token': 'spent' }));
  rewrite({ 'id-token': jwt('revoked') });
  await maps.get('one');
  await mapsFor(path).get('one');
  expect([api.tokens(), saved()['refresh-token']]).toEqual([[jwt('revoked'), jwt(1), jwt(1)], 's3cret-1']);
});

test('when kubectl spends the refresh token first, its id-token is taken', async () => {
  const { api, path, rewrite } = await setUp({
    intercept: (response) => rewrite({ 'id-token': jwt('kubectl') }) && response.writeHead(400).end(),
  });
  await mapsFor(path).get('one');
  expect(api.tokens()).toEqual([jwt('kubectl')]);
});

test('an issuer may want the client secret in the form', async () => {
  const { api, path } = await setUp({
    intercept: (response, form) => form.client_secret !== 's3cret' && response.writeHead(401).end(),
  });
  await mapsFor(path).get('one');
  expect(api.tokens()).toEqual([jwt(1)]);
});

test("kubectl's abandoned lock does not lose the refresh token", async () => {
  const { path, saved } = await setUp();
  writeFileSync(`${path}.lock`, '');
  await mapsFor(path).get('one');
  expect([saved()['refresh-token'], readdirSync(dirname(path))]).toEqual(['s3cret-1', ['config', 'config.lock']]);
});

test('tokens that cannot be saved are kept in memory, with a warning', async () => {
  const warn = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
  later(() => warn.mockRestore());
  const { api, path, rewrite } = await setUp({
    accepts: (token) => token !== jwt(1) || api.requests.length === 1,
    intercept: () => writeFileSync(path, '['),
  });
  const maps = mapsFor(path);
  await maps.get('one');
  rewrite();
  await maps.get('one');
  expect(api.tokens()).toEqual([jwt(1), jwt(1), jwt(2)]);
  expect(warn).toHaveBeenCalledWith(expect.stringContaining(`cannot be saved in ${path}`));
});

test('a rotated refresh token is saved even if no id-token comes with it', async () => {
  const { path, saved } = await setUp({ intercept: (response) => response.end('{"refresh_token":"next"}') });
  await expect(mapsFor(path).get('one')).rejects.toThrow('gave no id_token');
  expect(saved()['refresh-token']).toBe('next');
});

test.each([
  [{ 'refresh-token': 's3cret-spent' }, undefined, 401, 'refuses the refresh-token (invalid_grant); log in again'],
  [{ 'refresh-token': '' }, undefined, 401, 'there is no refresh-token; log in again'],
  [{}, (response) => response.writeHead(503).end('s3cret'), 0, 'does not answer: HTTP status 503'],
  [{}, (response) => response.destroy(), 0, 'does not answer: connection closed'],
])('a refresh that fails is named without a credential (%#)', async (changes, intercept, status, message) => {
  const { rewrite } = await setUp({ intercept });
  const error = await failureOf(mapsFor(rewrite(changes)).get('one'));
  expect(error).toMatchObject({ status, message: expect.stringContaining(message) });
  expect(inspect(error)).not.toContain('s3cret');
});
