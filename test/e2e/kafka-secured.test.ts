import { expect, test } from '@jest/globals';
import { createAclsV3, deleteAclsV3 } from '@platformatic/kafka';
import { fileOf } from '../support/declared.ts';
import { entitiesOf, NO_USER, ownerDocument, topicDocument, userDocument } from '../support/entities.ts';
import { apiServer, call, kubeconfigFor } from '../support/kube.ts';
import { laptop } from '../support/laptop.ts';
import { asList, createSecured, PASSWORDS, podsOf } from '../support/layouts.ts';
import { installation } from '../support/pawl.ts';
import { run } from '../support/process.ts';
import { useKafka } from '../support/shared-kafka.ts';
import { historyOf, offerHistory } from '../support/temporal.ts';
import { later, until } from '../support/wait.ts';

const kafka = useKafka({ create: createSecured });
const CONTROLLERS = podsOf('kafka-controller', 3);
const SCRAM = ['--sasl-secret', 'scram', '--tls-ca-secret', 'ca'];
const plain = (user, key = user, prefix = '--') => [
  `${prefix}sasl-mechanism`,
  'PLAIN',
  `${prefix}sasl-username`,
  user,
  `${prefix}sasl-secret`,
  `passwords:${key}`,
];
const roll = (...args) => ['kafka', 'roll', ...args, '-n', kafka.namespace.name, '--settle', '0'];

test("[extended] with only a broker's SCRAM login, a release is rolled: controllers with the active one last, then brokers", async () => {
  const pawl = installation();
  const server = await pawl.serve();
  const active = await kafka.activeController();

  const { id, state } = await pawl.json(roll('kafka', '--all', '--max-parallel', '3', ...SCRAM));

  expect(state).toBe('SUCCEEDED');
  expect(kafka.deleted()).toEqual([...CONTROLLERS.filter((pod) => pod !== active), active, ...kafka.brokers]);
  expect(await kafka.misplacedLeaders()).toBe(0);
  const payloads = [...JSON.stringify(await historyOf(server, id)).matchAll(/"data":"([^"]+)"/g)].map(([, data]) =>
    atob(data),
  );
  expect(payloads.join()).toContain('"saslSecret":"scram"');
  expect(payloads.join() + server.stderr).not.toMatch(/s3cret|BEGIN/);
});

test('[extended] one name, a selector and each kind of credentials find the same cluster', async () => {
  const pawl = installation();
  await pawl.serve();
  const all = [...CONTROLLERS, ...kafka.brokers];

  for (const [args, pods] of [
    [['kafka-broker', ...plain('admin')], kafka.brokers],
    [['kafka-controller', '--tls-cert-secret', 'roller'], CONTROLLERS],
    [['kafka-controller', 'kafka-broker', '--container', 'kafka', '--port', '9092', ...SCRAM], all],
    [['-l', 'app=kafka', ...plain('admin'), ...plain('controller', 'controller', '--controller-')], all],
  ]) {
    const { plan, failure } = await pawl.json(roll(...args, '--all', '--dry-run'));
    const { clusterId, owners, blockers, pods: planned } = plan?.rollKafka ?? {};
    expect({
      args,
      failure,
      clusterId,
      blockers,
      owners: owners?.toSorted(),
      pods: planned?.map(({ name }) => name).toSorted(),
    }).toEqual({
      args,
      clusterId: 'cGF3bC1sYWItY2x1c3Rlcg',
      owners: ['statefulset/kafka-broker', 'statefulset/kafka-controller'],
      pods: pods.toSorted(),
    });
    expect(planned.map(({ name, nodeId }) => kafka.podOf(nodeId) === name)).not.toContain(false);
  }
});

test('[extended] without credentials, the error gives the flags that work', async () => {
  const pawl = installation();
  const { failure } = await pawl.json(roll('kafka', '--all', '--dry-run'));
  const [flags] = /--sasl-mechanism .* --sasl-secret [\w:-]+/.exec(failure.nextStep);
  expect(flags).toBe(plain('admin').join(' '));
  expect(await pawl.run(roll('kafka', '--all', '--dry-run', ...flags.split(' ')))).toExitWith(0);
});

