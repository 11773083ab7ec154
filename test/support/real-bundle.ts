// Bundles of public projects, which are not in this repository. PAWL_REAL_BUNDLES names their folder.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { pushImage, SERVE } from './bundle.ts';

export const REAL_BUNDLES = process.env.PAWL_REAL_BUNDLES;

/** The lab cannot pull their operators. */
function withStandIn(text) {
  const csv = load(text);
  for (const { spec } of csv.spec.install.spec.deployments) {
    for (const container of spec.template.spec.containers) {
      for (const field of ['args', 'lifecycle', 'livenessProbe', 'startupProbe']) delete container[field];
      const readinessProbe = { tcpSocket: { port: 8081 }, periodSeconds: 1 };
      Object.assign(container, { image: 'registry.lab/busybox:1', command: ['sh', '-c', SERVE], readinessProbe });
    }
    spec.template.spec.terminationGracePeriodSeconds = 1;
  }
  return csv;
}

export async function pushRealBundle(folder) {
  const files = {};
  for (const part of ['manifests', 'metadata'])
    for (const name of readdirSync(join(REAL_BUNDLES, folder, part)))
      files[`${part}/${name}`] = readFileSync(join(REAL_BUNDLES, folder, part, name), 'utf8');
  const path = Object.keys(files).find((name) => /^kind: ClusterServiceVersion/m.test(files[name]));
  const csv = withStandIn(files[path]);
  const labels = load(files['metadata/annotations.yaml']).annotations;
  const key = 'operators.operatorframework.io.bundle.package.v1';
  const image = `registry.lab/real/${folder}:1`;
  await pushImage(image, { ...files, [path]: dump(csv) }, { labels: { [key]: labels[key] } });
  return { image, name: labels[key], csv: csv.metadata.name, crd: csv.spec.customresourcedefinitions.owned[0].name };
}
