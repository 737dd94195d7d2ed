// The task diffs, implemented with nodegit's diff API. That API has no `--stat`, and its patch differs from git's.
import { createRequire } from 'node:module';
import type { DiffStat } from 'taskdiff';

type Oid = object;
interface Diff {
  findSimilar(options: { flags: number }): Promise<void>;
  getStats(): Promise<Record<'insertions' | 'deletions' | 'filesChanged', () => number>>;
  toBuf(format: number): Promise<string>;
}
interface Repository {
  getCommit(id: Oid): Promise<{ getTree(): Promise<object> }>;
}
interface Nodegit {
  Repository: { open(path: string): Promise<Repository> };
  Reference: { nameToId(repository: Repository, name: string): Promise<Oid> };
  Merge: { base(repository: Repository, a: Oid, b: Oid): Promise<Oid> };
  Diff: {
    OPTION: Record<'INCLUDE_UNTRACKED' | 'RECURSE_UNTRACKED_DIRS' | 'SHOW_UNTRACKED_CONTENT', number>;
    FIND: Record<'RENAMES' | 'FOR_UNTRACKED', number>;
    FORMAT: Record<'PATCH', number>;
    treeToWorkdirWithIndex(repository: Repository, tree: object, options: { flags: number }): Promise<Diff>;
  };
}

export async function createNodegitDiffs(
  directory: string,
): Promise<{ worktreeShortstat(): Promise<DiffStat>; worktreeDiff(): Promise<string> }> {
  const { Diff, Merge, Reference, Repository } = createRequire(import.meta.url)('nodegit') as Nodegit;
  const repository = await Repository.open(directory);
  async function computeDiff(): Promise<Diff> {
    const ancestor = await Merge.base(
      repository,
      await Reference.nameToId(repository, 'refs/heads/main'),
      await Reference.nameToId(repository, 'HEAD'),
    );
    const tree = await (await repository.getCommit(ancestor)).getTree();
    const flags =
      Diff.OPTION.INCLUDE_UNTRACKED | Diff.OPTION.RECURSE_UNTRACKED_DIRS | Diff.OPTION.SHOW_UNTRACKED_CONTENT;
    const diff = await Diff.treeToWorkdirWithIndex(repository, tree, { flags });
    await diff.findSimilar({ flags: Diff.FIND.RENAMES | Diff.FIND.FOR_UNTRACKED });
    return diff;
  }
  return {
    async worktreeShortstat() {
      const stats = await (await computeDiff()).getStats();
      return { adds: stats.insertions(), dels: stats.deletions(), files: stats.filesChanged() };
    },
    worktreeDiff: async () => (await computeDiff()).toBuf(Diff.FORMAT.PATCH),
  };
}
