import { type Call, withoutSignal } from '../../util/call.js';
import { type Commit, describeCommit } from '../../git/commit-text.js';
import type { Repository } from '../../repository/repository.js';
import { readCommit } from '../../repository/history.js';
import type { DiffBase } from './diff-base.js';

/** git reads a count as 32 bits. */
const MAX_COUNT = 2 ** 31 - 1;

/** What `git log <diff base>..HEAD` lists. */
export async function listCommitsSince(
  call: Call,
  { refs, history }: Repository,
  getDiffBase: () => Promise<DiffBase>,
  limit: number,
): Promise<Commit[]> {
  const { commit: head } = await refs.readHead(call);
  if (head === null) return [];
  const { commit: base } = await getDiffBase();
  const ids =
    head === base || limit < 1
      ? []
      : await history.listCommits(call, [head], [base], Math.min(Math.floor(limit), MAX_COUNT));
  return (await history.readCommits(call, ids)).map((commit, index) => describeCommit(ids[index] as string, commit));
}

/** Reads the commit `id`, which this call has created. It ignores the signal, so that an abort cannot hide that commit. */
export const describeNewCommit = async (
  call: Call,
  { history }: Repository,
  id: string | null,
): Promise<Commit | null> =>
  id === null ? null : describeCommit(id, await readCommit(withoutSignal(call), history, id));
