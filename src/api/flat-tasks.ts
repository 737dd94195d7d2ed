// The lifecycle behind the drop-in's flat calls, which take paths instead of a `Project`. All of them throw.
import { lstatSync } from 'node:fs';
import type { Abortable, Call } from '../util/call.js';
import { requireArgument } from '../util/errors.js';
import { measureDiskUsage } from '../backends/directory-tree.js';
import { openWorkingTreeAt } from '../backends/select.js';
import { resolveRealDirectory } from '../git/location.js';
import { autosaveWorktree, type AutosaveRequest, type AutosaveResult } from '../operations/commit/autosave.js';
import { type CreateOptions, createTask, requireHeadCommit } from '../operations/lifecycle/create.js';
import { type ListedWorktree, listWorktrees } from '../operations/lifecycle/list.js';
import {
  type Pruned,
  type PruneFilter,
  type PruneOptions,
  pruneWorktreesDirectory,
} from '../operations/lifecycle/prune.js';
import { listRecoveries, type RecoverOptions, recoverTask, type Recovery } from '../operations/lifecycle/recovery.js';
import { requireSafeRef } from '../operations/project/base-names.js';
import { openContext, type ProjectContext } from '../operations/project/context.js';
import { requireTaskId } from '../operations/project/names.js';
import type { Settings } from '../operations/project/settings.js';
import { flushRemovals } from '../operations/removal/background-deletion.js';
import { type Removal, type RemoveOptions, removeWorktree } from '../operations/removal/remove.js';
import type { Repository } from '../repository/repository.js';
import type { TaskRecord } from '../storage/record.js';
import { type OperationKind, runOperation } from './run.js';

export { readGitFile } from '../git/linked-worktrees.js';
export { WORKTREES_DIR } from '../git/worktrees-directory.js';
export { getFormat1Branch } from '../operations/project/migration.js';
export { invokeCallback, invokeIgnoringErrors } from '../operations/project/settings.js';
export type {
  AutosaveResult,
  CreateOptions,
  ListedWorktree,
  PruneFilter,
  PruneOptions,
  RecoverOptions,
  Recovery,
  RemoveOptions,
  Settings,
  TaskRecord,
};

export class FlatTasks {
  constructor(private readonly settings: Settings) {}

  /** The result's `base` falls back to the requested one, if the task's is unknown. */
  createWorktree(
    root: string,
    id: string,
    requestedBase: string,
    options?: CreateOptions & { branch?: string },
  ): Promise<TaskRecord> {
    return this.#runOperation('createWorktree', 'admin', root, options, async (project) => {
      requireTaskId(id);
      const base = requestedBase === '' || requestedBase === 'HEAD' ? await requireHeadCommit(project) : requestedBase;
      requireSafeRef(base);
      const [branch, onProgress] = [options?.branch ?? this.settings.branchFor(id), options?.onProgress];
      const record = await createTask(project, { id, branch, base, onProgress, requiresOwnBranch: true });
      return { ...record, base: record.base || base };
    });
  }

  autosaveWorktree(request: AutosaveRequest, options?: Abortable): Promise<AutosaveResult> {
    const [{ path }, { settings }] = [request, this];
    async function openRepositoryOfTask(call: Call): Promise<Repository> {
      const repository = resolveRealDirectory(path) && (await openWorkingTreeAt(call, path));
      requireArgument(repository, `${path} is not the root of a git working tree`);
      return repository;
    }
    return runOperation(
      'autosaveCommit',
      'write',
      { path, settings, open: openRepositoryOfTask },
      options,
      (repository, call) => autosaveWorktree(call, repository, settings, request),
    );
  }

  removeWorktree(root: string, path: string, branch?: string, options?: RemoveOptions): Promise<Removal> {
    return this.#runOperation('removeWorktree', 'admin', root, options, (project) =>
      removeWorktree(project, path, branch, options ?? {}),
    );
  }

  pruneWorktrees(
    root: string,
    validIds: ReadonlySet<string>,
    options: PruneOptions,
    filter: PruneFilter,
  ): Promise<Pruned & { directory: string }> {
    return this.#runOperation('pruneOrphans', 'admin', root, options, async (project) => ({
      ...(await pruneWorktreesDirectory(project, validIds, options, filter)),
      directory: project.worktreesDirectory,
    }));
  }

  flushRemovals(root: string, options?: Abortable): Promise<void> {
    return this.#runOperation('flushRemovals', 'admin', root, options, flushRemovals);
  }

  /** `path` need not be in a repository. */
  measureSize(path: string, options?: Abortable): Promise<number> {
    // If `path` is absent, an interrupted removal may have moved it, so that case alone is recovered.
    const open = (): Promise<undefined> => Promise.try(() => void lstatSync(path));
    const target = { path, settings: this.settings, open };
    return runOperation('worktreeSizeBytes', 'read', target, options, (_, call) => measureDiskUsage(call, path));
  }

  listWorktrees(root: string, options?: Abortable): Promise<ListedWorktree[]> {
    return this.#runOperation('listWorktrees', 'read', root, options, listWorktrees);
  }

  listRecoveries(root: string, options?: Abortable): Promise<Recovery[]> {
    return this.#runOperation('listRecoveries', 'read', root, options, listRecoveries);
  }

  recoverWorktree(root: string, id: string, options?: RecoverOptions): Promise<TaskRecord> {
    return this.#runOperation('recoverWorktree', 'admin', root, options, (project) =>
      recoverTask(project, id, options ?? {}),
    );
  }

  #runOperation<T>(
    name: string,
    kind: OperationKind,
    path: string,
    options: Abortable | undefined,
    callback: (project: ProjectContext) => Promise<T>,
  ): Promise<T> {
    const { settings } = this;
    return runOperation(
      name,
      kind,
      { path, settings, open: (call) => openContext(call, settings, path) },
      options,
      callback,
    );
  }
}
