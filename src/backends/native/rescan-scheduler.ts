// The periodic full scans of all watched trees, which find the changes that caused no event. A scan without changes
// wakes no watch, so an idle tree costs little more than its stats.
import { runCall, withAbortListener } from '../../util/call.js';
import { Dependencies } from '../../platform/dependencies.js';
import { runJob } from './addon.js';
import type { WatchedRoots } from './watched-roots.js';
import type { Handle } from './types.js';

export interface RescannedTree {
  handle: Handle;
  closed: boolean;
  /** A value of `performance.now()`. */
  scannedInFullAt: number;
  /** The highest change generation that a scan has returned. */
  changeGeneration: number;
}

/** The state that a watch last read. */
export interface WatchSnapshot {
  root: string;
  tree: RescannedTree;
  changeGeneration: number;
  /** Its other inputs, such as the user's config. */
  dependencies: Dependencies[];
}

interface Waiter extends WatchSnapshot {
  /** The `performance.now()` at which the snapshot was last verified. */
  verifiedAt: number;
  wakeWatch(): void;
}

/** Each round scans the trees that would be overdue by the next. */
const ROUNDS_PER_INTERVAL = 60;
/** A larger batch would block the event loop for longer, and delay its results until all of it is scanned. */
const FILES_PER_BATCH = 25_000;

export class RescanScheduler {
  readonly #waiters = new Set<Waiter>();
  #timer: NodeJS.Timeout | undefined;
  #isInRound = false;

  constructor(private readonly roots: WatchedRoots) {}

  /** Resolves when `snapshot` may be outdated, or `signal` aborts. */
  waitUntilOutdated(snapshot: WatchSnapshot, signal: AbortSignal | undefined): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const wakeWatch = (): void => {
      this.#waiters.delete(waiter);
      this.#scheduleRound();
      resolve();
    };
    const waiter = { ...snapshot, verifiedAt: snapshot.tree.scannedInFullAt, wakeWatch };
    this.#waiters.add(waiter);
    this.#scheduleRound();
    return withAbortListener(signal, wakeWatch, promise);
  }

  #getRoundInterval(): number {
    return this.roots.getFullScanInterval() / ROUNDS_PER_INTERVAL;
  }

  #isDue(lastTime: number, now: number): boolean {
    return lastTime + this.roots.getFullScanInterval() <= now + this.#getRoundInterval();
  }

  #scheduleRound(): void {
    if (this.#waiters.size === 0) {
      clearTimeout(this.#timer);
      this.#timer = undefined;
    } else if (!this.#isInRound) this.#timer ??= setTimeout(() => void this.#runRound(), this.#getRoundInterval());
  }

  async #runRound(): Promise<void> {
    this.#timer = undefined;
    this.#isInRound = true;
    const now = performance.now();
    let batch: Waiter[] = [];
    let fileCount = 0;
    for (const waiter of [...this.#waiters].filter(({ verifiedAt }) => this.#isDue(verifiedAt, now))) {
      batch.push(waiter);
      fileCount += this.roots.getWeight(waiter.root);
      if (fileCount < FILES_PER_BATCH) continue;
      await this.#checkBatch(batch);
      [batch, fileCount] = [[], 0];
    }
    await this.#checkBatch(batch);
    this.#isInRound = false;
    this.#scheduleRound();
  }

  async #checkBatch(batch: Waiter[]): Promise<void> {
    const waiters = batch.filter((waiter) => this.#waiters.has(waiter));
    const now = performance.now();
    // Another call may have scanned a tree since.
    await scanInFull(waiters.filter(({ tree }) => !tree.closed && this.#isDue(tree.scannedInFullAt, now)));
    Dependencies.withSharedStats(() => {
      for (const waiter of waiters) {
        waiter.verifiedAt = waiter.tree.scannedInFullAt;
        if (!isUpToDate(waiter)) waiter.wakeWatch();
      }
    });
  }
}

/** If a scan fails, the tree counts as never fully scanned. Its watch then scans itself, and gets the error. */
async function scanInFull(snapshots: WatchSnapshot[]): Promise<void> {
  const [first] = snapshots;
  if (!first) return;
  const trees = [...new Set(snapshots.map(({ tree }) => tree))];
  const startedAt = performance.now();
  const reply = await runCall('watch.scan', first.root, undefined, (call) =>
    runJob(call, (addon) => addon.rescanWorktrees({ handles: trees.map(({ handle }) => handle) })),
  ).catch(() => undefined);
  for (const [i, tree] of trees.entries()) {
    const changeGeneration = reply?.changeGenerations[i] ?? -1;
    tree.scannedInFullAt = changeGeneration < 0 ? -Infinity : startedAt;
    tree.changeGeneration = Math.max(tree.changeGeneration, changeGeneration);
  }
}

function isUpToDate({ tree, changeGeneration, dependencies }: WatchSnapshot): boolean {
  if (tree.closed || tree.scannedInFullAt === -Infinity || tree.changeGeneration > changeGeneration) return false;
  try {
    return dependencies.every((each) => each.isUnchanged());
  } catch {
    // The watch gets the same error, and reports it.
    return false;
  }
}
