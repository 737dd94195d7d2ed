// The ignored files of recoveries. They are plain files outside the object store, so that no push can carry them, and
// only their owner can read them. This is stored data, and docs/formats.md describes it.
import { accessSync, chmodSync, constants, mkdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { copyFile, lutimes, readlink, symlink, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { forEachYielding, mapConcurrently } from '../../util/concurrency.js';
import { decodePath, listParents, lstatDiskPath, toDiskPath } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import {
  getErrno,
  ignoreMissing,
  isMissing,
  listIfExists,
  lstatIfExists,
  readJson,
  replaceFile,
  syncToDisk,
} from '../../platform/files.js';
import { hasSameContent } from '../../platform/same-content.js';
import { removeTree } from '../../backends/directory-tree.js';
import { makeSharedDirectory, getStateDirectory } from '../../git/state-directory.js';
import { getTaskKey } from '../../storage/journal.js';
import type { ProjectContext } from '../project/context.js';
import { RECOVERY_RETENTION_MS } from '../../storage/recovery-format.js';
import { type DiskEntry, type IgnoredFiles, isSpecialFile, listDiskEntries, sortFilesBySize } from './ignored-files.js';

const DEFAULT_BUDGET_BYTES = 2 * 1024 ** 3;
const MAX_CONCURRENT_COPIES = 16;
/** In a set: the sizes of its files, largest first, so that the budget needs no walk. */
const SIZES_FILE = '.recovery-file-sizes';
/** In a set: `IgnoredFiles.repositories`, unless that is empty. */
const REPOSITORIES_FILE = '.recovery-repositories';
const SET_NAME = /^(\d+)-(\d+)-\w+$/;

/** The directory of one save's ignored files. `isCopy` if the originals are on another mount, and so still exist. */
export interface IgnoredSet {
  name: string;
  isCopy: boolean;
}

const getStorePath = ({ commonDir }: ProjectContext, name = ''): string =>
  join(getStateDirectory(commonDir), 'ignored', name);
const listSetEntries = (directory: string): Promise<DiskEntry[]> =>
  listDiskEntries(
    directory,
    ['.'],
    (entry) => entry.path.startsWith(SIZES_FILE) || entry.path === REPOSITORIES_FILE || isSpecialFile(entry),
  );
const sumSizes = (sizes: number[]): number => sizes.reduce((sum, size) => sum + size, 0);

/** Oldest first. Another user's sets can be neither read nor deleted. */
const listOwnNames = (project: ProjectContext): string[] =>
  listIfExists(getStorePath(project))
    .filter((name) => lstatIfExists(getStorePath(project, name))?.uid === process.geteuid?.())
    .sort();

/**
 * For each set, and for `newSizes` under the name '', the sizes of its files, largest first, and how many of them
 * exceed the budget. Empty if nothing does. Of two equal files, the older goes first.
 */
function planEviction(project: ProjectContext, newSizes: number[]): Map<string, { sizes: number[]; count: number }> {
  const budget = project.config.getInteger('taskdiff.recoverybudget', DEFAULT_BUDGET_BYTES);
  const getSavedBytes = (name: string): number => Number(SET_NAME.exec(name)?.[2] ?? 0);
  const plan = new Map<string, { sizes: number[]; count: number }>();
  // A name has the size at the save, which is an upper bound.
  if (sumSizes(newSizes) + sumSizes(listIfExists(getStorePath(project)).map(getSavedBytes)) <= budget) return plan;
  for (const name of listOwnNames(project))
    plan.set(name, {
      sizes: readJson(getStorePath(project, join(name, SIZES_FILE))) ?? [getSavedBytes(name)],
      count: 0,
    });
  const sets = [...plan.set('', { sizes: newSizes, count: 0 }).values()];
  const getNextSize = ({ sizes, count }: (typeof sets)[number]): number => sizes[count] ?? 0;
  for (let excessBytes = sumSizes(sets.map(({ sizes }) => sumSizes(sizes))) - Math.max(budget, 0); excessBytes > 0;) {
    const largest = sets.reduce((a, b) => (getNextSize(b) > getNextSize(a) ? b : a));
    excessBytes -= getNextSize(largest);
    largest.count++;
  }
  return plan;
}

/** How many of the files with `sizes`, largest first, would exceed the repository's budget. */
export const countExcessFiles = (project: ProjectContext, sizes: number[]): number =>
  planEviction(project, sizes).get('')?.count ?? 0;

/** Creates the parents of `path` below `to`, with their modes below `from`. `created` has those that exist already. */
function createParents(from: string, to: string, path: string, created: Set<string>): void {
  for (const parent of listParents(path)) {
    if (created.has(parent)) continue;
    const mode = (lstatDiskPath(from, parent)?.mode ?? 0) | 0o700;
    mkdirSync(toDiskPath(to, parent), { recursive: true, mode });
    created.add(parent);
  }
}

/** Overwrites nothing. `onDenied` handles a file that cannot be read; without it, the copy fails, and is synced to disk. */
async function copyEntries(
  call: Call,
  entries: DiskEntry[],
  from: string,
  to: string,
  onDenied?: (source: Buffer) => void,
): Promise<void> {
  const directories = new Set(['.']);
  for (const { path, stat } of entries) createParents(from, to, stat.isDirectory() ? `${path}/` : path, directories);
  await mapConcurrently(sortFilesBySize(entries), MAX_CONCURRENT_COPIES, async ({ path, stat }) => {
    call.signal?.throwIfAborted();
    const [source, target] = [toDiskPath(from, path), toDiskPath(to, path)];
    try {
      if (stat.isSymbolicLink()) await symlink(await readlink(source, 'buffer'), target);
      else await copyFile(source, target, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
      // With a new mtime, a build tool would take a stale output for current.
      await lutimes(target, stat.atimeMs / 1000, stat.mtimeMs / 1000);
      if (!onDenied && stat.isFile()) await syncToDisk(target);
    } catch (error) {
      if (onDenied && getErrno(error) === 'EACCES') onDenied(source);
      else if (!isMissing(error) && getErrno(error) !== 'EEXIST') throw error;
    }
  });
  if (!onDenied)
    await mapConcurrently([...directories, '..'], MAX_CONCURRENT_COPIES, (path) => syncToDisk(toDiskPath(to, path)));
}

function isOnOtherMount(first: string, second: string): boolean {
  try {
    // Two bind mounts can share a device. Linux compares the mounts before it looks up the source, which is absent.
    renameSync(join(first, '.taskdiff-probe'), join(second, '.taskdiff-probe'));
  } catch (error) {
    if (getErrno(error) === 'EXDEV') return true;
  }
  return statSync(first).dev !== statSync(second).dev;
}

/**
 * Creates a set for `kept`, and passes it to `save`, which writes the recovery. `directory` does not change: files on
 * another mount are copied first, and `moveIgnoredFiles` moves the others afterwards. A failure deletes the set.
 */
export async function saveWithIgnoredSet(
  project: ProjectContext,
  { id, directory }: { id: string; directory: string },
  { kept, repositories }: IgnoredFiles,
  save: (name?: string) => Promise<string>,
): Promise<{ commit: string; ignored?: IgnoredSet }> {
  if (kept.length === 0) return { commit: await save() };
  const sizes = sortFilesBySize(kept).map(({ stat }) => stat.size);
  const name = `${Date.now()}-${sumSizes(sizes)}-${getTaskKey(id)}`;
  const path = join(makeSharedDirectory(getStorePath(project), project.config), name);
  mkdirSync(path, { mode: 0o700 });
  try {
    replaceFile(join(path, SIZES_FILE), JSON.stringify(sizes));
    if (repositories.length > 0) replaceFile(join(path, REPOSITORIES_FILE), JSON.stringify(repositories));
    const isCopy = isOnOtherMount(directory, path);
    if (isCopy) await copyEntries(project.call, kept, directory, path);
    return { commit: await save(name), ignored: { name, isCopy } };
  } catch (error) {
    rmSync(path, { recursive: true, force: true });
    throw error;
  }
}

/** Renames each largest subtree that has only kept files. */
export async function moveIgnoredFiles(
  project: ProjectContext,
  directory: string,
  { kept, discarded }: IgnoredFiles,
  set: IgnoredSet | undefined,
): Promise<void> {
  if (!set || set.isCopy) return;
  const target = getStorePath(project, set.name);
  const mixedDirectories = new Set(discarded.flatMap(listParents));
  const [moved, created] = [new Set<string>(), new Set<string>()];
  await forEachYielding(kept, ({ path, stat }) => {
    const parent = path.slice(0, Math.max(0, path.lastIndexOf('/')));
    if (moved.has(parent)) return void (stat.isDirectory() && moved.add(path));
    if (mixedDirectories.has(path)) return;
    createParents(directory, target, path, created);
    // A rename needs write permission in the old parent, and in a directory that it moves.
    for (const each of stat.isDirectory() ? [parent, path] : [parent]) {
      const mode = lstatDiskPath(directory, each)?.mode ?? 0o700;
      if ((mode & 0o700) !== 0o700) chmodSync(toDiskPath(directory, each), mode | 0o700);
    }
    ignoreMissing(() => renameSync(toDiskPath(directory, path), toDiskPath(target, path)));
    moved.add(path);
  });
}

/** Deletes each file below `directory` that equals its copy in the set `name`. */
export async function removeCopiedFiles(project: ProjectContext, directory: string, name: string): Promise<void> {
  const copies = getStorePath(project, name);
  const removeIfEqual = async ({ path, stat }: DiskEntry): Promise<void> => {
    const [original, copy] = [toDiskPath(directory, path), toDiskPath(copies, path)];
    const before = isBelowDirectories(directory, path) && lstatDiskPath(directory, path);
    if (!before || before.mode !== stat.mode) return;
    const isEqual = stat.isFile()
      ? await hasSameContent(original, copy)
      : (await readlink(original, 'latin1')) === (await readlink(copy, 'latin1'));
    const after = lstatDiskPath(directory, path);
    if (isEqual && after?.ctimeMs === before.ctimeMs && after.size === before.size) await unlink(original);
  };
  // The caller handles each file that remains.
  await mapConcurrently(sortFilesBySize(await listSetEntries(copies)), MAX_CONCURRENT_COPIES, (entry) =>
    removeIfEqual(entry).catch(() => {}),
  );
}

/** False if a parent of the byte path is missing, or is a symlink, which could lead out of `root`. */
export const isBelowDirectories = (root: string, path: string): boolean =>
  listParents(path).every((parent) => lstatDiskPath(root, parent)?.isDirectory());

/** The byte paths of the nested repositories whose ignored files are in the set `name`. */
export const listSetRepositories = (project: ProjectContext, name: string): string[] =>
  ignoreMissing(() => readJson<string[]>(getStorePath(project, join(name, REPOSITORIES_FILE))), 'EACCES') ?? [];

/**
 * Copies the files of the set `name` to `directory`: those of the nested `repository` if that is given, and else the task's
 * own. Overwrites nothing, and writes through no symlink.
 */
export async function restoreIgnoredFiles(
  project: ProjectContext,
  name: string,
  directory: string,
  repository?: string,
): Promise<void> {
  const emitWarning = (message: string): void => project.settings.onWarning(message, 'ignored_files_gone');
  const warnOfDenial = (source: Buffer): void =>
    emitWarning(`cannot read the ignored file ${source.toString()}; grant read permission, and copy it`);
  const setPath = getStorePath(project, name);
  const entries = await listSetEntries(setPath);
  if (entries.length === 0) return emitWarning("the recovery's ignored files have expired, or are another user's");
  // Without its repository's rules, a file would not be ignored, and would block the submodule's checkout.
  if (repository !== undefined && !lstatDiskPath(directory, `${repository}/.git`))
    return emitWarning(
      `${join(directory, decodePath(repository))} is not checked out; its ignored files are in ${join(setPath, decodePath(repository))}`,
    );
  const repositories = listSetRepositories(project, name).sort();
  const blockedDirectories = new Set<string>();
  const selected = entries.filter(({ path, stat }) => {
    if (listParents(path).some((parent) => blockedDirectories.has(parent))) return false;
    const isSelected = repositories.findLast((root) => `${path}/`.startsWith(`${root}/`)) === repository;
    if (!stat.isDirectory()) return isSelected;
    const source = toDiskPath(setPath, path);
    if (lstatDiskPath(directory, path)?.isDirectory() === false) {
      blockedDirectories.add(path);
      if (isSelected)
        emitWarning(`${decodePath(path)} is no longer a directory; its ignored files are in ${source.toString()}`);
      return false;
    }
    if (isSelected && !ignoreMissing(() => (accessSync(source, constants.R_OK | constants.X_OK), true), 'EACCES'))
      warnOfDenial(source);
    return isSelected;
  });
  await copyEntries(project.call, selected, setPath, directory, warnOfDenial);
}

async function removeSet(project: ProjectContext, name: string): Promise<void> {
  // `recover` must not find a partially deleted set.
  const [path, expiredPath] = [getStorePath(project, name), getStorePath(project, name.replace(/^\d/, 'expired-$&'))];
  ignoreMissing(() => renameSync(path, expiredPath));
  await removeTree(project.call, expiredPath);
}

/** Deletes the expired sets, and then the largest files until the rest are within the budget. */
export async function expireIgnoredFiles(project: ProjectContext): Promise<void> {
  const isCurrent = (name: string): boolean => Number(SET_NAME.exec(name)?.[1]) + RECOVERY_RETENTION_MS >= Date.now();
  if (!listIfExists(getStorePath(project)).every(isCurrent))
    for (const name of listOwnNames(project)) if (!isCurrent(name)) await removeSet(project, name);
  for (const [name, { sizes, count }] of planEviction(project, [])) {
    if (count === 0) continue;
    if (count >= sizes.length) {
      await removeSet(project, name);
      continue;
    }
    // Keeps the smallest files, so that a concurrent or repeated eviction has the same result.
    const [path, remaining] = [getStorePath(project, name), sizes.slice(count)];
    const files = sortFilesBySize(await listSetEntries(path));
    for (const file of files.slice(0, Math.max(0, files.length - remaining.length)))
      await removeTree(project.call, toDiskPath(path, file.path));
    replaceFile(join(path, SIZES_FILE), JSON.stringify(remaining));
  }
}
