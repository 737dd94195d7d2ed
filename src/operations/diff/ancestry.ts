// Finds the ancestor: the commit that a task's diff is measured from, and the merge base of each of its merges.
// Of the candidates that HEAD contains, it is the nearest. Any other would count somebody else's work as the task's.
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { TaskdiffError } from '../../util/errors.js';
import { statIfExists } from '../../platform/files.js';
import { LruCache } from '../../util/lru-cache.js';
import type { CommitRange } from '../../repository/merger.js';
import type { Repository } from '../../repository/repository.js';
import { isAncestor } from '../../repository/history.js';
import type { LandedRange, TaskRecord } from '../../storage/record.js';
import { listReflogCommits, readSharedReflog, type ResolvedBase } from '../project/base-tip.js';
import { createUnknownBaseError } from '../project/base-names.js';
import { findOwnCommits } from './own-commits.js';
import { PatchSearch } from './patch-search.js';

export type TaskOrigin = Pick<TaskRecord, 'fork' | 'lineage'>;

export interface AncestryQuery {
  base: ResolvedBase;
  /** HEAD's commit, and those that are being merged into it. */
  heads: string[];
  /** Absent unless the worktree is a task, and `base` is its own. */
  origin?: TaskOrigin;
}

export interface Ancestry {
  ancestor: string;
  /** `ancestor` first, then the other merge bases if it is one of several. Empty if the histories are unrelated. */
  mergeBases: string[];
  /** False after a rewrite of the base, and after a squash that HEAD has not taken in. */
  isInTip: boolean;
  /** Set if `ancestor` is the end of a change of the task's that the base contains under other commit ids. */
  landing?: LandedRange;
}

/** A gc prunes a recorded commit that nothing reaches, and a ref may be broken. */
export const hasCommit = async (call: Call, { history }: Repository, id: string): Promise<boolean> =>
  (await history.resolveCommit(call, id)) !== null;

/** `landing`, with the commit of `tip`'s history that contains it now. Undefined if the landing was undone. */
export async function confirmLanding(
  call: Call,
  repository: Repository,
  tip: string,
  landing: LandedRange,
): Promise<LandedRange | undefined> {
  const { from, to, baseCommit } = landing;
  const commitExists = (id: string): Promise<boolean> => hasCommit(call, repository, id);
  if ((await commitExists(baseCommit)) && (await isAncestor(call, repository.history, baseCommit, tip))) return landing;
  if (!(await commitExists(from)) || !(await commitExists(to))) return undefined;
  const copy = await new PatchSearch(call, repository, tip, to).findChange(landing);
  return copy === undefined ? undefined : { from, to, baseCommit: copy };
}

class AncestorSearch {
  constructor(
    private readonly call: Call,
    private readonly repository: Repository,
    private readonly query: AncestryQuery,
  ) {}

  async findAncestry(): Promise<Ancestry> {
    const { call, repository } = this;
    const { base, heads, origin } = this.query;
    const [head] = heads;
    // The fork commit stands in for a base that was deleted.
    const [tip] = await this.#filterExisting([base.tip ?? origin?.fork ?? []].flat());
    if (tip === undefined) throw createUnknownBaseError(base.name);
    if (head === undefined) return { ancestor: tip, mergeBases: [], isInTip: true };

    const mergeBases = await this.#listMergeBases([tip]);
    const isMerged = heads.every((commit) => mergeBases.includes(commit));
    const landings: LandedRange[] = [];
    const others = isMerged ? [] : await this.#listOtherCandidates(tip, mergeBases, landings);
    const nearest = await this.#selectNearest([...new Set([...mergeBases, ...others])]);
    if (nearest === undefined) {
      if (!statIfExists(join(repository.commonDir, 'shallow'))) return { ancestor: tip, mergeBases: [], isInTip: true };
      const message = `HEAD and ${base.name} share no commit in this shallow clone; fetch more of it, as with "git fetch --deepen"`;
      throw new TaskdiffError('not_found', message);
    }
    const mayHavePrefix = origin && heads.length === 1;
    const prefix = mayHavePrefix && (await new PatchSearch(call, repository, tip, head).findLandedPrefix(nearest));
    if (prefix) return { ancestor: prefix.to, mergeBases: [prefix.to], isInTip: false, landing: prefix };
    const isInTip = mergeBases.includes(nearest);
    return {
      ancestor: nearest,
      mergeBases: isInTip && heads.length === 1 ? [...new Set([nearest, ...mergeBases])] : [nearest],
      isInTip,
      landing: landings.find(({ to }) => to === nearest),
    };
  }

