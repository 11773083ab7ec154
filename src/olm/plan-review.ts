import type { InstallPlan } from '../clients/kube/apis/operators-v1alpha1.ts';
import { refOf } from '../clients/kube/status.ts';
import { dependenciesOf, propertiesInPlan } from './properties.ts';
import { Refusal } from './refusal.ts';

export function csvsOf({ spec, status }: InstallPlan): string[] {
  return [...new Set([...spec.clusterServiceVersionNames, ...status.plan.map(({ resolving }) => resolving)])];
}

/**
 * A plan holds every pending change in its namespace, and approval is all or nothing. Returns the dependencies of
 * `csv`: the extra CSVs that follow from its requirements and get a new Subscription. Any other is someone else's.
 */
export function reviewPlan(plan: InstallPlan, csv: string): string[] {
  const properties = propertiesInPlan(plan);
  const isSubscribed = (name: string) =>
    plan.status.plan.some(({ resolving, resource }) => resolving === name && resource.kind === 'Subscription');
  const dependencies = dependenciesOf(
    properties.get(csv) ?? [],
    new Map([...properties].filter(([name]) => name !== csv && isSubscribed(name))),
  );
  const foreign = csvsOf(plan).filter((name) => name !== csv && !dependencies.includes(name));
  if (foreign.length > 0 && !plan.spec.approved) {
    throw new Refusal(
      'UNSAFE',
      `the InstallPlan would also install or upgrade ${foreign.join(', ')}, so it was not approved`,
      {
        object: refOf(plan),
        nextStep: 'Approve it yourself if that is wanted and run the command again, or use another namespace',
      },
    );
  }
  return dependencies;
}
