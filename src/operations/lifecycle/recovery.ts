import { join } from 'node:path';
import { withoutSignal } from '../../util/call.js';
import { getErrorMessage, requireArgument, TaskdiffError } from '../../util/errors.js';
import { listIfExists, lstatIfExists } from '../../platform/files.js';
import { GlobalCache } from '../../util/lru-cache.js';
import { unbundleCheckpoints } from '../checkpoint/bundle.js';
import { removeTree } from '../../backends/directory-tree.js';
import { withIndexLock } from '../../git/index-lock.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import { INITIALIZING, isUnfinished, unlockIfReason, writeLinks } from '../../git/linked-worktrees.js';
import { openWorkingTreeAt, openWorktreeRefs } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import { isWorktreesDirectory } from '../../git/worktrees-directory.js';
import { readCommit } from '../../repository/history.js';
import { hasFlags } from '../../repository/work-tree.js';
import { readRefTip } from '../../repository/ref-store.js';
import { getSiblingPath, renameIntoWorktreePath } from '../../storage/sibling-paths.js';
import { type CreateOptions, type CreateRequest, TaskCreation, finishWorktree } from './create.js';
import { addBranchConfig } from './remote-branch.js';
import { readCurrentRecord } from '../project/current-record.js';
import { type GitState, restoreGitState, restoreSettings, STATE_FILE } from '../removal/git-state.js';
import { listSetRepositories, restoreIgnoredFiles } from '../removal/ignored-store.js';
import { waitForDeletion } from '../removal/background-deletion.js';
import type { TaskJournal } from '../../storage/journal.js';
import { replaceDeletedBase } from '../removal/stacked-tasks.js';
import { withTaskLock } from '../removal/task-lock.js';
import { requireValidBranch, requireTaskId } from '../project/names.js';
import { isTracked, findDirectoryOwner } from '../removal/ownership.js';
import { type ProjectContext, listBranchUsers } from '../project/context.js';
import { checkOutSubmodules } from '../provision/submodules.js';
import { applySubmoduleEdits, checkOutSnapshot, hasSubmoduleEdits } from '../snapshot/checkout.js';
import { throwSnapshotError } from '../snapshot/damage.js';
import { readExactFiles } from '../snapshot/exact-files.js';
import { restoreLfsObjects } from '../snapshot/lfs-objects.js';
import { getStoreDirectory, withSnapshotObjects } from '../snapshot/layout.js';
import { publishCommits } from '../snapshot/pins.js';
import { listSnapshotRefs, migrateLateSnapshots, readSnapshotRef, withSnapshotStore } from '../snapshot/store.js';
import { findSourceCheckout, provisionWorktree } from '../provision/provision.js';
import { type TaskRecord, writeRecord } from '../../storage/record.js';
import { fromStoredPath } from '../../storage/stored-path.js';
import {
  RECOVERY_RETENTION_MS,
  parseRecoveryMessage,
  RECOVERY_PREFIX,
  type RecoveryState,
} from '../../storage/recovery-format.js';

export interface Recovery {
  runId: string;
  ref: string;
  commit: string;
  savedAt: Date;
  /** The first removal or prune after this drops it. */
  expiresAt: Date;
  /** The commits of the task's earlier saves, newest first. */
  earlier: string[];
}

export interface RecoverOptions extends CreateOptions {
  /** One of the recovery's `earlier` commits, to restore instead of the newest. */
  commit?: string;
}

interface Save {
  time: number;
  earlier: string[];
}

/** By commit id. Each earlier save is found only by reading the one after it. */
const savesByCommit = new GlobalCache<Save>(4096);

async function readSave(project: ProjectContext, commit: string): Promise<Save> {
  const cached = savesByCommit.get(commit);
  if (cached) return cached;
  const { time, message } = await readCommit(withSnapshotObjects(project.call, project), project.history, commit);
  const previous = parseRecoveryMessage(message)?.previous;
  const earlier = previous ? [previous, ...(await readSave(project, previous)).earlier] : [];
  return savesByCommit.set(commit, { time, earlier });
}

