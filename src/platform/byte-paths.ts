// A file name need not be UTF-8. A "byte path" is a Latin-1 string with one character per byte, which preserves any
// name. It is decoded only when it is returned to the caller.
import { lstatSync, readdirSync, type Stats } from 'node:fs';
import { ignoreMissing } from './files.js';

export const toBytes = (path: string): Buffer => Buffer.from(path, 'latin1');
export const decodePath = (path: string): string => toBytes(path).toString();
export const encodePath = (text: string): string => Buffer.from(text).toString('latin1');

// In git's `-z` format, and in the addon's lists, each field is NUL-terminated.
export const splitFields = (bytes: Buffer): string[] => bytes.toString('latin1').split('\0').slice(0, -1);
export const joinFields = (fields: string[]): Buffer => toBytes(fields.map((field) => `${field}\0`).join(''));

/** The parent directories of `path`, outermost first. */
export const listParents = (path: string): string[] =>
  Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));

/** `root` is a decoded string, and `path` is a byte path. */
export const toDiskPath = (root: string, path: string): Buffer =>
  Buffer.concat([Buffer.from(`${root}/`), toBytes(path)]);

export const lstatDiskPath = (root: string, path: string): Stats | undefined =>
  ignoreMissing(() => lstatSync(toDiskPath(root, path)), 'ELOOP');

/** The names in the directory `path`, as byte paths. Bun has no `Dirent` for a name that is a Buffer. */
export const listDiskDirectory = (root: string, path: string): string[] =>
  readdirSync(toDiskPath(root, path), 'latin1');

export function isOnDisk(root: string, path: string): boolean {
  try {
    return Boolean(lstatSync(toDiskPath(root, path)));
  } catch {
    return false;
  }
}
