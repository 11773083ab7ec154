// Finds the cluster of a request that comes without the cluster's documents.
import { ifAllowed } from '../../clients/kube/rest.ts';
import { refOf } from '../../clients/kube/status.ts';
import { CLUSTER_LABEL } from '../../kafka/declared/declaration.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Site } from '../../services/kafka/entities/site.ts';
import { readLedger } from '../../services/kafka/inventory.ts';
import { expectAccess, locate, type Naming } from '../../services/kafka/locate.ts';
import { rethrowLookup } from '../../services/kafka/stopped.ts';
import { readKafka } from '../../services/kafka/strimzi.ts';
import { podSetsTarget, type Reach } from '../../services/kafka/target.ts';
import { expectNamespace } from '../../services/namespace.ts';
import { withCluster } from '../kafka/with-cluster.ts';
import type { Step } from '../step.ts';

const KINDS = { topic: 'KafkaTopic', user: 'KafkaUser' };

export function siteOf({ kube, namespace }: Step, target: Site['target']): Site {
  return { kube, namespace, target };
}

export async function findTarget(
  step: Step,
  naming: Reach & Partial<Naming>,
): Promise<{ target: Site['target']; clusterWindows?: string[] }> {
  await expectNamespace(step);
  const { kube, namespace, operation } = step;
  const { target } = await locate(
    { kube, namespace, look: (each, use) => withCluster(step, each, use) },
    { name: naming.selector === undefined ? operation.target : undefined, otherNames: [], ...naming },
  ).catch((error: unknown) => rethrowLookup(step, operation.target, error));
  const { podSets, strimzi } = target;
  if (podSets !== undefined)
    return { target, clusterWindows: (await readLedger(step, podSets))?.upkeep?.maintenanceTimeWindows };
  await withCluster(step, target, async (cluster) => {
    const members = await cluster.members();
    expectAccess(members, await cluster.quickSnapshot(members));
  });
  return { target, clusterWindows: strimzi && (await readKafka(step, strimzi)).spec.maintenanceTimeWindows };
}

/** Strimzi's operators undo what their own resources do not declare. One that runs by itself shows only in those. */
export async function expectNoOperator(
  step: Step,
  { podSets, strimzi }: Site['target'],
  noun: keyof typeof KINDS,
): Promise<void> {
  if (podSets !== undefined) return;
  const { target: name } = step.operation;
  const kafka = strimzi && (await readKafka(step, strimzi));
  let sign = kafka?.spec.entityOperator?.[`${noun}Operator`] ? refOf(kafka) : undefined;
  for (const version of ['v1', 'v1beta2']) {
    const resources = sign
      ? undefined
      : await step.kube.anyResource(`kafka.strimzi.io/${version}`, KINDS[noun], step.namespace);
    const listed = resources && (await ifAllowed(resources.list({ labelSelector: `${CLUSTER_LABEL}=${name}` })));
    const reconciled = listed?.items.find((each) => 'status' in each);
    sign ??= reconciled && refOf(reconciled);
  }
  if (sign)
    throw new PawlError('CONFLICT', `Strimzi's ${noun} operator manages the ${noun}s of ${name}, as ${sign} shows`, {
      object: sign,
      nextStep: `Change them through its ${KINDS[noun]} resources with kubectl`,
    });
}

export function declaredSiteOf(step: Step, name: string, { clusterId }: { clusterId: string }): Site {
  return siteOf(step, { ...podSetsTarget(name), clusterId });
}

export async function readDeclaredSite(step: Step, name: string): Promise<Site> {
  const ledger = await readLedger(step, name);
  if (ledger) return declaredSiteOf(step, name, ledger);
  throw new PawlError('NOT_FOUND', `someone has deleted the cluster ${name}`, { nextStep: 'Apply it again' });
}
