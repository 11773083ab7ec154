import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { Event } from '../clients/kube/apis/events-v1.ts';
import type { Clientset } from '../clients/kube/clientset.ts';
import { type KubeObject, microTime } from '../clients/kube/meta.ts';
import { clip, oneLine } from '../operations/text.ts';

export interface Notice {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

/** An Event that cannot be written is dropped, as nothing depends on one. */
export async function publish(
  kube: Clientset,
  { apiVersion, kind, metadata }: KubeObject,
  { type, reason, message }: Notice,
): Promise<void> {
  const { namespace, name, uid } = metadata;
  const event = {
    metadata: { name: `${name.slice(0, 200)}.pawl-${randomBytes(8).toString('hex')}` },
    eventTime: microTime(),
    type,
    action: 'Reconcile',
    reason,
    note: clip(oneLine(message), 1000),
    regarding: { apiVersion, kind, namespace, name, uid },
    reportingController: 'pawl.dev/pawl',
    reportingInstance: hostname().slice(0, 128),
  };
  await kube
    .resource(Event, namespace)
    .create(event)
    .catch(() => undefined);
}
