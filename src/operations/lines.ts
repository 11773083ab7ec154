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

/** At most so many lines, of which the last counts those that are left out. */
export function abridged(lines: readonly string[], most = 40): string[] {
  return lines.length > most ? [...lines.slice(0, most - 1), `and ${lines.length - most + 1} more`] : [...lines];
}
