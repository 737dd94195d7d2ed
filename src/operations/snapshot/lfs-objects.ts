// `git lfs prune` deletes the content that no branch or tag needs, pinned or not. So a snapshot has its own copy of the
// LFS objects that only the task's commits and the index name.
import { renameSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { GlobalCache } from '../../util/lru-cache.js';
import { lstatIfExists } from '../../platform/files.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import { applySharedPermissions, makeSharedDirectory } from '../../git/state-directory.js';
import { extractBlobs } from '../../backends/read-objects.js';
import { MODES } from '../../repository/entry.js';
import { readCommit } from '../../repository/history.js';
import { type ExactFile, parseExactFilesMessage } from '../../storage/exact-files-format.js';
import { writeExactFiles } from './exact-files.js';
import { runStoreGit, type SnapshotScope, withSnapshotObjects } from './layout.js';
import type { SnapshotStore } from './store.js';

/** The blob of each LFS object, by its path, which has the hash of its content. */
const blobIds = new GlobalCache<string>(20_000);

const getLfsDirectory = ({ commonDir, config }: SnapshotScope['repository']): string =>
  resolve(commonDir, config.getString('lfs.storage') || 'lfs');

const getObjectPath = (directory: string, oid: string): string =>
  join(directory, 'objects', oid.slice(0, 2), oid.slice(2, 4), oid);

async function storeLfsObject({ objects }: SnapshotStore, path: string): Promise<string | undefined> {
  const cached = blobIds.get(path);
  if (cached && objects.hasObject(cached)) return cached;
  const stat = lstatIfExists(path);
  if (!stat?.isFile()) return undefined;
  const file = await open(path);
  const id = await objects.writeFile(file, stat.size).finally(() => file.close());
  return id && blobIds.set(path, id);
}

/** Returns a commit with the LFS objects that `commits` added since the retained commits, if there are any. */
export async function saveLfsObjects(
  store: SnapshotStore,
  commits: string[],
  listRetainedCommits: () => Promise<string[]>,
): Promise<string | undefined> {
  const { repository } = store.scope;
  const directory = getLfsDirectory(repository);
  if (commits.length === 0 || !lstatIfExists(join(directory, 'objects'))) return undefined;
  const scope = { call: store.call, repository };
  const revisions = [...commits, ...(await listRetainedCommits()).map((id) => `^${id}`)];
  const ownCommits = await runStoreGit(scope, ['rev-list', '--stdin'], revisions);
  // With `-c`, a merge adds only the objects that none of its parents has.
  const options = ['--stdin', '--root', '-c', '-p', '-U0', '--text', '-G^oid sha256:'];
  const patchLines = ownCommits.length > 0 ? await runStoreGit(scope, ['diff-tree', ...options], ownCommits) : [];
  const files: ExactFile[] = [];
  for (const oid of new Set(patchLines.flatMap((line) => /^\++oid sha256:([\da-f]{64})$/.exec(line)?.[1] ?? []))) {
    const id = await storeLfsObject(store, getObjectPath(directory, oid));
    if (id) files.push({ path: oid, mode: MODES.file, id, rawId: id });
  }
  return files.length > 0 ? writeExactFiles(store, { umask: 0, files }) : undefined;
}

/** Puts back the objects of `commit`, a result of `saveLfsObjects`, that were pruned. */
export async function restoreLfsObjects({ call, repository }: SnapshotScope, commit: string): Promise<void> {
  const { commonDir, config, history } = repository;
  const [storeCall, directory] = [withSnapshotObjects(call, repository), getLfsDirectory(repository)];
  const { files } = parseExactFilesMessage((await readCommit(storeCall, history, commit)).message);
  const pruned = files.filter(
    ({ path }) => /^[\da-f]{64}$/.test(path) && !lstatIfExists(getObjectPath(directory, path)),
  );
  if (pruned.length === 0) return;
  async function extractInto(scratch: string): Promise<void> {
    const rawFiles = pruned.map(({ id, path }) => ({ id, outputPath: Buffer.from(join(scratch, path)) }));
    await extractBlobs(storeCall, { root: commonDir, gitDir: commonDir, commonDir }, rawFiles);
    for (const { path: oid } of pruned) {
      applySharedPermissions(join(scratch, oid), config);
      makeSharedDirectory(dirname(getObjectPath(directory, oid)), config);
      renameSync(join(scratch, oid), getObjectPath(directory, oid));
    }
  }
  await withScratchDirectory(extractInto, makeSharedDirectory(join(directory, 'tmp'), config));
}
