// Compares a working tree with its base.
import type { Call } from '../../util/call.js';
import { type DiffBase, type BaseComparison, compareWithBase } from './diff-base.js';
import { toShortBranchName } from '../../git/ref-names.js';
import { requireFinished } from '../../git/linked-worktrees.js';
import type { Repository } from '../../repository/repository.js';
import type { Operation } from '../../repository/ref-store.js';
import { findAndRecordLanding } from './landed.js';

export interface Status {
  /** Null if HEAD is detached. */
  branch: string | null;
  /** Null on a branch without commits. */
  head: string | null;
  /** The commit that the point `base` resolves to. */
  baseCommit: string;
  /** HEAD's commits since `baseCommit` that the base lacks, and the base's commits that HEAD lacks. */
  ahead: number;
  behind: number;
  /** Whether `git status` would list anything. */
  dirty: boolean;
  /** The git operation in progress. */
  operation: Operation | null;
  unmerged: string[];
  /** Whether the worktree has changes, and the base contains all of them by a merge, squash or rebase. */
  landed: boolean;
  /** The base's tip is its local branch, and its upstream has other commits. */
  isBaseDiverged: boolean;
}

/** `findBaseCommit` replaces the ancestor as `baseCommit`, for a worktree that was opened with a `taskBranch`. */
export async function readStatus(
  call: Call,
  repository: Repository,
  baseName: string,
  findBaseCommit?: () => Promise<DiffBase>,
): Promise<Status> {
  const { refs, history, differ } = repository;
  const { ref, commit: head } = await refs.readHead(call);
  requireFinished(repository);
  async function countCommits(): Promise<Pick<Status, 'ahead' | 'behind'> & { comparison: BaseComparison }> {
    const comparison = await compareWithBase(call, repository, baseName, { countsMerge: true });
    const { ancestor, isInTip, base } = comparison;
    const { tip = ancestor } = base;
    const heads = head === null ? [] : [head];
    const excluded = head !== null && isInTip ? await history.findMergeBases(call, tip, head) : [ancestor];
    const [ahead, behind] = await Promise.all([
      head === null || head === tip ? 0 : history.countCommits(call, heads, excluded),
      head === tip ? 0 : history.countCommits(call, [tip], heads),
    ]);
    return { ahead, behind, comparison };
  }
  // The scan starts first, so that it overlaps the other reads.
  const [{ dirty, unmerged }, { ahead, behind, comparison }, operation] = await Promise.all([
    differ.readStatusSummary(call, head),
    countCommits(),
    refs.readOperation(call),
  ]);
  const landing = operation === null ? await findAndRecordLanding(call, repository, comparison) : undefined;
  return {
    branch: ref && toShortBranchName(ref),
    head,
    baseCommit: (await findBaseCommit?.())?.commit ?? comparison.ancestor,
    ahead,
    behind,
    dirty,
    operation,
    unmerged,
    landed: landing !== undefined && !dirty,
    isBaseDiverged: comparison.base.isDiverged,
  };
}