async function readRecovery(project: ProjectContext, ref: string): Promise<Recovery | undefined> {
  const commit = await readSnapshotRef({ call: project.call, repository: project }, ref);
  if (commit === null) return undefined;
  const { time, earlier } = await readSave(project, commit);
  return {
    runId: ref.slice(RECOVERY_PREFIX.length),
    ref,
    commit,
    savedAt: new Date(time * 1000),
    expiresAt: new Date(time * 1000 + RECOVERY_RETENTION_MS),
    earlier: [...earlier],
  };
}

/** Newest first. */
export async function listRecoveries(project: ProjectContext): Promise<Recovery[]> {
  await migrateLateSnapshots({ call: project.call, repository: project });
  const found: Recovery[] = [];
  for (const ref of (await listSnapshotRefs({ call: project.call, repository: project }, RECOVERY_PREFIX)).keys()) {
    const recovery = await readRecovery(project, ref);
    if (recovery) found.push(recovery);
  }
  return found.sort((a, b) => b.savedAt.getTime() - a.savedAt.getTime());
}

/** Restoring overwrites files, so it needs a new worktree. Mere files at the path, such as a cache, join that. */
async function requireNoWorktree(project: ProjectContext, id: string, path: string, branch: string): Promise<void> {
  const hasFiles = (directory: string): boolean => listIfExists(directory).length > 0;
  const isStray = async (): Promise<boolean> =>
    findDirectoryOwner(project, path) === 'nobody' &&
    !lstatIfExists(join(path, '.git')) &&
    !(await isTracked(project, path));
  const users = (await listBranchUsers(project, BRANCH_PREFIX + branch)).map((user) => user.path);
  const occupied = hasFiles(path) && !(await isStray()) ? path : users.find(hasFiles);
  if (occupied)
    throw new TaskdiffError(
      'exists',
      `cannot recover ${id} while its worktree exists at ${occupied}; remove that first`,
    );
}

/** Puts HEAD on the branch that it was on, unless that has moved on or is in use. Then it is detached. */
async function restoreHead(
  project: ProjectContext,
  { refs }: Repository,
  head: string,
  state: RecoveryState,
): Promise<void> {
  const { call, identities } = project;
  const now = await refs.readHead(call);
  // Without its own line, HEAD was detached, or the recovery is of format 1 and has no branch's name either.
  const ref = state.headRef ?? (state.branch ? null : now.ref);
  const requested = ref === BRANCH_PREFIX + state.branch ? now.ref : ref;
  if (now.ref === requested && now.commit === head) return;
  const isFree =
    requested !== null && requested !== now.ref && (await listBranchUsers(project, requested)).length === 0;
  if (isFree && !(await readRefTip(call, refs, requested)))
    await refs.updateRef(call, { ref: requested, from: null, to: head, message: 'recover a worktree', identities });
  await refs.setHead(call, isFree && (await readRefTip(call, refs, requested)) === head ? requested : head, identities);
}

