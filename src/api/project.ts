import { dirname, isAbsolute, normalize } from 'node:path';
import type { Abortable, Call } from '../util/call.js';
import { requireArgument, TaskdiffError } from '../util/errors.js';
import { requireSafeRef } from '../operations/project/base-names.js';
import type { Watch } from '../operations/watch/watch.js';
import type { Progress } from '../repository/work-tree.js';
import { Config, expandHome } from '../git/config.js';
import { findConflictingPairs, type PairInConflict, MergeInput } from '../operations/merge/conflicts.js';
import { openRepository } from '../backends/select.js';
import { findDefaultWorktreesDirectory } from '../git/default-directory.js';
import { readDefaultBase, createTask } from '../operations/lifecycle/create.js';
import { findTask, listTasks } from '../operations/lifecycle/find.js';
import { isValidBranch, createNoSuchTaskError, requireTaskId } from '../operations/project/names.js';
import { locateProject, scopeToTaskPath, openContext, type ProjectContext } from '../operations/project/context.js';
import { type Pruned, pruneTasks } from '../operations/lifecycle/prune.js';
import type { TaskRecord } from '../storage/record.js';
import { findRecoveryDirectory, listRecoveries, recoverTask } from '../operations/lifecycle/recovery.js';
import { flushRemovals } from '../operations/removal/background-deletion.js';
import { type Removal, removeWorktree } from '../operations/removal/remove.js';
import { listSpares, prepareSpares, readPoolConfig } from '../operations/provision/spares.js';
import { migrateOnOpen } from '../operations/snapshot/migration.js';
import { type ProjectEvent, watchProject } from './project-watch.js';
import {
  type OnWarning,
  createPathTarget,
  type OperationKind,
  type Target,
  requirePath,
  createWarningHandler,
  runValidated,
  runOperation,
} from './run.js';
import { openTask, type ProjectAccess, Task } from './task.js';

export interface ProjectOptions extends Abortable {
  /** From the root, or absolute. Default: git config `taskdiff.worktreesDir`, else `<root>.worktrees`. */
  worktreesDir?: string;
  /** Goes before the whole id. Default: git config `taskdiff.branchPrefix`, else `task/`. */
  branchPrefix?: string;
  /** Default `console.warn`. */
  onWarning?: OnWarning;
}

/** Called with the number of files written, about 20 times a second and at the end. */
export type OnProgress = (this: void, progress: Progress) => void;

export interface CreateTaskOptions extends Abortable {
  /** Default: the main checkout's branch. A task that exists keeps its own, unless that is unknown. */
  base?: string;
  /** An existing branch, local or on one remote, is checked out, and outlives the task. Default: the prefix and the id. */
  branch?: string;
  onProgress?: OnProgress;
}

export interface TaskRecovery {
  id: string;
  commit: string;
  savedAt: Date;
  expiresAt: Date;
  /** The commits of the task's earlier saves, newest first. */
  earlier: string[];
}

export { listRootsWithDeletions } from '../operations/removal/background-deletion.js';

const MAX_SPARES = 256;

/** A repository and its tasks. It holds nothing open, so it needs no closing. */
export class Project {
  readonly #owner: ProjectAccess;

  constructor(
    /** The root of the main checkout, or a bare repository's directory. */
    readonly root: string,
    owner: ProjectAccess,
  ) {
    this.#owner = owner;
  }

