// Reads and modifies a working tree without following symlinks. Paths are byte paths.
import { lstatSync, mkdirSync, readdirSync, rmdirSync, type Stats } from 'node:fs';
import { decodePath, listParents, toDiskPath } from '../platform/byte-paths.js';

/** HFS+ ignores these characters in a name. */
const HFS_IGNORED_CHARACTERS = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;

/** Whether the root-relative `path`, a decoded string, can neither leave the tree nor enter a `.git`. */
export const isSafeTreePath = (path: string): boolean =>
  !/(^|\/)(\.git|\.\.?|)(\/|$)|\0/i.test(path.replace(HFS_IGNORED_CHARACTERS, ''));

export const foldName = (path: string): string => decodePath(path).normalize().toLowerCase();

export interface PathStatus {
  /** Absent if nothing is at the path. */
  stat?: Stats;
  /** The parent path that exists but is not a directory. */
  blockedBy?: string;
}

export const isSameFile = (a?: Stats, b?: Stats): boolean =>
  a && b
    ? a.ino === b.ino && a.size === b.size && a.mode === b.mode && a.mtimeMs === b.mtimeMs && a.ctimeMs === b.ctimeMs
    : a === b;

/**
 * Distinguishes a file from a later version at its path. Unlike the ctime and the inode, it survives a rename and a
 * remount.
 */
export const getFingerprint = ({ size, mtimeMs }: Stats): string => `${size} ${mtimeMs}`;

export class WorkingDirectory {
  constructor(readonly root: string) {}

  resolvePath(path: string): Buffer {
    return toDiskPath(this.root, path);
  }

  /** `directories` caches the parents that are known to be real directories, and is updated. */
  lstatPath(path: string, directories = new Set<string>()): PathStatus {
    for (const parent of listParents(path)) {
      if (directories.has(parent)) continue;
      const stat = this.#lstatEntry(parent);
      if (!stat?.isDirectory()) return stat ? { blockedBy: parent } : {};
      directories.add(parent);
    }
    return { stat: this.#lstatEntry(path) };
  }

  /** Yields `directory` and its entries recursively, in post-order. */
  *walkDirectory(directory: string): Generator<{ path: string; isDirectory: boolean }> {
    for (const name of readdirSync(this.resolvePath(directory), 'latin1')) {
      const path = `${directory}/${name}`;
      if (this.#lstatEntry(path)?.isDirectory()) yield* this.walkDirectory(path);
      else yield { path, isDirectory: false };
    }
    yield { path: directory, isDirectory: true };
  }

  /**
   * Whether the parent lists a case variant of `path`. FUSE returns a cached stat for a deleted file's case variant.
   */
  isListed(path: string): boolean {
    const slash = path.lastIndexOf('/');
    const name = foldName(path.slice(slash + 1));
    return readdirSync(this.resolvePath(path.slice(0, slash + 1)), 'latin1').some((other) => foldName(other) === name);
  }

  isEmpty(directory: string): boolean {
    return readdirSync(this.resolvePath(directory)).length === 0;
  }

  /** `directories` must come from a preceding `lstatPath` of `path`. */
  makeParents(path: string, directories: Set<string>): void {
    for (const parent of listParents(path)) if (!directories.has(parent)) mkdirSync(this.resolvePath(parent));
  }

  /** Returns whether `directory` was removed. */
  removeIfEmpty(directory: string): boolean {
    try {
      if (!this.lstatPath(directory).stat?.isDirectory()) return false;
      rmdirSync(this.resolvePath(directory));
      return true;
    } catch {
      return false;
    }
  }

  #lstatEntry(path: string): Stats | undefined {
    return lstatSync(this.resolvePath(path), { throwIfNoEntry: false });
  }
}
