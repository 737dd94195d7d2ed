import { setImmediate as yieldToEventLoop } from 'node:timers/promises';

const ITEMS_PER_YIELD = 256;
/** Enough scans to keep the cores busy, and few enough to bound memory and processes. */
export const MAX_CONCURRENT_TASKS = 8;

/**
 * Like `Promise.all` over `map`, with at most `concurrency` callbacks running. After a failure it starts no more, and
 * waits for the running ones before it rejects, so that the caller can clean up. p-map cannot do both, and
 * p-limit blocks the event loop for 250 ms while it queues 50,000 items.
 */
export async function mapConcurrently<Item, Result>(
  items: readonly Item[],
  concurrency: number,
  callback: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const failures: unknown[] = [];
  const remaining = items.entries();
  async function runWorker(): Promise<void> {
    try {
      for (const [i, item] of remaining) if (failures.length === 0) results[i] = await callback(item);
    } catch (error) {
      failures.push(error);
    }
  }
  await Promise.all(Array.from({ length: Math.min(concurrency, items.length) }, runWorker));
  if (failures.length > 0) throw failures[0];
  return results;
}

/** Unlike `Promise.all`, it rejects only once all have settled, so that the caller can clean up. */
export async function waitForAll(promises: Promise<unknown>[]): Promise<void> {
  for (const result of await Promise.allSettled(promises)) if (result.status === 'rejected') throw result.reason;
}

/** Yields to the event loop regularly. */
export async function forEachYielding<T>(items: Iterable<T>, visitItem: (item: T) => void): Promise<void> {
  let count = 0;
  for (const item of items) {
    if (++count % ITEMS_PER_YIELD === 0) await yieldToEventLoop();
    visitItem(item);
  }
}
