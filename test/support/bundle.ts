import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';
import { run, tempDir } from './process.ts';

const KEY = 'operators.operatorframework.io.bundle';
const MODES = ['OwnNamespace', 'SingleNamespace', 'MultiNamespace', 'AllNamespaces'];

/** The files of a bundle with one CRD, whose operator is a stand-in that only answers its readiness probe. */
export function bundleFiles({
  name = 'widgets',
  version = '1.0.0',
  modes = ['OwnNamespace', 'SingleNamespace'],
  operatorImage = 'registry.lab/busybox:1',
  dependencies = [],
  paddingBytes = 0,
} = {}) {
  const group = `${name}.example.com`;
  const container = {
    name: 'manager',
    image: operatorImage,
    command: ['httpd', '-f', '-p', '8081'],
    readinessProbe: { tcpSocket: { port: 8081 }, periodSeconds: 1 },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  };
  const pod = {
    containers: [container],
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
      customresourcedefinitions: { owned: [{ name: `widgets.${group}`, kind: 'Widget', version: 'v1' }] },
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
  const schema = { openAPIV3Schema: { type: 'object', description: 'A widget. '.repeat(1 + paddingBytes / 10) } };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  };
  return {
    'manifests/csv.yaml': dump(csv),
    'manifests/crd.yaml': dump(crd),
    'metadata/annotations.yaml': dump({ annotations: bundleLabels(name) }),
    ...(dependencies.length > 0 && { 'metadata/dependencies.yaml': dump({ dependencies }) }),
  };
}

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

/** Pushes a bundle to the lab's registry. By default its package is new, so that tests share no CRD. */
export async function pushBundle({
  name = `op-${randomBytes(3).toString('hex')}`,
  version = '1.0.0',
  ...options
} = {}) {
  const root = writeFiles(bundleFiles({ name, version, ...options }));
  const image = `registry.lab/${name}-bundle:v${version}`;
  const labels = Object.entries(bundleLabels(name)).flatMap((label) => ['--label', label.join('=')]);
  await run('tar', ['-cf', join(root, 'layer.tar'), '-C', root, 'manifests', 'metadata']);
  await run('crane', ['append', '--oci-empty-base', '--new_layer', join(root, 'layer.tar'), '--new_tag', image]);
  await run('crane', [
    'mutate',
    '--set-platform',
    `linux/${process.arch === 'x64' ? 'amd64' : process.arch}`,
    ...labels,
    image,
  ]);
  return { name, image, csv: `${name}.v${version}` };
}
