import { isDeepStrictEqual } from 'node:util';
import { Deployment } from '../../clients/kube/apis/apps-v1.ts';
import type { ClusterServiceVersion } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { isTerminating, refOf } from '../../clients/kube/status.ts';
import type { Symptom } from '../../olm/diagnosis.ts';
import { deleteIfSame } from '../delete.ts';
import type { Step } from '../step.ts';

/**
 * A Deployment's selector cannot change, so OLM fails for ever on a bundle with another. This deletes the operator's
 * old Deployment, which OLM then makes anew. It must be called only once OLM has failed for that reason, and
 * returns nothing if the failure stands.
 */
export async function clearChangedSelectors(step: Step, csv: ClusterServiceVersion): Promise<Symptom | undefined> {
  const { namespace } = step.operation;
  const deployments = step.kube.resource(Deployment, namespace);
  for (const { name, spec } of csv.spec.install.spec.deployments) {
    const present = await deployments.get(name);
    if (!present || isDeepStrictEqual(present.spec.selector, spec.selector)) continue;
    const { labels, ownerReferences } = present.metadata;
    const isPredecessors =
      labels['olm.owner.namespace'] === namespace && ownerReferences.every((owner) => owner.name === csv.spec.replaces);
    if (!isPredecessors) return undefined;
    if (!isTerminating(present)) {
      try {
        // The old operator must not go for a Deployment that the cluster would refuse anyway.
        await deployments.rehearse({ metadata: { generateName: 'pawl-' }, spec });
      } catch (error) {
        if (hasStatus(error, 422)) return undefined;
        throw error;
      }
      await deleteIfSame(step, deployments, present.metadata);
    }
  }
  // The CSV keeps its failure until OLM tries again.
  return { reason: 'Replacing', message: 'a selector has changed, so its Deployment is made anew', object: refOf(csv) };
}
