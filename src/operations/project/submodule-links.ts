// A submodule's checkout and its git directory name each other by relative paths. Those break if the task or the
// repository moves alone, and in a copy of both under new names they lead to the original.
import { basename, join, relative, sep } from 'node:path';
import type { Call } from '../../util/call.js';
import { decodePath } from '../../platform/byte-paths.js';
import { lstatIfExists, replaceFile } from '../../platform/files.js';
import { type LinkedWorktree, readGitFile } from '../../git/linked-worktrees.js';
import { isGitDirectory, type Location } from '../../git/location.js';
import { runGit } from '../../git/run.js';
import { openLocation, releaseWorkingTree } from '../../backends/select.js';

/** The checked-out submodules, nested ones too, whose `.git` file does not name their git directory in `adminDir`. */
export async function listStaleSubmodules(
  call: Call,
  location: Location,
  adminDir = location.gitDir,
): Promise<LinkedWorktree[]> {
  if (!lstatIfExists(join(location.gitDir, 'modules')) || !lstatIfExists(location.root)) return [];
  const infix = join(sep, 'worktrees', basename(adminDir), 'modules', sep);
  const stale: LinkedWorktree[] = [];
  for (const gitlink of await (await openLocation(call, location)).workTree.listGitlinks(call)) {
    const path = join(location.root, decodePath(gitlink.path));
    const link = readGitFile(path);
    if (!link?.includes(infix)) continue;
    const gitDir = join(adminDir, 'modules', link.slice(link.lastIndexOf(infix) + infix.length));
    if (!isGitDirectory(gitDir)) continue;
    stale.push(...(await listStaleSubmodules(call, { root: path, gitDir, commonDir: gitDir }, adminDir)));
    if (link !== gitDir) stale.push({ gitDir, path });
  }
  return stale;
}

export async function repairSubmoduleLinks(call: Call, task: Location): Promise<void> {
  for (const { gitDir, path } of await listStaleSubmodules(call, task)) {
    // git would fail to enter the old `core.worktree`, so it runs with the repository's own directories.
    const directories = { root: task.root, gitDir: task.gitDir };
    await runGit(call, directories, [
      'config',
      '--file',
      join(gitDir, 'config'),
      'core.worktree',
      relative(gitDir, path),
    ]);
    replaceFile(join(path, '.git'), `gitdir: ${relative(path, gitDir)}\n`);
    releaseWorkingTree(path);
  }
}
