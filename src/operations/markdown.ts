import { clip, oneLine } from './text.ts';

/** Whatever is escaped, the UI would make a link of an address, and a dash of a flag's two hyphens. */
const LITERAL = /:\/\/|\w@|\bwww\.|--\w/i;

/** Text from requests, bundles and clusters must stay text in the Temporal UI, which renders Markdown. */
export function asText(text: string): string {
  return (
    oneLine(text.replace(/\p{Cc}+/gu, ' '))
      .trimStart()
      .replace(/\S+/g, (word) => (LITERAL.test(word) ? asCode(word) : word.replace(/[\\`*_[\]<>&|~!#]/g, '\\$&')))
      // At the start of a line, these would begin a list or a rule.
      .replace(/(?<=^\d{1,9})[.)](?= |$)|^[-+](?=[- ]|$)/, '\\$&')
  );
}

/** Nothing in a code span is markup, as long as its fence is longer than any run of backticks inside. */
function asCode(word: string): string {
  const fence = '`'.repeat(1 + (word.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0));
  return fence.length > 1 ? `${fence} ${word} ${fence}` : `${fence}${word}${fence}`;
}

/** For a summary, which Temporal refuses if it has over 400 bytes. It is cut first, so that no code span is left open. */
export function asSummary(text: string): string {
  for (let maxBytes = 190; ; maxBytes -= 20) {
    const summary = asText(clip(text, maxBytes));
    if (clip(JSON.stringify(summary), 350).endsWith('"')) return summary;
  }
}