  /** Creates the task, or finds, repairs or finishes the one with that id. */
  create(id: string, options?: CreateTaskOptions): Promise<Task> {
    return this.#runOperation('create', 'admin', id, options, async (project) => {
      const existing = await findTask(project, id);
      const { base, branch = existing?.branch ?? project.settings.branchFor(id), onProgress } = options ?? {};
      const record = await createTask(existing ? scopeToTaskPath(project, existing.path) : project, {
        id,
        base,
        branch,
        onProgress,
        guessesRemote: options?.branch !== undefined || existing?.ownsBranch === false,
        provisions: true,
      });
      return new Task(this.#owner, record);
    });
  }

  /** Keeps this many spare checkouts, from which `create` is much faster. Settles when they are there; 0 deletes them. */
  prepare(options: { count: number; base?: string } & Abortable): Promise<void> {
    return this.#runOperation('prepare', 'admin', undefined, options, async (project) => {
      const count = options?.count;
      const isCount = Number.isInteger(count) && count >= 0 && count <= MAX_SPARES;
      requireArgument(isCount, `count must be an integer from 0 to ${MAX_SPARES}`);
      if (count === 0) return prepareSpares(project, undefined);
      const base = options.base ?? (await readDefaultBase(project));
      requireSafeRef(base);
      return prepareSpares(project, { count, base });
    });
  }

  /** What `prepare` last asked for, and how many spares are there now. */
  spares(options?: Abortable): Promise<{ count: number; base: string | null; ready: number }> {
    return this.#runOperation('spares', 'read', undefined, options, (project) =>
      Promise.resolve({ count: 0, base: null, ...readPoolConfig(project), ready: listSpares(project).length }),
    );
  }

  task(id: string, options?: Abortable): Promise<Task> {
    return this.#runOperation('task', 'read', id, options, async (project) => {
      const record = await findTask(project, id);
      if (!record) throw createNoSuchTaskError(id);
      return new Task(this.#owner, record);
    });
  }

  /** Every task of the repository, whichever call made it and in whichever directory, by id. */
  tasks(options?: Abortable): Promise<Task[]> {
    return this.#runOperation('tasks', 'read', undefined, options, async (project) =>
      (await listTasks(project)).map((record) => new Task(this.#owner, record)),
    );
  }

  /**
   * Removes every other task; with `landed`, only the ready ones whose `status().landed` is true.
   * An id in `keep` that names no task is `not_found`, and nothing is removed.
   */
  prune(
    options: { keep: string[]; landed?: boolean; dryRun?: boolean; discardWork?: boolean } & Abortable,
  ): Promise<Pruned> {
    return this.#runOperation('prune', 'admin', undefined, options, async (project) => {
      const { keep, landed, dryRun, discardWork, signal } = options;
      for (const id of keep) requireTaskId(id);
      const hasLanded = async (record: TaskRecord): Promise<boolean> => {
        const task = new Task(this.#owner, record);
        return (await task.inspect({ signal })).state === 'ready' && (await task.status({ signal })).landed;
      };
      const pruned = await pruneTasks(project, keep, { dryRun, discardWork }, landed ? hasLanded : undefined);
      project.call.signal?.throwIfAborted();
      return pruned;
    });
  }

  /** Removes a linked worktree that is not a task, and saves its work as a task's. Its branch stays. */
  removeWorktree(path: string, options?: { discardWork?: boolean } & Abortable): Promise<Removal> {
    return this.#runOperation('removeWorktree', 'admin', undefined, options, (project) => {
      requirePath(path);
      return removeWorktree(project, path, undefined, { discardWork: options?.discardWork });
    });
  }

  /** Settles when the files of removed tasks are deleted, whichever process removed them. */
  flushRemovals(options?: Abortable): Promise<void> {
    return this.#runOperation('flushRemovals', 'admin', undefined, options, flushRemovals);
  }

  /** The work that removals have saved, newest first. */
  recoveries(options?: Abortable): Promise<TaskRecovery[]> {
    return this.#runOperation('recoveries', 'read', undefined, options, async (project) =>
      (await listRecoveries(project)).map(({ runId, commit, savedAt, expiresAt, earlier }) => ({
        id: runId,
        commit,
        savedAt,
        expiresAt,
        earlier,
      })),
    );
  }

  /** Recreates the task, where and as it was when it was removed. `commit` picks one of its earlier saves. */
  recover(id: string, options?: { commit?: string; onProgress?: OnProgress } & Abortable): Promise<Task> {
    return this.#runOperation('recover', 'admin', id, options, async (project) => {
      const existing = await findTask(project, id);
      const directory = existing ? dirname(existing.path) : await findRecoveryDirectory(project, id, options?.commit);
      return new Task(
        this.#owner,
        await recoverTask({ ...project, worktreesDirectory: directory ?? project.worktreesDirectory }, id, {
          ...options,
          provisions: true,
        }),
      );
    });
  }

  /** The pairs of tasks that would conflict with each other. Uncommitted work counts. */
  conflicts(options?: Abortable): Promise<PairInConflict[]> {
    return this.#runOperation('conflicts', 'read', undefined, options, async (project, call) => {
      const records = await listTasks(project);
      const scanTask = async (record: TaskRecord): Promise<MergeInput | undefined> => {
        try {
          return await MergeInput.fromWorktree(call, await openTask(call, this.#owner, record));
        } catch (error) {
          // A task that is being created or removed has no files to merge.
          if (error instanceof TaskdiffError && ['not_found', 'in_progress'].includes(error.code)) return undefined;
          throw error;
        }
      };
      return findConflictingPairs(
        call,
        records.map((record) => ({ id: record.id, scan: () => scanTask(record) })),
      );
    });
  }

  /** Emits an event for tasks that are created, changed and removed, by this process or another. First comes each task as it is. */
  watch(options?: Abortable): Promise<Watch<ProjectEvent>> {
    return runValidated('project.watch', options, () =>
      watchProject(this.#owner, (signal) => this.tasks({ signal }), options?.signal),
    );
  }

  #runOperation<T>(
    name: string,
    kind: OperationKind,
    id: string | undefined,
    options: Abortable | undefined,
    callback: (project: ProjectContext, call: Call) => Promise<T>,
  ): Promise<T> {
    return runOperation(`project.${name}`, kind, this.#owner.getTarget(id), options, callback);
  }
}

