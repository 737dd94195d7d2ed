// The addon's cached state, one entry per working tree, within one memory budget.
import { dirname } from 'node:path';
import { type Call, getObjectOverride, withoutSignal } from '../../util/call.js';
import { getConfiguration } from '../../util/configure.js';
import { UnsupportedError } from '../../util/fallback.js';
import type { Dependencies } from '../../platform/dependencies.js';
import { GlobalCache } from '../../util/lru-cache.js';
import type { UntrackedScope } from '../../repository/differ.js';
import type { NestedRepository } from '../../repository/work-tree.js';
import { awaitJob, requireAddon, runJob } from './addon.js';
import { RescanScheduler, type RescannedTree } from './rescan-scheduler.js';
import type { EngineSettings } from './settings.js';
import { WatchedRoots } from './watched-roots.js';
import type { Addon, CacheReply, Handle, Job, ScanReply, ScanRequest } from './types.js';

export type InspectNested = (
  call: Call,
  root: string,
  path: string,
  untrackedScope: UntrackedScope,
) => Promise<NestedRepository>;

interface CacheEntry extends RescannedTree {
  settingsText: string;
  bytes: number;
  nested: string[];
  /** Whether every change that could alter the tree's counts causes an event. */
  fullyWatched: boolean;
}

const MAX_CACHE_ENTRIES = 1024;
/** Each scan can find one more level of directories whose `.git` is not a repository. */
const MAX_SCANS = 16;

const watchedRoots = new WatchedRoots();
const rescanScheduler = new RescanScheduler(watchedRoots);
/** The change generation of each call's first scan under a watch. The call may have missed later changes. */
const generationByCall = new WeakMap<Call, number>();
let totalBytes = 0;
let closing = Promise.resolve();
const cacheEntries = new GlobalCache<CacheEntry>(MAX_CACHE_ENTRIES, closeEntry, (_, key) => isWatched(key));

function closeEntry(entry: CacheEntry): void {
  entry.closed = true;
  totalBytes -= entry.bytes;
  closing = Promise.all([closing, awaitJob(requireAddon().closeWorktree(entry.handle))]).then(() => {});
}

/** No cache may evict its entry for a watched root: the watch would wake, rebuild it, and evict another's. */
export const isWatched = (root: string): boolean => watchedRoots.hasRoot(root);

/** Resolves when the addon has freed every evicted entry. */
export const waitForClosedEntries = (): Promise<void> => closing;

export const evictWorktreeCaches = (root: string): void => cacheEntries.delete(root);

/** Pins the entry of `root`, and makes its scans add watches, until the returned function is called. */
export function retainWatch(root: string): () => Promise<void> {
  watchedRoots.addRoot(root);
  let isReleased = false;
  return async () => {
    if (!isReleased && watchedRoots.releaseRoot(root)) evictWorktreeCaches(root);
    isReleased = true;
    await closing;
  };
}

/** The bytes of cached state that the addon holds for this thread. */
export const residentBytes = (): number => totalBytes;

/** Runs jobs on one working tree's cache entry, which may be evicted and rebuilt between any two. */
export class WorktreeCache {
  readonly #key: string;
  readonly #settingsText: string;

  constructor(
    readonly settings: EngineSettings,
    private readonly inspectNested: InspectNested,
  ) {
    this.#key = settings.hermetic ? `${settings.root}\0${settings.objectsPath}` : settings.root;
    this.#settingsText = JSON.stringify(settings);
  }

