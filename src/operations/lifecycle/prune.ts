import { basename, dirname, join } from 'node:path';
import { toTaskdiffError, type ErrorCode, getErrorMessage, TaskdiffError } from '../../util/errors.js';
import { listIfExists, lstatIfExists } from '../../platform/files.js';
import { getStateDirectory } from '../../git/state-directory.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import { isLockedByUser, listLinkedWorktrees } from '../../git/linked-worktrees.js';
import { parseSiblingKey } from '../../storage/sibling-paths.js';
import { expireSavedData } from '../removal/expiry.js';
import { listTasks } from './find.js';
import { parseJournalNames, type TaskJournal } from '../../storage/journal.js';
import { withTaskLock } from '../removal/task-lock.js';
import { isValidBranch } from '../project/names.js';
import { recoverTaskOperation } from '../removal/interrupted-task.js';
import {
  isOwnBranch,
  findOtherBranchOwner,
  isDirectoryAbsent,
  requireDirectoryPresent,
  requireRemovable,
} from '../removal/ownership.js';
import { scopeToTaskPath, type ProjectContext } from '../project/context.js';
import { readRecord, type TaskRecord } from '../../storage/record.js';
import { type Removal, type RemoveOptions, removeLockedWorktree } from '../removal/remove.js';

export interface PruneOptions extends RemoveOptions {
  /** Changes nothing, and returns the ids that it would try to remove. Default false. */
  dryRun?: boolean;
}

/** Why a task was not removed. */
export interface Refusal {
  id: string;
  code: ErrorCode;
  message: string;
}

export interface Pruned {
  removed: Removal[];
  kept: Refusal[];
}

/** Restricts a prune to some of the worktrees whose ids are not valid. Every callback is optional. */
export interface PruneFilter {
  /** Called without the task's lock. If false, the worktree, its record and its branch are left as they are. */
  isCandidate?(path: string): Promise<boolean>;
  /** Called under the task's lock, immediately before the removal. A dry run takes no lock. */
  confirmRemoval?(path: string): boolean | Promise<boolean>;
}

/** The branch to delete together with the worktree of the task `id`, if any. */
type BranchSelector = (project: ProjectContext, id: string, record?: TaskRecord) => Promise<string | undefined>;

const selectOwnBranch: BranchSelector = async (project, _id, record) =>
  record && (await isOwnBranch(project, record)) ? record.branch : undefined;

/** The module that the drop-in replaces made worktrees too. They have no origin, and their branch is `branchFor(id)`. */
const selectOrphanBranch: BranchSelector = async (project, id, record) => {
  const branch = project.settings.branchFor(id);
  const isFromReplacedModule = !record || (record.ownsBranch === undefined && !record.base && record.branch === branch);
  return isFromReplacedModule ? branch : selectOwnBranch(project, id, record);
};

class Pruning {
  readonly #validBranches: Set<string>;

  constructor(
    private readonly project: ProjectContext,
    private readonly validIds: ReadonlySet<string>,
    private readonly options: PruneOptions,
    private readonly filter: PruneFilter,
    private readonly selectBranch = selectOwnBranch,
  ) {
    this.#validBranches = new Set([...validIds].map((id) => project.settings.branchFor(id)));
  }

  /** `findPaths` returns the worktrees to consider. It is called after interrupted operations are recovered. */
  async run(findPaths: () => string[] | Promise<string[]>): Promise<Pruned> {
    const { project, options, filter } = this;
    if (!options.dryRun) await this.#recoverRemainingTasks();
    const pruned: Pruned = { removed: [], kept: [] };
    for (const path of await findPaths()) {
      const id = basename(path);
      if (this.validIds.has(id) || project.call.signal?.aborted) continue;
      try {
        if (!(await this.#isCandidate(path))) continue;
        const scopedProject = scopeToTaskPath(project, path);
        const removeIfConfirmed = async (journal?: TaskJournal): Promise<Removal | undefined> => {
          if ((await filter.confirmRemoval?.(path)) === false) return undefined;
          if (journal) return this.#removeTask(journal, path, (record) => this.selectBranch(project, id, record));
          if (!options.discardWork) requireDirectoryPresent(project, path);
          await requireRemovable(scopedProject, path);
          return { id, saved: false, dropped: [] };
        };
        const removal = await (options.dryRun
          ? removeIfConfirmed()
          : withTaskLock(scopedProject, path, removeIfConfirmed));
        if (removal) pruned.removed.push(removal);
      } catch (error) {
        const { code, message } = toTaskdiffError(error);
        if (!project.call.signal?.aborted) pruned.kept.push({ id, code, message });
      }
    }
    if (options.dryRun) return pruned;
    await this.#pruneAdminDirectories();
    await expireSavedData(project);
    return pruned;
  }

  async #isCandidate(path: string): Promise<boolean> {
    return (await this.filter.isCandidate?.(path)) ?? true;
  }

  async #warnOnFailure(subject: string, callback: () => unknown): Promise<void> {
    const { call, settings } = this.project;
    try {
      call.signal?.throwIfAborted();
      await callback();
    } catch (error) {
      if (!call.signal?.aborted) settings.onWarning(`kept ${subject}: ${getErrorMessage(error)}`);
    }
  }

