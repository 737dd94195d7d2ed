// Where a repository stores its objects and refs. `extensions.objectStorage` and `extensions.refStorage` relocate them
// with a value of the form `<format>://<directory>`. git reads those keys from the repository's own config file only.
import { basename, join } from 'node:path';
import { Dependencies } from '../platform/dependencies.js';
import { GlobalCache } from '../util/lru-cache.js';
import { parseConfig } from './config-syntax.js';
import { Config } from './config.js';
import { isLinked, type Location, resolveRealPath, resolveStoredPath } from './location.js';

const configCache = new GlobalCache<{ config: Config; dependencies: Dependencies }>(64);

function findRelocatedDirectory(commonDir: string, key: string): string | undefined {
  let cached = configCache.get(commonDir);
  if (!cached?.dependencies.isUnchanged()) {
    const dependencies = new Dependencies();
    const text = dependencies.trackText(join(commonDir, 'config')) ?? '';
    const config = new Config(/storage[ \t]*=[^\n]*:\/\//i.test(text) ? parseConfig(text) : []);
    cached = configCache.set(commonDir, { config, dependencies });
  }
  const directory = /:\/\/(.+)/s.exec(cached.config.getString(key) ?? '')?.[1];
  return directory && resolveRealPath(resolveStoredPath(commonDir, directory));
}

export const findObjectDirectory = (commonDir: string): string =>
  findRelocatedDirectory(commonDir, 'extensions.objectstorage') ?? join(commonDir, 'objects');

/** The directory that contains `refs` or `reftable` for the refs that all worktrees share. */
export const findRefDirectory = (commonDir: string): string =>
  findRelocatedDirectory(commonDir, 'extensions.refstorage') ?? commonDir;

/**
 * `location`, with `gitDir` and `commonDir` replaced by the directories that store its per-worktree and shared refs.
 */
export function locateRefs(location: Location): Location {
  const commonDir = findRefDirectory(location.commonDir);
  if (commonDir === location.commonDir) return location;
  const gitDir = isLinked(location) ? join(commonDir, 'worktrees', basename(location.gitDir)) : commonDir;
  return { root: location.root, gitDir, commonDir };
}