test('[extended] wrong credentials and a wrong port each get their own message', async () => {
  const pawl = installation();
  const server = await pawl.serve();

  for (const [args, type, message] of [
    [plain('admin', 'narrow'), 'FORBIDDEN', 'port 9094: it rejects the login by PLAIN'],
    [
      [...plain('admin'), '--sasl-mechanism', 'SCRAM-SHA-256'],
      'FORBIDDEN',
      'it rejects the login by SCRAM-SHA-256, and also offers PLAIN: the mechanism, the user name or the password is wrong',
    ],
    [
      ['--sasl-secret', 'passwords:admin', '--sasl-username', 'scram', '--tls-ca-secret', 'ca'],
      'FORBIDDEN',
      'port 9092: it rejects the user name or password',
    ],
    [
      [...SCRAM, '--sasl-mechanism', 'SCRAM-SHA-256', '--port', '9092'],
      'FORBIDDEN',
      'it offers SASL SCRAM-SHA-512, not SCRAM-SHA-256',
    ],
    [['--port', '9094'], 'FORBIDDEN', 'it wants a SASL login'],
    [['--port', '9092', ...plain('admin')], 'FORBIDDEN', 'it speaks TLS'],
    [['--port', '7000', ...plain('admin')], 'FORBIDDEN', 'it does not use SASL'],
    [['--port', '9095', '--tls-cert-secret', 'impostor'], 'FORBIDDEN', 'it rejects the client certificate'],
    [['--sasl-secret', 'scram', '--tls-ca-secret', 'ca:other'], 'FORBIDDEN', 'its certificate is not accepted'],
    [[...SCRAM, '--tls-server-name', 'elsewhere'], 'FORBIDDEN', 'not for elsewhere'],
    [
      [...SCRAM, ...plain('controller', 'admin', '--controller-')],
      'FORBIDDEN',
      'port 9093: it rejects the user name or password',
    ],
    [plain('narrow'), 'FORBIDDEN', 'the credentials lack the ACL DescribeConfigs on the cluster'],
    [[...SCRAM, '--port', '9999'], 'UNREACHABLE', 'port 9999: nothing listens there'],
    [[...SCRAM, '--port', '9094'], 'UNREACHABLE', 'port 9094: it does not speak TLS'],
    [['--sasl-secret', 'passwords'], 'NOT_FOUND', 'the Secret passwords has no key password'],
    [['--tls-ca-secret', 'passwords:admin'], 'UNSUPPORTED', 'the CA is no PEM certificate'],
  ]) {
    const { failure } = await pawl.json(roll('kafka-broker', '--all').concat(args));
    expect({ args, ...failure }).toMatchObject({ args, type, message: expect.stringContaining(message) });
    expect(JSON.stringify(failure)).not.toContain('s3cret');
  }
  expect(kafka.deleted()).toEqual([]);
  for (const password of Object.values(PASSWORDS)) expect(server.stderr).not.toContain(password);
});

test('[extended] credentials that hide a topic block the roll, controllers too, and a rebalance, until they may describe it', async () => {
  const [CLUSTER, TOPIC, DESCRIBE, DESCRIBE_CONFIGS] = [4, 2, 8, 10];
  const allow = (resourceType, resourceName) => {
    const acl = {
      resourceType,
      resourceName,
      resourcePatternType: 3,
      principal: 'User:narrow',
      host: '*',
      permissionType: 3,
    };
    const acls = [DESCRIBE, DESCRIBE_CONFIGS].map((operation) => ({ ...acl, operation }));
    later(() => kafka.ask('kafka-broker-0', deleteAclsV3.api, acls));
    return kafka.ask('kafka-broker-0', createAclsV3.api, acls);
  };
  await allow(CLUSTER, 'kafka-cluster');
  const command = installation().start(roll('kafka', '--pod', 'kafka-controller-2,kafka-broker-0', ...plain('narrow')));

  await command.says(/waiting: restart kafka-controller-2.*the brokers store orders but do not list it/);
  expect(kafka.deleted()).toEqual([]);
  const rebalance = () =>
    installation().run([
      'kafka',
      'rebalance',
      'kafka',
      '-n',
      kafka.namespace.name,
      '--replicas',
      'orders=2',
      ...plain('narrow'),
    ]);
  expect((await rebalance()).stderr).toContain('the brokers store orders but do not list it');
  await allow(TOPIC, '*');

  expect(await command.ended).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('the credentials lack the ACL Alter on the cluster'),
  });
  expect(kafka.deleted()).toEqual(['kafka-controller-2', 'kafka-broker-0']);
  expect((await rebalance()).stderr).toContain('the credentials lack the ACL Alter on the cluster');
});

