// Deletes expired recoveries, checkpoints and copies of ignored files.
import { getErrorMessage } from '../../util/errors.js';
import { GlobalCache } from '../../util/lru-cache.js';
import { expireCheckpoints } from '../checkpoint/list.js';
import { expireIgnoredFiles } from './ignored-store.js';
import type { ProjectContext } from '../project/context.js';
import { compactIfDue, markGarbage } from '../snapshot/compaction.js';
import { type SnapshotScope, withSnapshotObjects } from '../snapshot/layout.js';
import { deleteSnapshotRefs, listSnapshotRefs } from '../snapshot/store.js';
import { RECOVERY_RETENTION_MS, RECOVERY_PREFIX } from '../../storage/recovery-format.js';

/** In milliseconds, by commit. Every removal reads them all. */
const saveTimes = new GlobalCache<number>(20_000);

async function expireRecoveries(scope: SnapshotScope): Promise<void> {
  const { call, repository } = scope;
  const recoveries = [...(await listSnapshotRefs(scope, RECOVERY_PREFIX))];
  const commits = recoveries.flatMap(([, id]) => (saveTimes.get(id) === undefined ? id : []));
  const read =
    commits.length > 0 ? await repository.history.readCommits(withSnapshotObjects(call, repository), commits) : [];
  for (const [i, { time }] of read.entries()) saveTimes.set(commits[i] as string, time * 1000);
  const expired = recoveries.filter(([, id]) => (saveTimes.get(id) ?? Infinity) + RECOVERY_RETENTION_MS < Date.now());
  if ((await deleteSnapshotRefs(scope, expired)).length > 0) markGarbage(scope);
}

/** Runs after a call has succeeded, so a failure is only a warning. */
export async function expireSavedData(project: ProjectContext): Promise<void> {
  const scope = { call: project.call, repository: project };
  try {
    await expireRecoveries(scope);
    await expireIgnoredFiles(project);
    await expireCheckpoints(scope);
    await compactIfDue(scope);
  } catch (error) {
    if (!project.call.signal?.aborted) project.settings.onWarning(`kept expired recoveries: ${getErrorMessage(error)}`);
  }
}
