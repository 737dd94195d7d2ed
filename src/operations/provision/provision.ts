// Copies submodules and selected ignored files from the main checkout into a new task.
import { join } from 'node:path';
import { decodePath, lstatDiskPath } from '../../platform/byte-paths.js';
import { copyFiles } from '../../backends/copy-files.js';
import { isBare, openWorkingTreeAt } from '../../backends/select.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import type { Progress } from '../../repository/work-tree.js';
import { readGitFile } from '../../git/linked-worktrees.js';
import { isWithin } from '../../git/location.js';
import type { Repository } from '../../repository/repository.js';
import { getSiblingPath } from '../../storage/sibling-paths.js';
import { coversPath } from '../../platform/path-set.js';
import { listBranchUsers, type ProjectContext } from '../project/context.js';
import {
  compactPaths,
  loadProtectedPaths,
  readIncludeRules,
  readProtectedPaths,
  writeProtectedPaths,
} from '../commit/protected-paths.js';
import { readRecord } from '../../storage/record.js';
import { listCandidateBranches } from '../project/base-names.js';
import { listIncludeProblems } from './include-warnings.js';
import { retargetCopies } from './retarget-copies.js';
import { checkOutSubmodules } from './submodules.js';

/** The main checkout. A bare repository has none, so it is the worktree of the task's base, or else of HEAD's branch. */
export async function findSourceCheckout(project: ProjectContext, task: Repository): Promise<Repository | undefined> {
  const { call, refs, commonDir, config } = project;
  if (!isBare(project)) return project;
  const base = readRecord(commonDir, task.root)?.base;
  const headRef = await refs.readCheckedOutBranch(call, commonDir);
  for (const ref of [...(base ? listCandidateBranches(config, base) : []), ...(headRef ? [headRef] : [])])
    for (const { path } of await listBranchUsers(project, ref)) {
      const source = path === task.root ? undefined : await openWorkingTreeAt(call, path);
      if (source?.commonDir === commonDir) return source;
    }
  return undefined;
}

/** A parent task may have committed a protected path, which its child inherits when the parent is removed. */
async function listInheritedPaths(project: ProjectContext, base: string, fork: string | null): Promise<string[]> {
  const { call, refs } = project;
  if (fork === (await refs.readHead(call)).commit) return [];
  const user = (await listBranchUsers(project, BRANCH_PREFIX + base)).find(({ gitDir }) => gitDir !== project.gitDir);
  const parent = user && (await openWorkingTreeAt(call, user.path));
  return parent ? [...(await loadProtectedPaths(call, parent))] : [];
}

/** Must precede the copy, so that a kill leaves no copied file unprotected. */
async function protectCopies(
  project: ProjectContext,
  task: Repository,
  paths: string[],
  isNewCheckout: boolean,
): Promise<void> {
  const { call } = project;
  const record = isNewCheckout ? readRecord(task.commonDir, task.root) : undefined;
  // A reused branch or recovered work may contain earlier copies that are no longer ignored, and so not in `paths`.
  const hasNoWork = record && record.fork === (await task.refs.readHead(call)).commit;
  const existing = hasNoWork
    ? new Set([
        ...(readProtectedPaths(task.gitDir) ?? []),
        ...(await listInheritedPaths(project, record.base, record.fork)),
      ])
    : await loadProtectedPaths(call, task);
  const absentDirectories = new Map<string, boolean>();
  const added = compactPaths(
    paths.filter((path) => !coversPath(existing, path)),
    (directory) => absentDirectories.getOrInsertComputed(directory, () => !lstatDiskPath(task.root, directory)),
  );
  writeProtectedPaths(task, [...existing, ...added]);
}

/**
 * It overwrites nothing, so it can resume after a kill. A caller that has just checked the task out passes `onListed`,
 * which receives the paths about to be copied, with one character per byte.
 */
export async function provisionWorktree(
  project: ProjectContext,
  task: Repository,
  onProgress?: (progress: Progress) => void,
  onListed?: (paths: string[]) => void,
): Promise<void> {
  const { call, settings, commonDir } = project;
  const source = await findSourceCheckout(project, task);
  if (!source) return;
  const [from, to] = [source.root, task.root];
  await checkOutSubmodules(project, from, task, getSiblingPath(to, 'trash'));
  const rules = readIncludeRules(from, source.config);
  if (rules === undefined) return;
  const listed = await source.workTree.listIncluded(call, rules, to);
  const paths = listed.filter((path) => !path.endsWith('/'));
  onListed?.(paths);
  await protectCopies(project, task, paths, onListed !== undefined);
  retargetCopies(from, to, paths, await copyFiles(call, { from, to, paths, onProgress }));
  const repositories = listed
    .filter((path) => path.endsWith('/') && !isWithin(readGitFile(join(from, decodePath(path))) ?? '', commonDir))
    .map((path) => path.slice(0, -1));
  for (const problem of listIncludeProblems({ from, to, copiedPaths: paths, repositories }))
    settings.onWarning(`${join(from, '.worktreeinclude')}: ${problem}`, 'include_skipped');
}
