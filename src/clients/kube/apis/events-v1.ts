import { defineKind, type Scheme } from '../scheme.ts';

export const Event = defineKind({ apiVersion: 'events.k8s.io/v1', kind: 'Event', plural: 'events' }, {});

export function addToScheme(scheme: Scheme): void {
  scheme.add(Event);
}
