// Merges or rebases a task with its base's new commits. Staged work stays staged, and unstaged work stays unstaged.
import { withoutSignal } from '../../util/call.js';
import { createPathsError, getErrorMessage, TaskdiffError } from '../../util/errors.js';
import { getTaskOwner, type WorktreeCheckpointContext } from '../checkpoint/context.js';
import { deleteCheckpointRef } from '../checkpoint/list.js';
import { takeCheckpoint, type CheckpointResult } from '../checkpoint/take.js';
import { type BaseComparison, compareWithBase } from '../diff/diff-base.js';
import { findAndRecordLanding } from '../diff/landed.js';
import { createUnknownBaseError } from '../project/base-names.js';
import type { CommitRange } from '../../repository/merger.js';
import { formatCommit } from '../../git/commit-text.js';
import { runHook } from '../../git/hooks.js';
import { startAutoMaintenance } from '../../git/maintenance.js';
import { toShortBranchName } from '../../git/ref-names.js';
import type { Repository } from '../../repository/repository.js';
import { readCommit } from '../../repository/history.js';
import { requireNoOperation } from '../commit/commit-blockers.js';
import { extendLineage, updateRecord } from '../../storage/lineage.js';
import type { ProjectContext } from '../project/context.js';
import type { TaskRecord } from '../../storage/record.js';
import { writeCommit } from '../commit/write-commit.js';
import { updateStaleCheckouts } from '../transition/stale-submodules.js';
import { compactIfDue } from '../snapshot/compaction.js';
import { withSnapshotObjects } from '../snapshot/layout.js';
import { publishCommits } from '../snapshot/pins.js';
import { withSnapshotStore } from '../snapshot/store.js';
import { withPendingWorkCommitted } from './pending-work.js';
import { stopAtConflicts, type UpdatePlan } from './keep-conflicts.js';
import { createCommitMergeJob, listCommittedChanges, mergeCommits, requireRelated } from '../diff/merge-commits.js';
import { TransitionRunner } from '../transition/transition-runner.js';
import type { CheckoutTransition } from '../../storage/journal-entries.js';
import { runPostMergeHook } from './post-merge.js';
import { replayCommits } from './rebase.js';
import { describeSquash } from './squash-commit.js';
import { withLandingLock, withJournal } from '../transition/landing-lock.js';

export interface UpdateRequest {
  strategy: 'merge' | 'rebase';
  keepConflicts?: boolean;
}

/** An attempt is repeated if HEAD was updated concurrently. */
const MAX_ATTEMPTS = 10;

const isConflict = (error: unknown): error is TaskdiffError =>
  error instanceof TaskdiffError && error.code === 'conflict';

class Update {
  constructor(
    private readonly project: ProjectContext,
    private readonly repository: Repository,
    private readonly task: TaskRecord,
    private readonly request: UpdateRequest,
  ) {}

  async updateTask(): Promise<string> {
    const { project, repository, task } = this;
    const { call } = project;
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      await requireNoOperation(call, repository);
      const comparison = await compareWithBase(call, repository, task.base);
      const plan = await this.#createPlan(comparison);
      await updateStaleCheckouts(project, repository, comparison, plan.head);
      if (plan.ancestors[0] === plan.tip) return plan.head;
      // After the update, only the record tells that the base's copy of a landed change was the task's work.
      await findAndRecordLanding(call, repository, comparison);
      if (plan.strategy === 'rebase' && attempt === 0)
        await runHook(call, repository, 'pre-rebase', [plan.upstream], {});
      const checkpoint = await this.#takeCheckpoint();
      if (checkpoint.state.head !== plan.head) continue;
      let transition: CheckoutTransition;
      try {
        transition = await this.#createTransition(plan, checkpoint);
      } catch (error) {
        if (isConflict(error) && this.request.keepConflicts && !checkpoint.state.conflicts)
          return this.#keepConflicts(plan, checkpoint, error);
        // Nothing has changed, so there is nothing to undo.
        await deleteCheckpointRef(
          { ...this.#getCheckpointContext(), call: withoutSignal(call) },
          checkpoint.ref,
          checkpoint.commit,
        );
        throw error;
      }
      await this.#recordAncestor(plan.tip);
      const applyTransition = (): Promise<boolean | undefined> =>
        withJournal(project, [transition], (journal) =>
          TransitionRunner.withLocks(project, transition, (runner) => runner.applyTransition(journal)),
        );
      if (!(await withLandingLock(project, applyTransition))) continue;
      if (plan.strategy === 'merge') await runPostMergeHook(project, repository, false);
      startAutoMaintenance(call, repository);
      return transition.head.to;
    }
    const cause = `HEAD was updated concurrently in each of ${MAX_ATTEMPTS} attempts`;
    throw new TaskdiffError('locked', `cannot update ${task.id}: ${cause}`);
  }

