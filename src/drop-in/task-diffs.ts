// The public task diffs, with their failure values.
import { type Abortable, withFailureValue } from '../util/call.js';
import {
  type Changes,
  DEFAULT_PATCH_CAP,
  type DiffStat,
  FlatDiffs,
  readShortstat,
  type ResolveBaseOptions,
  type Watch,
  type WatchOptions,
} from '../api/flat-diffs.js';
import type { Settings } from '../api/flat-tasks.js';

export interface ChangesOptions extends WatchOptions {
  /** The longest patch of one file, in string length. Default 200,000. */
  patchCap?: number;
  /** Omits the files under `.ai/cezar`. Default false. */
  excludeCezarData?: boolean;
}

export type WorktreeWatch = Watch<DiffStat>;
export type ChangesResult = { ok: true; changes: Changes } | { ok: false; error: string };

/** These write only to recover an interrupted operation, and only `watchWorktree` throws. */
export interface TaskDiffs {
  /** `base` or `origin/<base>`, whichever is up to date; null if neither names a commit. */
  resolveBaseRef(this: void, repoRoot: string, base: string, options?: ResolveBaseOptions): Promise<string | null>;
  /** The task's patch, cut after `cap` characters (default 400,000), or `(diff failed: <reason>)`. */
  worktreeDiff(
    this: void,
    worktreePath: string,
    baseBranch: string,
    cap?: number,
    options?: Abortable,
  ): Promise<string>;
  /** The task's `git diff --stat`, trimmed; empty on failure. */
  worktreeDiffStat(this: void, worktreePath: string, baseBranch: string, options?: Abortable): Promise<string>;
  /** The task's line and file counts; null on failure. */
  worktreeShortstat(
    this: void,
    worktreePath: string,
    baseBranch: string,
    options?: WatchOptions,
  ): Promise<DiffStat | null>;
  /** Each changed file, with its counts and its patch. */
  collectChanges(this: void, dir: string, baseBranch: string, options?: ChangesOptions): Promise<ChangesResult>;
  /** Follows the task's counts. While it is open, counts and changes cost only subject changed. */
  watchWorktree(this: void, worktreePath: string, baseBranch: string, options?: WatchOptions): Promise<WorktreeWatch>;
}

/** Reads the line that `git diff --shortstat` prints. A part that is absent counts as 0. */
export const parseShortstat: (text: string) => DiffStat = readShortstat;

export const truncateText = (text: string, cap: number, subject: string): string =>
  text.length > cap ? `${text.slice(0, cap)}\n… (${subject} truncated)` : text;

export function createTaskDiffs(settings: Settings): TaskDiffs {
  const diffs = new FlatDiffs(settings);
  return {
    resolveBaseRef: (repoRoot, base, options) =>
      withFailureValue(
        () => diffs.resolveBase(repoRoot, base, options),
        () => null,
      ),
    worktreeDiff: (path, base, cap = 400_000, options) =>
      withFailureValue(
        async () => truncateText((await diffs.createPatch(path, base, cap, options?.signal)).toString(), cap, 'diff'),
        (reason) => `(diff failed: ${reason})`,
      ),
    worktreeDiffStat: (path, base, options) =>
      withFailureValue(
        async () => (await diffs.formatStat(path, base, options?.signal)).trim(),
        () => '',
      ),
    worktreeShortstat: (path, base, options) =>
      withFailureValue(
        () => diffs.countChanges(path, base, options),
        () => null,
      ),
    collectChanges: (path, base, options) =>
      withFailureValue(
        async () => {
          const cap = options?.patchCap ?? DEFAULT_PATCH_CAP;
          const isIncluded = (file: string): boolean => !options?.excludeCezarData || !/^\.ai\/cezar(\/|$)/.test(file);
          const changes = await diffs.listChanges(path, base, cap, isIncluded, options);
          for (const file of changes.files) file.patch = truncateText(file.patch, cap, 'patch');
          return { ok: true as const, changes };
        },
        (error) => ({ ok: false as const, error }),
      ),
    watchWorktree: (path, base, options) => diffs.watchCounts(path, base, options),
  };
}
