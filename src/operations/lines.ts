// Lays out text for a terminal or the Temporal UI.
import { oneLine } from './text.ts';

export function table(given: readonly (readonly string[])[]): string[] {
  const rows = given.map((row) => row.map(oneLine));
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

/** An indented list under its title, or nothing if it is empty. */
export function section(title: string, items: readonly string[]): string[] {
  return items.length > 0 ? [title, ...items.map((item) => `  ${item}`)] : [];
}

/** The Temporal UI shows no more of a list, so a history need hold no more. */
export const MAX_ITEMS = 40;

/** The last line counts those that are left out. */
export function abridged(lines: readonly string[]): readonly string[] {
  if (lines.length <= MAX_ITEMS) return lines;
  const shown = lines.slice(0, MAX_ITEMS - 1);
  return [...shown, `and ${lines.length - shown.length} more`];
}
