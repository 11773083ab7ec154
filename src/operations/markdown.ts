import { oneLine } from './text.ts';

/** Text from requests, bundles and clusters must stay text in the Temporal UI, which renders Markdown. */
export function asText(text: string): string {
  return (
    oneLine(text.replace(/\p{Cc}+/gu, ' '))
      .trimStart()
      .replace(/[\\`*_[\]<>&|~!#]/g, '\\$&')
      // At the start of a line, these would begin a list or a rule.
      .replace(/(?<=^\d{1,9})[.)](?= |$)|^[-+](?=[- ]|$)/, '\\$&')
      // Or else an address would become a link.
      .replace(/(?<=\w)(?=:\/\/|@)|(?<=\bwww)(?=\.)/gi, '\u2060')
  );
}
