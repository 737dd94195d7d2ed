// Creates the snapshot store, and moves into it the checkpoints and recoveries that formats 1 and 2 kept in the
// repository. Their commits keep their ids. Each step can be repeated, so the next call completes a killed migration.
import { mkdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { mapConcurrently, MAX_CONCURRENT_TASKS } from '../../util/concurrency.js';
import { TaskdiffError, toTaskdiffError } from '../../util/errors.js';
import { getErrno, listIfExists, lstatIfExists, readIfExists, replaceFile, syncToDisk } from '../../platform/files.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import { hasCustomRefStorage } from '../../git/config.js';
import { syncRef } from '../../git/durability.js';
import { withStateLock } from '../../git/locks.js';
import { deleteEmptyObjects, installPacks } from '../../git/object-directory.js';
import { getHashAlgorithm } from '../../git/object-id.js';
import { getStateDirectory } from '../../git/state-directory.js';
import { findObjectDirectory } from '../../git/storage.js';
import { SnapshotRefs } from '../../backends/snapshot-refs.js';
import { CHECKPOINT_REF_PREFIX } from '../../storage/checkpoint-format.js';
import { RECOVERY_PREFIX } from '../../storage/recovery-format.js';
import {
  FORMAT_FILE,
  getStoreDirectory,
  openStoreObjects,
  runStoreGit,
  type SnapshotScope,
  writePacks,
} from './layout.js';
import { isAutostash, pinCommits } from './pins.js';

const FORMAT = 3;
const ALTERNATES_FILE = 'objects/info/alternates';

const isOldRef = (ref: string): boolean => ref.startsWith(CHECKPOINT_REF_PREFIX) || ref.startsWith(RECOVERY_PREFIX);

export async function listOldRefs({ call, repository }: SnapshotScope): Promise<[string, string][]> {
  const refs = [...(await repository.refs.listRefs(call, 'refs/taskdiff/'))];
  return refs.filter(([ref]) => isOldRef(ref));
}

async function createStoreFiles(
  { repository: { commonDir, config } }: SnapshotScope,
  directory: string,
): Promise<void> {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  for (const name of ['objects/info', 'objects/pack', 'refs']) mkdirSync(join(directory, name), { recursive: true });
  // Without `preciousObjects`, a gc in the store would drop each object that the repository has too, even unreferenced.
  const settings = `[core]\n\trepositoryFormatVersion = 1\n\tbare = true\n[extensions]\n\tpreciousObjects = true\n\tobjectFormat = ${getHashAlgorithm(config)}\n`;
  const files = Object.entries({
    [ALTERNATES_FILE]: `${relative(join(directory, 'objects'), findObjectDirectory(commonDir))}\n`,
    config: settings,
    HEAD: 'ref: refs/heads/none\n',
  });
  for (const [name, text] of files) replaceFile(join(directory, name), text);
  try {
    // git reads a dangling link as a complete history, so the link stays right when the repository's depth changes.
    symlinkSync(relative(directory, join(commonDir, 'shallow')), join(directory, 'shallow'));
  } catch {
    // It exists, or the file system has no symlinks. Only plain git in the store reads it.
  }
  const names = [...files.map(([name]) => name), 'objects/info', 'objects', '.', '..'];
  await Promise.all(names.map((name) => syncToDisk(join(directory, name))));
}

/** The commits of the user and of the agent that the snapshot `tip` has as parents. */
async function findBaseCommits({ call, repository }: SnapshotScope, tip: string): Promise<string[]> {
  const [seen, baseCommits] = [new Set([tip]), [] as string[]];
  for (let ids = [...seen]; ids.length > 0;) {
    const parents: string[] = [];
    for (const [i, commit] of (await repository.history.readCommits(call, ids)).entries()) {
      if (isAutostash(commit)) parents.push(...commit.parents.slice(0, 1));
      else if (/^taskdiff (checkpoints?(\n|: the index)|recovery( of "|: the ))/.test(commit.message))
        parents.push(...commit.parents);
      else baseCommits.push(ids[i] as string);
    }
    ids = [...new Set(parents).difference(seen)];
    for (const id of ids) seen.add(id);
  }
  return baseCommits;
}

/** It replaces no other snapshot of the same name. */
export async function moveSnapshots(scope: SnapshotScope, directory: string): Promise<void> {
  const refs = new SnapshotRefs(directory);
  const listedRefs = (await listOldRefs(scope)).filter(([ref, commit]) => (refs.readRef(ref) ?? commit) === commit);
  if (listedRefs.length === 0) return;
  deleteEmptyObjects(findObjectDirectory(scope.repository.commonDir));
  const [oldRefs, baseCommits] = [[] as [string, string][], [] as string[]];
  for (const [ref, commit] of listedRefs) {
    try {
      baseCommits.push(...(await findBaseCommits(scope, commit)));
      oldRefs.push([ref, commit]);
    } catch (error) {
      // A snapshot that has lost a commit stays where it is, and does not block the others.
      if (!(error instanceof TaskdiffError) || error.code !== 'not_found') throw error;
    }
  }
  const tips = oldRefs.map(([, commit]) => commit);
  await pinCommits(scope, baseCommits, true);
  await withScratchDirectory(async (scratch) => {
    await writePacks(scope, tips, baseCommits, scratch, 'allow-any');
    await installPacks(scratch, join(directory, 'objects/pack'));
  }, directory);
  for (const [ref, commit] of oldRefs) await refs.updateRef(scope.call, ref, null, commit);
  await mapConcurrently(oldRefs, MAX_CONCURRENT_TASKS, ([ref]) => syncRef(directory, ref));
  const deletions = oldRefs.map(([ref, commit]) => `delete ${ref} ${commit}`);
  await runStoreGit(scope, ['update-ref', '--stdin'], deletions);
}

/** A killed save of format 2 left packs in these directories, and `.keep` files that exempt a pack from gc. */
function removeIncomingPacks(commonDir: string): void {
  const objects = findObjectDirectory(commonDir);
  const isOurs = (path: string): boolean => /^taskdiff /.test(readIfExists(path)?.toString() ?? '');
  const listPaths = (directory: string, pattern: RegExp): string[] =>
    listIfExists(directory).flatMap((name) => (pattern.test(name) ? join(directory, name) : []));
  const keepFiles = listPaths(join(objects, 'pack'), /\.keep$/).filter(isOurs);
  for (const path of [...keepFiles, ...listPaths(objects, /^taskdiff-incoming-/)])
    rmSync(path, { recursive: true, force: true });
}

/** Returns the store's directory. Unless `creates` is set, it returns undefined if there is no snapshot to store. */
export async function prepareStore(scope: SnapshotScope, creates: boolean): Promise<string | undefined> {
  const { call, repository } = scope;
  const directory = getStoreDirectory(repository.commonDir);
  const formatPath = join(directory, FORMAT_FILE);
  // A user who needs the disk space may have deleted the objects.
  const isPrepared = (): boolean =>
    Boolean(lstatIfExists(formatPath) && lstatIfExists(join(directory, ALTERNATES_FILE)));
  if (isPrepared()) return directory;
  if (!creates && !lstatIfExists(directory) && (await listOldRefs(scope)).length === 0) return undefined;
  const isComplete = await withStateLock({ ...call, isNonBlocking: false }, repository, 'snapshots', async () => {
    // Another user may have created the default store meanwhile.
    if (getStoreDirectory(repository.commonDir) !== directory) return false;
    if (isPrepared()) return true;
    const [refs, objects] = [new SnapshotRefs(directory), openStoreObjects(repository)];
    for (const [ref, commit] of refs.listRefs('refs/'))
      if (!objects.hasObject(commit)) await refs.updateRef(call, ref, commit, null);
    await createStoreFiles(scope, directory);
    for (const name of listIfExists(directory))
      if (name.startsWith('taskdiff-')) rmSync(join(directory, name), { recursive: true, force: true });
    // The git of a killed migration may still be deleting the old refs, so one failure is retried.
    await moveSnapshots(scope, directory).catch(() => moveSnapshots(scope, directory));
    removeIncomingPacks(repository.commonDir);
    replaceFile(formatPath, `${FORMAT}\n`);
    return true;
  });
  return isComplete ? directory : prepareStore(scope, creates);
}

/** Starts no process. If only git can read the refs, it is true for each repository that taskdiff has written to. */
function mayHaveOldRefs({ commonDir, config }: SnapshotScope['repository']): boolean {
  if (hasCustomRefStorage(config)) return lstatIfExists(getStateDirectory(commonDir)) !== undefined;
  // `git pack-refs` keeps this directory, so a repository without it needs no read of `packed-refs`.
  if (!lstatIfExists(join(commonDir, 'refs/taskdiff'))) return false;
  return new SnapshotRefs(commonDir).listRefNames('refs/taskdiff/').values().some(isOldRef);
}

/** Migrates before the first snapshot call, since a mirror push would publish the old refs. That call retries a failure. */
export async function migrateOnOpen(scope: SnapshotScope, onWarning: (message: string) => void): Promise<void> {
  const { commonDir } = scope.repository;
  try {
    if (lstatIfExists(join(getStoreDirectory(commonDir), FORMAT_FILE)) || !mayHaveOldRefs(scope.repository)) return;
    // Another user, such as root, would move the snapshots into a store that their owner cannot read.
    if (statSync(commonDir).uid === (process.geteuid?.() ?? 0)) await prepareStore(scope, false);
  } catch (error) {
    scope.call.signal?.throwIfAborted();
    if (['EACCES', 'EPERM', 'EROFS'].includes(getErrno(error) ?? '')) return;
    onWarning(
      `cannot move the snapshots of an earlier release out of ${commonDir}: ${toTaskdiffError(error).message}; ` +
        'call recoveries() before the next mirror push',
    );
  }
}
