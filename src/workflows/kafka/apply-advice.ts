// What an apply that has ended early leaves in force.
import type * as activities from '../../activities/apply-kafka.ts';
import type { Blocker } from '../../operations/blocker.ts';
import type { Failure } from '../../operations/failure.ts';
import type { Inspection } from '../runtime/op.ts';
import { stepsOf } from '../runtime/step-name.ts';
import { whatHasMoved } from './moves.ts';
import { restartedBy } from './restarts.ts';
import { mayHaveDeleted, podsUnderWay } from './roll-advice.ts';

const {
  planApply,
  writeObjects,
  awaitNodes,
  retirePorts,
  tryOptions,
  reconfigure,
  applyUsers,
  applyTopics,
  changeVoter,
  verifyNodes,
} = stepsOf<typeof activities>();

export function adviceOnStopping(op: Inspection, blocker: Blocker | undefined): string {
  if (!op.hasWritten) return 'Nothing was written; run the command again to start over';
  const inForce = whatIsInForce(op, mayHaveDeleted(blocker) ? podsUnderWay(op) : []);
  return `${inForce}. The same command goes on from there, and restarts only the pods that still need it. To go back, apply the earlier documents`;
}

export function adviceOnFailing(op: Inspection, { type }: Failure): string | undefined {
  if (!op.hasWritten) return undefined;
  if (type === 'SUPERSEDED') return 'What this one has written stays, until the later one changes it';
  const hint = type === 'RESTART_FAILED' ? 'An apply of the corrected documents is such a roll. ' : '';
  return `${hint}${whatIsInForce(op, podsUnderWay(op))}`;
}

export function optionsChangedBy(op: Inspection): string[] {
  return [...new Set(op.results(reconfigure).flatMap(({ options }) => options))];
}

/** The pods that could not rejoin one at a time, and were replaced together. */
export function replacedBy(op: Inspection): string[] {
  return [...new Set(op.results(awaitNodes).flatMap(({ replaced }) => replaced))];
}

function whatIsInForce(op: Inspection, doubtful: readonly string[]): string {
  const [planned] = op.results(planApply);
  const entities = Object.entries({ users: applyUsers, topics: applyTopics }).flatMap(([what, step]) =>
    op.hasBegun(step)
      ? [op.results(step).length > 0 ? `The ${what} are written` : `Some of the ${what} may be written`]
      : [],
  );
  if (planned?.target) return [whatHasMoved(op), ...entities].filter(Boolean).join('. ');
  const voters = op.results(changeVoter);
  const [live, restarted] = [optionsChangedBy(op), [...replacedBy(op), ...restartedBy(op)]];
  const isChanged = op.results(reconfigure).length > 0;
  const [tried] = isChanged ? [] : op.results(tryOptions);
  const isChanging = !isChanged && (op.hasBegun(reconfigure) || (op.hasBegun(tryOptions) && !tried));
  const expected = isChanging ? (planned?.plan.liveOptions ?? []) : [];
  const objects =
    op.results(writeObjects).length > 0 ? 'The new objects are written' : 'Some of the new objects may be written';
  const mayKeepPorts =
    op.results(retirePorts).length === 0 &&
    planned?.plan.changes.some(({ action, object }) => action === 'update' && object.startsWith('service/'));
  return [
    planned?.plan.changes.length ? `${objects}, and any pod that restarts gets them` : 'No object was changed',
    mayKeepPorts && 'The Services also keep each former port on which a broker still listens',
    live.length > 0 && `In force without a restart: ${live.join(', ')}`,
    tried?.options.length && `In force on ${tried.broker}, until an apply takes it back: ${tried.options.join(', ')}`,
    expected.length > 0 && `Perhaps in force already: ${expected.join(', ')}`,
    restarted.length > 0 && `Restarted, and running as declared: ${restarted.join(', ')}`,
    doubtful.length > 0 && `Perhaps restarted: ${doubtful.join(', ')}`,
    op.results(writeObjects)[0]?.isExempting &&
      op.results(retirePorts).length === 0 &&
      'The declared users may be super users until an apply finishes',
    op.results(writeObjects)[0]?.kept &&
      op.results(verifyNodes).length === 0 &&
      'The nodes that are to go may run on until an apply finishes',
    ...voters.map(({ change }) => change && `The voters have changed: ${change}`),
    whatHasMoved(op),
    ...entities,
    'All else runs as before',
  ]
    .filter(Boolean)
    .join('. ');
}
