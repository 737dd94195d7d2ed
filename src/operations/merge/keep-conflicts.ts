// Leaves a conflicting update for the agent to resolve. Only git can write the state that `--continue` and `--abort` read.
import { listParents } from '../../platform/byte-paths.js';
import { isGitlink } from '../../repository/entry.js';
import { withoutSignal } from '../../util/call.js';
import { createPathsError, TaskdiffError } from '../../util/errors.js';
import { parseIndexMessage } from '../../storage/checkpoint-format.js';
import type { CheckpointResult } from '../checkpoint/take.js';
import type { ChangeSet } from '../../repository/change-set.js';
import { WorkingDirectory } from '../../git/working-directory.js';
import { createDirtyError } from '../../backends/common/checkout-plan.js';
import type { MergeInPlace } from '../../repository/work-tree.js';
import { withCheckoutLock } from '../../git/index-lock.js';
import { GitFailedError, runGit } from '../../git/run.js';
import type { Repository } from '../../repository/repository.js';
import { readCommit } from '../../repository/history.js';
import { withTaskLock } from '../removal/task-lock.js';
import { scopeToTaskPath, type ProjectContext } from '../project/context.js';
import { withSnapshotObjects } from '../snapshot/layout.js';
import { dropAppliedAutostash } from './autostash.js';
import { followGitlinks, requireSubmodulesCanFollow } from '../transition/follow-gitlinks.js';
import { listCommittedChanges } from '../diff/merge-commits.js';

export interface UpdatePlan extends Required<Pick<MergeInPlace, 'strategy' | 'message' | 'upstream'>> {
  /** HEAD's branch, or null. */
  ref: string | null;
  head: string;
  tip: string;
  /** The merge bases, the ancestor first. */
  ancestors: string[];
  /** One commit with the tree of `head`, to replay in place of the task's commits. */
  squashedHead?: string;
}

/** The untracked files that a merge with `incoming` may pair with a deleted file, or move with their directory. */
function listPossibleRenames(incoming: ChangeSet, edited: ChangeSet, staged: ChangeSet): string[] {
  const hasRenameSource = edited.paths.values().some(({ path, to }) => !to && incoming.paths.has(path));
  return [...edited.paths.values()].flatMap(({ path, from, to }) => {
    if (from || isGitlink(to) || staged.paths.has(path)) return [];
    return hasRenameSource || listParents(path).some((parent) => incoming.directories.get(parent)?.deleted) ? path : [];
  });
}

/**
 * Returns whether git needs an autostash, and the paths to stage first: git stashes neither an intent-to-add path nor an
 * untracked file. Throws `dirty` if git would overwrite an ignored file.
 */
async function planAutostash(
  project: ProjectContext,
  repository: Repository,
  plan: UpdatePlan,
  checkpoint: CheckpointResult,
): Promise<{ autostash: boolean; pathsToStage: string[] }> {
  const call = withSnapshotObjects(project.call, repository);
  const listChanges = (from: string, to: string): Promise<ChangeSet> =>
    listCommittedChanges(call, repository, { from, to });
  const from = plan.strategy === 'rebase' ? plan.head : (plan.ancestors[0] as string);
  const [incoming, tipToIndex] = [
    await listChanges(from, plan.tip),
    await listChanges(plan.tip, checkpoint.state.index),
  ];
  const disk = new WorkingDirectory(repository.root);
  const untrackedPaths = [...incoming.paths.values()].flatMap(({ path, to }) => {
    const isNew = to !== undefined && tipToIndex.paths.has(path) && !tipToIndex.paths.get(path)?.to;
    const { stat, blockedBy } = isNew ? disk.lstatPath(path) : {};
    const containedPaths = stat?.isDirectory()
      ? [...disk.walkDirectory(path)].flatMap((entry) => (entry.isDirectory ? [] : entry.path))
      : [path];
    const existingPaths = blockedBy !== undefined ? [blockedBy] : stat ? containedPaths : [];
    return existingPaths.filter((existingPath) => !tipToIndex.paths.get(existingPath)?.to);
  });
  const [staged, edited] = [
    await listChanges(plan.head, checkpoint.state.index),
    await listChanges(plan.head, checkpoint.commit),
  ];
  const ignoredPaths = untrackedPaths.filter((path) => !edited.paths.get(path)?.to);
  if (ignoredPaths.length > 0) throw createDirtyError(ignoredPaths);

  const { message } = await readCommit(call, repository.history, checkpoint.state.index);
  const renamedPaths = listPossibleRenames(incoming, edited, staged);
  const pathsToStage = [
    ...untrackedPaths,
    ...renamedPaths,
    ...(parseIndexMessage(message)?.flags?.['intent-to-add'] ?? []),
  ];
  const autostash =
    plan.strategy === 'rebase' ||
    staged.paths.size + pathsToStage.length > 0 ||
    [...edited.paths.keys()].some((path) => incoming.changesPath(path));
  return { autostash, pathsToStage };
}

/** Runs `plan` with git, and rejects with `conflict`. If git finds no conflict, returns HEAD's commit. */
export function stopAtConflicts(
  project: ProjectContext,
  repository: Repository,
  plan: UpdatePlan,
  checkpoint: CheckpointResult,
): Promise<string> {
  const { root, refs, differ, workTree } = repository;
  const { identities } = project;
  // An abort must not interrupt git.
  const call = withoutSignal(project.call);
  async function runMerge(): Promise<string> {
    const { autostash, pathsToStage } = await planAutostash(project, repository, plan, checkpoint);
    await requireSubmodulesCanFollow(project, repository, { from: plan.ancestors[0] as string, to: plan.tip });
    project.call.signal?.throwIfAborted();
    if (pathsToStage.length > 0) {
      const input = Buffer.from(`${pathsToStage.join('\0')}\0`, 'latin1');
      await runGit(call, repository, ['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], { input });
    }
    const { head, squashedHead = head } = plan;
    const moveHead = (from: string, to: string): Promise<boolean> =>
      refs.updateRef(call, {
        ref: plan.ref ?? 'HEAD',
        from,
        to,
        message: `reset: moving to ${to}`,
        identities,
        isHead: true,
      });
    if (squashedHead !== head && !(await moveHead(head, squashedHead)))
      throw new TaskdiffError('locked', `cannot update ${root}: HEAD was updated concurrently; try again`);
    let failure: GitFailedError | undefined;
    await workTree.mergeInPlace(call, { ...plan, commit: plan.tip, autostash, identities }).catch((error: unknown) => {
      if (!(error instanceof GitFailedError)) throw error;
      failure = error;
    });
    const unfinishedRebase =
      failure && plan.strategy === 'rebase' ? { from: plan.ancestors[0] as string, to: head } : undefined;
    await followGitlinks({ ...project, call }, repository, { from: head, to: plan.tip }, unfinishedRebase);
    const { commit } = await refs.readHead(call);
    const { unmerged } = await differ.readStatusSummary(call, commit);
    if (unmerged.length > 0) {
      if (!failure && plan.ref !== null) await dropAppliedAutostash(call, repository, plan.ref);
      throw createPathsError('conflict', `the ${plan.strategy} has left conflicts to resolve in`, unmerged);
    }
    if (failure && (await refs.readOperation(call)))
      throw new TaskdiffError('conflict', `the ${plan.strategy} has stopped: ${failure.message}`, { paths: [] });
    if (!failure) return commit as string;
    if (squashedHead !== head) await moveHead(squashedHead, head);
    throw failure;
  }
  return withTaskLock(scopeToTaskPath(project, root), root, () => withCheckoutLock(project.call, repository, runMerge));
}
