// Resolves the name of a base.
import type { Call } from '../../util/call.js';
import { requireArgument, TaskdiffError } from '../../util/errors.js';
import { LruCache } from '../../util/lru-cache.js';
import { Config } from '../../git/config.js';
import { BRANCH_PREFIX, isSharedRefName } from '../../git/ref-names.js';
import { findTrackingRef } from '../../git/refspecs.js';
import type { Repository } from '../../repository/repository.js';

const REMOTES = 'refs/remotes/';

/** Rejects a `ref` that git would read as an option, or truncate. */
export function requireSafeRef(ref: unknown): asserts ref is string {
  requireArgument(typeof ref === 'string', 'the base ref must be a string');
  requireArgument(ref !== '' && !ref.startsWith('-'), 'refusing option-like base ref');
  requireArgument(!ref.includes('\0'), 'the base ref must not contain a NUL character');
  requireArgument(ref.isWellFormed(), `the base ref ${JSON.stringify(ref)} contains a lone surrogate`);
}

export const createUnknownBaseError = (name: string): TaskdiffError =>
  new TaskdiffError('not_found', `unknown base ref: ${name}`);

const listRemotes = (config: Config): string[] => [
  ...new Set(['origin', ...config.listSubsections('remote', 'url', 'fetch')]),
];

/** Where the remote's refspecs put the branch that `branch` tracks. */
function findUpstreamRefs(config: Config, branch: string): string[] {
  const [remote, merge] = ['remote', 'merge'].map((key) => config.getString(`branch.${branch}.${key}`));
  if (!remote || !merge) return [];
  if (remote === '.') return [merge];
  return [findTrackingRef(config, remote, merge) ?? []].flat();
}

/** The refs that may be the upstream of the local `branch`: the configured one, then origin's. */
export const listUpstreamRefs = (config: Config, branch: string): string[] => [
  ...findUpstreamRefs(config, branch),
  `${REMOTES}origin/${branch}`,
];

const MAX_CACHED_NAMES = 8;
const candidateCaches = new WeakMap<Config, LruCache<string[]>>();

/** The branches that the name may mean: the local one, its upstream, and each remote's. */
export function listCandidateBranches(config: Config, name: string): string[] {
  const cache = candidateCaches.get(config) ?? new LruCache<string[]>(MAX_CACHED_NAMES);
  const cached = cache.get(name);
  if (cached) return cached;
  const remoteNames = [
    ...(name.includes('/') ? [name] : []),
    ...listRemotes(config).map((remote) => `${remote}/${name}`),
  ];
  const all = [BRANCH_PREFIX + name, ...findUpstreamRefs(config, name), ...remoteNames.map((short) => REMOTES + short)];
  const isName = isSharedRefName(name) && !/^[\da-f]{40}([\da-f]{24})?$/.test(name);
  const refs = isName ? [...new Set(all)].filter(isSharedRefName) : [];
  candidateCaches.set(config, cache);
  return cache.set(name, refs);
}

/** The tips of those branches, the local one first. Only without any is the name a tag or another revision. */
export async function listBaseCommits(
  call: Call,
  { config, refs, history }: Repository,
  name: string,
): Promise<string[]> {
  const branches = listCandidateBranches(config, name);
  const ids = branches.length > 0 ? [...(await refs.readRefs(call, branches))] : [];
  if (!ids.some((id) => id !== null)) ids.push(await history.resolveCommit(call, name));
  return [...new Set(ids)].filter((id) => id !== null);
}

/** The default base of a working tree that is not a task: a remote's default branch, else HEAD. */
export async function findDefaultBase(call: Call, { config, refs }: Repository): Promise<string> {
  for (const remote of listRemotes(config)) {
    const target = await refs.resolveSymbolicRef(call, `${REMOTES}${remote}/HEAD`);
    if (target?.startsWith(REMOTES) && (await refs.readRefs(call, [target]))[0]) return target.slice(REMOTES.length);
  }
  return 'HEAD';
}
