import { describe, expect, test } from '@jest/globals';
import { load } from 'js-yaml';
import { readBundle } from '../../src/olm/bundle.ts';
import { renderCatalog, serverName, summarise } from '../../src/olm/catalog.ts';
import { subscriptionName } from '../../src/olm/names.ts';
import { readDocuments } from '../../src/olm/yaml.ts';
import { bundleFiles } from '../support/bundle.ts';

const DIGEST = `sha256:${'0'.repeat(64)}`;
const IMAGE = `example.com/widgets@${DIGEST}`;
const plain = bundleFiles();
const csv = plain['manifests/csv.yaml'];
const read = (files) =>
  readBundle(
    { digest: DIGEST, image: IMAGE, source: 'example.com/widgets:v1' },
    new Map(Object.entries(files).flatMap(([path, text]) => (text === undefined ? [] : [[path, Buffer.from(text)]]))),
  );

test('a bundle states what it provides and requires', () => {
  const dependencies = [
    { type: 'olm.package', value: { packageName: 'etcd', version: '>=0.9.0' } },
    { type: 'olm.gvk', value: { group: 'a.example.com', kind: 'A', version: 'v2' } },
  ];
  const edit = ({ spec }) =>
    (spec.customresourcedefinitions.required = [{ name: 'gears.parts.example.com', kind: 'Gear', version: 'v1' }]);

  const bundle = read(bundleFiles({ dependencies, edit }));

  expect(bundle).toMatchObject({ package: 'widgets', csv: 'widgets.v1.0.0' });
  expect(bundle.requires.map(({ text }) => text)).toEqual([
    'etcd >=0.9.0',
    'the API parts.example.com/v1 Gear',
    'the API a.example.com/v2 A',
  ]);
  expect(bundle.properties).toEqual([
    { type: 'olm.package', value: { packageName: 'widgets', version: '1.0.0' } },
    { type: 'olm.gvk', value: { group: 'widgets.example.com', kind: 'Widget', version: 'v1' } },
    { type: 'olm.gvk.required', value: { group: 'parts.example.com', kind: 'Gear', version: 'v1' } },
    { type: 'olm.package.required', value: { packageName: 'etcd', versionRange: '>=0.9.0' } },
    { type: 'olm.gvk.required', value: { group: 'a.example.com', kind: 'A', version: 'v2' } },
  ]);
});

const everyFile = (change) => Object.fromEntries(Object.entries(plain).map(([path, text]) => [path, change(text)]));
const renamed = (extension, change = (text) => text) =>
  Object.fromEntries(
    Object.entries(plain).flatMap(([path, text]) => [
      [path, undefined],
      [path.replace('.yaml', extension), change(text)],
    ]),
  );

test.each([
  ['CRLF', everyFile((text) => text.replaceAll('\n', '\r\n'))],
  ['a byte order mark', everyFile((text) => `\uFEFF${text}`)],
  ['UTF-16', everyFile((text) => Buffer.from(`\uFEFF${text}`, 'utf16le'))],
  ['a leading ---', everyFile((text) => `---\n${text}`)],
  ['a byte order mark, --- and CRLF', everyFile((text) => `\uFEFF---\n${text}`.replaceAll('\n', '\r\n'))],
  ['empty documents', everyFile((text) => `# licence\n---\n---\n${text}---\n`)],
  ['JSON', renamed('.json', (text) => JSON.stringify(load(text), undefined, '\t'))],
  ['JSON on one line', renamed('.yaml', (text) => JSON.stringify(load(text)))],
  ['.yml', renamed('.yml')],
  ['no extension', renamed('')],
  [
    'files that hold no object',
    {
      'manifests/README.md': '# Notes\n\n: [',
      'manifests/NOTES': 'One\n---\nTwo: 2\n',
      'manifests/.hidden.yaml': csv,
      'manifests/old/csv.yaml': csv,
    },
  ],
  [
    'annotations under another name',
    { 'metadata/annotations.yaml': undefined, 'metadata/a.yml': plain['metadata/annotations.yaml'] },
  ],
])('%s makes no difference', (_, change) => {
  expect(read({ ...plain, ...change })).toEqual(read(plain));
});

