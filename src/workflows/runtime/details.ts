// What the Temporal UI shows under "Current Details".
import { describeFailure } from '../../operations/failure.ts';
import { abridged, MAX_ITEMS } from '../../operations/lines.ts';
import { asText } from '../../operations/markdown.ts';
import { type Memo, type Progress, titleOf } from '../../operations/progress.ts';
import { ignored } from '../../operations/protocol.ts';
import type { Calendar } from '../../windows/calendar.ts';
import { describeCalendar } from '../../windows/describe.ts';

export function detailsOf(memo: Partial<Memo>, calendar?: Calendar): string {
  const { operation, progress, wish, steps = [], actions = [], plan, outline = [], createTime } = memo;
  const { state, step, blocker, failure, planDigest }: Partial<Progress> = progress ?? {};
  const { warnings = [] }: { warnings?: string[] } = plan ?? {};
  const withObject = (text: string, object?: string) => asText(object ? `${text} (${object})` : text);
  const last = actions.at(-1)?.verb;
  return [
    // Temporal does not hand a workflow's summary on to the run that continues it.
    createTime && operation && `${asText(titleOf({ ...memo, operation }))}, since ${asText(createTime)}`,
    `**${asText(state ?? '')}**${step ? `: ${asText(step)}` : ''}`,
    blocker && `**Waits for:** ${withObject(blocker.message, blocker.object)}`,
    failure && `**Cause and next step:** ${withObject(describeFailure(failure), failure.object)}`,
    wish && !failure && state !== 'PAUSED' && `**Requested:** a ${wish}, once the step is through`,
    last?.includes(ignored('')) && `**Last signal:** ${asText(last)}`,
    planDigest &&
      `To approve, send the signal \`approve\` with \`{"by": "your name", "reason": "...", "plan": "${planDigest}"}\`.`,
    calendar && `**May disrupt:** ${asText(describeCalendar(calendar))}`,
    list('Plan', outline),
    list('Warnings', warnings),
    list(
      'Done',
      steps.slice(-MAX_ITEMS).map(({ summary, outcome }) => `${summary}: ${outcome}`),
    ),
    list(
      'People',
      actions
        .slice(-MAX_ITEMS)
        .map(
          ({ time, verb, by, unverified, reason }) =>
            `${time} ${verb} by ${by ?? 'nobody named'}${unverified ? ' (unverified)' : ''}${reason ? `: ${reason}` : ''}`,
        ),
    ),
    !failure &&
      state !== 'SUCCEEDED' &&
      'To steer it, send the signal `pause`, `resume` or `cancel` with `{"by": "your name", "reason": "..."}`.',
  ]
    .filter(Boolean)
    .join('\n\n');
}

function list(title: string, items: readonly string[]): string | false {
  const shown = abridged(items);
  return items.length > 0 && `**${title}**\n\n${shown.map((item) => `- ${asText(item.slice(0, 300))}`).join('\n')}`;
}
