// Listing, dropping and expiring checkpoints.
import { decodePath } from '../../platform/byte-paths.js';
import { GlobalCache } from '../../util/lru-cache.js';
import {
  CHECKPOINT_REF_PREFIX,
  getOwnerRefPrefix,
  parseRefName,
  parseCheckpointMessage,
  type CheckpointState,
} from '../../storage/checkpoint-format.js';
import { compactIfDue, markGarbage } from '../snapshot/compaction.js';
import { openStoreObjects, withSnapshotObjects } from '../snapshot/layout.js';
import { deleteSnapshotRefs, listSnapshotRefs, openSnapshotRefs } from '../snapshot/store.js';
import { type RepositoryContext, type CheckpointContext } from './context.js';

export interface Checkpoint {
  /** A commit whose tree is the files. */
  commit: string;
  label?: string;
  createdAt: Date;
  /** The paths that it omits, although they are not ignored. */
  skipped: string[];
}

const HOUR_MS = 60 * 60 * 1000;
const RETENTION_MS = 30 * 24 * HOUR_MS;

const getCreationTime = (ref: string): number | undefined => parseRefName(ref)?.createdAt.getTime();
export const isUnexpired = (ref: string): boolean => (getCreationTime(ref) ?? -Infinity) >= Date.now() - RETENTION_MS;

export function describeCheckpoint(ref: string, commit: string, state: CheckpointState): Checkpoint {
  const { createdAt = new Date(0), label = state.label } = parseRefName(ref) ?? {};
  const skipped = state.skipped.map(decodePath);
  return { commit, ...(label !== undefined && { label }), createdAt, skipped };
}

/** Each ref with its commit, newest first, except those whose commit a power failure has lost. */
export async function listUnexpiredRefs(context: CheckpointContext): Promise<[string, string][]> {
  const refs = [...(await listSnapshotRefs(context, getOwnerRefPrefix(context.owner)))];
  const objects = openStoreObjects(context.repository);
  // A concurrent compaction may have replaced the packs that `objects` listed.
  const isStored = (id: string): boolean => objects.hasObject(id) || openStoreObjects(context.repository).hasObject(id);
  return refs.filter(([ref, commit]) => isUnexpired(ref) && isStored(commit)).sort(([a], [b]) => (a < b ? 1 : -1));
}

export async function listCheckpoints(context: CheckpointContext): Promise<Checkpoint[]> {
  const refs = await listUnexpiredRefs(context);
  if (refs.length === 0) return [];
  const commits = await context.repository.history.readCommits(
    withSnapshotObjects(context.call, context.repository),
    refs.map(([, commit]) => commit),
  );
  return refs.flatMap(([ref, commit], i) => {
    const state = parseCheckpointMessage(commits[i]?.message ?? '');
    return state ? describeCheckpoint(ref, commit, state) : [];
  });
}

export const deleteCheckpointRef = (context: RepositoryContext, ref: string, commit: string): Promise<unknown> =>
  deleteSnapshotRefs(context, [[ref, commit]]);

/** Returns the number of deleted checkpoints that had not expired. */
async function deleteCheckpointsBefore(context: RepositoryContext, refPrefix: string, time: number): Promise<number> {
  const refs = await openSnapshotRefs(context);
  const dueRefs = [...(refs?.listRefNames(refPrefix) ?? [])].flatMap((ref): [string, string][] => {
    const commit = (getCreationTime(ref) ?? Infinity) < time && refs?.readRef(ref);
    return commit ? [[ref, commit]] : [];
  });
  const deleted = await deleteSnapshotRefs(context, dueRefs);
  if (deleted.length > 0) markGarbage(context);
  return deleted.filter(isUnexpired).length;
}

export async function dropCheckpoints(context: CheckpointContext, before?: Date): Promise<number> {
  const count = await deleteCheckpointsBefore(context, getOwnerRefPrefix(context.owner), before?.getTime() ?? Infinity);
  await compactIfDue(context, true);
  return count;
}

/** The time of the last expiry run, by common git directory. */
const lastExpiryTimes = new GlobalCache<number>(256);

/** Covers every working tree, since a removed one cannot expire its own checkpoints. */
export async function expireCheckpoints(context: RepositoryContext): Promise<void> {
  lastExpiryTimes.set(context.repository.commonDir, Date.now());
  await deleteCheckpointsBefore(context, CHECKPOINT_REF_PREFIX, Date.now() - RETENTION_MS);
}

/** Listing the refs each time would make each checkpoint slower than the last. */
export async function expireCheckpointsIfDue(context: CheckpointContext): Promise<void> {
  const last = lastExpiryTimes.get(context.repository.commonDir) ?? -Infinity;
  // A failed expiry must not prevent a new checkpoint, and is retried later.
  if (Math.abs(Date.now() - last) > HOUR_MS) await expireCheckpoints(context).catch(() => {});
}
