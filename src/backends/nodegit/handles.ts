// Loads nodegit, and shares one handle among the worktrees of a repository. With a worktree's own handle, merge bases
// fail in a shallow clone.
import { join } from 'node:path';
import { isMainThread } from 'node:worker_threads';
import { UnsupportedError } from '../../util/fallback.js';
import { Dependencies } from '../../platform/dependencies.js';
import { getErrorMessage } from '../../util/errors.js';
import { listIfExists } from '../../platform/files.js';
import { IS_BUNDLED, OWN_FILE } from '../../platform/package-root.js';
import { GlobalCache } from '../../util/lru-cache.js';
import { RUNTIME } from '../../platform/runtime.js';
import { loadAddon } from '../native/addon.js';
import { withExitGuard } from './exit-guard.js';
import type { Handle, Nodegit } from './types.js';

/** Twenty for nodegit, four for libuv, and a reserve for the addon and for git. */
const REQUIRED_THREAD_COUNT = 32;

/** nodegit, or the reason why it is not loaded. */
let loadResult: Nodegit | string | undefined;

function tryLoadNodegit(): Nodegit | string {
  // Its thread table has no lock, so workers that start or stop concurrently can corrupt it.
  if (!isMainThread) return 'nodegit is not safe in a worker thread';
  // It uses V8's API directly, and a runtime that lacks part of that crashes at the first call.
  if (RUNTIME === 'Bun' || RUNTIME === 'Deno') return `nodegit does not run in ${RUNTIME}`;
  // Resolving a package would load code from outside the application.
  if (IS_BUNDLED) return 'a bundled taskdiff does not look for nodegit';
  const addon = loadAddon();
  // It aborts the process if it cannot start its threads, so the addon tests that first.
  if (!addon) return 'nodegit is not safe without the addon';
  if (!addon.canStartThreads(REQUIRED_THREAD_COUNT)) return 'nodegit could not start its threads';
  try {
    // Bundlers follow an imported `createRequire`, and then fail on nodegit's binary.
    return process.getBuiltinModule('node:module').createRequire(OWN_FILE)('nodegit') as Nodegit;
  } catch {
    return 'nodegit did not load';
  }
}

/** nodegit is slow to load, so it is loaded on first use. */
const loadNodegit = (): Nodegit | string => (loadResult ??= tryLoadNodegit());

/** For a short-lived process, in which loading it would cost more than it saves. */
export const disableNodegit = (): void => void (loadResult ??= 'nodegit did not load');

export function getNodegitLoadError(): string | undefined {
  const result = loadNodegit();
  return typeof result === 'string' ? result : undefined;
}

interface SharedHandle {
  handle: Promise<Handle>;
  dependencies: Dependencies;
  /** The running calls, plus one for the cache. */
  referenceCount: number;
}

function releaseHandle(shared: SharedHandle): void {
  if (--shared.referenceCount === 0) withExitGuard(shared.handle.then((handle) => handle.cleanup())).catch(() => {});
}

const handles = new GlobalCache<SharedHandle>(16, releaseHandle);

function openHandle(nodegit: Nodegit, commonDir: string): SharedHandle {
  // A handle keeps the shallow boundary that it was opened with, and keeps deleted packs open.
  const dependencies = new Dependencies();
  const packs = join(commonDir, 'objects/pack');
  const isShallow = dependencies.trackText(join(commonDir, 'shallow')) !== undefined;
  dependencies.trackText(join(commonDir, 'objects/info/alternates'));
  dependencies.trackStat(packs);
  for (const name of listIfExists(packs)) if (/\.(pack|idx)$/.test(name)) dependencies.trackStat(join(packs, name));
  // `openBare` is faster, but it does not read the shallow boundary, and walks would continue past it.
  const handle = isShallow ? nodegit.Repository.open(commonDir) : nodegit.Repository.openBare(commonDir);
  return { handle, dependencies, referenceCount: 1 };
}

/** Any libgit2 error becomes an `UnsupportedError`: git either succeeds, or reports the cause itself. */
export async function withHandle<T>(
  commonDir: string,
  callback: (nodegit: Nodegit, handle: Handle) => Promise<T>,
): Promise<T> {
  const nodegit = loadNodegit();
  if (typeof nodegit === 'string') throw new UnsupportedError(nodegit);
  let shared = handles.get(commonDir);
  if (!shared?.dependencies.isUnchanged()) shared = handles.set(commonDir, openHandle(nodegit, commonDir));
  shared.referenceCount++;
  try {
    return await withExitGuard(shared.handle.then((handle) => callback(nodegit, handle)));
  } catch (error) {
    if (error instanceof UnsupportedError) throw error;
    if (handles.get(commonDir) === shared) handles.delete(commonDir);
    throw new UnsupportedError(`libgit2: ${getErrorMessage(error)}`);
  } finally {
    releaseHandle(shared);
  }
}
