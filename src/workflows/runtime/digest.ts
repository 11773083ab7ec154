/** What may differ between two looks at an unchanged cluster. */
const INCIDENTAL = ['warnings', 'blockers', 'batch', 'untouched', 'roles', 'rack', 'nodeId', 'clusterId', 'estimate'];

/** Names a plan, so that an approval is bound to it. This is a stored format. The workflow sandbox has no crypto, so it is FNV-1a. */
export function digestOf({ plan, basis }: { plan: object; basis?: string }, scope?: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const character of canonical([plan, basis ?? '', ...(scope ? [scope] : [])]))
    hash = BigInt.asUintN(64, (hash ^ BigInt(character.codePointAt(0) ?? 0)) * 0x100000001b3n);
  return hash.toString(16).padStart(16, '0');
}

/** The order of restarts is decided again before each, so no order counts. */
function canonical(value: unknown): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const parts = Array.isArray(value)
    ? value.map(canonical)
    : Object.entries(value).flatMap(([key, inner]) => (INCIDENTAL.includes(key) ? [] : [`${key}:${canonical(inner)}`]));
  return `[${parts.sort().join()}]`;
}
