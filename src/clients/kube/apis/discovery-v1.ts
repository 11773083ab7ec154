import * as z from 'zod';
import { listOf } from '../meta.ts';
import { defineKind, type Scheme } from '../scheme.ts';

export const EndpointSlice = defineKind(
  { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', plural: 'endpointslices' },
  { endpoints: listOf(z.looseObject({ addresses: listOf(z.string()) })) },
);

export function addToScheme(scheme: Scheme): void {
  scheme.add(EndpointSlice);
}
