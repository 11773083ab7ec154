// operator-sdk finds an install by these names and annotations, so that it can upgrade and clean up ours.

export const CHANNEL = 'operator-sdk-run-bundle';
export const OPERATOR_GROUP = 'operator-sdk-og';
export const INJECTED_BUNDLES = 'operators.operatorframework.io/injected-bundles';
export const INDEX_IMAGE = 'operators.operatorframework.io/index-image';
export const REGISTRY_POD = 'operators.operatorframework.io/registry-pod-name';

export const MANAGED_BY = 'app.kubernetes.io/managed-by';
export const PACKAGE_LABEL = 'pawl.dev/package';
export const CATALOG_LABEL = 'pawl.dev/catalog';

/** On the CatalogSource: what it serves, and a Subscription's config while a reinstall is without one. */
export const DIGEST_ANNOTATION = 'pawl.dev/digest';
export const REPLACES_ANNOTATION = 'pawl.dev/replaces';
export const CONFIG_ANNOTATION = 'pawl.dev/subscription-config';
/** On the CatalogSource: the config that a rollback would restore. */
export const PREVIOUS_CONFIG_ANNOTATION = 'pawl.dev/previous-subscription-config';
/** On the CatalogSource: what reinstalls may have left without an owner. */
export const ORPHANS_ANNOTATION = 'pawl.dev/orphans';

export function indexSourceName(packageName: string): string {
  // OLM puts the name in a label.
  return `${packageName.slice(0, 57).replace(/-+$/, '')}-index`;
}

export function catalogSourceName(packageName: string): string {
  return `${packageName}-catalog`;
}

export function subscriptionName(csv: string): string {
  const isLabel = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(csv);
  return `${
    isLabel
      ? csv
      : csv
          .replace(/[^a-zA-Z0-9]+/g, '-')
          .replace(/^-|-$/g, '')
          .toLowerCase()
  }-sub`;
}

export function ownLabels(packageName: string): Record<string, string> {
  return { [MANAGED_BY]: 'pawl', [PACKAGE_LABEL]: packageName };
}
