/** Text from requests, bundles and clusters must stay text in the Temporal UI, which renders Markdown. */
export function asText(text: string): string {
  return (
    text
      .replace(/[\p{Cc}]+/gu, ' ')
      .replace(/[\\`*_[\]<>&|~!#]/g, '\\$&')
      // Or else an address would become a link.
      .replace(/(?<=\w)(?=:\/\/|@)|(?<=\bwww)(?=\.)/gi, '\u2060')
  );
}
