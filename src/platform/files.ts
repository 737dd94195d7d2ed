// File system calls for which a missing path is not an error.
import {
  lstatSync,
  readdirSync,
  readFileSync,
  renameSync,
  type Stats,
  statSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';

export const getErrno = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | null)?.code;
export const isMissing = (error: unknown): boolean => ['ENOENT', 'ENOTDIR'].includes(getErrno(error) ?? '');

/** Returns undefined if `callback` fails on a missing path, or with one of the `ignoredCodes`. */
export function ignoreMissing<T>(callback: () => T, ...ignoredCodes: string[]): T | undefined {
  try {
    return callback();
  } catch (error) {
    if (isMissing(error) || ignoredCodes.includes(getErrno(error) ?? '')) return undefined;
    throw error;
  }
}

/** git skips a user-level file that it has no permission to stat, and an overlong name cannot exist. */
export const statIfExists = (path: string, stat = statSync): Stats | undefined =>
  ignoreMissing(() => stat(path, { throwIfNoEntry: false }), 'EACCES', 'ENAMETOOLONG');

export const lstatIfExists = (path: string): Stats | undefined =>
  ignoreMissing(() => lstatSync(path, { throwIfNoEntry: false }));

/** Undefined unless `path` is a regular file: reading a FIFO would block the process. */
export const readIfExists = (path: string): Buffer | undefined =>
  ignoreMissing(() => (statIfExists(path)?.isFile() ? readFileSync(path) : undefined));

/** For a file that git skips if it has no read permission. */
export const readIfAccessible = (path: string): Buffer | undefined => ignoreMissing(() => readIfExists(path), 'EACCES');

/** For taskdiff's own state files. A file that a power failure left empty or truncated counts as absent. */
export function readJson<T>(path: string): T | undefined {
  const text = readIfExists(path)?.toString() ?? '';
  try {
    return (JSON.parse(text) as T | null) ?? undefined;
  } catch {
    return undefined;
  }
}

export const listIfExists = (path: string): string[] => ignoreMissing(() => readdirSync(path)) ?? [];

/** The non-directory entries below `root/directory`, recursively, as slash-separated paths relative to `root`. */
export function listFilesRecursively(root: string, directory: string): string[] {
  const prefix = directory === '' || directory.endsWith('/') ? directory : `${directory}/`;
  const entries = ignoreMissing(() => readdirSync(`${root}/${directory}`, { withFileTypes: true })) ?? [];
  return entries.flatMap((entry) =>
    entry.isDirectory() ? listFilesRecursively(root, prefix + entry.name) : prefix + entry.name,
  );
}

export const unlinkIfExists = (path: string): void => ignoreMissing(() => unlinkSync(path));

/** Replaces the file atomically. Concurrent writers of one `path` are not supported. */
export function replaceFile(path: string, content: string | Buffer): void {
  const temporaryPath = `${path}.new`;
  try {
    unlinkIfExists(temporaryPath);
    writeFileSync(temporaryPath, content);
    renameSync(temporaryPath, path);
  } catch (error) {
    unlinkIfExists(temporaryPath);
    throw error;
  }
}

/** Calls fsync on a file or a directory. */
export async function syncToDisk(path: string | Buffer): Promise<void> {
  try {
    const file = await open(path, 'r');
    await file.sync().finally(() => file.close());
  } catch (error) {
    // Some file systems cannot sync a directory.
    if (!isMissing(error) && !['EINVAL', 'EISDIR', 'ENOTSUP'].includes(getErrno(error) ?? '')) throw error;
  }
}
