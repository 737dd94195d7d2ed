// Resets HEAD and its branch to their state in a checkpoint.
import { TaskdiffError } from '../../util/errors.js';
import { toShortBranchName } from '../../git/ref-names.js';
import { type Head, readRefTip } from '../../repository/ref-store.js';
import { listBranchUsers } from '../project/context.js';
import type { BranchMove, CheckpointState } from '../../storage/checkpoint-format.js';
import { type WorktreeCheckpointContext, getReflogIdentities } from './context.js';

export interface HeadMove {
  from: Head;
  to: Head;
  /** The necessary updates of the branch of `to`, and of the branches that an earlier restore moved. */
  branches: BranchMove[];
}

/** Rejects with `in_progress` if another worktree's rebase or bisect reserves `ref`. */
async function isCheckedOutElsewhere({ call, repository }: WorktreeCheckpointContext, ref: string): Promise<boolean> {
  const users = (await listBranchUsers({ ...repository, call }, ref)).filter(
    ({ gitDir }) => gitDir !== repository.gitDir,
  );
  const { operation, path } = users.find((user) => user.operation) ?? {};
  if (operation === undefined) return users.length > 0;
  throw new TaskdiffError(
    'in_progress',
    `cannot restore the branch ${toShortBranchName(ref)}: a ${operation} in ${path} uses it; ` +
      'finish or abort that, or restore only the files',
  );
}

/** The `recorded` branch, unless it was renamed to the current one, or is checked out in another worktree. */
async function selectBranch(
  context: WorktreeCheckpointContext,
  current: Head,
  recorded: string | null,
): Promise<string | null> {
  const { call, repository } = context;
  if (recorded === null || recorded === current.ref) return recorded;
  const isGone = (await readRefTip(call, repository.refs, recorded)) === null;
  const log = isGone && current.ref !== null ? await repository.refs.readReflog(call, current.ref) : [];
  const wasRenamed = log.some(({ message }) => message.includes(`renamed ${recorded} to `));
  return wasRenamed || (await isCheckedOutElsewhere(context, recorded)) ? current.ref : recorded;
}

async function planBranchMoves(
  context: WorktreeCheckpointContext,
  from: Head,
  to: Head,
  undone: BranchMove[],
): Promise<BranchMove[]> {
  const { call, repository } = context;
  const moves: BranchMove[] = [];
  if (to.ref !== null) {
    const tip = await readRefTip(call, repository.refs, to.ref);
    if (tip !== to.commit) {
      // Only the rejection matters: `branchToMove` has chosen a branch that this worktree may have.
      await isCheckedOutElsewhere(context, to.ref);
      moves.push({ ref: to.ref, from: tip, to: to.commit });
    }
  }
  for (const earlier of undone.filter(({ ref }) => ref !== to.ref)) {
    const tip = await readRefTip(call, repository.refs, earlier.ref);
    // A branch that has moved since, and is not checked out here, has another process's commits.
    const isOurs = tip === earlier.to || earlier.ref === from.ref;
    if (isOurs && tip !== earlier.from && !(await isCheckedOutElsewhere(context, earlier.ref)))
      moves.push({ ref: earlier.ref, from: tip, to: earlier.from });
  }
  return moves;
}

/** Without `state`, `commit` is not a checkpoint, and the current branch is reset to it. */
export async function planHeadMove(
  context: WorktreeCheckpointContext,
  commit: string,
  state?: CheckpointState,
): Promise<HeadMove> {
  const { call, repository } = context;
  const { refs } = repository;
  const [from, operation] = await Promise.all([refs.readHead(call), refs.readOperation(call)]);
  const to = state ? { ref: await selectBranch(context, from, state.branch), commit: state.head } : { ...from, commit };
  // git's state files for the operation would be stale, and the next commit would use them.
  if (operation !== null && (operation !== state?.operation || to.commit !== from.commit))
    throw new TaskdiffError(
      'in_progress',
      `cannot restore HEAD: a ${operation} is in progress in ${repository.root}; finish or abort it, or restore only the files`,
    );
  if (to.ref === null && to.commit === null)
    throw new TaskdiffError(
      'invalid_argument',
      `cannot restore a detached HEAD to ${commit}, which precedes the first commit; check out a branch, or restore only the files`,
    );
  return { from, to, branches: await planBranchMoves(context, from, to, state?.undoes?.branches ?? []) };
}

export async function moveHead(context: WorktreeCheckpointContext, { from, to, branches }: HeadMove): Promise<void> {
  const { call, repository } = context;
  const identities = getReflogIdentities(context);
  const staysOnRef = to.ref === from.ref;
  async function updateRef(move: BranchMove, isHead: boolean): Promise<void> {
    if (!(await repository.refs.updateRef(call, { ...move, message: 'restore a checkpoint', identities, isHead })))
      throw new TaskdiffError('conflict', `cannot restore ${move.ref}: it was updated concurrently`);
  }
  for (const move of branches) if (move.ref === to.ref) await updateRef(move, staysOnRef);
  const target = to.ref ?? to.commit;
  if (!staysOnRef && target !== null) await repository.refs.setHead(call, target, identities);
  else if (to.ref === null && to.commit !== from.commit)
    await updateRef({ ref: 'HEAD', from: from.commit, to: to.commit }, true);
  // HEAD no longer points to these branches.
  for (const move of branches) if (move.ref !== to.ref) await updateRef(move, false);
}
