// Bundles of public projects, which are not in this repository. PAWL_REAL_BUNDLES names their folder.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from '@jest/globals';
import { dump, load } from 'js-yaml';
import { pushImage, SERVE } from '../support/bundle.ts';
import { useScenarios } from '../support/olm.ts';
import { until } from '../support/wait.ts';

const root = process.env.PAWL_REAL_BUNDLES;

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

async function push(folder) {
  const files = {};
  for (const part of ['manifests', 'metadata'])
    for (const name of readdirSync(join(root, folder, part)))
      files[`${part}/${name}`] = readFileSync(join(root, folder, part, name), 'utf8');
  const path = Object.keys(files).find((name) => /^kind: ClusterServiceVersion/m.test(files[name]));
  const csv = withStandIn(files[path]);
  const labels = load(files['metadata/annotations.yaml']).annotations;
  const key = 'operators.operatorframework.io.bundle.package.v1';
  const image = `registry.lab/real/${folder}:1`;
  await pushImage(image, { ...files, [path]: dump(csv) }, { labels: { [key]: labels[key] } });
  return { image, name: labels[key], csv: csv.metadata.name };
}

(root ? describe : describe.skip)('real bundles', () => {
  const scenario = useScenarios();

  for (const folders of [
    ['argocd-0.17.0', 'argocd-0.18.0'],
    ['limitador-0.17.0', 'limitador-0.17.1'],
    ['oadp'],
    ['ibm-odlm'],
    ['node-healthcheck'],
  ]) {
    scenario(`${folders.join(', then ')}, and a cleanup`, async (t) => {
      const bundles = await Promise.all(folders.map(push));
      try {
        for (const bundle of bundles) {
          await t.ok(bundle === bundles[0] ? t.install(bundle) : t.upgrade(bundle));
          // OLM installs an operator with webhooks once more, some seconds after it has removed the predecessor.
          await until('the CSV', async () => (await t.phases())[bundle.csv] === 'Succeeded', { intervalMs: 1000 });
          expect(Object.keys(await t.phases())).toEqual([bundle.csv]);
        }
      } finally {
        // Their CRDs and webhooks would outlive the namespace.
        await t.ok(t.cleanup(bundles[0].name));
      }
      await t.emptied();
    });
  }

  scenario('kuadrant fails, naming its three missing dependencies', async (t) => {
    const { message } = await t.failure(t.install(await push('kuadrant')));

    for (const name of ['authorino-operator', 'limitador-operator', 'dns-operator']) expect(message).toContain(name);
  });
});
