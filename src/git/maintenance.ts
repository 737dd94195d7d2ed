// The automatic maintenance that `git commit` and `git merge` start. See git-maintenance(1).
import { join } from 'node:path';
import type { Call } from '../util/call.js';
import { listIfExists } from '../platform/files.js';
import { GlobalCache } from '../util/lru-cache.js';
import type { Config } from './config.js';
import { getRepositoryHome } from './location.js';
import { startDetachedGit } from './run.js';
import { findObjectDirectory } from './storage.js';

const DEFAULT_LOOSE_OBJECT_LIMIT = 6700;
const DEFAULT_PACK_LIMIT = 50;
/** A limit stays exceeded while maintenance runs, and afterwards if git's strategy uses another limit. */
const MIN_INTERVAL_MS = 60_000;

const startTimes = new GlobalCache<number>(64);

/** Like git, this estimates the number of loose objects from one of the 256 fan-out directories. */
function hasTooManyLooseObjects(objectDirectory: string, config: Config): boolean {
  const geometricLimit = config.getInteger('maintenance.geometric-repack.auto', DEFAULT_LOOSE_OBJECT_LIMIT);
  if (geometricLimit < 0) return true;
  const sampleCount = listIfExists(join(objectDirectory, '17')).filter((name) => /^[\da-f]+$/.test(name)).length;
  const limits = [geometricLimit, config.getInteger('gc.auto', DEFAULT_LOOSE_OBJECT_LIMIT)];
  return limits.some((limit) => limit > 0 && sampleCount > Math.ceil(limit / 256));
}

function hasTooManyPacks(objectDirectory: string, config: Config): boolean {
  const limit = config.getInteger('gc.autopacklimit', DEFAULT_PACK_LIMIT);
  const names = listIfExists(join(objectDirectory, 'pack'));
  const countFiles = (extension: string): number => names.filter((name) => name.endsWith(extension)).length;
  return limit > 0 && countFiles('.idx') - countFiles('.keep') > limit;
}

/**
 * Starts `git maintenance run --auto` if it is enabled and the object store exceeds one of git's limits. It returns
 * immediately and never throws. Call it after the ref update, with no ref lock held.
 */
export function startAutoMaintenance(call: Call, { commonDir, config }: { commonDir: string; config: Config }): void {
  try {
    if (!config.getBoolean('maintenance.auto', config.getInteger('gc.auto', 1) > 0)) return;
    if (performance.now() - (startTimes.get(commonDir) ?? -Infinity) < MIN_INTERVAL_MS) return;
    const objectDirectory = findObjectDirectory(commonDir);
    if (!hasTooManyLooseObjects(objectDirectory, config) && !hasTooManyPacks(objectDirectory, config)) return;
    startTimes.set(commonDir, performance.now());
    // Not in a task's worktree, which may be removed while git runs.
    startDetachedGit(call, getRepositoryHome(commonDir), [
      `--git-dir=${commonDir}`,
      'maintenance',
      'run',
      '--auto',
      '--quiet',
    ]);
  } catch {
    // As in git, a failure of maintenance does not fail the commit that preceded it.
  }
}
