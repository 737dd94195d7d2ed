// Finds out what a removal would lose. It changes nothing.
import { join } from 'node:path';
import { listIfExists } from '../../platform/files.js';
import { readUmask } from '../../platform/proc.js';
import type { Repository } from '../../repository/repository.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import { type CheckpointRefs, listWorktreeCheckpoints } from '../checkpoint/bundle.js';
import type { Snapshot } from '../../repository/work-tree.js';
import { getEmptyObjectId } from '../../git/pack.js';
import { isUnfinished } from '../../git/linked-worktrees.js';
import { openLocation, releaseWorkingTree, openWorktreeRefs } from '../../backends/select.js';
import { readCommit } from '../../repository/history.js';
import { findReachableCommits, type ReachableCommits } from './reachable-commits.js';
import type { GitState } from './git-state.js';
import { checkNestedWork } from './nested-work.js';
import type { RemainingWork } from './submodule-deletion.js';
import type { ProjectContext } from '../project/context.js';
import { areReproduced, readExactFiles } from '../snapshot/exact-files.js';
import { withObjectsOf } from '../snapshot/layout.js';
import type { TaskRecord } from '../../storage/record.js';
import { getHashAlgorithm } from '../../git/object-id.js';

/** What a removal is about to delete. */
export interface RemovalTarget {
  id: string;
  directory: string;
  gitDir?: string;
  branch?: { ref: string; tip: string };
  record?: TaskRecord;
  /** What the files are compared with, for a directory without a git directory. */
  likelyHead?: string | null;
  /** What to save in place of the state of `gitDir`. */
  gitState?: GitState;
  /** For a directory that is partly deleted: its submodules, which the caller has scanned. */
  submoduleWork?: RemainingWork;
}

export interface UnsavedWork extends ReachableCommits {
  head: string | null;
  headTree: string;
  /** The branch that HEAD is on. */
  headRef?: string;
  /** Whether the files, the index or the git directory hold something that HEAD does not. */
  hasUnsavedState: boolean;
  hasSubmoduleEdits: boolean;
  /** As in a `Snapshot`, with those of nested repositories. They do not count for `hasUnsavedState`. */
  ignored: Buffer[];
  /** The byte paths of the nested repositories that may have ignored files. */
  repositories: string[];
  submodules: string[];
  checkpoints: CheckpointRefs;
  /** The commits that may be reachable only from what is deleted. */
  atRisk: string[];
  /** Lets `saveWork` reuse the scan, if the directory has not moved. */
  scan?: number;
}

export const hasFiles = (directory: string): boolean => listIfExists(directory).some((name) => name !== '.git');

export const listTargetCheckpoints = (
  project: ProjectContext,
  { id, gitDir, record }: Omit<RemovalTarget, 'directory'>,
): Promise<CheckpointRefs> =>
  listWorktreeCheckpoints({ call: project.call, repository: project }, id, record !== undefined, gitDir);

/** Runs `takeSnapshot` on the target. Undefined if there are neither files nor an index. Throws if a file cannot be saved. */
export async function takeTargetSnapshot<Result extends { snapshot: Snapshot }>(
  project: ProjectContext,
  { directory, gitDir }: RemovalTarget,
  takeSnapshot: (repository: Repository, isPartial: boolean) => Promise<Result>,
): Promise<Result | undefined> {
  const { call, commonDir } = project;
  const isPartial = gitDir === undefined || isUnfinished(gitDir);
  const takeSnapshotAt = async (root: string): Promise<Result> => {
    const result = await takeSnapshot(
      await openLocation(call, { root, gitDir: gitDir ?? commonDir, commonDir }),
      isPartial,
    );
    if (result.snapshot.problems.length > 0) throw new Error(result.snapshot.problems.slice(0, 5).join('; '));
    return result;
  };
  if (hasFiles(directory)) return takeSnapshotAt(directory);
  if (isPartial) return undefined;
  // The files are gone, but the index may hold the last copy of something.
  return withScratchDirectory(async (empty) => {
    const result = await takeSnapshotAt(empty).finally(() => releaseWorkingTree(empty));
    return { ...result, snapshot: { ...result.snapshot, working: result.snapshot.staged, scan: undefined } };
  });
}

/** Throws if there is something that a recovery cannot hold. */
export async function findUnsavedWork(project: ProjectContext, target: RemovalTarget): Promise<UnsavedWork> {
  const { call, history, config } = project;
  const { directory, gitDir, branch } = target;
  const ownHead = gitDir === undefined ? undefined : await openWorktreeRefs(project, gitDir).refs.readHead(call);
  const head = ownHead ? ownHead.commit : (target.likelyHead ?? null);
  // `likelyHead` may be an earlier recovery.
  const scope = { call: withObjectsOf({ call, repository: project }, ownHead ? null : head), repository: project };
  const savedFiles = scope.call === call || head === null ? undefined : await readExactFiles(scope, head);
  const umask = savedFiles?.umask ?? readUmask();
  const checkout = await takeTargetSnapshot(project, target, async (repository, isPartial) => ({
    repository,
    snapshot: await repository.workTree.takeSnapshot(scope.call, { head, isPartial, umask }),
  }));
  const { snapshot, repository } = checkout ?? {};
  const nested = await checkNestedWork(
    project,
    directory,
    checkout,
    gitDir && join(gitDir, 'modules'),
    target.submoduleWork?.repositories,
  );
  const hasSubmoduleEdits = nested?.hasEdits ?? false;

  const headTree =
    head === null
      ? getEmptyObjectId('tree', getHashAlgorithm(config)).toString('hex')
      : (await readCommit(scope.call, history, head)).tree;
  const {
    working = headTree,
    staged = headTree,
    conflicts,
    ignored = [],
    submodules = [],
    irregularFiles = [],
  } = snapshot ?? {};
  const tips = [ownHead?.commit ?? [], branch?.tip ?? []].flat();
  const reachable = await findReachableCommits(project, gitDir, branch?.ref, tips);
  // A branch that stays keeps its own commits.
  const ownTips = [(ownHead?.ref === null && head) || [], branch?.tip ?? []].flat();
  const headRef = ownHead?.ref ?? undefined;
  const checkpoints = await listTargetCheckpoints(project, target);
  const hasUnsavedState =
    checkpoints.length > 0 ||
    hasSubmoduleEdits ||
    target.submoduleWork?.isEdited === true ||
    working !== headTree ||
    staged !== headTree ||
    conflicts !== undefined ||
    // Nothing else would tell which of its own branches the agent was on.
    (branch !== undefined && headRef !== undefined && headRef !== branch.ref) ||
    (gitDir !== undefined && (await openWorktreeRefs(project, gitDir).refs.readOperation(call)) !== null) ||
    (repository !== undefined &&
      head !== null &&
      !(await areReproduced(
        { call: scope.call, repository },
        irregularFiles,
        head,
        savedFiles ?? { umask, files: [] },
      )));
  const atRisk = [...new Set([...ownTips, ...reachable.others])];
  return {
    ...reachable,
    head,
    headRef,
    headTree,
    hasUnsavedState,
    hasSubmoduleEdits,
    ignored: ignored.concat(nested?.ignored ?? [], target.submoduleWork?.ignored ?? []),
    repositories: [nested?.repositories ?? [], target.submoduleWork?.repositories ?? []].flat(),
    submodules,
    checkpoints,
    atRisk,
    scan: snapshot?.scan,
  };
}
