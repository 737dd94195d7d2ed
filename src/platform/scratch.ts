import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Not `fs.mkdtempDisposable`, which Bun 1.3 lacks. */
export async function withScratchDirectory<T>(
  callback: (directory: string) => Promise<T>,
  parent = tmpdir(),
): Promise<T> {
  const directory = await mkdtemp(join(parent, 'taskdiff-'));
  try {
    return await callback(await realpath(directory));
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
