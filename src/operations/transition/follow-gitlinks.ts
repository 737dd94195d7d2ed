// `git merge`, `git rebase` and a restore change gitlinks, but no submodule checkout. These calls surround them in a task.
import { getErrorMessage } from '../../util/errors.js';
import { isGitlink } from '../../repository/entry.js';
import type { CommitRange } from '../../repository/merger.js';
import type { Repository } from '../../repository/repository.js';
import type { ProjectContext } from '../project/context.js';
import { listCommittedChanges } from '../diff/merge-commits.js';
import { SubmoduleCheckouts } from './submodule-checkouts.js';

/** Rejects with `dirty`, and changes no checkout, if local changes would stop a submodule from following `incoming`. */
export async function requireSubmodulesCanFollow(
  project: ProjectContext,
  task: Repository,
  incoming: CommitRange,
): Promise<void> {
  const { paths } = await listCommittedChanges(project.call, task, incoming);
  const changes = [...paths.values()].filter(({ from }) => isGitlink(from));
  if (changes.length === 0) return;
  // A gitlink that the task has changed too is for the merge to resolve.
  const ids = new Map((await task.workTree.listGitlinks(project.call)).map(({ path, id }) => [path, id]));
  const applicable = changes.filter(({ path, from }) => ids.get(path) === from?.id);
  await new SubmoduleCheckouts(project, task, { commits: incoming, isDryRun: true }).followChanges(applicable);
}

/**
 * Moves the submodule checkouts from the gitlinks of `commits.from`, the old HEAD, to those in the task's index.
 * `commits.to` is the incoming commit, whose `.gitmodules` names the new submodules.
 * The checkout of a conflicted gitlink stays, and so does one whose gitlink `unfinishedRebase` has yet to change.
 */
export async function followGitlinks(
  project: ProjectContext,
  task: Repository,
  commits: CommitRange,
  unfinishedRebase?: CommitRange,
): Promise<void> {
  const staged = await task.merger.listStaged(project.call, commits.from);
  const changes = staged.filter(({ from, to }) => isGitlink(from) || isGitlink(to));
  if (changes.length === 0) return;
  // `listStaged` reports a conflicted path as deleted.
  const indexPaths = new Set((await task.workTree.listGitlinks(project.call)).map(({ path }) => path));
  const replayed = unfinishedRebase && (await listCommittedChanges(project.call, task, unfinishedRebase));
  const resolved = changes.filter(({ path, to }) => (to || !indexPaths.has(path)) && !replayed?.paths.has(path));
  await new SubmoduleCheckouts(project, task, { commits }).followChanges(resolved);
}

/** The restore has already succeeded, so a checkout that cannot follow gives a warning. `land` rejects a stale one. */
export async function followRestoredGitlinks(
  project: ProjectContext,
  task: Repository,
  commits: CommitRange,
): Promise<void> {
  await followGitlinks(project, task, commits).catch((error: unknown) =>
    project.settings.onWarning(`restored ${task.root}, but ${getErrorMessage(error)}`, 'left_behind'),
  );
}
