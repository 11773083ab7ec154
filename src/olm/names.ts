// operator-sdk finds an install by these names and annotations, so that it can upgrade and clean up ours.

export const CHANNEL = 'operator-sdk-run-bundle';
export const OPERATOR_GROUP = 'operator-sdk-og';
export const INJECTED_BUNDLES = 'operators.operatorframework.io/injected-bundles';
export const INDEX_IMAGE = 'operators.operatorframework.io/index-image';

export const MANAGED_BY = 'app.kubernetes.io/managed-by';
export const PACKAGE_LABEL = 'pawl.dev/package';
export const CATALOG_LABEL = 'pawl.dev/catalog';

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
