// A temporary index and object directory, for git commands that must not modify the repository.
import { mkdir, open, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Call, getObjectOverride } from '../../util/call.js';
import { isMissing } from '../../platform/files.js';
import type { Location } from '../../git/location.js';
import { makePack } from '../../git/pack.js';
import { findObjectDirectory } from '../../git/storage.js';

/** Writing the scratch index must neither run a program nor write to the git directory. */
export const PLAIN_INDEX_CONFIG = [
  'core.splitIndex=false',
  'core.fsmonitor=false',
  'core.hooksPath=/dev/null',
  'hook.post-index-change.enabled=false',
];

/** Overrides the settings under which git would miss an edit, or refuse to store one. */
export const FULL_STAT_CONFIG = [
  ...PLAIN_INDEX_CONFIG,
  'core.safecrlf=false',
  'core.trustctime=true',
  'core.checkStat=default',
  'core.ignoreStat=false',
  'core.untrackedCache=false',
];

/** Preserves the mtime, since a newer one would hide a racy edit: one in the same second as the index write. */
export async function copyIndex(location: Location, target: string): Promise<void> {
  try {
    const index = await open(join(location.gitDir, 'index'));
    try {
      const { mtimeMs } = await index.stat();
      await writeFile(target, await index.readFile());
      await utimes(target, Math.floor(mtimeMs / 1000), Math.floor(mtimeMs / 1000));
    } finally {
      await index.close();
    }
  } catch (error) {
    if (!isMissing(error)) throw error;
  }
}

/**
 * Makes `directory` an object directory with the repository's as an alternate. `add -N` stores the empty blob, or
 * updates the mtime of the first file that contains it, so `directory` gets a pack with that blob.
 */
export async function createAlternateObjectDirectory(
  call: Call,
  commonDir: string,
  hash: string,
  directory: string,
): Promise<void> {
  const alternate = getObjectOverride(call, commonDir) ?? findObjectDirectory(commonDir);
  const { pack, index } = makePack(hash, [{ type: 'blob', content: Buffer.of() }]);
  await Promise.all(['info', 'pack'].map((name) => mkdir(join(directory, name), { recursive: true })));
  await Promise.all([
    writeFile(join(directory, 'info/alternates'), `"${alternate.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"\n`),
    writeFile(join(directory, 'pack/pack-empty.pack'), pack),
    writeFile(join(directory, 'pack/pack-empty.idx'), index),
  ]);
}
