import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { loadContext } from '../../src/clients/kube/kubeconfig.ts';
import { writeFiles } from '../support/bundle.ts';
import { setEnv } from '../support/registry.ts';

const config = (context, server) => `
current-context: ${context}
contexts: [{ name: ${context}, context: { cluster: shared, user: me } }]
clusters: [{ name: shared, cluster: { server: "${server}" } }]
users: [{ name: me, user: { token: hunter2 } }]
`;

function load(texts, context) {
  const root = writeFiles(Object.fromEntries(texts.entries()));
  return loadContext(
    texts.map((_, index) => join(root, String(index))),
    context,
  );
}

test('of several files the first wins, as in kubectl', () => {
  const files = ['', config('test', 'https://test.example'), config('prod', 'https://prod.example')];
  expect([load(files).currentContext, load(files).cluster.server]).toEqual(['test', 'https://test.example']);
  expect(load(files, 'prod').currentContext).toBe('prod');
});

test('a file with CRLF and a byte order mark is read', () => {
  expect(load([`\uFEFF${config('test', 'https://test.example').trim().replaceAll('\n', '\r\n')}`]).currentContext).toBe(
    'test',
  );
});

test.each([
  [config('test', 'https://test.example'), 'prod', /no context "prod" in .* \(known: test\)$/],
  [config('test', 'not a url'), undefined, /names no cluster with a server address$/],
  ['', undefined, /^no current context is set/],
  ['users: [{ user: { token: hunter2 }\n', undefined, /^(?![^]*hunter2).*cannot be read/],
])('a wrong one is explained, without quoting credentials (%#)', (text, context, message) => {
  expect(() => load([text], context)).toThrow(message);
});

test('only the chosen context, its cluster and its user need to be complete', () => {
  const others = `
contexts: [{ name: bare }, { name: half, context: { user: me } }, { context: null }, null]
clusters: [{ name: serverless, cluster: {} }, { name: 7, cluster: null }]
users: [{ name: gone, user: { tokenFile: absent, exec: {}, as-groups: 1 } }, {}]
`;
  const files = [others, config('test', 'https://test.example')];
  expect(load(files).currentContext).toBe('test');
  expect(() => load(files, 'half')).toThrow(/names no cluster with a server address$/);
});

test.each([
  ['UTF-16LE', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
  ['UTF-16BE', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  ['document marks', (text) => `---${text}---\n`],
  ['a key given twice', (text) => `current-context: other${text}`],
  ['a merge key', (text) => text.replace('{ token: hunter2 }', '{ <<: { token: hunter2 } }')],
])('a file with %s is read like a clean one', (_, save) => {
  const text = config('test', 'https://test.example');
  const { currentContext, cluster, user } = load([save(text)]);
  expect([currentContext, cluster.server, user.token]).toEqual(['test', 'https://test.example', 'hunter2']);
});

test.each([
  ['token: hunter2, as-groups: [dev]', /user "me" in .* has as-uid, as-groups or as-user-extra without "as"$/],
  ['token: hunter2, as: jane, as-groups: dev', /as-groups of user "me" in .* must be a list$/],
  ['token: 1234', /token of user "me" in .* must be text; put it in quotes$/],
  ['token: *hunter2', /cannot be read: line 5 is not valid YAML/],
  ['token: !hunter2 a', /cannot be read: line 5 is not valid YAML/],
  ['client-certificate-data: hunter2', /has a client certificate without its key$/],
  ['exec: { args: [hunter2] }', /has an exec plugin without a command$/],
  ['auth-provider: { name: gcp }', /auth-provider "gcp", which kubectl does not support either; use an exec plugin$/],
])('the user { %s } is refused', (user, message) => {
  const loading = () => load([config('test', 'https://test.example').replace('token: hunter2', user)]);
  expect(loading).toThrow(message);
  expect(loading).not.toThrow('hunter2');
});

test.each(['as-groups: [b]', 'as-uid: b', 'tokenFile: b'])(
  'a change to { %s } shows in the exported config',
  (field) => {
    const path = join(writeFiles({}), 'config');
    const exported = (user) => {
      writeFileSync(path, config('test', 'https://test.example').replace('token: hunter2', user));
      return loadContext([path]).exportConfig();
    };
    expect(exported('as: a')).toBe(exported('as: a'));
    expect(exported('as: a')).not.toBe(exported(`as: a, ${field}`));
  },
);

test('HTTPS_PROXY serves a kubeconfig unless NO_PROXY covers it, and never the service account', () => {
  setEnv({ HTTPS_PROXY: 'proxy.test:3128', NO_PROXY: 'fd00::/8,.internal' });
  const proxyTo = (server) => load([config('test', server)]).proxy?.host;
  expect(['https://test.example', 'https://a.internal', 'https://[fd00::1]:6443'].map(proxyTo)).toEqual([
    'proxy.test:3128',
    undefined,
    undefined,
  ]);

  setEnv({ KUBERNETES_SERVICE_HOST: '2001:db8::1', KUBERNETES_SERVICE_PORT: '443' });
  const account = '/var/run/secrets/kubernetes.io/serviceaccount';
  expect(loadContext([])).toMatchObject({
    currentContext: 'inClusterContext',
    cluster: { server: 'https://[2001:db8::1]:443', 'certificate-authority': `${account}/ca.crt` },
    user: { tokenFile: `${account}/token` },
    proxy: undefined,
  });
});
