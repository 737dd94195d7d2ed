import type { Abortable, Call } from '../util/call.js';
import { toTaskdiffError, requireArgument, TaskdiffError } from '../util/errors.js';
import type { Checkpoint } from '../operations/checkpoint/list.js';
import type { Restored } from '../operations/checkpoint/restore.js';
import { type DiffBase, findDiffBase, type RepointedHead, type TaskOptions } from '../operations/diff/diff-base.js';
import {
  listBaseCommits,
  requireSafeRef,
  createUnknownBaseError,
  findDefaultBase,
} from '../operations/project/base-names.js';
import { type ChangedFile, DEFAULT_PATCH_CAP, summarizeChanges } from '../operations/diff/changes.js';
import { listCommitsSince, describeNewCommit } from '../operations/diff/commits.js';
import { readFileAt } from '../operations/diff/read-file.js';
import { openWatch, type Watch } from '../operations/watch/watch.js';
import { type DiffRange, createRangeSince } from '../repository/differ.js';
import { measureDiskUsage } from '../backends/directory-tree.js';
import type { Commit } from '../git/commit-text.js';
import { resolveIdentities, OWN_IDENTITY } from '../git/identity.js';
import type { Counts } from '../git/shortstat.js';
import { findBaseConflicts, findPairConflicts, MergeInput } from '../operations/merge/conflicts.js';
import { createUnrelatedError } from '../operations/diff/merge-commits.js';
import { readStatus, type Status } from '../operations/diff/status.js';
import { openWorkingTree } from '../backends/select.js';
import type { Repository } from '../repository/repository.js';
import { commitOrThrow } from '../operations/commit/commit-all.js';
import { readWorktreeRecord } from '../operations/project/current-record.js';
import { readRecord, type TaskRecord } from '../storage/record.js';
import { CheckpointCalls, type RestoreOptions } from './checkpoints.js';
import { parseTreePath, type Point, type Range, resolvePoint, resolveRange } from './range.js';
import {
  type OnWarning,
  createPathTarget,
  openTarget,
  type Target,
  requireMessage,
  createWarningHandler,
  runValidated,
  runOperation,
} from './run.js';

export interface FileChange extends ChangedFile {
  image?: true;
  /** The patch was cut at `patchCap`. No marker is added to its text. */
  truncated?: true;
}

export interface WatchEvent {
  stat: Counts;
  /** Differs whenever the diff does. */
  version: string;
}

export interface WorktreeOptions extends TaskOptions, Abortable {
  /** Default: a task's own base; for another working tree the remote's default branch, else HEAD. */
  base?: string;
  onWarning?: OnWarning;
}

/** How a `Worktree` opens its repository. */
export interface WorktreeAccess extends TaskOptions, Target {
  getBase(this: void): string;
  /** The id of the task, if it is one. */
  taskId?: string;
}

const DEFAULT_MAX_BYTES = 64 * 1024 * 1024;

/** Returns a function that gives the base in the task's record, or the last one that it saw once that is gone. */
export function followTaskBase(commonDir: string, { path, base }: TaskRecord): () => string {
  return () => {
    try {
      base = readRecord(commonDir, path)?.base ?? base;
    } catch {
      // The next call reports the damaged record.
    }
    return base;
  };
}

export function requireKnownBase({ base, path }: Worktree): string {
  if (base !== '') return base;
  throw new TaskdiffError('not_found', `the base of the task at ${path} is unknown; create it again with its base`);
}

/** One working tree, and its changes since a base. It holds nothing open, so it needs no closing. */
export class Worktree {
  readonly #access: WorktreeAccess;
  readonly #checkpoints: CheckpointCalls;

  /** The real path of its root. */
  readonly path: string;
  /** Empty for a task whose base is unknown. A task's follows its record, so `setBase` and a removal can change it. */
  declare readonly base: string;

  constructor(access: WorktreeAccess) {
    this.path = access.path;
    Object.defineProperty(this, 'base', { enumerable: true, get: access.getBase });
    this.#access = access;
    this.#checkpoints = new CheckpointCalls(access, access.taskId);
  }

