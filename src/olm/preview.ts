import { dump } from 'js-yaml';
import { refOf } from '../clients/kube/status.ts';
import { type CatalogSpec, catalogConfigMap, catalogServer, catalogSource, subscription } from './catalog.ts';
import { type Index, indexSource } from './index-image.ts';
import { type GroupChoice, operatorGroup } from './install-mode.ts';

interface Install {
  readonly namespace: string;
  readonly catalog: CatalogSpec;
  readonly index?: Index;
  readonly group: GroupChoice;
  readonly config?: object;
  /** Absent if the one that exists stays as it is. */
  readonly subscription?: string;
}

/** The objects that an install writes. The catalog's content is left out, as the plan goes into history. */
export function previewObjects({ namespace, catalog, index, group, config, ...names }: Install): {
  objects: string[];
  manifests: string;
} {
  const { service, deployment } = catalogServer(catalog);
  const olm = 'operators.coreos.com/v1alpha1';
  const objects = [
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      ...catalogConfigMap(catalog, `(the catalog entry of ${catalog.bundle.csv})`),
    },
    { apiVersion: 'v1', kind: 'Service', ...service },
    { apiVersion: 'apps/v1', kind: 'Deployment', ...deployment },
    { apiVersion: olm, kind: 'CatalogSource', ...catalogSource(catalog, namespace) },
    ...(index?.hasContent
      ? [{ apiVersion: olm, kind: 'CatalogSource', ...indexSource(catalog.bundle.package, index, catalog.serving) }]
      : []),
    ...(group.existing
      ? []
      : [{ apiVersion: 'operators.coreos.com/v1', kind: 'OperatorGroup', ...operatorGroup(group) }]),
    ...(names.subscription === undefined
      ? []
      : [{ apiVersion: olm, kind: 'Subscription', ...subscription(names.subscription, catalog, namespace, config) }]),
  ];
  const toYaml = (object: (typeof objects)[number]) =>
    dump(JSON.parse(JSON.stringify({ ...object, metadata: { ...object.metadata, namespace } })));
  return { objects: objects.map(refOf), manifests: objects.map(toYaml).join('---\n') };
}
