// Opens a repository: locates it, reads its config, and selects the backends of each interface.
import { basename, join, resolve } from 'node:path';
import type { Call } from '../util/call.js';
import { getConfiguration } from '../util/configure.js';
import { UnsupportedError } from '../util/fallback.js';
import { Dependencies } from '../platform/dependencies.js';
import { getErrorMessage, requireArgument } from '../util/errors.js';
import { GlobalCache, clearGlobalCaches } from '../util/lru-cache.js';
import type { UntrackedScope } from '../repository/differ.js';
import { GitDiffer } from './git-cli/differ.js';
import { GitMerger } from './git-cli/merger.js';
import { GitWorkTree } from './git-cli/work-tree.js';
import { CachingMerger } from './common/caching-merger.js';
import { loadAddon, isSupportedId } from './native/addon.js';
import { NativeDiffer } from './native/differ.js';
import { NativeMerger } from './native/merger.js';
import { evictWorktreeCaches, isWatched, WorktreeCache, waitForClosedEntries } from './native/worktree-cache.js';
import { loadEngineSettings } from './native/settings.js';
import { NativeWorkTree } from './native/work-tree.js';
import type { NestedRepository } from '../repository/work-tree.js';
import { Config } from '../git/config.js';
import { loadConfig } from '../git/config-loader.js';
import {
  addGitDirAlias,
  hasWorkingTree,
  isLinked,
  locateRepository,
  locateWorktreeAt,
  type Location,
  resolveRealDirectory,
  resolveRealPath,
} from '../git/location.js';
import { GitMissingError, runGit } from '../git/run.js';
import { selectRefsAndHistory, getRepositoryBackend } from './select-refs.js';
import { GitHistory } from './git-cli/history.js';
import type { History } from '../repository/history.js';
import type { FallbackReasons, RefsAndHistory, Repository } from '../repository/repository.js';
import { findFallbackReasons } from './fallback-reasons.js';
import { requireOutsideTasks } from '../git/worktrees-directory.js';
import { routeDiffer, routeMerger, routeWorkTree } from './routes.js';

const repositoryCache = new GlobalCache<{ repository: Repository; locationDependencies: Dependencies }>(
  1024,
  undefined,
  ({ repository }) => isWatched(repository.root),
);

/** A path through a symlink can have a different config than the real path. */
const getCacheKey = (realPath: string, path: string): string => `${realPath}\0${resolve(path)}`;

/** Clears all caches and closes all files. Later calls work, and start cold. */
export function releaseCaches(): Promise<void> {
  clearGlobalCaches();
  return waitForClosedEntries();
}

/** Clears the cached state of `root`, which is about to be moved or deleted. */
export function releaseWorkingTree(root: string): void {
  repositoryCache.delete(getCacheKey(root, root));
  evictWorktreeCaches(root);
}

export const loadRepositoryConfig = (
  call: Call,
  location: Location,
  dependencies = new Dependencies(),
): Promise<Config> => loadConfig(call, location, dependencies, (glob, path) => loadAddon()?.matchGlob(glob, path));

/** git rejects some repositories as unsafe, by rules that differ between its releases, so git decides. */
async function requireTrust(call: Call, { root }: Location): Promise<void> {
  await runGit(call, { root }, ['rev-parse', '--git-dir']);
}

/** A clone can contain a bare repository with hooks. The default of `safe.bareRepository` depends on git's release. */
async function requireBareRepositoryAllowed(call: Call, repository: Repository): Promise<void> {
  const isConfigured = repository.config.hasKey('safe.barerepository');
  if (hasWorkingTree(repository) || (!isConfigured && basename(repository.gitDir) === '.git')) return;
  await requireTrust(call, repository).catch((error: unknown) => {
    if (isConfigured || !(error instanceof GitMissingError)) throw error;
  });
}

function isOwnedByOtherUser(location: Location, dependencies: Dependencies): boolean {
  const paths = [location.root, location.gitDir, ...(hasWorkingTree(location) ? [join(location.root, '.git')] : [])];
  return paths.some((path) => dependencies.trackInode(path)?.uid !== process.geteuid?.());
}

function requireOwnWorkingTree(location: Location, config: Config): void {
  // In the shared config, this key applies to the main working tree only.
  if (isLinked(location) || !hasWorkingTree(location)) return;
  const configured = config.getString('core.worktree');
  const isElsewhere =
    configured !== undefined && resolveRealDirectory(resolve(location.gitDir, configured)) !== location.root;
  requireArgument(!isElsewhere, `core.worktree puts the working tree of ${location.root} at ${configured}`);
}

async function selectEngine(
  call: Call,
  location: Location,
  config: Config,
  fallbackReasons: FallbackReasons,
  dependencies: Dependencies,
): Promise<Pick<Repository, 'differ' | 'workTree' | 'merger'>> {
  if (getConfiguration().engine === 'git') fallbackReasons.engine ??= "configure() set engine to 'git'";
  if (!fallbackReasons.engine && !loadAddon()) fallbackReasons.engine = 'the addon did not load';
  const workTree = new GitWorkTree(location, config);
  const gitEngine = {
    differ: new GitDiffer(location, config),
    workTree,
    merger: new GitMerger(location, config, workTree),
  };
  if (fallbackReasons.engine) return gitEngine;
  try {
    const cache = new WorktreeCache(await loadEngineSettings(call, location, config, dependencies), inspectNested);
    return {
      differ: routeDiffer({ native: new NativeDiffer(cache, config) }, gitEngine.differ),
      workTree: routeWorkTree(
        { native: new NativeWorkTree(cache, location.commonDir, fallbackReasons.writes, config) },
        gitEngine.workTree,
      ),
      merger: routeMerger({ native: new NativeMerger(cache, fallbackReasons.writes, config) }, gitEngine.merger),
    };
  } catch (error) {
    if (!(error instanceof UnsupportedError)) throw error;
    fallbackReasons.engine = error.message;
    return gitEngine;
  }
}

