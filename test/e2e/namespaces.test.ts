// Namespaces as they are in production: with quotas, and with users who have rights in only one.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { dump, loadAll } from 'js-yaml';
import { crdOf, needs, newPackageName, pushIndex, SERVE, writeFiles } from '../support/bundle.ts';
import { apiServer, kubeconfigFor } from '../support/kube.ts';
import { STUCK, useScenarios } from '../support/olm.ts';
import { installation } from '../support/pawl.ts';
import { run } from '../support/process.ts';
import { offerHistory } from '../support/temporal.ts';

const scenario = useScenarios();
const configFlag = (config) => [
  '--subscription-config',
  join(writeFiles({ 'config.yaml': dump(config) }), 'config.yaml'),
];
const level = (value) => ({ env: [{ name: 'LEVEL', value }] });
const containerOf = async (t) => (await t.operatorPods(t.name)).map(({ spec }) => spec.containers[0]);
const withLevel = (value) => [{ env: expect.arrayContaining(level(value).env) }];

scenario(
  "[extended] an install and an upgrade under a ResourceQuota, with the operator's resources and placement from a file",
  async (t) => {
    const hard = { 'requests.cpu': '1', 'requests.memory': '1Gi', 'limits.cpu': '1', 'limits.memory': '1Gi' };
    await t.namespace.create('resourcequotas', { metadata: { name: 'team' }, spec: { hard } });
    const bundle = await t.push();
    const placement = {
      nodeSelector: { 'kubernetes.io/os': 'linux' },
      tolerations: [{ key: 'infra', operator: 'Exists' }],
    };
    const config = { ...level(3), ...placement, resources: { limits: { cpu: 0.1, memory: '64Mi' } } };
    const refused = async () => {
      for (const [word, misspelt] of [
        ['efect', { tolerations: [{ key: 'infra', efect: 'NoSchedule' }] }],
        ['memroy', { resources: { limits: { memroy: '1Gi' } } }],
      ])
        expect((await t.failure(t.install(bundle, ...configFlag(misspelt)))).message).toContain(word);
    };
    expect(await t.writesOf(refused)).toEqual([]);

    await t.ok(t.install(bundle, ...configFlag(config), '--request-id', 'configured'));

    expect(await containerOf(t)).toMatchObject([
      { ...withLevel('3')[0], resources: { limits: { cpu: '100m', memory: '64Mi' } } },
    ]);
    expect(await t.operatorPods(t.name)).toMatchObject([
      {
        spec: { ...placement, tolerations: expect.arrayContaining(placement.tolerations) },
        status: { phase: 'Running' },
      },
    ]);
    await offerHistory(t.server, 'configured', 'run-bundle-configured');

    const second = await t.push({ version: '2.0.0' });
    await t.ok(t.upgrade(second));
    await t.expectRunning(second);
  },
);

scenario(
  '[extended] a config is changed by the same bundle, kept by an upgrade, and restored by a rollback',
  async (t) => {
    const [first, second, stuck] = await Promise.all([
      t.push(),
      t.push({ version: '2.0.0' }),
      t.push({ version: '3.0.0', ...STUCK }),
    ]);
    await t.ok(t.install(first));

    await t.ok(t.install(first, ...configFlag(level('info'))));
    expect(await containerOf(t)).toMatchObject(withLevel('info'));

    const missing = configFlag({ ...level('info'), envFrom: [{ secretRef: { name: 'absent' } }] });
    const failure = await t.failure(t.install(first, ...missing, '--rollback-on-failure', '--timeout', '40s'));
    expect(failure.nextStep).toContain('config was rolled back');
    expect((await containerOf(t)).map(({ envFrom }) => envFrom)).toEqual([undefined]);

    await t.ok(t.upgrade(second));
    await t.failure(t.upgrade(stuck, '--rollback-on-failure', ...configFlag(level('debug'))));
    await t.expectRunning(second);
    expect((await t.namespace.list('subscriptions')).map(({ spec }) => spec.config)).toEqual([level('info')]);
  },
);

scenario(
  '[extended] an index image that holds no opm provides a dependency, and the advice is to add to it',
  async (t) => {
    const dependency = await t.push({ name: newPackageName() });
    const [bundle, lacking, index] = await Promise.all([
      t.push({ dependencies: [needs(dependency.name)] }),
      t.push({ version: '0.1.0', dependencies: [needs('absent')] }),
      pushIndex([dependency], { hasOpm: false }),
    ]);
    expect((await t.failure(t.install(lacking, '--index-image', index))).nextStep).toContain(
      'add it to the index image',
    );

    await t.ok(t.install(bundle, '--index-image', index));

    expect(await t.phases()).toEqual({ [bundle.csv]: 'Succeeded', [dependency.csv]: 'Succeeded' });
  },
);

scenario(
  '[extended] with rights in one namespace, what cannot be checked is refused, and the rest works',
  async (t) => {
    const { name: namespace } = t.namespace;
    const roles = loadAll(readFileSync(new URL('../../deploy/operation-roles.yaml', import.meta.url), 'utf8'));
    const { rules } = roles.find(({ metadata }) => metadata.name === 'pawl-olm');
    await t.namespace.apply(
      JSON.stringify({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', metadata: { name: 'team' }, rules }),
    );
    await run('kubectl', [
      'create',
      'rolebinding',
      'team',
      '--role=team',
      `--serviceaccount=${namespace}:default`,
      '-n',
      namespace,
    ]);
    const token = (await run('kubectl', ['create', 'token', 'default', '-n', namespace])).trim();
    const pawl = installation({ KUBECONFIG: kubeconfigFor(apiServer().server, { token, caFile: apiServer().caFile }) });
    const fields = (...names) => ({
      fields: { v1: Object.fromEntries(names.map((name) => [name, { type: 'string' }])) },
    });
    const [first, wider, narrower] = await Promise.all([
      t.push(),
      t.push({ version: '2.0.0', ...fields('colour', 'size') }),
      t.push({ version: '3.0.0', ...fields('size') }),
    ]);

    expect(await pawl.run(t.install(first))).toExitWith(0);
    expect(await pawl.run(t.upgrade(wider))).toExitWith(0);
    expect(
      await pawl.run(
        t.install(await t.push({ version: '2.0.0', ...fields('colour', 'size'), script: `true; ${SERVE}` })),
      ),
    ).toExitWith(0);
    expect((await pawl.json(t.upgrade(narrower))).failure).toMatchObject({
      type: 'FORBIDDEN',
      message: expect.stringContaining(`narrows the schema of ${crdOf(t.name)} at colour`),
    });
    expect((await pawl.json(t.cleanup(t.name))).failure).toMatchObject({
      type: 'FORBIDDEN',
      nextStep: expect.stringContaining('--delete-all=false'),
    });
    await t.expectRunning(wider);

    expect(await pawl.run(t.cleanup(t.name, '--delete-all=false'))).toExitWith(0);
    expect(await t.phases()).toEqual({});
  },
);
