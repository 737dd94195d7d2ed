// Copies selected files between directories, in the addon or else with node:fs.
import { chmodSync, constants, mkdirSync, renameSync } from 'node:fs';
import { copyFile, readlink, symlink, utimes } from 'node:fs/promises';
import { mapConcurrently } from '../util/concurrency.js';
import { decodePath, listParents, splitFields } from '../platform/byte-paths.js';
import type { Call } from '../util/call.js';
import { tryWithFallback } from '../util/fallback.js';
import { getErrorMessage } from '../util/errors.js';
import { runJob, withProgress } from './native/addon.js';
import { hasGroupOnlyAccess, restrictMode, restrictPaths, restrictRoot } from '../git/copy-permissions.js';
import { WorkingDirectory } from '../git/working-directory.js';
import { hasAddon } from './directory-tree.js';
import type { Progress } from '../repository/work-tree.js';

export interface CopyJob {
  from: string;
  to: string;
  /** The byte paths of files and symlinks. */
  paths: string[];
  /** Allows hard links, for immutable files. */
  sharesInodes?: boolean;
  onProgress?: (progress: Progress) => void;
}

/** The suffix of a copy until it is complete. */
export const TEMPORARY_COPY_SUFFIX = '.taskdiff-copy';
const MAX_CONCURRENT_COPIES = 16;

async function copyEntry(from: WorkingDirectory, to: WorkingDirectory, path: string): Promise<void> {
  const directories = new Set<string>();
  const [{ stat }, target] = [from.lstatPath(path), to.lstatPath(path, directories)];
  if (!(stat?.isFile() || stat?.isSymbolicLink()) || target.stat || target.blockedBy !== undefined) return;
  for (const parent of listParents(path).filter((each) => !directories.has(each))) {
    const source = from.lstatPath(parent).stat;
    mkdirSync(to.resolvePath(parent), 0o700);
    chmodSync(to.resolvePath(parent), (source?.mode ?? 0) | 0o700);
    if (source) restrictMode(source, to.resolvePath(parent));
  }
  if (stat.isSymbolicLink()) return symlink(await readlink(from.resolvePath(path), 'buffer'), to.resolvePath(path));
  const temporaryPath = to.resolvePath(path + TEMPORARY_COPY_SUFFIX);
  await copyFile(from.resolvePath(path), temporaryPath, constants.COPYFILE_FICLONE);
  if (hasGroupOnlyAccess(stat.mode)) restrictMode(stat, temporaryPath);
  await utimes(temporaryPath, stat.atime, stat.mtimeMs / 1000);
  renameSync(temporaryPath, to.resolvePath(path));
}

async function copyInNode(call: Call, job: CopyJob): Promise<string[]> {
  const [from, to] = [new WorkingDirectory(job.from), new WorkingDirectory(job.to)];
  await mapConcurrently(job.paths, MAX_CONCURRENT_COPIES, async (path) => {
    call.signal?.throwIfAborted();
    await copyEntry(from, to, path).catch((cause: unknown) => {
      if (from.lstatPath(path).stat)
        throw new Error(`cannot copy ${decodePath(path)}: ${getErrorMessage(cause)}`, { cause });
    });
  });
  const directories = new Set<string>();
  return job.paths.filter((path) => to.lstatPath(path, directories).stat?.isSymbolicLink());
}

/**
 * Preserves modes, times and symlinks, and uses reflinks where supported. Skips a path that exists in the target or is
 * beyond a symlink there, and a source that is missing or not a file. Existing parent directories of a copy lose the
 * permissions that their source lacks. Returns the paths that are symlinks in the target.
 */
export async function copyFiles(call: Call, job: CopyJob): Promise<string[]> {
  const { paths, onProgress } = job;
  if (paths.length === 0) return [];
  restrictRoot(job.from, job.to);
  const directories = new Set(paths.map((path) => path.slice(0, Math.max(0, path.lastIndexOf('/')))));
  directories.delete('');
  restrictPaths(job.from, job.to, directories);
  const request = { ...job, paths: `${paths.join('\0')}\0` };
  const copyInAddon = (): Promise<string[]> =>
    withProgress(onProgress, (trackJob) => runJob(call, (addon) => trackJob(addon.copyFiles(request)))).then(
      ({ links }) => splitFields(links),
    );
  const links = await (hasAddon() ? tryWithFallback(copyInAddon, () => copyInNode(call, job)) : copyInNode(call, job));
  onProgress?.({ completed: paths.length, total: paths.length });
  return links;
}