function resolveNaming(options: ProjectOptions, config: Config): { worktreesDir?: string; prefix: string } {
  const configured = config.getString('taskdiff.worktreesdir');
  const worktreesDir = options.worktreesDir ?? (configured && expandHome(configured));
  const prefix = options.branchPrefix ?? config.getString('taskdiff.branchprefix') ?? 'task/';
  requireArgument(
    worktreesDir === undefined ||
      (!worktreesDir.includes('\0') && (isAbsolute(worktreesDir) || !/^(\.\.?[/\\]?)*$/.test(normalize(worktreesDir)))),
    `worktreesDir must be a dedicated directory, not ${JSON.stringify(worktreesDir)}`,
  );
  requireArgument(isValidBranch(`${prefix}id`), `no branch can start with the branchPrefix ${JSON.stringify(prefix)}`);
  return { worktreesDir, prefix };
}

/** Any path in the repository will do, one inside a task too. */
export function openProject(path: string, options: ProjectOptions = {}): Promise<Project> {
  const target = createPathTarget(path, options?.onWarning, openRepository);
  return runOperation('openProject', 'read', target, options, async (repository, call) => {
    const [root, isExplicit] = locateProject(repository);
    const { config, commonDir } = await openRepository(call, root, isExplicit);
    const { worktreesDir, prefix } = resolveNaming(options, config);
    const { onWarning } = options;
    const naming = {
      worktreesDir: worktreesDir ?? findDefaultWorktreesDirectory(root),
      isDefaultDirectory: worktreesDir === undefined,
      branchFor: (id: string) => prefix + id,
    };
    function getTarget(taskId?: string): Target<ProjectContext> {
      const settings = { ...target.settings, ...naming, onWarning: createWarningHandler(onWarning, taskId) };
      return { path: root, settings, open: (laterCall) => openContext(laterCall, settings, root, isExplicit) };
    }
    // This rejects a `worktreesDir` that contains the repository.
    const project = await getTarget().open(call);
    await migrateOnOpen({ call, repository: project }, project.settings.onWarning);
    return new Project(root, { commonDir, getTarget });
  });
}