  async #createPlan({ base, ancestor, mergeBases, isInTip, ...comparison }: BaseComparison): Promise<UpdatePlan> {
    const { task } = this;
    const { call, history } = this.project;
    const [{ ref, commit: head }, { tip }] = [comparison.head, base];
    if (head === null) throw new TaskdiffError('not_found', `cannot update ${task.id}: HEAD has no commit yet`);
    if (tip === undefined) throw createUnknownBaseError(task.base);
    const message = `Merge branch '${task.base}' into ${toShortBranchName(ref ?? 'HEAD')}`;
    const plan = { ref, head, tip, message, ancestors: requireRelated(mergeBases, task.base) };
    if (isInTip) return { ...plan, strategy: this.request.strategy, upstream: tip };
    // A merge would bring the commits that the base has dropped back into it.
    const replay = { ...plan, strategy: 'rebase' as const, upstream: ancestor };
    const commits = await history.readCommits(call, await history.listCommits(call, [head], [ancestor]));
    return commits.some(({ parents }) => parents.length > 1) ? this.#createSquashPlan(replay) : replay;
  }

  /** Returns a copy of `plan` that replays the task's change as one commit. */
  async #createSquashPlan(plan: UpdatePlan): Promise<UpdatePlan> {
    const { call, history, identities } = this.project;
    const { head, tip, upstream } = plan;
    if ((await listCommittedChanges(call, this.repository, { from: upstream, to: head })).paths.size === 0)
      return { ...plan, squashedHead: upstream };
    const commitIds = await history.listCommits(call, [head], [upstream, tip]);
    const description = await describeSquash(call, history, { commitIds, taskId: this.task.id, identities });
    const { tree } = await readCommit(call, history, head);
    const message = description.message.replace(/\n+$/, '');
    const squash = { ...description, message, tree, parents: [upstream] };
    return { ...plan, squashedHead: await writeCommit(call, this.repository, squash) };
  }

  /** `tip` is a candidate ancestor only once HEAD contains it, so it can be recorded before HEAD is updated. */
  async #recordAncestor(tip: string): Promise<void> {
    const { project, task } = this;
    await updateRecord(project.call, project, task.path, (record) => extendLineage(record, { ancestors: [tip] }));
  }

  /** Repeats the update that failed with `conflict` by git's own command. A merging one exposes what `conflicts` lists. */
  async #keepConflicts(plan: UpdatePlan, checkpoint: CheckpointResult, conflict: TaskdiffError): Promise<string> {
    const { project, repository } = this;
    await this.#recordAncestor(plan.tip);
    if (this.request.strategy === 'rebase') return stopAtConflicts(project, repository, plan, checkpoint);

    const expectedPaths = await this.#findConflicts(plan, checkpoint.commit);
    const isExpected = (paths: readonly string[] = []): boolean =>
      new Set(paths).symmetricDifference(new Set(expectedPaths)).size === 0;
    // git applies an autostash only after the merge is concluded, so it cannot expose both kinds of conflict together.
    const committedPaths = await this.#findConflicts(plan, plan.head);
    if (committedPaths.length > 0 && !isExpected(committedPaths)) return this.#mergePendingWork(plan, checkpoint);
    // A replay stops at its first conflict.
    const isForcedReplay = plan.strategy === 'rebase' && plan.squashedHead === undefined;
    const needsSquash = isForcedReplay && expectedPaths.length > 0 && !isExpected(conflict.paths);
    return stopAtConflicts(project, repository, needsSquash ? await this.#createSquashPlan(plan) : plan, checkpoint);
  }

  /** The paths that conflict if the tip is merged into `commit`. */
  async #findConflicts({ ancestors, tip }: UpdatePlan, commit: string): Promise<string[]> {
    const { project, repository } = this;
    const call = withSnapshotObjects(project.call, repository);
    const job = await createCommitMergeJob(call, repository, { ancestors, onto: commit, incoming: tip });
    return (await repository.merger.merge(call, job)).conflicts;
  }

  /** Commits the pending work, so that one merge has all conflicts. If the commit is refused, an autostash holds that work. */
  async #mergePendingWork(plan: UpdatePlan, checkpoint: CheckpointResult): Promise<string> {
    const { project, repository, task } = this;
    const { call, identities, settings } = project;
    const request = { message: `Work on ${task.id}`, identities, hooks: 'all' } as const;
    let isCommitted = false;
    const mergeCommitted = async (): Promise<string | Error> => {
      isCommitted = true;
      const newPlan = await this.#createPlan(await compareWithBase(call, repository, task.base));
      await this.#recordAncestor(newPlan.tip);
      const isForcedReplay = newPlan.strategy === 'rebase' && newPlan.squashedHead === undefined;
      const finalPlan = isForcedReplay ? await this.#createSquashPlan(newPlan) : newPlan;
      // A rejection would roll the commit back, under the stopped merge.
      return stopAtConflicts(project, repository, finalPlan, await this.#takeCheckpoint()).catch(
        async (error: unknown) => {
          if (isConflict(error) || (await repository.refs.readOperation(withoutSignal(call)))) return error as Error;
          throw error;
        },
      );
    };
    const result = await withPendingWorkCommitted(project, repository, request, mergeCommitted).catch(
      (error: unknown) => {
        if (isCommitted || call.signal?.aborted || !(error instanceof TaskdiffError)) throw error;
        const cause = `cannot commit the pending work of ${task.id}: ${getErrorMessage(error)}`;
        settings.onWarning(`${cause}; its conflicts will follow the ${plan.strategy}`, 'left_behind');
        return stopAtConflicts(project, repository, plan, checkpoint);
      },
    );
    if (typeof result !== 'string') throw result;
    return result;
  }

  #takeCheckpoint(): Promise<CheckpointResult> {
    return takeCheckpoint(this.#getCheckpointContext(), { label: `before updating from ${this.task.base}` });
  }

  #getCheckpointContext(): WorktreeCheckpointContext {
    return { call: this.project.call, repository: this.repository, owner: getTaskOwner(this.task.id) };
  }

  async #createTransition(plan: UpdatePlan, checkpoint: CheckpointResult): Promise<CheckoutTransition> {
    const { project, repository, task } = this;
    const { ref, head, tip, ancestors, squashedHead = head } = plan;
    if (checkpoint.state.conflicts) {
      const { unmerged } = await repository.differ.readStatusSummary(project.call, head);
      throw createPathsError('conflict', `cannot update ${task.id} before these paths are resolved`, unmerged);
    }
    // The messages are git's, by which `status` later determines whether the task has commits of its own.
    let [to, message] = [tip, `merge ${task.base}: Fast-forward`];
    if (plan.strategy === 'rebase') {
      if (ancestors[0] !== head)
        to = await replayCommits(project, repository, { ...plan, head: squashedHead, baseName: task.base });
      message = `rebase (finish): ${ref ?? 'HEAD'} onto ${tip}`;
    } else if (ancestors[0] !== head) {
      const commits = { ancestors, onto: head, incoming: tip };
      const { tree } = await mergeCommits(
        project.call,
        repository,
        commits,
        `${task.id} conflicts with ${task.base} in`,
      );
      to = await writeCommit(project.call, repository, {
        ...plan,
        tree,
        parents: [head, tip],
        identities: project.identities,
      });
      message = `merge ${task.base}: Merge made by taskdiff`;
    }
    const rebaseRange = async (from: string): Promise<CommitRange> => ({
      from,
      to: await this.#rebaseSnapshot(from, head, to),
    });
    const [files, index] = [await rebaseRange(checkpoint.commit), await rebaseRange(checkpoint.state.index)];
    if (index.to !== to) await this.#publishMergedBlobs(index, { from: head, to });
    return { root: repository.root, ref, head: { from: head, to }, index, files, message };
  }

  /** A merge of staged work writes its blobs to the snapshot store, but the index may name only the repository's. */
  async #publishMergedBlobs(index: CommitRange, head: CommitRange): Promise<void> {
    const { project, repository } = this;
    const call = withSnapshotObjects(project.call, repository);
    const incoming = (await listCommittedChanges(call, repository, head)).paths;
    const changes = (await listCommittedChanges(call, repository, index)).paths.values();
    if (changes.some(({ path, to }) => to && to.id !== incoming.get(path)?.to?.id))
      await publishCommits({ call: project.call, repository }, [index.to]);
  }

  /** A commit that differs from `newHead` as `snapshot` does from `oldHead`. The uncommitted work is "ours". */
  async #rebaseSnapshot(snapshot: string, oldHead: string, newHead: string): Promise<string> {
    const { repository, task } = this;
    const [call, { identities }] = [withSnapshotObjects(this.project.call, repository), this.project];
    if ((await listCommittedChanges(call, repository, { from: oldHead, to: snapshot })).paths.size === 0)
      return newHead;
    const commits = { ancestors: [oldHead], onto: snapshot, incoming: newHead };
    const { tree } = await mergeCommits(call, repository, commits, `uncommitted work conflicts with ${task.base} in`);
    return repository.history.writeCommit(call, formatCommit(tree, [newHead], identities, 'uncommitted work'));
  }
}

/** Returns HEAD's commit. */
export async function updateTask(...args: ConstructorParameters<typeof Update>): Promise<string> {
  const scope = { call: args[0].call, repository: args[1] };
  // No ref retains the merges of uncommitted work, so a compaction has to wait.
  const head = await withSnapshotStore(scope, () => new Update(...args).updateTask());
  await compactIfDue(scope);
  return head;
}
