// Which commit a task's changes are measured from.
import type { Call } from '../../util/call.js';
import { parseTime } from '../../util/time.js';
import { createRangeSince } from '../../repository/differ.js';
import { readMergeHeads } from '../../git/merge-heads.js';
import { BRANCH_PREFIX, toShortBranchName } from '../../git/ref-names.js';
import { requireFinished } from '../../git/linked-worktrees.js';
import type { Counts } from '../../git/shortstat.js';
import type { Repository } from '../../repository/repository.js';
import type { Head } from '../../repository/ref-store.js';
import { readWorktreeRecord } from '../project/current-record.js';
import { type Ancestry, findAncestry, type TaskOrigin } from './ancestry.js';
import { resolveBase, type ResolvedBase } from '../project/base-tip.js';
import { createUnknownBaseError } from '../project/base-names.js';

export interface TaskOptions {
  /** The task's own branch. If HEAD has left it, only what the run did elsewhere is counted. */
  taskBranch?: string;
  /** When the run began, as in `2026-03-01T12:00:00Z`. */
  runStartedAt?: string;
}

export interface DiffBaseOptions extends TaskOptions {
  /** Whether the commits that are being merged count as HEAD's. */
  countsMerge?: boolean;
  /** The commit to find the ancestor of, in place of HEAD's. */
  head?: string;
}

export interface RepointedHead {
  /** `HEAD` when detached. */
  headBranch: string;
  taskBranch: string;
}

export interface DiffBase {
  commit: string;
  base?: ResolvedBase;
  repointedHead?: RepointedHead;
  /** Set if the changes were counted to select `commit`. */
  counts?: Counts;
}

/** The agent may have reset or rebased the branch that it moved to, so the candidate with the smaller diff is selected. */
async function findRepointedDiffBase(
  call: Call,
  repository: Repository,
  head: Head,
  findAncestor: () => Promise<string>,
  runStartedAt?: string,
): Promise<DiffBase> {
  if (head.commit === null)
    throw new Error(`cannot diff ${repository.root}: HEAD is on an unborn branch, not on the task branch`);
  const time = parseTime(runStartedAt);
  const startCommit =
    head.ref !== null && time !== null ? await repository.history.findCommitAt(call, head.ref, time) : null;
  if (startCommit === null) return { commit: head.commit };

  const ancestor = await findAncestor();
  if (ancestor === startCommit) return { commit: startCommit };
  const [first, second] = await Promise.all([
    repository.differ.countChanges(call, createRangeSince(startCommit)),
    repository.differ.countChanges(call, createRangeSince(ancestor)),
  ]);
  return second.adds + second.dels < first.adds + first.dels
    ? { commit: ancestor, counts: second }
    : { commit: startCommit, counts: first };
}

/** How a working tree's HEAD relates to a base. */
export interface BaseComparison extends Ancestry {
  base: ResolvedBase;
  head: Head;
  origin?: TaskOrigin;
}

async function readInputs(
  call: Call,
  repository: Repository,
  name: string,
): Promise<Omit<BaseComparison, keyof Ancestry>> {
  const [base, head, record] = await Promise.all([
    resolveBase(call, repository, name),
    repository.refs.readHead(call),
    readWorktreeRecord(call, repository),
  ]);
  requireFinished(repository);
  const origin = record?.base === name ? record : undefined;
  if (base.tip === undefined && !origin?.fork) throw createUnknownBaseError(name);
  return { base, head, origin };
}

const listHeads = (repository: Repository, head: Head, options: DiffBaseOptions): string[] =>
  options.head ? [options.head] : [head.commit ?? [], options.countsMerge ? readMergeHeads(repository) : []].flat();

/** The ancestor and the tip, as diffs, `status`, `conflicts`, `update` and `land` all use them. */
export async function compareWithBase(
  call: Call,
  repository: Repository,
  name: string,
  options: Omit<DiffBaseOptions, keyof TaskOptions> = {},
): Promise<BaseComparison> {
  const inputs = await readInputs(call, repository, name);
  const heads = listHeads(repository, inputs.head, options);
  return { ...inputs, ...(await findAncestry(call, repository, { ...inputs, heads })) };
}

/** The ancestor, unless HEAD has left `options.taskBranch`. */
export async function findDiffBase(
  call: Call,
  repository: Repository,
  name: string,
  options: DiffBaseOptions = {},
): Promise<DiffBase> {
  const { taskBranch, runStartedAt } = options;
  const { base, head, origin } = await readInputs(call, repository, name);
  const heads = listHeads(repository, head, options);
  const findAncestor = async (): Promise<string> =>
    (await findAncestry(call, repository, { base, heads, origin })).ancestor;

  if (!taskBranch || head.ref === BRANCH_PREFIX + taskBranch) return { commit: await findAncestor(), base };
  const repointedHead = { headBranch: toShortBranchName(head.ref ?? 'HEAD'), taskBranch };
  return { ...(await findRepointedDiffBase(call, repository, head, findAncestor, runStartedAt)), base, repointedHead };
}
