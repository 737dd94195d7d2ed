// Reads and writes the snapshot store. Writers run concurrently, each under a lock of its own; a compaction excludes all.
import { randomBytes } from 'node:crypto';
import { appendFileSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { listFilesRecursively, listIfExists, lstatIfExists } from '../../platform/files.js';
import { releaseStaleLocks } from '../../platform/lock.js';
import { dedupeParents, formatCommit } from '../../git/commit-text.js';
import { type Identities, OWN_IDENTITIES } from '../../git/identity.js';
import { withStateLock } from '../../git/locks.js';
import type { ObjectDirectory } from '../../git/object-directory.js';
import { getStateDirectory } from '../../git/state-directory.js';
import { SnapshotRefs } from '../../backends/snapshot-refs.js';
import { getStoreDirectory, openStoreObjects, type SnapshotScope, withSnapshotObjects } from './layout.js';
import { listOldRefs, moveSnapshots, prepareStore } from './migration.js';

export const COMPACTION_LOCK = 'snapshots-compaction';
const WRITER_PREFIX = 'snapshots-writer-';
/** It grows by one byte for each `USAGE_UNIT_BYTES` of loose objects since the last compaction. */
export const USAGE_FILE = 'loose-usage';
export const USAGE_UNIT_BYTES = 4096;

export class SnapshotStore {
  readonly refs: SnapshotRefs;
  readonly objects: ObjectDirectory;
  /** See `withSnapshotObjects`. */
  readonly call: Call;
  #temporaryDirectory?: string;

  constructor(
    readonly scope: SnapshotScope,
    readonly directory: string,
    private readonly writerName: string,
  ) {
    this.refs = new SnapshotRefs(directory);
    this.objects = openStoreObjects(scope.repository);
    this.call = withSnapshotObjects(scope.call, scope.repository);
  }

  /** Absent and duplicate `parents` are omitted. */
  writeCommit(
    tree: string,
    parents: (string | null | undefined)[],
    message: string,
    time: Date,
    identities: Identities = OWN_IDENTITIES,
  ): string {
    const text = formatCommit(tree, dedupeParents(parents), identities, message, time);
    return this.objects.writeObject('commit', Buffer.from(text));
  }

  /** An empty directory in the store, which is deleted with the writer's lock. */
  createTemporaryDirectory(name: string): string {
    const path = join((this.#temporaryDirectory = join(this.directory, this.writerName)), name);
    mkdirSync(path, { recursive: true });
    return path;
  }

  close(): void {
    if (this.#temporaryDirectory) rmSync(this.#temporaryDirectory, { recursive: true, force: true });
    const unitCount = Math.ceil(this.objects.writtenBytes / USAGE_UNIT_BYTES);
    try {
      if (unitCount > 0) appendFileSync(join(this.directory, USAGE_FILE), Buffer.alloc(unitCount));
    } catch {
      // The count only schedules a compaction.
    }
  }
}

/** The journal of a killed update or restore names commits that no ref retains, so it counts too. */
export const hasWriters = (commonDir: string): boolean =>
  listIfExists(getStateDirectory(commonDir)).some(
    (name) => name.startsWith(WRITER_PREFIX) || /^(landing|restore-.*)\.journal$/.test(name),
  );

/** No object and no pin is deleted while `callback` runs. Calls may nest. */
export async function withSnapshotStore<T>(
  scope: SnapshotScope,
  callback: (store: SnapshotStore) => Promise<T>,
): Promise<T> {
  const { call, repository } = scope;
  const directory = (await prepareStore(scope, true)) as string;
  const compactionLock = join(getStateDirectory(repository.commonDir), `${COMPACTION_LOCK}.lock`);
  for (;;) {
    const name = WRITER_PREFIX + randomBytes(8).toString('hex');
    // Each side takes its own lock before it looks for the other's, so at least one of them backs off.
    const outcome = await withStateLock(call, repository, name, async () => {
      if (lstatIfExists(compactionLock)) return undefined;
      const store = new SnapshotStore(scope, directory, name);
      return { result: await callback(store).finally(() => store.close()) };
    });
    if (outcome) return outcome.result;
    await withStateLock(call, repository, COMPACTION_LOCK, () => {});
  }
}

/** Moves into the store the snapshots that a process of an earlier release has written since the migration. */
export async function migrateLateSnapshots(scope: SnapshotScope): Promise<void> {
  if ((await listOldRefs(scope)).length === 0) return;
  const call = { ...scope.call, isNonBlocking: false };
  await withSnapshotStore({ ...scope, call }, ({ directory }) =>
    withStateLock(call, scope.repository, 'snapshots', () => moveSnapshots(scope, directory)),
  );
}

/** Undefined if there is no store, and so no snapshot. */
export async function openSnapshotRefs(scope: SnapshotScope): Promise<SnapshotRefs | undefined> {
  const directory = await prepareStore(scope, false);
  return directory === undefined ? undefined : new SnapshotRefs(directory);
}

export const listSnapshotRefs = async (scope: SnapshotScope, prefix: string): Promise<Map<string, string>> =>
  (await openSnapshotRefs(scope))?.listRefs(prefix) ?? new Map<string, string>();

export const readSnapshotRef = async (scope: SnapshotScope, ref: string): Promise<string | null> =>
  (await openSnapshotRefs(scope))?.readRef(ref) ?? null;

/** Deletes each ref that is still at its commit, and returns those. Only a compaction frees their objects. */
export async function deleteSnapshotRefs(scope: SnapshotScope, refs: [string, string][]): Promise<string[]> {
  if (refs.length === 0) return [];
  // The writer's lock lets the next call find the ref locks that a kill leaves.
  return withSnapshotStore(scope, async (store) => {
    const deleted: string[] = [];
    for (const [ref, commit] of refs) {
      scope.call.signal?.throwIfAborted();
      if (await store.refs.updateRef(scope.call, ref, commit, null)) deleted.push(ref);
    }
    return deleted;
  });
}

/** Deletes the ref locks and the temporary directories of killed writers, whose own locks are already released. */
export async function cleanUpSnapshotStore(call: Call, commonDir: string): Promise<void> {
  const directory = getStoreDirectory(commonDir);
  const listRefPaths = (): string[] =>
    ['packed-refs.lock', ...listFilesRecursively(directory, 'refs')].map((name) => join(directory, name));
  await releaseStaleLocks(call, getStateDirectory(directory), listRefPaths);
  for (const name of listIfExists(directory))
    if (name.startsWith(WRITER_PREFIX) && !lstatIfExists(join(getStateDirectory(commonDir), `${name}.lock`)))
      rmSync(join(directory, name), { recursive: true, force: true });
}
