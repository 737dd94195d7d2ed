// Deletes a removed worktree's files, each only after comparing its content with what holds it. A stat is no proof: a
// write through a memory mapping leaves it unchanged. A program whose working directory is among the files can also
// still write there. Whatever differs is saved again.
import { rmdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { withoutSignal } from '../../util/call.js';
import { getErrorMessage } from '../../util/errors.js';
import { toDiskPath } from '../../platform/byte-paths.js';
import { getErrno, ignoreMissing, lstatIfExists, unlinkIfExists } from '../../platform/files.js';
import { removeTree } from '../../backends/directory-tree.js';
import { removeSavedFiles } from '../../backends/saved-files.js';
import { getRemovedAdminDirectory } from '../../git/linked-worktrees.js';
import { readFileSystemTime, renameToFoundPath } from '../../storage/sibling-paths.js';
import { getTaskKey, type Journal } from '../../storage/journal.js';
import type { DeletionEntry, SavedContent, TaskEntry } from '../../storage/journal-entries.js';
import type { ProjectContext } from '../project/context.js';
import { readExactFiles } from '../snapshot/exact-files.js';
import { withObjectsOf } from '../snapshot/layout.js';
import { readSettings } from './git-state.js';
import { selectIgnoredFiles } from './ignored-files.js';
import {
  countExcessFiles,
  isBelowDirectories,
  moveIgnoredFiles,
  removeCopiedFiles,
  saveWithIgnoredSet,
} from './ignored-store.js';
import { readLatestRecovery, saveWork } from './save-work.js';
import { findRemainingWork, type RemainingSubmodule, removeSubmodules } from './submodule-deletion.js';
import { findUnsavedWork, hasFiles } from './unsaved-work.js';

const MAX_PASSES = 5;

/** A removal goes on without its entry on a full disk, because it is the way to free space. */
export function recordRemoval<Entry extends TaskEntry | DeletionEntry>(journal: Journal<Entry>, entry: Entry): void {
  try {
    journal.append(entry);
  } catch (error) {
    if (!['ENOSPC', 'EDQUOT'].includes(getErrno(error) ?? '')) throw error;
  }
}

export async function deleteRemovedAdminDirectory({ call, commonDir }: ProjectContext, key: string): Promise<void> {
  const path = getRemovedAdminDirectory(commonDir, key);
  if (lstatIfExists(path)) await removeTree(withoutSignal(call), path);
}

/** Deletes the files that `saved` holds or discards, and `directory` if that leaves it empty. Returns the remaining submodules. */
async function removeKnownFiles(
  project: ProjectContext,
  directory: string,
  root: string,
  { commit, discarded = [], copies, submodules: paths = [] }: SavedContent,
): Promise<RemainingSubmodule[]> {
  const { call } = project;
  for (const path of discarded) {
    // A program may still write there. What remains is classified again by `saveRemainingFiles`.
    if (isBelowDirectories(directory, path))
      await removeTree(call, toDiskPath(directory, path)).catch(() => call.signal?.throwIfAborted());
  }
  if (copies !== undefined) await removeCopiedFiles(project, directory, copies);
  const scope = { call: withObjectsOf({ call, repository: project }, commit), repository: project };
  if (commit !== null) await removeSavedFiles(scope.call, project, directory, commit);
  const saved =
    commit !== null && scope.call !== call && paths.length > 0 ? await readExactFiles(scope, commit) : undefined;
  const submodules = await removeSubmodules(project, { root, directory, paths, saved });
  if (hasFiles(directory)) return submodules;
  if (lstatIfExists(join(directory, '.git'))?.isFile()) unlinkIfExists(join(directory, '.git'));
  ignoreMissing(() => rmdirSync(directory), 'ENOTEMPTY', 'EEXIST');
  return [];
}

/** Reads each remaining file as git does, with filters and ignore rules. Calls `onSaved` if that needs a new recovery. */
async function saveRemainingFiles(
  project: ProjectContext,
  directory: string,
  root: string,
  { commit, origin }: SavedContent,
  submodules: RemainingSubmodule[],
  onSaved: (commit: string) => void,
): Promise<void> {
  const id = basename(root);
  const latest = await readLatestRecovery(project, id);
  // A kill may have come between an addition to the recovery and its journal entry.
  const likelyHead = latest?.state?.previous === commit ? latest.commit : commit;
  const target = { id, directory, likelyHead, submoduleWork: await findRemainingWork(project.call, submodules) };
  const work = await findUnsavedWork(project, target);
  const ignored = await selectIgnoredFiles(directory, work, (sizes) => countExcessFiles(project, sizes));
  if (!work.hasUnsavedState && ignored.kept.length === 0) return;
  const record = origin?.record && { ...origin.record, path: root };
  const gitState =
    origin && readSettings(getRemovedAdminDirectory(project.commonDir, getTaskKey(root)), origin.branchConfig);
  const saved = await saveWithIgnoredSet(project, target, ignored, (name) =>
    saveWork(project, { ...target, record, gitState }, { ...work, headRef: origin?.headRef }, name),
  );
  onSaved(saved.commit);
  await moveIgnoredFiles(project, directory, ignored, saved.ignored);
}

/**
 * Deletes `directory`, which has the files of `entry.root`. Calls `onSaved` each time that it adds to the recovery. Files
 * that it can neither save nor delete move to a visible directory beside `entry.root`, with a warning.
 */
export async function deletePendingFiles<Entry extends TaskEntry | DeletionEntry>(
  project: ProjectContext,
  directory: string,
  entry: Entry,
  journal: Journal<Entry>,
  onSaved?: () => void,
): Promise<void> {
  const { call, settings } = project;
  let { saved } = entry;
  if (!lstatIfExists(directory)) return;
  try {
    if (!saved) return await removeTree(call, directory);
    const submodules = await removeKnownFiles(project, directory, entry.root, saved);
    for (let pass = 1; lstatIfExists(directory); pass++) {
      if (pass === MAX_PASSES) throw new Error('a process keeps writing there');
      const readAt = await readFileSystemTime(entry.root);
      await saveRemainingFiles(project, directory, entry.root, saved, submodules, (commit) => {
        saved = { commit };
        recordRemoval(journal, { ...entry, saved });
        onSaved?.();
      });
      await removeTree(call, directory, readAt);
    }
  } catch (error) {
    if (call.signal?.aborted || directory === entry.root) throw error;
    // The user may have deleted the directory, or the whole repository.
    const foundPath = ignoreMissing(() => renameToFoundPath(directory, entry.root));
    if (foundPath !== undefined)
      settings.onWarning(
        `removed ${entry.root}, but could not save or delete some of its files (${getErrorMessage(error)}); they are now in ${foundPath}`,
      );
  }
}
