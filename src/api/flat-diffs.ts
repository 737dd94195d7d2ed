// The diffs behind the drop-in's flat calls, which take a path and a base instead of a `Worktree`. All of them throw.
import type { Abortable, Call } from '../util/call.js';
import { requireSize } from '../util/errors.js';
import { openRepository, openWorkingTree } from '../backends/select.js';
import type { Counts } from '../git/shortstat.js';
import { type Changes, DEFAULT_PATCH_CAP, summarizeChanges } from '../operations/diff/changes.js';
import { type DiffBase, findDiffBase, type TaskOptions } from '../operations/diff/diff-base.js';
import { requireSafeRef } from '../operations/project/base-names.js';
import type { Settings } from '../operations/project/settings.js';
import { openWatch, type Watch } from '../operations/watch/watch.js';
import { createRangeSince } from '../repository/differ.js';
import { isAncestor } from '../repository/history.js';
import type { Repository } from '../repository/repository.js';
import { openTarget, runOperation, type Target } from './run.js';

export { readShortstat } from '../git/shortstat.js';
export { type Changes, DEFAULT_PATCH_CAP, type Watch };

export interface DiffStat extends Counts {
  /** Present, and true, only if HEAD has left the task's branch. */
  repointed?: boolean;
}

export interface ResolveBaseOptions extends Abortable {
  /** Prefers a local branch that has diverged from the remote's. Default false. */
  keepDiverged?: boolean;
  /** `base` is the remote to compare with, or null for none. Default `origin`. */
  remotes?: { base: string | null };
}

export type WatchOptions = TaskOptions & Abortable;

const countChanges = async (call: Call, { differ }: Repository, base: DiffBase): Promise<DiffStat> => ({
  ...(base.counts ?? (await differ.countChanges(call, createRangeSince(base.commit)))),
  ...(base.repointedHead && { repointed: true }),
});

/** A caller's object may have other properties, which must not pass for internal options. */
const pickOptions = (options?: WatchOptions): WatchOptions => ({
  taskBranch: options?.taskBranch,
  runStartedAt: options?.runStartedAt,
  signal: options?.signal,
});

/** Agents fetch but do not pull, so a local branch that lacks commits of the remote's is taken to be stale. */
async function selectBaseRef(
  call: Call,
  { history }: Repository,
  base: string,
  { keepDiverged, remotes }: ResolveBaseOptions,
): Promise<string | null> {
  const remote = remotes ? remotes.base : 'origin';
  const remoteRef = `${remote}/${base}`;
  const hasCounterpart = remote !== null && base !== 'HEAD' && !base.startsWith(`${remote}/`);
  const [localTip, remoteTip] = await Promise.all([
    history.resolveCommit(call, base),
    hasCounterpart ? history.resolveCommit(call, remoteRef) : null,
  ]);
  if (localTip === null) return remoteTip && remoteRef;
  if (remoteTip === null || (await isAncestor(call, history, remoteTip, localTip))) return base;
  return keepDiverged && !(await isAncestor(call, history, localTip, remoteTip)) ? base : remoteRef;
}

export class FlatDiffs {
  constructor(private readonly settings: Settings) {}

  resolveBase(path: string, base: string, options?: ResolveBaseOptions): Promise<string | null> {
    const target = { path, settings: this.settings, open: (call: Call) => openRepository(call, path) };
    return runOperation('resolveBaseRef', 'read', target, options, (repository, call) => {
      requireSafeRef(base);
      return selectBaseRef(call, repository, base, options ?? {});
    });
  }

  /** The patch may be incomplete beyond `cap` characters. */
  createPatch(path: string, base: string, cap: number, signal?: AbortSignal): Promise<Buffer> {
    return this.#runDiff('worktreeDiff', path, base, { signal }, (call, { differ }, { commit }) =>
      differ.createPatch(call, createRangeSince(commit), { cap: requireSize('cap', cap) }),
    );
  }

  formatStat(path: string, base: string, signal?: AbortSignal): Promise<string> {
    return this.#runDiff('worktreeDiffStat', path, base, { signal }, (call, { differ }, { commit }) =>
      differ.formatStat(call, createRangeSince(commit)),
    );
  }

  countChanges(path: string, base: string, options?: WatchOptions): Promise<DiffStat> {
    return this.#runDiff('worktreeShortstat', path, base, options, countChanges);
  }

  /** Each file's patch may be incomplete beyond `cap` characters. */
  listChanges(
    path: string,
    base: string,
    cap: number,
    isIncluded: (path: string) => boolean,
    options?: WatchOptions,
  ): Promise<Changes> {
    return this.#runDiff('collectChanges', path, base, options, async (call, { differ }, diffBase) => {
      const files = await differ.listFiles(call, createRangeSince(diffBase.commit), requireSize('patchCap', cap));
      return summarizeChanges(
        files.filter((file) => isIncluded(file.path)),
        diffBase,
      );
    });
  }

  watchCounts(path: string, base: string, options?: WatchOptions): Promise<Watch<DiffStat>> {
    return openWatch({
      ...pickOptions(options),
      name: 'watchWorktree',
      path,
      getBase: () => base,
      open: (call) => openTarget(call, this.#getTarget(path)),
      measure: async (...args) => ({ event: await countChanges(...args) }),
    });
  }

  #getTarget(path: string): Target {
    return { path, settings: this.settings, open: (call) => openWorkingTree(call, path, this.settings.worktreesDir) };
  }

  #runDiff<T>(
    name: string,
    path: string,
    base: string,
    options: WatchOptions | undefined,
    callback: (call: Call, repository: Repository, base: DiffBase) => Promise<T>,
  ): Promise<T> {
    return runOperation(name, 'read', this.#getTarget(path), options, async (repository, call) => {
      requireSafeRef(base);
      return callback(call, repository, await findDiffBase(call, repository, base, pickOptions(options)));
    });
  }
}
