import { finderOf } from './finder.ts';

const SENSITIVE_NAME =
  /(password|passwd|passphrase|secret|token|credentials?|jaas.config|(secret|private|access|api|account|keystore).?key)$/i;

/** Whether a setting of this name would hold a secret. */
export function isSensitive(name: string, value: string): boolean {
  return SENSITIVE_NAME.test(name) && value !== '' && !/^(true|false)$/.test(value);
}

/** Finds a password in a JAAS line or a URL. */
export function embedsPassword(value: string): boolean {
  return /(password|secret)\s*=\s*["']?[^\s"';&]|:\/\/[^/\s:]+:[^/\s@]+@/i.test(value);
}

/** Every text in a value, at any depth. Keys are names, and are left out. */
export function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

/** The values of the variables, selectors, affinities and tolerations in a Kubernetes spec. */
export function valuesIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    /^(values?|matchLabels)$/.test(key) ? textsIn(inner) : valuesIn(inner),
  );
}

export const HIDDEN = '[hidden]';

/** No secret is this short, and hiding these would leave no message readable. */
const TRIVIAL = /^(.{0,3}|true|false)$/is;
/** Messages have such words and numbers of their own, so one is hidden only where it stands as a value. */
const COMMON = /^([A-Z]?[a-z]{1,7}|\d{1,5})$/;
/** A shell splits a value at white space, and a log quotes one line or word of it. */
const TELLING_WORD = /^(?![A-Za-z][a-z]*\W?$).{6,}$/;

const finders = new WeakMap<readonly string[], ReturnType<typeof finderOf>>();

/** Replaces each of the literals, also as JSON, Go or a URL would quote it. Pass the same list again to save time. */
export function hide(text: string, literals: readonly string[]): string {
  if (text === '' || literals.length === 0) return text;
  const find = finders.get(literals) ?? finderOf(new Set(literals.flatMap(formsOf)));
  finders.set(literals, find);

  const spans: [number, number][] = [];
  for (const [start, end] of find(text)) {
    if (COMMON.test(text.slice(start, end)) && !standsAsValue(text, start, end)) continue;
    const last = spans.at(-1);
    if (last && last[1] >= start) last[1] = Math.max(last[1], end);
    else spans.push([start, end]);
  }
  const kept = spans.map(([start], index) => text.slice(spans[index - 1]?.[1] ?? 0, start));
  return [...kept, text.slice(spans.at(-1)?.[1] ?? 0)].join(HIDDEN);
}

function standsAsValue(text: string, start: number, end: number): boolean {
  return /[="']/.test(text.charAt(start - 1)) && !/[\w-]/.test(text.charAt(end));
}

function formsOf(literal: string): string[] {
  const whole = literal.trim();
  if (TRIVIAL.test(whole)) return [];
  const words = whole.split(/\s+/).filter((word) => TELLING_WORD.test(word));
  const quoted = (text: string) => JSON.stringify(text).slice(1, -1);
  const code = (character: string, digits: number) => character.charCodeAt(0).toString(16).padStart(digits, '0');
  const json = quoted(whole);
  return [
    whole,
    ...words,
    json,
    quoted(json),
    json.replace(/[<>&]/g, (character) => `\\u${code(character, 4)}`),
    json.replace(/\\u00([01].)/g, '\\x$1'),
    whole.replace(/[^ -~]/g, (character) => `\\u${code(character, 4)}`),
    whole.replace(/[!-,/:-@[-^`{-} ]/g, (character) => `%${code(character, 2).toUpperCase()}`),
  ];
}