/** The worktree is built at a temporary path and then renamed, so that it appears atomically. */
async function rebuildWorktree(
  project: ProjectContext,
  journal: TaskJournal,
  request: CreateRequest,
  commit: string,
  state: RecoveryState,
): Promise<TaskRecord> {
  const { call, settings } = project;
  const path = join(project.worktreesDirectory, request.id);
  const head = state.head ?? commit;
  const directory = join(getSiblingPath(path, 'trash'), request.id);
  const scope = { call, repository: project };
  const storeCall = withSnapshotObjects(call, project);
  const text =
    state.gitState && (await project.differ.readStored(storeCall, { commit: state.gitState }, STATE_FILE, Infinity));
  const gitState = text ? (JSON.parse(text.toString()) as GitState) : undefined;
  // git's state files may name any other parent, such as an autostash.
  const { parents } = await readCommit(storeCall, project.history, commit);
  const ownCommits = [state.exact, state.lfsObjects, state.gitState, state.checkpoints, state.previous];
  const namedCommits = Object.keys({ ...gitState?.files, ...gitState?.refs }).length > 0 ? parents : [];
  await publishCommits(scope, [
    head,
    state.tip,
    state.staged,
    state.conflicts,
    ...namedCommits.filter((id) => !ownCommits.includes(id)),
  ]);
  if (state.lfsObjects) await restoreLfsObjects(scope, state.lfsObjects);
  async function finish(repository: Repository): Promise<void> {
    const { workTree, gitDir } = repository;
    const checkedOut = (await repository.refs.readHead(call)).commit ?? head;
    await restoreHead(project, repository, head, state);
    await withIndexLock(call, repository, async (temporaryIndex, publish) => {
      await checkOutSnapshot({ call, repository }, { from: checkedOut, to: commit, isFresh: true });
      const index = { staged: state.staged ?? head, conflicts: state.conflicts, flags: gitState?.flags };
      // The checkout has written the index of `checkedOut`.
      if (index.staged === checkedOut && !index.conflicts && !hasFlags(index.flags)) return;
      await workTree.restoreIndex(call, index, temporaryIndex);
      await publish();
    });
    if (gitState) await restoreGitState(project, repository, gitState);
    await addBranchConfig(project, request.branch, gitState?.branchConfig ?? []);
    for (const name of state.ignored?.split(' ') ?? []) await restoreIgnoredFiles(project, name, directory);
    call.signal?.throwIfAborted();
    // A relative link would lead nowhere from the new path.
    writeLinks({ gitDir, path: directory });
    renameIntoWorktreePath(directory, path, settings.onWarning);
  }
  const origin = { base: state.base ?? '', fork: state.fork ?? null, start: state.tip ?? head };
  const configure = (gitDir: string): void => restoreSettings(project, gitDir, gitState);
  return new TaskCreation(project, journal, request, { directory, origin, configure, finish }).run();
}

async function findSave(project: ProjectContext, id: string, requested?: string): Promise<[string, RecoveryState]> {
  const [call, { history }] = [withSnapshotObjects(project.call, project), project];
  const findRecovery = (): Promise<Recovery | undefined> => readRecovery(project, RECOVERY_PREFIX + id);
  const recovery =
    (await findRecovery()) ??
    (await migrateLateSnapshots({ call: project.call, repository: project }).then(findRecovery));
  if (!recovery) throw new TaskdiffError('not_found', `there is no recovery for ${id}`);
  const commit = requested ?? recovery.commit;
  if (![recovery.commit, ...recovery.earlier].includes(commit))
    throw new TaskdiffError(
      'not_found',
      `cannot recover ${id}: ${commit} is not one of its saves; choose one that recoveries lists`,
    );
  const state = parseRecoveryMessage((await readCommit(call, history, commit)).message);
  requireArgument(state, `${recovery.ref} is not in a format that this release knows; upgrade taskdiff`);
  return [commit, state];
}

/** The directory that the task was in, if that is known and still there. */
export async function findRecoveryDirectory(
  project: ProjectContext,
  id: string,
  commit?: string,
): Promise<string | undefined> {
  await waitForDeletion(project, id);
  const [, { directory }] = await findSave(project, id, commit);
  const path = directory && fromStoredPath(project.commonDir, decodeURI(directory));
  return path && lstatIfExists(path) && isWorktreesDirectory(path, project) ? path : undefined;
}

/** The work is recovered, so a failure to provision is only a warning. */
function warnOfProvisioningFailure({ call, settings }: ProjectContext, path: string, error: unknown): void {
  call.signal?.throwIfAborted();
  settings.onWarning(`recovered ${path}, but ${getErrorMessage(error)}`, 'left_behind');
}

