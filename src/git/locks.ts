// Every lock that taskdiff takes in a repository. A call that needs several takes them in this order, from the top down.
//
// | lock                              | directory | guards                                                       |
// | --------------------------------- | --------- | ------------------------------------------------------------ |
// | `spares-<hash>.lock`              | state     | the pool of spares of one worktrees directory                |
// | `taskdiff-pending-work.lock`      | git       | the commit of a task's pending work, until its landing ends  |
// | `landing.lock`                    | state     | all landings and updates, and `landing.journal`              |
// | `<key>.lock`                      | state     | a task, its record and `<key>.journal`; a parent's is first  |
// | `deletion-<key>.lock`             | state     | a removed task's files, and `deletion-<key>.journal`         |
// | `restore-<hash>.lock`             | state     | the restores of one worktree, and `restore-<hash>.journal`   |
// | `taskdiff-switch.lock`            | git       | the files of a working tree                                  |
// | `index.lock`                      | git       | git's own; a superproject's comes before a submodule's       |
// | `snapshots.lock`                  | state     | creating the snapshot store, and the migration into it       |
// | `snapshots-writer-<random>.lock`  | state     | one writer of that store; it may enclose any other lock      |
// | `snapshots-compaction.lock`       | state     | compacting that store; its holder never waits for a writer   |
// | `HEAD.lock`                       | git       | git's own; a removal alternates it with each `index.lock`    |
// | `keepers.lock`                    | state     | deleting a ref because another ref retains its commits       |
// | `<ref>.lock`, `ORIG_HEAD.lock`    | git       | git's own                                                    |
// | `packed-refs.lock`                | git       | git's own                                                    |
// | `config.lock`, `register.lock`    | state     | one `git config` or `git worktree add`; nothing nests in it  |
// | `taskdiff-checkpoints.lock`       | git       | naming the owner of a worktree's checkpoints; likewise       |
// | `taskdiff-sweep.lock`, `-reclaim` | state     | releasing the locks of a dead owner (platform/lock.ts)       |
//
// The claims of git's locks are in the state directory too, so one listing of it reveals every dead owner.
import { join } from 'node:path';
import { type Lock, withLock } from '../platform/lock.js';
import type { Call } from '../util/call.js';
import type { Config } from './config.js';
import { getStateDirectory, makeStateDirectory } from './state-directory.js';

export interface LockScope {
  commonDir: string;
  config: Config;
}

/** Holds the lock file at `path`. It does not wait for it if `call.isNonBlocking` is set. */
export const withRepositoryLock = <T>(
  call: Call,
  scope: LockScope,
  path: string,
  callback: (lock: Lock) => T | Promise<T>,
): Promise<T> => withLock(call, path, callback, makeStateDirectory(scope), call.isNonBlocking);

/** Holds `<name>.lock` in the state directory. */
export const withStateLock = <T>(
  call: Call,
  scope: LockScope,
  name: string,
  callback: () => T | Promise<T>,
): Promise<T> => withRepositoryLock(call, scope, join(getStateDirectory(scope.commonDir), `${name}.lock`), callback);
