// Tokens, certificates and impersonation, against a stand-in API server.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { ConfigMap } from '../../src/clients/kube/apis/core-v1.ts';
import { createCa } from '../support/certificates.ts';
import { base64, clientFor, mapsFor, OBJECT, serveApi, talkToPod, writeKubeconfig } from '../support/kubeconfig.ts';
import { listen } from '../support/registry.ts';

describe('a tokenFile', () => {
  test.each([
    ['a line end', 'first\n'],
    ['a byte order mark and CRLF', '\uFEFFfirst\r\n'],
    ['UTF-16', Buffer.from('\uFEFFfirst\r\n', 'utf16le')],
  ])('is found beside the kubeconfig, and may have %s', async (_, token) => {
    const api = await serveApi();
    await mapsFor(writeKubeconfig(api.cluster, { tokenFile: 'token' }, { token })).get('one');
    expect(api.tokens()).toEqual(['first']);
  });

  test('is followed as it is rotated, and its last token serves while it is empty or gone', async () => {
    const api = await serveApi();
    const path = writeKubeconfig(api.cluster, { token: 'inline', tokenFile: 'token' });
    const [maps, file] = [mapsFor(path), join(path, '../token')];
    await maps.get('one');
    for (const token of ['first', 'second', '']) {
      writeFileSync(file, token);
      await maps.get('one');
    }
    rmSync(file);
    await maps.get('one');
    expect(api.tokens()).toEqual(['inline', 'first', 'second', 'second', 'second']);
  });

  test.each([
    [{}, /tokenFile .*\/token cannot be read \(ENOENT\)$/],
    [{ token: '\n' }, /tokenFile .*\/token is empty$/],
    [{ token: 's3cret\ns3cret' }, /the token has a line break or another character that HTTP does not allow$/],
  ])('that gives no token is named, and nothing is sent (%#)', async (files, message) => {
    const api = await serveApi();
    await expect(mapsFor(writeKubeconfig(api.cluster, { tokenFile: 'token' }, files)).get('one')).rejects.toThrow(
      message,
    );
    expect(api.requests).toEqual([]);
  });
});

describe('after a 401', () => {
  test('a token that was rewritten in the kubeconfig is tried', async () => {
    const api = await serveApi({ accepts: (token) => token === 'new' });
    const path = writeKubeconfig(api.cluster, { token: 'old' });
    const maps = mapsFor(path);
    writeKubeconfig(api.cluster, { token: 'new' }, {}, path);
    await maps.get('one');
    await maps.get('one');
    expect(api.tokens()).toEqual(['old', 'new', 'new']);
  });

  test('the same token is not sent again, nor one that is meant for another server', async () => {
    const api = await serveApi({ accepts: () => false });
    const path = writeKubeconfig(api.cluster, { token: 'old' });
    const maps = mapsFor(path);
    await expect(maps.get('one')).rejects.toThrow("rejects the kubeconfig's credentials");
    writeKubeconfig((await serveApi()).cluster, { token: 'other' }, {}, path);
    await expect(maps.get('one')).rejects.toMatchObject({ status: 401 });
    expect(api.tokens()).toEqual(['old', 'old']);
  });
});

test('requests and port-forwards carry the token and every part of an impersonation', async () => {
  const api = await serveApi();
  const user = {
    token: 'admin',
    as: 'zoë',
    'as-uid': '7',
    'as-groups': ['dev', 'cn=ops,dc=example'],
    'as-user-extra': { 'example.com/100%': ['a', 'b'] },
  };
  const kube = clientFor(writeKubeconfig(api.cluster, user));
  await kube.resource(ConfigMap, 'default').get('one');
  expect(await talkToPod(kube)).toBe('hello pod');

  const headers = {
    authorization: ['Bearer admin'],
    'impersonate-user': [Buffer.from('zoë').toString('latin1')],
    'impersonate-uid': ['7'],
    'impersonate-group': ['dev', 'cn=ops,dc=example'],
    'impersonate-extra-example.com%2f100%25': ['a', 'b'],
  };
  expect(api.requests).toMatchObject([
    { headers },
    { headers, url: '/api/v1/namespaces/default/pods/pod/portforward?ports=80' },
  ]);
});

test('a client certificate is followed as its files are rotated', async () => {
  const ca = await createCa();
  const api = await serveApi({ tls: { ca: ca.cert, requestCert: true } });
  const user = { 'client-certificate': 'cert', 'client-key': 'key' };
  const issue = (name) => ca.issue(name).then(({ cert, key }) => ({ cert, key }));
  const path = writeKubeconfig(api.cluster, user, await issue('first'));
  const kube = clientFor(path);
  await kube.resource(ConfigMap, 'default').get('one');
  writeKubeconfig(api.cluster, user, await issue('second'), path);
  await kube.resource(ConfigMap, 'default').get('one');
  await talkToPod(kube);
  expect(api.requests.map(({ subject }) => subject)).toEqual(['first', 'second', 'second']);
});

test('a password is sent from the user or from the address, which is then shown without it', async () => {
  const api = await serveApi();
  await mapsFor(writeKubeconfig(api.cluster, { username: 'me', password: 's3cret' })).get('one');
  const kube = clientFor(writeKubeconfig({ ...api.cluster, server: `https://me:s3cret@127.0.0.1:${api.port}/` }, {}));
  await kube.resource(ConfigMap, 'default').get('one');
  expect(api.tokens()).toEqual(Array(2).fill(`Basic ${base64('me:s3cret')}`));
  expect(kube.server).toBe(api.cluster.server);
});

test('plain HTTP gets the impersonation and no credentials, as from kubectl', async () => {
  const seen = [];
  const { host } = await listen(({ headers }, response) => {
    seen.push([headers.authorization, headers['impersonate-user']]);
    response.end(JSON.stringify(OBJECT));
  });
  await mapsFor(writeKubeconfig({ server: `http://${host}` }, { token: 's3cret', as: 'jane' })).get('one');
  await mapsFor(writeKubeconfig({ server: host }, { exec: { command: 'absent' } })).get('one');
  expect(seen).toEqual([
    [undefined, 'jane'],
    [undefined, undefined],
  ]);
});
