// The changes between two commits are immutable, and all tasks of a base query the same few ranges.
import type { Call } from '../../util/call.js';
import { GlobalCache } from '../../util/lru-cache.js';
import type { Merger, CommitRange } from '../../repository/merger.js';
import { ChangeSet } from '../../repository/change-set.js';

const MAX_CACHED_RANGES = 4096;
/** Each path uses about 400 bytes. */
const MAX_CACHED_PATHS = 200_000;
const NO_CHANGES = new ChangeSet([]);

let pathCount = 0;
const changeSetCache = new GlobalCache<ChangeSet>(MAX_CACHED_RANGES, ({ paths }) => (pathCount -= paths.size));

const getCacheKey = ({ from, to }: CommitRange): string => from + to;

export class CachingMerger implements Partial<Merger> {
  constructor(private readonly merger: Merger) {}

  async listCommitted(call: Call, ranges: CommitRange[]): Promise<ChangeSet[]> {
    const cached = ranges.map((range) =>
      range.from === range.to ? NO_CHANGES : changeSetCache.get(getCacheKey(range)),
    );
    const missing = ranges.filter((_, i) => !cached[i]);
    const computed = missing.length > 0 ? await this.merger.listCommitted(call, missing) : [];
    for (const [i, changes] of computed.entries()) {
      changeSetCache.set(getCacheKey(missing[i] as CommitRange), changes);
      pathCount += changes.paths.size;
    }
    changeSetCache.evictWhile(() => pathCount > MAX_CACHED_PATHS);
    return cached.map((changes) => changes ?? (computed.shift() as ChangeSet));
  }
}
