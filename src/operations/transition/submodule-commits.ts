// Makes the gitlinks of a task's change usable outside the task.
import { decodePath } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { createPathsError } from '../../util/errors.js';
import { type Entry, isGitlink } from '../../repository/entry.js';
import type { CommitRange } from '../../repository/merger.js';
import type { Location } from '../../git/location.js';
import { readGitmodules, type SubmoduleEntry, SubmoduleRepository } from '../../git/submodule-repository.js';
import { openWorkingTreeAt } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import type { ProjectContext } from '../project/context.js';
import { readRecord } from '../../storage/record.js';
import { listCommittedChanges } from '../diff/merge-commits.js';
import { copyCommit, getSharedCommitRef, locateSubmodule } from './submodule-lookup.js';

interface Destination {
  location: Location;
  /** Returns the name of the ref that protects `commit` from gc. */
  getRef: (commit: string) => string;
}

/** Outside `refs/remotes/`, so that `git push --recurse-submodules=check` still reports the commit as unpushed. */
const getLandedCommitRef = (commit: string): string => `refs/taskdiff/landed/${commit}`;

/** `parent` and `destinations` are checkouts of the superproject that has `gitlinks`. */
async function copyGitlinkCommits(
  call: Call,
  parent: Location,
  destinations: Destination[],
  gitlinks: Entry[],
  gitmodules: Map<string, SubmoduleEntry>,
): Promise<void> {
  for (const { path, id: commit } of gitlinks) {
    const name = gitmodules.get(decodePath(path))?.name;
    const source = locateSubmodule(parent, path, name);
    const repository = source && new SubmoduleRepository(call, source.gitDir);
    if (!source || !repository || !(await repository.hasCommit(commit))) continue;
    const targets = destinations.flatMap(({ location: superproject, getRef }) => {
      const location = locateSubmodule(superproject, path, name);
      return location ? { location, getRef } : [];
    });
    if (targets.length === 0) continue;
    for (const { location, getRef } of targets) await copyCommit(call, source, location, commit, getRef(commit));
    const nested = (await repository.listEntries(commit)).filter(isGitlink);
    if (nested.length > 0)
      await copyGitlinkCommits(call, source, targets, nested, await readGitmodules(call, source, commit));
    await repository.setRef(getSharedCommitRef(commit), commit);
  }
}

/**
 * `change` runs from the task's ancestor to its HEAD. `baseCheckout` is the root of the worktree that has the base checked out.
 * Rejects with `invalid_argument`, before it copies anything, if `change` adds a gitlink that `.gitmodules` does not describe.
 */
export async function copySubmoduleCommits(
  project: ProjectContext,
  task: Repository,
  change: CommitRange,
  baseCheckout: string | undefined,
): Promise<void> {
  const { call, commonDir } = project;
  const changes = (await listCommittedChanges(call, task, change)).paths
    .values()
    .filter(({ to }) => isGitlink(to))
    .toArray();
  if (changes.length === 0) return;
  const gitmodules = await readGitmodules(call, task, change.to);
  const addedPaths = changes.filter(({ from }) => !isGitlink(from)).map(({ path }) => decodePath(path));
  const unregisteredPaths = addedPaths.filter((path) => !gitmodules.get(path)?.url);
  if (unregisteredPaths.length > 0) {
    const remedy = 'run "git submodule add <url> <path>", or delete its .git and run "git rm --cached <path>"';
    const message = `cannot land a nested repository without a path and a url in .gitmodules (${remedy})`;
    throw createPathsError('invalid_argument', message, unregisteredPaths);
  }
  const destinations: Destination[] = [{ location: project, getRef: getLandedCommitRef }];
  const base = baseCheckout === undefined ? undefined : await openWorkingTreeAt(call, baseCheckout);
  if (base?.commonDir === commonDir && base.gitDir !== project.gitDir)
    destinations.push({
      location: base,
      getRef: readRecord(commonDir, base.root) ? getSharedCommitRef : getLandedCommitRef,
    });
  await copyGitlinkCommits(
    call,
    task,
    destinations,
    changes.map(({ to }) => to as Entry),
    gitmodules,
  );
}
