import { OperatorGroup } from '../../clients/kube/apis/operators-v1.ts';
import { CatalogSource, ClusterServiceVersion, Subscription } from '../../clients/kube/apis/operators-v1alpha1.ts';
import type { BundleSummary } from '../../olm/bundle.ts';
import { serverName } from '../../olm/catalog.ts';
import { chooseGroup, type GroupChoice, parseInstallMode } from '../../olm/install-mode.ts';
import { catalogSourceName, OPERATOR_GROUP, subscriptionName } from '../../olm/names.ts';
import { checkNeighbours } from '../../olm/neighbours.ts';
import { PawlError } from '../../operation/failure.ts';
import type { RunBundlePlan } from '../../operation/run-bundle.ts';
import { expectNamespace } from '../namespace.ts';
import type { Step } from '../step.ts';

export interface Install {
  readonly bundle: BundleSummary;
  readonly installMode?: string;
}

/** Reads only, and finds every refusal that can be known before the first write. */
export async function preflight(step: Step, args: Install & { opmImage?: string }): Promise<{ plan: RunBundlePlan }> {
  const { bundle, opmImage = step.deps.opmImage } = args;
  await expectNamespace(step);
  const { choice } = await readGroups(step, args);
  if (!choice.existing) for (const target of choice.targets) await expectNamespace(step, target);
  const warnings = await expectRoom(step, bundle);

  const server = serverName(bundle, opmImage);
  const objects = [
    ...['configmap', 'service', 'deployment'].map((kind) => `${kind}/${server}`),
    `catalogsource/${catalogSourceName(bundle.package)}`,
    `operatorgroup/${choice.existing ?? OPERATOR_GROUP}`,
    `subscription/${subscriptionName(bundle.csv)}`,
  ];
  const { image, csv, version, inline } = bundle;
  return {
    plan: {
      image,
      package: bundle.package,
      csv,
      version,
      inline,
      opmImage,
      targetNamespaces: [...choice.targets],
      objects,
      warnings,
    },
  };
}

/** Refuses if another install of the package is in the way. Returns warnings. */
export async function expectRoom({ kube, operation: { namespace } }: Step, bundle: BundleSummary): Promise<string[]> {
  const [{ items: subscriptions }, catalog, csv] = await Promise.all([
    kube.resource(Subscription, namespace).list(),
    kube.resource(CatalogSource, namespace).get(catalogSourceName(bundle.package)),
    kube.resource(ClusterServiceVersion, namespace).get(bundle.csv),
  ]);
  return checkNeighbours(bundle, { subscriptions, catalog, csv });
}

export async function readGroups(
  { kube, operation: { namespace } }: Step,
  { bundle, installMode }: Install,
): Promise<{ kind: typeof OperatorGroup; choice: GroupChoice }> {
  const [kind, subscriptions] = await Promise.all([kube.discover(OperatorGroup), kube.discover(Subscription)]);
  if (!kind || !subscriptions) {
    throw new PawlError(
      'UNSUPPORTED',
      `OLM is not installed in context ${kube.context}: the cluster does not serve operators.coreos.com`,
      {
        nextStep: 'Install OLM (v0) first, for instance with "operator-sdk olm install"',
      },
    );
  }
  const { items } = await kube.resource(kind, namespace).list();
  return {
    kind,
    choice: chooseGroup(
      bundle,
      installMode === undefined ? undefined : parseInstallMode(installMode),
      namespace,
      items,
    ),
  };
}