test.each(['4.10', '007', '0x1F', '1e3', 'true', 'no', '2024-01-02', '12345678901234567890', ''])(
  'an unquoted "%s" in annotations and labels is that text',
  (text) => {
    const withValue = (value) => ({
      ...plain,
      'manifests/csv.yaml': csv
        .replace('metadata:\n', `metadata:\n  annotations:\n    release: ${value}\n`)
        .replace(/^( +)matchLabels:.*\n/m, `$&$1  release: ${value}\n`),
      'metadata/annotations.yaml': `${plain['metadata/annotations.yaml']}  com.redhat.openshift.versions: ${value}\n`,
    });

    const bundle = read(withValue(text));

    expect(bundle).toEqual(read(withValue(`"${text}"`)));
    const { metadata, spec } = bundle.objects.find(({ kind }) => kind === 'ClusterServiceVersion');
    expect(metadata.annotations.release).toBe(text);
    expect(spec.install.spec.deployments[0].spec.selector.matchLabels.release).toBe(text);
  },
);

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
      'manifests/bomb.yaml cannot be read: with it, the input holds far more than a cluster can take',
    ],
    [
      { 'manifests/bomb': `a: &a ${'x'.repeat(1 << 20)}\nb: [${'*a,'.repeat(100)}]` },
      'manifests/bomb cannot be read: with it, the input holds far more',
    ],
    [{ 'manifests/long.yaml': Buffer.alloc(17 << 20, 'a') }, 'manifests/long.yaml cannot be read: it is far larger'],
    [{ 'manifests/loop.yaml': 'a: &a [*a]' }, 'manifests/loop.yaml cannot be read: an alias in it refers to itself'],
    [{ 'manifests/dense.json': `[${'0,'.repeat(400_000)}0]` }, 'manifests/dense.json cannot be read: it is far larger'],
    [{ 'manifests/role.json': '{\r\n"kind": "Role"\r\n"rules": []}' }, 'manifests/role.json line 3 is not valid YAML'],
    [
      { 'metadata/dependencies.yml': 'dependencies:\n\t- type: a' },
      'metadata/dependencies.yml line 2 is not valid YAML',
    ],
    [
      { 'manifests/role.yaml': Buffer.from('kind: Role\n# caf\xe9\n', 'latin1') },
      'manifests/role.yaml cannot be read: The encoded data was not valid for encoding utf-8',
    ],
    [{ 'manifests/role.yaml': 'apiVersion: v1\nKind: Role' }, 'manifests/role.yaml is not valid at kind'],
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
  const [small, large] = [690_000, 720_000].map((paddingBytes) => {
    const whole = read(bundleFiles({ paddingBytes }));
    const bundle = summarise(whole);
    return { bundle, content: renderCatalog(whole, { bundle, channel: 'stable' }) };
  });
  const entry = ({ content }) => JSON.parse(content.split('\n')[2]);

  expect([small.bundle.inline, entry(small).image]).toEqual([true, '']);
  expect(JSON.parse(atob(entry(small).properties.at(-1).value.data))).toEqual(load(csv));
  expect([large.bundle.inline, entry(large).image, large.content.length < 2000]).toEqual([false, IMAGE, true]);
});

test("names are valid for any package, and the Subscription's is operator-sdk's", () => {
  expect(
    serverName({ bundle: { package: `3${'a'.repeat(28)}-${'b'.repeat(33)}`, image: IMAGE }, serving: {} }),
  ).toMatch(/^pawl-3a{28}-[0-9a-f]{10}$/);
  expect(subscriptionName('Foo.v1.2.3+build')).toBe('foo-v1-2-3-build-sub');
});

test.each([
  [
    'metadata/properties.yaml',
    { files: { 'metadata/properties.yaml': 'properties:\n- type: olm.maxOpenShiftVersion\n  value: 4.20\n' } },
  ],
  [
    "the CSV's annotation",
    {
      edit: ({ metadata }) =>
        (metadata.annotations = { 'olm.properties': '[{"type": "olm.maxOpenShiftVersion", "value": 4.20}]' }),
    },
  ],
])('an unquoted olm.maxOpenShiftVersion in %s keeps its zero', (_, options) => {
  expect(read(bundleFiles(options)).properties).toContainEqual({ type: 'olm.maxOpenShiftVersion', value: '4.20' });
});
