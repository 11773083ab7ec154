// Gives a Subscription the config that a request holds.
import { ClusterServiceVersion, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { refOf } from '../../clients/kube/status.ts';
import { isDeepStrictEqual } from 'node:util';
import { type CatalogSpec, subscription as draftSubscription } from '../../olm/catalog.ts';
import type { Symptom } from '../../olm/diagnosis.ts';
import { configIn, isInForce, type SubscriptionConfig } from '../../olm/subscription-config.ts';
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

/** OLM needs this long to act on a CSV that was sent back. */
const RETRY_EVERY_MS = 5000;

/** Watches an operator take on its Subscription's config, which OLM sees only once the Subscription names the CSV. */
export class ConfigWatch {
  readonly #step: Step;
  readonly #subscription: string;
  readonly #config: SubscriptionConfig;
  #retriedAtMs = -Infinity;

  constructor(step: Step, subscription: string, config: SubscriptionConfig) {
    this.#step = step;
    this.#subscription = subscription;
    this.#config = config;
  }

  /** Undefined if the Subscription has no config. */
  static async of(step: Step, name: string): Promise<ConfigWatch | undefined> {
    const subscription = await step.kube.resource(Subscription, step.operation.namespace).get(name);
    const config = subscription && configIn(subscription);
    return config && new ConfigWatch(step, name, config);
  }

  /** What keeps the CSV's operator from running with the config. */
  async look(csv: ClusterServiceVersion): Promise<Symptom | undefined> {
    for (const workload of await readOperator(this.#step, csv)) {
      const { deployment } = workload;
      const { metadata, status } = deployment;
      const object = refOf(deployment);
      if (!isInForce(this.#config, deployment)) {
        await this.#retry(csv);
        return {
          reason: 'Configuring',
          message: `OLM has not given ${metadata.name} the Subscription's config yet`,
          object,
        };
      }
      const isRolledOut =
        status.observedGeneration >= metadata.generation &&
        status.updatedReplicas === status.replicas &&
        status.availableReplicas === status.replicas;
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

  /**
   * While a CSV is Installing, OLM looks at the config only after the Deployment has become available or five minutes
   * have passed. A pod that cannot start without its config is spared that wait by sending the CSV one phase back.
   */
  async #retry({ metadata: { name, resourceVersion }, status }: ClusterServiceVersion): Promise<void> {
    const step = this.#step;
    const { namespace } = step.operation;
    if (status.phase !== 'Installing' || step.spentMs - this.#retriedAtMs < RETRY_EVERY_MS) return;
    if ((await step.kube.resource(Subscription, namespace).get(this.#subscription))?.status.installedCSV !== name)
      return;
    await step.confirm();
    try {
      await step.kube
        .resource(ClusterServiceVersion, namespace)
        .patchStatus(name, { metadata: { resourceVersion }, status: { phase: 'InstallReady' } });
    } catch (error) {
      if (hasStatus(error, 409)) return;
      if (!hasStatus(error, 403)) throw error;
    }
    this.#retriedAtMs = step.spentMs;
  }
}
