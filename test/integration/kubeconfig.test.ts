import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { loadContext } from '../../src/clients/kube/kubeconfig.ts';
import { writeFiles } from '../support/bundle.ts';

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
  expect([load(files).currentContext, load(files).getCurrentCluster().server]).toEqual([
    'test',
    'https://test.example',
  ]);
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
