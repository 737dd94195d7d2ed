// Finds a task's change among the base's commits when it reached them under other ids: by a squash, a rebase or a cherry-pick.
import { crc32 } from 'node:zlib';
import { decodePath } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { GlobalCache } from '../../util/lru-cache.js';
import { type ChangeSet, isSameEntry } from '../../repository/change-set.js';
import type { CommitRange } from '../../repository/merger.js';
import type { PathChange } from '../../repository/checkout-backend.js';
import { createCommitMergeJob } from './merge-commits.js';
import type { Repository } from '../../repository/repository.js';
import { isAncestor } from '../../repository/history.js';
import type { LandedRange } from '../../storage/record.js';

/** How many of the base's newest commits, and of the task's oldest, are compared one by one. */
const MAX_COMPARED_COMMITS = 500;
const MAX_COMPARED_PATCH_LENGTH = 16 * 1024 * 1024;

interface CommitDiff extends CommitRange {
  changes: ChangeSet;
}

/** The net change of consecutive commits. */
class CumulativeChange {
  readonly changes = new Map<string, PathChange>();
  /** The paths that the commits changed and then changed back. */
  readonly revertedPaths = new Map<string, PathChange>();
  to: string;

  constructor(readonly from: string) {
    this.to = from;
  }

  addCommitDiff({ to, changes }: CommitDiff): this {
    this.to = to;
    for (const [path, change] of changes.paths) {
      const { from } = this.changes.get(path) ?? this.revertedPaths.get(path) ?? change;
      const isReverted = isSameEntry(from, change.to);
      (isReverted ? this.changes : this.revertedPaths).delete(path);
      (isReverted ? this.revertedPaths : this.changes).set(path, { ...change, from });
    }
    return this;
  }

  /** Whether `other` changes each changed path, and none of the reverted ones. */
  hasPathsIn({ paths }: ChangeSet): boolean {
    return (
      this.changes.size > 0 &&
      this.changes.keys().every((path) => paths.has(path)) &&
      !this.revertedPaths.keys().some((path) => paths.has(path))
    );
  }
}

const checksumCache = new GlobalCache<number>(4096);

/** One search of the commits that `tip` has and `head` lacks. */
export class PatchSearch {
  #baseDiffs: Promise<CommitDiff[]> | undefined;

  constructor(
    private readonly call: Call,
    private readonly repository: Repository,
    private readonly tip: string,
    private readonly head: string,
  ) {}

