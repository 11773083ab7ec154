import * as z from 'zod';
import type { Pod } from '../clients/kube/apis/core-v1.ts';

/** The annotation that pawl leaves on a pod that it has brought about. It goes with the pod. This is a stored format. */
export const RECORD = 'pawl.dev/restarted';

const RestartRecord = z.object({
  operation: z.string(),
  /** Lets a roll begin although no pod answers. */
  clusterId: z.string(),
  nodeId: z.number().optional(),
  /** As they were just before the pod was made. */
  mounts: z.record(z.string(), z.string()).optional(),
});

export type RestartRecord = z.output<typeof RestartRecord>;

export function recordOf(pod: Pod | undefined): RestartRecord | undefined {
  try {
    return RestartRecord.parse(JSON.parse(pod?.metadata.annotations[RECORD] ?? ''));
  } catch {
    return undefined;
  }
}
