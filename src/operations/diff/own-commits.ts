// Tells a task's own commits from those that it took in, by the reflog.
import type { Call } from '../../util/call.js';
import { type History, isAncestor, readCommit } from '../../repository/history.js';
import type { ReflogEntry } from '../../repository/ref-store.js';

/** How a landing starts its reflog entries. */
export const LANDING_REFLOG_PREFIX = 'land:';

const COMMIT_ENTRY =
  /^(commit(?! \(merge\))|cherry-pick|revert|am)\b|^[^:]*\((pick|reword|edit|squash|fixup|continue)\):/;

const parseRebaseTarget = (message: string): string | undefined =>
  /\(finish\): [^ ]+ onto ([\da-f]+)$/.exec(message)?.[1];

/** Whether the reflog entry moved to a commit with work that was made in this worktree. */
export function isOwnCommitEntry({ message, to }: ReflogEntry): boolean {
  const rebaseTarget = parseRebaseTarget(message);
  if (rebaseTarget !== undefined) return rebaseTarget !== to;
  return COMMIT_ENTRY.test(message) || message.startsWith(LANDING_REFLOG_PREFIX);
}

/** Those of `commits` that the worktree made, according to its HEAD's `reflog`. */
export async function findOwnCommits(
  call: Call,
  history: History,
  reflog: ReflogEntry[],
  commits: ReadonlySet<string>,
): Promise<Set<string>> {
  const ownCommits = new Set<string>();
  for (const entry of reflog) {
    if (!commits.has(entry.to) || !isOwnCommitEntry(entry)) continue;
    // A rebase by `update` logs only its last commit.
    const rebaseTarget = parseRebaseTarget(entry.message);
    const created = rebaseTarget ? await history.listCommits(call, [entry.to], [rebaseTarget]) : [entry.to];
    for (const commit of created) ownCommits.add(commit);
  }
  return ownCommits;
}

/** The newest commit below `commit` that a merge, a pull or a rebase took in, according to the branch's `reflog`. */
export async function findLastMergedCommit(
  call: Call,
  history: History,
  reflog: ReflogEntry[],
  commit: string,
): Promise<string | undefined> {
  for (const { message, to } of reflog.toReversed()) {
    const isMergeEntry = /^(merge|pull|commit \(merge\))/.test(message);
    const rebaseTarget = parseRebaseTarget(message);
    if ((!isMergeEntry && !rebaseTarget) || (await history.resolveCommit(call, to)) === null) continue;
    if (!(await isAncestor(call, history, to, commit))) continue;
    return rebaseTarget ?? (/: Fast-forward/.test(message) ? to : (await readCommit(call, history, to)).parents[1]);
  }
  return undefined;
}
