import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { call } from './kube.ts';
import { start } from './process.ts';
import { until } from './wait.ts';

async function freePort() {
  const server = createServer();
  await once(server.listen(0), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/**
 * A second API server on the lab's etcd, which a test may restart without disturbing others. With another
 * `etcdPrefix` it is an empty cluster.
 */
export async function startApiServer({ etcdPrefix = '/registry' } = {}) {
  const lab = join(process.env.KUBECONFIG, '..');
  const port = await freePort();
  const server = `https://10.244.0.1:${port}`;
  const flags = Object.entries({
    'etcd-servers': 'http://127.0.0.1:2379',
    'etcd-prefix': etcdPrefix,
    'cert-dir': join(lab, 'certs'),
    'secure-port': port,
    'advertise-address': '10.244.0.1',
    'endpoint-reconciler-type': 'none',
    'service-cluster-ip-range': '10.96.0.0/16',
    'feature-gates': 'WatchList=false,APIServerIdentity=false',
    'authorization-mode': 'RBAC',
    'token-auth-file': join(lab, 'tokens.csv'),
    'service-account-key-file': join(lab, 'accounts.key'),
    'service-account-signing-key-file': join(lab, 'accounts.key'),
    'service-account-issuer': 'https://kubernetes.default.svc',
  }).map(([name, value]) => `--${name}=${value}`);

  let child = start('kube-apiserver', flags);
  await until('the second API server', () => call('GET', '/api/v1/namespaces/default', undefined, server), {
    intervalMs: 500,
  });
  return {
    server,
    kill: () => child.kill(),
    /** Returns at once, so that its clients see it start. */
    restart: async () => {
      await child.kill();
      child = start('kube-apiserver', flags);
    },
  };
}
