const MIN_INTERVAL_MS = 60_000;
const MAX_INTERVAL_MS = 600_000;
/** A stat takes 2 to 6 µs while the inode is cached, so full scans stay near 1% of a core. */
const INTERVAL_PER_FILE_MS = 0.4;
/** A worktree's fixed cost, in files: its directories, its index and its config. */
const FILES_PER_WORKTREE = 250;

/**
 * The milliseconds between two full scans of each watched worktree; `fileCount` is the total of all of them. inotify
 * misses a write through a memory mapping, or through a hard link outside the tree.
 */
export const computeFullScanInterval = (fileCount: number, worktreeCount: number): number =>
  Math.min(
    MAX_INTERVAL_MS,
    Math.max(MIN_INTERVAL_MS, (fileCount + worktreeCount * FILES_PER_WORKTREE) * INTERVAL_PER_FILE_MS),
  );

/** The working trees on which a watch is open. */
export class WatchedRoots {
  readonly #roots = new Map<string, { watchCount: number; fileCount: number }>();
  #fileCount = 0;

  hasRoot(root: string): boolean {
    return this.#roots.has(root);
  }

  addRoot(root: string): void {
    this.#roots.getOrInsert(root, { watchCount: 0, fileCount: 0 }).watchCount++;
  }

  /** True if that was the root's last watch. */
  releaseRoot(root: string): boolean {
    const entry = this.#roots.get(root);
    if (!entry || --entry.watchCount > 0) return false;
    this.#fileCount -= entry.fileCount;
    return this.#roots.delete(root);
  }

  setSize(root: string, fileCount: number): void {
    const entry = this.#roots.get(root);
    if (!entry) return;
    this.#fileCount += fileCount - entry.fileCount;
    entry.fileCount = fileCount;
  }

  /** The cost of a scan of `root`, in files. */
  getWeight(root: string): number {
    return (this.#roots.get(root)?.fileCount ?? 0) + FILES_PER_WORKTREE;
  }

  getFullScanInterval(): number {
    return computeFullScanInterval(this.#fileCount, this.#roots.size);
  }
}
