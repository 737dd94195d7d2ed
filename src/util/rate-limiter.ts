// Not p-queue, which would add 6% to the instructions that loading the library executes.

/** Grants slots one at a time, in FIFO order, `intervalMs` apart. */
export class RateLimiter {
  readonly #waiters = new Set<() => void>();
  #isThrottled = false;

  constructor(private readonly intervalMs: number) {}

  /** An abort removes the waiter from the queue, and rejects. */
  acquireSlot(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const cancelWait = (): void => {
        this.#waiters.delete(resolve);
        reject(signal.reason as Error);
      };
      signal.addEventListener('abort', cancelWait, { once: true });
      this.#waiters.add(resolve);
      if (!this.#isThrottled) this.#grantNextSlot();
    });
  }

  #grantNextSlot(): void {
    const [first] = this.#waiters;
    this.#isThrottled = first !== undefined;
    if (!first) return;
    this.#waiters.delete(first);
    first();
    setTimeout(() => this.#grantNextSlot(), this.intervalMs);
  }
}
