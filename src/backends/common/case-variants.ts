// Case-insensitive file systems. Paths are byte paths.
import { readdirSync } from 'node:fs';
import { isOnDisk, toDiskPath } from '../../platform/byte-paths.js';
import { ignoreMissing } from '../../platform/files.js';
import type { Entry } from '../../repository/entry.js';

const invertCase = (path: string): string =>
  path.replace(/[a-z]/gi, (letter) => (letter < 'a' ? letter.toLowerCase() : letter.toUpperCase()));

/** Probes with any name, since a partially removed worktree may have no `.git`. */
export function isCaseInsensitive(root: string): boolean {
  const names = listNames(root, '');
  const probe = [...(names.has('.git') ? ['.git'] : []), ...names].map(invertCase).find((other) => !names.has(other));
  return probe !== undefined && isOnDisk(root, probe);
}

const listNames = (root: string, directory: string): Set<string> =>
  new Set(ignoreMissing(() => readdirSync(toDiskPath(root, directory), 'latin1')));

/** The entries that git finds on disk only through a case variant of their path. */
export function findCaseVariants(root: string, entries: Entry[]): Entry[] {
  const sample = entries.find(({ path }) => /[a-z]/i.test(path) && isOnDisk(root, path));
  if (!sample || !isOnDisk(root, invertCase(sample.path))) return [];

  const listings = new Map<string, Set<string>>();
  const isListed = (path: string): boolean => {
    const slash = path.lastIndexOf('/');
    const directory = path.slice(0, Math.max(slash, 0));
    if (directory !== '' && !isListed(directory)) return false;
    const names = listings.getOrInsertComputed(directory, () => listNames(root, directory));
    return names.has(path.slice(slash + 1));
  };
  return entries.filter(({ path }) => !isListed(path) && isOnDisk(root, path));
}
