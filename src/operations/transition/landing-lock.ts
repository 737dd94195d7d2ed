// Serializes a repository's landings and updates. The lock's holder first recovers an interrupted one.
import { withoutSignal } from '../../util/call.js';
import { getErrorMessage, TaskdiffError } from '../../util/errors.js';
import { LockHeldError } from '../../platform/lock.js';
import { waitForOrphanedRefUpdate } from '../../git/orphaned-process.js';
import { isAncestor } from '../../repository/history.js';
import { readRefTip } from '../../repository/ref-store.js';
import type { ProjectContext } from '../project/context.js';
import { withObjectsOf } from '../snapshot/layout.js';
import { TransitionRunner } from './transition-runner.js';
import { Journal, LANDING_JOURNAL, type TransitionJournal, withJournalLock } from '../../storage/journal.js';
import type { CheckoutTransition } from '../../storage/journal-entries.js';

/** Moves a task to the commit that it was landed as. A failure does not affect the landing. */
export async function followLanding(
  project: ProjectContext,
  journal: TransitionJournal,
  transition: CheckoutTransition,
): Promise<void> {
  const context = { ...project, call: withoutSignal(project.call) };
  let reason = 'its HEAD has moved';
  try {
    const isApplied = await TransitionRunner.withLocks(context, transition, (runner) =>
      runner.applyTransition(journal),
    );
    if (isApplied !== false) return;
  } catch (error) {
    // The journal stays, so a later call retries.
    if (error instanceof LockHeldError && project.call.isNonBlocking) throw error;
    reason = getErrorMessage(error);
  }
  project.settings.onWarning(`${transition.root} has landed, but stays on its old commit: ${reason}`, 'left_behind');
}

/** Rolls back a transition whose HEAD has not arrived, and applies a task's transition if the base has its commit. */
async function recoverTransition(
  project: ProjectContext,
  journal: TransitionJournal,
  transition: CheckoutTransition,
  step: number,
): Promise<void> {
  const { call, refs, history, settings } = project;
  const { root, head, index, files, follows } = transition;
  const hasBegun = journal.getWrites(step) !== undefined;
  if (hasBegun) await waitForOrphanedRefUpdate(call, head);
  const ids = [head, index, files].flatMap(({ from, to }) => [from, to]);
  // A gc may have pruned a commit that no ref had reached yet.
  const hasCommits = !(
    await Promise.all(ids.map((id) => history.resolveCommit(withObjectsOf({ call, repository: project }, id), id)))
  ).includes(null);
  const isAtStart = await TransitionRunner.withLocks(project, transition, async (runner) => {
    runner.removeTemporaryFiles();
    if (hasBegun && hasCommits) await runner.rollBack(journal);
    else if (hasBegun) settings.onWarning(`some changes of a killed landing are still in ${root}`, 'left_behind');
    journal.markFinished(step);
    return runner.isAtStart();
  });
  const tip = hasCommits && isAtStart && follows && (await readRefTip(call, refs, follows));
  if (tip && (await isAncestor(call, history, head.to, tip))) await followLanding(project, journal, transition);
  else journal.markFinished(step);
}

export const withLandingLock = <T>(project: ProjectContext, callback: () => T | Promise<T>): Promise<T> =>
  withJournalLock(project.call, project, LANDING_JOURNAL, async (journal: TransitionJournal) => {
    for (const [step, transition] of journal.entry?.transitions.entries() ?? [])
      await recoverTransition(project, journal, transition, step);
    journal.deleteIfFinished();
    if (journal.entry)
      throw new TaskdiffError('in_progress', `cannot roll back a landing in ${journal.listRoots().join(', ')}; retry`);
    return callback();
  });

/** For the holder of the landing lock. */
export async function withJournal<T>(
  project: ProjectContext,
  transitions: CheckoutTransition[],
  callback: (journal: TransitionJournal) => Promise<T>,
): Promise<T> {
  const journal: TransitionJournal = new Journal(project, LANDING_JOURNAL);
  try {
    journal.append({ type: 'transition', transitions });
    return await callback(journal);
  } finally {
    journal.deleteIfFinished();
  }
}
