// Parses the output of `git diff` as a stream, and buffers no more than the caps require.

import { decodePath } from '../../platform/byte-paths.js';
import { type FileDiff, type FileStatus, MAX_TEXT_BYTES, TooLargeError } from '../../repository/differ.js';
import type { Entry } from '../../repository/entry.js';

/** Overrides the config that would change a patch's format. */
export const PLAIN_STYLE = [
  '--no-color',
  '--no-ext-diff',
  '--no-relative',
  '--src-prefix=a/',
  '--dst-prefix=b/',
  '--submodule=short',
];

export function requireWithinLimit(limit: number, bytes: number): void {
  if (bytes > limit) throw new TooLargeError(`the patch is over the limit of ${limit} bytes`);
}

/** Enough bytes to decode to more than `cap` UTF-16 code units, excluding the last character. */
export const getMaxBytesForCodeUnits = (cap: number): number => 3 * (cap + 2);

export class CappedBytes {
  readonly #chunks: Buffer[] = [];
  length = 0;

  constructor(private readonly limit: number) {}

  /** Returns false once the limit is exceeded. */
  appendChunk(chunk: Buffer): boolean {
    if (this.length <= this.limit) {
      this.#chunks.push(chunk);
      requireWithinLimit(MAX_TEXT_BYTES, (this.length += chunk.length));
    }
    return this.length <= this.limit;
  }

  toBuffer(): Buffer {
    return Buffer.concat(this.#chunks);
  }
}

const STATUSES: Record<string, FileStatus> = { A: 'added', D: 'deleted', R: 'renamed', C: 'copied' };
const ESCAPES: Record<string, string> = { a: '\x07', b: '\b', t: '\t', n: '\n', v: '\v', f: '\f', r: '\r' };
const SECTION_START = '\ndiff --git ';

const unquoteHeader = (header: string): string =>
  header.replace(/"|\\([0-7]{3}|.)/g, (_, escape?: string) => {
    if (escape === undefined) return '';
    return escape.length === 3 ? String.fromCharCode(parseInt(escape, 8)) : (ESCAPES[escape] ?? escape);
  });

/** Matches the abbreviated object ids in a patch's header. */
export const INDEX_LINE = /\nindex (\w+)\.\.(\w+)[ \n]/g;

/** One record of `git diff --raw`. An absent side has the mode `000000`. */
export interface RawRecord {
  from: Entry;
  to: Entry;
  file: FileDiff;
}

/** For `git diff --raw --numstat --patch -z`: a listing, an empty field, and the patch. Only `--raw` is required. */
export class FileListReader {
  /** Complete after `finish`. */
  readonly records: RawRecord[] = [];
  /** By the two names in their patch's first line. */
  readonly #files = new Map<string, FileDiff>();
  #listing = '';
  #pending: string | undefined;
  #current: FileDiff | undefined;
  #bufferedBytes = 0;

  constructor(private readonly cap: number) {}

  parseChunk(chunk: Buffer): void {
    const text = chunk.toString('latin1');
    if (this.#pending !== undefined) return this.#readPatch(this.#pending + text);
    const searchStart = Math.max(0, this.#listing.length - 64);
    this.#listing += text;
    const end = this.#listing.indexOf('\0\0diff --git ', searchStart);
    if (end < 0) return;
    this.#readListing(this.#listing.slice(0, end));
    this.#readPatch(`\n${this.#listing.slice(end + 2)}`);
  }

  getFiles(): FileDiff[] {
    if (this.#pending === undefined) this.#readListing(this.#listing);
    this.#appendToPatch(this.#pending ?? '');
    const listed = [...this.#files.values()].filter(
      (file) => file.patch !== '' || file.adds + file.dels > 0 || file.binary,
    );
    return listed.map((file) => ({ ...file, patch: decodePath(file.patch) }));
  }

  #readListing(listing: string): void {
    const fields = listing.split('\0').reverse();
    const takeField = (): string => fields.pop() ?? '';
    for (let field = takeField(); field !== ''; field = takeField()) {
      if (field.startsWith(':')) {
        const status = STATUSES[/ ([A-Z])\d*$/.exec(field)?.[1] ?? ''] ?? 'modified';
        const hasOldPath = status === 'renamed' || status === 'copied';
        const from = takeField();
        const to = hasOldPath ? takeField() : from;
        const file: FileDiff = { path: decodePath(to), status, adds: 0, dels: 0, binary: false, patch: '' };
        if (hasOldPath) file.oldPath = decodePath(from);
        this.#files.set(`a/${from} b/${to}`, file);
        const [oldMode = '', mode = '', oldId = '', id = ''] = field.slice(1).split(' ');
        this.records.push({ from: { path: from, mode: oldMode, id: oldId }, to: { path: to, mode, id }, file });
      } else {
        const [, adds, dels, path] = /^(\S+)\t(\S+)\t(.*)$/s.exec(field) ?? [];
        const file = this.#files.get(`a/${path || takeField()} b/${path || takeField()}`);
        if (file) Object.assign(file, adds === '-' ? { binary: true } : { adds: Number(adds), dels: Number(dels) });
      }
    }
  }

  /** `text` starts with the newline that ends the previous line, or within a line. */
  #readPatch(text: string): void {
    let from = 0;
    for (let start = text.indexOf(SECTION_START); start >= 0; start = text.indexOf(SECTION_START, from)) {
      const end = text.indexOf('\n', start + 1);
      if (end < 0) break;
      this.#appendToPatch(text.slice(from, start + 1));
      this.#current = this.#files.get(unquoteHeader(text.slice(start + SECTION_START.length, end)));
      from = start + 1;
    }
    // The last line may turn out to start a section.
    const lastLine = text.lastIndexOf('\n');
    const mayStart =
      lastLine >= from && SECTION_START.startsWith(text.slice(lastLine, lastLine + SECTION_START.length));
    const endIndex = mayStart ? lastLine : text.length;
    this.#appendToPatch(text.slice(from, endIndex));
    this.#pending = text.slice(endIndex);
  }

  #appendToPatch(text: string): void {
    if (!this.#current) return;
    // The `index` line is kept under any cap, because the version is verified against it.
    const { patch } = this.#current;
    if (patch.length > getMaxBytesForCodeUnits(this.cap) && patch.search(INDEX_LINE) >= 0) return;
    this.#current.patch += text;
    requireWithinLimit(MAX_TEXT_BYTES, (this.#bufferedBytes += text.length));
  }
}

/** Collects the output of `runDiff`. Stops it and throws `TooLargeError` over `byteLimit` plus `extraBytes`. */
export async function readWithinLimit(
  byteLimit: number,
  runDiff: (onOutput: (chunk: Buffer) => boolean) => Promise<unknown>,
  extraBytes = 0,
): Promise<Buffer> {
  const patch = new CappedBytes(byteLimit + extraBytes);
  await runDiff((chunk) => patch.appendChunk(chunk));
  requireWithinLimit(byteLimit, patch.length - extraBytes);
  return patch.toBuffer();
}
