import type { Abortable, Call } from '../util/call.js';
import { TaskdiffError } from '../util/errors.js';
import { listIfExists } from '../platform/files.js';
import { requireSafeRef } from '../operations/project/base-names.js';
import { describeNewCommit } from '../operations/diff/commits.js';
import type { Commit } from '../git/commit-text.js';
import { type LandRequest, landTask } from '../operations/merge/land.js';
import { setTaskBase } from '../operations/removal/stacked-tasks.js';
import type { Status } from '../operations/diff/status.js';
import { type UpdateRequest, updateTask } from '../operations/merge/update.js';
import { openWorkingTreeAt, openWorktreeRefs } from '../backends/select.js';
import type { Repository } from '../repository/repository.js';
import { readCurrentRecord, getTaskGitDir } from '../operations/project/current-record.js';
import { withTaskLock } from '../operations/removal/task-lock.js';
import { describeWorktree, type ListedWorktree } from '../operations/lifecycle/list.js';
import { openWithoutRepair, repairLinks } from '../operations/lifecycle/repair.js';
import { createNoSuchTaskError } from '../operations/project/names.js';
import { scopeToTaskPath, type ProjectContext } from '../operations/project/context.js';
import type { TaskRecord } from '../storage/record.js';
import { type Removal, removeTask } from '../operations/removal/remove.js';
import { parseTreePath } from './range.js';
import { type OperationKind, requireMessage, runOperation, type Target } from './run.js';
import { followTaskBase, requireKnownBase, Worktree } from './worktree.js';

/** What a task needs of its project. */
export interface ProjectAccess {
  commonDir: string;
  /** Its warnings name `taskId`. */
  getTarget(taskId?: string): Target<ProjectContext>;
}

export type Inspection = Pick<ListedWorktree, 'branch' | 'head' | 'state' | 'locked'> & Pick<Status, 'operation'>;

export interface TaskRemoveOptions extends Abortable {
  /** Deletes without saving anything first. */
  discardWork?: boolean;
  keepBranch?: boolean;
}

export interface UpdateOptions extends Abortable {
  /** Default `merge`. */
  strategy?: UpdateRequest['strategy'];
  /** A conflict then leaves git's usual state, for the agent to resolve. The call still fails with `conflict`. */
  keepConflicts?: boolean;
}

export interface LandOptions extends Abortable {
  /** Default `squash`. */
  strategy?: LandRequest['strategy'];
  /** For the new commit on the base, and for that of the pending work. */
  message?: string;
  /** The `version` of the reviewed `changes()`. If the change differs, `land` rejects with `stale`. */
  expectedVersion?: string;
  /** The base's commit against which the task was tested. If the base's tip differs, `land` rejects with `stale`. */
  expectedBase?: string;
  /** False skips the `pre-commit` and `commit-msg` hooks for pending work. */
  verify?: boolean;
  /** The protected files and directories that may land. */
  allowPaths?: string[];
}

/**
 * The task's working tree. Its links are repaired first if the repository was moved, copied or pruned, but a `read`
 * leaves those that another mount may need.
 */
export async function openTask(
  call: Call,
  owner: ProjectAccess,
  { id, path }: TaskRecord,
  kind: OperationKind = 'read',
): Promise<Repository> {
  const found = await openWorkingTreeAt(call, path);
  if (found?.commonDir === owner.commonDir) return found;
  const missing = new TaskdiffError(
    'not_found',
    `the worktree of the task ${id} is missing; create or recover the task`,
  );
  const isMissing = (): boolean => listIfExists(path).length === 0;
  if (isMissing()) throw missing;
  const unrepaired = kind === 'read' && (await openWithoutRepair(call, owner.commonDir, path));
  if (unrepaired) return unrepaired;
  const project = scopeToTaskPath(await owner.getTarget(id).open(call), path);
  await withTaskLock(project, path, (journal) => (isMissing() ? undefined : repairLinks(project, journal, path)));
  const repaired = await openWorkingTreeAt(call, path);
  if (!repaired) throw missing;
  return repaired;
}

