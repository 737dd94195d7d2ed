// Rewrites the snapshot store as one pack with deltas, and deletes the objects and the pins that no snapshot needs.
import { rmSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { withoutSignal } from '../../util/call.js';
import { GlobalCache } from '../../util/lru-cache.js';
import { listIfExists, lstatIfExists, syncToDisk, unlinkIfExists } from '../../platform/files.js';
import { withStateLock } from '../../git/locks.js';
import { GitFailedError } from '../../git/run.js';
import { SnapshotRefs } from '../../backends/snapshot-refs.js';
import { listSurvivingObjects } from './damage.js';
import {
  FORMAT_FILE,
  getPinPrefix,
  getStoreDirectory,
  packObjects,
  runStoreGit,
  type SnapshotScope,
  withSnapshotObjects,
  writePacks,
} from './layout.js';
import { pinCommits } from './pins.js';
import { COMPACTION_LOCK, hasWriters, USAGE_FILE, USAGE_UNIT_BYTES } from './store.js';

/** Exists from the deletion of a snapshot until the next compaction. */
const GARBAGE_FILE = 'has-garbage';
const MIN_UNCOMPACTED_BYTES = 8 * 1024 * 1024;
/** Each pack slows down every reader, so it counts for this much more than its size. */
const PACK_OVERHEAD_BYTES = 128 * 1024;
const WRITER_TIMEOUT_MS = 1000;
const POLL_INTERVAL_MS = 20;
const RETRY_DELAY_MS = 10 * 60 * 1000;

/** By store, the time of the last failure. */
const failureTimes = new GlobalCache<number>(64);

/** The threshold grows with the store, so that the total work is linear in the bytes written. */
function hasGrown(directory: string): boolean {
  const packDirectory = join(directory, 'objects/pack');
  const sizes = listIfExists(packDirectory)
    .filter((name) => name.endsWith('.pack'))
    .map((name) => lstatIfExists(join(packDirectory, name))?.size ?? 0);
  const [compacted = 0, ...others] = sizes.sort((a, b) => b - a);
  const looseBytes = (lstatIfExists(join(directory, USAGE_FILE))?.size ?? 0) * USAGE_UNIT_BYTES;
  const uncompacted = others.reduce((sum, size) => sum + size + PACK_OVERHEAD_BYTES, looseBytes);
  return uncompacted > Math.max(MIN_UNCOMPACTED_BYTES, compacted / 2);
}

/** Packs what `tips` need of the store, and returns the packs and the repository's commits that have the rest. */
async function packSnapshots(
  scope: SnapshotScope,
  tips: string[],
  pinned: Set<string>,
  packDirectory: string,
): Promise<{ packs: string[]; baseCommits: string[] }> {
  try {
    const revisions = [...tips, ...[...pinned].map((id) => `^${id}`)];
    const lines = await runStoreGit(scope, ['rev-list', '--boundary', '--stdin'], revisions);
    const boundary = lines.flatMap((line) => (line.startsWith('-') ? line.slice(1) : []));
    const baseCommits = [...tips.filter((id) => pinned.has(id)), ...boundary];
    return { baseCommits, packs: await writePacks(scope, tips, baseCommits, packDirectory, 'allow-any') };
  } catch (error) {
    // Otherwise one damaged snapshot would prevent every compaction.
    if (!(error instanceof GitFailedError)) throw error;
    const { objectLines, baseCommits } = await listSurvivingObjects(scope, tips, pinned);
    return { baseCommits, packs: await packObjects(scope, [], objectLines, packDirectory) };
  }
}

async function compactStore(scope: SnapshotScope, directory: string): Promise<void> {
  const { call, repository } = scope;
  const storeScope = { call: withSnapshotObjects(call, repository), repository };
  const [objects, packDirectory] = [join(directory, 'objects'), join(directory, 'objects/pack')];
  const tips = [...new SnapshotRefs(directory).listRefs('refs/').values()];
  const prefix = getPinPrefix(repository.commonDir);
  const pins = await repository.refs.listRefs(call, prefix);
  const { packs: newPacks = [], baseCommits = [] } =
    tips.length > 0 ? await packSnapshots(storeScope, tips, new Set(pins.values()), packDirectory) : {};
  if (tips.length > 0) {
    await pinCommits(
      scope,
      baseCommits.filter((id) => pins.get(prefix + id) !== id),
      true,
    );
    const newFiles = newPacks.flatMap((hash) => [`pack-${hash}.pack`, `pack-${hash}.idx`]);
    await Promise.all([...newFiles, '.'].map((name) => syncToDisk(join(packDirectory, name))));
  }
  // A pack without its index is invisible, but an index without its pack would pass for stored objects.
  const oldFiles = listIfExists(packDirectory).filter((name) => !newPacks.some((hash) => name.includes(hash)));
  for (const name of [...oldFiles.filter((each) => each.endsWith('.idx')), ...oldFiles])
    rmSync(join(packDirectory, name), { recursive: true, force: true });
  const looseNames = listIfExists(objects).filter((name) => name !== 'pack' && name !== 'info');
  await Promise.all(looseNames.map((name) => rm(join(objects, name), { recursive: true, force: true })));
  unlinkIfExists(join(directory, USAGE_FILE));

  // One transaction rewrites `packed-refs` once.
  const neededPins = new Set(baseCommits.map((id) => prefix + id));
  const deletions = [...pins.keys()].flatMap((ref) => (neededPins.has(ref) ? [] : `delete ${ref}`));
  if (deletions.length > 0)
    await runStoreGit({ call: withoutSignal(call), repository }, ['update-ref', '--stdin'], deletions);
  unlinkIfExists(join(directory, GARBAGE_FILE));
}

/** To be called after snapshots were deleted. The next `compactIfDue` frees their objects. */
export function markGarbage({ repository }: SnapshotScope): void {
  writeFileSync(join(getStoreDirectory(repository.commonDir), GARBAGE_FILE), '');
}

/**
 * It never throws, since a failure loses nothing. While a snapshot is being written it does nothing, and a later call
 * compacts; with `waitsForWriters` it first waits briefly.
 */
export async function compactIfDue(scope: SnapshotScope, waitsForWriters = false): Promise<void> {
  const { call, repository } = scope;
  const directory = getStoreDirectory(repository.commonDir);
  const isDue = (): boolean =>
    (lstatIfExists(join(directory, GARBAGE_FILE)) !== undefined || hasGrown(directory)) &&
    lstatIfExists(join(directory, FORMAT_FILE)) !== undefined;
  const deadline = performance.now() + (waitsForWriters ? WRITER_TIMEOUT_MS : 0);
  try {
    if (!waitsForWriters && performance.now() - (failureTimes.get(directory) ?? -Infinity) < RETRY_DELAY_MS) return;
    if (!isDue()) return;
    while (hasWriters(repository.commonDir)) {
      if (performance.now() >= deadline) return;
      await sleep(POLL_INTERVAL_MS, undefined, { signal: call.signal });
    }
    await withStateLock(call, repository, COMPACTION_LOCK, async () => {
      if (isDue() && !hasWriters(repository.commonDir)) await compactStore(scope, directory);
    });
  } catch {
    if (!call.signal?.aborted) failureTimes.set(directory, performance.now());
  }
}
