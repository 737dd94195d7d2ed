import type { Stats } from 'node:fs';
import { isOnLocalFileSystem, isNotRacy } from './file-clock.js';
import { listIfExists, readIfAccessible, statIfExists } from './files.js';

/** Each open worktree stores about twenty stats, and complete `Stats` objects would add a tenth to its heap. */
type StatFields = Pick<Stats, 'ino' | 'mode' | 'uid' | 'size' | 'ctimeMs' | 'mtimeMs'>;

function pickStatFields(stat: Stats | undefined): StatFields | undefined {
  if (!stat) return undefined;
  const { ino, mode, uid, size, ctimeMs, mtimeMs } = stat;
  return { ino, mode, uid, size, ctimeMs, mtimeMs };
}

const isSameInode = (a?: StatFields, b?: StatFields): boolean =>
  a?.ino === b?.ino && a?.mode === b?.mode && a?.uid === b?.uid;
const isSameStat = (a?: StatFields, b?: StatFields): boolean =>
  isSameInode(a, b) && a?.size === b?.size && a?.ctimeMs === b?.ctimeMs && a?.mtimeMs === b?.mtimeMs;

/** Set only while `Dependencies.withSharedStats` runs. */
let sharedStats: Map<string, Stats | undefined> | undefined;
const readCurrentStat = (path: string): Stats | undefined =>
  sharedStats ? sharedStats.getOrInsertComputed(path, statIfExists) : statIfExists(path);

/**
 * Records the files and variables from which a cached value was computed, so that a later call can validate it. The
 * checks are synchronous, since a stat costs far less than a round trip to libuv's thread pool.
 */
export class Dependencies {
  readonly #checks: (() => boolean)[] = [];

  /** Runs the synchronous `checks`, with a single stat for each file that they share. */
  static withSharedStats(checks: () => void): void {
    sharedStats = new Map();
    try {
      checks();
    } finally {
      sharedStats = undefined;
    }
  }

  isUnchanged(): boolean {
    return this.#checks.every((check) => check());
  }

  /** For a value with an input that cannot be tracked. */
  markUncacheable(): void {
    this.#checks.unshift(() => false);
  }

  trackValue<T>(read: () => T): T {
    const value = read();
    this.#checks.push(() => read() === value);
    return value;
  }

  trackEnv(name: string): string | undefined {
    return this.trackValue(() => process.env[name]);
  }

  /** Tracks the identity of the file or directory at `path`, but not its content. */
  trackInode(path: string): Stats | undefined {
    const stat = statIfExists(path);
    const recorded = pickStatFields(stat);
    this.#checks.push(() => isSameInode(readCurrentStat(path), recorded));
    return stat;
  }

  /** Tracks a file's content or a directory's listing. Call it before reading either. */
  trackStat(path: string): Stats | undefined {
    const stat = statIfExists(path);
    const [recorded, isTrusted] = [pickStatFields(stat), isNotRacy(path, stat)];
    this.#checks.push(() => isTrusted && isSameStat(readCurrentStat(path), recorded));
    // On other file systems, a listing can change without a change of the directory's stat.
    if (stat?.isDirectory() && !isOnLocalFileSystem(path)) this.trackValue(() => listIfExists(path).join('/'));
    return stat;
  }

  /** Reads a small file. If its stat is racy or has changed, the check reads it again. */
  trackText(path: string): string | undefined {
    const stat = statIfExists(path);
    let [recorded, isTrusted] = [pickStatFields(stat), isNotRacy(path, stat)];
    const text = stat && readIfAccessible(path)?.toString();
    this.#checks.push(() => {
      const current = readCurrentStat(path);
      if (isTrusted && isSameStat(current, recorded)) return true;
      const isCurrentTrusted = isNotRacy(path, current);
      if (readIfAccessible(path)?.toString() !== text) return false;
      [recorded, isTrusted] = [pickStatFields(current), isCurrentTrusted];
      return true;
    });
    return text;
  }
}