test('[extended] a frozen controller is noticed without its credentials, and a voter with no known pod blocks', async () => {
  const pawl = installation();
  await pawl.serve();
  const active = await kafka.activeController();
  const [candidate, victim] = CONTROLLERS.filter((pod) => pod !== active);
  const blockers = async (pod) =>
    (await pawl.json(roll('kafka', '--pod', pod, '--dry-run', ...SCRAM))).plan.rollKafka.blockers;

  const thaw = kafka.freeze(victim);
  expect(await blockers(candidate)).toEqual([
    expect.stringMatching(new RegExp(`^${victim} is silent.*would leave 1 of 3 controllers`)),
  ]);
  thaw();

  later(() => kafka.namespace.apply(asList(kafka.controllers)));
  await call('DELETE', `${kafka.namespace.path('statefulsets', 'kafka-controller')}?propagationPolicy=Orphan`);
  await until('the set to go', async () => !(await kafka.namespace.get('statefulsets', 'kafka-controller')));
  expect(await blockers('kafka-broker-0')).toEqual([
    'no known pod runs node 10, 11, 12, which votes or holds replicas',
  ]);
});

test('[extended] from a laptop, TLS works by port-forward; a wrong port and no way in at all are told apart', async () => {
  const { namespace } = kafka;
  const { command, pawl } = await laptop(4243);
  const { status } = await namespace.get('pods', 'kafka-broker-0');
  expect((await command('bash', '-c', `: >/dev/tcp/${status.podIP}/9092`)).stderr).toContain('unreachable');

  expect(await pawl(roll('kafka', '--pod', 'kafka-broker-1', ...SCRAM))).toExitWith(0);
  expect(kafka.deleted()).toEqual(['kafka-broker-1']);
  expect((await pawl(roll('kafka', '--all', '--port', '9999', ...SCRAM))).stderr).toContain(
    'port 9999: nothing listens there',
  );

  const kubectl = (...args) => run('kubectl', ['-n', namespace.name, 'create', ...args]);
  await kubectl('role', 'reader', '--verb=get,list', '--resource=pods,secrets,statefulsets,poddisruptionbudgets');
  await kubectl('rolebinding', 'reader', '--role=reader', `--serviceaccount=${namespace.name}:default`);
  const kubeconfig = kubeconfigFor(apiServer().server, {
    token: (await kubectl('token', 'default')).trim(),
    caFile: apiServer().caFile,
  });
  expect((await pawl(roll('kafka', '--all', '--kubeconfig', kubeconfig, ...SCRAM))).stderr).toMatch(
    /no route to the pod, and port-forwarding failed: .*403.*allow it pods\/portforward/,
  );
});

test("topics and users are applied alone to a cluster that pawl did not make, but never to pawl's or the brokers' login", async () => {
  const pawl = installation();
  const server = await pawl.serve();
  const live = entitiesOf(kafka);
  const where = ['-n', kafka.namespace.name, ...SCRAM];
  const apply = (...documents) => {
    for (const { metadata } of documents) metadata.labels['strimzi.io/cluster'] = 'kafka';
    return pawl.json(['kafka', 'apply', '-f', fileOf(documents), ...where]);
  };

  const applied = await apply(topicDocument('billing', { partitions: 2, replicas: 3 }), ownerDocument('billing'));

  expect(applied.failure).toBeUndefined();
  expect(await live.topic('billing')).toMatchObject({ partitions: 2 });
  expect(await live.user('billing')).toMatchObject({
    acls: ['billing 3', 'billing 3', 'billing 4'],
    hasPassword: true,
  });
  for (const name of ['scram', 'admin'])
    expect((await apply(userDocument(name, {}, { 'pawl.dev/adopt': 'true' }))).failure.message).toContain(
      'as which pawl or a broker connects',
    );

  const deletions = [
    await pawl.json(['kafka', 'delete-topic', 'kafka', 'billing', ...where]),
    await pawl.json(['kafka', 'delete-user', 'kafka', 'billing', ...where]),
  ];
  expect([await live.topic('billing'), await live.user('billing')]).toEqual([undefined, NO_USER]);
  await offerHistory(server, applied.id, 'apply-kafka-entities');
  await offerHistory(server, deletions[0].id, 'delete-topic');
  await offerHistory(server, deletions[1].id, 'delete-user');
});
