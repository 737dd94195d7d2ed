/**
 * A map that evicts its least recently used entries. Pinned entries stay, and do not count against `capacity`; the
 * lru-cache package has no pinning, and would add 8% to the instructions that loading the library executes.
 */
export class LruCache<Value> {
  readonly #entries = new Map<string, Value>();
  /** Entries that were pinned when they were due for eviction. A separate map, so that later evictions skip them. */
  readonly #pinned = new Map<string, Value>();

  constructor(
    private readonly capacity: number,
    private readonly onEvict: (value: Value) => void = () => {},
    private readonly isPinned: (value: Value, key: string) => boolean = () => false,
  ) {}

  get(key: string): Value | undefined {
    const value = this.#entries.get(key);
    if (!this.#entries.delete(key)) return this.#pinned.get(key);
    this.#entries.set(key, value as Value);
    return value;
  }

  set(key: string, value: Value): Value {
    this.delete(key);
    this.#entries.set(key, value);
    this.evictWhile(() => this.#entries.size > this.capacity);
    // Unpinning is not signalled, so each insertion checks one pinned entry.
    const [oldestPinned] = this.#pinned;
    if (oldestPinned) this.#evictUnlessPinned(...oldestPinned);
    return value;
  }

  delete(key: string): void {
    for (const map of [this.#entries, this.#pinned]) {
      const value = map.get(key);
      if (map.delete(key)) this.onEvict(value as Value);
    }
  }

  /** Removes an entry without calling `onEvict`. */
  detach(key: string): void {
    for (const map of [this.#entries, this.#pinned]) map.delete(key);
  }

  evictWhile(condition: () => boolean): void {
    for (const [key, value] of this.#entries) {
      if (!condition()) return;
      this.#evictUnlessPinned(key, value);
    }
  }

  /** Evicts the pinned entries too. */
  clear(): void {
    for (const key of [...this.#entries.keys(), ...this.#pinned.keys()]) this.delete(key);
  }

  #evictUnlessPinned(key: string, value: Value): void {
    if (!this.isPinned(value, key)) return this.delete(key);
    this.#entries.delete(key);
    this.#pinned.delete(key);
    this.#pinned.set(key, value);
  }
}

const globalCaches: { clear(): void }[] = [];

/** A module-level cache. It is registered for the life of the thread, so that `clearGlobalCaches` clears it. */
export class GlobalCache<Value> extends LruCache<Value> {
  constructor(...args: ConstructorParameters<typeof LruCache<Value>>) {
    super(...args);
    globalCaches.push(this);
  }
}

export const clearGlobalCaches = (): void => globalCaches.forEach((cache) => cache.clear());
