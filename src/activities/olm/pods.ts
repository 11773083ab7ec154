import type { Deployment } from '../../clients/kube/apis/apps-v1.ts';
import { Pod } from '../../clients/kube/apis/core-v1.ts';
import { formatSelector } from '../../clients/kube/selector.ts';
import { deploymentTrouble } from '../../olm/diagnosis.ts';
import type { Blocker } from '../../operation/progress.ts';
import type { Step } from '../step.ts';

/** What keeps one of these Deployments from becoming available, if its pods show it. */
export async function findPodTrouble(
  { kube, operation }: Step,
  deployments: readonly Deployment[],
): Promise<Blocker | undefined> {
  for (const deployment of deployments.filter(({ status }) => status.availableReplicas === 0)) {
    const { items } = await kube
      .resource(Pod, operation.namespace)
      .list({ labelSelector: formatSelector(deployment.spec.selector) });
    const trouble = deploymentTrouble(deployment, items);
    if (trouble) return trouble;
  }
  return undefined;
}
