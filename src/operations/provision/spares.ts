// Maintains the configured number of spares in a worktrees directory, and assigns them to new tasks.
import { join } from 'node:path';
import { runWritingCall } from '../../util/call.js';
import { getErrorMessage, requireArgument } from '../../util/errors.js';
import { readJson, replaceFile, unlinkIfExists } from '../../platform/files.js';
import { withLock } from '../../platform/lock.js';
import { computeShortHash } from '../../util/short-hash.js';
import { listBaseCommits, createUnknownBaseError } from '../project/base-names.js';
import { removeTree } from '../../backends/directory-tree.js';
import type { Progress } from '../../repository/work-tree.js';
import { makeStateDirectory, getStateDirectory, applySharedPermissions } from '../../git/state-directory.js';
import { releaseWorkingTree } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import { getSiblingPath } from '../../storage/sibling-paths.js';
import { makeWorktreesDirectory, type ProjectContext } from '../project/context.js';
import { TASKS_DIR } from '../../git/worktrees-directory.js';
import { toPathKey } from '../../storage/stored-path.js';
import { inheritsCheckoutSettings, listSpareDirectories, Spare } from './spare.js';

/** Keeps the refill from competing with the caller's first operations in the new task. */
const REFILL_DELAY_MS = 200;

export interface PoolConfig {
  count: number;
  base: string;
}

/** The default directory has one pool, wherever that directory is. */
function getPoolFilePath({ commonDir, worktreesDirectory, settings }: ProjectContext, suffix: string): string {
  const key = settings.isDefaultDirectory ? TASKS_DIR : toPathKey(commonDir, worktreesDirectory);
  return join(getStateDirectory(commonDir), `spares-${computeShortHash(key)}.${suffix}`);
}

/** The arguments of the last `prepare`. */
export const readPoolConfig = (project: ProjectContext): PoolConfig | undefined =>
  readJson(getPoolFilePath(project, 'json'));

export const listSpares = (project: ProjectContext): Spare[] =>
  listSpareDirectories(project).flatMap((directory) => Spare.openIfComplete(project, directory) ?? []);

async function resolveBaseTip(project: ProjectContext, base: string): Promise<string> {
  const [tip] = await listBaseCommits(project.call, project, base);
  if (tip === undefined) throw createUnknownBaseError(base);
  return tip;
}

/** The caller holds the pool's lock, so a spare without a label was left by a killed call. */
async function refillPool(project: ProjectContext): Promise<void> {
  const { count = 0, base = '' } = readPoolConfig(project) ?? {};
  for (const [i, spare] of listSpares(project).entries()) if (i >= count || spare.base !== base) spare.discard();
  for (const directory of listSpareDirectories(project)) {
    if (Spare.openIfComplete(project, directory)) continue;
    releaseWorkingTree(join(directory, 'files'));
    await removeTree(project.call, directory);
  }
  while (listSpares(project).length < count) await Spare.build(project, base, await resolveBaseTip(project, base));
}

async function withPoolLock(project: ProjectContext, callback: () => Promise<void>): Promise<void> {
  makeStateDirectory(project);
  return withLock(project.call, getPoolFilePath(project, 'lock'), callback);
}

/** Without `poolConfig`, it deletes all spares. */
export async function prepareSpares(project: ProjectContext, poolConfig: PoolConfig | undefined): Promise<void> {
  const file = getPoolFilePath(project, 'json');
  if (poolConfig) {
    requireArgument(
      !inheritsCheckoutSettings(project),
      `cannot prepare spares: ${project.root} is a sparse checkout, or its config.worktree changes checkouts; create tasks without spares`,
    );
    await resolveBaseTip(project, poolConfig.base);
    makeWorktreesDirectory(project);
  }
  await withPoolLock(project, async () => {
    if (poolConfig) {
      replaceFile(file, JSON.stringify(poolConfig));
      applySharedPermissions(file, project.config);
    } else for (const suffix of ['', '.new']) unlinkIfExists(file + suffix);
    // After a restart, this validation also fills the caches.
    for (const spare of poolConfig ? listSpares(project) : [])
      if (!(await spare.isValid().catch(() => false))) spare.discard();
    await refillPool(project);
  });
}

const refilling = new Set<string>();

/** Runs in the background. If the process exits first, the next `create` or `prepare` resumes the refill. */
function scheduleRefill(project: ProjectContext): void {
  const { worktreesDirectory, root, settings } = project;
  if (refilling.has(worktreesDirectory)) return;
  refilling.add(worktreesDirectory);
  const refill = (): Promise<void> =>
    runWritingCall('project.refill', root, undefined, (call) => {
      call.inBackground = true;
      const backgroundProject = { ...project, call };
      refilling.delete(worktreesDirectory);
      return readPoolConfig(backgroundProject)
        ? withPoolLock(backgroundProject, () => refillPool(backgroundProject))
        : Promise.resolve();
    }).catch((error: unknown) => settings.onWarning(`cannot make a spare: ${getErrorMessage(error)}`, 'spare_failed'));
  setTimeout(() => void refill(), REFILL_DELAY_MS).unref();
}

/** Fills a registered worktree, which contains only `.git`, and writes its temporary index. False if no spare is usable. */
export async function fillFromSpare(
  project: ProjectContext,
  task: Repository,
  {
    commit,
    temporaryIndex,
    onProgress,
  }: { commit: string; temporaryIndex: string; onProgress?: (progress: Progress) => void },
): Promise<boolean> {
  if (!readPoolConfig(project) || inheritsCheckoutSettings(task)) return false;
  const { call } = project;
  const buildDirectory = getSiblingPath(task.root, 'trash');
  try {
    for (const spare of listSpares(project)) {
      if (!(await spare.claim(task, commit, buildDirectory))) continue;
      if (await spare.transferToTask(task, temporaryIndex)) {
        await removeTree(call, buildDirectory);
        onProgress?.({ completed: spare.fileCount, total: spare.fileCount });
        return true;
      }
    }
    return false;
  } finally {
    scheduleRefill(project);
  }
}
