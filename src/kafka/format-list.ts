/** Gives "a, b, c and 4 more". */
export function formatList(names: readonly (string | number)[], shown = 3): string {
  const more = names.length > shown ? ` and ${names.length - shown} more` : '';
  return names.slice(0, shown).join(', ') + more;
}
