import { type ClusterServiceVersion, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { refOf } from '../../clients/kube/status.ts';
import type { Symptom } from '../../olm/diagnosis.ts';
import { configIn, isInForce, type SubscriptionConfig } from '../../olm/subscription-config.ts';
import { workloadTrouble } from '../../olm/workload.ts';
import type { Step } from '../step.ts';
import { CsvRetry } from './csv-retry.ts';
import { readOperator } from './inventory.ts';

/** By then OLM has seen a changed Subscription. */
const NOTICE_MS = 2000;
/** By then a pod with the new config has replaced the one before. */
const TAKE_OVER_MS = 15_000;
/** A config that the request did not give may never have shown, as where a policy edits Deployments, and must not fail it. */
const KEPT_CONFIG_MS = 30_000;

/** Watches an operator take on its Subscription's config, which OLM sees only once the Subscription names the CSV. */
export class ConfigWatch {
  readonly #step: Step;
  readonly #subscription: string;
  readonly #config: SubscriptionConfig;
  readonly #retries: CsvRetry;
  #succeededAtMs?: number;

  constructor(step: Step, subscription: string, config: SubscriptionConfig) {
    this.#step = step;
    this.#subscription = subscription;
    this.#config = config;
    this.#retries = new CsvRetry(step);
  }

  /** Undefined if the Subscription has no config. */
  static async of(step: Step, name: string): Promise<ConfigWatch | undefined> {
    const subscription = await step.kube.resource(Subscription, step.namespace).get(name);
    const config = subscription && configIn(subscription);
    return config && new ConfigWatch(step, name, config);
  }

  /** What the install waits for, given that without a config it would be `blocker`. */
  async judge(csv: ClusterServiceVersion, blocker: Symptom | undefined): Promise<Symptom | undefined> {
    const isNew = this.#step.given.includes('subscriptionConfig');
    const own = await this.#look(csv);
    // An entry that the new config lacks does not show in a comparison, so OLM is asked once in any case.
    if (isNew && blocker && !this.#retries.wasAsked && this.#step.spentMs > NOTICE_MS) await this.#retry(csv);
    if (!blocker) {
      this.#succeededAtMs ??= this.#step.spentMs;
      const isOverdue = own?.reason === 'Configuring' && this.#step.spentMs - this.#succeededAtMs > KEPT_CONFIG_MS;
      return isOverdue && !isNew ? undefined : own;
    }
    // A pod without the config may well fail, as under a quota, and that says nothing of the one to come.
    if (own?.reason === 'Configuring' && blocker.reason !== 'CsvFailed') return own;
    if (!isNew || !blocker.final) return blocker;
    // The failure may be the config's, and so may be left from the config before.
    const { afterMs, nextStep } = blocker.final;
    return {
      ...blocker,
      final: { afterMs: Math.max(afterMs, TAKE_OVER_MS), nextStep: `${nextStep}, and check the Subscription's config` },
    };
  }

  /** What keeps the CSV's operator from running with the config. */
  async #look(csv: ClusterServiceVersion): Promise<Symptom | undefined> {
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
  async #retry(csv: ClusterServiceVersion): Promise<void> {
    if (csv.status.phase !== 'Installing' || !this.#retries.isDue) return;
    const { kube, operation } = this.#step;
    const subscription = await kube.resource(Subscription, operation.namespace).get(this.#subscription);
    if (subscription?.status.installedCSV === csv.metadata.name) await this.#retries.ask(csv);
  }
}
