import { describe, expect, test } from '@jest/globals';
import { load } from 'js-yaml';
import { readBundle } from '../../src/olm/bundle.ts';
import { renderCatalog, serverName } from '../../src/olm/catalog.ts';
import { subscriptionName } from '../../src/olm/names.ts';
import { readDocuments } from '../../src/olm/yaml.ts';
import { bundleFiles } from '../support/bundle.ts';

const IMAGE = `example.com/widgets@sha256:${'0'.repeat(64)}`;
const plain = bundleFiles();
const csv = plain['manifests/csv.yaml'];
const read = (files) =>
  readBundle(
    IMAGE,
    new Map(Object.entries(files).flatMap(([path, text]) => (text === undefined ? [] : [[path, Buffer.from(text)]]))),
  );

test('a bundle states what it provides and requires', () => {
  const dependencies = [
    { type: 'olm.package', value: { packageName: 'etcd', version: '>=0.9.0' } },
    { type: 'olm.gvk', value: { group: 'a.example.com', kind: 'A', version: 'v2' } },
  ];
  const required = csv.replace(
    '    owned:',
    '    required: [{ name: gears.parts.example.com, kind: Gear, version: v1 }]\n    owned:',
  );

  const bundle = read({ ...bundleFiles({ dependencies }), 'manifests/csv.yaml': required });

  expect(bundle).toMatchObject({ package: 'widgets', csv: 'widgets.v1.0.0', hasDependencies: true });
  expect(bundle.properties).toEqual([
    { type: 'olm.package', value: { packageName: 'widgets', version: '1.0.0' } },
    { type: 'olm.gvk', value: { group: 'widgets.example.com', kind: 'Widget', version: 'v1' } },
    { type: 'olm.gvk.required', value: { group: 'parts.example.com', kind: 'Gear', version: 'v1' } },
    { type: 'olm.package.required', value: { packageName: 'etcd', versionRange: '>=0.9.0' } },
    { type: 'olm.gvk.required', value: { group: 'a.example.com', kind: 'A', version: 'v2' } },
  ]);
});

test.each([
  ['CRLF', { 'manifests/csv.yaml': csv.replaceAll('\n', '\r\n') }],
  ['a byte order mark', { 'manifests/csv.yaml': `\uFEFF${csv}` }],
  ['UTF-16', { 'manifests/csv.yaml': Buffer.from(`\uFEFF${csv}`, 'utf16le') }],
  ['empty documents', { 'manifests/csv.yaml': `# licence\n---\n---\n${csv}---\n` }],
  ['JSON', { 'manifests/csv.yaml': JSON.stringify(load(csv), undefined, '\t') }],
  [
    'files that hold no object',
    { 'manifests/README.md': '# Notes\n\n: [', 'manifests/.hidden.yaml': csv, 'manifests/old/csv.yaml': csv },
  ],
  [
    'annotations under another name',
    { 'metadata/annotations.yaml': undefined, 'metadata/a.yml': plain['metadata/annotations.yaml'] },
  ],
])('%s makes no difference', (_, change) => {
  expect(read({ ...plain, ...change })).toEqual(read(plain));
});

describe('a broken bundle is refused by file', () => {
  const levels = Array.from({ length: 9 }, (_, n) => `l${n + 1}: &l${n + 1} [${Array(10).fill(`*l${n}`).join(', ')}]`);
  test.each([
    [{ 'manifests/role.yaml': 'kind: Role\nrules:\n  - a\n - b\n' }, 'manifests/role.yaml line 4 is not valid YAML'],
    [{ 'manifests/csv.yaml': undefined }, 'must hold one ClusterServiceVersion, but holds none'],
    [{ 'manifests/copy.yaml': csv }, 'holds manifests/copy.yaml and manifests/csv.yaml'],
    [{ 'manifests/csv.yaml': `${csv}---\n${plain['manifests/crd.yaml']}` }, 'manifests/csv.yaml holds 2 documents'],
    [{ 'manifests/crd.yaml': undefined }, 'owns the CRD widgets.widgets.example.com, which manifests/ lacks'],
    [
      { 'manifests/csv.yaml': csv.replace('version: 1.0.0', 'version: v1') },
      'manifests/csv.yaml is not valid at spec.version',
    ],
    [{ 'manifests/csv.yaml': csv.replaceAll('supported: true', 'supported: false') }, 'supports no install mode'],
    [{ 'metadata/annotations.yaml': undefined }, 'metadata/annotations.yaml does not set'],
    [
      { 'manifests/bomb.yaml': ['l0: &l0 x', ...levels].join('\n') },
      'manifests/bomb.yaml cannot be read: its aliases expand too far',
    ],
  ])('%#', (change, message) => {
    expect(() => read({ ...plain, ...change })).toThrow(message);
  });
});

test('scalars mean what they mean to Kubernetes', () => {
  const text =
    'mode: 0644\nenabled: yes\nday: 2024-01-02\ntime: 12:30\npath: .\nbase: &base { a: 1 }\nmerged: { <<: *base }';
  expect(readDocuments('f', Buffer.from(text))).toEqual([
    { mode: 420, enabled: true, day: '2024-01-02', time: '12:30', path: '.', base: { a: 1 }, merged: { a: 1 } },
  ]);
});

test('a catalog holds the manifests while they fit in a ConfigMap, and else the digest', () => {
  const [small, large] = [690_000, 720_000].map((paddingBytes) => renderCatalog(read(bundleFiles({ paddingBytes }))));
  const entry = ({ content }) => JSON.parse(content.split('\n')[2]);

  expect([small.bundle.inline, entry(small).image]).toEqual([true, '']);
  expect(JSON.parse(atob(entry(small).properties.at(-1).value.data))).toEqual(load(csv));
  expect([large.bundle.inline, entry(large).image, large.content.length < 2000]).toEqual([false, IMAGE, true]);
});

test("names are valid for any package, and the Subscription's is operator-sdk's", () => {
  expect(serverName({ package: `3${'a'.repeat(28)}-${'b'.repeat(33)}`, image: IMAGE }, 'opm')).toMatch(
    /^pawl-3a{28}-[0-9a-f]{10}$/,
  );
  expect(subscriptionName('Foo.v1.2.3+build')).toBe('foo-v1-2-3-build-sub');
});
