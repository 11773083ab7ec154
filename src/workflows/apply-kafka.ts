import type * as activities from '../activities/apply-kafka.ts';
import type { ApplyKafkaResult } from '../operations/apply-kafka.ts';
import { durationMs } from '../operations/duration.ts';
import { PawlError } from '../operations/failure.ts';
import { adviceOnFailing, adviceOnStopping, optionsChangedBy, replacedBy } from './kafka/apply-advice.ts';
import { partsOf, plan, revalidate } from './kafka/apply-plan.ts';
import { moveReplicas } from './kafka/moves.ts';
import { expectLatest, turnOf } from './kafka/precedence.ts';
import { changeVoters, goalOf, handOver } from './kafka/resizing.ts';
import { roll } from './kafka/roll.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';
import { stepsOf } from './runtime/step-name.ts';

const steps = stepsOf<typeof activities>();

export const ApplyKafka = defineWorkflow(
  { plan, revalidate, adviceOnStopping, adviceOnFailing },
  async (op, planned): Promise<ApplyKafkaResult> => {
    const { quorum, cautions, level, hasClaims, exposes, hasTopics, hasUsers, target } = planned;
    const {
      name: cluster,
      changes,
      moreChanges,
      liveOptions,
      reloads,
      bootstrap,
      moves,
      convertsQuorum,
    } = planned.plan;
    const { declared, roll: request, policy, timeMs } = partsOf(op);
    const entities = { documents: declared.documents, timeMs, target };
    const applyUsers = () => op.step(steps.applyUsers, 'write the users', entities);
    const applyTopics = async () => (hasTopics ? op.step(steps.applyTopics, 'write the topics', entities) : undefined);
    if (target) {
      const [users, goal] = [hasUsers ? await applyUsers() : undefined, goalOf(moves)];
      const run = goal && (await moveReplicas(op, { target, goal, run: 1 }, op.request));
      const warnings = warningsOf({ warnings: cautions }, users, run, await applyTopics());
      return {
        name: cluster,
        changes,
        moreChanges,
        liveOptions,
        restarted: [],
        moved: run?.moved,
        bootstrap,
        warnings,
      };
    }

    const { replaceUnresponsive, allowDataLoss } = request;
    const patienceMs = durationMs(request.patience);
    const live = { cluster, expected: liveOptions };

    if (!op.hasWritten) await expectLatest(op, declared);
    await op.step(steps.ensurePodSetCrd, 'ensure the PodSet CRD', {});
    if (convertsQuorum)
      await op.step(steps.convertQuorum, 'convert the quorum', { cluster, turn: turnOf(op, declared) });
    if (moves?.balances) await op.step(steps.noteUneven, 'note the rebalance', { cluster, isUneven: true });
    if (exposes) await op.step(steps.exposeListeners, 'expose the listeners', { declared, patienceMs });
    await op.step(steps.issueCertificates, 'issue certificates', declared);
    const { isExempting, kept = [] } = await op.step(steps.writeObjects, 'write the objects', declared);
    // A node that is to go is neither waited for nor restarted, as it may be going because it is broken.
    const skip = [...request.skip, ...kept.map(({ name }) => name)];
    const nodes = { cluster, except: skip, patienceMs, allowDataLoss };
    await op.step(steps.awaitNodes, 'wait for new nodes', { ...nodes, except: [...skip, ...replaceUnresponsive] });
    const endFounding = (isAfterRoll: boolean) =>
      op.step(steps.endFounding, 'note that the quorum stands', { declared, isAfterRoll });
    const isFounding = quorum === 'new' && !(await endFounding(false)).isFounded;
    const voters = quorum === 'dynamic' ? await changeVoters(op, nodes, { isAfterRoll: false }) : [];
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

    const restartOutdated = async (scope: typeof op, except = skip) => {
      const pace = { request: { ...request, skip: except }, policy: { ...policy, skip: except } };
      const rolling = await scope.read(steps.planRoll, 'plan the roll', pace);
      if (rolling.refusal) throw new PawlError(rolling.refusal.type, rolling.refusal.message, rolling.refusal);
      const result = await roll(scope, rolling, pace.request);
      if (rolling.plan.pods.length === 0) return result;
      // Nodes that were down could not be asked about an option that outranks their files.
      await scope.step(steps.reconfigure, 'change options live', { cluster, expected: [] });
      await scope.step(steps.awaitNodes, 'check every node', { ...nodes, except });
      return result;
    };
    const rolls = [await restartOutdated(op)];
    if (isFounding) await endFounding(true);
    const users = hasUsers || isExempting ? await applyUsers() : undefined;
    if (isExempting) {
      const scope = op.within('enforce the ACLs');
      await scope.step(steps.endExemption, "end the users' exemption", declared);
      await scope.step(steps.writeObjects, 'write the objects', declared);
      await scope.step(steps.awaitNodes, 'wait for the nodes', nodes);
      rolls.push(await restartOutdated(scope));
    }
    const handed = await handOver(op, planned, kept, nodes);
    voters.push(...handed.voters);
    if (kept.length > 0) {
      const scope = op.within('after the hand-over');
      await scope.step(steps.awaitNodes, 'wait for the nodes', { ...nodes, except: request.skip });
      rolls.push(await restartOutdated(scope, request.skip));
      if (quorum)
        voters.push(...(await changeVoters(scope, { ...nodes, except: request.skip }, { isAfterRoll: true })));
    }
    const verified = await op.read(steps.verifyNodes, 'verify every node', { cluster, except: request.skip });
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
      moved: handed.moved,
      voters: voters.length > 0 ? voters : undefined,
      metadataVersion: raised.metadataVersion,
      bootstrap: retired.bootstrap ?? bootstrap,
      warnings: warningsOf(
        { warnings: cautions },
        retained,
        volumes,
        verified,
        ...rolls,
        handed,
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
