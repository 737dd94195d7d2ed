import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import type { Call } from '../util/call.js';
import { listIfExists, unlinkIfExists } from '../platform/files.js';
import { type LockScope, withRepositoryLock } from './locks.js';

type WorktreeScope = LockScope & { gitDir: string };

const TEMPORARY_INDEX_PREFIX = 'taskdiff-index-';

/** Only one checkout at a time may change a working tree's files. */
export const withCheckoutLock = <T>(call: Call, scope: WorktreeScope, callback: () => Promise<T>): Promise<T> =>
  withRepositoryLock(call, scope, join(scope.gitDir, 'taskdiff-switch.lock'), callback);

/** Holds git's `index.lock`, under which `callback` may write a new index at `temporaryIndex` and publish it. */
export function withIndexLock<T>(
  call: Call,
  scope: WorktreeScope,
  callback: (temporaryIndex: string, publish: () => Promise<void>) => Promise<T>,
): Promise<T> {
  const { gitDir } = scope;
  // The name is unique, because a git that a killed owner started may still be writing.
  const temporaryIndex = join(gitDir, `${TEMPORARY_INDEX_PREFIX}${process.pid}-${Date.now()}`);
  return withRepositoryLock(call, scope, join(gitDir, 'index.lock'), async (lock) => {
    try {
      return await callback(temporaryIndex, () => {
        lock.requireHeld();
        return rename(temporaryIndex, join(gitDir, 'index'));
      });
    } finally {
      for (const name of listIfExists(gitDir))
        if (name.startsWith(TEMPORARY_INDEX_PREFIX)) unlinkIfExists(join(gitDir, name));
    }
  });
}
