// The changes of one side of a merge, indexed by byte path.
import { listParents } from '../platform/byte-paths.js';
import type { Entry } from './entry.js';
import type { PathChange } from './checkout-backend.js';

export const isSameEntry = (a?: Entry, b?: Entry): boolean => a?.id === b?.id && a?.mode === b?.mode;
export const compareByPath = (a: { path: string }, b: { path: string }): number => (a.path < b.path ? -1 : 1);

/** The number of changes of each kind below a directory. */
export interface ChangeCounts {
  added: number;
  deleted: number;
  modified: number;
}

export class ChangeSet {
  /** In input order. */
  readonly paths: Map<string, PathChange>;
  /** The directories with a change somewhere below them. */
  readonly directories = new Map<string, ChangeCounts>();
  /** If false, no deletion can be part of a rename. */
  readonly hasAdditions: boolean;

  constructor(changes: readonly PathChange[]) {
    this.paths = new Map(changes.map((change) => [change.path, change]));
    this.hasAdditions = changes.some(({ from }) => !from);
    for (const { path, from, to } of changes) {
      for (const directory of listParents(path)) {
        const counts = this.directories.getOrInsert(directory, { added: 0, deleted: 0, modified: 0 });
        counts[!from ? 'added' : !to ? 'deleted' : 'modified']++;
      }
    }
  }

  /** The result of applying these changes and then `later`. */
  composeWith(later: readonly PathChange[]): ChangeSet {
    if (later.length === 0) return this;
    const combined = new Map(this.paths);
    for (const change of later)
      combined.set(change.path, { ...change, from: (this.paths.get(change.path) ?? change).from });
    return new ChangeSet([...combined.values()].filter(({ from, to }) => !isSameEntry(from, to)));
  }

  /** Whether the set changes `path`, a path below it, or a file at one of its parent paths. */
  changesPath(path: string): boolean {
    return this.paths.has(path) || this.directories.has(path) || listParents(path).some((each) => this.paths.has(each));
  }
}

/** The common keys. The time is linear in the smaller map, since a base may be far ahead. */
export function intersectKeys(a: ReadonlyMap<string, unknown>, b: ReadonlyMap<string, unknown>): string[] {
  const [smaller, larger] = a.size < b.size ? [a, b] : [b, a];
  const shared: string[] = [];
  for (const key of smaller.keys()) if (larger.has(key)) shared.push(key);
  return shared;
}
