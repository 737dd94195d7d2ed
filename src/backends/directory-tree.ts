// Measures and deletes a directory recursively, in the addon or else with node:fs.
import { chmod, lstat, readdir, rmdir, unlink } from 'node:fs/promises';
import type { Call } from '../util/call.js';
import { getConfiguration } from '../util/configure.js';
import { tryWithFallback } from '../util/fallback.js';
import { getErrno, isMissing } from '../platform/files.js';
import { loadAddon, runJob } from './native/addon.js';

const BLOCK_SIZE = 512;
export const hasAddon = (): boolean => getConfiguration().engine === 'auto' && loadAddon() !== null;

const joinPath = (directory: Buffer, name: Buffer): Buffer => Buffer.concat([directory, Buffer.from('/'), name]);

async function countBlocksBelow(call: Call, directory: Buffer, seenInodes: Set<string>): Promise<number> {
  call.signal?.throwIfAborted();
  const countEntryBlocks = async (name: Buffer): Promise<number> => {
    try {
      return await countBlocks(call, joinPath(directory, name), seenInodes);
    } catch (error) {
      if (isMissing(error)) return 0;
      throw error;
    }
  };
  return (await Promise.all((await readdir(directory, 'buffer')).map(countEntryBlocks))).reduce(
    (sum, blocks) => sum + blocks,
    0,
  );
}

async function countBlocks(call: Call, path: Buffer, seenInodes: Set<string>): Promise<number> {
  const stat = await lstat(path);
  if (stat.isDirectory()) return stat.blocks + (await countBlocksBelow(call, path, seenInodes));
  const inode = `${stat.dev} ${stat.ino}`;
  if (seenInodes.has(inode)) return 0;
  if (stat.nlink > 1) seenInodes.add(inode);
  return stat.blocks;
}

/** The output of `du -sk`, times 1024. */
export async function measureDiskUsage(call: Call, path: string): Promise<number> {
  if (typeof path !== 'string' || path.includes('\0')) throw new TypeError('the path must be a string without a NUL');
  const bytes = hasAddon()
    ? (await runJob(call, (addon) => addon.measureDiskUsage(path))).bytes
    : (await countBlocks(call, Buffer.from(path), new Set())) * BLOCK_SIZE;
  return Math.ceil(bytes / 1024) * 1024;
}

async function removeEntry(call: Call, path: Buffer, ctimeLimit: number, device?: number): Promise<void> {
  call.signal?.throwIfAborted();
  try {
    const stat = await lstat(path);
    const isRoot = device === undefined;
    // git updates the times of an object, which a local clone shares with its source.
    const isSharedReadOnly = stat.isFile() && stat.nlink > 1 && (stat.mode & 0o222) === 0;
    if (stat.ctimeMs >= ctimeLimit && !isSharedReadOnly && !(isRoot && stat.isDirectory())) return;
    if (!stat.isDirectory()) return await unlink(path);
    if (!isRoot && stat.dev !== device) throw new Error(`another file system is mounted at ${path.toString()}`);
    if ((stat.mode & 0o700) !== 0o700) await chmod(path, stat.mode | 0o700);
    const names = await readdir(path, 'buffer');
    await Promise.all(names.map((name) => removeEntry(call, joinPath(path, name), ctimeLimit, stat.dev)));
    await rmdir(path);
  } catch (error) {
    if (!isMissing(error) && !(getErrno(error) === 'ENOTEMPTY' && ctimeLimit < Infinity)) throw error;
  }
}

/** Preserves each entry, with its content, whose ctime is at least `ctimeLimit` milliseconds, but no read-only hard link. */
export async function removeTree(call: Call, path: string | Buffer, ctimeLimit?: number): Promise<void> {
  const removeInNode = (): Promise<void> => removeEntry(call, Buffer.from(path), ctimeLimit ?? Infinity);
  const removeInAddon = async (): Promise<void> =>
    void (await runJob(call, (addon) => addon.removeTree(path.toString(), ctimeLimit)));
  const isUtf8 = typeof path === 'string' || path.equals(Buffer.from(path.toString()));
  await (isUtf8 && hasAddon() ? tryWithFallback(removeInAddon, removeInNode) : removeInNode());
}
