// `git add -A` and `git commit`, unless there is a commit blocker.
import { join } from 'node:path';
import { decodePath, encodePath, splitFields } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { createPathsError, requireArgument, TaskdiffError } from '../../util/errors.js';
import { statIfExists } from '../../platform/files.js';
import { stageAllExcept } from '../../backends/stage-except.js';
import type { PathChange } from '../../repository/checkout-backend.js';
import type { PendingChanges, StageResult } from '../../repository/work-tree.js';
import { withIndexLock } from '../../git/index-lock.js';
import { readMergeHeads } from '../../git/merge-heads.js';
import { startAutoMaintenance } from '../../git/maintenance.js';
import { requireFinished } from '../../git/linked-worktrees.js';
import { runGit } from '../../git/run.js';
import type { Repository } from '../../repository/repository.js';
import { readCommit } from '../../repository/history.js';
import type { Head } from '../../repository/ref-store.js';
import { commitStaged, type StagedCommit, cleanUpMessage } from './commit.js';
import { findCommitBlocker } from './commit-blockers.js';
import { coversPath, findCoveringPath, parsePathSet, type PathSet } from '../../platform/path-set.js';
import { createProtectedPathError, filterProtectedPaths, loadProtectedPaths } from './protected-paths.js';
import type { Settings } from '../project/settings.js';
import { isPartiallyWritten } from '../../storage/journal.js';

/** A retry means that another process committed concurrently. */
const MAX_ATTEMPTS = 10;

export interface CommitRequest extends Omit<StagedCommit, 'head' | 'tree'> {
  /** Literal files or directories that are left out of the commit, even if staged, and unchanged on disk. */
  excludedPaths?: readonly string[];
}

interface CommitStatus {
  head: Head;
  pending: PendingChanges;
  merging: boolean;
  blocker?: TaskdiffError;
  indexFingerprint: string;
  /** The excluded paths that have changes. */
  exclusions: string[];
}

function getIndexFingerprint({ gitDir }: Repository): string {
  const stat = statIfExists(join(gitDir, 'index'));
  return `${stat?.ino} ${stat?.size} ${stat?.ctimeMs}`;
}

/** A merge commit without the merge's changes to a path would revert them, so git refuses a partial one. */
async function findPartialMerge(
  call: Call,
  { merger }: Repository,
  head: string,
  excluded: PathSet,
): Promise<TaskdiffError | undefined> {
  const staged = excluded.size > 0 ? await merger.listStaged(call, head) : [];
  const paths = staged.flatMap(({ path }) => (coversPath(excluded, path) ? decodePath(path) : []));
  if (paths.length === 0) return undefined;
  return createPathsError('in_progress', 'cannot commit a merge that changes excludedPaths; finish or abort it', paths);
}

/** `paths` are protected, and not in HEAD. One that a merge brings in is tracked by others, and so no secret. */
async function findProtectedAddition(
  call: Call,
  repository: Repository,
  head: string | null,
  paths: string[],
): Promise<TaskdiffError | undefined> {
  const ranges =
    head === null || paths.length === 0 ? [] : readMergeHeads(repository).map((to) => ({ from: head, to }));
  const merged = ranges.length > 0 ? await repository.merger.listCommitted(call, ranges) : [];
  const refused = paths.filter((path) => !merged.some((changes) => changes.paths.has(path)));
  return refused.length > 0 ? createProtectedPathError('commit', 'unstage and ignore them', refused) : undefined;
}

