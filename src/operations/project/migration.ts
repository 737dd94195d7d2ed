// From format 1 to format 2: a task that has no record gets one from what git still knows of it.
import { basename, dirname } from 'node:path';
import type { Call } from '../../util/call.js';
import { listBaseCommits, listCandidateBranches } from './base-names.js';
import { BRANCH_PREFIX, toShortBranchName } from '../../git/ref-names.js';
import type { LinkedWorktree } from '../../git/linked-worktrees.js';
import type { Repository } from '../../repository/repository.js';
import { isWorktreesDirectory } from '../../git/worktrees-directory.js';
import { readCommit } from '../../repository/history.js';
import { readRefTip } from '../../repository/ref-store.js';
import { type CreationEntry, readCreationEntry } from '../../storage/creation-entry.js';
import { isValidBranch } from './names.js';
import type { TaskRecord } from '../../storage/record.js';
import { parseRecoveryMessage, getRecoveryRef } from '../../storage/recovery-format.js';
import { getStoreDirectory, withObjectsOf } from '../snapshot/layout.js';
import { SnapshotRefs } from '../../backends/snapshot-refs.js';
import type { Settings } from './settings.js';

/** The default branch name of format 1, which the drop-in still uses. */
export const getFormat1Branch = (id: string): string => `cez/${id.slice(0, 8)}`;

/**
 * The task's origin according to its creation entry. A branch that `recover` created starts at the task's own last
 * commit, and that must not pass for its fork.
 */
export async function deriveOrigin(
  call: Call,
  repository: Repository,
  { id, base, fork }: CreationEntry,
): Promise<Pick<TaskRecord, 'base' | 'fork'>> {
  const { refs, history, config } = repository;
  for (const ref of listCandidateBranches(config, base)) {
    // A clone's remote branches start without a reflog.
    const entries = await refs.readReflog(call, ref);
    if (entries.some(({ from, to }) => [from, to].includes(fork)) || (await readRefTip(call, refs, ref)) === fork)
      return { base, fork };
  }
  // The ref is in the repository until the migration to format 3, which this function must not start.
  const ref = getRecoveryRef(id);
  const storeRefs = new SnapshotRefs(getStoreDirectory(repository.commonDir));
  for (let save = (await readRefTip(call, refs, ref)) ?? storeRefs.readRef(ref); save;) {
    const state = parseRecoveryMessage(
      (await readCommit(withObjectsOf({ call, repository }, save), history, save)).message,
    );
    if ((state?.tip ?? state?.head) === fork)
      return { base: state?.base ?? (base === fork ? '' : base), fork: state?.fork ?? null };
    save = state?.previous ?? null;
  }
  return { base, fork: base === fork || (await listBaseCommits(call, repository, base)).length === 0 ? fork : null };
}

/** Undefined if the worktree is no task's. It writes nothing. */
export async function deriveRecord(
  call: Call,
  repository: Repository & { settings?: Settings; worktreesDirectory?: string },
  { gitDir, path }: LinkedWorktree,
): Promise<TaskRecord | undefined> {
  const { refs, settings = { branchFor: getFormat1Branch } } = repository;
  const id = basename(path);
  const known = { id, path, registration: basename(gitDir) };
  const checkedOut = toShortBranchName((await refs.readCheckedOutBranch(call, gitDir)) ?? '');
  const generatedNames = [settings.branchFor(id), getFormat1Branch(id)];
  const unclaimed: string[] = [];
  for (const branch of new Set([checkedOut, ...generatedNames].filter(isValidBranch))) {
    const entry = await readCreationEntry(call, refs, BRANCH_PREFIX + branch);
    if (entry?.id === id) return { ...known, branch, ...(await deriveOrigin(call, repository, entry)) };
    const matchesId = generatedNames.includes(branch) || branch.endsWith(id);
    if (!entry && matchesId && (await readRefTip(call, refs, BRANCH_PREFIX + branch))) unclaimed.push(branch);
  }
  if (dirname(path) !== repository.worktreesDirectory && !isWorktreesDirectory(dirname(path), repository))
    return undefined;
  return { ...known, branch: unclaimed[0] ?? settings.branchFor(id), base: '', fork: null };
}
