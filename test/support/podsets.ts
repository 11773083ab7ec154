// PodSets of pods that only sleep, and a leading worker to keep them.
import { fileURLToPath } from 'node:url';
import { createNamespace } from './kube.ts';
import { installation } from './pawl.ts';
import { run } from './process.ts';
import { later, until } from './wait.ts';

export const CRD_FILE = fileURLToPath(new URL('../../deploy/podset-crd.yaml', import.meta.url));

export async function installPodSetCrd() {
  await run('kubectl', ['apply', '--server-side', '--force-conflicts', '-f', CRD_FILE]);
  await until('the CRD', async () => (await run('kubectl', ['get', 'podsets', '-o', 'name'])) !== undefined);
}

export function sleeper(name, { revision = '1', spec = {} } = {}) {
  const containers = [{ name: 'main', image: 'registry.lab/busybox:1' }];
  return {
    metadata: { name, annotations: { 'pawl.dev/revision': revision } },
    spec: { containers, terminationGracePeriodSeconds: 0, ...spec },
  };
}

export function podSet(pods) {
  return {
    apiVersion: 'pawl.dev/v1alpha1',
    kind: 'PodSet',
    metadata: { name: 'set' },
    spec: { selector: { matchLabels: { app: 'set' } }, pods },
  };
}

/** `start` adds a replica that stands for leader. */
export async function controlledNamespace() {
  await installPodSetCrd();
  const namespace = await createNamespace();
  later(() => namespace.delete('podsets', ''));
  const pawl = installation();
  const start = (...flags) =>
    pawl.replica([
      'server',
      '--dev',
      '--listen',
      '127.0.0.1:0',
      '-n',
      namespace.name,
      '--watch-namespace',
      namespace.name,
      ...flags,
    ]);
  return { namespace, start };
}
