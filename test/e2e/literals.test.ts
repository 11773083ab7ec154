// Secrets under names that nobody could guess. At the end, the histories and all output are searched for them.
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { describeConfigsV4 } from '@platformatic/kafka';
import { dump } from 'js-yaml';
import { isReserved } from '../../src/kafka/declared/options.ts';
import { PUBLIC_OPTIONS } from '../../src/kafka/declared/public-options.ts';
import { pushBundle, writeFiles } from '../support/bundle.ts';
import { documentsOf, fileOf, namespaceWithStorage, shopIn } from '../support/declared.ts';
import { call, createNamespace } from '../support/kube.ts';
import { crdPath, olmIn, PATIENT, STUCK } from '../support/olm.ts';
import { installation } from '../support/pawl.ts';
import { cleanUp, later, until } from '../support/wait.ts';
import { windowIn } from '../support/window.ts';

// Jest runs no afterEach for concurrent tests.
afterAll(cleanUp, 120_000);

const variables = (mark) => [
  { name: 'DB_PASS', value: `db-${mark}` },
  { name: 'HEADERS', value: `Authorization: Bearer ${mark}.header` },
  { name: 'HOOK', value: `https://example.com/hook?token=${mark}&a="b"` },
];

/** Has the cluster refuse the namespace's pods with that container, and quote their variables as it does. */
async function refuseAndQuote({ name }, container) {
  const create = async (plural, spec) => {
    const path = `/apis/admissionregistration.k8s.io/v1/${plural}`;
    await call('POST', path, { metadata: { name }, spec });
    later(() => call('DELETE', `${path}/${name}`));
  };
  const messageExpression = "'not with ' + object.spec.containers[0].env.map(e, e.value).join(' or ')";
  await create('validatingadmissionpolicies', {
    matchConstraints: {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
    },
    validations: [{ expression: `object.spec.containers[0].name != '${container}'`, messageExpression }],
  });
  await create('validatingadmissionpolicybindings', { policyName: name, validationActions: ['Deny'] });
}

function documentsWith(mark) {
  const documents = documentsOf(1);
  const { kafka } = documents.kafka.spec;
  kafka.config = { 'basic.auth.user.info': `me:${mark}`, 'log.retention.ms': mark === 's3cret' ? 86_400_000 : -1 };
  kafka.jvmOptions = { javaSystemProperties: [{ name: 'login', value: `jvm-${mark}` }] };
  kafka.template = {
    pod: { metadata: { annotations: { note: `note-${mark}` } } },
    kafkaContainer: { env: variables(mark) },
  };
  return documents;
}

