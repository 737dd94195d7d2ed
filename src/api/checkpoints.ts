// The checkpoint calls of a `Worktree`. They check the arguments, and operations/checkpoint/ does the work.
import { type Abortable, type Call, withoutSignal } from '../util/call.js';
import { requireArgument } from '../util/errors.js';
import { getTaskOwner, getWorktreeOwner, type WorktreeCheckpointContext } from '../operations/checkpoint/context.js';
import { type Checkpoint, dropCheckpoints, listCheckpoints } from '../operations/checkpoint/list.js';
import { restoreCheckpoint, type Restored } from '../operations/checkpoint/restore.js';
import { takeCheckpoint } from '../operations/checkpoint/take.js';
import { locateProject, openContext } from '../operations/project/context.js';
import { withSnapshotObjects } from '../operations/snapshot/layout.js';
import { followRestoredGitlinks } from '../operations/transition/follow-gitlinks.js';
import type { Repository } from '../repository/repository.js';
import { parseTreePaths, resolveCommit } from './range.js';
import { runOperation, type Target } from './run.js';

export interface RestoreOptions extends Abortable {
  /** Only these files or directories go back. */
  paths?: string[];
  /** HEAD, its branch and the index go back too. It cannot be combined with `paths`. */
  head?: boolean;
}

export class CheckpointCalls {
  constructor(
    private readonly target: Target,
    private readonly taskId: string | undefined,
  ) {}

  take(options?: Abortable & { label?: string }): Promise<Checkpoint> {
    return runOperation('worktree.checkpoint', 'write', this.target, options, async (repository, call) => {
      return (await takeCheckpoint(await this.#createContext(call, repository), { label: options?.label })).checkpoint;
    });
  }

  list(options?: Abortable): Promise<Checkpoint[]> {
    return runOperation('worktree.checkpoints', 'read', this.target, options, async (repository, call) =>
      listCheckpoints(await this.#createContext(call, repository)),
    );
  }

  restore(to: { commit: string }, options?: RestoreOptions): Promise<Restored> {
    return runOperation('worktree.restore', 'write', this.target, options, async (repository, call) => {
      requireArgument(
        typeof to?.commit === 'string',
        'worktree.restore: the target must be a checkpoint or { commit }',
      );
      const [paths, head] = [parseTreePaths(options?.paths), options?.head];
      requireArgument(!(head && paths), 'worktree.restore: the options head and paths cannot be combined');
      const context = await this.#createContext(call, repository);
      const commit = await resolveCommit({ ...call }, repository, to);
      if (!head || this.taskId === undefined) return restoreCheckpoint(context, commit, { paths, head });
      const project = await openContext(withoutSignal(call), this.target.settings, ...locateProject(repository));
      const { commit: oldHead } = await repository.refs.readHead(call);
      const restored = await restoreCheckpoint(context, commit, { head });
      const storeProject = { ...project, call: withSnapshotObjects(project.call, repository) };
      if (oldHead !== null) await followRestoredGitlinks(storeProject, repository, { from: oldHead, to: commit });
      return restored;
    });
  }

  drop(options?: Abortable & { before?: Date }): Promise<number> {
    return runOperation('worktree.dropCheckpoints', 'write', this.target, options, async (repository, call) => {
      return dropCheckpoints(await this.#createContext(call, repository), options?.before);
    });
  }

  async #createContext(call: Call, repository: Repository): Promise<WorktreeCheckpointContext> {
    const owner = this.taskId === undefined ? await getWorktreeOwner(call, repository) : getTaskOwner(this.taskId);
    return { call, repository, owner };
  }
}
