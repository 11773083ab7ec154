import type * as activities from '../activities/renew-kafka.ts';
import { podSetsLock } from '../operations/protocol.ts';
import type { RenewKafkaRequest, RenewKafkaResult } from '../operations/renew-kafka.ts';
import { restartFor } from './kafka/certificates.ts';
import { policyOf, rollRequestOf } from './kafka/restarts.ts';
import { basisOfRoll } from './kafka/roll.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';
import type { Inspection, Op } from './runtime/op.ts';
import { stepsOf } from './runtime/step-name.ts';

const steps = stepsOf<typeof activities>();

export const RenewKafka = defineWorkflow(
  {
    async plan(op: Op<RenewKafkaRequest>) {
      const { name, ifDue, requireApproval } = op.request;
      const args = { roll: rollRequestOf(op, op.request), policy: policyOf(op.request), ifDue };
      const planned = await op.read(steps.planRenewal, 'look at the certificates', args);
      const { secrets, reloads, roll } = planned.plan;
      // A reload disturbs no client, so it waits for no window.
      const isIdle = roll.pods.length === 0 && !(requireApproval && secrets.length + reloads.length > 0);
      return { ...planned, lock: podSetsLock(name), isIdle };
    },
    // Every step looks at the certificates afresh, so only an approval of what the pods come back with can go stale.
    async revalidate(op) {
      const [rolling] = op.results(steps.planRoll);
      if (!rolling || !(op.request.requireApproval || op.request.canary)) return undefined;
      const basis = await basisOfRoll(op, rolling);
      return basis === rolling.basis ? undefined : { basis };
    },
    adviceOnStopping: (op) => adviceOf(op) ?? 'Nothing was written; run the command again to start over',
    adviceOnFailing: adviceOf,
  },
  async (op, { plan: { name: cluster, secrets, reloads }, reissue, onlyFor }): Promise<RenewKafkaResult> => {
    await op.step(steps.writeCertificates, 'issue certificates', { cluster, reissue });
    const { reloaded = [] } =
      reloads.length > 0
        ? await op.step(steps.reloadCertificates, 'reload certificates', { cluster, pods: reloads })
        : {};
    const { restarted, warnings } = await restartFor(op, onlyFor, rollRequestOf(op, op.request));
    const shown = await op.read(steps.verifyCertificates, 'verify every node', { cluster, except: op.request.skip });
    return {
      name: cluster,
      secrets,
      reloaded,
      restarted,
      endTime: shown.endTime,
      warnings: [...warnings, ...shown.warnings],
    };
  },
);

function adviceOf({ hasWritten }: Inspection): string | undefined {
  return hasWritten
    ? 'The Secrets may be renewed, and old and new certificates work together. With --if-due, the command restarts only the pods that still need it'
    : undefined;
}
