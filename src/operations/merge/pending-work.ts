// Commits a task's pending work for a landing, and makes it pending again if the landing fails.
import { close, fstatSync, openSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Call, withoutSignal } from '../../util/call.js';
import { getErrorMessage } from '../../util/errors.js';
import { statIfExists } from '../../platform/files.js';
import { withRepositoryLock } from '../../git/locks.js';
import { isSameFile } from '../../git/working-directory.js';
import { readGcGeneration } from '../../git/gc.js';
import { withIndexLock } from '../../git/index-lock.js';
import { applySharedPermissions } from '../../git/state-directory.js';
import type { Repository } from '../../repository/repository.js';
import { readCommit } from '../../repository/history.js';
import { commitOrThrow } from '../commit/commit-all.js';
import type { StagedCommit } from '../commit/commit.js';
import type { ProjectContext } from '../project/context.js';

/** Without this lock, a concurrent call would find nothing pending, and then lose the commit to this one's rollback. */
const LOCK_NAME = 'taskdiff-pending-work.lock';

/** Runs `callback` after committing the pending work. If either fails, HEAD and the index are rolled back. */
export const withPendingWorkCommitted: typeof commitWithRollback = (project, repository, request, callback) =>
  withRepositoryLock(project.call, repository, join(repository.gitDir, LOCK_NAME), () =>
    commitWithRollback(project, repository, request, callback),
  );

async function commitWithRollback<T>(
  { call, settings }: ProjectContext,
  repository: Repository,
  request: Omit<StagedCommit, 'head' | 'tree'>,
  callback: () => Promise<T>,
): Promise<T> {
  const { refs, history, commonDir, config } = repository;
  const indexPath = join(repository.gitDir, 'index');
  const [before, gcGeneration] = [await refs.readHead(call), readGcGeneration(commonDir)];
  // The index is replaced by a rename, so this descriptor keeps the old one without a copy.
  const oldIndex = openSync(indexPath, 'r');
  let commit: string | null = null;
  let newIndexStat: ReturnType<typeof statIfExists>;

  async function rollBack(rollbackCall: Call, temporaryIndex: string, publish: () => Promise<void>): Promise<void> {
    let { commit: head } = await refs.readHead(rollbackCall);
    const [parent] =
      commit !== null && head === commit ? (await readCommit(rollbackCall, history, commit)).parents : [];
    if (parent !== undefined) {
      const message = `reset: moving to ${parent}`;
      const update = {
        ref: before.ref ?? 'HEAD',
        from: commit,
        to: parent,
        message,
        identities: request.identities,
        isHead: true,
      };
      if (await refs.updateRef(rollbackCall, update)) head = parent;
    }
    // If the agent has committed or staged since, or a gc may have pruned the old index's blobs, the work stays staged.
    const isUntouched = head === before.commit && isSameFile(statIfExists(indexPath), newIndexStat);
    if (!isUntouched || gcGeneration === undefined || gcGeneration !== readGcGeneration(commonDir)) return;
    const { atime, mtime } = fstatSync(oldIndex);
    writeFileSync(temporaryIndex, readFileSync(oldIndex));
    applySharedPermissions(temporaryIndex, config);
    // git compares each entry's time with the index's to find the racy entries.
    utimesSync(temporaryIndex, atime, mtime);
    await publish();
  }

  try {
    try {
      commit = await commitOrThrow(call, repository, request, settings.onWarning);
    } finally {
      newIndexStat = statIfExists(indexPath);
    }
    return await callback();
  } catch (error) {
    const rollbackCall = withoutSignal(call);
    if (commit !== null || newIndexStat?.ino !== fstatSync(oldIndex).ino)
      await withIndexLock(rollbackCall, repository, (temporaryIndex, publish) =>
        rollBack(rollbackCall, temporaryIndex, publish),
      ).catch((cause: unknown) =>
        settings.onWarning(`cannot uncommit the pending work in ${repository.root}: ${getErrorMessage(cause)}`),
      );
    throw error;
  } finally {
    // Closing frees the replaced file's blocks, which is slow.
    close(oldIndex, () => {});
  }
}
