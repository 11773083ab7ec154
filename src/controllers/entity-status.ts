// Writes the status of KafkaTopic and KafkaUser resources.
import { type EntityResource, TopicResource, UserResource } from '../clients/kube/apis/pawl-v1alpha1.ts';
import { hasStatus } from '../clients/kube/rest.ts';
import type { Problem } from '../kafka/entities/claims.ts';
import type { Namespaced } from '../services/namespace.ts';
import { publish } from './events.ts';
import { conditionsOf, isSameStatus, pascalCase, type Verdict } from './kafka-rules.ts';

/** This bounds the writes, in place of the client's rate limit, which thousands of them would hold up for minutes. */
const AT_ONCE = 10;
const MAX_EVENTS = 20;

export interface Report {
  readonly resource: EntityResource;
  readonly verdict: Verdict;
  readonly fields?: Partial<EntityResource['status']>;
}

export function stalledBy({ type, message, nextStep }: Problem): Verdict {
  const reason = type === 'INVALID_REQUEST' ? 'InvalidSpec' : pascalCase(type);
  return { holds: 'Stalled', reason, message: `${message}. ${nextStep}.` };
}

export async function writeStatuses({ kube, namespace }: Namespaced, reports: readonly Report[]): Promise<void> {
  const changed = reports.flatMap(({ resource, verdict, fields }) => {
    const { generation } = resource.metadata;
    const conditions = conditionsOf(verdict, generation, resource.status.conditions, Date.now());
    const status = { ...resource.status, warnings: undefined, ...fields, observedGeneration: generation, conditions };
    return isSameStatus(status, resource.status) ? [] : [{ resource, verdict, status }];
  });
  for (let at = 0; at < changed.length; at += AT_ONCE) {
    const writes = changed.slice(at, at + AT_ONCE).map(({ resource, status }) =>
      kube
        .resource(resource.kind === TopicResource.kind ? TopicResource : UserResource, namespace)
        .updateStatus({ ...resource, status }, { unmetered: true })
        // It has changed or gone meanwhile, and that brings another pass.
        .catch((error: unknown) => hasStatus(error, 404, 409) || Promise.reject(error)),
    );
    await Promise.all(writes);
  }
  const notices = changed.flatMap(({ resource, verdict, status }) => [
    ...(verdict.holds === 'Stalled' ? [{ resource, ...verdict }] : []),
    ...(status.warnings ?? [])
      .filter((message) => !resource.status.warnings?.includes(message))
      .map((message) => ({ resource, reason: 'Warning', message })),
  ]);
  for (const { resource, reason, message } of notices.slice(0, MAX_EVENTS))
    void publish(kube, resource, { type: 'Warning', reason, message });
}
