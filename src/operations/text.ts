// Text from requests, bundles and clusters, made fit to stand among pawl's own.

/**
 * Leaves nothing that breaks a line, steers a terminal or reorders what follows. Right-to-left scripts read well without
 * the three marks of direction, and the joiners that scripts and emoji need are kept.
 */
export function oneLine(text: string): string {
  return text
    .replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' ')
    .replace(/[\u061c\u200e\u200f]/g, '')
    .replace(/\p{Bidi_Control}/gu, escapeOf);
}

/** Such as "\u202e", for a character of the basic plane. */
export function escapeOf(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** At most `maxBytes` of UTF-8, or of what `sizeOf` counts for each character. It ends with "..." if it was cut. */
export function clip(text: string, maxBytes: number, sizeOf = utf8Bytes): string {
  let [bytes, kept] = [0, ''];
  for (const character of text) {
    bytes += sizeOf(character);
    if (bytes > maxBytes) return `${kept}...`;
    if (bytes <= maxBytes - '...'.length) kept += character;
  }
  return text;
}

function utf8Bytes(character: string): number {
  return character.length > 1 ? 4 : character > '\u07ff' ? 3 : character > '\u007f' ? 2 : 1;
}
