import { describe, expect } from '@jest/globals';
import { useScenarios } from '../support/olm.ts';
import { pushRealBundle, REAL_BUNDLES } from '../support/real-bundle.ts';
import { until } from '../support/wait.ts';

(REAL_BUNDLES ? describe : describe.skip)('real bundles', () => {
  const scenario = useScenarios();

  for (const folders of [
    ['argocd-0.17.0', 'argocd-0.18.0'],
    ['limitador-0.17.0', 'limitador-0.17.1'],
    ['oadp'],
    ['ibm-odlm'],
    ['node-healthcheck'],
  ]) {
    scenario(`${folders.join(', then ')}, and a cleanup`, async (t) => {
      const bundles = await Promise.all(folders.map(pushRealBundle));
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
    const { message } = await t.failure(t.install(await pushRealBundle('kuadrant')));

    for (const name of ['authorino-operator', 'limitador-operator', 'dns-operator']) expect(message).toContain(name);
  });
});
