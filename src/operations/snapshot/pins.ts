// A pin is an ordinary ref of the repository, which keeps gc from pruning a commit that a snapshot is based on.
import { join } from 'node:path';
import type { CommitObject } from '../../git/commit-text.js';
import { syncRef } from '../../git/durability.js';
import { OWN_IDENTITIES } from '../../git/identity.js';
import { makeSharedDirectory } from '../../git/state-directory.js';
import { findObjectDirectory } from '../../git/storage.js';
import { getPinPrefix, openStoreObjects, type SnapshotScope, withSnapshotObjects, writePacks } from './layout.js';

export const listPinnedCommits = async ({ call, repository }: SnapshotScope): Promise<string[]> => [
  ...(await repository.refs.listRefs(call, getPinPrefix(repository.commonDir))).values(),
];

/** The caller holds a lock on the store, or a compaction could delete the pins before a snapshot needs them. */
export async function pinCommits(
  { call, repository }: SnapshotScope,
  commits: string[],
  isDurable = false,
): Promise<void> {
  const { refs, commonDir } = repository;
  const prefix = getPinPrefix(commonDir);
  const pins = [...new Set(commits)].map((to) => ({ ref: prefix + to, to }));
  const tips = await refs.readRefs(
    call,
    pins.map(({ ref }) => ref),
  );
  for (const [i, pin] of pins.entries()) {
    // If this returns false, a concurrent snapshot has created the same pin.
    if (tips[i] !== pin.to)
      await refs.updateRef(call, {
        ...pin,
        from: tips[i] ?? null,
        message: 'pin',
        identities: OWN_IDENTITIES,
        isDurable,
      });
  }
  if (isDurable) await Promise.all(pins.map(({ ref }) => syncRef(commonDir, ref)));
}

/** Copies into the repository what it lacks of `commits`, because its index or a ref is about to name their objects. */
export async function publishCommits(scope: SnapshotScope, commits: (string | null | undefined)[]): Promise<void> {
  const { call, repository } = scope;
  const objects = openStoreObjects(repository);
  const unpublished = commits.flatMap((id) => (id && objects.hasObject(id) ? id : []));
  if (unpublished.length === 0) return;
  const storeScope = { call: withSnapshotObjects(call, repository), repository };
  const packDirectory = makeSharedDirectory(join(findObjectDirectory(repository.commonDir), 'pack'), repository.config);
  await writePacks(storeScope, unpublished, await listPinnedCommits(scope), packDirectory);
}

/** An autostash holds uncommitted work, so it is copied into the store and never pinned. */
export const isAutostash = ({ parents, message }: CommitObject): boolean =>
  parents.length > 1 && /^(On .*: autostash|WIP on .*: )/.test(message);
