// Checks what pawl needs from where it runs. It changes nothing in the cluster.
import { Namespace } from '../clients/kube/apis/core-v1.ts';
import { Subscription } from '../clients/kube/apis/operators-v1alpha1.ts';
import { PodSet } from '../clients/kube/apis/pawl-v1alpha1.ts';
import { Kafka } from '../clients/kube/apis/strimzi.ts';
import type { Clientset } from '../clients/kube/clientset.ts';
import { findKubeconfigs } from '../clients/kube/kubeconfig.ts';
import { hasStatus } from '../clients/kube/rest.ts';
import { formatList } from '../kafka/format-list.ts';
import { describeFailure, messageOf, PawlError } from '../operations/failure.ts';
import type { Check, ClusterOptions } from '../operations/host.ts';
import { ROLES } from '../operations/kind.ts';
import { createClusters, expectCluster } from './clusters.ts';
import { readConfig } from './config.ts';
import { openLocalTemporal } from './local-temporal.ts';
import { RIGHTS_OF_EVERY_OPERATION, rightsOf } from './permissions.ts';
import { connectTemporal } from './temporal.ts';

type Finding = Omit<Check, 'name'>;

const ok = (message: string): Finding => ({ status: 'ok', message });
const warning = (message: string): Finding => ({ status: 'warning', message });

/** With a server, its Temporal is checked through it, and the cluster is still checked with the caller's credentials. */
export async function diagnose(options: ClusterOptions & { server?: string }): Promise<Check[]> {
  const checks: Check[] = [];
  const check = async (name: string, look: () => Promise<Finding>) => {
    const finding = await look().catch(
      (error: unknown): Finding => ({
        status: 'failed',
        message: error instanceof PawlError ? describeFailure(error.failure) : messageOf(error),
      }),
    );
    checks.push({ name, ...finding });
    return finding.status !== 'failed';
  };

  if (!options.server) await check('Temporal', checkTemporal);
  let kube: Clientset | undefined;
  let namespace = '';
  const isReachable = await check('cluster', async () => {
    kube = expectCluster(createClusters(findKubeconfigs(options.kubeconfig)), options.context);
    namespace = options.namespace || kube.defaultNamespace;
    const exists = await kube
      .resource(Namespace)
      .get(namespace)
      .catch((error: unknown) => hasStatus(error, 403) || Promise.reject(error));
    if (!exists) throw new Error(`namespace ${namespace} does not exist in context ${kube.context}`);
    return ok(`context ${kube.context} at ${kube.server}, namespace ${namespace}`);
  });
  const cluster = kube;
  if (!isReachable || !cluster) {
    // A client of a server needs no cluster of its own.
    return checks.map((each) => (options.server ? { ...each, status: 'warning' } : each));
  }

  await check('OLM', async () =>
    (await cluster.discover(Subscription))
      ? ok('its APIs are served')
      : warning('not installed, so bundles cannot be installed'),
  );
  await check('Strimzi', async () => ok((await cluster.discover(Kafka))?.apiVersion ?? 'not installed'));
  await check('PodSets', async () =>
    ok((await cluster.discover(PodSet)) ? PodSet.apiVersion : 'the first "kafka apply" creates the CRD'),
  );
  const whose = options.server ? " (your kubeconfig's rights, not the server's)" : '';
  const roles = Object.entries(ROLES).map(
    async ([role, use]) => [use, await rightsOf(role as keyof typeof ROLES)] as const,
  );
  for (const [purpose, rights] of [
    ['every operation', RIGHTS_OF_EVERY_OPERATION] as const,
    ...(await Promise.all(roles)),
  ]) {
    await check(`rights: ${purpose}`, async () => {
      const lacking = await Promise.all(
        rights
          .filter(({ isOptional }) => !isOptional)
          .map(async ({ verb, group, resource }) =>
            (await cluster.reviews.may({ namespace, verb, group, resource })) ? [] : [`${verb} ${resource}`],
          ),
      );
      if (lacking.flat().length === 0) return ok(`all granted${whose}`);
      return {
        status: purpose === 'every operation' && !options.server ? 'failed' : 'warning',
        message: `may not ${formatList(lacking.flat(), 8)}${whose}`,
      };
    });
  }
  try {
    checks.push(...(await checkKafkas(cluster, namespace)));
  } catch (error) {
    checks.push({ name: 'Kafka', ...warning(messageOf(error)) });
  }
  return checks;
}

/** An ailment is a warning, as pawl can still work, and may be needed to mend it. */
async function checkKafkas(kube: Clientset, namespace: string): Promise<Check[]> {
  const { checkHealth, findClusters, findStatefulSets } = await import('../services/kafka/health.ts');
  const checks: Check[] = [];
  for (const located of [...(await findClusters(kube, namespace)), ...(await findStatefulSets(kube, namespace))]) {
    const { ailments } = await checkHealth(kube, located);
    const findings = ailments.map(({ message }) => warning(message));
    for (const finding of findings.length > 0 ? findings : [ok('every node answers, and has all its log directories')])
      checks.push({ name: `Kafka: ${located.name}`, ...finding });
  }
  return checks;
}

async function checkTemporal(): Promise<Finding> {
  const config = readConfig();
  if (config.namesTemporal) {
    const temporal = await connectTemporal(config.temporal);
    await temporal.close();
    if (config.temporalWarning) return warning(config.temporalWarning);
    return ok(`${temporal.address} answers, and has pawl's search attributes`);
  }
  const local = await openLocalTemporal(config);
  await local.close();
  const starts = `the embedded server starts, with its state in ${config.stateDir}`;
  if (local.isIsolated) return ok(starts);
  return warning(
    `${starts}, but other users of this machine can read and terminate its operations: hiding it takes Linux, unshare, ip and user namespaces`,
  );
}
