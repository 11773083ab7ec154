// OLM, an admission policy or an operator may quote a Subscription's config, also one that an earlier request gave.
import { CatalogSource, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import { hasStatus, KubeError } from '../../clients/kube/rest.ts';
import { literalsAmong } from '../../olm/subscription-config.ts';
import { hide } from '../../yaml/secrets.ts';
import type { Step } from '../step.ts';

/** The lock keeps other operations from changing a config, so one look serves a whole step. */
const known = new WeakMap<Step, readonly string[]>();

export async function hideConfigs(step: Step, text: string): Promise<string> {
  const literals = known.get(step) ?? (await readLiterals(step));
  known.set(step, literals);
  return hide(text, literals);
}

/** For a write of a Subscription, which the cluster may refuse. */
export function rethrowHidden(step: Step): (error: unknown) => Promise<never> {
  return async (error) => {
    if (error instanceof KubeError && hasStatus(error, 400, 403, 422))
      error.message = await hideConfigs(step, error.message);
    throw error;
  };
}

async function readLiterals({ kube, operation: { namespace } }: Step): Promise<string[]> {
  const [subscriptions, catalogs] = await Promise.all([
    kube.resource(Subscription, namespace).list(),
    kube.resource(CatalogSource, namespace).list(),
  ]);
  return literalsAmong({ subscriptions: subscriptions.items, catalogs: catalogs.items });
}
