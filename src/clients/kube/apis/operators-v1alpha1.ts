import * as z from 'zod';
import { Condition, LabelSelector, listOf, part } from '../meta.ts';
import { type DraftOf, defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

const apiVersion = 'operators.coreos.com/v1alpha1';
const text = z.string().default('');

export const CatalogSource = defineKind(
  { apiVersion, kind: 'CatalogSource', plural: 'catalogsources' },
  {
    spec: part({ sourceType: text, address: text, image: text, publisher: text, secrets: listOf(z.string()) }),
    status: part({ connectionState: part({ address: text, lastObservedState: text }) }),
  },
);

export const Subscription = defineKind(
  { apiVersion, kind: 'Subscription', plural: 'subscriptions' },
  {
    spec: z.looseObject({
      name: z.string(),
      source: z.string(),
      sourceNamespace: z.string(),
      channel: text,
      startingCSV: text,
      installPlanApproval: text,
    }),
    status: part({
      installedCSV: text,
      currentCSV: text,
      installPlanRef: z.looseObject({ name: z.string() }).nullish(),
      conditions: listOf(Condition),
    }),
  },
);

export const InstallPlan = defineKind(
  { apiVersion, kind: 'InstallPlan', plural: 'installplans' },
  {
    spec: part({
      approved: z.boolean().default(false),
      clusterServiceVersionNames: listOf(z.string()),
    }),
    status: part({
      phase: text,
      message: text,
      conditions: listOf(z.looseObject({ type: text, status: text, reason: text, message: text })),
      plan: listOf(
        z.looseObject({
          resolving: z.string(),
          status: text,
          resource: z.looseObject({ group: text, version: text, kind: z.string(), name: z.string(), manifest: text }),
        }),
      ),
    }),
  },
);

const CrdUse = z.looseObject({ name: z.string(), version: text });

export const ClusterServiceVersion = defineKind(
  { apiVersion, kind: 'ClusterServiceVersion', plural: 'clusterserviceversions' },
  {
    spec: part({
      version: text,
      replaces: text,
      customresourcedefinitions: part({ owned: listOf(CrdUse), required: listOf(CrdUse) }),
      apiservicedefinitions: part({ owned: listOf(z.looseObject({ group: text, version: text })) }),
      webhookdefinitions: listOf(
        z.looseObject({ type: text, deploymentName: text, conversionCRDs: listOf(z.string()) }),
      ),
      install: part({
        spec: part({
          deployments: listOf(z.looseObject({ name: text, spec: part({ selector: LabelSelector.nullish() }) })),
        }),
      }),
    }),
    status: part({
      phase: text,
      reason: text,
      message: text,
      conditions: listOf(
        z.looseObject({ phase: text, reason: text, message: text, lastTransitionTime: z.string().nullish() }),
      ),
      requirementStatus: listOf(z.looseObject({ kind: text, name: text, status: text, message: text })),
    }),
  },
);

export type CatalogSource = ObjectOf<typeof CatalogSource>;
export type CatalogSourceDraft = DraftOf<typeof CatalogSource>;
export type Subscription = ObjectOf<typeof Subscription>;
export type SubscriptionDraft = DraftOf<typeof Subscription>;
export type InstallPlan = ObjectOf<typeof InstallPlan>;
export type ClusterServiceVersion = ObjectOf<typeof ClusterServiceVersion>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(CatalogSource, Subscription, InstallPlan, ClusterServiceVersion);
}
