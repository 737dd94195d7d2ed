// git-crypt reads its keys from the git directory of the current worktree, so its filter fails in a new one.
import { listFilesRecursively } from '../../platform/files.js';
import type { Call } from '../../util/call.js';
import { encodePath } from '../../platform/byte-paths.js';
import { copyFiles } from '../../backends/copy-files.js';
import { listLinkedWorktrees } from '../../git/linked-worktrees.js';
import type { Repository } from '../../repository/repository.js';

/** Copies the keys of `source` to `gitDir`. With a symlink, `git-crypt lock` in a task would delete the user's keys. */
export async function copyFilterKeys(call: Call, source: Repository, gitDir: string): Promise<void> {
  if (!source.config.entries.some(([key]) => key.startsWith('filter.git-crypt'))) return;
  // In a bare layout, a linked worktree was unlocked.
  const linkedGitDirs = listLinkedWorktrees(source.commonDir).map((worktree) => worktree.gitDir);
  for (const from of [source.gitDir, source.commonDir, ...linkedGitDirs]) {
    const paths = listFilesRecursively(from, 'git-crypt/keys').map(encodePath);
    if (paths.length > 0 && from !== gitDir) return copyFiles(call, { from, to: gitDir, paths }).then(() => {});
  }
}
