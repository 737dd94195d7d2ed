// Deletes the files that a commit holds, in the addon or else with `git ls-tree` and node:fs. No stat is trusted.
import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { chmod, lstat, open, readdir, readlink, rmdir, unlink } from 'node:fs/promises';
import { type Call, getObjectOverride } from '../util/call.js';
import { forEachYielding, mapConcurrently } from '../util/concurrency.js';
import { tryWithFallback } from '../util/fallback.js';
import { lstatDiskPath, toDiskPath } from '../platform/byte-paths.js';
import { getHashAlgorithm } from '../git/object-id.js';
import { runGit } from '../git/run.js';
import { findObjectDirectory } from '../git/storage.js';
import type { Repository } from '../repository/repository.js';
import { listEntries } from './git-cli/entries.js';
import type { GitRunner } from './git-cli/index-commands.js';
import { runJob } from './native/addon.js';

const MAX_CONCURRENT_FILES = 16;
const CHUNK_BYTES = 256 * 1024;

/** False if the file changes during the read. */
async function hasBlobId(path: Buffer, algorithm: string, id: string): Promise<boolean> {
  const before = await lstat(path);
  const hash = createHash(algorithm).update(`blob ${before.size}\0`);
  if (before.isSymbolicLink()) hash.update(await readlink(path, 'buffer'));
  else if (before.isFile()) {
    const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const chunk = Buffer.allocUnsafe(Math.min(before.size, CHUNK_BYTES));
      for (let offset = 0, bytesRead = 1; offset < before.size && bytesRead > 0; offset += bytesRead) {
        ({ bytesRead } = await file.read(chunk));
        hash.update(chunk.subarray(0, bytesRead));
      }
    } finally {
      await file.close();
    }
  } else return false;
  const after = await lstat(path);
  return hash.digest('hex') === id && (['ino', 'size', 'ctimeMs'] as const).every((key) => before[key] === after[key]);
}

/** As `removeSavedFiles`, for blob ids by byte path. */
export async function removeFilesWithIds(
  call: Call,
  { config }: Repository,
  directory: string,
  idByPath: Map<string, string>,
): Promise<void> {
  const [prefixes, files] = [[''], [] as string[]];
  const { dev } = await lstat(directory);
  const listDirectory = async (prefix: string): Promise<void> => {
    const path = toDiskPath(directory, prefix);
    const stat = await lstat(path);
    if (stat.dev !== dev) return;
    if ((stat.mode & 0o700) !== 0o700) await chmod(path, stat.mode | 0o700);
    await forEachYielding(await readdir(path, 'latin1'), (name) => {
      if (!lstatDiskPath(directory, prefix + name)?.isDirectory()) files.push(prefix + name);
      else if (name !== '.git') prefixes.push(`${prefix}${name}/`);
    });
  };
  const removeIfSaved = async (path: string): Promise<void> => {
    const [id, diskPath] = [idByPath.get(path), toDiskPath(directory, path)];
    if (id !== undefined && (await hasBlobId(diskPath, getHashAlgorithm(config), id))) await unlink(diskPath);
  };
  // The caller handles each entry that remains, so a failure only means that one remains.
  const keepEntry = (): void => call.signal?.throwIfAborted();
  for (const prefix of prefixes) await listDirectory(prefix).catch(keepEntry);
  await mapConcurrently(files, MAX_CONCURRENT_FILES, (path) => removeIfSaved(path).catch(keepEntry));
  for (const prefix of prefixes.reverse()) await rmdir(toDiskPath(directory, prefix)).catch(keepEntry);
}

/**
 * Deletes each file below `directory` whose bytes equal the blob at its path in `commit`, and each directory that is
 * then empty. A file that cannot be read is kept, and so is a `.git` directory.
 */
export async function removeSavedFiles(
  call: Call,
  repository: Repository,
  directory: string,
  commit: string,
): Promise<void> {
  const { commonDir } = repository;
  const objectsPath = getObjectOverride(call, commonDir) ?? findObjectDirectory(commonDir);
  const request = { objectsPath, commit, directory };
  async function runFallback(): Promise<void> {
    const git: GitRunner = (args) => runGit(call, { root: commonDir, gitDir: commonDir, commonDir }, args);
    const entries = await listEntries(git, ['ls-tree', '-r', '-z', '--full-tree', commit]);
    await removeFilesWithIds(call, repository, directory, new Map(entries.map(({ path, id }) => [path, id])));
  }
  if (repository.fallbackReasons.engine) return runFallback();
  await tryWithFallback<unknown>(() => runJob(call, (addon) => addon.removeSavedFiles(request)), runFallback);
}
