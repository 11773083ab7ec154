import type * as activities from '../activities/apply-kafka.ts';
import type { ApplyKafkaResult } from '../operations/apply-kafka.ts';
import { durationMs } from '../operations/duration.ts';
import { PawlError } from '../operations/failure.ts';
import { adviceOnFailing, adviceOnStopping, optionsChangedBy, replacedBy } from './kafka/apply-advice.ts';
import { partsOf, plan, revalidate } from './kafka/apply-plan.ts';
import { expectLatest, turnOf } from './kafka/precedence.ts';
import { roll } from './kafka/roll.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';
import { stepsOf } from './runtime/step-name.ts';

const steps = stepsOf<typeof activities>();

export const ApplyKafka = defineWorkflow(
  { plan, revalidate, adviceOnStopping, adviceOnFailing },
  async (
    op,
    {
      plan: { name: cluster, changes, moreChanges, liveOptions, reloads, bootstrap },
      cautions,
      level,
      hasClaims,
      exposes,
      hasTopics,
      hasUsers,
      target,
    },
  ): Promise<ApplyKafkaResult> => {
    const { declared, roll: request, policy, timeMs } = partsOf(op);
    const entities = { documents: declared.documents, timeMs, target };
    const applyUsers = () => op.step(steps.applyUsers, 'write the users', entities);
    const applyTopics = async () => (hasTopics ? op.step(steps.applyTopics, 'write the topics', entities) : undefined);
    if (target) {
      const warnings = warningsOf(
        { warnings: cautions },
        hasUsers ? await applyUsers() : undefined,
        await applyTopics(),
      );
      return { name: cluster, changes, moreChanges, liveOptions, restarted: [], bootstrap, warnings };
    }

    const { skip, replaceUnresponsive, allowDataLoss } = request;
    const nodes = { cluster, except: skip, patienceMs: durationMs(request.patience), allowDataLoss };
    const live = { cluster, expected: liveOptions };

    if (!op.hasWritten) await expectLatest(op, declared);
    await op.step(steps.ensurePodSetCrd, 'ensure the PodSet CRD', {});
    if (exposes)
      await op.step(steps.exposeListeners, 'expose the listeners', { declared, patienceMs: nodes.patienceMs });
    await op.step(steps.issueCertificates, 'issue certificates', declared);
    const { isExempting } = await op.step(steps.writeObjects, 'write the objects', declared);
    await op.step(steps.awaitNodes, 'wait for new nodes', { ...nodes, except: [...skip, ...replaceUnresponsive] });
    const retained = hasClaims ? await op.step(steps.retainVolumes, 'retain the volumes', { cluster }) : undefined;
    if (request.canary) {
      const { question } = await op.step(steps.tryOptions, 'change options on one broker', { ...live, except: skip });
      if (question) await op.approval('options-canary', question);
    }
    await op.step(steps.reconfigure, 'change options live', live);
    const loaded =
      reloads && (await op.step(steps.reloadCertificates, 'reload certificates', { cluster, pods: reloads }));
    const grows = changes.some(
      ({ action, object }) => action === 'update' && object.startsWith('persistentvolumeclaim/'),
    );
    const volumes = grows ? await op.read(steps.awaitVolumes, 'wait for volumes to grow', { cluster }) : undefined;

    const restartOutdated = async (scope: typeof op) => {
      const planned = await scope.read(steps.planRoll, 'plan the roll', { request, policy });
      if (planned.refusal) throw new PawlError(planned.refusal.type, planned.refusal.message, planned.refusal);
      const result = await roll(scope, planned, request);
      if (planned.plan.pods.length === 0) return result;
      // Nodes that were down could not be asked about an option that outranks their files.
      await scope.step(steps.reconfigure, 'change options live', { cluster, expected: [] });
      await scope.step(steps.awaitNodes, 'check every node', nodes);
      return result;
    };
    const rolls = [await restartOutdated(op)];
    const users = hasUsers || isExempting ? await applyUsers() : undefined;
    if (isExempting) {
      const scope = op.within('enforce the ACLs');
      await scope.step(steps.endExemption, "end the users' exemption", declared);
      await scope.step(steps.writeObjects, 'write the objects', declared);
      await scope.step(steps.awaitNodes, 'wait for the nodes', nodes);
      rolls.push(await restartOutdated(scope));
    }
    const verified = await op.read(steps.verifyNodes, 'verify every node', { cluster, except: skip });
    await op.step(steps.retireNodes, 'remove what is left of former nodes', { cluster });
    const retired = await op.step(steps.retirePorts, 'remove the ports of former listeners', declared);
    const turn = turnOf(op, declared);
    const raised = await op.step(steps.raiseMetadataVersion, 'check the metadata version', { cluster, level, turn });
    const topics = await applyTopics();
    return {
      name: cluster,
      changes,
      moreChanges,
      liveOptions: optionsChangedBy(op),
      reloaded: loaded?.reloaded,
      restarted: [...replacedBy(op), ...rolls.flatMap(({ restarted }) => restarted)],
      metadataVersion: raised.metadataVersion,
      bootstrap: retired.bootstrap ?? bootstrap,
      warnings: warningsOf(
        { warnings: cautions },
        retained,
        volumes,
        verified,
        ...rolls,
        users,
        retired,
        raised,
        topics,
      ),
    };
  },
);

function warningsOf(...results: ({ warnings?: readonly string[] } | undefined)[]): string[] {
  return [...new Set(results.flatMap((each) => each?.warnings ?? []))];
}
