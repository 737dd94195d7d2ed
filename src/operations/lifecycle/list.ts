import { basename, dirname } from 'node:path';
import { lstatIfExists } from '../../platform/files.js';
import { toShortBranchName } from '../../git/ref-names.js';
import {
  isLinkedBothWays,
  isLockedByUser,
  isUnfinished,
  listLinkedWorktrees,
  readLinkedWorktree,
  type LinkedWorktree,
} from '../../git/linked-worktrees.js';
import { openWorktreeRefs } from '../../backends/select.js';
import type { Head } from '../../repository/ref-store.js';
import { readCurrentRecord } from '../project/current-record.js';
import type { ProjectContext } from '../project/context.js';

export interface ListedWorktree {
  runId: string;
  path: string;
  /** The branch that is checked out; null if HEAD is detached. */
  branch: string | null;
  /** What the task's branch was forked from; null if that is unknown. */
  baseBranch: string | null;
  /** HEAD's commit; null on a branch without one. */
  head: string | null;
  /** `createWorktree` finishes an `unfinished` one, repairs an `unlinked` one and replaces a `missing` one. */
  state: 'ready' | 'unfinished' | 'unlinked' | 'missing';
  /** By `git worktree lock`. */
  locked: boolean;
}

function readWorktreeState(worktree: LinkedWorktree): ListedWorktree['state'] {
  if (!lstatIfExists(worktree.path)) return 'missing';
  if (!isLinkedBothWays(worktree) || !lstatIfExists(worktree.gitDir)) return 'unlinked';
  return isUnfinished(worktree.gitDir) ? 'unfinished' : 'ready';
}

/** A worktree that is being created or removed may have no HEAD. */
async function readWorktreeHead(project: ProjectContext, gitDir: string): Promise<Head> {
  if (!lstatIfExists(gitDir)) return { ref: null, commit: null };
  try {
    return await openWorktreeRefs(project, gitDir).refs.readHead(project.call);
  } catch (error) {
    if (project.call.signal?.aborted || (readLinkedWorktree(gitDir) && !isUnfinished(gitDir))) throw error;
    return { ref: null, commit: null };
  }
}

export async function describeWorktree(project: ProjectContext, worktree: LinkedWorktree): Promise<ListedWorktree> {
  const { path, gitDir } = worktree;
  const runId = basename(path);
  const [{ ref, commit }, record] = await Promise.all([
    readWorktreeHead(project, gitDir),
    readCurrentRecord(project, path, gitDir),
  ]);
  return {
    runId,
    path,
    branch: ref && toShortBranchName(ref),
    baseBranch: record?.base || null,
    head: commit,
    state: readWorktreeState(worktree),
    locked: isLockedByUser(gitDir),
  };
}

export async function listWorktrees(project: ProjectContext): Promise<ListedWorktree[]> {
  const listed: ListedWorktree[] = [];
  for (const worktree of listLinkedWorktrees(project.commonDir)) {
    if (dirname(worktree.path) === project.worktreesDirectory) listed.push(await describeWorktree(project, worktree));
  }
  return listed.sort((a, b) => (a.runId < b.runId ? -1 : 1));
}