/** A worktree with a branch and a record of its own. */
export class Task extends Worktree {
  readonly id: string;
  /** As it was named when this object was made. */
  readonly branch: string;
  readonly #owner: ProjectAccess;
  readonly #record: TaskRecord;
  readonly #target: Target;
  /** For the calls that need no worktree. */
  readonly #project: Target<ProjectContext>;

  constructor(owner: ProjectAccess, record: TaskRecord) {
    const project = owner.getTarget(record.id);
    const open = (call: Call, kind?: OperationKind): Promise<Repository> => openTask(call, owner, record, kind);
    const target = { path: record.path, settings: project.settings, open, openProject: project.open };
    super({ ...target, getBase: followTaskBase(owner.commonDir, record), taskId: record.id });
    this.#target = target;
    this.#project = { ...project, path: record.path };
    this.id = record.id;
    this.branch = record.branch;
    this.#owner = owner;
    this.#record = record;
  }

  /** What is checked out, and whether the worktree is complete. It reads none of the files. */
  inspect(options?: Abortable): Promise<Inspection> {
    return runOperation('task.inspect', 'read', this.#project, options, async (project, call) => {
      const worktree = { path: this.path, gitDir: getTaskGitDir(project.commonDir, this.#record) };
      const { branch, head, state, locked } = await describeWorktree(project, worktree);
      const operation =
        state === 'ready' ? await openWorktreeRefs(project, worktree.gitDir).refs.readOperation(call) : null;
      return { branch, head, state, locked, operation };
    });
  }

  /**
   * Brings the base's new commits in, after taking a checkpoint. Uncommitted work stays uncommitted.
   * If that would conflict, it is `conflict`, and nothing changes unless `keepConflicts` is set.
   */
  update(options?: UpdateOptions): Promise<{ head: string }> {
    return runOperation('task.update', 'write', this.#target, options, async (repository, call) => {
      const strategy = options?.strategy ?? 'merge';
      const { project, record } = await this.#openProject(call);
      const update = { strategy, keepConflicts: options?.keepConflicts };
      return { head: await updateTask(project, repository, record, update) };
    });
  }

  /** Commits what is pending, and puts the task's work on its local base branch. Null if there is nothing to land. */
  land(options?: LandOptions): Promise<Commit | null> {
    return runOperation('task.land', 'write', this.#target, options, async (repository, call) => {
      const strategy = options?.strategy ?? 'squash';
      const { message, expectedBase, allowPaths } = options ?? {};
      if (message !== undefined) requireMessage(message);
      if (expectedBase !== undefined) requireSafeRef(expectedBase);
      const request = { ...options, strategy, allowPaths: allowPaths?.map(parseTreePath) };
      const { project, record } = await this.#openProject(call);
      return describeNewCommit(call, repository, await landTask(project, repository, record, request));
    });
  }

  /** Changes the task's record alone. Its diff stays the same, and `update` then moves its commits onto `base`. */
  setBase(base: string, options?: Abortable): Promise<Task> {
    return runOperation('task.setBase', 'admin', this.#project, options, async (project) => {
      requireSafeRef(base);
      return new Task(this.#owner, await setTaskBase(project, await this.#readRecord(project), base));
    });
  }

  /** Saves what would be lost, then deletes the worktree and the branch. */
  remove(options?: TaskRemoveOptions): Promise<Removal> {
    return runOperation('task.remove', 'admin', this.#project, options, async (project) => {
      const { discardWork, keepBranch } = options ?? {};
      return removeTask(project, this.path, { discardWork, keepBranch });
    });
  }

  async #readRecord(project: ProjectContext): Promise<TaskRecord> {
    const record = await readCurrentRecord(project, this.path);
    if (!record) throw createNoSuchTaskError(this.id);
    return record;
  }

  async #openProject(call: Call): Promise<{ project: ProjectContext; record: TaskRecord }> {
    requireKnownBase(this);
    const project = await this.#project.open(call);
    return { project, record: await this.#readRecord(project) };
  }
}
