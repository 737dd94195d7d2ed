// Marks untracked files as intent-to-add for a diff, skipping those that git cannot add. `git add -N` reads no file, so
// most of those are detected only when the diff fails.
import { closeSync, constants, lstatSync, openSync } from 'node:fs';
import { decodePath, toDiskPath } from '../../platform/byte-paths.js';
import { getErrno } from '../../platform/files.js';
import { getEmptyObjectId } from '../../git/pack.js';
import { GitFailedError } from '../../git/run.js';
import { type Entry, MODES } from '../../repository/entry.js';
import { listIndex, setEntries } from './entries.js';
import { addPaths, type GitRunner, toExcludePathspec, listUntracked, listChangedFiles } from './index-commands.js';

export function isUnreadable(root: string, path: string): boolean {
  const file = toDiskPath(root, path);
  try {
    if (lstatSync(file).isFile()) closeSync(openSync(file, constants.O_RDONLY | constants.O_NONBLOCK));
    return false;
  } catch (error) {
    return getErrno(error) === 'EACCES' || getErrno(error) === 'EPERM';
  }
}

export async function markNewFiles(git: GitRunner, root: string): Promise<void> {
  try {
    await addPaths(git, ['--intent-to-add']);
  } catch (error) {
    if (!(error instanceof GitFailedError)) throw error;
    // git fails for all files if it can list one that it cannot stat.
    const untracked = await listUntracked(git);
    const skipped = untracked.filter((path) => isUnreadable(root, path)).map(toExcludePathspec);
    if (skipped.length === 0) throw error;
    await addPaths(git, ['--intent-to-add'], ['.', ...skipped]);
  }
}

/** Newer releases of git mark a nested repository that has no commit, and then fail to diff it. */
async function isUnborn(git: GitRunner, { path }: Entry): Promise<boolean> {
  const args = [`--git-dir=${decodePath(path)}/.git`, 'rev-parse', '--verify', '--quiet', 'HEAD'];
  return (await git(args, { accept: [1, 128] })).status !== 0;
}

/** Removes the intent-to-add entries that cannot be diffed, and returns whether there were any. */
export async function dropUnaddable(git: GitRunner, root: string, hash: string): Promise<boolean> {
  const emptyBlob = getEmptyObjectId('blob', hash).toString('hex');
  // An empty tracked file has the same id, but git does not report it as added.
  const marked = new Set(await listChangedFiles(git, 'A'));
  const dropped: Entry[] = [];
  for (const entry of (await listIndex(git)).filter(({ id }) => id === emptyBlob)) {
    const isUnaddable =
      entry.mode === MODES.gitlink
        ? await isUnborn(git, entry)
        : marked.has(entry.path) && isUnreadable(root, entry.path);
    if (isUnaddable) dropped.push({ ...entry, mode: '0' });
  }
  await setEntries(git, dropped);
  return dropped.length > 0;
}
