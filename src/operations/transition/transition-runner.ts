// Moves a working tree to another commit while its user may be editing it. Edits to other paths stay.
//
// The files go first, then the index, and the branch last, all under git's `index.lock`. In that order,
// no commit can be made from the old index on top of the new HEAD, which would revert the transition.
import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { type Call, withoutSignal } from '../../util/call.js';
import { getErrorMessage } from '../../util/errors.js';
import { lstatIfExists, unlinkIfExists } from '../../platform/files.js';
import { ChangeSet } from '../../repository/change-set.js';
import type { CommitRange } from '../../repository/merger.js';
import { WorkingDirectory, getFingerprint } from '../../git/working-directory.js';
import { removeTemporaryFiles } from '../../backends/common/temporary-files.js';
import { getResultingEntry, type PathChange } from '../../repository/checkout-backend.js';
import { withIndexLock, withCheckoutLock } from '../../git/index-lock.js';
import { requireFinished } from '../../git/linked-worktrees.js';
import { openWorkingTreeAt } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import { requireNoOperation } from '../commit/commit-blockers.js';
import { withTaskLock } from '../removal/task-lock.js';
import { scopeToTaskPath, type ProjectContext } from '../project/context.js';
import { readRecord } from '../../storage/record.js';
import { listCommittedChanges } from '../diff/merge-commits.js';
import type { CheckoutTransition, TransitionWrites } from '../../storage/journal-entries.js';
import { withObjectsOf } from '../snapshot/layout.js';
import { publishCommits } from '../snapshot/pins.js';
import { Rollback } from './rollback.js';
import { SubmoduleCheckouts, type SubmoduleOptions } from './submodule-checkouts.js';
import type { TransitionJournal } from '../../storage/journal.js';

const reverseRange = ({ from, to }: CommitRange): CommitRange => ({ from: to, to: from });
const listPaths = (changes: PathChange[]): Set<string> => new Set(changes.map(({ path }) => path));
const listChanges = async (call: Call, repository: Repository, range: CommitRange): Promise<PathChange[]> => [
  ...(await listCommittedChanges(call, repository, range)).paths.values(),
];

export class TransitionRunner {
  /** An abort after the first write would leave a partial checkout. */
  readonly #uninterruptibleCall: Call;
  /** It reads the snapshot store, if `files` and `index` are commits of that. */
  readonly #readingCall: Call;

  private constructor(
    private readonly project: ProjectContext,
    private readonly repository: Repository,
    private readonly transition: CheckoutTransition,
    private readonly isTask: boolean,
    private readonly index: { temporaryIndex: string; publish(): Promise<void> },
  ) {
    this.#uninterruptibleCall = withoutSignal(project.call);
    const startsAtSnapshot = transition.files.from !== transition.head.from;
    this.#readingCall = startsAtSnapshot
      ? withObjectsOf({ call: project.call, repository }, transition.files.from)
      : project.call;
  }

  /** Keeps git's commands, and our own removals and restores, out of the working tree. Undefined if it is gone. */
  static async withLocks<T>(
    project: ProjectContext,
    transition: CheckoutTransition,
    callback: (runner: TransitionRunner) => Promise<T>,
  ): Promise<T | undefined> {
    const { call, commonDir } = project;
    const isTask = readRecord(commonDir, transition.root) !== undefined;
    async function lockAndUse(): Promise<T | undefined> {
      const repository = await openWorkingTreeAt(call, transition.root);
      if (repository?.commonDir !== commonDir) return undefined;
      return withCheckoutLock(call, repository, () =>
        withIndexLock(call, repository, (temporaryIndex, publish) =>
          callback(new TransitionRunner(project, repository, transition, isTask, { temporaryIndex, publish })),
        ),
      );
    }
    return isTask ? withTaskLock(scopeToTaskPath(project, transition.root), transition.root, lockAndUse) : lockAndUse();
  }

  removeTemporaryFiles(): void {
    removeTemporaryFiles(new WorkingDirectory(this.transition.root));
  }

  async isAtStart(): Promise<boolean> {
    const { ref, commit } = await this.repository.refs.readHead(this.project.call);
    return ref === this.transition.ref && commit === this.transition.head.from;
  }

  /** False, with nothing changed, if HEAD is no longer where the transition starts. */
  async applyTransition(journal: TransitionJournal): Promise<boolean> {
    const { repository } = this;
    const step = this.#getStep(journal);
    requireFinished(repository);
    await requireNoOperation(this.project.call, repository);
    if (!(await this.isAtStart())) return false;
    let isDone = false;
    try {
      isDone = await this.#writeChanges(journal);
    } finally {
      // If this fails too, the journal stays, and the next call tries again.
      if (!isDone && journal.getWrites(step)) await this.rollBack(journal);
      journal.markFinished(step);
    }
    if (isDone) await this.#writeOrigHead();
    return isDone;
  }

