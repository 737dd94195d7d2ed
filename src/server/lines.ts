// Reads and writes newline-delimited messages.
import { once } from 'node:events';
import type { Writable } from 'node:stream';

export const MAX_LINE_BYTES = 16 * 1024 * 1024;
const NEWLINE = 0x0a;

/** Yields null for a line longer than `MAX_LINE_BYTES`, without buffering it. */
export async function* readLines(input: AsyncIterable<Buffer>): AsyncGenerator<string | null> {
  let [parts, length]: [Buffer[], number] = [[], 0];
  function appendPart(part: Buffer): void {
    length += part.length;
    if (length > MAX_LINE_BYTES) parts = [];
    else parts.push(part);
  }
  function flushLine(): string | null {
    const line = length > MAX_LINE_BYTES ? null : new TextDecoder().decode(Buffer.concat(parts));
    [parts, length] = [[], 0];
    return line;
  }
  for await (const chunk of input) {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      appendPart(chunk.subarray(start, end));
      yield flushLine();
    }
    appendPart(chunk.subarray(start));
  }
  if (length > 0) yield flushLine();
}

export class LineWriter {
  #drained: Promise<unknown> | undefined;

  constructor(
    private readonly output: Writable,
    private readonly closed: AbortSignal,
  ) {}

  get needsDrain(): boolean {
    return this.#drained !== undefined;
  }

  writeLine(chunks: (string | Buffer)[]): void {
    if (this.output.destroyed) return;
    this.output.cork();
    for (const chunk of [...chunks, '\n']) this.output.write(chunk);
    this.output.uncork();
    if (!this.output.writableNeedDrain) return;
    this.#drained ??= once(this.output, 'drain', { signal: this.closed })
      .catch(() => {})
      .finally(() => (this.#drained = undefined));
  }

  /** Settles when the client has read the buffered output, or has disconnected. */
  async waitForDrain(): Promise<void> {
    while (this.#drained) await this.#drained;
  }
}
