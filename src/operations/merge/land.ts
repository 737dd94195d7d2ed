// Commits a task's change to its local base branch, and resets the task to the resulting commit.
import { withoutSignal } from '../../util/call.js';
import { getErrorMessage, requireArgument, TaskdiffError } from '../../util/errors.js';
import { type BaseComparison, compareWithBase } from '../diff/diff-base.js';
import { type BranchTip, resolveBase, type ResolvedBase } from '../project/base-tip.js';
import { LANDING_REFLOG_PREFIX } from '../diff/own-commits.js';
import { PatchSearch } from '../diff/patch-search.js';
import { startAutoMaintenance } from '../../git/maintenance.js';
import { BRANCH_PREFIX, toShortBranchName } from '../../git/ref-names.js';
import { openWorkingTreeAt } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import type { Head } from '../../repository/ref-store.js';
import { cleanUpMessage } from '../commit/commit.js';
import { requireNoOperation } from '../commit/commit-blockers.js';
import { extendLineage, updateRecord } from '../../storage/lineage.js';
import { isOwnBranch } from '../removal/ownership.js';
import type { ProjectContext } from '../project/context.js';
import type { LandedRange, TaskRecord } from '../../storage/record.js';
import { writeCommit } from '../commit/write-commit.js';
import { requireNoAutostash } from './autostash.js';
import { findBaseCheckout, selectAttributeSource } from './base-checkout.js';
import { requireLandableChange, requireLandableHistory } from './landing-guard.js';
import { listCommittedChanges, mergeCommits, requireRelated } from '../diff/merge-commits.js';
import { TransitionRunner } from '../transition/transition-runner.js';
import type { CheckoutTransition } from '../../storage/journal-entries.js';
import { withPendingWorkCommitted } from './pending-work.js';
import { runPostMergeHook } from './post-merge.js';
import { describeSquash } from './squash-commit.js';
import { forwardChildLandings } from '../removal/stacked-tasks.js';
import { requireNoStaleGitlinks } from '../transition/stale-submodules.js';
import { copySubmoduleCommits } from '../transition/submodule-commits.js';
import { followLanding, withLandingLock, withJournal } from '../transition/landing-lock.js';

export interface LandRequest {
  strategy: 'squash' | 'merge' | 'fast-forward';
  message?: string;
  expectedVersion?: string;
  expectedBase?: string;
  verify?: boolean;
  allowPaths?: string[];
}

/** An attempt is repeated if the base was updated concurrently. */
const MAX_ATTEMPTS = 20;

/** The inputs of one attempt. */
interface LandingPlan extends BaseComparison {
  headCommit: string;
  local: BranchTip;
  tip: string;
  /** The worktree that has the base checked out. */
  checkout?: Repository;
}

interface LandingResult {
  plan: LandingPlan;
  /** Null if the base has all of the change. */
  commit: string | null;
}

function createTransition(
  root: string,
  ref: string | null,
  from: string,
  to: string,
  message: string,
): CheckoutTransition {
  const range = { from, to };
  return { root, ref, head: range, index: range, files: range, message };
}

class Landing {
  readonly #errorPrefix: string;

  constructor(
    private readonly project: ProjectContext,
    private readonly repository: Repository,
    private readonly task: TaskRecord,
    private readonly request: LandRequest,
  ) {
    this.#errorPrefix = `cannot land ${task.id} on ${task.base}`;
  }

  async landTask(): Promise<string | null> {
    const { project, repository, task, request } = this;
    const { call, identities } = project;
    if (request.message !== undefined) this.#cleanMessage(request.message);
    const base = await resolveBase(call, repository, task.base);
    await requireNoOperation(call, repository);
    const head = await repository.refs.readHead(call);
    const { tip } = await this.#requireLandableRefs(base, head);
    await requireNoAutostash(call, repository, BRANCH_PREFIX + task.branch);
    // The main checkout has its own job queue, so this overlaps the commit of pending work.
    const prefetch = head.commit && new PatchSearch(call, project, tip, head.commit).prefetchBaseDiffs();

    const { message = `Work on ${task.id}`, verify, allowPaths } = request;
    const pendingCommit = { message, identities, allowPaths, hooks: verify === false ? 'unverified' : 'all' } as const;
    const { plan, commit } = await withPendingWorkCommitted(project, repository, pendingCommit, async () => {
      await prefetch;
      return withLandingLock(project, () => this.#landWithRetries());
    }).finally(() => prefetch);
    const hasBaseMoved = commit !== null || plan.tip !== plan.local.commit;
    if (plan.checkout && hasBaseMoved)
      await runPostMergeHook(project, plan.checkout, commit !== null && request.strategy === 'squash');
    startAutoMaintenance(call, repository);
    return commit;
  }

  #cleanMessage(message: string): string {
    const cleaned = cleanUpMessage(this.repository, message);
    requireArgument(cleaned !== '', `${this.#errorPrefix}: commit.cleanup empties the message; pass another message`);
    return cleaned;
  }