  async #filterExisting(ids: string[]): Promise<string[]> {
    const existing: string[] = [];
    for (const id of ids)
      if (this.query.heads.includes(id) || (await hasCommit(this.call, this.repository, id))) existing.push(id);
    return existing;
  }

  async #listMergeBases(tips: string[]): Promise<string[]> {
    const mergeBases: string[] = [];
    for (const head of this.query.heads)
      for (const tip of tips) mergeBases.push(...(await this.repository.history.findMergeBases(this.call, tip, head)));
    return mergeBases;
  }

  /** The first of those with the fewest commits between them and HEAD. */
  async #selectNearest(candidates: string[]): Promise<string | undefined> {
    let [nearest] = candidates;
    let minCount: number | undefined;
    for (const candidate of candidates.length > 1 ? candidates : []) {
      const count = await this.repository.history.countCommits(this.call, this.query.heads, [candidate], minCount);
      if (minCount === undefined || count < minCount) [nearest, minCount] = [candidate, count];
    }
    return nearest;
  }

  /** The candidates that `tip` does not contain. It adds the recorded landings that still hold to `landings`. */
  async #listOtherCandidates(tip: string, mergeBases: string[], landings: LandedRange[]): Promise<string[]> {
    const { call, repository } = this;
    const { base, heads, origin } = this.query;
    const otherTips = await this.#filterExisting(base.commits.filter((commit) => commit !== tip));
    if (!origin) return this.#listMergeBases(otherTips);

    // Excluding `tip` gives the same commits, but walks all of the base's new ones.
    const unmerged = new Set(await repository.history.listCommits(call, heads, mergeBases));
    const filterUnmerged = (ids: string[]): string[] => [...new Set(ids)].filter((id) => unmerged.has(id));
    const undone: CommitRange[] = [];
    for (const landing of origin.lineage?.landings ?? []) {
      if (!unmerged.has(landing.to)) continue;
      const confirmed = base.tip === undefined ? landing : await confirmLanding(call, repository, tip, landing);
      if (confirmed) landings.push(confirmed);
      else undone.push(landing);
    }
    // HEAD may have been reset to before a fork commit that the base never contained.
    const foreignForks = await this.#filterExisting([origin.lineage?.foreignFork ?? []].flat());
    const forks = filterUnmerged([origin.fork ?? [], await this.#listMergeBases(foreignForks)].flat());
    const ownBranches = [base.local ?? [], base.upstream ?? []].flat();
    const certain = filterUnmerged([
      ...(origin.lineage?.ancestors ?? []),
      ...landings.map(({ to }) => to),
      ...undone.map(({ from }) => from),
      ...(await this.#listMergeBases(otherTips.filter((id) => ownBranches.some(({ commit }) => commit === id)))),
    ]);
    const onOtherRemotes = filterUnmerged(await this.#listMergeBases(otherTips));
    const baseReflogs = await Promise.all(ownBranches.map(({ ref }) => readSharedReflog(call, repository, ref)));
    const baseEntries = baseReflogs.flat().filter(({ from, to }) => unmerged.has(to) || unmerged.has(from ?? ''));
    const candidates = [...certain, ...onOtherRemotes, ...filterUnmerged(listReflogCommits(baseEntries))];
    if (candidates.every((id) => id === origin.fork)) return forks;

    const undoneCopies = base.tip === undefined ? [] : await this.#listUndoneCopies(tip, heads[0] as string, unmerged);
    const reflog = await repository.refs.readReflog(call, 'HEAD');
    const [firstEntry] = reflog;
    const ownCommits = await findOwnCommits(call, repository.history, reflog, unmerged);
    const listRange = async ({ from, to }: CommitRange): Promise<string[]> =>
      repository.history.listCommits(call, [to], await this.#filterExisting([from]));
    for (const range of [...undone, ...undoneCopies]) for (const id of await listRange(range)) ownCommits.add(id);
    for (const range of landings) for (const id of await listRange(range)) ownCommits.delete(id);
    // The reflog cannot tell who made a commit that was there before its first entry. Unless the fork commit contains
    // it, it then counts as the task's.
    const firstCommit = firstEntry && (firstEntry.from ?? firstEntry.to);
    const creationTime = firstEntry?.from === null ? firstEntry.time : 0;
    const recentEntries = baseEntries.filter(({ time }) => time >= creationTime);
    const uncertain = filterUnmerged([
      ...onOtherRemotes,
      ...listReflogCommits(recentEntries),
      ...undoneCopies.map(({ from }) => from),
    ]);
    const containsCommit = async (commit: string | null | undefined, id: string): Promise<boolean> =>
      !!commit && (await hasCommit(call, repository, commit)) && isAncestor(call, repository.history, id, commit);
    const hasUnknownAuthor = async (id: string): Promise<boolean> =>
      (!firstCommit || (await containsCommit(firstCommit, id))) && !(await containsCommit(origin.fork, id));

    const accepted = [...forks];
    for (const id of new Set([...certain, ...uncertain])) {
      if (ownCommits.has(id) || (!certain.includes(id) && (await hasUnknownAuthor(id)))) continue;
      const commits = ownCommits.size > 0 ? await repository.history.listCommits(call, [id], [tip, ...forks]) : [];
      if (!commits.some((commit) => ownCommits.has(commit))) accepted.push(id);
    }
    return accepted;
  }

  /** The base's copies of the task's work that `head` may have taken in, and whose landing has since been undone. */
  async #listUndoneCopies(tip: string, head: string, unmerged: ReadonlySet<string>): Promise<CommitRange[]> {
    const { call, repository } = this;
    const copies: CommitRange[] = [];
    for (const landing of this.query.origin?.lineage?.landings ?? []) {
      if (unmerged.has(landing.to) || (await confirmLanding(call, repository, tip, landing))) continue;
      if ((await this.#filterExisting([landing.from, landing.to])).length < 2) continue;
      // HEAD may have only the first commits of the recorded copy, or an earlier copy.
      for (const start of await this.#filterExisting([...new Set([head, landing.baseCommit])])) {
        const copy = await new PatchSearch(call, repository, start, landing.to).findExactCopy(landing);
        if (copy) copies.push(copy);
      }
    }
    return copies;
  }
}

/** A working tree is seldom compared with more than a few bases. */
const MAX_CACHED_QUERIES = 4;
const cacheByRepository = new WeakMap<Repository, LruCache<Ancestry>>();

export async function findAncestry(call: Call, repository: Repository, query: AncestryQuery): Promise<Ancestry> {
  if (repository.fallbackReasons.replacesObjects) return new AncestorSearch(call, repository, query).findAncestry();
  const { base, heads, origin } = query;
  const key = JSON.stringify([heads, base.tip, base.commits, origin?.fork, origin?.lineage, !origin]);
  const cache = cacheByRepository.get(repository) ?? new LruCache<Ancestry>(MAX_CACHED_QUERIES);
  cacheByRepository.set(repository, cache);
  return cache.get(key) ?? cache.set(key, await new AncestorSearch(call, repository, query).findAncestry());
}
