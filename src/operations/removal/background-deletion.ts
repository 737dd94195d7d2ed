// Runs the deletion of a removed task's files after `remove` has settled. Each deletion has its own journal, lock and
// directory, so the task's id is free meanwhile, and any process can resume it. A task has at most one.
import { renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { runInBackground } from '../../util/background.js';
import { raceWithAbort, runWritingCall, withoutSignal } from '../../util/call.js';
import { getErrorMessage } from '../../util/errors.js';
import { getErrno, listIfExists, lstatIfExists, unlinkIfExists } from '../../platform/files.js';
import { openWorktreeRefs } from '../../backends/select.js';
import { getStateDirectory } from '../../git/state-directory.js';
import { readRefTip } from '../../repository/ref-store.js';
import type { Repository } from '../../repository/repository.js';
import { getTaskKey, type Journal, withJournalLock } from '../../storage/journal.js';
import type { DeletionEntry } from '../../storage/journal-entries.js';
import { getSiblingPath } from '../../storage/sibling-paths.js';
import { locateProject, openContext, type ProjectContext, scopeToTaskPath } from '../project/context.js';
import type { Settings } from '../project/settings.js';
import { openStoreObjects } from '../snapshot/layout.js';
import { expireSavedData } from './expiry.js';
import { deletePendingFiles, deleteRemovedAdminDirectory, recordRemoval } from './pending-deletion.js';

/** A removal waits while its repository has this many pending deletions. */
const MAX_BACKLOG = 8;

type DeletionScope = Repository & { settings: Settings };

/** A deletion that this thread has queued. `start` runs it out of turn; repeated calls share one run. */
interface QueuedDeletion {
  root: string;
  commonDir: string;
  key: string;
  start(): Promise<void>;
}

const queuedDeletions = new Set<QueuedDeletion>();

const getJournalName = (key: string): string => `deletion-${key}`;
const getPinRef = (key: string): string => `refs/taskdiff/removal/${key}`;

/** The task's key, if `name` is that of a deletion's journal. */
export const parseDeletionKey = (name: string): string | undefined => /^deletion-(\w+)$/.exec(name)?.[1];

export const hasPendingDeletion = (commonDir: string, key: string): boolean =>
  lstatIfExists(join(getStateDirectory(commonDir), `${getJournalName(key)}.journal`)) !== undefined;

const listQueuedDeletions = (commonDir: string): QueuedDeletion[] =>
  [...queuedDeletions].filter((deletion) => deletion.commonDir === commonDir);

/** The projects in which this thread has unfinished deletions. */
export const listRootsWithDeletions = (): Set<string> => new Set([...queuedDeletions].map(({ root }) => root));

/** This thread's keys come first, oldest first. */
function listPendingKeys(commonDir: string): string[] {
  const stored = listIfExists(getStateDirectory(commonDir)).flatMap(
    (name) => /^deletion-(\w+)\.journal$/.exec(name)?.[1] ?? [],
  );
  return [...new Set([...listQueuedDeletions(commonDir).map(({ key }) => key), ...stored])];
}

/** Keeps `commit`, with which the files are compared, from a gc. null removes the pin. */
async function setPin(project: ProjectContext, key: string, commit: string | null): Promise<void> {
  // `project` may be the removed worktree itself.
  const [{ call, identities }, { refs }] = [project, openWorktreeRefs(project, project.commonDir)];
  const ref = getPinRef(key);
  const from = await readRefTip(call, refs, ref);
  if (from !== commit) await refs.updateRef(call, { ref, from, to: commit, message: 'remove a worktree', identities });
}

function runDeletion(opened: ProjectContext, key: string, onSaved?: () => void): Promise<void> {
  return withJournalLock(opened.call, opened, getJournalName(key), async (journal: Journal<DeletionEntry>) => {
    const { entry } = journal;
    if (!entry) return journal.delete();
    // A container may see the repository without the worktrees.
    if (!lstatIfExists(dirname(entry.root))) return;
    const project = scopeToTaskPath(opened, entry.root);
    try {
      await deletePendingFiles(project, getSiblingPath(entry.root, 'deleting'), entry, journal, onSaved);
      if (!hasPendingDeletion(project.commonDir, key)) return;
      await deleteRemovedAdminDirectory(project, key);
      if (entry.saved) await setPin(project, key, null);
      await expireSavedData(project);
      journal.delete();
    } catch (error) {
      // A permanent failure must not be repeated by every call.
      recordRemoval(journal, { ...(journal.entry ?? entry), isDeferred: true });
      throw error;
    }
  });
}

/** Queues the deletion for `key`, unless this thread has done so. A failure is a warning. */
export function queueDeletion(scope: DeletionScope, key: string, onSaved?: () => void): QueuedDeletion {
  const { commonDir, settings } = scope;
  const queued = listQueuedDeletions(commonDir).find((deletion) => deletion.key === key);
  if (queued) return queued;
  const [root, isExplicit] = locateProject(scope);
  let running: Promise<void> | undefined;
  const runTraced = (): Promise<void> =>
    runWritingCall('project.deleteFiles', root, undefined, async (call) => {
      if (hasPendingDeletion(commonDir, key))
        await runDeletion(await openContext(call, settings, root, isExplicit), key, onSaved);
    }).finally(() => queuedDeletions.delete(deletion));
  const deletion = { root, commonDir, key, start: () => (running ??= runTraced()) };
  queuedDeletions.add(deletion);
  runInBackground(() =>
    deletion.start().catch((error: unknown) => {
      const isReadOnly = ['EACCES', 'EPERM', 'EROFS'].includes(getErrno(error) ?? '');
      if (!isReadOnly && hasPendingDeletion(commonDir, key))
        settings.onWarning(`cannot delete a removed task's files: ${getErrorMessage(error)}; flushRemovals retries`);
    }),
  );
  return deletion;
}

/** An abort ends the wait, but not the deletion. */
function awaitDeletion(project: ProjectContext, key: string): Promise<void> {
  const { signal } = project.call;
  const running = queueDeletion(project, key).start();
  return signal ? raceWithAbort(signal, running) : running;
}

/** Settles once the files of the last removal of the task at `path` are compared and deleted. */
export async function waitForDeletion(project: ProjectContext, path: string): Promise<void> {
  const key = getTaskKey(path);
  if (listPendingKeys(project.commonDir).includes(key)) await awaitDeletion(project, key);
}

/** Settles once the backlog has room for another deletion. */
export async function waitForBacklog(project: ProjectContext): Promise<void> {
  for (const key of listPendingKeys(project.commonDir).slice(0, 1 - MAX_BACKLOG))
    await awaitDeletion(project, key).catch(() => project.call.signal?.throwIfAborted());
}

/** Settles once the deletions that are pending at the call have ended, in any process. Rejects with the first failure. */
export async function flushRemovals(project: ProjectContext): Promise<void> {
  const errors: unknown[] = [];
  for (const key of listPendingKeys(project.commonDir)) {
    await awaitDeletion(project, key).catch((error: unknown) => errors.push(error));
    project.call.signal?.throwIfAborted();
  }
  if (errors.length > 0) throw errors[0];
}

/**
 * Takes over `directory`, which has the files of `entry.root`. Returns false, and leaves the deletion to the caller, if
 * that cannot be recorded, as on a full disk. The caller holds the task's lock, and has called `waitForDeletion`.
 */
export async function deferDeletion(
  context: ProjectContext,
  directory: string,
  entry: DeletionEntry,
  onSaved: () => void,
): Promise<boolean> {
  const project = { ...context, call: withoutSignal(context.call) };
  const key = getTaskKey(entry.root);
  const head = entry.saved?.origin && entry.saved.commit;
  // Without a git directory, the files are compared with an earlier recovery, which no ref of the repository may name.
  const pinnedCommit = head && !openStoreObjects(project).hasObject(head) && head;
  try {
    await withJournalLock(project.call, project, getJournalName(key), async (journal: Journal<DeletionEntry>) => {
      try {
        journal.append(entry);
        if (pinnedCommit) await setPin(project, key, pinnedCommit);
        // An invalid `.git` file keeps an agent's git from discovering a new task of this id, or the main checkout.
        unlinkIfExists(join(directory, '.git'));
        writeFileSync(join(directory, '.git'), '');
        renameSync(directory, getSiblingPath(entry.root, 'deleting'));
      } catch (error) {
        journal.delete();
        if (pinnedCommit) await setPin(project, key, null);
        throw error;
      }
    });
  } catch {
    return false;
  }
  queueDeletion(project, key, onSaved);
  return true;
}