/** For directories that need not link to each other. Nothing is validated or cached. */
export async function openLocation(call: Call, location: Location): Promise<Repository> {
  const dependencies = new Dependencies();
  dependencies.trackValue(getConfiguration);
  const config = await loadRepositoryConfig(call, location, dependencies);
  const fallbackReasons = await findFallbackReasons(call, location, config, dependencies);
  const engine = await selectEngine(call, location, config, fallbackReasons, dependencies);
  if (!fallbackReasons.replacesObjects)
    engine.merger = routeMerger({ cache: new CachingMerger(engine.merger) }, engine.merger);
  return {
    ...location,
    config,
    ...selectRefsAndHistory(location, config, fallbackReasons),
    ...engine,
    fallbackReasons,
    dependencies,
  };
}

async function openCached(
  call: Call,
  key: string,
  locate: (dependencies: Dependencies) => Location,
  { isExplicit = false, isTrusted = false } = {},
): Promise<Repository> {
  let entry = repositoryCache.get(key);
  if (!entry?.locationDependencies.isUnchanged() || !entry.repository.dependencies.isUnchanged()) {
    const locationDependencies = new Dependencies();
    const location = locate(locationDependencies);
    if (!isTrusted && isOwnedByOtherUser(location, locationDependencies)) await requireTrust(call, location);
    const repository = await openLocation(call, location);
    requireOwnWorkingTree(location, repository.config);
    if (!isExplicit) await requireBareRepositoryAllowed(call, repository);
    entry = repositoryCache.set(key, { repository, locationDependencies });
  }
  const { fallbackReasons } = entry.repository;
  call.repository ??= getRepositoryBackend(fallbackReasons);
  for (const reason of new Set([fallbackReasons.repository, fallbackReasons.engine]))
    if (reason) call.declined.push(reason);
  return entry.repository;
}

/**
 * The repository that contains `path`, which may be bare. `isExplicit` means that `path` is a git directory that a
 * linked worktree's `.git` file names, so that `safe.bareRepository` does not apply.
 */
export function openRepository(call: Call, path: string, isExplicit = false): Promise<Repository> {
  const start = resolveRealDirectory(path);
  const key = getCacheKey(start, path) + (isExplicit ? '\0explicit' : '');
  return openCached(call, key, (dependencies) => addGitDirAlias(path, start, locateRepository(start, dependencies)), {
    isExplicit,
  });
}

export const isBare = (repository: Repository): boolean =>
  !hasWorkingTree(repository) || (!isLinked(repository) && repository.config.getBoolean('core.bare'));

/** The working tree that contains `path`. `worktreesDir` is a worktrees directory that need not have a marker. */
export async function openWorkingTree(call: Call, path: string, worktreesDir?: string): Promise<Repository> {
  const repository = await openRepository(call, path);
  if (path !== repository.root) requireOutsideTasks(resolveRealDirectory(path), repository, worktreesDir);
  requireArgument(!isBare(repository), `not a working tree: ${path}`);
  return repository;
}

/** A linked worktree of a trusted repository, whatever its `.git` file names. */
export function openUnlinkedWorktree(call: Call, location: Location): Promise<Repository> {
  const locate = (dependencies: Dependencies): Location => {
    for (const path of [location.root, location.gitDir]) dependencies.trackInode(path);
    return location;
  };
  return openCached(call, `${location.root}\0\0${location.gitDir}`, locate, { isTrusted: true });
}

class NoRepositoryError extends Error {}

/** The working tree whose root is `path`, if there is one. */
export async function openWorkingTreeAt(call: Call, path: string): Promise<Repository | undefined> {
  const root = resolveRealPath(path);
  try {
    const repository = await openCached(call, getCacheKey(root, path), (dependencies) => {
      const found = locateWorktreeAt(root, dependencies);
      if (typeof found !== 'object') throw new NoRepositoryError();
      return addGitDirAlias(path, root, found);
    });
    // Opening a directory inside a working tree leaves an entry under the same key.
    return isBare(repository) || repository.root !== root ? undefined : repository;
  } catch (error) {
    if (error instanceof NoRepositoryError) return undefined;
    throw error;
  }
}

/** The refs and history as seen from the worktree of `gitDir`. Its working files are not needed. */
export const openWorktreeRefs = ({ commonDir, config, fallbackReasons }: Repository, gitDir: string): RefsAndHistory =>
  selectRefsAndHistory({ root: commonDir, gitDir, commonDir }, config, fallbackReasons);

/** The history in any git directory, such as a submodule's that is not checked out. */
export const openHistory = (gitDir: string): History => new GitHistory({ root: gitDir, gitDir, commonDir: gitDir });

async function inspectNested(
  call: Call,
  root: string,
  path: string,
  untrackedScope: UntrackedScope,
): Promise<NestedRepository> {
  try {
    if (path.includes('\uFFFD')) throw new Error('the path is not UTF-8');
    const nested = await openWorkingTreeAt(call, join(root, path));
    const head = (await nested?.refs.readHead(call))?.commit ?? undefined;
    if (head !== undefined && !isSupportedId(head)) throw new Error('the object format is not SHA-1');
    const dirty = head !== undefined && (await nested?.differ.hasChanges(call, head, untrackedScope));
    return { path, isRepository: nested !== undefined, head, dirty: Boolean(dirty) };
  } catch (error) {
    throw new UnsupportedError(`cannot read the nested repository ${path}: ${getErrorMessage(error)}`);
  }
}
