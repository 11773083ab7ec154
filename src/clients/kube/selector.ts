import type { LabelSelector } from './meta.ts';

export function matchesSelector(selector: LabelSelector, labels: Readonly<Record<string, string>>): boolean {
  return requirements(selector).every(({ key, operator, values }) => {
    const value = labels[key];
    if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
    return (value !== undefined && values.includes(value)) === (operator === 'In');
  });
}

/** The form that list and watch take. */
export function formatSelector(selector: LabelSelector): string {
  return requirements(selector)
    .map(({ key, operator, values }) => {
      if (operator === 'Exists') return key;
      return operator === 'DoesNotExist' ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join(',')})`;
    })
    .join(',');
}

function requirements({ matchLabels, matchExpressions }: LabelSelector): LabelSelector['matchExpressions'] {
  const exact = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
  return [...exact, ...matchExpressions];
}
