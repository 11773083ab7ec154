import { oneLine } from '../operations/text.ts';

/** On a terminal, one last line that is rewritten in place, with how long it has stood. */
export class StatusLine {
  static readonly isAvailable = process.stderr.isTTY && process.env.TERM !== 'dumb';
  #text = '';
  #sinceMs = 0;
  #ticker?: NodeJS.Timeout;

  set(text: string): void {
    if (text !== this.#text) [this.#text, this.#sinceMs] = [text, performance.now()];
    this.#ticker ??= setInterval(() => this.#draw(), 1000).unref();
    this.#draw();
  }

  /** Must come before any other output. */
  clear(): void {
    if (this.#ticker) process.stderr.write('\r\x1b[K');
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  #draw(): void {
    const seconds = Math.floor((performance.now() - this.#sinceMs) / 1000);
    const line = `[${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}] ${oneLine(this.#text)}`;
    // A line that wraps could not be rewritten.
    process.stderr.write(`\r\x1b[K${line.slice(0, (process.stderr.columns || 80) - 1)}`);
  }
}
