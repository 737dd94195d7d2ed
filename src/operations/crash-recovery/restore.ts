// Recovers an interrupted restore. Until all files are written it is rolled back, and after that it is completed.
import { withoutSignal } from '../../util/call.js';
import { withCheckoutLock, withIndexLock } from '../../git/index-lock.js';
import { WorkingDirectory } from '../../git/working-directory.js';
import { removeTemporaryFiles } from '../../backends/common/temporary-files.js';
import { openWorkingTreeAt } from '../../backends/select.js';
import { readRefTip } from '../../repository/ref-store.js';
import { type RestoreJournal, withJournalLock } from '../../storage/journal.js';
import type { RestoreEntry, TransitionWrites } from '../../storage/journal-entries.js';
import type { WorktreeCheckpointContext } from '../checkpoint/context.js';
import { moveHead } from '../checkpoint/move-head.js';
import { readIndexFingerprint, readTarget, restoreIndex } from '../checkpoint/restore.js';
import { checkOutSnapshot } from '../snapshot/checkout.js';
import { withSnapshotStore } from '../snapshot/store.js';
import type { ProjectContext } from '../project/context.js';
import { Rollback } from '../transition/rollback.js';

async function rollBackFiles(
  context: WorktreeCheckpointContext,
  { root, files, target }: RestoreEntry,
  writes: TransitionWrites[],
): Promise<void> {
  const range = { from: files.to, to: files.from };
  await withSnapshotStore(context, async ({ call }) => {
    // The checkpoint that holds the old files may have expired.
    for (const id of Object.values(range)) if (!(await context.repository.history.resolveCommit(call, id))) return;
    const rollback = new Rollback(root, writes);
    await checkOutSnapshot(context, {
      ...range,
      origins: { from: target },
      selectChanges: (changes, prefix) => rollback.selectFileChanges(changes, prefix),
      skipsDirtyPaths: true,
    });
  });
}

/** Does nothing if the index is restored already, or if somebody else has changed it or HEAD since. */
function completeHead(context: WorktreeCheckpointContext, head: NonNullable<RestoreEntry['head']>): Promise<void> {
  const { call, repository } = context;
  return withIndexLock(call, repository, async (temporaryIndex, publish) => {
    const from = await repository.refs.readHead(call);
    const isExpected = [head.from, head.to].some(({ ref, commit }) => ref === from.ref && commit === from.commit);
    if (!isExpected || readIndexFingerprint(repository) !== head.index) return;
    const tips = await Promise.all(head.branches.map(({ ref }) => readRefTip(call, repository.refs, ref)));
    await restoreIndex(context, await readTarget(context, head.checkpoint), temporaryIndex);
    await moveHead(context, { from, to: head.to, branches: head.branches.filter((move, i) => move.from === tips[i]) });
    await publish();
  });
}

export const recoverRestore = (project: ProjectContext, name: string): Promise<void> =>
  withJournalLock(project.call, project, name, async (journal: RestoreJournal) => {
    const { entry } = journal;
    const call = withoutSignal(project.call);
    const repository = entry && (await openWorkingTreeAt(call, entry.root));
    if (entry && repository?.commonDir === project.commonDir)
      await withCheckoutLock(call, repository, async () => {
        const [context, writes] = [{ call, repository, owner: '' }, journal.getWrites(0)];
        removeTemporaryFiles(new WorkingDirectory(entry.root));
        if (entry.head) await completeHead(context, entry.head);
        else if (writes) await rollBackFiles(context, entry, writes);
      });
    journal.delete();
  });
