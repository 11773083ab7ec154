import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Clientset } from '../clients/kube/clientset.ts';
import type { KubeObject } from '../clients/kube/meta.ts';
import { createEvent } from '../services/events.ts';

export interface Notice {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

/** An Event that cannot be written is dropped, as nothing depends on one. */
export async function publish(
  kube: Clientset,
  { apiVersion, kind, metadata }: KubeObject,
  notice: Notice,
): Promise<void> {
  const { namespace, name, uid } = metadata;
  const report = { ...notice, id: randomBytes(8).toString('hex'), action: 'Reconcile', reporter: hostname() };
  await createEvent(kube, { apiVersion, kind, namespace, name, uid }, report).catch(() => undefined);
}
