// The arguments by which a caller of `pruneOrphans` protects worktrees.
import { basename, join } from 'node:path';
import { getErrorMessage } from '../util/errors.js';
import { statIfExists } from '../platform/files.js';
import { invokeCallback, type PruneFilter, type PruneOptions, readGitFile, type Settings } from '../api/flat-tasks.js';

/** A falsy result, an exception or a rejection keeps the worktree. */
export type CanRemove = (this: void, runId: string) => boolean | Promise<boolean>;

/** `in-use` is a locked worktree, and `unreadable` is any other failure to remove one. */
export type OrphanKeptReason = 'never-reclaim' | 'grace' | 'in-use' | 'unreadable';

export interface PruneOrphansOptions extends PruneOptions {
  /** If false, orphans are only reported to `onKept`. Default true. */
  autoReclaim?: boolean;
  /** Keeps a worktree whose root directory, HEAD, index or reflog was modified within this period. Default 0. */
  graceMs?: number;
  /** The end of the grace period, in milliseconds since 1970. Default `Date.now()`. */
  nowMs?: number;
  /** Called for each orphan that is kept for a reason other than `canRemove`. */
  onKept?(this: void, runId: string, reason: OrphanKeptReason): void;
}

function getLastActivityMs(path: string): number {
  const gitDir = readGitFile(path);
  const gitFiles = gitDir === undefined ? [] : ['HEAD', 'index', 'logs/HEAD'].map((name) => join(gitDir, name));
  return Math.max(...[path, join(path, '.git'), ...gitFiles].map((each) => statIfExists(each)?.mtimeMs ?? 0));
}

export const notifyKept = (
  settings: Settings,
  options: PruneOrphansOptions,
  id: string,
  reason: OrphanKeptReason,
): void => invokeCallback(settings, 'onKept', () => Promise.try(() => options.onKept?.(id, reason)));

export function createPruneFilter(
  settings: Settings,
  canRemove: CanRemove | undefined,
  options: PruneOrphansOptions,
): PruneFilter {
  const { autoReclaim = true, graceMs = 0, nowMs = Date.now() } = options;
  if (canRemove !== undefined && typeof canRemove !== 'function') throw new TypeError('canRemove must be a function');
  if (typeof autoReclaim !== 'boolean') throw new TypeError('autoReclaim must be a boolean');
  if (typeof graceMs !== 'number' || Number.isNaN(graceMs)) throw new TypeError('graceMs must be a number');
  if (!Number.isFinite(nowMs)) throw new TypeError('nowMs must be a finite number');

  const keepWorktree = (path: string, reason: OrphanKeptReason): false => {
    if (statIfExists(path)) notifyKept(settings, options, basename(path), reason);
    return false;
  };
  return {
    async isCandidate(path) {
      try {
        if (canRemove && !(await canRemove(basename(path)))) return false;
      } catch (error) {
        settings.onWarning(`kept ${path}: canRemove failed: ${getErrorMessage(error)}`);
        return false;
      }
      return autoReclaim || keepWorktree(path, 'never-reclaim');
    },
    confirmRemoval: (path) => graceMs <= 0 || nowMs - getLastActivityMs(path) >= graceMs || keepWorktree(path, 'grace'),
  };
}
