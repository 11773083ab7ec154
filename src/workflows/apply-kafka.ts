import { patched } from '@temporalio/workflow';
import type { StepResult } from '../activities/index.ts';
import type { ApplyKafkaPlan, ApplyKafkaRequest, ApplyKafkaResult } from '../operations/apply-kafka.ts';
import { durationMs } from '../operations/duration.ts';
import { PawlError } from '../operations/failure.ts';
import { Precedence } from './kafka/precedence.ts';
import { mayHaveDeleted, podSetsLock, policyOf, rollProcedure } from './kafka/roll.ts';
import { defineOperation } from './shell.ts';

export const ApplyKafka = defineOperation<ApplyKafkaRequest, ApplyKafkaPlan, ApplyKafkaResult>(
  (request, op, { target: cluster }) => {
    const { documents, image, ...pace } = request;
    const declared = { documents, image };
    const rollRequest = { ...pace, name: cluster, otherNames: [], all: false, pods: [], ignoreOwner: false };
    const roll = rollProcedure(rollRequest, op);
    const precedence = new Precedence(op, request, cluster, declared);
    const { allowDataLoss } = request;
    const patienceMs = durationMs(request.patience);
    const [liveOptions, replaced, warnings] = [new Set<string>(), new Set<string>(), new Set<string>()];
    const note = (into: Set<string>, items: readonly string[]) => items.forEach((item) => into.add(item));
    let planned: StepResult<'planApply'> | undefined;
    let stage: 'planned' | 'writing' | 'written' | 'rolling' = 'planned';

    /** The options that a step which has not returned may have changed. */
    let underWay: readonly string[] = [];

    const reconfigure = async (expected: readonly string[]) => {
      underWay = expected;
      note(liveOptions, (await op.run('reconfigure', 'change options live', { cluster, expected })).options);
      underWay = [];
    };
    const awaitNodes = async (summary: string, except: readonly string[]) =>
      note(replaced, (await op.run('awaitNodes', summary, { cluster, except, patienceMs, allowDataLoss })).replaced);
    const whatIsInForce = (isBeforeDelete = false) => {
      const restarted = [...replaced, ...roll.restarted];
      const objects = stage === 'writing' ? 'Some of the new objects may be written' : 'The new objects are written';
      return [
        planned?.plan.changes.length ? `${objects}, and any pod that restarts gets them` : 'No object was changed',
        liveOptions.size > 0 && `In force without a restart: ${[...liveOptions].join(', ')}`,
        underWay.length > 0 && `Perhaps in force already: ${underWay.join(', ')}`,
        restarted.length > 0 && `Restarted, and running as declared: ${restarted.join(', ')}`,
        !isBeforeDelete && roll.underWay().length > 0 && `Perhaps restarted: ${roll.underWay().join(', ')}`,
        'All else runs as before',
      ]
        .filter(Boolean)
        .join('. ');
    };

    return {
      async plan() {
        // After the first write, a new look would show only the rest of the difference.
        if (!planned || stage === 'planned')
          planned = await precedence.around(() =>
            op.run('planApply', 'compare the documents with the cluster', {
              declared,
              roll: rollRequest,
              policy: policyOf(request),
            }),
          );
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

      async run({ changes, bootstrap, liveOptions: expected }) {
        await precedence.check();
        if (stage === 'planned' || stage === 'writing') {
          stage = 'writing';
          await op.run('ensurePodSetCrd', 'ensure the PodSet CRD', {});
          await op.run('issueCertificates', 'issue certificates', declared);
          await op.run('writeObjects', 'write the objects', declared);
          stage = 'written';
        }
        if (stage === 'written') {
          await awaitNodes('wait for new nodes', [...request.skip, ...request.replaceUnresponsive]);
          await reconfigure(expected);
          if (changes.some(({ action, object }) => action === 'update' && object.startsWith('persistentvolumeclaim/')))
            note(warnings, (await op.run('awaitVolumes', 'wait for volumes to grow', { cluster })).warnings);
        }

        stage = 'rolling';
        const { plan, refusal } = await roll.plan();
        if (refusal) throw new PawlError(refusal.type, refusal.message, refusal);
        const rolled = await roll.run(plan);
        if (plan.pods.length > 0) {
          // Nodes that were down could not be asked about an option that outranks their files.
          await reconfigure([]);
          await awaitNodes('check every node', request.skip);
        }
        // A history of format 1 lacks this step.
        if (patched('verify'))
          note(
            warnings,
            (await op.run('verifyNodes', 'verify every node', { cluster, except: request.skip })).warnings,
          );
        await op.run('retireNodes', 'remove what is left of former nodes', { cluster });
        const raised = await op.run('raiseMetadataVersion', 'check the metadata version', {
          cluster,
          level: planned?.level,
          turn: precedence.turn,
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

      adviceOnFailing({ type }) {
        if (stage === 'planned') return undefined;
        if (type === 'SUPERSEDED') return 'What this one has written stays, until the later one changes it';
        return `${type === 'RESTART_FAILED' ? 'An apply of the corrected documents is such a roll. ' : ''}${whatIsInForce()}`;
      },

      adviceOnStopping: (blocker) =>
        stage === 'planned'
          ? 'Nothing was written; run the command again to start over'
          : `${whatIsInForce(!mayHaveDeleted(blocker))}. The same command goes on from there, and restarts only the pods that still need it`,
    };
  },
);
