// A rebase that only creates commits, so that a conflict halfway leaves nothing to roll back.
import { requireArgument } from '../../util/errors.js';
import type { Repository } from '../../repository/repository.js';
import type { ProjectContext } from '../project/context.js';
import { writeCommit } from '../commit/write-commit.js';
import { listCommittedChanges, mergeCommits } from '../diff/merge-commits.js';

/**
 * As `git rebase --onto <tip> <upstream> <head>`, which drops a commit that the base has made empty.
 * Returns the last new commit. `baseName` is for error messages.
 */
export async function replayCommits(
  { call, identities }: ProjectContext,
  repository: Repository,
  { head, tip, upstream, baseName }: Record<'head' | 'tip' | 'upstream' | 'baseName', string>,
): Promise<string> {
  let onto = tip;
  const replayedCommits = head === upstream ? [] : await repository.history.listToReplay(call, head, tip, upstream);
  for (const { commit, parent, author, authorDate, message } of replayedCommits) {
    requireArgument(parent !== '', `cannot rebase the root commit ${commit}; update by a merge instead`);
    if (parent === onto) {
      onto = commit;
      continue;
    }
    const pick = { ancestors: [parent], onto, incoming: commit, attributeSource: onto };
    const conflictPrefix = `the commit ${commit.slice(0, 12)} conflicts with ${baseName} in`;
    const { tree, addsAnything } = await mergeCommits(call, repository, pick, conflictPrefix);
    const copy = { tree, parents: [onto], message, identities: { ...identities, author }, authorDate };
    if (addsAnything || (await listCommittedChanges(call, repository, { from: parent, to: commit })).paths.size === 0)
      onto = await writeCommit(call, repository, copy);
  }
  return onto;
}
