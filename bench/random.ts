/** A seeded 32-bit linear congruential generator. Results derive from the high bits of the state. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x9e3779b1) >>> 0;
  }

  nextFraction(): number {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return this.#state / 2 ** 32;
  }

  nextIntegerBelow(limit: number): number {
    return Math.floor(this.nextFraction() * limit);
  }

  nextBoolean(probability: number): boolean {
    return this.nextFraction() < probability;
  }

  pickItem<T>(items: readonly T[]): T {
    return items[this.nextIntegerBelow(items.length)] as T;
  }

  /** Returns up to `count` distinct items. */
  sampleItems<T>(items: readonly T[], count: number): T[] {
    const keyed = items.map((item) => ({ item, key: this.nextFraction() }));
    return keyed
      .sort((a, b) => a.key - b.key)
      .slice(0, count)
      .map(({ item }) => item);
  }
}
