// A task's record in its current state: migrated if it had none, and with the branch's current name.
import { basename, join } from 'node:path';
import type { Call } from '../../util/call.js';
import { isLinked } from '../../git/location.js';
import { BRANCH_PREFIX, toShortBranchName } from '../../git/ref-names.js';
import { readLinkedWorktree } from '../../git/linked-worktrees.js';
import { openWorktreeRefs } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import { isAncestor } from '../../repository/history.js';
import { readRefTip } from '../../repository/ref-store.js';
import { readCreationEntry } from '../../storage/creation-entry.js';
import { deriveRecord } from './migration.js';
import type { ProjectContext } from './context.js';
import { readRecord, type TaskRecord } from '../../storage/record.js';

export const getTaskGitDir = (commonDir: string, { registration }: TaskRecord): string =>
  join(commonDir, 'worktrees', registration);

/** The name that the task's branch, which is gone, has now. */
async function findRenamedBranch(project: ProjectContext, record: TaskRecord): Promise<string | undefined> {
  const { call, refs, config, history } = project;
  const gitDir = getTaskGitDir(project.commonDir, record);
  if (basename(readLinkedWorktree(gitDir)?.path ?? '') !== record.id) return undefined;
  let ref = BRANCH_PREFIX + record.branch;
  for (const { message } of await openWorktreeRefs(project, gitDir).refs.readReflog(call, 'HEAD')) {
    const [, from, to] = /^Branch: renamed ([^ ]+) to ([^ ]+)$/.exec(message) ?? [];
    if (to && from === ref) ref = to;
  }
  if (await readRefTip(call, refs, ref)) return toShortBranchName(ref);

  const checkedOut = await refs.readCheckedOutBranch(call, gitDir);
  const tip = checkedOut && (await readRefTip(call, refs, checkedOut));
  if (!checkedOut || !tip) return undefined;
  const name = toShortBranchName(checkedOut);
  if ((await readCreationEntry(call, refs, checkedOut))?.id === record.id) return name;
  // The reflogs have expired. HEAD's branch is assumed to be the task's, unless there is evidence to the contrary.
  const isForeign =
    name === record.base ||
    config.hasKey(`branch.${name}.remote`) ||
    (await refs.readReflog(call, checkedOut)).some(({ message }) => message.startsWith('branch: Created from'));
  const fork = record.fork && (await history.resolveCommit(call, record.fork));
  return !isForeign && fork && (await isAncestor(call, history, fork, tip)) ? name : undefined;
}

/** Undefined if there is no task at the path. `gitDir` is the worktree's, where that is known. It writes nothing. */
export async function readCurrentRecord(
  project: ProjectContext,
  path: string,
  gitDir?: string,
): Promise<TaskRecord | undefined> {
  const { call, refs, commonDir } = project;
  const stored = readRecord(commonDir, path);
  if (!stored) return gitDir === undefined ? undefined : deriveRecord(call, project, { gitDir, path });
  if (await readRefTip(call, refs, BRANCH_PREFIX + stored.branch)) return stored;
  const branch = await findRenamedBranch(project, stored);
  return branch === undefined ? stored : { ...stored, branch };
}

const derivedRecords = new WeakMap<Repository, TaskRecord | undefined>();

/** The record of the task whose working tree this is, for a call that only reads. Its branch may be out of date. */
export async function readWorktreeRecord(call: Call, repository: Repository): Promise<TaskRecord | undefined> {
  if (!isLinked(repository)) return undefined;
  const { commonDir, gitDir, root } = repository;
  const stored = readRecord(commonDir, root);
  if (stored) return stored;
  if (!derivedRecords.has(repository))
    derivedRecords.set(repository, await deriveRecord(call, repository, { gitDir, path: root }));
  return derivedRecords.get(repository);
}
