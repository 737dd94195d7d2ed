// Selects the ignored files that a recovery keeps, such as `.env`: all but cache directories, within the budget.
import { readdirSync, type Stats } from 'node:fs';
import { posix } from 'node:path';
import { forEachYielding } from '../../util/concurrency.js';
import { decodePath, listParents, lstatDiskPath, toDiskPath } from '../../platform/byte-paths.js';
import { isCacheDirectory } from '../../platform/cache-directory.js';
import { ignoreMissing } from '../../platform/files.js';
import { TEMPORARY_DIRECTORY } from '../../repository/work-tree.js';

/** `path` is a byte path. */
export interface DiskEntry {
  path: string;
  stat: Stats;
}

export interface IgnoredFiles {
  /** Each directory precedes its content. Empty if there is no file to keep. */
  kept: DiskEntry[];
  /** The byte paths that are deleted without a copy: cache directories, special files and `dropped`. */
  discarded: string[];
  /** The files that exceed the budget. */
  dropped: string[];
  /** The byte paths of the nested repositories that have some of `kept`. */
  repositories: string[];
}

/** Largest first. */
export const sortFilesBySize = (entries: DiskEntry[]): DiskEntry[] =>
  entries.filter(({ stat }) => !stat.isDirectory()).sort((a, b) => b.stat.size - a.stat.size);

/** Lists `roots` and their descendants, each directory before its content. Omits those that `isExcluded` selects. */
export async function listDiskEntries(
  directory: string,
  roots: string[],
  isExcluded: (entry: DiskEntry) => boolean,
): Promise<DiskEntry[]> {
  const [entries, paths] = [[] as DiskEntry[], [...roots]];
  // The loop also visits the paths that it appends.
  await forEachYielding(paths, (path) => {
    const stat = ignoreMissing(() => lstatDiskPath(directory, path), 'EACCES');
    if (!stat || isExcluded({ path, stat })) return;
    entries.push({ path, stat });
    if (!stat.isDirectory()) return;
    const names = ignoreMissing(() => readdirSync(toDiskPath(directory, path), 'latin1'), 'EACCES');
    for (const name of names ?? []) paths.push(posix.join(path, name));
  });
  return entries;
}

export const isSpecialFile = ({ stat }: DiskEntry): boolean =>
  !stat.isFile() && !stat.isDirectory() && !stat.isSymbolicLink();

/**
 * Changes nothing. `ignored` is a snapshot's list. `countExcessFiles` gets the sizes of the files, largest first, and
 * returns how many of them to drop.
 */
export async function selectIgnoredFiles(
  directory: string,
  { ignored, repositories = [] }: { ignored: Buffer[]; repositories?: string[] },
  countExcessFiles: (sizes: number[]) => number,
): Promise<IgnoredFiles> {
  const isCacheByPath = new Map<string, boolean>();
  // A killed restore leaves its temporary directory.
  const isCache = (path: string): boolean =>
    isCacheByPath.getOrInsertComputed(
      path,
      () =>
        posix.basename(path) === TEMPORARY_DIRECTORY ||
        // In a git directory, `node_modules` may be part of a ref's name.
        (!path.includes('/.git/') && ignoreMissing(() => isCacheDirectory(directory, path), 'EACCES') === true),
    );
  const [roots, discarded]: [string[], string[]] = [[], []];
  for (const name of ignored) {
    const path = name.toString('latin1').replace(/\/$/, '');
    (listParents(path).some(isCache) ? discarded : roots).push(path);
  }
  const entries = await listDiskEntries(directory, roots, (entry) => {
    const isDiscarded = entry.stat.isDirectory() ? isCache(entry.path) : isSpecialFile(entry);
    if (isDiscarded) discarded.push(entry.path);
    return isDiscarded;
  });
  const files = sortFilesBySize(entries);
  const excess = new Set(files.length > 0 ? files.slice(0, countExcessFiles(files.map(({ stat }) => stat.size))) : []);
  const dropped = [...excess].map(({ path }) => path);
  return {
    kept: excess.size < files.length ? entries.filter((entry) => !excess.has(entry)) : [],
    discarded: [...discarded, ...dropped],
    dropped: dropped.map(decodePath).sort(),
    repositories: repositories.filter((root) => files.some(({ path }) => path.startsWith(`${root}/`))),
  };
}
