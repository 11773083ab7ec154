import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { createScheme } from '../../src/clients/kube/apis/index.ts';
import { LabelSelector } from '../../src/clients/kube/meta.ts';
import { formatSelector, matchesSelector } from '../../src/clients/kube/selector.ts';
import { parseReference } from '../../src/clients/registry/reference.ts';
import { parseDurationMs } from '../../src/operations/duration.ts';
import { duration } from '../../src/operations/request.ts';

test.each([
  ['0', 0],
  ['2m', 120_000],
  ['1h30m', 5_400_000],
  ['1.5s', 1500],
  ['250ms', 250],
  ['1.100s', 1100],
  ['1ns', 1],
])('%s is %d ms', (text, ms) => {
  expect(parseDurationMs(text)).toBe(ms);
});

test.each(['', '10', 's', '-1s', '1 s', '1d', '1s2', '1e3s'])('"%s" is no duration', (text) => {
  expect(parseDurationMs(text)).toBeUndefined();
});

test('a duration means the same after the command line and then the server have each normalised it', async () => {
  const roundTrip = (ms) => expect(parseDurationMs(duration.parse(duration.parse(`${ms}ms`)))).toBe(ms);
  await fc.assert(fc.property(fc.integer({ min: 0, max: 1e9 }), roundTrip), { seed: 1, numRuns: 5000 });
});

const DIGEST = `sha256:${'a'.repeat(64)}`;

test.each([
  ['etcd', 'docker.io', 'library/etcd', 'latest'],
  ['acme/etcd:v1', 'docker.io', 'acme/etcd', 'v1'],
  ['localhost/etcd', 'localhost', 'etcd', 'latest'],
  ['example.com:5000/a/b_c/d--e:1.0', 'example.com:5000', 'a/b_c/d--e', '1.0'],
  [`[::1]:5000/etcd:v1@${DIGEST}`, '[::1]:5000', 'etcd', DIGEST],
])('%s is an image', (text, registry, repository, version) => {
  expect(parseReference(text)).toEqual({ registry, repository, version });
});

test.each([
  '',
  'Etcd',
  'https://example.com/etcd',
  './bundle',
  'example.com/../etcd',
  'etcd@sha256:abc',
  'etcd:',
  'user@example.com/etcd',
  'example.com:99999/etcd',
])('"%s" is no image', (text) => {
  expect(parseReference(text)).toBeUndefined();
});

test('a selector matches and prints each of its operators', () => {
  const matchExpressions = [
    { key: 'b', operator: 'NotIn', values: ['x', 'y'] },
    { key: 'c', operator: 'Exists' },
    { key: 'd', operator: 'DoesNotExist' },
  ];
  const selector = LabelSelector.parse({ matchLabels: { a: '1' }, matchExpressions });
  const matching = { a: '1', c: '' };

  expect(formatSelector(selector)).toBe('a in (1),b notin (x,y),c,!d');
  expect(
    [{}, { b: 'z' }, { a: '2' }, { b: 'x' }, { c: undefined }, { d: '' }].map((change) =>
      matchesSelector(selector, { ...matching, ...change }),
    ),
  ).toEqual([true, true, false, false, false, false]);
});

test('the scheme maps an object to its kind and schema, and knows no others', () => {
  const scheme = createScheme();
  const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name: 'a' }, extra: 1 };

  expect(scheme.kindOf(lease)).toMatchObject({ group: 'coordination.k8s.io', plural: 'leases', scope: 'Namespaced' });
  expect(scheme.kindOf({ apiVersion: 'v1', kind: 'Namespace' })).toMatchObject({ group: '', scope: 'Cluster' });
  expect(scheme.decode(lease)).toMatchObject({ extra: 1, spec: { holderIdentity: '' } });
  expect(() => scheme.decode({ ...lease, apiVersion: 'v9' })).toThrow('v9 Lease is not in the scheme');
});
