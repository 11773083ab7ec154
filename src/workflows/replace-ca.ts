import type * as activities from '../activities/replace-ca.ts';
import type { Phase } from '../kafka/declared/authority.ts';
import { podSetsLock } from '../operations/protocol.ts';
import type { ReplaceCaRequest, ReplaceCaResult } from '../operations/replace-ca.ts';
import { restartFor } from './kafka/certificates.ts';
import { policyOf, rollRequestOf } from './kafka/restarts.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';
import type { Inspection, Op } from './runtime/op.ts';
import { stepsOf } from './runtime/step-name.ts';

const steps = stepsOf<typeof activities>();

const requestOf = (op: Inspection<ReplaceCaRequest>) => rollRequestOf(op, { ...op.request, skip: [] });
const roleOf = (op: Inspection<ReplaceCaRequest>) => (op.request.clients ? ('clients' as const) : undefined);

export const ReplaceCa = defineWorkflow(
  {
    async plan(op: Op<ReplaceCaRequest>) {
      const roll = requestOf(op);
      const planned = await op.read(steps.planReplacement, 'look at the CA', {
        roll,
        policy: policyOf(roll),
        role: roleOf(op),
      });
      return { ...planned, lock: podSetsLock(op.request.name) };
    },
    // Each phase begins by checking that the one before it holds.
    revalidate: async () => undefined,
    adviceOnStopping: (op) => adviceOf(op) ?? 'Nothing was written; run the command again to start over',
    adviceOnFailing: (op, { type }) => (type === 'SUPERSEDED' ? undefined : adviceOf(op)),
  },
  async (op, { plan: { name: cluster, phases, isOwnCa }, oldCa, onlyFor }): Promise<ReplaceCaResult> => {
    const [{ clients, noWaitForClients }, role] = [op.request, roleOf(op)];
    const leftOut = new Set<string>();
    const enter = async (phase: Phase, title: string) => {
      if (!phases.includes(phase)) return [];
      const scope = op.within(title);
      await scope.step(steps.enterPhase, 'begin', { cluster, oldCa, role, phase });
      await scope.step(steps.writeCertificates, 'write the Secrets', { cluster });
      if (clients && phase !== 'trust') {
        const { warnings } = await scope.step(steps.reissueUsers, "write the users' Secrets", { cluster });
        for (const each of warnings) leftOut.add(each);
      }
      if (clients && phase === 'sign') return [];
      return [await restartFor(scope, onlyFor, requestOf(op))];
    };

    const trusting = await enter('trust', 'trust both CAs');
    if (phases.includes('trust') && !noWaitForClients && !clients) {
      const what = isOwnCa
        ? 'your new CA beside the old one'
        : `both CAs in ca.crt of the Secret ${cluster}-cluster-ca-cert`;
      await op.approval('clients', `the nodes trust the new CA. Approve once every client trusts ${what}`, 'Approval');
    }
    const signing = await enter('sign', clients ? 'issue new certificates' : 'show new certificates');
    if (phases.includes('sign') && !noWaitForClients && clients) {
      const question = "the users' Secrets have certificates of the new CA. Approve once every client has loaded one";
      await op.approval('clients', [...leftOut, question].join('; '), 'Approval');
    }
    const rolls = [...trusting, ...signing, ...(await enter('drop', 'trust only the new CA'))];
    const { endTime } = await op.read(steps.verifyCertificates, 'verify every node', { cluster, except: [] });
    await op.step(steps.endReplacement, 'delete the old key', { cluster, oldCa, role });
    return {
      name: cluster,
      restarted: rolls.flatMap(({ restarted }) => restarted),
      endTime,
      clients: clients || undefined,
      warnings: [...new Set([...leftOut, ...rolls.flatMap(({ warnings }) => warnings)])],
    };
  },
);

function adviceOf({ hasWritten }: Inspection): string | undefined {
  return hasWritten
    ? 'The nodes trust each other in every phase. The same command finishes this replacement, and restarts only the pods that still need it'
    : undefined;
}
