import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';
import { run, tempDir } from './process.ts';

const KEY = 'operators.operatorframework.io.bundle';
const MODES = ['OwnNamespace', 'SingleNamespace', 'MultiNamespace', 'AllNamespaces'];

/** A stand-in operator, which only answers its readiness probe. */
export const SERVE = 'exec httpd -f -p 8081';

/**
 * The files of a bundle with one CRD. Its operator runs `script`, and keeps /state across restarts. The last of
 * `crdVersions` is stored, and `fields` has the properties of those that lack the usual ones. `requires` names packages whose CRD it needs.
 */
export function bundleFiles({
  name = 'widgets',
  version = '1.0.0',
  modes = ['OwnNamespace', 'SingleNamespace'],
  operatorImage = 'registry.lab/busybox:1',
  script = SERVE,
  probe = true,
  restricted = true,
  mayRead = [],
  dependencies = [],
  requires = [],
  crdVersions = ['v1'],
  fields = {},
  paddingBytes = 0,
  edit = (_csv) => {},
  files = {},
} = {}) {
  const group = `${name}.example.com`;
  const container = {
    name: 'manager',
    image: operatorImage,
    command: ['sh', '-c', script],
    env: [{ name: 'VERSION', value: version }],
    volumeMounts: [{ name: 'state', mountPath: '/state' }],
    ...(probe && { readinessProbe: { tcpSocket: { port: 8081 }, periodSeconds: 1 } }),
    ...(restricted && { securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } } }),
  };
  const pod = {
    containers: [container],
    volumes: [{ name: 'state', emptyDir: {} }],
    terminationGracePeriodSeconds: 1,
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
  };
  const labels = { app: name };
  const csv = {
    apiVersion: 'operators.coreos.com/v1alpha1',
    kind: 'ClusterServiceVersion',
    metadata: { name: `${name}.v${version}` },
    spec: {
      displayName: name,
      version,
      installModes: MODES.map((type) => ({ type, supported: modes.includes(type) })),
      customresourcedefinitions: {
        owned: crdVersions.map((each) => ({ name: crdOf(name), kind: 'Widget', version: each })),
        required: requires.map((other) => ({ name: crdOf(other), kind: 'Widget', version: 'v1' })),
      },
      install: {
        strategy: 'deployment',
        spec: {
          deployments: [
            { name, spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } } },
          ],
        },
      },
    },
  };
  if (mayRead.length > 0) {
    const permissions = [
      { serviceAccountName: name, rules: [{ apiGroups: [''], resources: mayRead, verbs: ['get'] }] },
    ];
    Object.assign(csv.spec.install.spec, { permissions });
    Object.assign(pod, { serviceAccountName: name });
  }
  edit(csv);
  const description = 'A widget. '.repeat(1 + paddingBytes / 10);
  const schemaOf = (each) => ({
    openAPIV3Schema: { type: 'object', description, properties: fields[each] ?? { colour: { type: 'string' } } },
  });
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: crdOf(name) },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: crdVersions.map((each) => ({
        name: each,
        served: true,
        storage: each === crdVersions.at(-1),
        schema: schemaOf(each),
      })),
    },
  };
  return {
    'manifests/csv.yaml': dump(csv),
    'manifests/crd.yaml': dump(crd, { noRefs: true }),
    'metadata/annotations.yaml': dump({ annotations: bundleLabels(name) }),
    ...(dependencies.length > 0 && { 'metadata/dependencies.yaml': dump({ dependencies }) }),
    ...files,
  };
}

export const crdOf = (name) => `widgets.${name}.example.com`;
export const newPackageName = () => `op-${randomBytes(3).toString('hex')}`;
export const needs = (packageName) => ({ type: 'olm.package', value: { packageName, version: '>=1.0.0' } });

export function bundleLabels(name) {
  return {
    [`${KEY}.mediatype.v1`]: 'registry+v1',
    [`${KEY}.manifests.v1`]: 'manifests/',
    [`${KEY}.metadata.v1`]: 'metadata/',
    [`${KEY}.package.v1`]: name,
    [`${KEY}.channels.v1`]: 'stable',
  };
}

export function writeFiles(files) {
  const root = tempDir();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

/** Pushes the files as one layer, on `base` if there is one. `flags` are those of `crane mutate`. */
export async function pushImage(image, files, { base, labels = {}, flags = [] } = {}) {
  const root = writeFiles(files);
  const layer = join(tempDir(), 'layer.tar');
  const platform = `linux/${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const labelFlags = Object.entries(labels).flatMap((label) => ['--label', label.join('=')]);
  await run('tar', ['-cf', layer, '--mode', '755', '-C', root, ...readdirSync(root)]);
  await run('crane', [
    'append',
    base ? `--base=${base}` : '--oci-empty-base',
    '--new_layer',
    layer,
    '--new_tag',
    image,
  ]);
  await run('crane', ['mutate', '--set-platform', platform, ...labelFlags, ...flags, image]);
}

/** Pushes a bundle to the lab's registry. By default its package is new, so that tests share no CRD. */
export async function pushBundle({
  name = newPackageName(),
  version = '1.0.0',
  image = `registry.lab/${name}-bundle:v${version}`,
  ...options
} = {}) {
  await pushImage(image, bundleFiles({ name, version, ...options }), { labels: bundleLabels(name) });
  return { name, version, image, csv: `${name}.v${version}` };
}

/** Pushes an index that OLM can run, with the bundles of one package in the channel "stable", oldest first. */
export async function pushIndex(bundles, { hasOpm = true } = {}) {
  const [{ name }] = bundles;
  const entries = bundles.map(({ csv }, index) => ({ name: csv, replaces: bundles[index - 1]?.csv }));
  const blobs = [
    { schema: 'olm.package', name, defaultChannel: 'stable' },
    { schema: 'olm.channel', package: name, name: 'stable', entries },
    ...bundles.map(({ csv, version, image }) => ({
      schema: 'olm.bundle',
      package: name,
      name: csv,
      image,
      properties: [
        { type: 'olm.package', value: { packageName: name, version } },
        { type: 'olm.gvk', value: { group: `${name}.example.com`, kind: 'Widget', version: 'v1' } },
      ],
    })),
  ];
  const files = {
    'configs/catalog.json': blobs.map((blob) => JSON.stringify(blob)).join('\n'),
  };
  const image = `registry.lab/${name}-index:${bundles.length}`;
  const served = { base: 'registry.lab/opm:latest', flags: ['--cmd', 'serve,/configs'] };
  const bare = { labels: { 'operators.operatorframework.io.index.configs.v1': '/configs' } };
  await pushImage(image, files, hasOpm ? served : bare);
  return image;
}

export async function replaceLabels(image, labels) {
  const config = JSON.parse(await run('crane', ['config', image]));
  config.config.Labels = labels;
  await run('crane', ['edit', 'config', image], { input: JSON.stringify(config) });
}