/** Restores the edits and the ignored files of submodules, and checks those out if it must. */
async function restoreSubmoduleFiles(
  project: ProjectContext,
  path: string,
  commit: string,
  state: RecoveryState,
): Promise<void> {
  const { call } = project;
  const files = await readExactFiles({ call, repository: project }, commit);
  const hasEdits = files !== undefined && hasSubmoduleEdits(files);
  const ignored = (state.ignored?.split(' ') ?? []).flatMap((name) =>
    listSetRepositories(project, name).map((repository) => ({ name, repository })),
  );
  const task = (hasEdits || ignored.length > 0) && (await openWorkingTreeAt(call, path));
  if (!task) return;
  try {
    const source = await findSourceCheckout(project, task);
    if (source) await checkOutSubmodules(project, source.root, task, getSiblingPath(path, 'trash'));
    if (hasEdits) await applySubmoduleEdits({ call, repository: task }, commit, files);
  } catch (cause) {
    const remedy = `they are the files of the commit ${state.exact} in ${getStoreDirectory(project.commonDir)}`;
    const error = new Error(`not the edits in its submodules (${getErrorMessage(cause)}); ${remedy}`);
    warnOfProvisioningFailure(project, path, hasEdits ? error : cause);
  }
  for (const { name, repository } of ignored)
    await restoreIgnoredFiles(project, name, path, repository).catch((error: unknown) =>
      warnOfProvisioningFailure(project, path, error),
    );
}

/** Recreates the task in the project's worktrees directory. */
export function recoverTask(
  project: ProjectContext,
  id: string,
  options: RecoverOptions & Pick<CreateRequest, 'provisions'>,
): Promise<TaskRecord> {
  const { call, config } = project;
  requireTaskId(id);
  const path = join(project.worktreesDirectory, id);
  return withTaskLock(project, path, async (journal) => {
    await waitForDeletion(project, path);
    const [commit, state] = await findSave(project, id, options.commit);
    const branch = requireValidBranch(id, state.branch ?? project.settings.branchFor(id));
    const isRebuilt = journal.entry?.type === 'recover' && lstatIfExists(join(path, '.git'));
    if (!isRebuilt) {
      await requireNoWorktree(project, id, path, branch);
      await withSnapshotStore({ call, repository: project }, () =>
        rebuildWorktree(project, journal, { id, branch, onProgress: options.onProgress }, commit, state),
      ).catch((error: unknown) =>
        throwSnapshotError({ call, repository: project }, 'recover', { commit, head: state.head }, error),
      );
    }
    const owner = findDirectoryOwner(project, path);
    const rebuilt = typeof owner === 'object' && (await readCurrentRecord(project, path, owner.gitDir));
    if (!rebuilt) throw new Error(`the worktree ${path} was deleted concurrently; retry`);
    let record = { ...rebuilt, ...(JSON.parse(state.record ?? '{}') as Partial<TaskRecord>) };
    if (state.outerBases) record = await replaceDeletedBase(project, record, state.outerBases.split(' '));
    if (state.record) writeRecord(project, record);
    const { gitDir } = owner;
    if (state.checkpoints)
      await unbundleCheckpoints({ call: withoutSignal(call), repository: project }, id, state.checkpoints);
    writeLinks({ gitDir, path }, config.getBoolean('worktree.userelativepaths'));
    await removeTree(withoutSignal(call), getSiblingPath(path, 'trash'));
    const { commit: head } = await openWorktreeRefs(project, gitDir).refs.readHead(call);
    if (head !== null && isUnfinished(gitDir)) {
      try {
        const task = options.provisions && (await openWorkingTreeAt(call, path));
        if (task)
          await provisionWorktree(project, task).catch((error: unknown) =>
            warnOfProvisioningFailure(project, path, error),
          );
        await restoreSubmoduleFiles(project, path, commit, state);
        await finishWorktree(project, { gitDir, path }, head);
      } finally {
        unlockIfReason(gitDir, INITIALIZING);
      }
    }
    journal.delete();
    return record;
  });
}
