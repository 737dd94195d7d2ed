// Takes a checkpoint. It writes to the snapshot store, and pins HEAD's commit.
import { hasFlags } from '../../repository/work-tree.js';
import { readMergeHeads } from '../../git/merge-heads.js';
import { requireFinished } from '../../git/linked-worktrees.js';
import type { Repository } from '../../repository/repository.js';
import { readCommit } from '../../repository/history.js';
import { type Head } from '../../repository/ref-store.js';
import {
  CONFLICTS_MESSAGE,
  formatIndexMessage,
  formatCheckpointMessage,
  fitsInRefName,
  getOwnerRefPrefix,
  createRefName,
  type CheckpointState,
} from '../../storage/checkpoint-format.js';
import { readWorktreeRecord } from '../project/current-record.js';
import { captureFiles } from '../snapshot/capture.js';
import { compactIfDue } from '../snapshot/compaction.js';
import { writeExactFiles } from '../snapshot/exact-files.js';
import { saveLfsObjects } from '../snapshot/lfs-objects.js';
import { pinCommits } from '../snapshot/pins.js';
import { type SnapshotStore, withSnapshotStore } from '../snapshot/store.js';
import type { WorktreeCheckpointContext } from './context.js';
import { type Checkpoint, describeCheckpoint, expireCheckpointsIfDue } from './list.js';

const MAX_NEW_FILE_BYTES = 32 * 1024 * 1024;

export interface CheckpointRequest {
  label?: string;
  undoes?: CheckpointState['undoes'];
  /** The mask against which permission bits are recorded. Default: that of this process. */
  umask?: number;
}

export interface CheckpointResult {
  ref: string;
  commit: string;
  state: CheckpointState;
  checkpoint: Checkpoint;
  /** With one character per byte. */
  ignoredPaths: string[];
}

const headTimes = new WeakMap<Repository, { commit: string; time: Date }>();

const toSortedPaths = (paths: Buffer[]): string[] => [...new Set(paths.map((path) => path.toString('latin1')))].sort();

/** The commits have HEAD's date, so that equal content gives equal ids, and none is older than its parent. */
async function readHeadTime({ call, repository }: WorktreeCheckpointContext, { commit }: Head): Promise<Date> {
  if (commit === null) return new Date(0);
  const cached = headTimes.get(repository);
  if (cached?.commit === commit) return cached.time;
  const time = new Date(1000 * ((await readCommit(call, repository.history, commit)).time || 0));
  headTimes.set(repository, { commit, time });
  return time;
}

/** The commits whose LFS objects git-lfs keeps or can fetch. Outside a task, those include `head`'s. */
async function listLastingCommits(
  { call, repository }: WorktreeCheckpointContext,
  head: string | null,
): Promise<string[]> {
  const record = await readWorktreeRecord(call, repository);
  const revisions = [record?.fork, record?.base].flatMap((revision) => revision || []);
  const resolved = await Promise.all(revisions.map((revision) => repository.history.resolveCommit(call, revision)));
  const commits = resolved.some(Boolean) ? resolved : [head];
  return [...commits.flatMap((id) => id ?? []), ...(await repository.refs.listRefs(call, 'refs/remotes/')).values()];
}

async function storeCheckpoint(
  context: WorktreeCheckpointContext,
  store: SnapshotStore,
  { label, undoes, umask }: CheckpointRequest,
): Promise<CheckpointResult> {
  const { call, repository } = context;
  const ref = getOwnerRefPrefix(context.owner) + createRefName(Date.now(), label);
  const [head, operation] = await Promise.all([repository.refs.readHead(call), repository.refs.readOperation(call)]);
  const merged = operation === null ? [] : readMergeHeads(repository);
  const retainedCommits = [...merged, ...(undoes?.branches.flatMap(({ from }) => from ?? []) ?? [])];
  const time = await readHeadTime(context, head);
  await pinCommits(context, [head.commit ?? [], retainedCommits].flat());
  const { snapshot, exactFiles } = await captureFiles(store, repository, {
    head: head.commit,
    isPartial: false,
    umask,
    skipsNewFilesOver: MAX_NEW_FILE_BYTES,
    findFork: async () => (await readWorktreeRecord(call, repository))?.fork,
  });
  const { working, staged, conflicts, flags } = snapshot;
  const ignoredPaths = toSortedPaths(snapshot.ignored);
  const indexMetadata = formatIndexMessage({ ignored: ignoredPaths, flags: hasFlags(flags) ? flags : undefined });
  const submodulePaths = new Set(exactFiles.submodules?.map(({ path }) => path));
  const index = store.writeCommit(staged, [head.commit], indexMetadata, time);
  const state: CheckpointState = {
    head: head.commit,
    branch: head.ref,
    operation,
    index,
    conflicts: conflicts && store.writeCommit(conflicts, [head.commit], CONFLICTS_MESSAGE, time),
    exact: writeExactFiles(store, exactFiles),
    lfsObjects: await saveLfsObjects(store, [index, ...retainedCommits], () =>
      listLastingCommits(context, undoes?.head ?? head.commit),
    ),
    skipped: toSortedPaths(snapshot.skipped).filter((path) => !submodulePaths.has(path)),
    label: label === undefined || fitsInRefName(label) ? undefined : label,
    mergeHeads: merged.length > 0 ? merged : undefined,
    undoes,
  };
  const parents = [head.commit, state.index, state.conflicts, ...retainedCommits, state.exact, state.lfsObjects];
  const commit = store.writeCommit(working, parents, formatCheckpointMessage(state), time);
  if (!(await store.refs.updateRef(call, ref, null, commit)))
    throw new Error(`cannot take a checkpoint: ${ref} already exists; try again`);
  return { ref, commit, state, ignoredPaths, checkpoint: describeCheckpoint(ref, commit, state) };
}

export async function takeCheckpoint(
  context: WorktreeCheckpointContext,
  request: CheckpointRequest = {},
): Promise<CheckpointResult> {
  requireFinished(context.repository);
  await expireCheckpointsIfDue(context);
  const result = await withSnapshotStore(context, (store) => storeCheckpoint(context, store, request));
  await compactIfDue(context);
  return result;
}
