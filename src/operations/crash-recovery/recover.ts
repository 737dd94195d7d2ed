// Recovers every operation whose owner is dead. `runOperation` does this before each call.
import { dirname, join } from 'node:path';
import type { Call } from '../../util/call.js';
import { getErrorMessage } from '../../util/errors.js';
import { Dependencies } from '../../platform/dependencies.js';
import { getErrno, listFilesRecursively, listIfExists, lstatIfExists } from '../../platform/files.js';
import { hasStaleClaim, LockHeldError, releaseStaleLocks } from '../../platform/lock.js';
import { getStateDirectory } from '../../git/state-directory.js';
import type { Repository } from '../../repository/repository.js';
import { Journal, LANDING_JOURNAL, parseJournalNames } from '../../storage/journal.js';
import { cleanUpSnapshotStore } from '../snapshot/store.js';
import { locateProject, openContext, type ProjectContext } from '../project/context.js';
import type { Settings } from '../project/settings.js';
import { parseDeletionKey, queueDeletion } from '../removal/background-deletion.js';
import { recoverTaskOperation } from '../removal/interrupted-task.js';
import { listGitDirsWithSubmodules } from '../removal/nested-work.js';
import { withLandingLock } from '../transition/landing-lock.js';
import { recoverRestore } from './restore.js';

export interface RecoveryRequest {
  call: Call;
  settings: Settings;
  /** The worktree that the call is about to change or record. Operations on it are waited for; all others never are. */
  awaitedRoot?: string;
}

/** By `Repository.dependencies`, which its copies share: the stat of a state directory in which nothing was running or interrupted. */
const idleStates = new WeakMap<Dependencies, Dependencies>();

const listGitDirs = (commonDir: string): string[] =>
  [commonDir, ...listIfExists(join(commonDir, 'worktrees')).map((name) => join(commonDir, 'worktrees', name))].flatMap(
    listGitDirsWithSubmodules,
  );

async function releaseLocks(call: Call, repository: Repository): Promise<void> {
  const { commonDir } = repository;
  const gitDirs = listGitDirs(commonDir);
  // 0.3.0 kept the claims of a worktree's locks beside those.
  for (const gitDir of gitDirs) await releaseStaleLocks(call, gitDir);
  await releaseStaleLocks(call, getStateDirectory(commonDir), () => [
    ...gitDirs.flatMap((gitDir) => listIfExists(gitDir).map((name) => join(gitDir, name))),
    ...listFilesRecursively(commonDir, 'refs').map((name) => join(commonDir, name)),
  ]);
  await cleanUpSnapshotStore(call, commonDir);
}

function recoverJournal(project: ProjectContext, name: string): Promise<void> {
  if (name === LANDING_JOURNAL) return withLandingLock(project, () => {});
  return name.startsWith('restore-') ? recoverRestore(project, name) : recoverTaskOperation(project, name);
}

/** Returns true if the repository may have changed. A failure is at most a warning, and a later call retries. */
export async function recoverInterruptedOperations(
  repository: Repository,
  { call, settings, awaitedRoot }: RecoveryRequest,
): Promise<boolean> {
  if (idleStates.get(repository.dependencies)?.isUnchanged()) return false;
  const directory = getStateDirectory(repository.commonDir);
  let hasChanged = false;
  async function tryRecovery(subject: string, callback: () => Promise<void>): Promise<void> {
    try {
      await callback();
    } catch (error) {
      call.signal?.throwIfAborted();
      if (error instanceof LockHeldError || ['EACCES', 'EPERM', 'EROFS'].includes(getErrno(error) ?? '')) return;
      settings.onWarning(`cannot recover an interrupted operation in ${subject}: ${getErrorMessage(error)}`);
    }
  }

  await tryRecovery(directory, async () => {
    const state = new Dependencies();
    state.trackStat(directory);
    const fileNames = listIfExists(directory);
    let isIdle = !fileNames.some((name) => name.startsWith('taskdiff.'));
    if (hasStaleClaim(directory, fileNames)) await releaseLocks(call, repository);
    for (const name of parseJournalNames(fileNames)) {
      const isLocked = lstatIfExists(join(directory, `${name}.lock`)) !== undefined;
      if (isLocked && awaitedRoot === undefined) continue;
      const journal = new Journal(repository, name);
      const { entry } = journal;
      if (entry && 'isDeferred' in entry) continue;
      isIdle = false;
      const roots = journal.listRoots();
      // The hook of a create runs under the task's lock, and may itself call taskdiff.
      const isAwaited = roots.includes(awaitedRoot ?? '') && ['transition', 'restore'].includes(entry?.type ?? '');
      // A container may see the repository without the worktrees, which must not pass for their deletion.
      if ((isLocked && !isAwaited) || !roots.every((root) => lstatIfExists(dirname(root)))) continue;
      const deletionKey = parseDeletionKey(name);
      if (deletionKey !== undefined) {
        queueDeletion({ ...repository, settings }, deletionKey);
        continue;
      }
      hasChanged = true;
      await tryRecovery(roots.join(', ') || directory, async () =>
        recoverJournal(
          await openContext({ ...call, isNonBlocking: !isAwaited }, settings, ...locateProject(repository)),
          name,
        ),
      );
    }
    if (isIdle) idleStates.set(repository.dependencies, state);
  });
  return hasChanged;
}
