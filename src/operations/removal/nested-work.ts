// A recovery holds the edits in a submodule, but neither its commits nor its index, and of another nested repository only
// the ignored files.
import { join } from 'node:path';
import { getErrorMessage } from '../../util/errors.js';
import { listFilesRecursively, listIfExists, lstatIfExists } from '../../platform/files.js';
import { encodePath } from '../../platform/byte-paths.js';
import { readUmask } from '../../platform/proc.js';
import type { Repository } from '../../repository/repository.js';
import { hasFlags, type Snapshot } from '../../repository/work-tree.js';
import { isGitDirectory, isWithin } from '../../git/location.js';
import { listLinkedWorktrees } from '../../git/linked-worktrees.js';
import { openHistory, openWorkingTreeAt } from '../../backends/select.js';
import { isGitlink } from '../../repository/entry.js';
import { readCommit } from '../../repository/history.js';
import type { ProjectContext } from '../project/context.js';
import { findSourceCheckout } from '../provision/provision.js';
import { areReproduced } from '../snapshot/exact-files.js';

/** A worktree keeps its submodules' git directories, those that are no longer checked out too. */
function findGitDirs(directory: string): string[] {
  return listIfExists(directory).flatMap((name) => {
    const path = join(directory, name);
    if (!lstatIfExists(path)?.isDirectory()) return [];
    return isGitDirectory(path) ? [path, ...findGitDirs(join(path, 'modules'))] : findGitDirs(path);
  });
}

/** A worktree's git directory, and those of its submodules. */
export const listGitDirsWithSubmodules = (gitDir: string): string[] => [
  gitDir,
  ...findGitDirs(join(gitDir, 'modules')),
];

/** Adds the repository's `path` to a rejection. */
const withRepositoryInError = <T>(path: string, promise: Promise<T>): Promise<T> =>
  promise.catch((cause: unknown) => {
    throw new Error(`the nested repository ${path} cannot be checked: ${getErrorMessage(cause)}`, { cause });
  });

interface NestedWork {
  gitDirs: string[];
  /** Whether a submodule has edits to save. */
  hasEdits: boolean;
  /** As in a `Snapshot`, for the nested repositories, and relative to the outermost working tree. */
  ignored: Buffer[];
  /** The byte paths of the repositories that have those. */
  repositories: string[];
}

/** Whether a recover will check out the submodule `path` of `parent` at `head`. `source` is `parent` in the main checkout. */
async function isRecoverable(
  { call }: ProjectContext,
  parent: Repository,
  source: string,
  path: string,
  head: string,
): Promise<boolean> {
  const gitlinks = await parent.workTree.listGitlinks(call);
  if (!gitlinks.some((gitlink) => gitlink.path === encodePath(path) && gitlink.id === head)) return false;
  const submodule =
    lstatIfExists(join(parent.root, '.gitmodules')) && (await openWorkingTreeAt(call, join(source, path)));
  return Boolean(submodule && (await submodule.history.resolveCommit(call, head)));
}

/** Throws if a repository in `parent` has files or an index that a recovery cannot hold. */
async function inspectCheckouts(
  project: ProjectContext,
  parent: Repository,
  source: string,
  snapshot: Snapshot,
  skippedPaths: string[] = [],
): Promise<NestedWork> {
  const { call } = project;
  const [directory, umask] = [parent.root, readUmask()];
  const [gitDirs, ignored, repositories] = [[] as string[], [] as Buffer[], [] as string[]];
  let hasEdits = false;
  for (const path of new Set([...snapshot.withDotGit, ...snapshot.submodules])) {
    if (skippedPaths.includes(encodePath(path))) continue;
    const root = join(directory, path);
    if (path.includes('\uFFFD')) throw new Error(`the nested repository ${root} cannot be checked`);
    const nested = await withRepositoryInError(root, openWorkingTreeAt(call, root));
    if (!nested) {
      const isSubmodule = snapshot.submodules.includes(path);
      const [unsaved] = listFilesRecursively(root, isSubmodule ? '' : '.git').filter((name) => name !== '.git');
      const description = isSubmodule ? 'a submodule that is not checked out' : 'a damaged repository';
      if (unsaved) throw new Error(`${join(root, unsaved)} is in ${description}`);
      continue;
    }
    const { commit: head } = await nested.refs.readHead(call);
    const own = await nested.workTree.takeSnapshot(call, { head, isPartial: false, umask });
    const tree = head && (await readCommit(call, nested.history, head)).tree;
    const isIrregular = async (commit: string): Promise<boolean> =>
      !(await areReproduced({ call, repository: nested }, own.irregularFiles, commit, { umask, files: [] }));
    const inner = await inspectCheckouts(project, nested, join(source, path), own);
    const isEdited = own.working !== tree || inner.hasEdits;
    // Of an untracked repository in a submodule, or of a moved one, a recovery has not even the commit's id.
    const changes = own.working === tree || head === null ? [] : await nested.merger.listUncommitted(call, head);
    const savesEdits =
      head !== null &&
      !hasFlags(own.flags) &&
      !changes.some(({ from, to }) => isGitlink(from) || isGitlink(to)) &&
      (isEdited || (await isIrregular(head))) &&
      (await isRecoverable(project, parent, source, path, head));
    if ((isEdited && !savesEdits) || own.staged !== tree || own.conflicts || own.problems.length > 0)
      throw new Error(`the nested repository ${root} has uncommitted work`);
    hasEdits ||= savesEdits;
    gitDirs.push(...listGitDirsWithSubmodules(nested.gitDir), ...inner.gitDirs);
    for (const name of [...own.ignored, ...inner.ignored]) ignored.push(Buffer.concat([Buffer.from(`${path}/`), name]));
    if (own.ignored.length > 0) repositories.push(encodePath(path));
    repositories.push(...inner.repositories.map((each) => `${encodePath(path)}/${each}`));
  }
  return { gitDirs, hasEdits, ignored, repositories };
}

/** Throws if deleting the directory, and the directory of its submodules' git directories, would lose work that a
 * recovery cannot hold. */
export async function checkNestedWork(
  project: ProjectContext,
  directory: string,
  checkout: { repository: Repository; snapshot: Snapshot } | undefined,
  modules: string | undefined,
  skippedPaths?: string[],
): Promise<NestedWork | undefined> {
  const source = checkout?.snapshot.submodules.length
    ? await findSourceCheckout(project, checkout.repository)
    : undefined;
  const work =
    checkout &&
    (await inspectCheckouts(
      project,
      checkout.repository,
      source?.root ?? project.root,
      checkout.snapshot,
      skippedPaths,
    ));
  const gitDirs = new Set([...(work?.gitDirs ?? []), ...(modules ? findGitDirs(modules) : [])]);
  for (const gitDir of gitDirs) {
    if (await withRepositoryInError(gitDir, openHistory(gitDir).hasUnpushedCommits(project.call)))
      throw new Error(`the nested repository ${gitDir} has commits that are on none of its remotes`);
    const outside = listLinkedWorktrees(gitDir).find(({ path }) => !isWithin(path, directory) && lstatIfExists(path));
    if (outside) throw new Error(`the nested repository ${gitDir} has a worktree at ${outside.path}`);
  }
  return work;
}
