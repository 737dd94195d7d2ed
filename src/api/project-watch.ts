// Watches all of a project's tasks, including their creation and removal.
import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { mapConcurrently } from '../util/concurrency.js';
import { Dependencies } from '../platform/dependencies.js';
import { getErrorMessage } from '../util/errors.js';
import { createWatch, type Watch } from '../operations/watch/watch.js';
import { getRecordsDirectory } from '../storage/record.js';
import { runOperation } from './run.js';
import type { ProjectAccess, Task } from './task.js';
import type { WatchEvent } from './worktree.js';

export type ProjectEvent = { id: string; removed: true } | ({ id: string } & WatchEvent);

/** How often, at most, two directories are checked for created or removed tasks. */
const LISTING_INTERVAL_MS = 100;
/** The maximum of the exponential backoff for a task that cannot be watched. */
const MAX_RETRY_DELAY_MS = 2000;
/** Opening a watch scans the whole task. */
const MAX_CONCURRENT_OPENS = 4;

interface WatchedTask {
  task: Task;
  watch?: Watch<WatchEvent>;
  failures: number;
  retryAt: number;
  /** Whether an event for it has been emitted. */
  wasEmitted: boolean;
}

class ProjectWatch {
  readonly #closed = new AbortController();
  readonly #watchedTasks = new Map<string, WatchedTask>();
  readonly #unwatched = new Set<WatchedTask>();
  /** The latest event of each task, so that a slow consumer costs no more memory than a fast one. */
  readonly #pendingEvents = new Map<string, ProjectEvent>();
  readonly #emitter = new EventEmitter().setMaxListeners(0);
  #listing: Dependencies | undefined;
  /** Whether the kernel will report a created or removed task, has reported one, or cannot. */
  #notificationState: 'awaited' | 'notified' | 'none' = 'none';
  #failure: { error: unknown } | undefined;
  #running: Promise<void> = Promise.resolve();

  constructor(
    private readonly owner: ProjectAccess,
    private readonly listTasks: (signal: AbortSignal) => Promise<Task[]>,
    private readonly signal: AbortSignal | undefined,
  ) {}

