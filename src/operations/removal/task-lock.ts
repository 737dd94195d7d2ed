// Serializes the operations on a task. The lock's holder first puts back or deletes the files of an interrupted one.
import { rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { lstatIfExists, unlinkIfExists } from '../../platform/files.js';
import { removeTree } from '../../backends/directory-tree.js';
import { isWithin } from '../../git/location.js';
import {
  getTemporaryAdminDirectory,
  removeAdminDirectory,
  isUnfinished,
  readGitFile,
  listLinkedWorktrees,
  readLinkedWorktree,
  REMOVING,
  unlockIfReason,
  writeLinks,
} from '../../git/linked-worktrees.js';
import {
  getSiblingPath,
  getSiblingPathIn,
  renameIntoWorktreePath,
  renameToFoundPath,
} from '../../storage/sibling-paths.js';
import { hasPendingDeletion } from './background-deletion.js';
import { getTaskKey, type TaskJournal, withJournalLock } from '../../storage/journal.js';
import type { TaskEntry } from '../../storage/journal-entries.js';
import type { ProjectContext } from '../project/context.js';
import { deletePendingFiles, deleteRemovedAdminDirectory } from './pending-deletion.js';

function repairAdminDirectories({ commonDir, config }: ProjectContext, { type, root }: TaskEntry): void {
  for (const { gitDir, path } of listLinkedWorktrees(commonDir)) {
    if (path === root) unlockIfReason(gitDir, REMOVING);
    if (!isWithin(path, getSiblingPath(root, 'trash'))) continue;
    // A recovered worktree is complete once it has left its build directory, and a repaired one once it has an index.
    const isComplete = readGitFile(root) === gitDir && !(type === 'repair' && isUnfinished(gitDir));
    if (isComplete) writeLinks({ gitDir, path: root }, config.getBoolean('worktree.userelativepaths'));
    else removeAdminDirectory(gitDir, root);
  }
}

/** A full disk or a power failure can leave files without an entry. They are looked for in `worktreesDirectory`. */
export async function cleanUpTaskFiles(project: ProjectContext, key: string, journal: TaskJournal): Promise<void> {
  const { entry } = journal;
  const directory = entry ? dirname(entry.root) : project.worktreesDirectory;
  rmSync(getTemporaryAdminDirectory(project.commonDir, key), { recursive: true, force: true });
  // A pending deletion uses these paths without the task's lock.
  const isDeleting = hasPendingDeletion(project.commonDir, key);
  if (!isDeleting) {
    unlinkIfExists(getSiblingPathIn(directory, 'clock', key));
    const uncomparedPath = getSiblingPathIn(directory, 'deleting', key);
    if (lstatIfExists(uncomparedPath))
      project.settings.onWarning(
        `the journal of a removal is lost; its remaining files are now in ${renameToFoundPath(uncomparedPath, join(directory, key))}`,
      );
  }
  const quarantinePath = getSiblingPathIn(directory, 'aside', key);
  if (lstatIfExists(quarantinePath)) {
    const gitDir = readGitFile(quarantinePath);
    const path = entry?.root ?? (gitDir && readLinkedWorktree(gitDir)?.path) ?? join(directory, `found-${key}`);
    renameIntoWorktreePath(quarantinePath, path, project.settings.onWarning);
    if (gitDir) unlockIfReason(gitDir, REMOVING);
  }
  const pendingDeletionPath = getSiblingPathIn(directory, 'trash', key);
  if (entry) {
    repairAdminDirectories(project, entry);
    await deletePendingFiles(project, pendingDeletionPath, entry, journal);
  } else if (lstatIfExists(pendingDeletionPath)) await removeTree(project.call, pendingDeletionPath);
  if (!isDeleting) await deleteRemovedAdminDirectory(project, key);
}

/** Blocks every other create, removal, recovery and transition of the task at `path`. */
export const withTaskLock = <T>(
  project: ProjectContext,
  path: string,
  callback: (journal: TaskJournal) => T | Promise<T>,
): Promise<T> =>
  withJournalLock(project.call, project, getTaskKey(path), async (journal: TaskJournal) => {
    await cleanUpTaskFiles({ ...project, worktreesDirectory: dirname(path) }, getTaskKey(path), journal);
    return callback(journal);
  });
