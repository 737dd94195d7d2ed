import { mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { type Abortable, withAbortGracePeriod, type Call, withoutSignal } from '../../util/call.js';
import { getErrorMessage, TaskdiffError } from '../../util/errors.js';
import { listIfExists, lstatIfExists } from '../../platform/files.js';
import { listBaseCommits, requireSafeRef, createUnknownBaseError } from '../project/base-names.js';
import { removeTree } from '../../backends/directory-tree.js';
import type { Progress } from '../../repository/work-tree.js';
import { runHook } from '../../git/hooks.js';
import { withIndexLock } from '../../git/index-lock.js';
import { makeSharedDirectory } from '../../git/state-directory.js';
import { BRANCH_PREFIX, toShortBranchName } from '../../git/ref-names.js';
import {
  removeAdminDirectory,
  INITIALIZING,
  isLinkedBothWays,
  isLockedByUser,
  isUnfinished,
  readGitFile,
  listLinkedWorktrees,
  readLockReason,
  type LinkedWorktree,
  unlockIfReason,
} from '../../git/linked-worktrees.js';
import { GitFailedError } from '../../git/run.js';
import { openWorkingTreeAt, openWorktreeRefs } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import { readRefTip } from '../../repository/ref-store.js';
import { moveDirectory, getSiblingPath, renameIntoWorktreePath } from '../../storage/sibling-paths.js';
import { formatCreationEntry, toStableBase, readCreationEntry } from '../../storage/creation-entry.js';
import { readCurrentRecord } from '../project/current-record.js';
import type { TaskJournal } from '../../storage/journal.js';
import { withTaskLock } from '../removal/task-lock.js';
import { reclaimFromKilledGit } from '../removal/killed-git.js';
import { createUnrepairableError, repairLinks } from './repair.js';
import { deriveOrigin } from '../project/migration.js';
import { isValidBranch, requireValidBranch, requireTaskId } from '../project/names.js';
import {
  hasUnknownFiles,
  isOwnBranch,
  findOtherBranchOwner,
  findDirectoryOwner,
  requireDirectoryPresent,
} from '../removal/ownership.js';
import {
  isConfiguredDirectory,
  scopeToTaskPath,
  makeWorktreesDirectory,
  type ProjectContext,
  listBranchUsers,
  usesBranch,
} from '../project/context.js';
import { copyFilterKeys } from '../provision/filter-keys.js';
import { provisionWorktree } from '../provision/provision.js';
import { deleteRecord, readRecord, type TaskRecord, writeRecord } from '../../storage/record.js';
import { findRemoteBranch, type RemoteBranch, removeBranchConfig, setUpstream } from './remote-branch.js';
import { removeLockedWorktree } from '../removal/remove.js';
import { invokeCallback } from '../project/settings.js';
import { fillFromSpare } from '../provision/spares.js';

export interface CreateOptions extends Abortable {
  /** Called with the number of files written, about 20 times a second and at the end. */
  onProgress?(this: void, progress: Progress): void;
}

export interface CreateRequest extends CreateOptions {
  id: string;
  /** For a new task. One that exists keeps its own. */
  branch: string;
  /** Likewise, unless the task's own is unknown. By default it is the branch of the project's checkout. */
  base?: string;
  /** If true, a `branch` that exists only on a remote starts at the remote's commit and tracks it. */
  guessesRemote?: boolean;
  /** Whether to refuse a worktree whose HEAD has left the task's branch. */
  requiresOwnBranch?: boolean;
  /** Whether it may come from a spare, and gets the main checkout's submodules and included files. */
  provisions?: boolean;
}

/** Runs `post-checkout`, and marks the worktree as complete. As with git, a hook that fails undoes nothing. */
export async function finishWorktree(
  project: ProjectContext,
  { gitDir, path }: LinkedWorktree,
  commit: string,
): Promise<void> {
  const { call, settings } = project;
  try {
    await runHook(call, project, 'post-checkout', ['0'.repeat(commit.length), commit, '1'], { root: path });
  } catch (error) {
    if (!(error instanceof GitFailedError)) throw error;
    settings.onWarning(`created ${path}, but ${error.message}`, 'hook_failed');
  }
  call.signal?.throwIfAborted();
  unlockIfReason(gitDir, INITIALIZING);
}

/** Fills a new worktree in place of a plain checkout, and returns once it is at its path. */
export interface WorktreeBuilder {
  /** Where the worktree is made. */
  directory: string;
  /** What the record says of the task, and where its branch is made if it has none. */
  origin: Pick<TaskRecord, 'base' | 'fork' | 'lineage'> & { start: string };
  /** Called once the worktree is registered, before its checkout. */
  configure(gitDir: string): void;
  finish(repository: Repository): Promise<void>;
}

/** Creates a task in the project's worktrees directory, or finds, repairs or finishes it. The caller holds its lock. */
export class TaskCreation {
  readonly #call: Call;
  readonly #path: string;
  /** The paths that were copied into it, with one character a byte. */
  #copies: string[] = [];
  /** What this call has written for a branch that starts from a remote's. */
  readonly #tracking = { isBranchCreated: false, isUpstreamSet: false };

  constructor(
    private readonly project: ProjectContext,
    private readonly journal: TaskJournal,
    private readonly request: CreateRequest,
    private readonly builder?: WorktreeBuilder,
  ) {
    this.#call = project.call;
    this.#path = join(project.worktreesDirectory, request.id);
  }

  async run(): Promise<TaskRecord> {
    const { project, builder } = this;
    const { id } = this.request;
    const stat = lstatIfExists(this.#path);
    // An empty directory counts as absent: repairing it would turn every file into a deletion.
    const isVacant = !stat || (stat.isDirectory() && listIfExists(this.#path).length === 0);
    if (!isVacant && !builder) return this.#resumeTask(this.#path);
    const owner = findDirectoryOwner(project, this.#path);
    const existingRecord = await readCurrentRecord(
      project,
      this.#path,
      typeof owner === 'object' ? owner.gitDir : undefined,
    );
    const hasBranch =
      existingRecord && (await readRefTip(this.#call, project.refs, BRANCH_PREFIX + existingRecord.branch));
    const branch = hasBranch && !builder ? existingRecord.branch : this.request.branch;
    const ref = BRANCH_PREFIX + branch;
    // The configured directory is created again. Any other absent one may only lack its mount.
    if (existingRecord && isConfiguredDirectory(project)) makeWorktreesDirectory(project);
    else if (existingRecord) requireDirectoryPresent(project, this.#path, 'create');
    if (typeof owner === 'object') await this.#removeStaleWorktree({ ...owner, path: this.#path });

    for (const user of await listBranchUsers(project, ref)) {
      const isThisTask = basename(user.path) === id;
      if (isThisTask && !lstatIfExists(user.path)) await this.#removeStaleWorktree(user);
      else if (isThisTask && isLinkedBothWays(user)) return this.#resumeTask(user.path);
      else throw new TaskdiffError('exists', `task branch ${branch} is already checked out at ${user.path}`);
    }

    const tip = await project.history.resolveCommit(this.#call, ref);
    const branchOwner = tip === null ? undefined : await findOtherBranchOwner(project, ref, id);
    if (branchOwner !== undefined)
      throw new TaskdiffError(
        'exists',
        `task branch ${branch} was created for another task, ${branchOwner}; choose another id or branch`,
      );
    const upstream = tip === null && this.request.guessesRemote ? await findRemoteBranch(project, branch) : undefined;
    const earlier = hasBranch && existingRecord.base ? existingRecord : await this.#findEarlierOrigin(tip && ref);
    const { base, fork } = builder?.origin ?? earlier ?? (await this.#resolveOrigin(tip === null));
    const existing = hasBranch && existingRecord.branch === branch ? existingRecord : undefined;
    const ownsBranch =
      tip === null
        ? upstream === undefined
        : existing
          ? await isOwnBranch(project, existing)
          : (await readCreationEntry(this.#call, project.refs, ref))?.id === id;
    const lineage = builder?.origin.lineage ?? existing?.lineage;
    const record = {
      id,
      path: this.#path,
      branch,
      base,
      fork: upstream ? null : fork,
      registration: id,
      ownsBranch,
      lineage,
    };
    const commit = tip ?? upstream?.commit ?? builder?.origin.start ?? (fork as string);
    return this.#addWorktree(record, commit, { isNewBranch: tip === null, hadDirectory: stat !== undefined, upstream });
  }

  /** For a branch that has outlived its task's record. */
  async #findEarlierOrigin(ref: string | null): Promise<Pick<TaskRecord, 'base' | 'fork'> | undefined> {
    const entry = ref && (await readCreationEntry(this.#call, this.project.refs, ref));
    const origin = entry ? await deriveOrigin(this.#call, this.project, entry) : undefined;
    return origin?.base ? origin : undefined;
  }

  /** The base that was asked for. A branch that is there already did not fork from where that is now. */
  async #resolveOrigin(isNewBranch: boolean): Promise<Pick<TaskRecord, 'base' | 'fork'>> {
    const base = this.request.base ?? (await readDefaultBase(this.project));
    requireSafeRef(base);
    const [tip] = await listBaseCommits(this.#call, this.project, base);
    if (tip === undefined && isNewBranch) throw createUnknownBaseError(base);
    return { base: tip === undefined ? '' : toStableBase(base, tip), fork: isNewBranch ? (tip ?? null) : null };
  }

  async #removeStaleWorktree({ gitDir, path }: LinkedWorktree): Promise<void> {
    if (isLockedByUser(gitDir))
      throw new TaskdiffError(
        'locked',
        `cannot create the task: its worktree ${path} is missing, but locked; run git worktree unlock`,
      );
    await removeLockedWorktree(this.project, this.journal, path, undefined, { keepsRecord: path === this.#path });
  }

  async #resumeTask(path: string): Promise<TaskRecord> {
    const { project, request } = this;
    const { gitDir, record: found } = await repairLinks(scopeToTaskPath(project, path), this.journal, path);
    if (!found) throw createUnrepairableError(path);
    const ref = BRANCH_PREFIX + found.branch;
    if (request.requiresOwnBranch && !(await usesBranch(project, gitDir, ref))) {
      const head = (await project.refs.readCheckedOutBranch(this.#call, gitDir)) ?? 'a detached HEAD';
      throw new TaskdiffError('exists', `managed worktree path is registered to ${head}, expected ${ref}`);
    }
    let record = found.base || request.base === undefined ? found : { ...found, ...(await this.#resolveOrigin(false)) };
    if (found.ownsBranch === undefined) record = { ...record, ownsBranch: await isOwnBranch(project, found) };
    if (record !== readRecord(project.commonDir, path)) writeRecord(project, record);
    await this.#finishIfNeeded({ gitDir, path });
    return record;
  }

  async #finishIfNeeded({ gitDir, path }: LinkedWorktree): Promise<void> {
    if (!isUnfinished(gitDir)) return;
    await reclaimFromKilledGit(this.#call, gitDir);
    if (!isUnfinished(gitDir)) return;
    const wasInterrupted = readLockReason(gitDir) === INITIALIZING;
    const { commit } = await openWorktreeRefs(this.project, gitDir).refs.readHead(this.#call);
    if (commit === null)
      throw new Error(`cannot finish the worktree ${path}: its branch has no commit; remove the task`);
    const repository = await this.#populateIndex(path, ({ workTree }, temporaryIndex) =>
      workTree.finishCheckout(this.#call, commit, temporaryIndex, wasInterrupted),
    );
    if (wasInterrupted) await this.#provisionTask(repository);
    await finishWorktree(this.project, { gitDir, path }, commit);
  }

  async #populateIndex(
    path: string,
    writeIndex: (repository: Repository, temporaryIndex: string) => Promise<void>,
  ): Promise<Repository> {
    const repository = await openWorkingTreeAt(this.#call, path);
    if (!repository) throw new Error(`the worktree ${path} was deleted concurrently; retry`);
    await copyFilterKeys(this.#call, this.project, repository.gitDir);
    await withIndexLock(this.#call, repository, async (temporaryIndex, publish) => {
      await writeIndex(repository, temporaryIndex);
      await publish();
    });
    return repository;
  }

  async #provisionTask(task: Repository, onProgress?: (progress: Progress) => void): Promise<void> {
    if (this.request.provisions)
      await provisionWorktree(this.project, task, onProgress, (paths) => (this.#copies = paths));
  }

  async #createBranch({ id, branch, base }: TaskRecord, commit: string, upstream?: RemoteBranch): Promise<void> {
    const { refs, identities } = this.project;
    // A branch from a remote outlives the task, so its reflog does not name the task.
    const message = upstream ? `branch: Created from ${upstream.ref}` : formatCreationEntry(base || commit, id);
    if (
      !(await refs.updateRef(this.#call, { ref: BRANCH_PREFIX + branch, from: null, to: commit, message, identities }))
    )
      throw new TaskdiffError(
        'exists',
        `cannot create the task branch ${branch}: another program created it concurrently; retry`,
      );
    if (!upstream) return;
    this.#tracking.isBranchCreated = true;
    this.#tracking.isUpstreamSet = await setUpstream(this.project, branch, upstream);
  }

  async #addWorktree(
    record: TaskRecord,
    commit: string,
    { isNewBranch, hadDirectory, upstream }: { isNewBranch: boolean; hadDirectory: boolean; upstream?: RemoteBranch },
  ): Promise<TaskRecord> {
    const { project, builder } = this;
    const { refs, identities, root, settings, commonDir } = project;
    const [call, ref, path] = [this.#call, BRANCH_PREFIX + record.branch, builder?.directory ?? this.#path];
    const { onProgress: reportProgress, provisions } = this.request;
    // The progress of the copies continues from that of the checkout.
    let [before, latest] = [0, 0];
    const onProgress =
      reportProgress &&
      (({ completed, total }: Progress): void => {
        latest = before + total;
        invokeCallback(settings, 'onProgress', () => reportProgress({ completed: before + completed, total: latest }));
      });
    const hadRecord = !isNewBranch && readRecord(commonDir, this.#path) !== undefined;
    makeWorktreesDirectory(project);
    const newBranch = isNewBranch && !upstream ? { branch: record.branch, tip: commit } : {};
    this.journal.append({
      type: builder ? 'recover' : 'create',
      root: this.#path,
      keepsRecord: hadRecord,
      ...newBranch,
    });
    try {
      if (isNewBranch) await this.#createBranch(record, commit, upstream);
      writeRecord(project, record);
      makeSharedDirectory(path, project.config);
      await refs.registerWorktree(call, { path, ref, commit, identities });
      const registered = { ...record, registration: basename(readGitFile(path) ?? record.id) };
      if (registered.registration !== record.registration) writeRecord(project, registered);
      builder?.configure(join(commonDir, 'worktrees', registered.registration));
      const repository = await this.#populateIndex(path, async (task, temporaryIndex) => {
        const job = { commit, temporaryIndex, onProgress };
        if (!(provisions ?? builder) || !(await fillFromSpare(project, task, job)))
          await task.workTree.checkOut(call, { commit, indexPath: temporaryIndex, reflinkSource: root, onProgress });
      });
      before = latest;
      await this.#provisionTask(repository, onProgress);
      await (builder
        ? builder.finish(repository)
        : finishWorktree(project, { gitDir: repository.gitDir, path }, commit));
      return registered;
    } catch (error) {
      try {
        if (!builder && !(await this.#moveForDeletion(commit))) {
          settings.onWarning(`kept the unfinished worktree ${path}, in which another program has written`);
        } else {
          await this.#rollBack(path, ref, isNewBranch ? commit : undefined, hadDirectory);
          if (!hadRecord) deleteRecord(commonDir, this.#path);
        }
      } catch (cause) {
        settings.onWarning(`could not undo the failed create of ${this.#path}: ${getErrorMessage(cause)}`);
      }
      throw error;
    }
  }

  /** False, with the files back in place, if another program has written some. It then stays as after a kill. */
  async #moveForDeletion(commit: string): Promise<boolean> {
    const project = { ...this.project, call: withoutSignal(this.#call) };
    // A spare may still be waiting there.
    await removeTree(project.call, getSiblingPath(this.#path, 'trash'));
    const directory = moveDirectory(this.#path, getSiblingPath(this.#path, 'trash'));
    if (!(await hasUnknownFiles(project, directory, commit, this.#copies))) return true;
    renameIntoWorktreePath(directory, this.#path, project.settings.onWarning);
    return false;
  }

  /** `newTip` is where the branch was to be made. One that has moved on from there holds somebody's work. */
  async #rollBack(directory: string, ref: string, newTip: string | undefined, hadDirectory: boolean): Promise<void> {
    const call = withoutSignal(this.#call);
    const { project } = this;
    const { refs, identities, commonDir } = project;
    const pendingDeletionPath = getSiblingPath(this.#path, 'trash');
    for (const { gitDir, path } of listLinkedWorktrees(commonDir))
      if (path === directory) removeAdminDirectory(gitDir, path);
    if (directory === this.#path && hadDirectory) mkdirSync(directory, { recursive: true });
    // First, since a full disk may have no room for the branch's lock file.
    await withAbortGracePeriod(this.#call, removeTree(call, pendingDeletionPath));
    const { isBranchCreated, isUpstreamSet } = this.#tracking;
    if (
      newTip !== undefined &&
      (isBranchCreated || (await readCreationEntry(call, refs, ref))?.id === this.request.id)
    ) {
      const isDeleted = await refs.updateRef(call, {
        ref,
        from: newTip,
        to: null,
        message: 'undo a failed create',
        identities,
      });
      if (isDeleted && isUpstreamSet) await removeBranchConfig({ ...project, call }, toShortBranchName(ref));
    }
    this.journal.delete();
  }
}

export async function requireHeadCommit({ call, refs }: ProjectContext): Promise<string> {
  const { commit } = await refs.readHead(call);
  if (commit === null)
    throw new TaskdiffError(
      'not_found',
      'cannot create a task: HEAD has no commit to fork from; commit first, or pass a base',
    );
  return commit;
}

export async function readDefaultBase(project: ProjectContext): Promise<string> {
  const [commit, { ref }] = await Promise.all([requireHeadCommit(project), project.refs.readHead(project.call)]);
  const name = toShortBranchName(ref ?? 'HEAD');
  return isValidBranch(name) ? name : commit;
}

export function createTask(project: ProjectContext, request: CreateRequest): Promise<TaskRecord> {
  const { id } = request;
  requireTaskId(id);
  requireValidBranch(id, request.branch);
  if (request.base !== undefined) requireSafeRef(request.base);
  return withTaskLock(project, join(project.worktreesDirectory, id), async (journal) => {
    const record = await new TaskCreation(project, journal, request).run();
    journal.delete();
    return record;
  });
}
