import { defineKind, type Scheme } from '../scheme.ts';
import { operatorGroupShape } from './operators-v1.ts';

/** The same shape as v1, for clusters that serve only this version. */
export const OperatorGroup = defineKind(
  { apiVersion: 'operators.coreos.com/v1alpha2', kind: 'OperatorGroup', plural: 'operatorgroups' },
  operatorGroupShape,
);

export function addToScheme(scheme: Scheme): void {
  scheme.add(OperatorGroup);
}
