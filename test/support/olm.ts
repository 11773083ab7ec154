// OLM tests mostly wait, so those of a file run side by side on one server, each in a namespace of its own.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { crdOf, newPackageName, pushBundle } from './bundle.ts';
import { call, createNamespace } from './kube.ts';
import { installation } from './pawl.ts';
import { start, tempDir } from './process.ts';
import { startProxy } from './proxy.ts';
import { cleanUp, until } from './wait.ts';

/** For a loaded machine. */
export const PATIENT = ['--timeout', '5m'];
/** A bound on hangs. A scenario may run several commands. */
export const SCENARIO_TIMEOUT_MS = 900_000;
export const RESTRICTED = { 'pod-security.kubernetes.io/enforce': 'restricted' };

/** Options for a bundle whose Deployment the cluster rejects. A predecessor is left waiting to be replaced. */
export const STUCK = { edit: ({ spec }) => (spec.install.spec.deployments[0].spec.replicas = -1) };

export const crdPath = (name) => `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crdOf(name)}`;

/** What OLM and pawl have in a namespace. */
export function olmIn(namespace) {
  // OLM copies the CSV of an operator that watches all namespaces into each.
  const csvs = async () =>
    (await namespace.list('clusterserviceversions')).filter(({ metadata }) => !metadata.labels?.['olm.copiedFrom']);
  const olm = {
    csvs,
    /** By CSV name. */
    phases: async () =>
      Object.fromEntries((await csvs()).map(({ metadata, status }) => [metadata.name, status?.phase])),
    installedCsv: async () => (await namespace.list('subscriptions'))[0].status.installedCSV,
    /** The objects that serve pawl's catalogs. */
    async servers() {
      const lists = await Promise.all(['configmaps', 'services', 'deployments'].map(namespace.list));
      return lists.flat().filter(({ metadata }) => metadata.labels?.['pawl.dev/catalog']);
    },
    /** Everything of an install, as "plural/name". */
    async objects() {
      const plurals = ['subscriptions', 'catalogsources', 'operatorgroups', 'installplans'];
      const all = [...plurals, 'configmaps', 'services', 'deployments', 'pods', 'leases'];
      const names = await Promise.all(
        all.map(async (plural) => (await namespace.names(plural)).map((name) => `${plural}/${name}`)),
      );
      const installed = (await csvs()).map(({ metadata }) => `clusterserviceversions/${metadata.name}`);
      return [...names.flat(), ...installed].filter((name) => name !== 'configmaps/kube-root-ca.crt');
    },
    /** Garbage collection takes a moment. */
    async emptied() {
      let left;
      await until(
        () => `${left.join(', ')} to go`,
        async () => (left = await olm.objects()).length === 0,
        { intervalMs: 500 },
      );
    },
    operatorPods: async (name) =>
      (await namespace.list('pods')).filter(
        ({ metadata }) => metadata.labels?.app === name && !metadata.deletionTimestamp,
      ),
    /** The bundle is the only one installed, and its operator is ready. */
    async expectRunning({ name, version, csv }) {
      expect(await olm.phases()).toEqual({ [csv]: 'Succeeded' });
      const ready = (await olm.operatorPods(name)).filter(({ status }) => status.containerStatuses?.[0].ready);
      expect(ready.map(({ spec }) => spec.containers[0].env.find((each) => each.name === 'VERSION').value)).toContain(
        version,
      );
    },
    /** The resources that the Roles of operators name. */
    async readable() {
      const { items } = await call(
        'GET',
        `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace.name}/roles?labelSelector=olm.owner`,
      );
      return items
        .flatMap(({ rules }) => rules)
        .flatMap(({ apiGroups, resources }) => (apiGroups.includes('') ? resources : []));
    },
    widgets: (name, version = 'v1') => `/apis/${name}.example.com/${version}/namespaces/${namespace.name}/widgets`,
    createWidget: (name, metadata, version = 'v1') =>
      until('the CRD to be served', () =>
        call('POST', olm.widgets(name, version), {
          apiVersion: `${name}.example.com/${version}`,
          kind: 'Widget',
          metadata,
          colour: 'red',
        }),
      ),
    create: (kind, name, spec) =>
      namespace.create(`${kind.toLowerCase()}s`, {
        apiVersion: `operators.coreos.com/${kind === 'OperatorGroup' ? 'v1' : 'v1alpha1'}`,
        kind,
        metadata: { name },
        spec,
      }),
    /** Starts the real operator-sdk, with the lab's images. */
    sdk(...args) {
      const images = ['--index-image', 'registry.lab/opm:latest', '--decompression-image', 'registry.lab/busybox:1'];
      const cwd = tempDir();
      return start(
        'operator-sdk',
        [...args, ...(args[1] === 'bundle' ? images : []), '-n', namespace.name, ...PATIENT],
        { cwd },
      );
    },
    /** Installs from an ordinary catalog, as an admin does. */
    async subscribe({ name, csv }, index, installPlanApproval = 'Automatic') {
      await olm.create('OperatorGroup', 'theirs', { targetNamespaces: [namespace.name] });
      await olm.create('CatalogSource', 'ordinary', { sourceType: 'grpc', image: index });
      const slowly = { timeoutMs: 240_000, intervalMs: 500 };
      const state = async () =>
        (await namespace.get('catalogsources', 'ordinary')).status.connectionState.lastObservedState;
      await until('the ordinary catalog', async () => (await state()) === 'READY', slowly);
      const source = { source: 'ordinary', sourceNamespace: namespace.name };
      await olm.create('Subscription', name, {
        name,
        channel: 'stable',
        startingCSV: csv,
        installPlanApproval,
        ...source,
      });
      if (installPlanApproval === 'Manual') {
        const plan = await until(
          'its plan',
          async () => (await namespace.get('subscriptions', name)).status.installPlanRef,
          slowly,
        );
        await namespace.patch('installplans', plan.name, { spec: { approved: true } });
      }
      await until(`${csv} to succeed`, async () => (await olm.phases())[csv] === 'Succeeded', slowly);
    },
  };
  return olm;
}

