// A declared cluster's certificates, for the operations that have no documents.
import type { Pod } from '../../clients/kube/apis/core-v1.ts';
import { PodSet } from '../../clients/kube/apis/pawl-v1alpha1.ts';
import { refOf } from '../../clients/kube/status.ts';
import type { Ledger } from '../../kafka/declared/ledger.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import { withStamps } from '../../kafka/declared/objects.ts';
import { ofKind } from '../../kafka/declared/of-kind.ts';
import { type Content, contentsOf, hasStamps, stampsOf } from '../../kafka/declared/secrets.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import { type Certificates, readRunningCertificates, wantedOf } from '../../services/kafka/certificates.ts';
import { readInventory, readLedger } from '../../services/kafka/inventory.ts';
import { findKafka } from '../../services/kafka/strimzi.ts';
import { expectNamespace } from '../../services/namespace.ts';
import type { Step } from '../step.ts';
import { writeSecrets } from './store.ts';

export interface Running extends Certificates {
  readonly ledger: Ledger;
  readonly sets: readonly PodSet[];
  readonly pods: readonly Pod[];
}

export async function surveyRunning(step: Step, cluster: string): Promise<Running> {
  const [present, ledger] = await Promise.all([
    readInventory(step, cluster, ['PodSet', 'Pod', 'Secret']),
    readLedger(step, cluster),
  ]);
  const sets = ofKind('PodSet', present);
  if (sets.length === 0) throw await notDeclared(step, cluster);
  if (!ledger)
    throw new PawlError('CONFLICT', `the ConfigMap ${namesOf(cluster).ledger} with the cluster's ids is gone`, {
      nextStep: 'Restore it from a backup',
    });
  const pods = ofKind('Pod', present);
  return { ...(await readRunningCertificates(step, cluster, ledger, present)), ledger, sets, pods };
}

/** The Secrets come first, so that a pod with the new stamps has surely loaded what they stand for. */
export async function writeCertificates(
  step: Step,
  { cluster, reissue }: { cluster: string; reissue?: readonly string[] },
): Promise<Outcome> {
  const found = await surveyRunning(step, cluster);
  const { secrets } = await wantedOf(found, reissue);
  const changed = secrets.filter(({ isChanged }) => isChanged);
  const written = await writeSecrets(step, cluster, changed, found.stored);
  const contents = contentsOf(secrets);
  for (const set of found.sets) {
    if (set.spec.pods.every((pod) => hasStamps(pod, stampsOf(contents.get(pod.metadata.name))))) continue;
    const { name, resourceVersion } = set.metadata;
    await step.confirm();
    await step.kube
      .resource(PodSet, step.namespace)
      .patch(name, { metadata: { resourceVersion }, spec: { pods: stamped(set, contents).spec.pods } });
  }
  return written;
}

export function stamped(set: PodSet, contents: ReadonlyMap<string, Content>): PodSet {
  const pods = set.spec.pods.map((pod) => withStamps(pod, stampsOf(contents.get(pod.metadata.name))));
  return { ...set, spec: { ...set.spec, pods } };
}

async function notDeclared(step: Step, cluster: string): Promise<PawlError> {
  await expectNamespace(step);
  const strimzi = await findKafka(step, cluster);
  if (strimzi)
    return new PawlError('UNSUPPORTED', `Strimzi owns the cluster ${cluster}, and its certificates`, {
      object: refOf(strimzi),
      nextStep: 'Use its annotations strimzi.io/force-renew and strimzi.io/force-replace',
    });
  return new PawlError('NOT_FOUND', `there is no declared cluster ${cluster} in namespace ${step.namespace}`, {
    nextStep:
      'Check the name, namespace and context. pawl keeps the certificates only of the clusters that it has made',
  });
}
