import { join } from 'node:path';
import { type Abortable, withFailureValue } from '../util/call.js';
import {
  type AutosaveResult,
  type CreateOptions,
  FlatTasks,
  type ListedWorktree,
  type RecoverOptions,
  type Recovery,
  type RemoveOptions,
  type TaskRecord,
} from '../api/flat-tasks.js';
import { type CanRemove, createPruneFilter, notifyKept, type PruneOrphansOptions } from './prune-filter.js';
import { parseSettings, type TaskSettings } from './settings.js';
import { createTaskDiffs, type TaskDiffs } from './task-diffs.js';

export type AutosaveReason = 'periodic' | 'turn end' | 'run finalize' | 'pre-PR';

export interface WorktreeInfo {
  /** The real path. */
  path: string;
  branch: string;
  /** What the task was made from: a name, or a commit's id in place of a revision such as `HEAD`. Empty if it is unknown. */
  baseBranch: string;
}

const toWorktreeInfo = ({ path, branch, base }: TaskRecord): WorktreeInfo => ({ path, branch, baseBranch: base });

/** Resolves `(argument?, options?)` and `(options?)`. A value that is not an options object counts as `argument`. */
function splitArguments<Argument, Options>(
  first?: Argument | Options,
  second?: Options,
): [Argument | undefined, Options | undefined] {
  const isOptions = typeof first === 'object' && first !== null && !(Symbol.iterator in first);
  return isOptions ? [undefined, first as Options] : [(first ?? undefined) as Argument | undefined, second];
}

export interface TaskWorktrees extends TaskDiffs {
  /** The directory of all task worktrees, from the repository's root. */
  WORKTREES_DIR: string;
  branchFor(this: void, runId: string): string;
  worktreePathFor(this: void, repoRoot: string, runId: string): string;
  /** Creates the run's worktree, or finds, repairs or finishes the one that it has. Throws on failure. */
  createWorktree(
    this: void,
    repoRoot: string,
    runId: string,
    baseBranch: string,
    options?: CreateOptions & {
      /** For a new task. An existing local branch is checked out. Default `branchFor(runId)`. */
      branch?: string;
      /** Has no effect: dependencies are never installed. */
      depsInstall?: boolean;
    },
  ): Promise<WorktreeInfo>;
  /** Commits everything that `git add -A` would stage. Warns of the cause of `refused` and `failed`. */
  autosaveCommit(
    this: void,
    dir: string,
    reason: AutosaveReason | 'pre-dispatch',
    options?: Abortable,
  ): Promise<AutosaveResult>;
  /** `excludedPaths` are literal files or directories that are left out of the commit, and unchanged on disk. */
  autosaveCommit(
    this: void,
    dir: string,
    reason: AutosaveReason | 'pre-dispatch',
    excludedPaths?: readonly string[],
    options?: Abortable,
  ): Promise<AutosaveResult>;
  /** Saves what would be lost, then deletes the worktree and `branch`. Warns if it keeps either. */
  removeWorktree(
    this: void,
    repoRoot: string,
    worktreePath: string,
    branch?: string,
    options?: RemoveOptions,
  ): Promise<void>;
  /** Removes the task worktrees whose ids are not in the set, and returns those ids. Never throws. */
  pruneOrphans(
    this: void,
    repoRoot: string,
    validIds: ReadonlySet<string>,
    options?: PruneOrphansOptions,
  ): Promise<string[]>;
  /** `canRemove` is called for each orphan immediately before its removal. */
  pruneOrphans(
    this: void,
    repoRoot: string,
    validIds: ReadonlySet<string>,
    canRemove?: CanRemove,
    options?: PruneOrphansOptions,
  ): Promise<string[]>;
  /** Settles when the files of removed worktrees are deleted. Throws on failure. */
  flushRemovals(this: void, repoRoot: string, options?: Abortable): Promise<void>;
  /** What `du -sk` prints, times 1024; null on failure. */
  worktreeSizeBytes(this: void, path: string, options?: Abortable): Promise<number | null>;
  /** The worktrees in the directory, by run id. Throws on failure. */
  listWorktrees(this: void, repoRoot: string, options?: Abortable): Promise<ListedWorktree[]>;
  /** The work that removals have saved, newest first. Throws on failure. */
  listRecoveries(this: void, repoRoot: string, options?: Abortable): Promise<Recovery[]>;
  /** Recreates the run's worktree, with its commits, index and files as they were saved. Throws on failure. */
  recoverWorktree(this: void, repoRoot: string, runId: string, options?: RecoverOptions): Promise<WorktreeInfo>;
}