/** Starts the file's server, and returns the function that opens a scenario on it. */
export function useServer() {
  const shared = { intercepts: new Map() };
  beforeAll(async () => {
    shared.proxy = await startProxy((request) => shared.intercepts.get(request.namespace)?.(request));
    shared.pawl = installation();
    shared.server = await shared.pawl.serve(['--no-leader-election', '--kubeconfig', shared.proxy.kubeconfig]);
  });
  // Jest runs no afterEach for concurrent tests.
  afterAll(cleanUp, 120_000);
  return async (labels = {}) => scenarioIn(await createNamespace({ labels, keep: true }), shared);
}

/** Starts the file's server, and returns the function that declares its tests. */
export function useScenarios() {
  const open = useServer();
  return (title, body, { labels = {} } = {}) =>
    // oxlint-disable-next-line jest/expect-expect
    test.concurrent(
      // oxlint-disable-next-line jest/valid-title
      title,
      async () => {
        const scenario = await open(labels);
        await body(scenario).finally(scenario.remove);
      },
      SCENARIO_TIMEOUT_MS,
    );
}

function scenarioIn(namespace, { pawl, server, proxy, intercepts }) {
  const command =
    (words) =>
    (subject, ...flags) => [...words, subject.image ?? subject, '-n', namespace.name, ...PATIENT, ...flags];
  const [install, upgrade] = [command(['run', 'bundle']), command(['run', 'bundle-upgrade'])];
  const name = newPackageName();
  const packages = new Set([name]);
  return {
    ...olmIn(namespace),
    namespace,
    pawl,
    server,
    /** The scenario's own package, of which `push` makes versions. */
    name,
    push(options = {}) {
      packages.add(options.name ?? name);
      return pushBundle({ name, ...options });
    },
    /** These three return arguments for pawl. */
    install,
    upgrade,
    cleanup: command(['cleanup']),
    /** Runs a command that must succeed. */
    async ok(args) {
      const ended = await pawl.run(args);
      expect(ended).toExitWith(0);
      return ended;
    },
    /** Runs a command that must fail, and returns the failure. */
    async failure(args) {
      const ended = await pawl.run([...args, '-o', 'json']);
      expect(ended).toExitWith(1);
      return JSON.parse(ended.stdout).failure;
    },
    /** The server's writes in the namespace while `action` runs, the lock's aside. */
    async writesOf(action) {
      const from = proxy.writes.length;
      await action();
      return proxy.writes
        .slice(from)
        .filter((write) => write.namespace === namespace.name && !write.label.endsWith(' leases'));
    },
    remove: async () => {
      await namespace.remove();
      for (const each of packages) await call('DELETE', crdPath(each));
    },
    /** Runs `action` before each request with this label goes on. */
    before: (wanted, action) =>
      intercepts.set(namespace.name, async ({ label }) => {
        if (label === wanted) await action();
      }),
    /** As the argument of `startProxy`, for this namespace. */
    intercept: (handler) => intercepts.set(namespace.name, handler),
  };
}