test.concurrent("[extended] the values in a Kafka cluster's documents reach the cluster, and no history, log or output", async () => {
  const namespace = await namespaceWithStorage();
  later(namespace.remove);
  const pawl = installation();
  const server = await pawl.serve(['-n', namespace.name, '--watch-namespace', namespace.name]);
  const pace = ['-n', namespace.name, '--allow-quorum-loss', '--settle', '0'];
  const apply = (documents, ...flags) => ['kafka', 'apply', '-f', fileOf(documents), ...pace, ...flags];
  const expectInCluster = async (mark) => {
    const { metadata, spec } = await namespace.get('pods', 'shop-main-0');
    expect(metadata.annotations.note).toBe(`note-${mark}`);
    const property = { name: 'KAFKA_OPTS', value: expect.stringContaining(`-Dlogin=jvm-${mark}`) };
    expect(spec.containers[0].env).toEqual([property, ...variables(mark)]);
    const { data } = await namespace.get('configmaps', 'shop-main-0');
    expect(data['server.properties']).toContain(`basic.auth.user.info=me:${mark}\n`);
  };

  expect(await pawl.run(apply(documentsWith('s3cret')))).toExitWith(0);
  await expectInCluster('s3cret');

  const all = [{ resourceType: 4, resourceName: '0', configurationKeys: null }];
  const { results } = await shopIn(namespace, 1).ask('shop-main-0', describeConfigsV4.api, all, false, false);
  const declarable = results[0].configs.filter(({ name }) => !isReserved(name));
  expect(declarable.map(({ name }) => name)).toContain('basic.auth.user.info');
  expect(declarable.filter(({ name, isSensitive }) => isSensitive === PUBLIC_OPTIONS.has(name))).toEqual([]);

  const { stdout } = await pawl.run(apply(documentsWith('hunter2'), '--dry-run'));
  expect(stdout).toContain('basic.auth.user.info: [hidden] -> [hidden], log.retention.ms: 86400000 -> -1');
  expect(stdout).toContain('env[].value: [hidden] -> [hidden]');

  const refused = documentsWith('hunter2');
  refused.kafka.spec.kafka.template.pod.metadata.labels = { header: 'Bearer hunter2' };
  expect((await pawl.json(apply(refused))).failure.message).toMatch(/Kubernetes refuses .*Invalid value: "\[hidden\]"/);

  const scheduled = apply(documentsWith('hunter2'), ...windowIn(3600, 7200).flags);
  expect(await pawl.run(['schedule', 'create', 'nightly', ...scheduled])).toExitWith(0);
  expect(await pawl.run(['schedule', 'trigger', 'nightly', '--outside-window'])).toExitWith(0);
  const [{ id }] = await until(
    'the run',
    async () => (await pawl.json(['ops', 'list', '--schedule', 'nightly'])).operations,
  );
  expect(await pawl.run(['ops', 'watch', id])).toExitWith(0);
  await expectInCluster('hunter2');

  // Neither the controller, a roll nor a delete is given the documents.
  await refuseAndQuote(namespace, 'kafka');
  await until('the policy to hold', async () => {
    const { spec } = await namespace.get('pods', 'shop-main-0');
    const trial = call('POST', `${namespace.path('pods')}?dryRun=All`, { metadata: { name: 'trial' }, spec });
    return (await trial.catch(String)).includes('not with');
  });
  const roll = await pawl.json(['kafka', 'roll', 'shop', '--all', ...pace, '--patience', '5s']);
  expect(roll.failure.message).toMatch(/cannot keep its pods: .*not with \[hidden\] or \[hidden\]/);
  await server.says(/cannot reconcile podset.*not with \[hidden\]/);
  expect(await pawl.run(['kafka', 'delete', 'shop', '-n', namespace.name, '--delete-data'])).toExitWith(0);
});

test.concurrent("[extended] the values in a Subscription's config reach the operator, and no history or log", async () => {
  const [namespace, first] = await Promise.all([createNamespace(), pushBundle()]);
  later(() => call('DELETE', crdPath(first.name)));
  const next = (version, options) => pushBundle({ name: first.name, version, ...options });
  const [stuck, third] = await Promise.all([next('2.0.0', STUCK), next('3.0.0')]);
  const olm = olmIn(namespace);
  const pawl = installation();
  const server = await pawl.serve();
  const run = (verb, { image }, ...flags) => ['run', verb, image, '-n', namespace.name, ...PATIENT, ...flags];
  const configFlag = (config) => ['--subscription-config', join(writeFiles({ 'c.yaml': dump(config) }), 'c.yaml')];
  const withValues = (mark) => configFlag({ env: variables(mark) });

  // A dry run shows its caller the Subscription as it would be written.
  const caller = installation({ PAWL_SERVER: server.grpc }, pawl.stateDir, {
    mayHoldSecrets: true,
    keepTemporal: true,
  });
  expect((await caller.run(run('bundle', first, ...withValues('s3cret'), '--dry-run'))).stdout).toContain('db-s3cret');

  const refused = await pawl.json(run('bundle', first, ...configFlag({ nodeSelector: { header: 'Bearer s3cret' } })));
  expect(refused.failure.message).toContain('Invalid value: "[hidden]"');

  expect(await pawl.run(run('bundle', first, ...withValues('s3cret')))).toExitWith(0);
  const [pod] = await olm.operatorPods(first.name);
  expect(pod.spec.containers[0].env).toEqual(expect.arrayContaining(variables('s3cret')));

  const undone = await pawl.json(run('bundle-upgrade', stuck, ...withValues('hunter2'), '--rollback-on-failure'));
  expect(undone.failure.nextStep).toContain(`rolled back to ${first.csv}`);
  expect((await namespace.list('subscriptions')).map(({ spec }) => spec.config)).toEqual([
    { env: variables('s3cret') },
  ]);

  // This request does not have the config that the cluster quotes.
  await refuseAndQuote(namespace, 'manager');
  await pawl.run(run('bundle-upgrade', third, '--detach', '--request-id', 'later'));
  // OLM may make its first try without the config.
  const quotesConfig = ({ blocker }) => blocker?.reason === 'PodRefused' && /s3cret|\[hidden\]/.test(blocker.message);
  const { blocker } = await pawl.until('later', quotesConfig);
  expect(blocker.message).toContain('[hidden] or [hidden] or [hidden]');
});
