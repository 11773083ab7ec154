import { Condition, listOf, part } from '../meta.ts';
import { defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

/** It has the name of its CSV. The operator writes `conditions`, and an admin `overrides`. */
export const OperatorCondition = defineKind(
  { apiVersion: 'operators.coreos.com/v2', kind: 'OperatorCondition', plural: 'operatorconditions' },
  {
    spec: part({ conditions: listOf(Condition), overrides: listOf(Condition) }),
    status: part({ conditions: listOf(Condition) }),
  },
);

export type OperatorCondition = ObjectOf<typeof OperatorCondition>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(OperatorCondition);
}
