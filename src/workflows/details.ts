// What the Temporal UI shows under "Current Details".
import { describeFailure } from '../operations/failure.ts';
import { asText } from '../operations/markdown.ts';
import type { Memo, Progress } from '../operations/progress.ts';
import { ignored, SIGNALS } from '../operations/protocol.ts';

const MAX_ITEMS = 40;

export function detailsOf({ progress, wish, steps = [], actions = [], plan }: Partial<Memo>): string {
  const { state, step, blocker, failure, planDigest }: Partial<Progress> = progress ?? {};
  const withObject = (text: string, object?: string) => asText(object ? `${text} (${object})` : text);
  const last = actions.at(-1)?.verb;
  return [
    `**${asText(state ?? '')}**${step ? `: ${asText(step)}` : ''}`,
    blocker && `**Waits for:** ${withObject(blocker.message, blocker.object)}`,
    failure && `**Cause and next step:** ${withObject(describeFailure(failure), failure.object)}`,
    wish && !failure && state !== 'PAUSED' && `**Requested:** a ${wish}, once the step is through`,
    planDigest && last?.startsWith(ignored(SIGNALS.approve)) && `**Not approved:** ${asText(last)}`,
    planDigest &&
      `To approve, send the signal \`approve\` with \`{"by": "your name", "reason": "...", "plan": "${planDigest}"}\`.`,
    list('Plan', plan ? linesOf(plan) : []),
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
  const shown = [
    ...items.slice(0, MAX_ITEMS),
    ...(items.length > MAX_ITEMS ? [`and ${items.length - MAX_ITEMS} more`] : []),
  ];
  return items.length > 0 && `**${title}**\n\n${shown.map((item) => `- ${asText(item.slice(0, 300))}`).join('\n')}`;
}

/** Any kind's plan, a line for each field or list item. */
function linesOf(plan: object): string[] {
  const inline = (value: unknown): string =>
    typeof value === 'object' && value !== null
      ? Object.entries(value)
          .flatMap(([key, inner]) => (key === 'uid' ? [] : [inline(inner)]))
          .filter(Boolean)
          .join(' ')
      : String(value as string);
  return Object.entries(plan).flatMap(([key, value]: [string, unknown]) => {
    if (key === 'pods')
      return (value as { name: string; reasons: string[] }[]).map(
        ({ name, reasons }) => `restart ${name}: ${reasons.join(', ')}`,
      );
    if (key === 'roll') return linesOf({ pods: (value as { pods: unknown }).pods });
    if (key === 'manifests' || key === 'blockers' || value === undefined) return [];
    const name = key.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
    return [value].flat().map((item) => `${name}: ${inline(item)}`);
  });
}
