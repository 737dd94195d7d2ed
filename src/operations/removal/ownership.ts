// Determines who owns a directory or a branch. taskdiff repairs or deletes only its own.
import { basename, dirname, join } from 'node:path';
import { splitFields } from '../../platform/byte-paths.js';
import { TaskdiffError } from '../../util/errors.js';
import { listIfExists, lstatIfExists } from '../../platform/files.js';
import { findMountPointBelow } from '../../platform/mounts.js';
import { TEMPORARY_COPY_SUFFIX } from '../../backends/copy-files.js';
import { getRepositoryHome, isGitDirectory, isSameDirectory, isWithin } from '../../git/location.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import {
  isLinkedBothWays,
  isLockedByUser,
  readGitFile,
  listLinkedWorktrees,
  readLinkedWorktree,
  type LinkedWorktree,
} from '../../git/linked-worktrees.js';
import { GitMissingError, runGit } from '../../git/run.js';
import { readCreationEntry } from '../../storage/creation-entry.js';
import type { ProjectContext } from '../project/context.js';
import { getRecordPath, listRecords, readRecord, type TaskRecord } from '../../storage/record.js';
import { getFormat1Branch } from '../project/migration.js';

/** This repository's linked worktree at the real `path`; `'nobody'` if there is none, and no other repository owns it. */
export function findDirectoryOwner({ commonDir }: ProjectContext, path: string): LinkedWorktree | 'nobody' | 'other' {
  const adminRoot = join(commonDir, 'worktrees');
  let link = readGitFile(path);
  // The link may name this repository through another mount.
  if (link !== undefined && dirname(link) !== adminRoot && isSameDirectory(dirname(link), adminRoot))
    link = join(adminRoot, basename(link));
  const linked = link === undefined ? undefined : readLinkedWorktree(link);
  const pointsToUs = link !== undefined && dirname(link) === adminRoot;
  if (linked?.path === path) return pointsToUs ? linked : 'other';

  const stat = lstatIfExists(path);
  const dotGit = lstatIfExists(join(path, '.git'));
  // A kill can leave the `.git` file empty.
  const hasOwnRepository = dotGit && link === undefined && !(dotGit.isFile() && dotGit.size === 0);
  if ((stat && !stat.isDirectory()) || hasOwnRepository || isGitDirectory(path)) return 'other';
  if (link !== undefined && !pointsToUs && !linked && isGitDirectory(link)) return 'other';

  const worktrees = listLinkedWorktrees(commonDir);
  const atPath = worktrees.find((worktree) => worktree.path === path);
  if (atPath) return link === undefined || pointsToUs || basename(link) === basename(atPath.gitDir) ? atPath : 'other';

  const record = readRecord(commonDir, path);
  // The repository was moved or copied, or the worktree was: the two links are stale, but still match.
  const isStaleMatch = (worktree: LinkedWorktree): boolean =>
    (link === undefined ? basename(worktree.path) === basename(path) : basename(link) === basename(worktree.gitDir)) &&
    (pointsToUs || hasSameLastSegments(worktree.path, path) || record?.registration === basename(worktree.gitDir)) &&
    !isLinkedBothWays(worktree);
  // In a copy of the repository without the task's files, the administrative directory still names the original's.
  const candidates = stat ? worktrees : worktrees.filter(({ gitDir }) => basename(gitDir) === record?.registration);
  return candidates.find(isStaleMatch) ?? (link === undefined || pointsToUs ? 'nobody' : 'other');
}

const hasSameLastSegments = (a: string, b: string): boolean =>
  basename(a) === basename(b) && basename(dirname(a)) === basename(dirname(b));

/** Whether the working tree around the directory tracks anything in it, in its index or in HEAD. */
export async function isTracked({ call }: ProjectContext, path: string): Promise<boolean> {
  const hasGitOutput = async (...args: string[]): Promise<boolean> => {
    let hasOutput = false;
    const options = { accept: [128], onOutput: () => !(hasOutput = true) };
    await runGit(call, { root: dirname(path) }, [...args, '--', `:(literal)${basename(path)}`], options);
    return hasOutput;
  };
  return (await hasGitOutput('ls-files')) || hasGitOutput('ls-tree', 'HEAD');
}

