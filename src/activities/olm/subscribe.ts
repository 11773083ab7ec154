import { Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import type { BundleSummary } from '../../olm/bundle.ts';
import { subscription } from '../../olm/catalog.ts';
import { MANAGED_BY, OPERATOR_GROUP } from '../../olm/names.ts';
import type { Step } from '../step.ts';
import { expectRoom, type Install, readGroups } from './preflight.ts';

export async function ensureOperatorGroup(step: Step, install: Install): Promise<{ outcome: string }> {
  const { kind, choice } = await readGroups(step, install);
  const watching = `for ${choice.targets.join(', ') || 'all namespaces'}`;
  if (choice.existing) return { outcome: `found ${choice.existing}, ${watching}` };

  await step.confirm();
  await step.kube.resource(kind, step.operation.namespace).create({
    metadata: { name: OPERATOR_GROUP, labels: { [MANAGED_BY]: 'pawl' } },
    spec: choice.targets.length > 0 ? { targetNamespaces: [...choice.targets] } : {},
  });
  return { outcome: `created ${OPERATOR_GROUP}, ${watching}` };
}

export async function createSubscription(
  step: Step,
  { bundle }: { bundle: BundleSummary },
): Promise<{ outcome: string }> {
  const { namespace } = step.operation;
  const subscriptions = step.kube.resource(Subscription, namespace);
  const draft = subscription(bundle, namespace);
  // Other tools do not respect our lock.
  await expectRoom(step, bundle);
  if (await subscriptions.get(draft.metadata.name)) return { outcome: `found ${draft.metadata.name}` };

  await step.confirm();
  await subscriptions.create(draft);
  return { outcome: `created ${draft.metadata.name}` };
}
