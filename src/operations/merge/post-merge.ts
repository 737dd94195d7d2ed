import { getErrorMessage } from '../../util/errors.js';
import { runHook } from '../../git/hooks.js';
import type { Repository } from '../../repository/repository.js';
import type { ProjectContext } from '../project/context.js';

/** Runs the `post-merge` hook in `worktree`. As in git, its failure undoes nothing. */
export async function runPostMergeHook(
  { call, settings }: ProjectContext,
  worktree: Repository,
  isSquash: boolean,
): Promise<void> {
  await runHook(call, worktree, 'post-merge', [isSquash ? '1' : '0'], {}).catch((error: unknown) =>
    settings.onWarning(`merged in ${worktree.root}, but ${getErrorMessage(error)}`, 'hook_failed'),
  );
}
