// Polling reads the same few refs each time. A stat of their files is faster than reading them again, and far faster
// than a process.
import type { Call } from '../../util/call.js';
import { Dependencies } from '../../platform/dependencies.js';
import { lstatIfExists } from '../../platform/files.js';
import { LruCache } from '../../util/lru-cache.js';
import type { Location } from '../../git/location.js';
import { isSharedRefName } from '../../git/ref-names.js';
import { MAX_SYMBOLIC_REF_DEPTH, parseSymbolicTarget } from '../../git/ref-text.js';
import type { Head, RefStore } from '../../repository/ref-store.js';

const MAX_CACHED_RESULTS = 32;

export class CachingRefStore implements Partial<RefStore> {
  readonly #results = new LruCache<{ result: unknown; dependencies: Dependencies }>(MAX_CACHED_RESULTS);

  constructor(
    private readonly store: RefStore,
    private readonly location: Location,
    private readonly isReftable: boolean,
  ) {}

  readHead(call: Call): Promise<Head> {
    return this.#getOrCompute(['HEAD'], () => this.store.readHead(call));
  }

  readRefs(call: Call, refs: readonly string[]): Promise<(string | null)[]> {
    return this.#getOrCompute(refs, () => this.store.readRefs(call, refs));
  }

  resolveSymbolicRef(call: Call, ref: string): Promise<string | null> {
    return this.#getOrCompute([ref], () => this.store.resolveSymbolicRef(call, ref), `target:${ref}`);
  }

  #trackRefFile(dependencies: Dependencies, ref: string, depth = 0): void {
    const path = `${ref === 'HEAD' ? this.location.gitDir : this.location.commonDir}/${ref}`;
    if (lstatIfExists(path)?.isSymbolicLink()) dependencies.markUncacheable();
    const target = parseSymbolicTarget(dependencies.trackText(path));
    if (target === undefined) return;
    if (depth < MAX_SYMBOLIC_REF_DEPTH && isSharedRefName(target)) this.#trackRefFile(dependencies, target, depth + 1);
    else dependencies.markUncacheable();
  }

  #trackRefs(refs: readonly string[]): Dependencies {
    const { gitDir, commonDir } = this.location;
    const dependencies = new Dependencies();
    if (this.isReftable) {
      for (const directory of new Set([gitDir, commonDir])) dependencies.trackText(`${directory}/reftable/tables.list`);
    } else {
      // Loose refs first: git packs a ref before it deletes the loose one.
      for (const ref of refs) this.#trackRefFile(dependencies, ref);
      dependencies.trackStat(`${commonDir}/packed-refs`);
    }
    return dependencies;
  }

  async #getOrCompute<T>(refs: readonly string[], compute: () => Promise<T>, key = refs.join(' ')): Promise<T> {
    const cached = this.#results.get(key);
    if (cached?.dependencies.isUnchanged()) return cached.result as T;
    const dependencies = this.#trackRefs(refs);
    const result = await compute();
    // If a ref moved during the query and later moved back, a stale result would appear valid.
    if (dependencies.isUnchanged()) this.#results.set(key, { result, dependencies });
    return result;
  }
}
