// git's merge, rebase and reset change gitlinks, but no submodule checkout. `git add -A` then stages the checkout's old
// commit, which reverts the base's change of the gitlink. Paths have one character a byte.
import { join } from 'node:path';
import { decodePath } from '../../platform/byte-paths.js';
import { type Call, withoutSignal } from '../../util/call.js';
import { createPathsError } from '../../util/errors.js';
import { lstatIfExists } from '../../platform/files.js';
import { coversPath, parsePathSet } from '../../platform/path-set.js';
import type { PathChange } from '../../repository/checkout-backend.js';
import { isGitlink } from '../../repository/entry.js';
import { isAncestor } from '../../repository/history.js';
import type { Repository } from '../../repository/repository.js';
import { withCheckoutLock } from '../../git/index-lock.js';
import { readGitOutput } from '../../git/run.js';
import { openWorkingTreeAt } from '../../backends/select.js';
import { type ProjectContext, scopeToTaskPath } from '../project/context.js';
import { withTaskLock } from '../removal/task-lock.js';
import type { BaseComparison } from '../diff/diff-base.js';
import { listCommittedChanges } from '../diff/merge-commits.js';
import { SubmoduleCheckouts } from './submodule-checkouts.js';
import { findSubmoduleCheckout } from './submodule-lookup.js';

/** Starts the reflog message of a checkout that taskdiff has moved. git's own is `checkout: moving from`. */
const OWN_REFLOG_PREFIX = 'checkout: moving to ';

/** Whether the base has had the gitlink `id` at `path` since the task's fork. */
async function isBaseGitlink(
  call: Call,
  task: Repository,
  { ancestor, base: { tip = ancestor }, origin }: BaseComparison,
  path: string,
  id: string,
): Promise<boolean> {
  const fork = origin?.fork ?? ancestor;
  const options = ['--max-count=1', '--format=%H', '--no-patch', '--no-follow', '--ignore-submodules=none', '-m'];
  const range = [ancestor, tip, `^${fork}`, '--', `:(literal)${decodePath(path)}`];
  if (await readGitOutput(call, task, ['log', ...options, `--find-object=${id}`, ...range], { accept: [128] }))
    return true;
  // If the fork follows the ancestor, its commits are the task's own. Otherwise the base may have been rewritten.
  if (!(await task.history.resolveCommit(call, fork)) || (await isAncestor(call, task.history, ancestor, fork)))
    return false;
  return (await listCommittedChanges(call, task, { from: fork, to: ancestor })).paths.get(path)?.from?.id === id;
}

/**
 * The `changes` that set a gitlink to a commit of the base's choice, only because the checkout was left there. If the
 * agent has moved the checkout, and its reflog has the replaced commit `from`, the change is deliberate.
 */
async function filterStaleChanges(
  call: Call,
  task: Repository,
  comparison: BaseComparison,
  changes: Iterable<PathChange>,
): Promise<PathChange[]> {
  const staleChanges: PathChange[] = [];
  for (const change of changes) {
    const { path, from, to } = change;
    const location = isGitlink(to) && findSubmoduleCheckout(task, path);
    const submodule = location && (await openWorkingTreeAt(call, location.root));
    if (!to || !submodule) continue;
    const reflog = await submodule.refs.readReflog(call, 'HEAD');
    const hasLeftCommit = reflog.some((entry) => from && [entry.from, entry.to].includes(from.id));
    if (hasLeftCommit && !reflog.at(-1)?.message.startsWith(OWN_REFLOG_PREFIX)) continue;
    if (await isBaseGitlink(call, task, comparison, path, to.id)) staleChanges.push(change);
  }
  return staleChanges;
}

/** Rejects with `dirty` if a stale checkout has put a gitlink into the change from the ancestor to `head`. */
export async function requireNoStaleGitlinks(
  call: Call,
  task: Repository,
  comparison: BaseComparison,
  head: string,
  allowPaths: readonly string[],
): Promise<void> {
  const { ancestor, base } = comparison;
  const allowedPaths = parsePathSet(task.root, 'allowPaths', allowPaths);
  const changes = (await listCommittedChanges(call, task, { from: ancestor, to: head })).paths
    .values()
    .filter(({ path, from, to }) => isGitlink(from) && isGitlink(to) && !coversPath(allowedPaths, path));
  const staleChanges = await filterStaleChanges(call, task, comparison, changes);
  if (staleChanges.length === 0) return;
  const baseChanges = await listCommittedChanges(call, task, { from: ancestor, to: base.tip ?? ancestor });
  const paths = staleChanges.flatMap(({ path, to }) =>
    baseChanges.paths.get(path)?.to?.id === to?.id ? [] : decodePath(path),
  );
  if (paths.length === 0) return;
  const remedy =
    `update the task; if the gitlink is staged or committed, run "git reset ${ancestor} -- <path>" and ` +
    '"git submodule update <path>"; if the revert is intended, name the path in allowPaths';
  const message = `cannot land ${task.root}: a stale submodule checkout would revert the base's gitlink (${remedy})`;
  throw createPathsError('dirty', message, paths);
}

/** Moves each stale checkout to its gitlink in HEAD, or removes it if HEAD has none. A staged gitlink stays. */
export async function updateStaleCheckouts(
  project: ProjectContext,
  task: Repository,
  comparison: BaseComparison,
  head: string,
): Promise<void> {
  const { call } = project;
  const { root, gitDir, merger } = task;
  if (!lstatIfExists(join(gitDir, 'modules'))) return;
  const changes = (await merger.listUncommitted(call, head)).filter(({ to }) => isGitlink(to));
  if (changes.length === 0) return;
  const stagedPaths = new Set((await merger.listStaged(call, head)).map(({ path }) => path));
  const unstaged = changes.filter(({ path, from }) => !stagedPaths.has(path) && (!from || isGitlink(from)));
  const staleChanges = await filterStaleChanges(call, task, comparison, unstaged);
  if (staleChanges.length === 0) return;
  const reversed = staleChanges.map(({ path, from, to }) => ({ path, from: to, to: from }));
  const commits = { from: comparison.origin?.fork ?? head, to: head };
  async function followGitlinks(): Promise<void> {
    await new SubmoduleCheckouts(project, task, { commits, isDryRun: true }).followChanges(reversed);
    const unabortable = { ...project, call: withoutSignal(call) };
    await new SubmoduleCheckouts(unabortable, task, { commits }).followChanges(reversed);
  }
  await withTaskLock(scopeToTaskPath(project, root), root, () => withCheckoutLock(call, task, followGitlinks));
}
