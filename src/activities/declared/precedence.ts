// The newest request for a cluster is noted on a Lease, since it must outlast a delete, and an apply that changes
// nothing must count too.
import { isDeepStrictEqual } from 'node:util';
import { Lease } from '../../clients/kube/apis/coordination-v1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { hashOf } from '../../kafka/declared/hash.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import { Latest, supersederOf, withRequest } from '../../kafka/declared/precedence.ts';
import { PawlError } from '../../operation/failure.ts';
import type { Outcome } from '../../operation/protocol.ts';
import type { Step } from '../step.ts';

const LATEST = 'pawl.dev/latest-request';

export interface Turn {
  readonly cluster: string;
  /** What the request declares. */
  readonly content: object;
  readonly timeMs: number;
  readonly wasLatest: boolean;
}

/** Throws if a later request has declared something else. Otherwise this one is noted as the latest. */
export async function checkPrecedence(step: Step, { cluster, content, timeMs, wasLatest }: Turn): Promise<Outcome> {
  const { id, namespace, scheduleTime } = step.operation;
  const [leases, name] = [step.kube.resource(Lease, namespace), namesOf(cluster).requests];
  const scheduleTimeMs = scheduleTime === undefined ? undefined : Date.parse(scheduleTime);
  const own = { id, digest: hashOf(content), timeMs, wasLatest, scheduleTimeMs };
  for (;;) {
    const lease = await leases.get(name);
    const latest = latestIn(lease);
    const later = supersederOf(latest, own, Date.now());
    if (later)
      throw new PawlError('SUPERSEDED', `the later operation ${later.id} has declared ${cluster} otherwise`, {
        object: `lease/${name}`,
        nextStep: scheduleTime
          ? 'Delete the schedule, and create it again with the present documents'
          : 'Run the command again if it is still wanted',
      });
    const next = JSON.stringify(withRequest(latest, own));
    if (isDeepStrictEqual(JSON.parse(next), latest)) return {};
    const annotations = { ...lease?.metadata.annotations, [LATEST]: next };
    try {
      await (lease
        ? leases.update({ ...lease, metadata: { ...lease.metadata, annotations } })
        : leases.create({ metadata: { name, labels: { 'app.kubernetes.io/managed-by': 'pawl' }, annotations } }));
      return {};
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
}

function latestIn(lease: Lease | undefined): Latest {
  try {
    return Latest.parse(JSON.parse(lease?.metadata.annotations[LATEST] ?? ''));
  } catch {
    return {};
  }
}
