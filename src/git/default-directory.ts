// The main API's default worktrees directory. It is outside every working tree, because tools search both upwards (module
// resolution) and downwards (test runners, `git clean`), and would find the files of another checkout.
import { accessSync, constants } from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import { GlobalCache } from '../util/lru-cache.js';
import { Dependencies } from '../platform/dependencies.js';
import { statIfExists } from '../platform/files.js';
import { areOnSameMount } from '../platform/mounts.js';
import { readGitFile } from './linked-worktrees.js';
import { getRepositoryHome, resolveRealPath } from './location.js';
import { TASKS_DIR } from './worktrees-directory.js';

const MAX_NAME_BYTES = 255;

/** By root. The server opens its project for each request, and reading the mount table is slow. */
const defaultDirectories = new GlobalCache<{ path: string; dependencies: Dependencies }>(1024);

function findOutermostRoot(root: string, dependencies: Dependencies): string {
  let outermost = root;
  for (let directory = dirname(root); directory !== dirname(directory); directory = dirname(directory))
    if (
      dependencies.trackInode(join(directory, '.git')) &&
      (statIfExists(join(directory, '.git/HEAD')) ?? readGitFile(directory))
    )
      outermost = directory;
  return outermost;
}

function isUsable(directory: string, root: string): boolean {
  try {
    const stat = statIfExists(directory);
    const existing = stat ? directory : dirname(directory);
    accessSync(existing, constants.W_OK | constants.X_OK);
    // In a directory such as /tmp, any user could have created it.
    const isTrusted = !stat || [process.geteuid?.() ?? stat.uid, statIfExists(root)?.uid].includes(stat.uid);
    return isTrusted && stat?.isDirectory() !== false && areOnSameMount(existing, root);
  } catch {
    return false;
  }
}

/**
 * `<root>.worktrees`, as a real path; `<outermost root>.<path below that>.worktrees` for a nested repository. If that is
 * unwritable or on another mount, it is `TASKS_DIR` in `root`. `root` is the main checkout or a bare repository.
 */
export function findDefaultWorktreesDirectory(root: string): string {
  const cached = defaultDirectories.get(root);
  if (cached?.dependencies.isUnchanged()) return cached.path;
  const dependencies = new Dependencies();
  // In a bare layout, both the repository and the directory whose `.git` file names it can be the root.
  const home = readGitFile(dirname(root)) === root ? dirname(root) : getRepositoryHome(root);
  const outermost = findOutermostRoot(home, dependencies);
  const name = `${relative(dirname(outermost), home).replaceAll(sep, '.')}.worktrees`;
  const directory = join(dirname(outermost), name);
  for (const path of [root, dirname(directory)]) dependencies.trackInode(path);
  const realPath = dependencies.trackInode(directory) ? resolveRealPath(directory) : directory;
  const isValid = basename(home) !== '' && Buffer.byteLength(name) <= MAX_NAME_BYTES && isUsable(realPath, root);
  const path = isValid ? realPath : resolveRealPath(join(root, TASKS_DIR));
  return defaultDirectories.set(root, { path, dependencies }).path;
}
