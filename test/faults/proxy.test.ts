import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { load } from 'js-yaml';
import { createNamespace, send } from '../support/kube.ts';
import { startProxy } from '../support/proxy.ts';

test('of several deletes of one object that are sent together, the proxy counts one as effective', async () => {
  const [namespace, proxy] = await Promise.all([createNamespace(), startProxy()]);
  const { server } = load(readFileSync(proxy.kubeconfig, 'utf8')).clusters[0].cluster;
  // While a finalizer holds the object, Kubernetes answers every delete with 200.
  await namespace.create('configmaps', { metadata: { name: 'held', finalizers: ['pawl.dev/test'] } });

  await Promise.all([1, 2, 3].map(() => send('DELETE', namespace.path('configmaps', 'held'), { server })));

  await namespace.patch('configmaps', 'held', { metadata: { finalizers: null } });
  expect(proxy.writes).toMatchObject([true, false, false].map((effective) => ({ status: 200, effective })));
});
