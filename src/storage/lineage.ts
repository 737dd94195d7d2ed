// Adds to what a task's record says of its updates and landings.
import type { Call } from '../util/call.js';
import { getErrno } from '../platform/files.js';
import { withStateLock } from '../git/locks.js';
import type { Repository } from '../repository/repository.js';
import { getTaskKey } from './journal.js';
import { type LandedRange, type Lineage, readRecord, type TaskRecord, writeRecord } from './record.js';

/** The newest entries of each list are kept. An older one matters only after HEAD is reset to before all of them. */
const MAX_LINEAGE_ENTRIES = 32;

type RecordOwner = Pick<Repository, 'commonDir' | 'config'>;

/** A landing replaces an earlier one that ends in the same commit. */
export function extendLineage(
  record: TaskRecord,
  { ancestors = [], landings = [], ...replaced }: Partial<Lineage>,
): TaskRecord {
  const isReplaced = ({ to }: LandedRange): boolean => landings.some((landing) => landing.to === to);
  const earlierLandings = record.lineage?.landings.filter((landing) => !isReplaced(landing)) ?? [];
  const lineage = {
    ...record.lineage,
    ...replaced,
    ancestors: [...new Set([...(record.lineage?.ancestors ?? []), ...ancestors])].slice(-MAX_LINEAGE_ENTRIES),
    landings: [...earlierLandings, ...landings].slice(-MAX_LINEAGE_ENTRIES),
  };
  return { ...record, lineage };
}

/** Rewrites the record of the task at `path` under the task's lock. It does nothing if there is no record. */
export function updateRecord(
  call: Call,
  owner: RecordOwner,
  path: string,
  update: (record: TaskRecord) => TaskRecord | Promise<TaskRecord>,
): Promise<TaskRecord | undefined> {
  return withStateLock(call, owner, getTaskKey(path), async () => {
    const record = readRecord(owner.commonDir, path);
    const updated = record && (await update(record));
    if (updated && updated !== record) writeRecord(owner, updated);
    return updated;
  });
}

/** For a call that only reads: it neither waits for the task's lock nor fails in a repository that it cannot write to. */
export async function tryUpdateRecord(...[call, owner, path, update]: Parameters<typeof updateRecord>): Promise<void> {
  try {
    await updateRecord({ ...call, isNonBlocking: true }, owner, path, update);
  } catch (error) {
    if (!['locked', 'EACCES', 'EPERM', 'EROFS', 'ENOSPC', 'EDQUOT'].includes(getErrno(error) ?? '')) throw error;
  }
}