  readonly close = async (): Promise<void> => {
    this.signal?.removeEventListener('abort', this.#onAbort);
    this.#closed.abort();
    this.#emitter.emit('event');
    await this.#running;
    await Promise.all([...this.#watchedTasks.values()].map(async ({ watch }) => watch?.close()));
  };

  readonly #onAbort = (): void => void this.close();

  async startWatching(): Promise<void> {
    this.signal?.throwIfAborted();
    this.signal?.addEventListener('abort', this.#onAbort);
    try {
      await this.#refreshTasks();
    } catch (error) {
      await this.close();
      throw error;
    }
    this.#running = this.#runLoop();
  }

  async *iterateEvents(): AsyncGenerator<ProjectEvent> {
    try {
      while (!this.#closed.signal.aborted) {
        const [event] = this.#pendingEvents.values();
        if (event) {
          this.#pendingEvents.delete(event.id);
          yield event;
        } else if (this.#failure) throw this.#failure.error;
        else await once(this.#emitter, 'event');
      }
    } finally {
      await this.close();
    }
  }

  #emitEvent(event: ProjectEvent): void {
    this.#pendingEvents.set(event.id, event);
    this.#emitter.emit('event');
  }

  async #runLoop(): Promise<void> {
    const { signal } = this.#closed;
    try {
      for (;;) {
        const due = [...this.#unwatched].filter(({ retryAt }) => retryAt <= performance.now());
        await mapConcurrently(
          due,
          MAX_CONCURRENT_OPENS,
          async (watched) => signal.aborted || this.#startWatch(watched),
        );
        const isIdle = this.#notificationState === 'awaited' && this.#unwatched.size === 0;
        await Promise.all([
          sleep(LISTING_INTERVAL_MS, undefined, { signal }),
          isIdle && once(this.#emitter, 'work', { signal }),
        ]);
        if (this.#notificationState === 'notified' || !this.#listing?.isUnchanged()) await this.#refreshTasks();
      }
    } catch (error) {
      this.#failure = { error };
      this.#emitter.emit('event');
    }
  }

  /** Resolves once the watch is installed. */
  #watchDirectories(directories: string[]): Promise<void> {
    return runOperation('project.watch', 'read', this.owner.getTarget(), this.#closed, ({ workTree }, call) => {
      const allFiles = directories.map((directory) => `${directory}/`);
      const change = workTree.waitForSharedChange(call, allFiles).catch(() => false);
      this.#notificationState = 'awaited';
      void change.then((hasChanged) => {
        this.#notificationState = hasChanged ? 'notified' : 'none';
        this.#emitter.emit('work');
      });
      return Promise.resolve();
    });
  }

  async #refreshTasks(): Promise<void> {
    const { commonDir } = this.owner;
    const directories = [getRecordsDirectory(commonDir), join(commonDir, 'worktrees')];
    if (this.#notificationState !== 'awaited') await this.#watchDirectories(directories);
    this.#listing = new Dependencies();
    for (const directory of directories) this.#listing.trackStat(directory);
    // Of two tasks with one id, the first is the one that the id stands for.
    const tasks = new Map((await this.listTasks(this.#closed.signal)).reverse().map((task) => [task.id, task]));
    for (const [id, watched] of this.#watchedTasks) {
      const task = tasks.get(id);
      if (task?.path === watched.task.path) continue;
      this.#watchedTasks.delete(id);
      this.#unwatched.delete(watched);
      await watched.watch?.close();
      if (!task && watched.wasEmitted) this.#emitEvent({ id, removed: true });
    }
    for (const [id, task] of [...tasks].reverse()) {
      if (this.#watchedTasks.has(id)) continue;
      const watched = { task, failures: 0, retryAt: 0, wasEmitted: false };
      this.#watchedTasks.set(id, watched);
      this.#unwatched.add(watched);
    }
  }

  async #startWatch(watched: WatchedTask): Promise<void> {
    this.#unwatched.delete(watched);
    try {
      watched.watch = await watched.task.watch();
      void this.#forwardEvents(watched, watched.watch);
    } catch (error) {
      this.#retryLater(watched, error);
    }
  }

  async #forwardEvents(watched: WatchedTask, watch: Watch<WatchEvent>): Promise<void> {
    try {
      for await (const event of watch) {
        if (this.#watchedTasks.get(watched.task.id) !== watched) return;
        Object.assign(watched, { failures: 0, wasEmitted: true });
        this.#emitEvent({ id: watched.task.id, ...event });
      }
    } catch (error) {
      this.#retryLater(watched, error);
    }
  }

  /** A task that is being created or removed fails for a while, so only one that keeps failing gets a warning. */
  #retryLater(watched: WatchedTask, error: unknown): void {
    const { id } = watched.task;
    if (this.#watchedTasks.get(id) !== watched) return;
    const delayMs = LISTING_INTERVAL_MS * 2 ** (watched.failures++ / 2);
    const hasReachedMaxDelay = delayMs >= MAX_RETRY_DELAY_MS && delayMs / Math.SQRT2 < MAX_RETRY_DELAY_MS;
    if (hasReachedMaxDelay)
      this.owner.getTarget(id).settings.onWarning(`cannot watch ${id}: ${getErrorMessage(error)}`, 'not_watched');
    watched.retryAt = performance.now() + Math.min(delayMs, MAX_RETRY_DELAY_MS);
    this.#unwatched.add(watched);
    this.#emitter.emit('work');
  }
}

export async function watchProject(...args: ConstructorParameters<typeof ProjectWatch>): Promise<Watch<ProjectEvent>> {
  const watch = new ProjectWatch(...args);
  await watch.startWatching();
  return createWatch(() => watch.iterateEvents(), watch.close);
}
