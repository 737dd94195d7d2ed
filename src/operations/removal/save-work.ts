// The recovery rule: nothing is deleted before whatever only it holds is in a recovery ref.
import { join } from 'node:path';
import { waitForAll } from '../../util/concurrency.js';
import { WorkingDirectory } from '../../git/working-directory.js';
import { bundleCheckpoints } from '../checkpoint/bundle.js';
import { syncRecentObjects, syncRef } from '../../git/durability.js';
import { waitForGc } from '../../git/gc.js';
import { installPacks } from '../../git/object-directory.js';
import { findObjectDirectory } from '../../git/storage.js';
import { readCommit } from '../../repository/history.js';
import { type GitState, readGitState, STATE_FILE } from './git-state.js';
import { listRetainingCommits } from './retaining-refs.js';
import type { ProjectContext } from '../project/context.js';
import {
  formatRecoveryMessage,
  parseRecoveryMessage,
  toRecoveryFields,
  getRecoveryRef,
  type RecoveryState,
} from '../../storage/recovery-format.js';
import type { ExactFiles } from '../../storage/exact-files-format.js';
import { captureFiles } from '../snapshot/capture.js';
import { readExactFiles, writeExactFiles, writeTree } from '../snapshot/exact-files.js';
import { withSnapshotObjects, writePacks } from '../snapshot/layout.js';
import { saveLfsObjects } from '../snapshot/lfs-objects.js';
import { pinCommits } from '../snapshot/pins.js';
import { readSnapshotRef, type SnapshotStore, withSnapshotStore } from '../snapshot/store.js';
import { type RemovalTarget, hasFiles, takeTargetSnapshot, type UnsavedWork } from './unsaved-work.js';
import { MODES } from '../../repository/entry.js';

interface Save {
  commit: string;
  tree: string;
  state?: RecoveryState;
}

export async function readLatestRecovery(project: ProjectContext, id: string): Promise<Save | undefined> {
  const commit = await readSnapshotRef({ call: project.call, repository: project }, getRecoveryRef(id));
  if (commit === null) return undefined;
  const { tree, message } = await readCommit(withSnapshotObjects(project.call, project), project.history, commit);
  return { commit, tree, state: parseRecoveryMessage(message) };
}

/**
 * Whether this save continues the last one, and so must not hide it. That is so for files that
 * appear after a removal, and for a removal that resumes a killed one, whose files are gone.
 */
async function continuesSave(
  project: ProjectContext,
  last: Save,
  target: RemovalTarget,
  head: string | null,
  staged?: string,
): Promise<boolean> {
  const { state } = last;
  if (!state || head === last.commit) return state !== undefined;
  if (hasFiles(target.directory) || (target.branch?.tip ?? state.tip) !== state.tip) return false;
  if (![state.head, state.tip].includes(head ?? undefined)) return false;
  if (staged === undefined) return true;
  const call = withSnapshotObjects(project.call, project);
  return state.staged !== undefined && (await readCommit(call, project.history, state.staged)).tree === staged;
}

/** Pins the commits that the removal is about to make unreachable, and copies those of uncommitted work to the store. */
async function retainCommits(
  project: ProjectContext,
  store: SnapshotStore,
  { directory, branch }: RemovalTarget,
  { head, headRef, others, uncommitted }: UnsavedWork,
): Promise<void> {
  const { scope } = store;
  const tips = [head ?? [], branch?.tip ?? []].flat().filter((id) => !store.objects.hasObject(id));
  const pinnedOthers = others.filter((id) => !uncommitted.includes(id));
  const copies = pinnedOthers.length > 0 ? store.createTemporaryDirectory('commits') : undefined;
  if (copies)
    await writePacks(
      scope,
      pinnedOthers,
      [...tips, ...(await listRetainingCommits(project, directory, branch?.ref))],
      copies,
    );
  await pinCommits(scope, [...tips, ...pinnedOthers], true);
  if (uncommitted.length > 0) {
    const packs = store.createTemporaryDirectory('uncommitted');
    await writePacks(scope, uncommitted, [...tips, ...pinnedOthers], packs);
    await installPacks(packs, join(store.objects.path, 'pack'));
  }
  // A running gc may have missed the pins. It finds a branch's commits all the same, but not those that only the
  // worktree names: it reads the worktree later, and it does not count a name such as `ORIG_HEAD`.
  if (copies || (headRef === undefined && tips.length > 0)) await waitForGc(project.call, project.commonDir);
  if (copies) await installPacks(copies, join(findObjectDirectory(project.commonDir), 'pack'));
}

/** A save of the files that remain after `earlier` keeps the records of the deleted ones. */
function mergeExactFiles(directory: string, own: ExactFiles, earlier: ExactFiles): ExactFiles {
  const disk = new WorkingDirectory(directory);
  const isDeleted = ({ path }: { path: string }): boolean =>
    Object.values(disk.lstatPath(path)).every((value) => !value);
  return {
    ...earlier,
    files: [...own.files, ...earlier.files.filter(isDeleted)],
  };
}

