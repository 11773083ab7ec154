import * as z from 'zod';
import { LabelSelector, listOf, part } from '../meta.ts';
import { defineKind, type ObjectOf, type Scheme } from '../scheme.ts';
import { BalancerStatus } from './core-v1.ts';

const apiVersion = 'networking.k8s.io/v1';

export const Ingress = defineKind(
  { apiVersion, kind: 'Ingress', plural: 'ingresses' },
  { spec: part({ rules: listOf(z.looseObject({ host: z.string().optional() })) }), status: BalancerStatus },
);

const Rule = z.looseObject({
  ports: listOf(z.looseObject({ port: z.union([z.number(), z.string()]).optional() })),
  from: listOf(z.looseObject({})),
});

export const NetworkPolicy = defineKind(
  { apiVersion, kind: 'NetworkPolicy', plural: 'networkpolicies' },
  { spec: part({ podSelector: LabelSelector.prefault({}), policyTypes: listOf(z.string()), ingress: listOf(Rule) }) },
);

export type Ingress = ObjectOf<typeof Ingress>;
export type NetworkPolicy = ObjectOf<typeof NetworkPolicy>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(Ingress, NetworkPolicy);
}
