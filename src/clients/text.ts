/** A file's text without its byte order mark. PowerShell's ">" writes UTF-16. */
export function decodeText(content: Buffer): string {
  const mark = content.length >= 2 ? content.readUInt16BE(0) : 0;
  return new TextDecoder(mark === 0xfffe ? 'utf-16le' : mark === 0xfeff ? 'utf-16be' : 'utf-8').decode(content);
}
