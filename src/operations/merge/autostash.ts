// The uncommitted work that git stashes while a merge or a rebase is stopped at a conflict.
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { TaskdiffError } from '../../util/errors.js';
import { statIfExists } from '../../platform/files.js';
import { usesReftable } from '../../git/config.js';
import { toShortBranchName } from '../../git/ref-names.js';
import { readGitOutput } from '../../git/run.js';
import type { Repository } from '../../repository/repository.js';
import { readCommit } from '../../repository/history.js';
import { readRefTip } from '../../repository/ref-store.js';

const STASH_REF = 'refs/stash';

/** An autostash that git could not apply to this worktree's `branchRef`, and so moved to the stash list. */
async function findStoredAutostash(
  call: Call,
  { refs, history }: Repository,
  branchRef: string,
): Promise<{ commit: string; index: number } | undefined> {
  const entries = (await readRefTip(call, refs, STASH_REF)) ? (await refs.readReflog(call, STASH_REF)).reverse() : [];
  for (const [index, { to: commit, time, message }] of entries.entries()) {
    if (message !== 'autostash') continue;
    const stash = await readCommit(call, history, commit);
    if (stash.message.split('\n')[0] !== `On ${toShortBranchName(branchRef)}: autostash`) continue;
    // An older entry belongs to an earlier worktree with the same branch name.
    if (time >= ((await refs.readReflog(call, 'HEAD'))[0]?.time ?? 0)) return { commit, index };
  }
  return undefined;
}

/** Throws if a part of the task's work is in an autostash, and so would be missing from a landing. */
export async function requireNoAutostash(call: Call, repository: Repository, branchRef: string): Promise<void> {
  const { root, gitDir, config, history } = repository;
  const isPending = usesReftable(config)
    ? await history.resolveCommit(call, 'MERGE_AUTOSTASH')
    : statIfExists(join(gitDir, 'MERGE_AUTOSTASH'));
  const stored = isPending ? undefined : await findStoredAutostash(call, repository, branchRef);
  if (!isPending && !stored) return;
  const remedy = stored
    ? `apply stash@{${stored.index}} if its changes are missing, and then drop it`
    : 'run "git merge --quit" and "git stash pop" there';
  throw new TaskdiffError('in_progress', `cannot land ${root}: its uncommitted work is in an autostash; ${remedy}`, {
    paths: [],
  });
}

/** Drops the stash entry of an autostash that git has just applied with conflicts. The files and a checkpoint have its content. */
export async function dropAppliedAutostash(call: Call, repository: Repository, branchRef: string): Promise<void> {
  const stored = await findStoredAutostash(call, repository, branchRef);
  if (stored?.index !== 0) return;
  const output = await readGitOutput(call, repository, ['stash', 'drop'], { accept: [1] });
  // The user may have pushed another entry concurrently.
  const dropped = /[\da-f]{40,}/.exec(output)?.[0];
  if (!dropped || dropped === stored.commit) return;
  const [subject = ''] = (await readCommit(call, repository.history, dropped)).message.split('\n');
  await readGitOutput(call, repository, ['stash', 'store', '--message', subject, dropped]);
}
