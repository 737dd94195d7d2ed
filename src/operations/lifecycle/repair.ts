// Links a task's directory and the repository again, after a move, a copy or `git worktree prune`.
// None of the task's files changes.
import { basename, dirname, join } from 'node:path';
import { type Call, withoutSignal } from '../../util/call.js';
import { TaskdiffError } from '../../util/errors.js';
import { removeTree } from '../../backends/directory-tree.js';
import { withIndexLock } from '../../git/index-lock.js';
import { makeSharedDirectory } from '../../git/state-directory.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import {
  INITIALIZING,
  isLinkedBothWays,
  readGitFile,
  readLinkedWorktree,
  type LinkedWorktree,
  unlockIfReason,
  writeLinks,
} from '../../git/linked-worktrees.js';
import { lstatIfExists } from '../../platform/files.js';
import { isSameDirectory } from '../../git/location.js';
import type { Repository } from '../../repository/repository.js';
import { openUnlinkedWorktree, openWorkingTreeAt, releaseWorkingTree } from '../../backends/select.js';
import { readRefTip } from '../../repository/ref-store.js';
import { getSiblingPath } from '../../storage/sibling-paths.js';
import { readCurrentRecord } from '../project/current-record.js';
import type { TaskJournal } from '../../storage/journal.js';
import { findDirectoryOwner } from '../removal/ownership.js';
import { type ProjectContext, listBranchUsers } from '../project/context.js';
import { deleteRecord, readRecord, type TaskRecord, writeRecord } from '../../storage/record.js';
import { copyFilterKeys } from '../provision/filter-keys.js';
import { listStaleSubmodules, repairSubmoduleLinks } from '../project/submodule-links.js';

export const createUnrepairableError = (path: string): TaskdiffError =>
  new TaskdiffError(
    'exists',
    `managed worktree path already exists and could not be repaired: ${path}; move it away, or choose another id`,
  );

/** It is created for an empty placeholder directory, and is linked to the task once it has an index. */
async function recreateAdminDirectory(
  project: ProjectContext,
  journal: TaskJournal,
  { id, path, branch }: TaskRecord,
): Promise<string> {
  const { call, refs, identities } = project;
  const ref = BRANCH_PREFIX + branch;
  const commit = await readRefTip(call, refs, ref);
  if (commit === null || (await listBranchUsers(project, ref)).length > 0) throw createUnrepairableError(path);
  journal.append({ type: 'repair', root: path });
  const placeholder = makeSharedDirectory(join(getSiblingPath(path, 'trash'), id), project.config);
  await refs.registerWorktree(call, { path: placeholder, ref, commit, identities });
  const repository = await openWorkingTreeAt(call, placeholder);
  if (!repository) throw createUnrepairableError(path);
  await copyFilterKeys(call, project, repository.gitDir);
  await withIndexLock(call, repository, async (temporaryIndex, publish) => {
    await repository.workTree.rebuildIndex(call, commit, temporaryIndex);
    await publish();
  });
  releaseWorkingTree(placeholder);
  unlockIfReason(repository.gitDir, INITIALIZING);
  return repository.gitDir;
}

/**
 * Opens the task at `path` if its `.git` file names the repository by another path, and writes nothing. A move cannot be
 * told from a second mount, for which that link is valid.
 */
export async function openWithoutRepair(call: Call, commonDir: string, path: string): Promise<Repository | undefined> {
  const link = readGitFile(path);
  if (link === undefined) return undefined;
  const gitDir = join(commonDir, 'worktrees', basename(link));
  // Any other git directory that exists is that of the original, of which this repository is a copy.
  const mayBeOtherMount =
    basename(dirname(link)) === 'worktrees' && (!lstatIfExists(link) || isSameDirectory(link, gitDir));
  if (!mayBeOtherMount || basename(readLinkedWorktree(gitDir)?.path ?? '') !== basename(path)) return undefined;
  const location = { root: path, gitDir, commonDir };
  const submodule = (await listStaleSubmodules(call, location)).find(
    (each) => !lstatIfExists(readGitFile(each.path) ?? ''),
  );
  if (submodule)
    throw new TaskdiffError(
      'not_found',
      `cannot read the submodule ${submodule.path}: its .git file names another path of the repository; after a move, create the task again to repair it`,
    );
  return openUnlinkedWorktree(call, location);
}

/** For the holder of the task's lock. Throws unless the directory is a worktree of this repository. */
export async function repairLinks(
  project: ProjectContext,
  journal: TaskJournal,
  path: string,
): Promise<LinkedWorktree & { record?: TaskRecord }> {
  const { call, commonDir, config } = project;
  const owner = findDirectoryOwner(project, path);
  const oldGitDir = owner === 'nobody' ? readGitFile(path) : owner === 'other' ? undefined : owner.gitDir;
  if (oldGitDir === undefined) throw createUnrepairableError(path);
  const oldPath = typeof owner === 'object' ? owner.path : path;
  const moved = oldPath !== path && basename(oldPath) === basename(path) ? readRecord(commonDir, oldPath) : undefined;
  if (moved) {
    writeRecord(project, { ...moved, path });
    deleteRecord(commonDir, oldPath);
  }
  let record = await readCurrentRecord(project, path, oldGitDir);
  if (typeof owner === 'object' && oldPath === path && isLinkedBothWays(owner)) return { ...owner, record };
  // Another worktree was moved here by hand.
  if (oldPath !== path && basename(oldPath) !== basename(path)) throw createUnrepairableError(path);

  let gitDir = oldGitDir;
  if (owner === 'nobody') {
    if (!record) throw createUnrepairableError(path);
    gitDir = await recreateAdminDirectory(project, journal, record);
    record = { ...record, registration: basename(gitDir) };
  }
  // This also stores where the repository and the task are now.
  if (record) writeRecord(project, record);
  // First, since nothing is repaired once the task's own links are valid.
  await repairSubmoduleLinks(call, { root: path, gitDir, commonDir });
  writeLinks({ gitDir, path }, config.getBoolean('worktree.userelativepaths'));
  if (owner === 'nobody') {
    await removeTree(withoutSignal(call), getSiblingPath(path, 'trash'));
    journal.delete();
  }
  return { gitDir, path, record };
}
