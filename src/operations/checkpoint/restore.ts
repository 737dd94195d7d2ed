// Restores a checkpoint's files, after taking a checkpoint that undoes the restore.
import { join } from 'node:path';
import { withoutSignal } from '../../util/call.js';
import { toTaskdiffError, TaskdiffError } from '../../util/errors.js';
import type { FileWrite, SavedTrees } from '../../repository/work-tree.js';
import { withIndexLock, withCheckoutLock } from '../../git/index-lock.js';
import { readCommit } from '../../repository/history.js';
import { parseIndexMessage, parseCheckpointMessage, type CheckpointState } from '../../storage/checkpoint-format.js';
import { checkOutSnapshot } from '../snapshot/checkout.js';
import { compactIfDue } from '../snapshot/compaction.js';
import { throwSnapshotError } from '../snapshot/damage.js';
import { readExactFiles } from '../snapshot/exact-files.js';
import { withObjectsOf, withSnapshotObjects } from '../snapshot/layout.js';
import { restoreLfsObjects } from '../snapshot/lfs-objects.js';
import { publishCommits } from '../snapshot/pins.js';
import { withSnapshotStore } from '../snapshot/store.js';
import type { WorktreeCheckpointContext } from './context.js';
import { type Checkpoint, deleteCheckpointRef } from './list.js';
import { type HeadMove, moveHead, planHeadMove } from './move-head.js';
import { listProtectedDeletions, prepareProtection } from './protect-ignored.js';
import { findAncestorMove, narrowExcludedPaths, rebaseTarget } from './rebase-target.js';
import { takeCheckpoint } from './take.js';
import { lstatIfExists } from '../../platform/files.js';
import type { Location } from '../../git/location.js';
import { getFingerprint } from '../../git/working-directory.js';
import { getRestoreJournalName, type RestoreJournal, withJournalLock } from '../../storage/journal.js';

export interface Restored {
  /** A checkpoint of the state before the restore. */
  undo: Checkpoint;
  changed: string[];
}

interface Target {
  commit: string;
  /** Absent if `commit` is not a checkpoint. */
  state?: CheckpointState;
  index: Omit<SavedTrees, 'working'>;
  /** The paths that the checkpoint skipped or ignored, and so may have existed. */
  excludedPaths: string[];
}

export const readIndexFingerprint = ({ gitDir }: Location): string | undefined => {
  const stat = lstatIfExists(join(gitDir, 'index'));
  return stat && getFingerprint(stat);
};

export async function readTarget(context: WorktreeCheckpointContext, commit: string): Promise<Target> {
  const [call, { repository }] = [withObjectsOf(context, commit), context];
  const state = parseCheckpointMessage((await readCommit(call, repository.history, commit)).message);
  if (!state) return { commit, index: { staged: commit }, excludedPaths: [] };
  const indexMetadata = parseIndexMessage((await readCommit(call, repository.history, state.index)).message);
  if (!indexMetadata)
    throw new TaskdiffError(
      'invalid_argument',
      `cannot restore ${commit}: its index commit ${state.index} is corrupt; choose another checkpoint`,
    );
  const index = { staged: state.index, conflicts: state.conflicts, flags: indexMetadata.flags };
  return { commit, state, index, excludedPaths: [...state.skipped, ...indexMetadata.ignored] };
}

/** Writes the index of `target` to `indexPath`. */
export async function restoreIndex(
  context: WorktreeCheckpointContext,
  { index, state }: Target,
  indexPath: string,
): Promise<void> {
  await publishCommits(context, [index.staged, index.conflicts]);
  if (state?.lfsObjects) await restoreLfsObjects(context, state.lfsObjects);
  await context.repository.workTree.restoreIndex(context.call, index, indexPath);
}

