import { renameSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { type Abortable, withoutSignal } from '../../util/call.js';
import { getErrorMessage, TaskdiffError } from '../../util/errors.js';
import { encodePath } from '../../platform/byte-paths.js';
import { lstatIfExists } from '../../platform/files.js';
import { withLockIfFree } from '../../platform/lock.js';
import { type CheckpointRefs, deleteCheckpointRefs } from '../checkpoint/bundle.js';
import { syncRecentObjects, syncRef } from '../../git/durability.js';
import { isWithin, resolveRealPath } from '../../git/location.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import {
  getRemovedAdminDirectory,
  removeAdminDirectory,
  isLinkedBothWays,
  listLinkedWorktrees,
} from '../../git/linked-worktrees.js';
import { planReparenting } from './stacked-tasks.js';
import { openWorktreeRefs } from '../../backends/select.js';
import { readRefTip } from '../../repository/ref-store.js';
import { moveDirectory, getSiblingPath } from '../../storage/sibling-paths.js';
import { readCurrentRecord } from '../project/current-record.js';
import { getTaskKey, type TaskJournal } from '../../storage/journal.js';
import type { TaskEntry } from '../../storage/journal-entries.js';
import { getStateDirectory } from '../../git/state-directory.js';
import { withTaskLock } from './task-lock.js';
import { deleteIfRetained } from './retaining-refs.js';
import { isValidBranch, createNoSuchTaskError } from '../project/names.js';
import { listGitDirsWithSubmodules } from './nested-work.js';
import { isOwnBranch, findOtherBranchOwner, requireDirectoryPresent, requireRemovable } from './ownership.js';
import { scopeToTaskPath, type ProjectContext, listBranchUsers } from '../project/context.js';
import { repairSubmoduleLinks } from '../project/submodule-links.js';
import { deleteRecord, readRecord, type TaskRecord } from '../../storage/record.js';
import { readLatestRecovery, saveWork } from './save-work.js';
import { invokeCallback } from '../project/settings.js';
import { listTargetCheckpoints, type RemovalTarget, findUnsavedWork, type UnsavedWork } from './unsaved-work.js';
import { deletePendingFiles, deleteRemovedAdminDirectory, recordRemoval } from './pending-deletion.js';
import { deferDeletion, waitForBacklog, waitForDeletion } from './background-deletion.js';
import { readBranchConfig } from './git-state.js';
import { selectIgnoredFiles } from './ignored-files.js';
import { countExcessFiles, moveIgnoredFiles, saveWithIgnoredSet } from './ignored-store.js';

export interface RemoveOptions extends Abortable {
  /** Deletes without saving anything first. Default false. */
  discardWork?: boolean;
  /** Called once for each task that had work to save; after the call has settled, if only the comparison finds that. */
  onSaved?(this: void, id: string): void;
}

export interface Removal {
  id: string;
  /** Whether there is a recovery. The background comparison may still add one. */
  saved: boolean;
  /** The ignored files that were not kept, because they exceed `taskdiff.recoveryBudget`. */
  dropped: string[];
}

export interface LockedRemoveOptions extends RemoveOptions {
  /** For a task that continues, and only loses a stale administrative directory. */
  keepsRecord?: boolean;
}

class Remover {
  readonly #id: string;
  readonly #entry: TaskEntry;
  /** Where the files are now. */
  #directory: string;
  #isDeleting = false;
  #hasSaved = false;
  /** The git directories whose locks are held. */
  #lockedGitDirs: string[] | undefined;
  #cleanupErrors: unknown[] = [];
  #dropped: string[] = [];
  /** Those that are in the recovery. One that is taken later stays until it expires. */
  #savedCheckpoints: CheckpointRefs | undefined;
  #reparentChildren: (() => Promise<void>) | undefined;

  constructor(
    private readonly project: ProjectContext,
    private readonly journal: TaskJournal,
    private readonly path: string,
    private readonly gitDir: string | undefined,
    private readonly record: TaskRecord | undefined,
    branchName: string | undefined,
    private readonly options: LockedRemoveOptions,
  ) {
    this.#id = basename(path);
    this.#entry = { type: 'remove', root: path, branch: branchName, keepsRecord: options.keepsRecord };
    this.#directory = path;
  }