  /** Nobody named the branch, so one that is another task's stays without a warning. */
  #removeTask(
    journal: TaskJournal,
    path: string,
    selectBranch?: (record: TaskRecord | undefined) => Promise<string | undefined>,
  ): Promise<Removal> {
    const { project } = this;
    const selectIfOwned = async (record: TaskRecord | undefined): Promise<string | undefined> => {
      const branch = await selectBranch?.(record);
      const isOwned =
        isValidBranch(branch) &&
        !this.#validBranches.has(branch) &&
        !(await findOtherBranchOwner(project, BRANCH_PREFIX + branch, basename(path)));
      return isOwned ? branch : undefined;
    };
    const keepsRecord = this.validIds.has(basename(path));
    return removeLockedWorktree(scopeToTaskPath(project, path), journal, path, selectIfOwned, {
      ...this.options,
      keepsRecord,
    });
  }

  /** `runOperation` skips deferred entries, and does not see the files that a full disk left without an entry. */
  async #recoverRemainingTasks(): Promise<void> {
    const { project } = this;
    const stateFiles = listIfExists(getStateDirectory(project.commonDir));
    const keys = new Set([
      ...parseJournalNames(stateFiles).filter((name) => /^[\da-f]+$/.test(name)),
      ...listIfExists(project.worktreesDirectory).flatMap((name) => parseSiblingKey(name) ?? []),
    ]);
    for (const key of keys)
      if (!stateFiles.includes(`${key}.lock`))
        await this.#warnOnFailure('the files of an interrupted operation', () => recoverTaskOperation(project, key));
  }

  async #pruneAdminDirectories(): Promise<void> {
    const { project } = this;
    for (const { path, gitDir } of listLinkedWorktrees(project.commonDir)) {
      if (dirname(path) !== project.worktreesDirectory) continue;
      if (lstatIfExists(path) || isLockedByUser(gitDir) || isDirectoryAbsent(project, path)) continue;
      // A create may be recreating it concurrently.
      const removeIfMissing = async (journal: TaskJournal): Promise<unknown> =>
        lstatIfExists(path) ?? this.#removeTask(journal, path);
      await this.#warnOnFailure(`the administrative directory of ${path}`, async () => {
        if (this.validIds.has(basename(path)) || (await this.#isCandidate(path)))
          await withTaskLock(project, path, removeIfMissing);
      });
    }
  }
}

/** Removes every directory in the project's directory, but for the valid ids. */
export function pruneWorktreesDirectory(
  project: ProjectContext,
  validIds: ReadonlySet<string>,
  options: PruneOptions,
  filter: PruneFilter = {},
): Promise<Pruned> {
  if (typeof (validIds as Partial<ReadonlySet<string>> | null)?.has !== 'function')
    throw new TypeError('validIds must be a Set');
  const listDirectories = (): string[] =>
    listIfExists(project.worktreesDirectory)
      .sort()
      // No id starts with a dot. Such directories are taskdiff's or the orchestrator's temporary ones.
      .filter((name) => !name.startsWith('.'))
      .map((name) => join(project.worktreesDirectory, name))
      .filter((path) => lstatIfExists(path)?.isDirectory());
  return new Pruning(project, validIds, options, filter, selectOrphanBranch).run(listDirectories);
}

/**
 * Removes every task of the repository, but for those to keep, each of which must exist.
 * `isSelected` restricts that. It is called again under the task's lock, so it must not wait for that lock.
 */
export async function pruneTasks(
  project: ProjectContext,
  keep: string[],
  options: PruneOptions,
  isSelected?: (record: TaskRecord) => Promise<boolean>,
): Promise<Pruned> {
  const tasks = await listTasks(project);
  const ids = new Set(tasks.map(({ id }) => id));
  // A mistyped id would remove the task that was meant.
  const unknown = keep.find((id) => !ids.has(id));
  if (unknown !== undefined)
    throw new TaskdiffError('not_found', `no such task to keep: ${unknown}; nothing was removed`);
  const listed = new Map(tasks.map((record) => [record.path, record]));
  const isSelectedPath = async (path: string): Promise<boolean> => {
    const record = listed.has(path) && (readRecord(project.commonDir, path) ?? listed.get(path));
    return !isSelected || (record ? isSelected(record) : false);
  };
  const listPaths = async (): Promise<string[]> => {
    // A task that was created since the call began is not considered.
    return (await listTasks(project)).map(({ path }) => path).filter((path) => listed.has(path));
  };
  const filter = { isCandidate: isSelectedPath, confirmRemoval: options.dryRun ? undefined : isSelectedPath };
  return new Pruning(project, new Set(keep), options, filter).run(listPaths);
}
