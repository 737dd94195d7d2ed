// Polling repeats the same few queries. A result for object ids never changes, and a plain name needs only the refs, so
// most polls use neither nodegit's threads nor a process.
import type { Call } from '../../util/call.js';
import { LruCache } from '../../util/lru-cache.js';
import { BRANCH_PREFIX, listCandidateRefs, isPlainRefName } from '../../git/ref-names.js';
import type { RefStore } from '../../repository/ref-store.js';
import type { History } from '../../repository/history.js';

const MAX_CACHED_RESULTS = 256;

export class CachingHistory implements Partial<History> {
  readonly #results = new LruCache<{ result: unknown }>(MAX_CACHED_RESULTS);

  constructor(
    private readonly history: History,
    private readonly refs: RefStore,
  ) {}

  async resolveCommit(call: Call, revision: string): Promise<string | null> {
    if (revision === 'HEAD') return (await this.refs.readHead(call)).commit;
    // git also looks up an upper-case name in the worktree's git directory, and a gc may prune an id's object.
    if (!isPlainRefName(revision) || /^[A-Z_-]+$/.test(revision)) return this.history.resolveCommit(call, revision);
    const names = listCandidateRefs(revision);
    const ids = await this.refs.readRefs(call, names);
    const firstIndex = ids.findIndex((id) => id !== null);
    const id = ids[firstIndex] ?? null;
    // git allows only a commit on a branch. Any other ref may need peeling.
    if (id === null || names[firstIndex]?.startsWith(BRANCH_PREFIX)) return id;
    return this.#getOrCompute(id, () => this.history.resolveCommit(call, id));
  }

  async findMergeBases(call: Call, a: string, b: string): Promise<string[]> {
    return a === b ? [a] : this.#getOrCompute(`${a} ${b}`, () => this.history.findMergeBases(call, a, b));
  }

  countCommits(call: Call, commits: readonly string[], tips: readonly string[], maxCount?: number): Promise<number> {
    const computeCount = (): Promise<number> => this.history.countCommits(call, commits, tips, maxCount);
    return tips.length > 1
      ? computeCount()
      : this.#getOrCompute(`${commits.join()} ^${tips.join()} ${maxCount}`, computeCount);
  }

  async #getOrCompute<T>(key: string, compute: () => Promise<T>): Promise<T> {
    return (this.#results.get(key) ?? this.#results.set(key, { result: await compute() })).result as T;
  }
}
