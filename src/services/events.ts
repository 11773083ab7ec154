import { Event } from '../clients/kube/apis/events-v1.ts';
import type { Clientset } from '../clients/kube/clientset.ts';
import { microTime } from '../clients/kube/meta.ts';
import { clip, oneLine } from '../operations/text.ts';

interface Report {
  /** It ends the Event's name, so a second report with the same id about the same object is refused. */
  readonly id: string;
  readonly type: 'Normal' | 'Warning';
  readonly action: string;
  readonly reason: string;
  readonly message: string;
  readonly reporter: string;
}

export async function createEvent(
  kube: Clientset,
  regarding: { apiVersion: string; kind: string; namespace?: string; name: string; uid: string },
  { id, type, action, reason, message, reporter }: Report,
): Promise<void> {
  await kube.resource(Event, regarding.namespace).create({
    metadata: { name: `${regarding.name.slice(0, 200)}.pawl-${id}` },
    eventTime: microTime(),
    type,
    action,
    reason,
    note: clip(oneLine(message), 1000),
    regarding,
    reportingController: 'pawl.dev/pawl',
    reportingInstance: reporter.slice(0, 128),
  });
}
