import { beforeAll, expect, test } from '@jest/globals';
import { startApiServer } from '../support/api-server.ts';
import { pushBundle } from '../support/bundle.ts';
import { apiServer, createNamespace, kubeconfigFor } from '../support/kube.ts';
import { installation } from '../support/pawl.ts';
import { run, tempDir } from '../support/process.ts';
import { startProxy } from '../support/proxy.ts';
import { offerHistory } from '../support/temporal.ts';
import { until } from '../support/wait.ts';

let image;
beforeAll(async () => {
  ({ image } = await pushBundle());
});

/** Runs a command that must fail without a write, and returns its one message. */
async function refusal(args) {
  const proxy = await startProxy();
  const { code, stdout, stderr } = await installation({ KUBECONFIG: proxy.kubeconfig }).run(args);
  const messages = stderr.split('\n').filter((line) => line && !/^(Operation |\d\d:\d\d:\d\d )/.test(line));
  expect({ code, stdout, writes: proxy.writes, messages: messages.length }).toEqual({
    code: 1,
    stdout: '',
    writes: [],
    messages: 1,
  });
  return messages[0];
}

test.each([
  [
    'a missing namespace, in an install',
    () => ['run', 'bundle', image, '-n', 'nowhere'],
    /^Failed to run bundle: namespace nowhere does not exist/,
  ],
  [
    'a missing namespace, in a roll',
    () => ['kafka', 'roll', 'kafka', '--all', '-n', 'nowhere'],
    /namespace nowhere does not exist/,
  ],
  [
    'an image that is not a bundle',
    () => ['run', 'bundle', 'registry.lab/kafka:4.3.1'],
    /registry.lab\/kafka:4.3.1 is not an operator bundle/,
  ],
  ['an image that does not exist', () => ['run', 'bundle', 'registry.lab/busybox:404'], /has no image busybox:404/],
  [
    'an unsupported install mode',
    () => ['run', 'bundle', image, '--install-mode', 'AllNamespaces'],
    /supports only OwnNamespace, SingleNamespace/,
  ],
  ['an unknown StatefulSet', () => ['kafka', 'roll', 'kafak', '--all'], /no StatefulSet kafak in namespace default/],
])('[extended] %s', async (_, args, message) => {
  expect(await refusal(args())).toMatch(message);
});

test('[extended] two OperatorGroups, for which OLM itself gives no condition', async () => {
  const namespace = await createNamespace();
  for (const name of ['one', 'two']) {
    await namespace.create('operatorgroups', {
      apiVersion: 'operators.coreos.com/v1',
      kind: 'OperatorGroup',
      metadata: { name },
    });
  }
  expect(await refusal(['run', 'bundle', image, '-n', namespace.name])).toContain('2 OperatorGroups (one, two)');
});

test('[extended] a StatefulSet that is not Kafka', async () => {
  const namespace = await createNamespace();
  const labels = { app: 'web' };
  const containers = [{ name: 'web', image: 'registry.lab/busybox:1' }];
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
  await namespace.create('statefulsets', { metadata: { name: 'web' }, spec });
  await until('the pod', async () => (await namespace.get('statefulsets', 'web')).status.readyReplicas);

  expect(await refusal(['kafka', 'roll', 'web', '--all', '-n', namespace.name])).toMatch(
    /no pod of web answers as a Kafka node.*9092: nothing listens there/,
  );
});

test('[extended] credentials that the cluster rejects', async () => {
  const { server, caFile } = apiServer();
  const pawl = installation();
  const replica = await pawl.serve([
    '--no-leader-election',
    '--kubeconfig',
    kubeconfigFor(server, { token: 'hunter2', caFile }),
  ]);

  const { id, failure } = await pawl.json(['kafka', 'roll', 'kafka', '--all']);

  expect(failure).toMatchObject({
    type: 'FORBIDDEN',
    message: expect.stringContaining("rejects the kubeconfig's credentials"),
  });
  expect(replica.stderr).not.toContain('hunter2');
  await offerHistory(replica, id, 'roll-kafka-failed');
});

test('[extended] a cluster without OLM', async () => {
  const { server } = await startApiServer({ etcdPrefix: tempDir() });
  const kubeconfig = kubeconfigFor(server, { caFile: apiServer().caFile });
  const kubectl = (...args) => run('kubectl', ['--kubeconfig', kubeconfig, ...args]);

  const { code, stderr } = await installation().run(['run', 'bundle', image, '--kubeconfig', kubeconfig]);

  expect(code).toBe(1);
  expect(stderr).toMatch(/Failed to run bundle: OLM is not installed.*\n$/);
  expect(await kubectl('get', 'leases,configmaps,deployments', '-o', 'name')).toBe('');
});
