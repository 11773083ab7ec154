// OLM's objects as the rules see them, in the namespace "home".
import {
  CatalogSource,
  ClusterServiceVersion,
  InstallPlan,
  Subscription,
} from '../../src/clients/kube/apis/operators-v1alpha1.ts';
import { catalogSource, subscription } from '../../src/olm/catalog.ts';
import { PROPERTIES_ANNOTATION, PROVENANCE, requirementsOf } from '../../src/olm/properties.ts';

export const make = (kind, fields) => kind.schema.parse({ metadata: { name: 'x' }, ...fields });

/** The package is the CSV's name up to the dot. */
export function bundleOf(csv, needs = []) {
  const required = needs.map((packageName) => ({
    type: 'olm.package.required',
    value: { packageName, versionRange: '>=1' },
  }));
  const provenance = {
    digest: `sha256:${csv}`,
    image: `example.com/bundle@sha256:${csv}`,
    source: `example.com/bundle:${csv}`,
  };
  const [name] = csv.split('.');
  const properties = [
    { type: 'olm.package', value: { packageName: name } },
    { type: PROVENANCE, value: provenance },
    ...required,
  ];
  return { ...provenance, package: name, csv, inline: true, crds: [], requires: requirementsOf(required), properties };
}

const specOf = (bundle) => ({
  name: `${bundle.package}-catalog`,
  bundle,
  channel: 'run',
  serving: { opmImage: 'opm' },
});

export const catalogOf = (bundle) => catalogSource(specOf(bundle), 'home');

export function subscriptionTo(bundle, spec = {}, status = {}) {
  const draft = subscription(`${bundle.csv.replace('.', '-')}-sub`, specOf(bundle), 'home');
  return make(Subscription, {
    metadata: { ...draft.metadata, uid: `uid-${bundle.package}` },
    spec: { ...draft.spec, ...spec },
    status: { installedCSV: bundle.csv, currentCSV: bundle.csv, ...status },
  });
}

export function csvOf(
  { csv, properties },
  { replaces = '', owned = [], required = [], namespace = 'home', ...status } = {},
) {
  const uses = (names) => names.map((name) => ({ name, version: 'v1' }));
  const annotations = { [PROPERTIES_ANNOTATION]: JSON.stringify({ properties }) };
  return make(ClusterServiceVersion, {
    metadata: { name: csv, namespace, uid: `${namespace}/${csv}`, annotations },
    spec: { replaces, customresourcedefinitions: { owned: uses(owned), required: uses(required) } },
    status: { phase: 'Succeeded', ...status },
  });
}

export function planOf(bundles, subscribed = []) {
  const step = (kind, bundle) => ({
    resolving: bundle.csv,
    resource: { kind, name: bundle.csv, manifest: JSON.stringify(csvOf(bundle)) },
  });
  const plan = [
    ...bundles.map((bundle) => step('ClusterServiceVersion', bundle)),
    ...subscribed.map((bundle) => step('Subscription', bundle)),
  ];
  return make(InstallPlan, { metadata: { name: 'plan' }, status: { plan } });
}

export function inventoryOf({ subscriptions = [], csvs = [], catalogs = [] }) {
  return { namespace: 'home', subscriptions, csvs, catalogs: catalogs.map((fields) => make(CatalogSource, fields)) };
}
