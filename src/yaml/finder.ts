/** A longer pattern is sought in pieces of this length. That bounds the time, and finds most of one that was cut short. */
const PIECE = 32;
/** No pattern may be shorter. */
const HEAD = 4;

/** Finds many patterns in one pass over a text. A match is a start and an end, and they come in the order of their starts. */
export function finderOf(patterns: Iterable<string>): (text: string) => [number, number][] {
  const pieces = new Set<string>();
  const lengthsByHead = new Map<string, number[]>();
  for (const pattern of patterns) {
    for (let at = 0; at < pattern.length; at += PIECE) {
      const piece = pattern.slice(Math.max(0, Math.min(at, pattern.length - PIECE)), at + PIECE);
      const lengths = lengthsByHead.get(piece.slice(0, HEAD)) ?? [];
      if (!lengths.includes(piece.length)) lengths.push(piece.length);
      lengthsByHead.set(piece.slice(0, HEAD), lengths);
      pieces.add(piece);
    }
  }
  for (const lengths of lengthsByHead.values()) lengths.sort((a, b) => b - a);
  return (text) => {
    const matches: [number, number][] = [];
    for (let at = 0; at < text.length; at++) {
      const length = lengthsByHead
        .get(text.slice(at, at + HEAD))
        ?.find((each) => at + each <= text.length && pieces.has(text.slice(at, at + each)));
      if (length) matches.push([at, at + length]);
    }
    return matches;
  };
}
