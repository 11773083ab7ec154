// The newest request for a cluster is noted on a Lease, since it must outlast a delete, and an apply that changes
// nothing must count too.
import { Lease } from '../../clients/kube/apis/coordination-v1.ts';
import { hasStatus } from '../../clients/kube/rest.ts';
import { hashOf } from '../../kafka/declared/hash.ts';
import { namesOf } from '../../kafka/declared/names.ts';
import { isSuperseded, Latest, withRequest } from '../../kafka/declared/precedence.ts';
import { PawlError } from '../../operations/failure.ts';
import type { Outcome } from '../../operations/protocol.ts';
import type { Step } from '../step.ts';
import { expectWanted } from './ownership.ts';

const LATEST = 'pawl.dev/latest-request';

export interface Turn {
  readonly cluster: string;
  /** What the request declares. */
  readonly content: object;
  readonly timeMs: number;
  /** As the last check returned it. */
  readonly generation?: number;
}

/** Throws if a later request has declared something else. Otherwise this one is noted as the latest. */
export async function checkPrecedence(
  step: Step,
  { cluster, content, timeMs, generation }: Turn,
): Promise<Outcome & { generation: number }> {
  const { id, namespace, scheduleTime } = step.operation;
  const [leases, name] = [step.kube.resource(Lease, namespace), namesOf(cluster).requests];
  const own = { id, digest: hashOf(content), timeMs: scheduleTime ? Date.parse(scheduleTime) : timeMs, generation };
  await expectWanted(step, cluster, { mustBeLatest: generation === undefined });
  for (;;) {
    const lease = await leases.get(name);
    const latest = latestIn(lease);
    if (latest && isSuperseded(own, latest, Date.now()))
      throw new PawlError(
        'SUPERSEDED',
        `the later operation ${latest.id} has since declared what becomes of ${cluster}`,
        {
          object: `lease/${name}`,
          nextStep: scheduleTime
            ? 'Delete the schedule, and create it again with the present documents'
            : 'Run the command again if it is still wanted',
        },
      );
    const next = withRequest(latest, own);
    if (next === latest) return { generation: next.generation };
    const annotations = { ...lease?.metadata.annotations, [LATEST]: JSON.stringify(next) };
    try {
      await (lease
        ? leases.update({ ...lease, metadata: { ...lease.metadata, annotations } })
        : leases.create({ metadata: { name, labels: { 'app.kubernetes.io/managed-by': 'pawl' }, annotations } }));
      return { generation: next.generation };
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
}

function latestIn(lease: Lease | undefined): Latest | undefined {
  try {
    return Latest.parse(JSON.parse(lease?.metadata.annotations[LATEST] ?? ''));
  } catch {
    return undefined;
  }
}
