// A repository together with a directory of task worktrees.
import { appendFileSync, chmodSync, mkdirSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import type { Call } from '../../util/call.js';
import { requireArgument } from '../../util/errors.js';
import { listIfExists, readIfExists } from '../../platform/files.js';
import { type Identities, resolveIdentities } from '../../git/identity.js';
import {
  hasWorkingTree,
  getRepositoryHome,
  isLinked,
  isWithin,
  resolveRealDirectory,
  resolveRealPath,
} from '../../git/location.js';
import { restrictRoot } from '../../git/copy-permissions.js';
import { applySharedPermissions, makeSharedDirectory } from '../../git/state-directory.js';
import { BRANCH_PREFIX, isValidRefName, toShortBranchName } from '../../git/ref-names.js';
import { listLinkedWorktrees, readGitFile } from '../../git/linked-worktrees.js';
import { openRepository } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import { formatExcludeEntry, WORKTREES_DIRECTORY_MARKER } from '../../git/worktrees-directory.js';
import type { Settings } from './settings.js';

export interface ProjectContext extends Repository {
  call: Call;
  settings: Settings;
  /** A real path, which need not exist yet. */
  worktreesDirectory: string;
  identities: Identities;
}

/** `isExplicit` is as for `openRepository`. */
export async function openContext(
  call: Call,
  settings: Settings,
  repoRoot: string,
  isExplicit = false,
): Promise<ProjectContext> {
  const repository = await openRepository(call, repoRoot, isExplicit);
  const directory = resolveRealPath(resolve(resolveRealDirectory(repoRoot), settings.worktreesDir));
  requireArgument(
    !isWithin(repository.root, directory) && !isWithin(repository.commonDir, directory),
    `worktreesDir ${directory} contains the repository itself; choose another directory`,
  );
  return {
    ...repository,
    call,
    settings,
    worktreesDirectory: directory,
    identities: resolveIdentities(repository.config, settings.fallbackIdentity),
  };
}

function findMainCheckout(repository: Repository): string {
  const { root, commonDir, config } = repository;
  if (!isLinked(repository)) return root;
  if (config.getBoolean('core.bare')) return commonDir;
  const configured = config.getString('core.worktree');
  if (configured !== undefined) return resolveRealPath(resolve(commonDir, configured));
  if (basename(commonDir) === '.git') return dirname(commonDir);
  // git does not record whose a separate git directory is, but tasks are usually inside that checkout or beside it.
  for (let above = dirname(root); above !== dirname(above); above = dirname(above))
    for (const candidate of [above, above.replace(/\.worktrees$/, '')])
      if (readGitFile(candidate) === commonDir) return candidate;
  return commonDir;
}

/** The arguments of `openRepository` for the main checkout of `repository`, or for its git directory if it has none. */
export function locateProject(repository: Repository): [root: string, isExplicit: boolean] {
  const root = findMainCheckout(repository);
  return [root, isLinked(repository) && root === repository.commonDir];
}

/** The project as the task at `path` needs it, whichever directory that is in. */
export const scopeToTaskPath = (project: ProjectContext, path: string): ProjectContext => ({
  ...project,
  worktreesDirectory: dirname(path),
});

/** False for a project that `scopeToTaskPath` has scoped to another directory. */
export const isConfiguredDirectory = ({ root, settings, worktreesDirectory }: ProjectContext): boolean =>
  worktreesDirectory === resolveRealPath(resolve(root, settings.worktreesDir));

function appendOnce(file: string, text: string): void {
  const old = readIfExists(file)?.toString() ?? '';
  if (!old.includes(text)) appendFileSync(file, old === '' ? text : `\n${text}`);
}

/** Gives a new directory the permission bits of the repository's root, which does not protect what is beside it. */
function makeDirectoryLikeRoot({ worktreesDirectory: directory, root, config }: ProjectContext): void {
  if (mkdirSync(directory, { recursive: true, mode: 0o700 }) === undefined) return;
  chmodSync(directory, (statSync(root).mode & 0o7777) | 0o700);
  applySharedPermissions(directory, config);
  restrictRoot(root, directory);
}

export function makeWorktreesDirectory(project: ProjectContext): void {
  const { worktreesDirectory: directory, root, commonDir, config, settings } = project;
  if (settings.isDefaultDirectory && !isWithin(directory, root)) makeDirectoryLikeRoot(project);
  else makeSharedDirectory(directory, config);
  appendOnce(join(directory, '.gitignore'), WORKTREES_DIRECTORY_MARKER);
  // `git clean -x` deletes that file, and leaves the tasks.
  if (hasWorkingTree(project) && isWithin(directory, root) && !isWithin(directory, commonDir))
    appendOnce(
      join(makeSharedDirectory(join(commonDir, 'info'), config), 'exclude'),
      formatExcludeEntry(relative(root, directory)),
    );
}

export interface BranchUser {
  gitDir: string;
  path: string;
  /** Set if the branch is not checked out there, but this unfinished operation will return to it or update it. */
  operation?: 'rebase' | 'bisect';
}

type RefContext = Pick<ProjectContext, 'call' | 'refs' | 'config' | 'commonDir'>;

const resolveRefName = async ({ call, refs }: RefContext, ref: string): Promise<string> =>
  (await refs.resolveSymbolicRef(call, ref)) ?? ref;

/** The refs that an unfinished rebase or bisect in `gitDir` reserves. */
function listReservedRefs(gitDir: string): { ref: string; operation: BranchUser['operation'] }[] {
  const names = listIfExists(gitDir);
  const readLines = (marker: string, file: string): string[] =>
    (names.includes(marker) ? readIfExists(join(gitDir, file)) : undefined)?.toString().split('\n') ?? [];
  const rebased = [
    ...readLines('rebase-apply', 'rebase-apply/head-name'),
    ...readLines('rebase-merge', 'rebase-merge/head-name'),
    ...readLines('rebase-merge', 'rebase-merge/update-refs'),
  ];
  const bisected = readLines('BISECT_LOG', 'BISECT_START').map((name) => BRANCH_PREFIX + toShortBranchName(name));
  return [
    ...rebased.map((ref) => ({ ref, operation: 'rebase' as const })),
    ...bisected.map((ref) => ({ ref, operation: 'bisect' as const })),
  ].filter(({ ref }) => ref.startsWith(BRANCH_PREFIX) && isValidRefName(ref));
}

/** Undefined if the worktree does not use `resolvedRef`, which must not be a symbolic ref. */
async function findBranchUse(
  context: RefContext,
  gitDir: string,
  resolvedRef: string,
): Promise<Pick<BranchUser, 'operation'> | undefined> {
  if ((await context.refs.readCheckedOutBranch(context.call, gitDir)) === resolvedRef) return {};
  for (const { ref, operation } of listReservedRefs(gitDir))
    if ((await resolveRefName(context, ref)) === resolvedRef) return { operation };
  return undefined;
}

/** Whether `listBranchUsers(context, ref)` would list the worktree whose git directory is `gitDir`. */
export const usesBranch = async (context: RefContext, gitDir: string, ref: string): Promise<boolean> =>
  (await findBranchUse(context, gitDir, await resolveRefName(context, ref))) !== undefined;

/** The worktrees for whose sake `git branch --force` refuses to move `ref`. Symbolic refs are resolved. */
export async function listBranchUsers(context: RefContext, ref: string): Promise<BranchUser[]> {
  const { commonDir, config } = context;
  const resolvedRef = await resolveRefName(context, ref);
  const main = config.getBoolean('core.bare') ? [] : [{ gitDir: commonDir, path: getRepositoryHome(commonDir) }];
  const users: BranchUser[] = [];
  for (const worktree of [...main, ...listLinkedWorktrees(commonDir)]) {
    const use = await findBranchUse(context, worktree.gitDir, resolvedRef);
    if (use) users.push({ ...worktree, ...use });
  }
  return users;
}
