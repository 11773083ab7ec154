import type { InstallPlan } from '../clients/kube/apis/operators-v1alpha1.ts';
import { refOf } from '../clients/kube/status.ts';
import type { BundleSummary } from './bundle.ts';
import { Refusal } from './refusal.ts';

export function csvsOf({ spec, status }: InstallPlan): string[] {
  return [...new Set([...spec.clusterServiceVersionNames, ...status.plan.map(({ resolving }) => resolving)])];
}

/**
 * A plan holds every pending change in its namespace, and approval is all or nothing. Returns the bundle's
 * dependencies: the extra CSVs for which OLM adds a Subscription. Any other extra CSV is someone else's.
 */
export function reviewPlan(plan: InstallPlan, bundle: Pick<BundleSummary, 'csv' | 'hasDependencies'>): string[] {
  const extra = csvsOf(plan).filter((csv) => csv !== bundle.csv);
  const isDependency = (csv: string) =>
    bundle.hasDependencies &&
    plan.status.plan.some(({ resolving, resource }) => resolving === csv && resource.kind === 'Subscription');
  const foreign = extra.filter((csv) => !isDependency(csv));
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
  return extra.filter(isDependency);
}
