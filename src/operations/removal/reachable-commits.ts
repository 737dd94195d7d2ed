// The commits that a worktree's git directory and a branch's reflog name. A removal deletes both, and
// an agent's detached commit, or one that it amended or reset away, may be named nowhere else.
import { openWorktreeRefs } from '../../backends/select.js';
import type { ProjectContext } from '../project/context.js';
import { isAutostash } from '../snapshot/pins.js';

export interface ReachableCommits {
  /** Those that are not known to be behind one of the `tips`. */
  others: string[];
  /** Those of `others` that hold uncommitted work: an autostash, or a commit of pending work that was rolled back. */
  uncommitted: string[];
  /** Whether HEAD or the branch was ever anywhere else. */
  hasMoved: boolean;
}

export async function findReachableCommits(
  project: ProjectContext,
  gitDir: string | undefined,
  branchRef: string | undefined,
  tips: string[],
): Promise<ReachableCommits> {
  const { call, history } = project;
  const names = gitDir === undefined ? undefined : await openWorktreeRefs(project, gitDir).refs.readWorktreeRefs(call);
  const [pseudorefs, refs] = [names?.pseudorefs ?? [], [...(names?.refs.values() ?? [])]];
  const entries = [...(names?.reflogs ?? []), ...(branchRef ? await project.refs.readReflog(call, branchRef) : [])];
  const ids = new Set([...entries.flatMap(({ from, to }) => [from ?? '', to]), ...pseudorefs, ...refs]);
  for (const id of [...tips, '']) ids.delete(id);
  const hasMoved = ids.size > 0;
  // A plain commit has the one before as its parent, so most tasks read no object.
  for (const { from, to, message } of entries) {
    if (from !== null && from !== to && /^commit( \(merge\))?: /.test(message)) ids.delete(from);
  }
  const candidates = [...ids];
  const types = candidates.length > 0 ? await history.readObjectTypes(call, candidates) : [];
  const nonCommit = candidates.find((id, i) => refs.includes(id) && !['commit', 'missing'].includes(types[i] ?? ''));
  if (nonCommit) throw new Error(`one of the worktree's own refs points at ${nonCommit}, which is not a commit`);
  const others = candidates.filter((_, i) => types[i] === 'commit');
  const commits = others.length > 0 ? await history.readCommits(call, others) : [];
  const isRolledBack = (id: string, parent?: string): boolean =>
    entries.some(({ from, message }) => from === id && message === `reset: moving to ${parent}`);
  const uncommitted = commits.flatMap((commit, i) => {
    const id = others[i] as string;
    return isAutostash(commit) || isRolledBack(id, commit.parents[0]) ? id : [];
  });
  return { others, uncommitted, hasMoved };
}
