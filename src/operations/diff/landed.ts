// Whether a task has work, and its base contains all of it: by a merge, a fast-forward, a rebase or a squash.
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { readIfExists } from '../../platform/files.js';
import { type BaseComparison, compareWithBase } from './diff-base.js';
import { confirmLanding, findAncestry, hasCommit } from './ancestry.js';
import { findLastMergedCommit, isOwnCommitEntry } from './own-commits.js';
import type { Repository } from '../../repository/repository.js';
import { readCommit } from '../../repository/history.js';
import type { ReflogEntry } from '../../repository/ref-store.js';
import { extendLineage, tryUpdateRecord } from '../../storage/lineage.js';
import type { LandedRange } from '../../storage/record.js';
import { listCommittedChanges } from './merge-commits.js';

/** History alone cannot tell a task that was fast-forwarded into its base from one that only followed the base. */
async function findLastOwnCommit(
  call: Call,
  repository: Repository,
  reflog: ReflogEntry[],
  { origin }: BaseComparison,
  head: string,
): Promise<string | undefined> {
  const ownCommits = reflog.filter(isOwnCommitEntry).map(({ to }) => to);
  const commit = ownCommits.includes(head) ? head : ownCommits.at(-1);
  if (commit !== undefined || !origin?.fork || head === origin.fork) return commit;
  // A recovered task starts with its work already done.
  const [first] = reflog;
  const baseCommits = [origin.fork, ...(origin.lineage?.ancestors ?? [])];
  if (first?.message.startsWith('branch: Created from ')) return baseCommits.includes(first.to) ? undefined : first.to;
  if (baseCommits.includes(head) || reflog.some(({ to }) => to === head)) return undefined;
  // The reflog has expired, but git keeps the message of the last commit that was made in this worktree.
  const [lastSubject] = readIfExists(join(repository.gitDir, 'COMMIT_EDITMSG'))?.toString().split('\n') ?? [];
  return lastSubject === (await readCommit(call, repository.history, head)).message.split('\n')[0] ? head : undefined;
}

async function findLanding(
  call: Call,
  repository: Repository,
  comparison: BaseComparison,
): Promise<LandedRange | undefined> {
  const { base, origin = { fork: null } } = comparison;
  const [head, tip] = [comparison.head.commit, base.tip];
  if (head === null || tip === undefined || comparison.mergeBases.length === 0) return undefined;
  // Outside a task, a diff's ancestor takes no account of squashes.
  const { ancestor, isInTip, landing } = await findAncestry(call, repository, { base, heads: [head], origin });
  if ((await listCommittedChanges(call, repository, { from: ancestor, to: head })).paths.size > 0) return undefined;
  if (landing) return landing;
  const recordedLandings = origin.lineage?.landings ?? [];
  const reflog = await repository.refs.readReflog(call, comparison.head.ref ?? 'HEAD');
  const commit = await findLastOwnCommit(call, repository, reflog, comparison, head);
  // This comes first, so that a later landing is recorded too.
  if (commit && !recordedLandings.some(({ to }) => to === commit) && (await hasCommit(call, repository, commit))) {
    const ancestry = await findAncestry(call, repository, { base, heads: [commit], origin });
    if (ancestry.ancestor === commit && ancestry.isInTip) {
      const from = (await findLastMergedCommit(call, repository.history, reflog, commit)) ?? origin.fork ?? commit;
      return { from, to: commit, baseCommit: commit };
    }
    if (ancestry.ancestor === commit && ancestry.landing) return ancestry.landing;
  }
  for (const recorded of recordedLandings.toReversed()) {
    const confirmed = await confirmLanding(call, repository, tip, recorded);
    if (confirmed) return confirmed;
    // The base and the task may both have dropped the last commits of this landing.
    const { from, to } = recorded;
    const exists = (await hasCommit(call, repository, from)) && (await hasCommit(call, repository, to));
    if (exists && isInTip && (await repository.history.listCommits(call, [to], [from])).includes(ancestor))
      return { from, to: ancestor, baseCommit: ancestor };
  }
  return undefined;
}

const lastResults = new WeakMap<Repository, { key: string; landing?: LandedRange }>();

/**
 * The landing by which the base contains all of HEAD's work, if there is one. That, or the landing of a part of
 * the work, goes into the task's record, so that it outlasts the reflogs and the limit of the patch search.
 */
export async function findAndRecordLanding(
  call: Call,
  repository: Repository,
  comparison: BaseComparison,
): Promise<LandedRange | undefined> {
  const { head, base, origin } = comparison;
  const key = JSON.stringify([head, base.tip, base.commits, origin?.fork, origin?.lineage]);
  let result = lastResults.get(repository);
  if (result?.key !== key || repository.fallbackReasons.replacesObjects)
    lastResults.set(repository, (result = { key, landing: await findLanding(call, repository, comparison) }));

  const landing = result.landing ?? comparison.landing;
  const isRecorded = ({ to, baseCommit }: LandedRange): boolean =>
    to === landing?.to && baseCommit === landing.baseCommit;
  if (!landing || !origin || origin.lineage?.landings.some(isRecorded)) return result.landing;
  await tryUpdateRecord(call, repository, repository.root, (record) =>
    record.base === base.name && record.fork === origin.fork ? extendLineage(record, { landings: [landing] }) : record,
  );
  // The new record changes the caches' keys. Filling them here keeps the next poll free of work.
  const refreshed = await compareWithBase(call, repository, base.name);
  return refreshed.origin?.lineage?.landings.some(isRecorded) && refreshed.head.commit === head.commit
    ? findAndRecordLanding(call, repository, refreshed)
    : result.landing;
}