/** What `git add -A` would change against `head`. */
async function listPendingChanges(
  call: Call,
  repository: Repository,
  head: string | null,
  { scan }: PendingChanges,
): Promise<PathChange[]> {
  if (head !== null) return repository.merger.listUncommitted(call, head, scan);
  const { output } = await runGit(call, repository, ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  return splitFields(output).map((path) => ({ path: path.replace(/\/$/, '') }));
}

async function readCommitStatus(call: Call, repository: Repository, request: CommitRequest): Promise<CommitStatus> {
  const indexFingerprint = getIndexFingerprint(repository);
  const head = await repository.refs.readHead(call);
  requireFinished(repository);
  // A clone that was made without a checkout has no index.
  if (head.commit !== null && !statIfExists(join(repository.gitDir, 'index')))
    throw new Error(`cannot commit: ${repository.root} has no index; check out a branch there first`);
  const pending = await repository.workTree.readPendingChanges(call, head.commit);
  const merging = statIfExists(join(repository.gitDir, 'MERGE_HEAD')) !== undefined;
  const excluded = parsePathSet(repository.root, 'excludedPaths', request.excludedPaths);
  const allowed = parsePathSet(repository.root, 'allowPaths', request.allowPaths);
  const tracked = pending.tracked.filter((path) => !coversPath(excluded, path.toString('latin1')));
  const blocker = await findCommitBlocker(call, repository, head.commit, { ...pending, tracked });
  const result = { head, pending, merging, blocker, indexFingerprint, exclusions: [...excluded] };
  if (blocker || !(pending.any || merging)) return result;
  const protectedPaths = await loadProtectedPaths(call, repository);
  if (excluded.size + protectedPaths.size === 0) return result;

  const changes = await listPendingChanges(call, repository, head.commit, pending);
  const included = changes.filter(({ path }) => !coversPath(excluded, path));
  const addedPaths = included.flatMap(({ path, from }) => (from ? [] : path));
  const refused = filterProtectedPaths(addedPaths, protectedPaths, allowed);
  return {
    ...result,
    pending: excluded.size > 0 ? { ...pending, any: included.length > 0 } : pending,
    blocker:
      (await findProtectedAddition(call, repository, head.commit, refused)) ??
      (merging && head.commit !== null ? await findPartialMerge(call, repository, head.commit, excluded) : undefined),
    exclusions: [...new Set(changes.flatMap(({ path }) => findCoveringPath(excluded, path) ?? []))],
  };
}

const needsStaging = ({ blocker, pending, merging }: CommitStatus): boolean => !blocker && (pending.any || merging);

/** Reads the status without `index.lock` first, so that a clean tree never blocks the agent's git. */
async function stageIfNeeded(
  call: Call,
  repository: Repository,
  request: CommitRequest,
): Promise<CommitStatus & { staged?: StageResult }> {
  const first = await readCommitStatus(call, repository, request);
  if (!needsStaging(first)) return first;
  return withIndexLock(call, repository, async (temporaryIndex, publish) => {
    if (isPartiallyWritten(repository, repository.root))
      throw new TaskdiffError(
        'in_progress',
        `cannot commit in ${repository.root}: a landing, an update or a restore has written only some of its files; retry`,
      );
    const head = await repository.refs.readHead(call);
    const isCurrent =
      getIndexFingerprint(repository) === first.indexFingerprint &&
      head.ref === first.head.ref &&
      head.commit === first.head.commit;
    const current = isCurrent ? first : await readCommitStatus(call, repository, request);
    if (!needsStaging(current)) return current;
    const staged = await (current.exclusions.length > 0
      ? stageAllExcept(call, repository, temporaryIndex, current.exclusions)
      : repository.workTree.stageAll(call, current.head.commit, temporaryIndex, current.pending));
    await publish();
    return { ...current, staged };
  });
}

export interface CommitResult {
  /** Null if there was nothing to commit. */
  commit: string | null;
  /** Why the commit was refused. */
  blocker?: TaskdiffError;
  /** What could not be staged, and why. */
  problems: string[];
  /** A message for each submodule with uncommitted changes, which the commit cannot contain. */
  inSubmodules: string[];
}

export async function commitAll(call: Call, repository: Repository, request: CommitRequest): Promise<CommitResult> {
  requireArgument(
    cleanUpMessage(repository, request.message) !== '',
    'cannot commit: the message is empty after commit.cleanup; pass a message with a line that is not a comment',
  );
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const { head, pending, merging, blocker, staged } = await stageIfNeeded(call, repository, request);
    const isNew =
      staged &&
      (merging ||
        head.commit === null ||
        staged.tree !== (await readCommit(call, repository.history, head.commit)).tree);
    const commit = isNew ? await commitStaged(call, repository, { ...request, head, tree: staged.tree }) : null;
    if (commit === undefined) continue;
    if (commit !== null) startAutoMaintenance(call, repository);
    const excluded = parsePathSet(repository.root, 'excludedPaths', request.excludedPaths);
    const inSubmodules = pending.unsavedSubmodules
      .filter((path) => !coversPath(excluded, encodePath(path)))
      .map((path) => `the submodule '${path}' has uncommitted work`);
    return { commit, blocker, problems: (staged ?? pending).problems, inSubmodules };
  }
  throw new TaskdiffError(
    'locked',
    `cannot commit in ${repository.root}: HEAD was updated concurrently in each of ${MAX_ATTEMPTS} attempts; try again`,
  );
}

/** Throws if there are staging `problems`, so that a partial commit is not reported as a success. */
export function requireCompleteCommit(commit: string | null, problems: string[]): void {
  if (problems.length > 0)
    throw new TaskdiffError(
      'git_failed',
      `cannot commit all changes: ${problems.slice(0, 5).join('; ')}${commit ? '; the rest was committed' : ''}; fix or ignore these paths`,
    );
}

/** Throws on a commit blocker or a path that cannot be staged. Returns null if there was nothing to commit. */
export async function commitOrThrow(
  call: Call,
  repository: Repository,
  request: CommitRequest,
  warn: Settings['onWarning'],
): Promise<string | null> {
  const { commit, blocker, problems, inSubmodules } = await commitAll(call, repository, request);
  if (blocker) throw blocker;
  requireCompleteCommit(commit, problems);
  for (const message of inSubmodules) warn(message, 'submodule_dirty');
  return commit;
}