async function restoreFiles(
  context: WorktreeCheckpointContext,
  journal: RestoreJournal,
  target: Target,
  paths: string[] | undefined,
  head?: { move: HeadMove; finish(context: WorktreeCheckpointContext): Promise<void> },
): Promise<Restored> {
  const { call, repository } = context;
  const storeContext = { ...context, call: withSnapshotObjects(call, repository) };
  const selectsNothing = paths?.length === 0;
  const ancestorMove =
    head || selectsNothing ? undefined : await findAncestorMove(storeContext, target.commit, target.state);
  const to = ancestorMove ? await rebaseTarget(storeContext, target.commit, ancestorMove, paths) : target.commit;
  const undo = await takeCheckpoint(context, {
    label: `before restoring ${target.commit.slice(0, 12)}`,
    undoes: head && { head: head.move.to.commit, branches: head.move.branches },
    umask: (await readExactFiles(context, target.commit))?.umask,
  });
  // An abort after the first write would leave a partial restore.
  const uninterruptible = { ...context, call: withoutSignal(call) };
  let hasStarted = false;
  try {
    const range = { from: undo.commit, to };
    const protectIgnoredFiles = await prepareProtection(storeContext, undo.ignoredPaths, range);
    const excludedPaths = ancestorMove
      ? await narrowExcludedPaths(storeContext, target.excludedPaths, ancestorMove, range)
      : target.excludedPaths;
    const entry = { type: 'restore', root: repository.root, files: range, target: target.commit } as const;
    journal.append(entry);
    const job = {
      ...range,
      onWrite: (files: FileWrite[], prefix: string) => journal.append({ step: 0, writes: { files, prefix } }),
      origins: { to: target.commit },
      hasAllSubmodules: target.state !== undefined && !ancestorMove,
      paths,
      excludedPaths: excludedPaths.concat(await listProtectedDeletions(storeContext, undo.state.head, range)),
      onStart(): void {
        if (!hasStarted) protectIgnoredFiles?.();
        hasStarted = true;
      },
    };
    const changed = selectsNothing ? [] : await checkOutSnapshot(context, job);
    hasStarted = true;
    if (head)
      journal.append({
        ...entry,
        head: { ...head.move, checkpoint: target.commit, index: readIndexFingerprint(repository) },
      });
    await head?.finish(uninterruptible);
    return { undo: undo.checkpoint, changed };
  } catch (cause) {
    if (!hasStarted) {
      await deleteCheckpointRef(uninterruptible, undo.ref, undo.commit).catch(() => {});
      throw cause;
    }
    const { code, message, paths } = toTaskdiffError(cause);
    const remedy = `the restore is unfinished: run it again, or restore ${undo.commit} to go back`;
    throw new TaskdiffError(code, `${message}; ${remedy}`, { cause, paths });
  } finally {
    journal.delete();
  }
}

/** `commit` is a full id. An empty list of `paths` restores nothing. */
export async function restoreCheckpoint(
  context: WorktreeCheckpointContext,
  commit: string,
  options: { paths?: string[]; head?: boolean },
): Promise<Restored> {
  const { call, repository } = context;
  async function restoreLocked(journal: RestoreJournal): Promise<Restored> {
    const target = await readTarget(context, commit);
    return restoreTarget(journal, target).catch((error: unknown) =>
      throwSnapshotError(context, 'restore', { commit, head: target.state?.head }, error),
    );
  }
  async function restoreTarget(journal: RestoreJournal, target: Target): Promise<Restored> {
    if (!options.head) return restoreFiles(context, journal, target, options.paths);
    return withIndexLock(call, repository, async (temporaryIndex, publish) => {
      const move = await planHeadMove(context, commit, target.state);
      async function finish(uninterruptible: WorktreeCheckpointContext): Promise<void> {
        await restoreIndex(uninterruptible, target, temporaryIndex);
        await moveHead(uninterruptible, move);
        await publish();
      }
      return restoreFiles(context, journal, target, options.paths, { move, finish });
    });
  }
  const restored = await withJournalLock(
    call,
    repository,
    getRestoreJournalName(repository.commonDir, repository.root),
    (journal: RestoreJournal) =>
      withCheckoutLock(call, repository, () => withSnapshotStore(context, () => restoreLocked(journal))),
  );
  await compactIfDue(context);
  return restored;
}
