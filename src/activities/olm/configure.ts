// Gives a Subscription the config that a request holds.
import { type ClusterServiceVersion, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { refOf } from '../../clients/kube/status.ts';
import { isDeepStrictEqual } from 'node:util';
import { type CatalogSpec, subscription as draftSubscription } from '../../olm/catalog.ts';
import type { Symptom } from '../../olm/diagnosis.ts';
import { isInForce, type SubscriptionConfig } from '../../olm/subscription-config.ts';
import { workloadTrouble } from '../../olm/workload.ts';
import { messageOf, PawlError } from '../../operation/failure.ts';
import type { Outcome } from '../../operation/protocol.ts';
import type { Step } from '../step.ts';
import { readOperator } from './inventory.ts';

/** The API server would drop a misspelt field without a word. */
export async function expectValidConfig(step: Step, catalog: CatalogSpec, config: SubscriptionConfig): Promise<void> {
  const { namespace } = step.operation;
  const { spec } = draftSubscription('', catalog, namespace, config);
  try {
    await step.kube.resource(Subscription, namespace).rehearse({ metadata: { generateName: 'pawl-' }, spec });
  } catch (error) {
    if (!hasStatus(error, 400, 422)) throw error;
    throw new PawlError('CONFLICT', `the cluster refuses the Subscription's config: ${messageOf(error)}`, {
      nextStep: 'Correct the config',
    });
  }
}

/** OLM restarts the operator as soon as the config changes, so this must follow the approval and its window. */
export async function configureSubscription(
  step: Step,
  { subscription: name, config }: { subscription: string; config: string },
): Promise<Outcome> {
  const subscriptions = step.kube.resource(Subscription, step.operation.namespace);
  const value: unknown = JSON.parse(config);
  if (isDeepStrictEqual((await subscriptions.get(name))?.spec.config ?? {}, value)) return {};
  await step.confirm();
  await subscriptions.patch(name, [{ op: 'add', path: '/spec/config', value }]);
  return { outcome: `${name} has the new config` };
}

/** What keeps the CSV's operator from running with the config. */
export async function configWait(
  step: Step,
  csv: ClusterServiceVersion,
  config: SubscriptionConfig,
): Promise<Symptom | undefined> {
  for (const workload of await readOperator(step, csv)) {
    const { deployment } = workload;
    const { metadata, status } = deployment;
    const isRolledOut =
      status.observedGeneration >= metadata.generation &&
      status.updatedReplicas === status.replicas &&
      status.availableReplicas === status.replicas;
    const object = refOf(deployment);
    if (!isInForce(config, deployment))
      return {
        reason: 'Configuring',
        message: `OLM has not given ${metadata.name} the Subscription's config yet`,
        object,
      };
    if (!isRolledOut)
      return (
        workloadTrouble(workload) ?? {
          reason: 'RollingOut',
          message: `${metadata.name} still has a pod that is old or not ready`,
          object,
        }
      );
  }
  return undefined;
}
