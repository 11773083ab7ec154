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
