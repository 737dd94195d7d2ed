// Finds conflict markers in content of any size. Paths have one character per byte.
import { joinFields, splitFields } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import type { Location } from '../../git/location.js';
import { GitMissingError, runGit } from '../../git/run.js';

const DEFAULT_MARKER_SIZE = 7;
/** Only this prefix of a line is compared. */
const MAX_LINE_LENGTH = 1024;
/** Further conflicts are counted by their marker size alone, which bounds memory. */
const MAX_DISTINCT_CONFLICTS = 1000;
/** A marker line, which may follow a byte order mark. */
const MARKER_LINE = /\n(?:\xef\xbb\xbf)?((<+|=+|>+)(?![^ \t-\r])[^\r\n]*)/g;

/** How often each conflict occurs. A key is the marker size, a space, and the opening and closing marker lines. */
export type ConflictCounts = Map<string, number>;

/** A conflict is an opening, a separating and a closing marker of one size, in that order. */
export class ConflictScanner {
  readonly #conflicts: ConflictCounts = new Map();
  readonly #openBySize = new Map<number, { line: string; hasSeparator: boolean }>();
  #incompleteLine = '\n';

  addChunk(chunk: Buffer): this {
    const text = this.#incompleteLine + chunk.toString('latin1');
    const end = text.lastIndexOf('\n');
    this.#incompleteLine = text.slice(end, end + 2 * MAX_LINE_LENGTH);
    for (const [, line = '', marker = ''] of text.slice(0, end).matchAll(MARKER_LINE))
      if (marker.length < MAX_LINE_LENGTH) this.#addMarker(marker.length, line.slice(0, MAX_LINE_LENGTH).trimEnd());
    return this;
  }

  finishScan(): ConflictCounts {
    return this.addChunk(Buffer.from('\n')).#conflicts;
  }

  #addMarker(size: number, line: string): void {
    const open = this.#openBySize.get(size);
    if (!open) {
      if (line.startsWith('<')) this.#openBySize.set(size, { line, hasSeparator: false });
    } else if (line.startsWith('=')) {
      open.hasSeparator = true;
    } else if (line.startsWith('>') && open.hasSeparator) {
      const key = `${size} ${this.#conflicts.size < MAX_DISTINCT_CONFLICTS ? `${open.line}\n${line}` : ''}`;
      this.#conflicts.set(key, (this.#conflicts.get(key) ?? 0) + 1);
      this.#openBySize.delete(size);
    }
  }
}

export const countConflicts = (content: Buffer): ConflictCounts => new ConflictScanner().addChunk(content).finishScan();

export const subtractConflicts = (conflicts: ConflictCounts, existing?: ConflictCounts): ConflictCounts =>
  new Map(
    conflicts
      .entries()
      .map(([key, count]) => [key, count - (existing?.get(key) ?? 0)] as const)
      .filter(([, count]) => count > 0),
  );

export const hasConflictOfSize = (conflicts: ConflictCounts, size = DEFAULT_MARKER_SIZE): boolean =>
  conflicts.keys().some((key) => key.startsWith(`${size} `));

/** The `conflict-marker-size` of each of `paths` that has one. It starts one process. */
export async function readMarkerSizes(call: Call, location: Location, paths: string[]): Promise<Map<string, number>> {
  const sizes = new Map<string, number>();
  try {
    const args = ['check-attr', '-z', '--stdin', 'conflict-marker-size'];
    const fields = splitFields((await runGit(call, location, args, { input: joinFields(paths) })).output);
    for (const [index, path] of paths.entries()) {
      const size = Number(fields[3 * index + 2]);
      if (size > 0) sizes.set(path, size);
    }
  } catch (error) {
    // The addon works on a host without git, where the default size applies.
    if (!(error instanceof GitMissingError)) throw error;
  }
  return sizes;
}
