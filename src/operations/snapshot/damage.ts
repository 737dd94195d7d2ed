// A snapshot loses the commit that it is based on if its pin is deleted or rewritten, as by `git filter-repo`, and gc runs.
import { join } from 'node:path';
import { TaskdiffError } from '../../util/errors.js';
import { deleteEmptyObjects } from '../../git/object-directory.js';
import { getStoreDirectory, openStoreObjects, runStoreGit, type SnapshotScope } from './layout.js';

/** Rethrows `cause`, or explains it if `head`, the commit that the snapshot `commit` is based on, was pruned. */
export async function throwSnapshotError(
  { call, repository }: SnapshotScope,
  operation: 'restore' | 'recover',
  { commit, head }: { commit: string; head?: string | null },
  cause: unknown,
): Promise<never> {
  const isPresent = !head || openStoreObjects(repository).hasObject(head);
  if (isPresent || (await repository.history.resolveCommit(call, head).catch(() => head)) !== null) throw cause;
  throw new TaskdiffError(
    'not_found',
    `cannot ${operation} ${commit}: its HEAD commit ${head} was pruned after its pin was deleted or rewritten; fetch that ` +
      `commit, or read the uncommitted files with git --git-dir=${getStoreDirectory(repository.commonDir)} show ${commit}:<path>`,
    { cause },
  );
}

/**
 * The store's objects that `tips` reach, as input lines for `git pack-objects`, and the repository's commits that they
 * are based on. Unlike git's own traversal, it tolerates missing objects. `scope` reads the store.
 */
export async function listSurvivingObjects(
  scope: SnapshotScope,
  tips: string[],
  pinned: Set<string>,
): Promise<{ objectLines: string[]; baseCommits: string[] }> {
  const { call, repository } = scope;
  deleteEmptyObjects(join(getStoreDirectory(repository.commonDir), 'objects'));
  const objects = openStoreObjects(repository);
  const isOwn = (id: string): boolean => !pinned.has(id) && objects.hasObject(id);
  const [seen, trees] = [new Set(tips), [] as string[]];
  for (let ids = [...seen].filter(isOwn); ids.length > 0;) {
    const commits = await repository.history.readCommits(call, ids);
    trees.push(...commits.map(({ tree }) => tree).filter(isOwn));
    const parents = [...new Set(commits.flatMap((commit) => commit.parents)).difference(seen)];
    for (const id of parents) seen.add(id);
    ids = parents.filter(isOwn);
  }
  const lines = await runStoreGit(scope, ['rev-list', '--objects', '--missing=allow-any', '--stdin'], trees);
  const foreignCommits = [...seen].filter((id) => !isOwn(id));
  const types = await repository.history.readObjectTypes(call, foreignCommits);
  return {
    objectLines: [...seen, ...lines].filter((line) => isOwn(line.replace(/ .*/s, ''))),
    baseCommits: foreignCommits.filter((_, i) => types[i] === 'commit'),
  };
}