  /** Reverts the writes of an incomplete transition. What has been edited, staged or committed since stays. */
  async rollBack(journal: TransitionJournal): Promise<void> {
    const { repository, transition: move } = this;
    const call = withoutSignal(this.#readingCall);
    const { commit } = await repository.refs.readHead(call);
    if (commit === null || commit === move.head.to) return;
    const committed = await listCommittedChanges(call, repository, { from: move.head.from, to: commit });
    const listReverseChanges = async (range: CommitRange): Promise<PathChange[]> =>
      (await listChanges(call, repository, reverseRange(range))).filter(({ path }) => !committed.changesPath(path));
    const staged = new ChangeSet(await repository.merger.listStaged(call, move.index.to));
    const movedEntries = (await listReverseChanges(move.index)).filter(({ path }) => !staged.changesPath(path));

    const rollback = new Rollback(move.root, journal.getWrites(this.#getStep(journal)) ?? []);
    // `git merge --squash` and `git cherry-pick -n` leave no other trace, if they only delete files.
    const hasNewMessage = ['SQUASH_MSG', 'MERGE_MSG'].some(
      (name) => (lstatIfExists(join(repository.gitDir, name))?.ctimeMs ?? 0) >= (journal.changedAtMs ?? Infinity),
    );
    const hasOperation = hasNewMessage || (await repository.refs.readOperation(call)) !== null;
    const entries = hasOperation ? [] : rollback.selectIndexChanges(join(repository.gitDir, 'index'), movedEntries);
    // Somebody else has staged the other entries, so their files stay too.
    const foreignPaths = listPaths(movedEntries).difference(listPaths(entries));
    const changes = (await listReverseChanges(move.files)).filter(({ path }) => !foreignPaths.has(path));

    const submodules = this.#getSubmodules({ commits: reverseRange(move.files), rollback });
    await submodules?.removeCheckouts(changes);
    const job = { ...reverseRange(move.files), changes: rollback.selectFileChanges(changes), skipsDirtyPaths: true };
    await repository.workTree.checkOutChanges(call, { ...job, requiresExactMatch: !rollback.hasFingerprints });
    if (entries.length > 0) await publishCommits({ call: this.#uninterruptibleCall, repository }, [move.index.from]);
    await this.#editIndex(entries, commit);
    await submodules?.updateCheckouts(changes);
  }

  #getStep(journal: TransitionJournal): number {
    return journal.entry?.transitions.indexOf(this.transition) ?? -1;
  }

  async #writeChanges(journal: TransitionJournal): Promise<boolean> {
    const { repository, transition: move } = this;
    const [call, { identities }] = [this.#readingCall, this.project];
    const [entries, staged] = await Promise.all([
      listCommittedChanges(call, repository, move.index),
      repository.merger.listStaged(call, move.index.from),
    ]);
    const changes = await listChanges(call, repository, move.files);
    const step = this.#getStep(journal);
    const onWrite = (writes: TransitionWrites): void => journal.append({ step, writes });
    await this.#getSubmodules({ commits: move.files, isDryRun: true })?.followChanges(changes);
    const submodules = this.#getSubmodules({ commits: move.files, onWrite });
    await submodules?.removeCheckouts(changes);
    await repository.workTree.checkOutChanges(call, {
      ...move.files,
      changes,
      conflictingPaths: staged.map(({ path }) => path).filter((path) => entries.changesPath(path)),
      keepsDeletions: !repository.config.getBoolean('core.sparsecheckout'),
      requiresExactMatch: true,
      onWrite: (files) => onWrite({ files }),
    });
    if (!journal.getWrites(step)) onWrite({});
    await this.#editIndex([...entries.paths.values()], move.head.to, (index) => onWrite({ index }));
    await submodules?.updateCheckouts(changes);
    const update = { ...move.head, ref: move.ref ?? 'HEAD', message: move.message, identities, isHead: true };
    return repository.refs.updateRef(this.#uninterruptibleCall, update);
  }

  /** Undefined outside a task: `git merge` changes no submodule checkout, and only a task's files are all staged. */
  #getSubmodules(options: SubmoduleOptions): SubmoduleCheckouts | undefined {
    const project = { ...this.project, call: withoutSignal(this.#readingCall) };
    return this.isTask ? new SubmoduleCheckouts(project, this.repository, options) : undefined;
  }

  async #editIndex(changes: PathChange[], commit: string, onPublish?: (fingerprint: string) => void): Promise<void> {
    if (changes.length === 0) return;
    const { temporaryIndex } = this.index;
    unlinkIfExists(temporaryIndex);
    await this.repository.workTree.editIndex(
      this.#uninterruptibleCall,
      changes.map(getResultingEntry),
      commit,
      temporaryIndex,
    );
    onPublish?.(getFingerprint(lstatSync(temporaryIndex)));
    await this.index.publish();
  }

  /** The branch has moved already, so a failure is only a warning. */
  async #writeOrigHead(): Promise<void> {
    const { root, head } = this.transition;
    try {
      await this.repository.refs.writeOrigHead(this.#uninterruptibleCall, head.from);
    } catch (error) {
      this.project.settings.onWarning(
        `cannot set ORIG_HEAD to ${head.from} in ${root}: ${getErrorMessage(error)}`,
        'left_behind',
      );
    }
  }
}
