import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { expect, test } from '@jest/globals';
import { ConfigMap, Namespace, Service } from '../../src/clients/kube/apis/core-v1.ts';
import { OperatorGroup } from '../../src/clients/kube/apis/operators-v1.ts';
import { Clientset } from '../../src/clients/kube/clientset.ts';
import { loadContext } from '../../src/clients/kube/kubeconfig.ts';
import { apiServer, call, createNamespace } from '../support/kube.ts';
import { writeKubeconfig } from '../support/kubeconfig.ts';
import { startProxy } from '../support/proxy.ts';
import { later, until } from '../support/wait.ts';

const connect = (kubeconfig = process.env.KUBECONFIG, options = {}) =>
  new Clientset(loadContext([kubeconfig]), options);

test('creates, reads, patches, applies and deletes, and a watch sees each change', async () => {
  const namespace = await createNamespace();
  const maps = connect().resource(ConfigMap, namespace.name);
  const labelSelector = 'watched';
  const metadata = { name: 'one', labels: { watched: 'yes' } };
  const { resourceVersion } = await maps.list({ labelSelector });

  const created = await maps.create({ metadata, data: { a: '1' } });
  await maps.patch('one', { data: { b: '2' } });
  await maps.patch('one', [{ op: 'remove', path: '/data/a' }]);
  await maps.apply({ metadata, data: { b: '3' } });
  await expect(maps.update(created)).rejects.toMatchObject({ status: 409 });
  await expect(maps.delete('one', { preconditions: { uid: 'another' } })).rejects.toMatchObject({ status: 409 });
  expect((await maps.list({ labelSelector })).items).toMatchObject([
    { apiVersion: 'v1', kind: 'ConfigMap', data: { b: '3' } },
  ]);
  expect([await maps.delete('one'), await maps.delete('one'), await maps.get('one')]).toEqual([true, false, undefined]);

  const seen = [];
  const stop = new AbortController();
  for await (const { type, object } of maps.watch({ labelSelector, resourceVersion }, stop.signal)) {
    seen.push([type, object.data]);
    if (type === 'DELETED') stop.abort();
  }
  expect(seen).toEqual([
    ['ADDED', { a: '1' }],
    ['MODIFIED', { a: '1', b: '2' }],
    ['MODIFIED', { b: '2' }],
    ['MODIFIED', { b: '3' }],
    ['DELETED', { b: '3' }],
  ]);
});

test('fields that the schemas do not name survive a round trip', async () => {
  const namespace = await createNamespace();
  const spec = { ports: [{ port: 80, appProtocol: 'h2c' }], sessionAffinity: 'ClientIP' };
  const original = await namespace.create('services', { metadata: { name: 'web', finalizers: [] }, spec });
  const services = connect().resource(Service, namespace.name);

  await services.update(await services.get('web'));

  expect(await namespace.get('services', 'web')).toEqual(original);
});

test('discovery picks the preferred version that is served', async () => {
  const hiding = async (pattern) =>
    connect((await startProxy(({ path }) => (pattern.test(path) ? { status: 404, body: '' } : undefined))).kubeconfig);

  expect((await connect().discover(OperatorGroup)).apiVersion).toBe('operators.coreos.com/v1');
  expect((await (await hiding(/coreos.com\/v1$/)).discover(OperatorGroup)).apiVersion).toBe(
    'operators.coreos.com/v1alpha2',
  );
  expect(await (await hiding(/coreos.com/)).discover(OperatorGroup)).toBeUndefined();
});

test('requests beyond the burst wait their turn, and a 429 is retried', async () => {
  let requests = 0;
  const proxy = await startProxy(() =>
    ++requests === 1 ? { status: 429, body: '', headers: { 'retry-after': '1' } } : undefined,
  );
  const namespaces = connect(proxy.kubeconfig, { burst: 2, requestsPerSecond: 4 }).resource(Namespace);
  expect(await namespaces.get('default')).toMatchObject({ metadata: { name: 'default' } });
  expect(requests).toBe(2);

  const started = performance.now();
  await Promise.all(Array.from({ length: 10 }, () => namespaces.get('default')));

  // A lower bound only, which a slow machine cannot break.
  expect(performance.now() - started).toBeGreaterThan(1900);
});

test('a tokenFile or an exec plugin acts as the groups that the kubeconfig names, and a large answer comes in gzip', async () => {
  const namespace = await createNamespace();
  const data = { text: 'a'.repeat(300_000) };
  await namespace.create('configmaps', { metadata: { name: 'large' }, data });
  const rbac = `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace.name}`;
  const metadata = { name: 'readers' };
  await call('POST', `${rbac}/roles`, {
    metadata,
    rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get'] }],
  });
  await call('POST', `${rbac}/rolebindings`, {
    metadata,
    roleRef: { kind: 'Role', ...metadata },
    subjects: [{ kind: 'Group', ...metadata }],
  });
  const zipped = [];
  // HTTP/1.1 gives the headers as a list, and HTTP/2 as an object.
  const note = ({ response }) => zipped.push(Object.values(response.headers).map(String).includes('gzip'));
  subscribe('undici:request:headers', note);
  later(() => unsubscribe('undici:request:headers', note));

  // The plugin's first token is one that the cluster does not know.
  const plugin = `#!/bin/sh
    [ -e "$0.ran" ] && token=lab-admin || token=stale; touch "$0.ran"
    echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"'$token'"}}'`;
  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: './plugin', interactiveMode: 'Never' };
  const { server, caFile } = apiServer();
  const mapsAs = (user) =>
    connect(
      writeKubeconfig({ server, 'certificate-authority': caFile }, user, { plugin, token: 'lab-admin\n' }),
    ).resource(ConfigMap, namespace.name);
  const jane = { as: 'jane', 'as-groups': ['others', 'readers'] };

  await until('the role to apply', () => mapsAs({ tokenFile: 'token', ...jane }).get('large'), { timeoutMs: 30_000 });
  for (const user of [{ tokenFile: 'token', ...jane }, { exec, ...jane }, { exec }]) {
    expect((await mapsAs(user).get('large')).data).toEqual(data);
    expect(zipped.at(-1)).toBe(true);
  }
  await expect(mapsAs({ exec, ...jane }).delete('large')).rejects.toThrow('User "jane" cannot delete');
});
