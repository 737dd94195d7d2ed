// The temporary directories of one test run, which Vitest's main process deletes when it exits.
import { chmodSync, mkdtempSync, readFileSync, realpathSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const TMPFS_DIRECTORY = '/dev/shm';
const MIN_FREE_BYTES = 4 * 2 ** 30;

/** A container's tmpfs is often small, and mounted with `noexec`, under which no hook runs. */
function isTmpfsUsable() {
  if (process.platform !== 'linux' || process.env.TMPDIR) return false;
  const mounts = readFileSync('/proc/mounts', 'utf8').split('\n');
  const mount = mounts.findLast((line) => line.includes(` ${TMPFS_DIRECTORY} tmpfs `));
  if (!mount || /\b(noexec|ro)\b/.test(mount)) return false;
  const { bavail, bsize } = statfsSync(TMPFS_DIRECTORY);
  return bavail * bsize >= MIN_FREE_BYTES;
}

export function createRunDirectory(name, { prefersTmpfs = false } = {}) {
  const parent = prefersTmpfs && isTmpfsUsable() ? TMPFS_DIRECTORY : tmpdir();
  const directory = realpathSync(mkdtempSync(join(parent, `taskdiff-${name}-`)));
  // Some tests run as another user.
  chmodSync(directory, 0o755);
  process.on('exit', () => rmSync(directory, { recursive: true, force: true }));
  return directory;
}