/** Whether the directory has a file that is neither the commit's nor one of the copies. True if git fails. */
export async function hasUnknownFiles(
  { call, commonDir }: ProjectContext,
  directory: string,
  commit: string,
  copies: string[],
): Promise<boolean> {
  if (listIfExists(directory).every((name) => name === '.git')) return false;
  const env = { GIT_WORK_TREE: directory, GIT_INDEX_FILE: join(directory, '..', '.taskdiff-no-index') };
  const args = ['ls-files', '-z', '--others', `--with-tree=${commit}`];
  try {
    const { output } = await runGit(call, { root: directory, gitDir: commonDir }, args, { env });
    const known = new Set(copies);
    return splitFields(output).some((path) => !known.has(path.replace(TEMPORARY_COPY_SUFFIX, '')));
  } catch (error) {
    return !(error instanceof GitMissingError);
  }
}

/**
 * Whether the directory of the task at `path` is outside the repository and absent, as in a container that lacks its mount.
 * An empty mount point, or a directory that was created since the task's record, is not the task's directory.
 */
export function isDirectoryAbsent({ commonDir }: ProjectContext, path: string): boolean {
  if (isWithin(path, getRepositoryHome(commonDir)) || lstatIfExists(path)) return false;
  const [record, marker] = [getRecordPath(commonDir, path), join(dirname(path), '.gitignore')].map(lstatIfExists);
  return record !== undefined && (!marker || marker.mtimeMs > record.mtimeMs);
}

/** Throws if the task at `path` may still exist where this process cannot see it. */
export function requireDirectoryPresent(project: ProjectContext, path: string, action = 'remove'): void {
  if (isDirectoryAbsent(project, path))
    throw new TaskdiffError(
      'unsaved_work',
      `cannot ${action} ${path}: the directory ${dirname(path)} is absent or was replaced, so the task's files cannot be checked; ` +
        'mount that directory, or remove the task with discardWork: true',
    );
}

/** Returns the directory's git directory, if it has one. Throws unless taskdiff may delete it. */
export async function requireRemovable(project: ProjectContext, path: string): Promise<string | undefined> {
  const stat = lstatIfExists(path);
  if (stat?.isSymbolicLink())
    throw new TaskdiffError(
      'invalid_argument',
      `cannot remove ${path}: it is a symbolic link; pass the worktree's real path`,
    );
  const owner = findDirectoryOwner(project, path);
  const isForeign = owner === 'other' || (owner === 'nobody' && stat && dirname(path) !== project.worktreesDirectory);
  if (isForeign || isWithin(project.commonDir, path))
    throw new TaskdiffError('invalid_argument', `cannot remove ${path}: not a linked worktree of ${project.commonDir}`);
  const isLinked = owner !== 'nobody' && owner.path === path && isLinkedBothWays(owner);
  if (stat && !isLinked && (await isTracked(project, path)))
    throw new TaskdiffError(
      'invalid_argument',
      `cannot remove ${path}: the main checkout tracks files in it; use git rm`,
    );
  // A recursive deletion cannot tell a bind mount from a directory, and would delete the files of its source.
  const mountPoint = stat && findMountPointBelow(path);
  if (mountPoint)
    throw new TaskdiffError('locked', `cannot remove ${path}: ${mountPoint} is a mount point; unmount it`);
  if (owner === 'nobody') return undefined;
  if (isLockedByUser(owner.gitDir))
    throw new TaskdiffError('locked', `cannot remove ${path}: it is locked; run git worktree unlock`);
  return owner.gitDir;
}

/** Whether `create` made the task's branch. A removal may delete, and a landing may rewrite, only such a branch. */
export async function isOwnBranch(
  { call, refs, settings }: ProjectContext,
  { id, branch, fork, ownsBranch }: Pick<TaskRecord, 'id' | 'branch' | 'fork' | 'ownsBranch'>,
): Promise<boolean> {
  if (ownsBranch === false) return false;
  // The creation entry overrides the record, because the user may have replaced the branch with one of the same name.
  const [first] = await refs.readReflog(call, BRANCH_PREFIX + branch);
  if (first?.message.startsWith('branch: Created from ')) return first.message.endsWith(` for run ${id}`);
  // The entry has expired. A format-1 task then has no `fork` either, but its branch name was generated from its id.
  const hasGeneratedName = branch !== id && [settings.branchFor(id), getFormat1Branch(id)].includes(branch);
  return ownsBranch ?? (fork !== null || hasGeneratedName);
}

/** The task that the branch was created for, if that is not `id`. Ids with a common prefix can map to one branch. */
export async function findOtherBranchOwner(
  project: ProjectContext,
  ref: string,
  id: string,
): Promise<string | undefined> {
  const owner =
    (await readCreationEntry(project.call, project.refs, ref))?.id ??
    listRecords(project.commonDir).find(({ branch }) => BRANCH_PREFIX + branch === ref)?.id;
  return owner === id ? undefined : owner;
}
