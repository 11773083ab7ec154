import * as z from 'zod';
import { part } from '../meta.ts';
import { defineKind, type ObjectOf, type Scheme } from '../scheme.ts';

export const Lease = defineKind(
  { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', plural: 'leases' },
  {
    spec: part({
      holderIdentity: z.string().default(''),
      leaseDurationSeconds: z.number().optional(),
      acquireTime: z.string().optional(),
      renewTime: z.string().optional(),
      leaseTransitions: z.number().default(0),
    }),
  },
);

export type Lease = ObjectOf<typeof Lease>;

export function addToScheme(scheme: Scheme): void {
  scheme.add(Lease);
}