  /** Returns the local base, and its tip. */
  async #requireLandableRefs({ local, tip }: ResolvedBase, head: Head): Promise<{ local: BranchTip; tip: string }> {
    const { call, history } = this.project;
    const { branch } = this.task;
    const { expectedBase } = this.request;
    requireArgument(local && tip, `${this.#errorPrefix}: the base is not a local branch; choose one with setBase`);
    requireArgument(head.ref !== local.ref, `${this.#errorPrefix}: the task has its base checked out`);
    requireArgument(
      head.ref === BRANCH_PREFIX + branch,
      `${this.#errorPrefix}: HEAD is ${head.ref ? `on ${toShortBranchName(head.ref)}` : 'detached'}; check out ${branch}`,
    );
    if (expectedBase !== undefined && expectedBase !== tip && (await history.resolveCommit(call, expectedBase)) !== tip)
      throw new TaskdiffError(
        'stale',
        `${this.#errorPrefix}: the base is at ${tip}, not at expectedBase ${expectedBase}`,
      );
    return { local, tip };
  }

  async #landWithRetries(): Promise<LandingResult> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const plan = await this.#createPlan();
      const result = { plan, commit: await this.#createCommit(plan) };
      if (await this.#publishLanding(result)) return result;
    }
    const cause = `the base was updated concurrently in each of ${MAX_ATTEMPTS} attempts`;
    throw new TaskdiffError('locked', `${this.#errorPrefix}: ${cause}`);
  }

  async #createPlan(): Promise<LandingPlan> {
    const { repository, task } = this;
    const { call, root } = this.project;
    const comparison = await compareWithBase(call, repository, task.base);
    const { base, head, ancestor } = comparison;
    const refs = await this.#requireLandableRefs(base, head);
    requireArgument(head.commit, `${this.#errorPrefix}: ${task.branch} has no commit`);
    requireRelated(comparison.mergeBases, task.base);
    const { expectedVersion } = this.request;
    const range = { from: { commit: ancestor }, to: { commit: head.commit } };
    if (expectedVersion !== undefined && expectedVersion !== (await repository.differ.computeVersion(call, range)))
      throw new TaskdiffError(
        'stale',
        `${this.#errorPrefix}: the change differs from expectedVersion; review it again`,
      );

    const { users, checkout } = await findBaseCheckout(call, repository, base, root);
    const plan = { ...comparison, ...refs, headCommit: head.commit, checkout };
    if (users.length === 0 || (ancestor === head.commit && refs.tip === refs.local.commit)) return plan;
    const operationUser = users.find(({ operation }) => operation !== undefined);
    if (operationUser) {
      const worktree = await openWorkingTreeAt(call, operationUser.path);
      if (worktree) await requireNoOperation(call, worktree);
      const cause = `a ${operationUser.operation} in ${operationUser.path} uses the base; finish or abort it`;
      throw new TaskdiffError('in_progress', `${this.#errorPrefix}: ${cause}`, { paths: [] });
    }
    const paths = users.map(({ path }) => path).join(' and ');
    requireArgument(users.length === 1, `${this.#errorPrefix}: the base is checked out more than once: in ${paths}`);
    if (!checkout) throw this.#createMissingCheckoutError(paths);
    return plan;
  }

  /** The checkout may be on a disk that is not mounted. Its index would then undo the landing at the next commit. */
  #createMissingCheckoutError(path: string): TaskdiffError {
    const cause = `the base is checked out in ${path}, which is missing; restore that directory, or run "git worktree prune"`;
    return new TaskdiffError('not_found', `${this.#errorPrefix}: ${cause}`);
  }

  /** Returns the task's commits, newest first. */
  async #requireLandableCommits(plan: LandingPlan): Promise<string[]> {
    const { repository } = this;
    const { call } = this.project;
    const { strategy, allowPaths = [] } = this.request;
    const { ancestor, headCommit: head, tip } = plan;
    await requireLandableChange(call, repository, { from: ancestor, to: head }, allowPaths);
    await requireNoStaleGitlinks(call, repository, plan, head, allowPaths);
    const commitIds = await repository.history.listCommits(call, [head], [ancestor, tip]);
    if (strategy !== 'squash') await requireLandableHistory(call, repository, commitIds, allowPaths);
    return commitIds;
  }

  /** Returns the base's next commit, or null if the base has all of the change. No ref moves. */
  async #createCommit(plan: LandingPlan): Promise<string | null> {
    const { project, repository, task } = this;
    const { call, identities } = project;
    const { strategy } = this.request;
    const { ancestor, headCommit: head, tip, checkout } = plan;
    const change = { from: ancestor, to: head };
    const isFastForward = strategy === 'fast-forward' && ancestor === tip;
    if (
      ancestor === head ||
      (!isFastForward && (await listCommittedChanges(call, repository, change)).paths.size === 0)
    )
      return null;
    if (strategy !== 'squash' && !(isFastForward || (strategy === 'merge' && plan.isInTip))) {
      const cause = plan.isInTip
        ? 'the base has new commits, so a fast-forward is not possible'
        : 'the base was rewritten';
      throw new TaskdiffError('diverged', `${this.#errorPrefix}: ${cause}; update the task, or land it as a squash`);
    }
    const attributeSource = selectAttributeSource(plan.base, checkout);
    const commits = { ancestors: plan.mergeBases, onto: tip, incoming: head, attributeSource };
    const conflictPrefix = `${this.#errorPrefix}: it conflicts in`;
    // The merge overlaps the checks, whose errors take precedence.
    const merging = isFastForward ? undefined : mergeCommits(call, checkout ?? repository, commits, conflictPrefix);
    const checking = this.#requireLandableCommits(plan);
    await Promise.allSettled([checking, merging]);
    const [commitIds, merged] = [await checking, await merging];
    if (!merged) {
      await copySubmoduleCommits(project, repository, change, checkout?.root);
      return head;
    }
    const { tree, addsAnything } = merged;
    if (!addsAnything) return null;
    await copySubmoduleCommits(project, repository, change, checkout?.root);
    const { message } = this.request;
    const description =
      strategy === 'squash'
        ? await describeSquash(call, repository.history, {
            commitIds,
            taskId: task.id,
            message: message && this.#cleanMessage(message),
            identities,
          })
        : { message: message ?? `Merge branch '${task.branch}' into ${task.base}`, identities };
    const parents = strategy === 'squash' ? [tip] : [tip, head];
    return writeCommit(call, repository, {
      ...description,
      message: this.#cleanMessage(description.message),
      tree,
      parents,
    });
  }

  /** Updates the base, and then the task. Returns false, and changes nothing, if the base was updated concurrently. */
  async #publishLanding(result: LandingResult): Promise<boolean> {
    const { project, repository, task } = this;
    const { plan, commit } = result;
    const { local, headCommit, checkout } = plan;
    const target = commit ?? plan.tip;
    if (target === local.commit) return true;
    const message =
      commit === null ? `merge ${target}: Fast-forward` : `${LANDING_REFLOG_PREFIX} ${task.id} on ${task.base}`;
    const baseTransition = checkout && createTransition(checkout.root, local.ref, local.commit, target, message);
    const movesTask = commit !== null && commit !== headCommit && (await isOwnBranch(project, task));
    const taskTransition = movesTask
      ? { ...createTransition(repository.root, plan.head.ref, headCommit, target, message), follows: local.ref }
      : undefined;
    // The task's changes are listed while the base's checkout is written. Its transition reports any error.
    const prefetch =
      taskTransition && listCommittedChanges(project.call, repository, taskTransition.files).catch(() => {});
    return withJournal(project, [baseTransition ?? [], taskTransition ?? []].flat(), async (journal) => {
      project.call.signal?.throwIfAborted();
      const update = { ref: local.ref, from: local.commit, to: target, message, identities: project.identities };
      const hasMoved = await (baseTransition
        ? TransitionRunner.withLocks(project, baseTransition, (runner) => runner.applyTransition(journal))
        : project.refs.updateRef(withoutSignal(project.call), update));
      if (hasMoved === undefined) throw this.#createMissingCheckoutError(checkout?.root ?? '');
      if (!hasMoved || commit === null) return hasMoved;
      await this.#recordLanding(plan, commit, movesTask);
      if (taskTransition) await followLanding(project, journal, taskTransition);
      return true;
    }).finally(() => prefetch);
  }

  /** A failure is only a warning, because the reflog and the patch search still find the landing. */
  async #recordLanding({ ancestor, headCommit, tip }: LandingPlan, commit: string, movesTask: boolean): Promise<void> {
    const { task } = this;
    const project = { ...this.project, call: withoutSignal(this.project.call) };
    const landings: LandedRange[] = [{ from: ancestor, to: headCommit, baseCommit: commit }];
    if (movesTask) landings.push({ from: tip, to: commit, baseCommit: commit });
    try {
      await updateRecord(project.call, project, task.path, (record) => extendLineage(record, { landings }));
      if (movesTask) await forwardChildLandings(project, task, headCommit, commit);
    } catch (error) {
      project.settings.onWarning(`landed ${task.id}, but cannot record that: ${getErrorMessage(error)}`);
    }
  }
}

/** Returns the base's new commit, or null if there was nothing to land. */
export const landTask = (...args: ConstructorParameters<typeof Landing>): Promise<string | null> =>
  new Landing(...args).landTask();
