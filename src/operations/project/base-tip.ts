// Finds the tip of a base: the commit that a task is compared with, updated from and landed on.
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { Dependencies } from '../../platform/dependencies.js';
import { GlobalCache } from '../../util/lru-cache.js';
import { BRANCH_PREFIX, toShortBranchName } from '../../git/ref-names.js';
import type { Repository } from '../../repository/repository.js';
import { isAncestor } from '../../repository/history.js';
import type { ReflogEntry } from '../../repository/ref-store.js';
import { listCandidateBranches, listUpstreamRefs } from './base-names.js';

export interface BranchTip {
  ref: string;
  commit: string;
}

export interface ResolvedBase {
  name: string;
  /** Undefined if the base no longer exists. */
  tip?: string;
  /** The local branch, after symbolic refs are resolved. */
  local?: BranchTip;
  /** The local branch's upstream; without a local branch, the remote-tracking branch that `name` stands for. */
  upstream?: BranchTip;
  /** Whether `upstream` has commits that `tip` lacks. */
  isDiverged: boolean;
  /** The commit of every branch that `name` may stand for, on any remote. */
  commits: string[];
}

const reflogCache = new GlobalCache<{ entries: ReflogEntry[]; dependencies: Dependencies }>(16);
/** By the local branch's cached reflog, so that any change of that invalidates the result. */
const resetCache = new WeakMap<ReflogEntry[], { key: string; wasReset: boolean }>();

/** The reflog of a shared `ref`. All tasks of a base read the same one, so it is cached. */
export async function readSharedReflog(
  call: Call,
  { commonDir, refs }: Repository,
  ref: string,
): Promise<ReflogEntry[]> {
  const path = join(commonDir, 'logs', ref);
  const cached = reflogCache.get(path);
  if (cached?.dependencies.isUnchanged()) return cached.entries;
  const dependencies = new Dependencies();
  dependencies.trackStat(path);
  dependencies.trackText(join(commonDir, 'reftable/tables.list'));
  return reflogCache.set(path, { entries: await refs.readReflog(call, ref), dependencies }).entries;
}

export const listReflogCommits = (entries: ReflogEntry[]): string[] =>
  entries.flatMap(({ from, to }) => (from === null ? [to] : [from, to]));

/** Whether `local`, which is behind `upstream`, was once at a value of `upstream` that it now lacks. */
async function wasResetFromUpstream(
  call: Call,
  repository: Repository,
  local: BranchTip,
  upstream: BranchTip,
): Promise<boolean> {
  const localReflog = await readSharedReflog(call, repository, local.ref);
  const key = `${local.commit} ${upstream.commit}`;
  const cached = resetCache.get(localReflog);
  if (cached?.key === key) return cached.wasReset;
  const upstreamReflog = await readSharedReflog(call, repository, upstream.ref);
  const formerValues = new Set(listReflogCommits(localReflog)).intersection(
    new Set([upstream.commit, ...listReflogCommits(upstreamReflog)]),
  );
  formerValues.delete(local.commit);
  const missing =
    formerValues.size > 0 ? await repository.history.listCommits(call, [upstream.commit], [local.commit]) : [];
  const wasReset = !formerValues.isDisjointFrom(new Set(missing));
  resetCache.set(localReflog, { key, wasReset });
  return wasReset;
}

/** The existing branches that `name` may stand for, the local one first. */
async function readBranches(call: Call, { config, refs }: Repository, name: string): Promise<BranchTip[]> {
  const names = listCandidateBranches(config, name);
  const commits = names.length > 0 ? await refs.readRefs(call, names) : [];
  return names.flatMap((ref, index) => (commits[index] ? { ref, commit: commits[index] } : []));
}

/**
 * The tip is the upstream while the local branch is behind it, unless the local branch was reset from there.
 * Otherwise it is the local branch. Only if `name` is no branch is it read as a tag or another revision.
 */
export async function resolveBase(call: Call, repository: Repository, name: string): Promise<ResolvedBase> {
  const { config, refs, history } = repository;
  let branches = await readBranches(call, repository, name);
  const target =
    branches[0]?.ref === BRANCH_PREFIX + name ? await refs.resolveSymbolicRef(call, branches[0].ref) : null;
  const branchName = target?.startsWith(BRANCH_PREFIX) ? toShortBranchName(target) : name;
  if (branchName !== name) branches = await readBranches(call, repository, branchName);
  const [first] = branches;
  if (!first) {
    const tip = (await history.resolveCommit(call, name)) ?? undefined;
    return { name, tip, isDiverged: false, commits: tip ? [tip] : [] };
  }
  const base = {
    name,
    tip: first.commit,
    isDiverged: false,
    commits: [...new Set(branches.map(({ commit }) => commit))],
  };
  if (first.ref !== BRANCH_PREFIX + branchName) return { ...base, upstream: first };

  const local = first;
  const upstreamRefs = branches.length > 1 ? listUpstreamRefs(config, branchName) : [];
  const [upstream] = upstreamRefs.flatMap((ref) => branches.filter((branch) => branch.ref === ref));
  if (!upstream || upstream.commit === local.commit) return { ...base, local, upstream };
  try {
    if (await isAncestor(call, history, upstream.commit, local.commit)) return { ...base, local, upstream };
  } catch (error) {
    // git ignores a ref whose object is missing.
    if ((await history.resolveCommit(call, upstream.commit)) === null) return { ...base, local };
    throw error;
  }
  const isBehind =
    (await isAncestor(call, history, local.commit, upstream.commit)) &&
    !(await wasResetFromUpstream(call, repository, local, upstream));
  return { ...base, local, upstream, tip: isBehind ? upstream.commit : local.commit, isDiverged: !isBehind };
}
