// Maintains a row for each task of a repository, as tasks are created, changed and removed.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { type Inspection, type Task, type Watch, type WatchEvent } from '../index.js';
import type { Context } from './context.js';
import { openWithBase, readTaskRow, type TaskRow } from './task-table.js';

export type TaskEvent = ({ event: 'task' } & TaskRow) | { event: 'removed'; runId: string };

/** The interval at which tasks are listed, and the disk usage of changed tasks is measured. */
const LISTING_INTERVAL_MS = 1000;

/** The maximum fraction of time that an idle board spends measuring disk usage. */
const MAX_SIZING_TIME_FRACTION = 0.02;

interface WatchedTask {
  /** The base and the inspection from which `row` was computed. */
  inputs: unknown;
  row: TaskRow;
  watch?: Watch<WatchEvent>;
  /** Whether its size may be out of date. */
  hasChanged: boolean;
  /** When the disk usage is next measured regardless, since a watch emits no event for an ignored file. */
  sizeDueAt: number;
}

export class TaskBoard {
  readonly #tasks = new Map<string, WatchedTask>();

  constructor(
    private readonly context: Context,
    private readonly base: string | undefined,
    private readonly onEvent: (event: TaskEvent) => void,
  ) {}

  get rows(): TaskRow[] {
    return [...this.#tasks.values()].map(({ row }) => row).sort((a, b) => (a.runId < b.runId ? -1 : 1));
  }

  /** Runs until the context's signal aborts. Calls `onListed` after each listing of the tasks. */
  async showTasks(onListed: () => void): Promise<void> {
    const { signal } = this.context;
    const project = await this.context.getProject();
    try {
      for (;;) {
        await this.#syncTasks(await project.tasks({ signal }));
        onListed();
        await sleep(LISTING_INTERVAL_MS, undefined, { signal });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      for (const { watch } of this.#tasks.values()) await watch?.close();
    }
  }

  async #syncTasks(listed: Task[]): Promise<void> {
    const ids = new Set(listed.map(({ id }) => id));
    for (const [runId, { watch }] of this.#tasks) {
      if (ids.has(runId)) continue;
      this.#tasks.delete(runId);
      await watch?.close();
      this.onEvent({ event: 'removed', runId });
    }
    for (const task of listed) {
      const [existing, inspection] = [this.#tasks.get(task.id), await task.inspect({ signal: this.context.signal })];
      const needsWatch = ['ready', 'unlinked'].includes(inspection.state) && !existing?.watch;
      if (
        !existing ||
        existing.hasChanged ||
        needsWatch ||
        !isDeepStrictEqual([task.base, inspection], existing.inputs)
      )
        await this.#refreshRow(task, inspection, existing);
      else if (performance.now() >= existing.sizeDueAt) await this.#refreshSize(task, existing, listed.length);
    }
  }

  async #refreshSize(task: Task, watched: WatchedTask, taskCount: number): Promise<void> {
    const started = performance.now();
    const sizeBytes = await task.sizeBytes({ signal: this.context.signal }).catch(() => null);
    this.context.signal.throwIfAborted();
    watched.sizeDueAt = started + ((performance.now() - started) * taskCount) / MAX_SIZING_TIME_FRACTION;
    this.#emitRow(watched, { ...watched.row, sizeBytes });
  }

  async #refreshRow(task: Task, inspection: Inspection, existing: WatchedTask | undefined): Promise<void> {
    if (existing) existing.hasChanged = false;
    const row = await readTaskRow(this.context, task, inspection, this.base);
    this.context.signal.throwIfAborted();
    const watched: WatchedTask = existing ?? { inputs: undefined, row, hasChanged: false, sizeDueAt: 0 };
    const isSameBase = row.base === watched.row.base;
    watched.inputs = [task.base, inspection];
    this.#tasks.set(row.runId, watched);
    // If the watch has emitted an event in the meantime, its counts are newer.
    this.#emitRow(watched, watched.hasChanged && isSameBase ? { ...row, stat: watched.row.stat } : row, !existing);
    if (watched.watch && isSameBase) return;
    await watched.watch?.close();
    if (row.stat)
      watched.watch = await openWithBase(this.context, task, this.base)
        .then((worktree) => worktree.watch())
        .catch(() => undefined);
    if (watched.watch) void this.#consumeEvents(watched, watched.watch);
  }

  async #consumeEvents(task: WatchedTask, watch: Watch<WatchEvent>): Promise<void> {
    try {
      for await (const { stat } of watch) {
        task.hasChanged = true;
        this.#emitRow(task, { ...task.row, stat });
      }
    } catch {
      // The next listing detects the removal, or stores the error in the row.
    }
    if (task.watch === watch) task.watch = undefined;
  }

  #emitRow(task: WatchedTask, row: TaskRow, isNew = false): void {
    if (!isNew && isDeepStrictEqual(row, task.row)) return;
    task.row = row;
    this.onEvent({ event: 'task', ...row });
  }
}
