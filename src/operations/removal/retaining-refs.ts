// Whether some commits are safe without a recovery. Only a ref that will outlive the removal keeps
// them: not a stash or a recovery, and not another task's branch, which may be deleted at any time.
import { basename, dirname, join } from 'node:path';
import { withLock } from '../../platform/lock.js';
import { makeStateDirectory } from '../../git/state-directory.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import { listLinkedWorktrees } from '../../git/linked-worktrees.js';
import type { ProjectContext } from '../project/context.js';
import { listRecords } from '../../storage/record.js';

const RETAINING_REF_PREFIXES = [BRANCH_PREFIX, 'refs/remotes/', 'refs/tags/'];

/** No removal deletes the main checkout's branch, and it has most tasks' commits. */
async function areOnMainBranch(project: ProjectContext, commits: string[], deletedRef?: string): Promise<boolean> {
  const { call, history, commonDir, config } = project;
  const ref = config.getBoolean('core.bare') ? null : await project.refs.readCheckedOutBranch(project.call, commonDir);
  const tip = ref === null || ref === deletedRef ? null : await history.resolveCommit(call, ref);
  if (tip === null) return false;
  return commits.every((commit) => commit === tip) || (await history.countCommits(call, commits, [tip], 1)) === 0;
}

/** The tips of the refs that retain commits. */
export async function listRetainingCommits(
  project: ProjectContext,
  path: string,
  deletedRef?: string,
): Promise<string[]> {
  const { call, refs, commonDir, worktreesDirectory: directory, settings } = project;
  const transientRefs = new Set<string | null | undefined>([deletedRef]);
  for (const other of listLinkedWorktrees(commonDir)) {
    if (other.path === path || dirname(other.path) !== directory) continue;
    transientRefs
      .add(await project.refs.readCheckedOutBranch(project.call, other.gitDir))
      .add(BRANCH_PREFIX + settings.branchFor(basename(other.path)));
  }
  for (const other of listRecords(commonDir)) if (other.path !== path) transientRefs.add(BRANCH_PREFIX + other.branch);
  const tips = new Set<string>();
  for (const prefix of RETAINING_REF_PREFIXES) {
    for (const [ref, id] of await refs.listRefs(call, prefix)) if (!transientRefs.has(ref)) tips.add(id);
  }
  return [...tips];
}

/** Runs `callback`, and returns true, if other refs have all the commits. */
export async function deleteIfRetained(
  project: ProjectContext,
  { path, commits, deletedRef }: { path: string; commits: string[]; deletedRef?: string },
  callback: () => Promise<void>,
): Promise<boolean> {
  const { call, history } = project;
  const runCallback = (): Promise<boolean> => callback().then(() => true);
  if (commits.length === 0 || (await areOnMainBranch(project, commits, deletedRef))) return runCallback();
  // Two removals must not each trust the branch that the other is about to delete.
  return withLock(call, join(makeStateDirectory(project), 'keepers.lock'), async () => {
    const areRetained =
      (await history.countCommits(call, commits, await listRetainingCommits(project, path, deletedRef), 1)) === 0;
    return areRetained && runCallback();
  });
}
