// A cluster belongs to files or to its custom resources, and a request from the other side is refused.
import { KafkaResource } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import type { Ledger } from '../../kafka/declared/ledger.ts';
import { adopts, isPaused } from '../../kafka/declared/resources.ts';
import { formatList } from '../../kafka/format-list.ts';
import { PawlError } from '../../operations/failure.ts';
import { isBound } from '../../services/kafka/binding.ts';
import { readInventory } from '../../services/kafka/inventory.ts';
import type { Step } from '../step.ts';

/** `pools` are those that the request declares. A delete has none. */
export async function expectOwner(
  step: Step,
  cluster: string,
  ledger: Ledger | undefined,
  pools?: readonly string[],
): Promise<void> {
  const { resource: uid } = step.operation;
  const object = `kafka.pawl.dev/${cluster}`;
  if (uid === undefined) {
    const owner = ledger?.resource && (await readResource(step, cluster));
    if (!owner || isPaused(owner)) return;
    throw new PawlError('CONFLICT', `the cluster ${cluster} belongs to the resource ${object}`, {
      object,
      nextStep:
        'Change or delete that with kubectl. To take the cluster from it, first annotate it with pawl.dev/pause-reconciliation=true',
    });
  }
  if (!ledger) return;
  if (ledger.resource?.uid !== uid) {
    if (!pools) throw superseded(object, `the cluster ${cluster} no longer belongs to the resource that was deleted`);
    const kafka = await readResource(step, cluster);
    if (kafka?.metadata.uid !== uid) throw superseded(object, `the resource ${object} has been deleted`);
    if (!ledger.resource && !adopts(kafka))
      throw new PawlError('CONFLICT', `the cluster ${cluster} exists already, and belongs to no resource`, {
        object,
        nextStep: 'To hand it over to the resources, annotate this one with pawl.dev/adopt=true',
      });
  }
  // Resources come and go one by one, so a pool that is not there may be yet to arrive.
  const missing = ledger.pools
    .filter(({ name, ids }) => ids.length > 0 && pools?.includes(name) === false)
    .map(({ name }) => name);
  if (missing.length > 0)
    throw new PawlError(
      'CONFLICT',
      `the cluster has nodes in the pool ${formatList(missing)}, which has no KafkaNodePool`,
      {
        object,
        nextStep: 'Create it. To remove its nodes, give it 0 replicas before you delete it',
      },
    );
}

/**
 * Throws unless the resource for which a leader started this operation still wants it. A leader that was frozen may
 * start one long after another has moved on, so `mustBeLatest` is for an apply that has not had its turn yet.
 */
export async function expectWanted(
  step: Step,
  cluster: string,
  { mustBeLatest }: { mustBeLatest: boolean },
): Promise<void> {
  const { id, kind, resource: uid } = step.operation;
  if (uid === undefined) return;
  const [object, kafka] = [`kafka.pawl.dev/${cluster}`, await readResource(step, cluster)];
  if (kind === 'DeleteKafka') {
    if (kafka) throw superseded(object, `the resource ${object} has been created again`);
    if (!(await isBound(step, cluster, await readInventory(step, cluster, ['ConfigMap']))))
      throw superseded(object, `the cluster ${cluster} or the CRD of its resource is no longer the one that it was`);
  } else if (kafka?.metadata.uid !== uid) throw superseded(object, `the resource ${object} has been deleted`);
  else if (mustBeLatest && kafka.status.operation?.id !== id)
    throw superseded(object, `the later operation ${kafka.status.operation?.id} applies ${object}`);
}

function readResource({ kube, namespace }: Step, cluster: string): Promise<KafkaResource | undefined> {
  return kube.resource(KafkaResource, namespace).get(cluster);
}

function superseded(object: string, message: string): PawlError {
  return new PawlError('SUPERSEDED', message, { object, nextStep: 'Nothing needs to be done' });
}
