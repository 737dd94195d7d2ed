// By default neither git nor taskdiff syncs loose objects and refs. A power failure may then leave them empty, which
// loses data once the files that they were created from are deleted.
import { dirname, join } from 'node:path';
import { mapConcurrently } from '../util/concurrency.js';
import { listIfExists, statIfExists, syncToDisk } from '../platform/files.js';
import { GlobalCache } from '../util/lru-cache.js';
import { findObjectDirectory, findRefDirectory } from './storage.js';

/** Far longer than the kernel's writeback delay, with a margin for clock skew. */
const RECENT_PERIOD_MS = 10 * 60 * 1000;
export const MAX_CONCURRENT_SYNCS = 16;

/** By repository, the recent objects that are already synced. */
const syncedObjects = new GlobalCache<Set<string>>(16);

export async function syncRecentObjects(commonDir: string): Promise<void> {
  const objectDirectory = findObjectDirectory(commonDir);
  const since = Date.now() - RECENT_PERIOD_MS;
  const isRecent = (path: string): boolean => (statIfExists(path)?.ctimeMs ?? 0) > since;
  const alreadySynced = syncedObjects.get(commonDir);
  const listPaths = (directory: string): string[] => listIfExists(directory).map((name) => join(directory, name));
  const recent = listPaths(objectDirectory)
    .filter((path) => /\/[\da-f]{2}$/.test(path) && isRecent(path))
    .flatMap(listPaths)
    .flatMap((path) => {
      const stat = statIfExists(path);
      return stat && stat.ctimeMs > since ? { path, version: `${path} ${stat.ino} ${stat.ctimeMs}` } : [];
    });
  const unsynced = recent.filter(({ version }) => !alreadySynced?.has(version));
  await mapConcurrently(unsynced, MAX_CONCURRENT_SYNCS, ({ path }) => syncToDisk(path));
  syncedObjects.set(commonDir, new Set(recent.map(({ version }) => version)));
}

/** Syncs the ref's file and its parent directories, or else the reftable files. */
export async function syncRef(commonDir: string, ref: string): Promise<void> {
  const refDirectory = findRefDirectory(commonDir);
  const names = listIfExists(join(refDirectory, 'reftable')).map((name) => `reftable/${name}`);
  for (let name = names.length > 0 ? 'reftable' : ref; name !== '.'; name = dirname(name)) names.push(name);
  await Promise.all(names.map((name) => syncToDisk(join(refDirectory, name))));
}
