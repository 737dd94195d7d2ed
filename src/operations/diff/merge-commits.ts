// Merges of commits. They change no ref, index or working file.
import type { Call } from '../../util/call.js';
import { createPathsError, TaskdiffError } from '../../util/errors.js';
import type { ChangeSet } from '../../repository/change-set.js';
import type { MergeJob, CommitRange } from '../../repository/merger.js';
import type { Repository } from '../../repository/repository.js';

export const listCommittedChanges = async (
  call: Call,
  { merger }: Repository,
  range: CommitRange,
): Promise<ChangeSet> => (await merger.listCommitted(call, [range]))[0] as ChangeSet;

export const createUnrelatedError = (name: string): TaskdiffError =>
  new TaskdiffError(
    'invalid_argument',
    `HEAD and ${name} have unrelated histories; if this clone is shallow, fetch more of it`,
  );

/** Throws if HEAD has no merge base with the commit that `name` resolves to. */
export function requireRelated(mergeBases: string[], name: string): string[] {
  if (mergeBases.length === 0) throw createUnrelatedError(name);
  return mergeBases;
}

export interface MergeCommits {
  ancestors: string[];
  onto: string;
  incoming: string;
  attributeSource?: string;
}

export async function createCommitMergeJob(
  call: Call,
  { merger }: Repository,
  commits: MergeCommits,
): Promise<MergeJob> {
  const { ancestors, onto, incoming } = commits;
  const ranges = [onto, incoming].map((to) => ({ from: ancestors[0] as string, to }));
  const [ontoChanges, incomingChanges] = (await merger.listCommitted(call, ranges)) as [ChangeSet, ChangeSet];
  return {
    ...commits,
    onto: { commit: onto, changes: ontoChanges },
    incoming: { commit: incoming, changes: incomingChanges },
  };
}

/** Stores the merged tree. A conflict rejects with `conflict`, and a message that starts with `errorPrefix`. */
export async function mergeCommits(
  call: Call,
  repository: Repository,
  commits: MergeCommits,
  errorPrefix: string,
): Promise<{ tree: string; addsAnything: boolean }> {
  const job = { ...(await createCommitMergeJob(call, repository, commits)), stores: true };
  const { tree, conflicts, addsAnything } = await repository.merger.merge(call, job);
  if (conflicts.length > 0) throw createPathsError('conflict', errorPrefix, conflicts);
  return { tree: tree as string, addsAnything };
}