  async run(): Promise<Removal> {
    const { discardWork } = this.options;
    const { project, path } = this;
    try {
      if (discardWork === true) await this.#deleteWorktree(await this.#findDeletableBranch());
      else await this.#withGitLocks(() => this.#saveAndDelete());
    } catch (error) {
      if (this.#isDeleting) throw error;
      this.journal.delete();
      if (discardWork === true) throw error;
      const message = `cannot remove ${path}: its work could not be saved (${getErrorMessage(error)}); pass discardWork: true to delete it anyway`;
      const isLocked = error instanceof TaskdiffError && error.code === 'locked';
      throw new TaskdiffError(isLocked ? 'locked' : 'unsaved_work', message, { cause: error });
    }
    await this.#deleteFiles().catch((error: unknown) => this.#cleanupErrors.push(error));
    for (const cause of this.#cleanupErrors)
      project.settings.onWarning(`removed ${path}, but not all that belongs to it: ${getErrorMessage(cause)}`);
    if (this.#cleanupErrors.length === 0) this.journal.delete();
    else if (!project.call.signal?.aborted)
      recordRemoval(this.journal, { ...(this.journal.entry ?? this.#entry), isDeferred: true });
    return { id: this.#id, saved: this.#hasSaved, dropped: this.#dropped };
  }

  #notifySaved(): void {
    if (this.#hasSaved) return;
    this.#hasSaved = true;
    invokeCallback(this.project.settings, 'onSaved', () => this.options.onSaved?.(this.#id));
  }

  /** In the background, unless the files could not leave the worktree's path. */
  async #deleteFiles(): Promise<void> {
    const { project, path } = this;
    const directory = this.#directory;
    const notifySaved = (): void => this.#notifySaved();
    const entry = { type: 'deletion', root: path, saved: this.#entry.saved } as const;
    if (directory !== path && lstatIfExists(directory) && (await deferDeletion(project, directory, entry, notifySaved)))
      return;
    await deletePendingFiles(project, directory, this.#entry, this.journal, notifySaved);
    await deleteRemovedAdminDirectory(project, getTaskKey(path));
  }

  /** Under these locks, a git that the agent still runs can finish no commit, checkout or stash, in a submodule either. */
  #withGitLocks<T>(work: () => Promise<T>): Promise<T> {
    const { project, gitDir } = this;
    this.#lockedGitDirs = gitDir === undefined ? [] : listGitDirsWithSubmodules(gitDir);
    const locks = this.#lockedGitDirs.flatMap((each) => [join(each, 'index.lock'), join(each, 'HEAD.lock')]);
    return locks.reduceRight(
      (inner, lock) => () => withLockIfFree(project.call, lock, inner, getStateDirectory(project.commonDir)),
      work,
    )();
  }

  /** The branch, if it exists, is this task's, and is not in use. */
  async #findDeletableBranch(): Promise<RemovalTarget['branch']> {
    const { project } = this;
    const name = this.#entry.branch;
    const keepBranch = (message: string): undefined => {
      this.#entry.branch = undefined;
      project.settings.onWarning(message, 'branch_kept');
    };
    if (name === undefined) return undefined;
    if (!isValidBranch(name)) return keepBranch(`${JSON.stringify(name)} is not a valid branch name`);
    const ref = BRANCH_PREFIX + name;
    const tip = await project.history.resolveCommit(project.call, ref);
    if (tip === null) return undefined;
    const user = (await listBranchUsers(project, ref)).find(({ gitDir }) => gitDir !== this.gitDir);
    if (user) return keepBranch(`kept the branch ${name}, which is checked out at ${user.path}`);
    const owner = await findOtherBranchOwner(project, ref, this.#id);
    if (owner) return keepBranch(`kept the branch ${name}, which was created for another task, ${owner}`);
    try {
      if (this.record?.branch === name) this.#reparentChildren = await planReparenting(project, this.record);
    } catch (error) {
      project.call.signal?.throwIfAborted();
      return keepBranch(
        `kept the branch ${name}, since the tasks that are based on it cannot be moved: ${getErrorMessage(error)}`,
      );
    }
    this.#entry.tip = tip;
    return { ref, tip };
  }

  /** Files without a git directory were most likely written after a removal, on top of what it saved. */
  async #guessHead(branch: RemovalTarget['branch']): Promise<string | undefined> {
    const last = this.gitDir === undefined ? await readLatestRecovery(this.project, this.#id) : undefined;
    const continuesSave = last?.state && (!branch || branch.tip === (last.state.tip ?? last.state.head));
    return continuesSave ? last.commit : branch?.tip;
  }

  async #saveAndDelete(): Promise<void> {
    const { project, path, gitDir, record } = this;
    const inner = listLinkedWorktrees(project.commonDir).find(
      (other) => other.path !== path && isWithin(other.path, path) && lstatIfExists(other.path),
    );
    if (inner) throw new Error(`it contains the worktree ${inner.path}`);
    const branch = await this.#findDeletableBranch();
    const target = {
      id: this.#id,
      directory: path,
      gitDir,
      branch,
      record,
      likelyHead: await this.#guessHead(branch),
    };
    recordRemoval(this.journal, this.#entry);
    const work = await findUnsavedWork(project, target);
    const ignored = await selectIgnoredFiles(path, work, (sizes) => countExcessFiles(project, sizes));
    const content = { discarded: ignored.discarded, submodules: work.submodules.map(encodePath) };
    this.#dropped = ignored.dropped;
    this.#savedCheckpoints = work.checkpoints;

    if (!work.hasUnsavedState && ignored.kept.length === 0) {
      const branchConfig = readBranchConfig(project, branch?.ref);
      const origin = { record: record && { ...record, path: undefined }, headRef: work.headRef, branchConfig };
      this.#entry.saved = { ...content, commit: work.head, origin };
      const commits = { path, commits: work.atRisk, deletedRef: branch?.ref };
      const deleteWorktree = (): Promise<void> =>
        this.#syncRetainedCommits(work).then(() => this.#deleteWorktree(branch));
      if (await deleteIfRetained(project, commits, deleteWorktree)) return;
    }
    const { commit, ignored: set } = await saveWithIgnoredSet(project, target, ignored, (name) =>
      saveWork(project, target, work, name),
    );
    this.#entry.saved = { ...content, commit, copies: set?.isCopy ? set.name : undefined };
    await this.#deleteWorktree(branch);
    // `deletePendingFiles` saves the ignored files that remain, or reports why it cannot.
    await moveIgnoredFiles(project, this.#directory, ignored, set).catch(() => {});
    this.#notifySaved();
  }

  /** The task's commits are about to be the only copy of its files. */
  async #syncRetainedCommits({ hasMoved }: UnsavedWork): Promise<void> {
    const { project, gitDir } = this;
    if (!hasMoved) return;
    await syncRecentObjects(project.commonDir);
    for (const owner of [gitDir ?? [], project.commonDir].flat()) {
      const ref = await project.refs.readCheckedOutBranch(project.call, owner);
      if (ref !== null) await syncRef(project.commonDir, ref);
    }
  }

  /** This is irreversible, and ignores an abort once it has begun. */
  async #deleteWorktree(branch: RemovalTarget['branch']): Promise<void> {
    const { project, path, gitDir } = this;
    const { call, commonDir, identities } = project;
    call.signal?.throwIfAborted();
    const { refs } = isWithin(project.root, path) ? openWorktreeRefs(project, commonDir) : project;
    const checkpoints =
      this.#savedCheckpoints ?? (await listTargetCheckpoints(project, { id: this.#id, gitDir, record: this.record }));
    const unchecked =
      this.#lockedGitDirs &&
      gitDir &&
      listGitDirsWithSubmodules(gitDir).find((each) => !this.#lockedGitDirs?.includes(each));
    if (unchecked) throw new Error(`the submodule ${unchecked} was created during the removal`);
    recordRemoval(this.journal, this.#entry);
    this.#directory = moveDirectory(this.#directory, getSiblingPath(path, 'trash'));
    this.#isDeleting = true;
    await this.#reparentChildren?.().catch((error: unknown) => {
      this.#cleanupErrors.push(error);
      branch = undefined;
    });
    if (gitDir !== undefined) {
      try {
        renameSync(gitDir, getRemovedAdminDirectory(commonDir, getTaskKey(path)));
      } catch {
        removeAdminDirectory(gitDir, path);
      }
    }
    if (!this.options.keepsRecord) {
      const context = { call: withoutSignal(call), repository: { ...project, refs } };
      await deleteCheckpointRefs(context, checkpoints, this.#savedCheckpoints !== undefined).catch((error: unknown) =>
        this.#cleanupErrors.push(error),
      );
      deleteRecord(commonDir, path);
    }
    if (!branch) return;
    const update = { ref: branch.ref, from: branch.tip, to: null, message: 'remove a worktree', identities };
    try {
      if (!(await refs.updateRef(withoutSignal(call), update)))
        project.settings.onWarning(
          `removed ${path}, but kept ${branch.ref}, which got a new commit meanwhile`,
          'branch_kept',
        );
    } catch (error) {
      this.#cleanupErrors.push(error);
    }
  }
}

/** The branch to delete with the worktree, or a function that selects it from the task's record. */
type BranchChoice = string | undefined | ((record: TaskRecord | undefined) => Promise<string | undefined>);

/** For the holder of the task's lock. Throws, and deletes nothing, unless the worktree is removable. */
export async function removeLockedWorktree(
  project: ProjectContext,
  journal: TaskJournal,
  path: string,
  branch: BranchChoice,
  options: LockedRemoveOptions,
): Promise<Removal> {
  if (!options.discardWork && !options.keepsRecord) requireDirectoryPresent(project, path);
  await waitForDeletion(project, path);
  await waitForBacklog(project);
  const gitDir = await requireRemovable(project, path);
  if (gitDir && !options.discardWork && !isLinkedBothWays({ gitDir, path }))
    await repairSubmoduleLinks(project.call, { root: path, gitDir, commonDir: project.commonDir });
  const record = await readCurrentRecord(project, path, gitDir);
  const branchName = typeof branch === 'function' ? await branch(record) : branch;
  return new Remover(project, journal, path, gitDir, record, branchName, options).run();
}

const removeUnderLock = (
  project: ProjectContext,
  path: string,
  branch: BranchChoice,
  options: RemoveOptions,
): Promise<Removal> =>
  withTaskLock(project, path, (journal) => removeLockedWorktree(project, journal, path, branch, options));

export function removeTask(
  project: ProjectContext,
  path: string,
  options: RemoveOptions & { keepBranch?: boolean },
): Promise<Removal> {
  const selectBranch = async (record: TaskRecord | undefined): Promise<string | undefined> => {
    if (!record && !lstatIfExists(path)) throw createNoSuchTaskError(basename(path));
    return record && !options.keepBranch && (await isOwnBranch(project, record)) ? record.branch : undefined;
  };
  return removeUnderLock(scopeToTaskPath(project, path), path, selectBranch, options);
}

/** Any linked worktree, by its path. If `branch` was the task's and has been renamed, it is deleted under its new name. */
export function removeWorktree(
  project: ProjectContext,
  worktreePath: string,
  branch: string | undefined,
  options: RemoveOptions,
): Promise<Removal> {
  if (typeof worktreePath !== 'string' || worktreePath === '')
    throw new TypeError('the worktree path must be a non-empty string');
  // The last part of the path is not followed.
  const from = (start: string): string => {
    const path = resolve(start, worktreePath);
    return join(resolveRealPath(dirname(path)), basename(path));
  };
  // As for git, a relative path starts at the repository. One from `worktreePathFor` starts where the root did.
  const path = dirname(from('.')) === project.worktreesDirectory ? from('.') : from(project.root);
  const selectBranch = async (record: TaskRecord | undefined): Promise<string | undefined> => {
    if (!record || !isValidBranch(branch)) return branch || undefined;
    const wasTaskBranch = [readRecord(project.commonDir, path)?.branch, project.settings.branchFor(record.id)].includes(
      branch,
    );
    return wasTaskBranch && !(await readRefTip(project.call, project.refs, BRANCH_PREFIX + branch))
      ? record.branch
      : branch;
  };
  return removeUnderLock(project, path, selectBranch, options);
}
