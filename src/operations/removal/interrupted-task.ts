// Ends an interrupted create, repair, recover or removal. A worktree that is at its path stays, complete or not.
// Otherwise the task is removed, which rolls back a create or a recover, and completes a removal.
import { basename } from 'node:path';
import { lstatIfExists } from '../../platform/files.js';
import { LockHeldError } from '../../platform/lock.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import { readRefTip } from '../../repository/ref-store.js';
import { type TaskJournal, withJournalLock } from '../../storage/journal.js';
import type { TaskEntry } from '../../storage/journal-entries.js';
import { type ProjectContext, scopeToTaskPath } from '../project/context.js';
import { findDirectoryOwner, isOwnBranch } from './ownership.js';
import { removeLockedWorktree } from './remove.js';
import { cleanUpTaskFiles } from './task-lock.js';

async function removeRemainder(project: ProjectContext, journal: TaskJournal, entry: TaskEntry): Promise<void> {
  const { type, root, branch, tip, keepsRecord } = entry;
  const currentTip = branch && (await readRefTip(project.call, project.refs, BRANCH_PREFIX + branch));
  // Somebody has committed on the branch since, so the task stays, as one whose worktree is missing.
  if (tip && currentTip && currentTip !== tip) return journal.delete();
  // An interrupted create may have lost the race for its branch to another program.
  const isDeletable =
    branch !== undefined &&
    (type === 'remove' || (await isOwnBranch(project, { id: basename(root), branch, fork: null, ownsBranch: true })));
  // A new branch without a worktree holds no work, and saving it would hide the task's latest recovery.
  const discardWork = type !== 'remove' && tip !== undefined && findDirectoryOwner(project, root) === 'nobody';
  const options = { keepsRecord, discardWork };
  await removeLockedWorktree(scopeToTaskPath(project, root), journal, root, isDeletable ? branch : undefined, options);
}

export const recoverTaskOperation = (project: ProjectContext, key: string): Promise<void> =>
  withJournalLock(project.call, project, key, async (journal: TaskJournal) => {
    const { entry } = journal;
    const deferEntry = (): void => entry && journal.append({ ...(journal.entry ?? entry), isDeferred: true });
    try {
      await cleanUpTaskFiles(project, key, journal);
      if (entry && entry.type !== 'repair' && !lstatIfExists(entry.root))
        await removeRemainder(project, journal, entry);
      // The remaining steps run a hook and copy files, so they are left to the next `recover`.
      else if (entry?.type === 'recover') deferEntry();
      else journal.delete();
    } catch (error) {
      // A permanent failure must not be repeated by every call.
      if (!project.call.signal?.aborted && !(error instanceof LockHeldError)) deferEntry();
      throw error;
    }
  });