async function writeRecovery(
  project: ProjectContext,
  store: SnapshotStore,
  target: RemovalTarget,
  work: UnsavedWork,
  ignoredName?: string,
): Promise<string> {
  const { call, identities } = project;
  const { id, branch, directory, gitDir, record } = target;
  const { head, headTree, others } = work;
  const last = await readLatestRecovery(project, id);
  const now = new Date();
  const storeCommit = (tree: string, parents: (string | null | undefined)[], message: string): string =>
    store.writeCommit(tree, parents, message, now, identities);
  const storeStateCommit = (state: GitState): string => {
    const blob = store.objects.writeObject('blob', Buffer.from(JSON.stringify(state)));
    const tree = writeTree(store, [{ mode: MODES.file, id: blob, path: STATE_FILE }]);
    return storeCommit(tree, [], 'taskdiff recovery: the git directory');
  };
  const savedFiles =
    head !== null && store.objects.hasObject(head) ? await readExactFiles(store.scope, head) : undefined;
  const request = { head, isFinal: true, umask: savedFiles?.umask, findFork: () => Promise.resolve(record?.fork) };
  const { snapshot, exactFiles } =
    (await takeTargetSnapshot(project, target, (repository, isPartial) =>
      captureFiles(store, repository, {
        ...request,
        isPartial,
        reusedScan: work.scan,
        omitsSubmodules: !work.hasSubmoduleEdits,
      }),
    )) ?? {};
  const { working = headTree, staged = headTree, conflicts, flags } = snapshot ?? {};
  const stagedTree = staged === headTree ? undefined : staged;
  const earlier = last && (await continuesSave(project, last, target, head, stagedTree)) ? last : undefined;
  const gitState = gitDir === undefined ? target.gitState : await readGitState(project, gitDir, flags, branch?.ref);
  const stages = conflicts && storeCommit(conflicts, [], "taskdiff recovery: the index's conflict stages");
  const own: RecoveryState = earlier?.state ?? {
    head: head ?? undefined,
    headRef: work.headRef,
    staged: stagedTree && storeCommit(stagedTree, [head], 'taskdiff recovery: the index'),
    conflicts: stages,
    gitState: gitState && storeStateCommit(gitState),
  };
  const checkpoints =
    work.checkpoints.length > 0
      ? storeCommit(working, ...(await bundleCheckpoints(store.scope, work.checkpoints, own.checkpoints)))
      : own.checkpoints;
  const ownCommits = [head ?? [], branch?.tip ?? [], own.staged ?? []].flat().filter((each) => each !== record?.fork);
  const lfsObjects = earlier
    ? own.lfsObjects
    : await saveLfsObjects(store, ownCommits, () => listRetainingCommits(project, directory, branch?.ref));
  const keepsFiles = earlier !== undefined && !hasFiles(directory);
  const files = exactFiles && savedFiles ? mergeExactFiles(directory, exactFiles, savedFiles) : exactFiles;
  if (files && target.submoduleWork) files.submodules = await target.submoduleWork.storeEdits(store, files);
  const state: RecoveryState = {
    ...own,
    ...(record && toRecoveryFields(project.commonDir, record)),
    tip: branch?.tip ?? earlier?.state?.tip,
    previous: last?.commit,
    exact: keepsFiles ? own.exact : files && writeExactFiles(store, files),
    lfsObjects,
    checkpoints,
    ignored: [ignoredName ?? [], own.ignored ?? []].flat().join(' '),
  };
  const { head: savedHead, tip, gitState: stateCommit, exact } = state;
  const commit = storeCommit(
    keepsFiles ? earlier.tree : working,
    [
      savedHead,
      tip,
      state.staged,
      state.conflicts,
      stages,
      stateCommit,
      exact,
      lfsObjects,
      checkpoints,
      ...others,
      last?.commit,
    ],
    formatRecoveryMessage(id, state),
  );
  await waitForAll([
    retainCommits(project, store, target, work),
    store.objects.syncObjects(),
    syncRecentObjects(project.commonDir),
    ...(work.checkpoints.length > 0 ? [syncRecentObjects(store.directory)] : []),
  ]);
  const ref = getRecoveryRef(id);
  if (!(await store.refs.updateRef(call, ref, last?.commit ?? null, commit, true)))
    throw new Error(`cannot write ${ref}: it was updated concurrently; retry`);
  await syncRef(store.directory, ref);
  return commit;
}

/** Returns the recovery's commit, once it is complete and on disk. */
export const saveWork = (
  project: ProjectContext,
  target: RemovalTarget,
  work: UnsavedWork,
  ignoredName?: string,
): Promise<string> =>
  withSnapshotStore({ call: project.call, repository: project }, (store) =>
    writeRecovery(project, store, target, work, ignoredName),
  );
