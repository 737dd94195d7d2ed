// The paths that a snapshot on the git command skips. Paths are byte paths.
import { decodePath, encodePath, lstatDiskPath } from '../../platform/byte-paths.js';
import { listIfExists } from '../../platform/files.js';
import { parseFields, type GitRunner, ENGLISH_MESSAGES_ENV, LIST_UNTRACKED, listUntracked } from './index-commands.js';
import { isUnreadable } from './new-files.js';

/** The new files that `git add` must skip. `intentToAddPaths` count as new. */
export async function findFilesToSkip(
  git: GitRunner,
  root: string,
  intentToAddPaths: string[],
  maxBytes: number,
): Promise<string[]> {
  return [...(await listUntracked(git)), ...intentToAddPaths].filter(
    (path) => isUnreadable(root, path) || (lstatDiskPath(root, path)?.size ?? 0) > maxBytes,
  );
}

/** The paths still missing from the index after a `git add` with errors. Its stderr may have been truncated. */
export async function findUnadded(git: GitRunner, root: string): Promise<string[]> {
  const untracked = await git(LIST_UNTRACKED, { env: ENGLISH_MESSAGES_ENV });
  const unlisted = [...untracked.errors.matchAll(/could not open directory '([^\n]*)': /g)].map(([, path = '']) =>
    encodePath(path),
  );
  const tracked = parseFields(await git(['ls-files', '--modified', '-z'])).filter((path) => {
    if (isUnreadable(root, path)) return true;
    const stat = lstatDiskPath(root, path);
    return stat && !stat.isFile() && !stat.isSymbolicLink() && !stat.isDirectory();
  });
  return [...parseFields(untracked), ...unlisted, ...tracked].map((path) => path.replace(/\/$/, ''));
}

export const filterNonEmptyDirectories = (root: string, submodules: string[]): string[] =>
  submodules.filter((path) => listIfExists(`${root}/${decodePath(path)}`).length > 0);
