// Moves a worktree's checkpoints into its recovery, and back. A bundle commit has them all as its parents.
import { posix } from 'node:path';
import { readCommit } from '../../repository/history.js';
import { formatBundleMessage, getOwnerRefPrefix, parseBundleMessage } from '../../storage/checkpoint-format.js';
import { markGarbage } from '../snapshot/compaction.js';
import { withSnapshotObjects } from '../snapshot/layout.js';
import { deleteSnapshotRefs, withSnapshotStore } from '../snapshot/store.js';
import { type RepositoryContext, getTaskOwner, readOwner } from './context.js';
import { listUnexpiredRefs, isUnexpired } from './list.js';

/** Each ref with its commit. */
export type CheckpointRefs = [string, string][];

/** The checkpoint refs of a linked worktree, which need not be a task or have a `gitDir`. */
export function listWorktreeCheckpoints(
  context: RepositoryContext,
  id: string,
  isTask: boolean,
  gitDir?: string,
): Promise<CheckpointRefs> {
  const owner = isTask || gitDir === undefined ? getTaskOwner(id) : readOwner(gitDir);
  return owner === undefined ? Promise.resolve([]) : listUnexpiredRefs({ ...context, owner });
}

async function readBundledCommits(
  { call, repository }: RepositoryContext,
  bundle: string,
): Promise<Record<string, string>> {
  return (
    parseBundleMessage((await readCommit(withSnapshotObjects(call, repository), repository.history, bundle)).message) ??
    {}
  );
}

/** The parents and the message of a bundle commit for `refs` and for the checkpoints of the bundle `earlier`. */
export async function bundleCheckpoints(
  context: RepositoryContext,
  refs: CheckpointRefs,
  earlier?: string,
): Promise<[string[], string]> {
  const commits = earlier === undefined ? {} : await readBundledCommits(context, earlier);
  for (const [ref, commit] of refs) commits[posix.basename(ref)] = commit;
  return [Object.values(commits), formatBundleMessage(commits)];
}

/** `areSaved` means that a recovery has these checkpoints, so that there is no disk space to free. */
export async function deleteCheckpointRefs(
  context: RepositoryContext,
  refs: CheckpointRefs,
  areSaved = false,
): Promise<void> {
  if ((await deleteSnapshotRefs(context, refs)).length > 0 && !areSaved) markGarbage(context);
}

/** Creates a ref of the task `id` for each checkpoint of `bundle`. Existing refs are unchanged. */
export const unbundleCheckpoints = (context: RepositoryContext, id: string, bundle: string): Promise<void> =>
  withSnapshotStore(context, async (store) => {
    for (const [name, commit] of Object.entries(await readBundledCommits(context, bundle))) {
      const ref = getOwnerRefPrefix(getTaskOwner(id)) + name;
      if (/^[\w-]+$/.test(name) && isUnexpired(ref)) await store.refs.updateRef(context.call, ref, null, commit);
    }
  });
