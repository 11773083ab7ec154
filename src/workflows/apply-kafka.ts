import type { StepResult } from '../activities/index.ts';
import type { ApplyKafkaPlan, ApplyKafkaRequest, ApplyKafkaResult } from '../operation/apply-kafka.ts';
import { durationMs } from '../operation/duration.ts';
import { PawlError } from '../operation/failure.ts';
import { podSetsLock, policyOf, rollProcedure } from './kafka/roll.ts';
import { defineOperation } from './shell.ts';

export const ApplyKafka = defineOperation<ApplyKafkaRequest, ApplyKafkaPlan, ApplyKafkaResult>(
  (request, op, { target: cluster }) => {
    const { documents, image, ...pace } = request;
    const declared = { documents, image };
    const rollRequest = { ...pace, name: cluster, otherNames: [], all: false, pods: [] };
    const roll = rollProcedure(rollRequest, op);
    const patienceMs = durationMs(request.patience);
    const [liveOptions, replaced, warnings] = [new Set<string>(), new Set<string>(), new Set<string>()];
    const note = (into: Set<string>, items: readonly string[]) => items.forEach((item) => into.add(item));
    let planned: StepResult<'planApply'> | undefined;
    let stage: 'planned' | 'writing' | 'written' | 'rolling' = 'planned';

    const reconfigure = async () =>
      note(liveOptions, (await op.run('reconfigure', 'change options live', { cluster })).options);
    const awaitNodes = async (summary: string, except: readonly string[]) =>
      note(replaced, (await op.run('awaitNodes', summary, { cluster, except, patienceMs })).replaced);

    return {
      async plan() {
        // After the first write, a new look would show only the rest of the difference.
        if (!planned || stage === 'planned')
          planned = await op.run('planApply', 'compare the documents with the cluster', {
            declared,
            roll: rollRequest,
            policy: policyOf(request),
          });
        const { plan, refusal, clusterWindows } = planned;
        const work = [...plan.changes, ...plan.newPods, ...plan.liveOptions, ...plan.roll.pods];
        return {
          plan,
          refusal,
          clusterWindows,
          lock: podSetsLock(cluster),
          isIdle: work.length === 0 && !plan.raisesMetadataTo,
        };
      },

      async run({ changes, bootstrap }) {
        // Written once only: during a later hold, a newer apply may have had its turn.
        if (stage === 'planned' || stage === 'writing') {
          stage = 'writing';
          await op.run('ensurePodSetCrd', 'ensure the PodSet CRD', {});
          await op.run('issueCertificates', 'issue certificates', declared);
          await op.run('writeObjects', 'write the objects', declared);
          stage = 'written';
        }
        if (stage === 'written') {
          await awaitNodes('wait for new nodes', [...request.skip, ...request.replaceUnresponsive]);
          await reconfigure();
          if (changes.some(({ action, object }) => action === 'update' && object.startsWith('persistentvolumeclaim/')))
            note(warnings, (await op.run('awaitVolumes', 'wait for volumes to grow', { cluster })).warnings);
        }

        stage = 'rolling';
        const { plan, refusal } = await roll.plan();
        if (refusal) throw new PawlError(refusal.type, refusal.message, refusal);
        const rolled = await roll.run(plan);
        if (plan.pods.length > 0) {
          // Nodes that were down could not be asked about an option that outranks their files.
          await reconfigure();
          await awaitNodes('check every node', request.skip);
        }
        await op.run('retireNodes', 'remove what is left of former nodes', { cluster });
        const raised = await op.run('raiseMetadataVersion', 'check the metadata version', {
          cluster,
          level: planned?.level,
        });
        return {
          name: cluster,
          changes,
          liveOptions: [...liveOptions],
          restarted: [...replaced, ...rolled.restarted],
          metadataVersion: raised.metadataVersion,
          bootstrap,
          warnings: [...warnings, ...rolled.warnings, ...raised.warnings],
        };
      },

      adviceOnFailing: ({ type }) =>
        type === 'RESTART_FAILED' ? 'An apply of the corrected documents is such a roll' : undefined,

      adviceOnStopping: () =>
        stage === 'planned'
          ? 'Nothing was written; run the command again to start over'
          : 'What was written stays. The same command goes on from there, and restarts only the pods that still need it',
    };
  },
);
