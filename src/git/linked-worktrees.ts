// The administrative directories of linked worktrees, under `worktrees/`. See gitrepository-layout(5).
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { TaskdiffError } from '../util/errors.js';
import { getErrno, listIfExists, lstatIfExists, readIfExists, replaceFile, unlinkIfExists } from '../platform/files.js';
import { computeShortHash } from '../util/short-hash.js';
import { Config } from './config.js';
import { isLinked, type Location, resolveRealPath, resolveStoredPath } from './location.js';
import { getStateDirectory } from './state-directory.js';
import { trimGitEnd } from './text.js';

/** The lock reason that git and taskdiff use until a worktree's checkout is complete. */
export const INITIALIZING = 'initializing';

/** The lock reason while a worktree is in quarantine to be saved. */
export const REMOVING = 'taskdiff is removing it';

export interface LinkedWorktree {
  gitDir: string;
  /** The worktree's last recorded path. */
  path: string;
}

function readTrimmedText(...parts: string[]): string | undefined {
  const text = readIfExists(join(...parts))?.toString();
  return text && trimGitEnd(text);
}

export function readLinkedWorktree(gitDir: string): LinkedWorktree | undefined {
  const backlink = readTrimmedText(gitDir, 'gitdir');
  return backlink ? { gitDir, path: resolveRealPath(dirname(resolveStoredPath(gitDir, backlink))) } : undefined;
}

export function listLinkedWorktrees(commonDir: string): LinkedWorktree[] {
  const directory = join(commonDir, 'worktrees');
  return listIfExists(directory).flatMap((name) => readLinkedWorktree(join(directory, name)) ?? []);
}

/** The git directory that a worktree's `.git` file names, whether or not it exists. */
export function readGitFile(path: string): string | undefined {
  const target = /^gitdir: (.+)/s.exec(readTrimmedText(path, '.git') ?? '')?.[1];
  return target === undefined ? undefined : resolveRealPath(resolveStoredPath(path, target));
}

export const isLinkedBothWays = ({ gitDir, path }: LinkedWorktree): boolean => readGitFile(path) === gitDir;

/** Undefined if it is not locked. */
export const readLockReason = (gitDir: string): string | undefined => readTrimmedText(gitDir, 'locked');

export const isLockedByUser = (gitDir: string): boolean =>
  ![undefined, INITIALIZING, REMOVING].includes(readLockReason(gitDir));

/** Does not replace an existing lock. */
export function lockWorktree(gitDir: string, reason: string): void {
  if (readLockReason(gitDir) === undefined) replaceFile(join(gitDir, 'locked'), `${reason}\n`);
}

export function unlockIfReason(gitDir: string, reason: string): void {
  if (readLockReason(gitDir) === reason) unlinkIfExists(join(gitDir, 'locked'));
}

export const isUnfinished = (gitDir: string): boolean =>
  readLockReason(gitDir) === INITIALIZING || !lstatIfExists(join(gitDir, 'index'));

/** Each file that a checkout has not written yet would count as deleted. */
export function requireFinished(location: Location): void {
  if (isLinked(location) && isUnfinished(location.gitDir))
    throw new TaskdiffError(
      'in_progress',
      `the checkout of ${location.root} is not finished; creating its task again finishes it`,
    );
}

/** Whether git copies settings from this working tree into a new one. */
export const inheritsSettings = ({ config, gitDir }: Location & { config: Config }): boolean =>
  config.getBoolean('core.sparsecheckout') ||
  (config.getBoolean('extensions.worktreeconfig') && lstatIfExists(join(gitDir, 'config.worktree')) !== undefined);

export function writeLinks({ gitDir, path }: LinkedWorktree, asRelative = false): void {
  // git prunes an administrative directory whose `gitdir` is empty, even briefly.
  replaceFile(join(gitDir, 'gitdir'), `${join(asRelative ? relative(gitDir, path) : path, '.git')}\n`);
  writeFileSync(join(path, '.git'), `gitdir: ${asRelative ? relative(path, gitDir) : gitDir}\n`);
}

/**
 * An administrative directory is built and deleted here, since an incomplete one makes git fail. `key` is a hash of the
 * worktree's name.
 */
export const getTemporaryAdminDirectory = (commonDir: string, key: string): string =>
  join(getStateDirectory(commonDir), `${key}.registration`);

/** A removed worktree's administrative directory stays here until its submodules' files are compared with their objects. */
export const getRemovedAdminDirectory = (commonDir: string, key: string): string =>
  join(getStateDirectory(commonDir), `deletion-${key}.registration`);

/** `path` is the root of the worktree. */
export function removeAdminDirectory(gitDir: string, path: string): void {
  const temporaryDirectory = getTemporaryAdminDirectory(dirname(dirname(gitDir)), computeShortHash(basename(path)));
  try {
    renameSync(gitDir, temporaryDirectory);
  } catch (error) {
    if (!['EXDEV', 'ENOENT', 'ENOSPC'].includes(getErrno(error) ?? '')) throw error;
    // git skips an administrative directory without this file.
    unlinkIfExists(join(gitDir, 'gitdir'));
    rmSync(gitDir, { recursive: true, force: true });
  }
  rmSync(temporaryDirectory, { recursive: true, force: true });
}

function renameToUnusedName(temporaryDirectory: string, commonDir: string, name: string): string {
  for (let suffix = 0; ; suffix++) {
    const gitDir = join(commonDir, 'worktrees', `${name}${suffix || ''}`);
    try {
      // `git worktree prune` removes this directory when it is empty.
      mkdirSync(dirname(gitDir), { recursive: true });
      if (lstatIfExists(gitDir)) continue;
      renameSync(temporaryDirectory, gitDir);
      return gitDir;
    } catch (error) {
      if (!['EEXIST', 'ENOTEMPTY', 'ENOENT'].includes(getErrno(error) ?? '') || !lstatIfExists(temporaryDirectory))
        throw error;
    }
  }
}

/** Registers `path` as an unfinished worktree. `files` are its per-worktree refs and reflogs, by relative path. */
export function createAdminDirectory(commonDir: string, path: string, files: Record<string, string>): void {
  const temporaryDirectory = getTemporaryAdminDirectory(commonDir, computeShortHash(basename(path)));
  const links = { commondir: '../..\n', gitdir: `${join(path, '.git')}\n`, locked: `${INITIALIZING}\n` };
  try {
    for (const name of ['logs', 'refs']) mkdirSync(join(temporaryDirectory, name), { recursive: true });
    for (const [name, text] of Object.entries({ ...links, ...files }))
      writeFileSync(join(temporaryDirectory, name), text);
    writeFileSync(join(path, '.git'), `gitdir: ${renameToUnusedName(temporaryDirectory, commonDir, basename(path))}\n`);
  } catch (error) {
    rmSync(temporaryDirectory, { recursive: true, force: true });
    throw error;
  }
}