  async runWithScan<Reply>(
    call: Call,
    start: (addon: Addon, handle: Handle, scan: ScanRequest) => Job<Reply & ScanReply>,
    untrackedScope: UntrackedScope = 'tracked',
    isWholeTree = true,
  ): Promise<Reply & ScanReply> {
    // The nested repositories of the last scan are most likely those of this one.
    let paths = isWholeTree ? this.#getEntry().nested : [];
    for (let scanCount = 0; scanCount < MAX_SCANS; scanCount++) {
      const nested: NestedRepository[] = [];
      for (const path of paths)
        nested.push(
          await this.inspectNested(call, this.settings.root, path, untrackedScope).catch((error: unknown) =>
            this.#resetNestedAndThrow(error),
          ),
        );
      const entry = this.#getEntry();
      const reply = await runJob(call, (addon) =>
        start(addon, this.#getJobHandle(call, entry), { nested, watch: watchedRoots.hasRoot(this.#key) }),
      ).catch((error: unknown) => {
        // The call may fall back to git, and then a directory may lack its watch.
        if (error instanceof UnsupportedError) entry.fullyWatched = false;
        throw error;
      });
      if (!reply.isPartial) this.#recordScan(call, entry, reply);
      paths = reply.nested;
      this.#updateSize(entry, reply.cacheBytes);
      if (reply.done) return reply;
    }
    throw new UnsupportedError(`each of ${MAX_SCANS} scans found more nested repositories`);
  }

  async runWithoutScan<Reply>(
    call: Call,
    start: (addon: Addon, handle: Handle) => Job<Reply & CacheReply>,
  ): Promise<Reply> {
    const entry = this.#getEntry();
    const reply = await runJob(call, (addon) => start(addon, this.#getJobHandle(call, entry)));
    this.#updateSize(entry, reply.cacheBytes);
    return reply;
  }

  /** Takes over the entry of `oldRoot`, if it has the same settings. */
  async adoptCache(call: Call, oldRoot: string): Promise<void> {
    const entry = cacheEntries.get(oldRoot);
    const { root, indexPath } = this.settings;
    const movedSettingsText =
      entry && JSON.stringify({ ...(JSON.parse(entry.settingsText) as object), root, indexPath });
    if (!entry || movedSettingsText !== this.#settingsText) return evictWorktreeCaches(oldRoot);
    cacheEntries.detach(oldRoot);
    cacheEntries.set(this.#key, Object.assign(entry, { settingsText: movedSettingsText }));
    await runJob(withoutSignal(call), (addon) => addon.moveWorktree(entry.handle, this.settings));
  }

  mayUseEvents(): boolean {
    return performance.now() < this.#getEntry().scannedInFullAt + watchedRoots.getFullScanInterval();
  }

  async waitForChange(call: Call, directories: string[]): Promise<boolean> {
    return (await runJob(call, (addon) => addon.watchWorktree(this.#getEntry().handle, { directories }))).hasChanged;
  }

  async waitForUnreportedChange(call: Call, dependencies: Dependencies[]): Promise<boolean> {
    const [tree, changeGeneration] = [cacheEntries.get(this.#key), generationByCall.get(call)];
    if (!tree?.fullyWatched || changeGeneration === undefined) return false;
    await rescanScheduler.waitUntilOutdated({ root: this.#key, tree, changeGeneration, dependencies }, call.signal);
    return true;
  }

  #recordScan(call: Call, entry: CacheEntry, reply: ScanReply): void {
    if (reply.fullyWatched && !generationByCall.has(call)) generationByCall.set(call, reply.changeGeneration);
    entry.changeGeneration = Math.max(entry.changeGeneration, reply.changeGeneration);
    if (reply.scannedInFull) entry.scannedInFullAt = performance.now();
    watchedRoots.setSize(this.#key, reply.trackedFiles ?? 0);
    entry.fullyWatched = reply.fullyWatched === true && reply.nested.length === 0;
    entry.nested = reply.nested;
  }

  #getJobHandle(call: Call, { handle }: CacheEntry): Handle {
    const snapshotObjectsPath = getObjectOverride(call, dirname(this.settings.objectsPath));
    return snapshotObjectsPath === undefined ? handle : { handle, snapshotObjectsPath };
  }

  #resetNestedAndThrow(error: unknown): never {
    this.#getEntry().nested = [];
    throw error;
  }

  #getEntry(): CacheEntry {
    const cached = cacheEntries.get(this.#key);
    if (cached?.settingsText === this.#settingsText) return cached;
    const handle = requireAddon().openWorktree(this.settings);
    return cacheEntries.set(this.#key, {
      handle,
      settingsText: this.#settingsText,
      bytes: 0,
      nested: [],
      closed: false,
      scannedInFullAt: -Infinity,
      changeGeneration: 0,
      fullyWatched: false,
    });
  }

  #updateSize(entry: CacheEntry, bytes: number): void {
    if (entry.closed) return;
    totalBytes += bytes - entry.bytes;
    entry.bytes = bytes;
    cacheEntries.evictWhile(() => totalBytes > getConfiguration().memoryBudget);
  }
}