  /** `repointed` is set only for a worktree that was opened with a `taskBranch`, which HEAD has left. */
  counts(range?: Range & Abortable): Promise<Counts & { repointed?: true }> {
    return this.#runDiff('counts', range, async (call, { differ }, endpoints, diffBase) => {
      const counts = await differ.countChanges(call, endpoints);
      return diffBase?.repointedHead ? { ...counts, repointed: true } : counts;
    });
  }

  /** What `git diff --stat` prints. */
  stat(range?: Range & Abortable): Promise<string> {
    return this.#runDiff('stat', range, (call, { differ }, endpoints) => differ.formatStat(call, endpoints));
  }

  /**
   * Each changed file, with its patch cut at `patchCap` characters (default 200,000). It always finds renames.
   * `version` identifies the content of the whole change, for `land`'s `expectedVersion`.
   */
  changes(
    range?: Range & Abortable & { patchCap?: number },
  ): Promise<{ files: FileChange[]; stat: Counts; version: string; repointedHead?: RepointedHead }> {
    return this.#runDiff('changes', range, async (call, { differ }, endpoints, diffBase) => {
      const cap = range?.patchCap ?? DEFAULT_PATCH_CAP;
      const { files, version }: { files: FileChange[]; version: string } = await differ.listFilesWithVersion(
        call,
        endpoints,
        cap,
      );
      for (const file of files) {
        // Half of a surrogate pair is no character.
        if (file.patch.length > cap)
          Object.assign(file, { patch: file.patch.slice(0, cap).replace(/[\uD800-\uDBFF]$/, ''), truncated: true });
      }
      return { ...summarizeChanges(files, diffBase), version };
    });
  }

  /** git's bytes; with `forApply`, those of `git diff --binary`. Past `maxBytes` (default 64 MiB) it is `too_large`. */
  patch(range?: Range & Abortable & { forApply?: boolean; maxBytes?: number }): Promise<Buffer> {
    return this.#runDiff('patch', range, (call, { differ }, endpoints) => {
      const maxBytes = range?.maxBytes ?? DEFAULT_MAX_BYTES;
      return differ.createPatch(call, endpoints, { maxBytes, forApply: range?.forApply ?? false });
    });
  }

  /** A file's bytes at a point (default `files`), or a link's target. Past `maxBytes` (default 64 MiB) it is `too_large`. */
  readFile(path: string, options?: Abortable & { at?: Point; maxBytes?: number }): Promise<Buffer> {
    return runOperation('worktree.readFile', 'read', this.#access, options, async (repository, call) => {
      const maxBytes = options?.maxBytes ?? DEFAULT_MAX_BYTES;
      const at = await resolvePoint(call, repository, options?.at ?? 'files', () =>
        this.#findDiffBase(call, repository),
      );
      return readFileAt(call, repository, at, parseTreePath(path), maxBytes);
    });
  }

  /** HEAD's commits since `base`, newest first. */
  commits(options?: Abortable & { limit?: number }): Promise<Commit[]> {
    return runOperation('worktree.commits', 'read', this.#access, options, async (repository, call) => {
      const limit = options?.limit ?? Infinity;
      return listCommitsSince(call, repository, () => this.#findDiffBase(call, repository), limit);
    });
  }

  /** How HEAD relates to the base, and whether anything is uncommitted or unfinished. */
  status(options?: Abortable): Promise<Status> {
    return runOperation('worktree.status', 'read', this.#access, options, async (repository, call) => {
      const findBaseCommit = this.#access.taskBranch ? () => this.#findDiffBase(call, repository) : undefined;
      return readStatus(call, repository, requireKnownBase(this), findBaseCommit);
    });
  }

  /** The paths that would conflict with the base, or `with` another worktree. Uncommitted work counts. */
  conflicts(options?: Abortable & { with?: Worktree }): Promise<string[]> {
    return runOperation('worktree.conflicts', 'read', this.#access, options, async (repository, call) => {
      const other = options?.with;
      requireArgument(
        other === undefined || other instanceof Worktree,
        'worktree.conflicts: the option with must be a worktree or a task',
      );
      if (!other) return findBaseConflicts(call, repository, requireKnownBase(this));
      const opened = await other.#access.open(call);
      requireArgument(opened.commonDir === repository.commonDir, `${other.path} belongs to another repository`);
      const [input, otherInput] = await Promise.all([
        MergeInput.fromWorktree(call, repository),
        MergeInput.fromWorktree(call, opened),
      ]);
      const paths = await findPairConflicts(call, input, otherInput);
      if (!paths) throw createUnrelatedError(other.path);
      return paths;
    });
  }

  /** Records the files, the index and HEAD, and changes none of them. It is kept for 30 days. */
  checkpoint(options?: Abortable & { label?: string }): Promise<Checkpoint> {
    return this.#checkpoints.take(options);
  }

  /** Newest first. */
  checkpoints(options?: Abortable): Promise<Checkpoint[]> {
    return this.#checkpoints.list(options);
  }

  /** Restores the files of a checkpoint, or of any commit. It is `dirty` if that would cost what `undo` lacks. */
  restore(to: { commit: string }, options?: RestoreOptions): Promise<Restored> {
    return this.#checkpoints.restore(to, options);
  }

  /** Drops those taken `before` that time, or all, and returns how many. */
  dropCheckpoints(options?: Abortable & { before?: Date }): Promise<number> {
    return this.#checkpoints.drop(options);
  }

  /** What `du -sk` prints, times 1024. */
  sizeBytes(options?: Abortable): Promise<number> {
    return runOperation('worktree.sizeBytes', 'read', this.#access, options, ({ root }, call) =>
      measureDiskUsage(call, root),
    );
  }

  /** Emits an event for each change to a file's content, to HEAD or to the base, even if the counts stay. */
  watch(options?: Abortable): Promise<Watch<WatchEvent>> {
    return runValidated('worktree.watch', options, () =>
      openWatch({
        ...this.#access,
        name: 'worktree.watch',
        open: (call) => openTarget(call, this.#access),
        getBase: () => requireKnownBase(this),
        countsMerge: true,
        signal: options?.signal,
        mapError: toTaskdiffError,
        measure: async (call, { differ }, { commit, base }) => ({
          event: await differ.countChangesWithVersion(call, createRangeSince(commit)),
          alsoFollows: base?.commits,
        }),
      }),
    );
  }

  /**
   * `git add -A` and `git commit`, unless the worktree has conflicts. Null if there is nothing to commit.
   * With `verify: false`, the `pre-commit` and `commit-msg` hooks do not run. `allowPaths` names the protected
   * files and directories that may be committed.
   */
  commit(message: string, options?: Abortable & { verify?: boolean; allowPaths?: string[] }): Promise<Commit | null> {
    return runOperation('worktree.commit', 'write', this.#access, options, async (repository, call) => {
      requireMessage(message);
      const identities = resolveIdentities(repository.config, OWN_IDENTITY);
      const hooks = options?.verify === false ? 'unverified' : 'all';
      const commit = await commitOrThrow(
        call,
        repository,
        { message, identities, hooks, allowPaths: options?.allowPaths },
        this.#access.settings.onWarning,
      );
      return describeNewCommit(call, repository, commit);
    });
  }

  #findDiffBase(call: Call, repository: Repository): Promise<DiffBase> {
    const { taskBranch, runStartedAt } = this.#access;
    return findDiffBase(call, repository, requireKnownBase(this), { taskBranch, runStartedAt, countsMerge: true });
  }

  #runDiff<T>(
    name: string,
    range: (Range & Abortable) | undefined,
    callback: (call: Call, repository: Repository, endpoints: DiffRange, diffBase: DiffBase | undefined) => Promise<T>,
  ): Promise<T> {
    return runOperation(`worktree.${name}`, 'read', this.#access, range, async (repository, call) => {
      let diffBase: DiffBase | undefined;
      const endpoints = await resolveRange(
        call,
        repository,
        range ?? {},
        async () => (diffBase ??= await this.#findDiffBase(call, repository)),
      );
      return callback(call, repository, endpoints, diffBase);
    });
  }
}

/** Opens the working tree that holds `path`. */
export function openWorktree(path: string, options?: WorktreeOptions): Promise<Worktree> {
  const target = createPathTarget(path, options?.onWarning, openWorkingTree);
  return runOperation('openWorktree', 'read', target, options, async (repository, call) => {
    const { root } = repository;
    const record = await readWorktreeRecord(call, repository);
    const base = options?.base ?? record?.base ?? (await findDefaultBase(call, repository));
    if (options?.base !== undefined && base !== record?.base) {
      requireSafeRef(base);
      if ((await listBaseCommits(call, repository, base)).length === 0) throw createUnknownBaseError(base);
    }
    async function open(laterCall: Call): Promise<Repository> {
      const found = await openWorkingTree(laterCall, root);
      if (found.root !== root) throw new TaskdiffError('not_found', `${root} is no longer a working tree`);
      return found;
    }
    const { taskBranch, runStartedAt, onWarning } = options ?? {};
    return new Worktree({
      path: root,
      open,
      getBase: record && options?.base === undefined ? followTaskBase(repository.commonDir, record) : () => base,
      settings: { ...target.settings, onWarning: createWarningHandler(onWarning, record?.id) },
      taskId: record?.id,
      taskBranch,
      runStartedAt,
    });
  });
}
