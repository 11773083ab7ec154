import * as z from 'zod';
import { LabelSelector, listOf, part } from '../meta.ts';
import { type DraftOf, defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

export const operatorGroupShape = {
  spec: part({ targetNamespaces: listOf(z.string()), selector: LabelSelector.nullish() }),
  status: part({ namespaces: listOf(z.string()) }),
};

export const OperatorGroup = defineKind(
  { apiVersion: 'operators.coreos.com/v1', kind: 'OperatorGroup', plural: 'operatorgroups' },
  operatorGroupShape,
);

/** OLM's list of what belongs to one install, named "<package>.<namespace>". */
export const Operator = defineKind(
  { apiVersion: 'operators.coreos.com/v1', kind: 'Operator', plural: 'operators', scope: 'Cluster' },
  {
    status: part({
      components: part({ refs: listOf(z.looseObject({ apiVersion: z.string(), kind: z.string(), name: z.string() })) }),
    }),
  },
);

export type OperatorGroup = ObjectOf<typeof OperatorGroup>;
export type OperatorGroupDraft = DraftOf<typeof OperatorGroup>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(OperatorGroup, Operator);
}