/** The task calls under an orchestrator's own names. The package's top-level calls have the defaults. */
export function createTaskWorktrees(overrides: Partial<TaskSettings> = {}): TaskWorktrees {
  const settings = parseSettings(overrides);
  const tasks = new FlatTasks(settings);
  const warnAndReturn =
    <T>(prefix: string, path: unknown, result: T) =>
    (reason: string): T => {
      settings.onWarning(`${prefix} ${typeof path === 'string' ? path : typeof path}: ${reason}`);
      return result;
    };

  return {
    ...createTaskDiffs(settings),
    WORKTREES_DIR: settings.worktreesDir,
    branchFor: settings.branchFor,
    worktreePathFor: (repoRoot, runId) => join(repoRoot, settings.worktreesDir, runId),

    createWorktree: (repoRoot, runId, baseBranch, options) =>
      tasks.createWorktree(repoRoot, runId, baseBranch, options).then(toWorktreeInfo),
    autosaveCommit(path, reason, pathsOrOptions?: readonly string[] | Abortable, lastOptions?: Abortable) {
      const [excludedPaths, options] = splitArguments<readonly string[], Abortable>(pathsOrOptions, lastOptions);
      const { autosavePrefix, commitTimeout: timeout } = settings;
      return withFailureValue(
        () =>
          tasks.autosaveWorktree({ path, message: `${autosavePrefix} (${reason})`, timeout, excludedPaths }, options),
        warnAndReturn('autosave failed in', path, 'failed' as const),
      );
    },
    removeWorktree: (repoRoot, path, branch, options) =>
      withFailureValue(
        async () => void (await tasks.removeWorktree(repoRoot, path, branch, options)),
        warnAndReturn('kept', path, undefined),
      ),
    pruneOrphans(
      repoRoot,
      validIds,
      callbackOrOptions?: CanRemove | PruneOrphansOptions,
      lastOptions?: PruneOrphansOptions,
    ) {
      const [canRemove, givenOptions] = splitArguments<CanRemove, PruneOrphansOptions>(callbackOrOptions, lastOptions);
      const options = givenOptions ?? {};
      return withFailureValue(
        async () => {
          const filter = createPruneFilter(settings, canRemove, options);
          const { removed, kept, directory } = await tasks.pruneWorktrees(repoRoot, validIds, options, filter);
          for (const { id, code, message } of kept) {
            settings.onWarning(`kept ${join(directory, id)}: ${message}`);
            notifyKept(settings, options, id, code === 'locked' ? 'in-use' : 'unreadable');
          }
          return removed.map(({ id }) => id);
        },
        warnAndReturn<string[]>('could not prune', repoRoot, []),
      );
    },
    flushRemovals: (repoRoot, options) => tasks.flushRemovals(repoRoot, options),
    worktreeSizeBytes: (path, options) =>
      withFailureValue(
        () => tasks.measureSize(path, options),
        () => null,
      ),
    listWorktrees: (repoRoot, options) => tasks.listWorktrees(repoRoot, options),
    listRecoveries: (repoRoot, options) => tasks.listRecoveries(repoRoot, options),
    recoverWorktree: (repoRoot, runId, options) => tasks.recoverWorktree(repoRoot, runId, options).then(toWorktreeInfo),
  };
}
