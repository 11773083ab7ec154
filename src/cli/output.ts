import { escapeControls } from '../operations/json-text.ts';
import { oneLine } from '../operations/text.ts';

/** Only a list makes several lines, so that text from bundles, clusters and requests cannot forge one. */
export type Lines = string | readonly string[];

export function plain(lines: Lines): string {
  return `${[lines].flat().map(oneLine).join('\n')}\n`;
}

/** Results go to stdout. */
export function print(lines: Lines): void {
  process.stdout.write(plain(lines));
}

export function printJson(value: unknown): void {
  process.stdout.write(`${escapeControls(JSON.stringify(value, undefined, 2))}\n`);
}

/** Progress and errors go to stderr. */
export function note(lines: Lines): void {
  process.stderr.write(plain(lines));
}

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
