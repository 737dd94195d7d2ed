import { setTimeout as sleep } from 'node:timers/promises';
import { type Abortable, type Call, runCall } from '../../util/call.js';
import { Dependencies } from '../../platform/dependencies.js';
import type { Repository } from '../../repository/repository.js';
import { type DiffBase, type DiffBaseOptions, findDiffBase } from '../diff/diff-base.js';
import { requireSafeRef } from '../project/base-names.js';
import { RateLimiter } from '../../util/rate-limiter.js';
import { listWatchedPaths } from './watched-paths.js';

/** Yields the current state, and then the latest after each change. Leaving the loop closes the watch. */
export interface Watch<Event> extends AsyncIterable<Event>, AsyncDisposable {
  close(this: void): Promise<void>;
}

/** The worktree to watch, and how to compute its events. */
export interface WatchSubject<Event> extends DiffBaseOptions, Abortable {
  /** For tracing. */
  name: string;
  path: string;
  getBase(): string;
  open(call: Call): Promise<Repository>;
  /** An event is emitted if it, HEAD, the diff base or `alsoFollows` differs from its previous value. */
  measure(call: Call, repository: Repository, diffBase: DiffBase): Promise<{ event: Event; alsoFollows?: unknown }>;
  /** Converts `error` into the error that the iterator throws. */
  mapError?(error: unknown): unknown;
}

export const createWatch = <Event>(events: () => AsyncIterator<Event>, close: () => Promise<void>): Watch<Event> => ({
  close,
  [Symbol.asyncDispose]: close,
  [Symbol.asyncIterator]: events,
});

/** Coalesces the writes of one edit. */
const DEBOUNCE_DELAY_MS = 10;
/** For changes that the kernel does not report. */
const POLL_INTERVAL_MS = 1000;
/** A ref or a file can be absent for a moment while git replaces it. */
const MAX_CONSECUTIVE_FAILURES = 3;

/**
 * A moved base or a timer can wake thousands of watches simultaneously. They acquire slots 2 ms apart, so that
 * a watch whose own files were edited never waits behind them.
 */
const rescanLimiter = new RateLimiter(2);

interface EventSnapshot<Event> {
  event: Event;
  /** An event is emitted when this changes. */
  key: string;
  /** Settles when the next scan is due. */
  waitUntilStale: () => Promise<unknown>;
}

class Watcher<Event> {
  readonly #closed = new AbortController();
  /** Each cancels the listeners of one snapshot. */
  readonly #controllers = new Set<AbortController>();
  #release: (() => Promise<void>) | undefined;

  constructor(private readonly subject: WatchSubject<Event>) {}

  readonly close = async (): Promise<void> => {
    this.subject.signal?.removeEventListener('abort', this.#onAbort);
    this.#closed.abort();
    for (const controller of this.#controllers) controller.abort();
    await this.#release?.();
  };

  readonly #onAbort = (): void => void this.close();

  /** Scans once, which validates the input and registers the kernel watches. */
  async startWatching(): Promise<void> {
    const { subject } = this;
    try {
      await runCall(subject.name, subject.path, subject, async (call) => {
        requireSafeRef(subject.getBase());
        const repository = await subject.open(call);
        call.signal?.throwIfAborted();
        this.#release = await repository.workTree.watch(call);
        await subject.measure(call, repository, await findDiffBase(call, repository, subject.getBase(), subject));
      });
      this.subject.signal?.throwIfAborted();
    } catch (error) {
      await this.close();
      throw error;
    }
    this.subject.signal?.addEventListener('abort', this.#onAbort);
  }

  async *iterateEvents(): AsyncGenerator<Event> {
    const { subject } = this;
    let lastKey: string | undefined;
    let failureCount = 0;
    try {
      while (!this.#closed.signal.aborted) {
        const controller = new AbortController();
        this.#controllers.add(controller);
        try {
          const snapshot = await runCall(subject.name, subject.path, controller, (call) =>
            this.#takeSnapshot(call, controller.signal),
          );
          failureCount = 0;
          if (snapshot.key !== lastKey) yield snapshot.event;
          lastKey = snapshot.key;
          await snapshot.waitUntilStale();
        } catch (error) {
          if (!this.#closed.signal.aborted && ++failureCount === MAX_CONSECUTIVE_FAILURES)
            throw subject.mapError?.(error) ?? error;
        } finally {
          this.#controllers.delete(controller);
          controller.abort();
        }
        await sleep(DEBOUNCE_DELAY_MS * (1 + 10 * failureCount));
      }
    } finally {
      await this.close();
    }
  }

  async #takeSnapshot(call: Call, signal: AbortSignal): Promise<EventSnapshot<Event>> {
    const { subject } = this;
    // The path may contain a symlink, whose change the kernel does not report.
    const pathDependencies = new Dependencies();
    pathDependencies.trackInode(subject.path);
    const repository = await subject.open(call);
    const { workTree, refs } = repository;
    const initialHead = await refs.readHead(call);
    const { directories, files } = listWatchedPaths(repository, initialHead.ref, subject.getBase());
    // The listeners start first, so that a change during the scan is not missed.
    const ownChange = workTree.waitForChange(call, directories).catch(() => false);
    const sharedChange = workTree.waitForSharedChange(call, files).catch(() => false);
    const head = await refs.readHead(call);
    const diffBase = await findDiffBase(call, repository, subject.getBase(), subject);
    const measured = await subject.measure(call, repository, diffBase);
    const key = JSON.stringify([measured, head, diffBase.commit]);

    const waitForChangeOrPoll = async (change: Promise<boolean>): Promise<unknown> =>
      (await change) || sleep(POLL_INTERVAL_MS, undefined, { signal });
    async function waitUntilStale(): Promise<void> {
      if (head.ref !== initialHead.ref) return;
      const unreportedChange = workTree.waitForUnreportedChange(call, [pathDependencies, repository.dependencies]);
      const deferrableChange = Promise.race([waitForChangeOrPoll(sharedChange), waitForChangeOrPoll(unreportedChange)]);
      await Promise.race([
        waitForChangeOrPoll(ownChange),
        deferrableChange.then(() => rescanLimiter.acquireSlot(signal)),
      ]);
    }
    return { event: measured.event, key, waitUntilStale };
  }
}

export async function openWatch<Event>(subject: WatchSubject<Event>): Promise<Watch<Event>> {
  const watcher = new Watcher(subject);
  await watcher.startWatching();
  return createWatch(() => watcher.iterateEvents(), watcher.close);
}