  /** The base's commit that contains the change from `from` to `to`, if there is one. */
  async findChange({ from, to }: CommitRange): Promise<string | undefined> {
    const [diff] = await this.#readDiffs([{ from, to }]);
    const change = new CumulativeChange(from).addCommitDiff(diff as CommitDiff);
    const baseDiffs = await this.#listBaseDiffs();
    const copy = (await this.#findEqualPatch(change, baseDiffs))?.to ?? (await this.#findSuperset(change, baseDiffs));
    if (copy !== undefined) return copy;
    // If `to` is a merge that the base has dropped, the base may still have the parent with the change.
    for (const commit of await this.repository.history.findMergeBases(this.call, this.tip, to))
      if (commit !== from && (await this.#containsChange(commit, change))) return commit;
    return undefined;
  }

  /** The consecutive commits of the base that complete the change from `from` to `to`, and make no other change. */
  async findExactCopy(range: CommitRange): Promise<CommitRange | undefined> {
    const to = await this.findChange(range);
    if (to === undefined) return undefined;
    const baseDiffs = await this.#listBaseDiffs();
    const commitCount = await this.repository.history.countCommits(this.call, [range.to], [range.from]);
    const starts = baseDiffs.slice(0, baseDiffs.findIndex((diff) => diff.to === to) + 1).slice(-commitCount);
    const ranges = [range, ...starts.reverse().map(({ from }) => ({ from, to }))];
    const [ownDiff, ...copies] = (await this.#readDiffs(ranges)) as [CommitDiff, ...CommitDiff[]];
    const change = new CumulativeChange(range.from).addCommitDiff(ownDiff);
    const withEqualPaths = copies.filter(({ changes }) => changes.paths.size === change.changes.size);
    const exactCopy = await this.#findEqualPatch(change, withEqualPaths);
    if (exactCopy) return exactCopy;
    // A rebase drops the files of a change that its new base already has.
    for (const copy of copies.toReversed()) {
      const part = new CumulativeChange(copy.from).addCommitDiff(copy);
      if (part.hasPathsIn(ownDiff.changes) && (await this.#hasEqualLines(part, ownDiff))) return copy;
    }
    return undefined;
  }

  /** The longest run of `head`'s commits, starting at `ancestor`, whose change the base contains. */
  async findLandedPrefix(ancestor: string): Promise<LandedRange | undefined> {
    if (this.head === ancestor || this.tip === ancestor) return undefined;
    const [allBaseDiffs, ownDiffs] = await Promise.all([this.#listBaseDiffs(), this.#listOwnDiffs(ancestor)]);
    let baseDiffs = allBaseDiffs;
    let prefix: LandedRange | undefined;
    let change = new CumulativeChange(ancestor);
    // Oldest first, so that a later commit that undoes a part of a landed one counts as new work.
    for (const diff of ownDiffs) {
      const match = await this.#findEqualPatch(change.addCommitDiff(diff), baseDiffs);
      if (!match) continue;
      prefix = { from: ancestor, to: diff.to, baseCommit: match.to };
      change = new CumulativeChange(diff.to);
      baseDiffs = baseDiffs.slice(baseDiffs.indexOf(match));
    }
    const baseCommit = await this.#findSuperset(change, baseDiffs);
    return baseCommit === undefined ? prefix : { from: ancestor, to: change.to, baseCommit };
  }

  /** Caches the base's diffs for a later search and merge, which report any error. */
  async prefetchBaseDiffs(): Promise<void> {
    const { call, tip, head } = this;
    try {
      const [from = tip] = await this.repository.history.findMergeBases(call, tip, head);
      if (from !== tip) await Promise.all([this.#listBaseDiffs(), this.#readDiffs([{ from, to: tip }])]);
    } catch {
      // The cache stays empty.
    }
  }

  async #readDiffs(ranges: CommitRange[]): Promise<CommitDiff[]> {
    const changeSets = ranges.length > 0 ? await this.repository.merger.listCommitted(this.call, ranges) : [];
    return ranges.map(({ from, to }, index) => ({ from, to, changes: changeSets[index] as ChangeSet }));
  }

  /** Each against its first parent, oldest first. */
  #listBaseDiffs(): Promise<CommitDiff[]> {
    return (this.#baseDiffs ??= this.#readBaseDiffs());
  }

  async #readBaseDiffs(): Promise<CommitDiff[]> {
    const { call, tip, head } = this;
    const { history, fallbackReasons } = this.repository;
    const ids = await history.listCommits(call, [tip], [head], MAX_COMPARED_COMMITS);
    const commits = ids.length > 0 ? await history.readCommits(call, ids) : [];
    const ranges: CommitRange[] = [];
    for (const [index, to] of ids.entries()) {
      const from = commits[index]?.parents[0] ?? to;
      const isMissing =
        fallbackReasons.isShallow && !ids.includes(from) && (await history.resolveCommit(call, from)) === null;
      ranges.push({ from: isMissing ? to : from, to });
    }
    return this.#readDiffs(ranges.reverse());
  }

  /** The steps from `ancestor` to `head` along the first parent that descends from `ancestor`, oldest first. */
  async #listOwnDiffs(ancestor: string): Promise<CommitDiff[]> {
    const { call, head } = this;
    const { history } = this.repository;
    const ids = await history.listCommits(call, [head], [ancestor]);
    const commits = await history.readCommits(call, ids);
    const parentsById = new Map(ids.map((id, index) => [id, commits[index]?.parents ?? []]));
    async function findPreviousStep(parents: string[]): Promise<string | undefined> {
      // Beyond the merge that brought `ancestor` in, a commit does not descend from it.
      for (const parent of parents.filter((id) => parentsById.has(id)))
        if (parents.length === 1 || (await isAncestor(call, history, ancestor, parent))) return parent;
      return undefined;
    }
    const chain: string[] = [];
    for (let id: string | undefined = head; id; id = await findPreviousStep(parentsById.get(id) ?? [])) chain.push(id);
    const steps = [...new Set([...chain.reverse().slice(0, MAX_COMPARED_COMMITS), head])];
    return this.#readDiffs(steps.map((to, index) => ({ from: steps[index - 1] ?? ancestor, to })));
  }

  /** The first commit that adds and deletes the same lines in each file of `change`. */
  async #findEqualPatch(change: CumulativeChange, baseDiffs: CommitDiff[]): Promise<CommitDiff | undefined> {
    for (const diff of baseDiffs) {
      if (change.hasPathsIn(diff.changes) && (await this.#hasEqualLines(change, diff)))
        if (await this.#containsChange(diff.to, change)) return diff;
    }
    return undefined;
  }

  /** For a change that the base took in several commits, or with further edits. It costs two merges at most. */
  async #findSuperset(change: CumulativeChange, baseDiffs: CommitDiff[]): Promise<string | undefined> {
    const untouchedPaths = new Set(change.changes.keys());
    const candidates = baseDiffs.flatMap(({ to, changes }) => {
      const touchedPaths = [...changes.paths.keys()].filter((path) => change.changes.has(path));
      for (const path of touchedPaths) untouchedPaths.delete(path);
      return touchedPaths.length > 0 && untouchedPaths.size === 0 ? [to] : [];
    });
    if (baseDiffs.length === MAX_COMPARED_COMMITS) candidates.push(this.tip);
    for (const commit of new Set([candidates[0], candidates.at(-1)]))
      if (commit && (await this.#containsChange(commit, change))) return commit;
    return undefined;
  }

  async #hasEqualLines(change: CumulativeChange, diff: CommitDiff): Promise<boolean> {
    for (const [path, own] of change.changes) {
      const other = diff.changes.paths.get(path) as PathChange;
      if (isSameEntry(own.to, other.to)) continue;
      if (isSameEntry(own.from, other.from) || !own.to || !other.to) return false;
      if ((await this.#computeLineChecksum(change, own)) !== (await this.#computeLineChecksum(diff, other)))
        return false;
    }
    return true;
  }

  /** The lines of one file's patch that start with `+` or `-`. */
  async #readChangedLines({ from, to }: CommitRange, path: string): Promise<string[]> {
    const range = { from: { commit: from }, to: { commit: to }, paths: [decodePath(path)], context: 0 };
    const patch = await this.repository.differ.createPatch(this.call, range, { cap: MAX_COMPARED_PATCH_LENGTH });
    const lines = patch.toString('latin1').split('\n');
    return lines.slice(lines.findIndex((line) => line.startsWith('@@'))).filter((line) => /^[-+]/.test(line));
  }

  /** The added lines' checksums minus the deleted lines'. It does not depend on where in the file a patch applies. */
  async #computeLineChecksum(commits: CommitRange, { path, from, to }: PathChange): Promise<number> {
    const key = `${from?.id} ${to?.id}`;
    const cached = checksumCache.get(key);
    if (cached !== undefined) return cached;
    const lines = await this.#readChangedLines(commits, path);
    const checksum = lines.reduce((sum, line) => sum + (line.startsWith('+') ? 1 : -1) * crc32(line.slice(1)), 0);
    return checksumCache.set(key, checksum);
  }

  /** Whether merging `change` into `commit` is clean and changes nothing. */
  async #containsChange(commit: string, change: CumulativeChange): Promise<boolean> {
    const { call, repository } = this;
    const job = await createCommitMergeJob(call, repository, {
      ancestors: [change.from],
      onto: commit,
      incoming: change.to,
    });
    if (!change.hasPathsIn(job.onto.changes)) return false;
    const differing = [...change.changes.values()].filter(
      ({ path, to }) => !isSameEntry(to, job.onto.changes.paths.get(path)?.to),
    );
    if (differing.length === 0) return true;
    // A merge driver such as `ours` discards the incoming side, so each file's longest changed line must be there too.
    for (const { path, from, to } of differing) {
      if (from?.id === to?.id) continue;
      const [longestLine] = (await this.#readChangedLines(change, path)).sort((a, b) => b.length - a.length);
      const baseLines = await this.#readChangedLines({ from: change.from, to: commit }, path);
      if (longestLine === undefined || !baseLines.includes(longestLine)) return false;
    }
    const { conflicts, addsAnything } = await repository.merger.merge(call, job);
    return conflicts.length === 0 && !addsAnything;
  }
}
