// Each task's metadata, in one file in the state directory. This is stored data, and
// docs/formats.md describes it. Only the holder of a task's lock writes its record.
// git has no storage for it: the config has one lock, a reflog expires, and an administrative directory can be pruned.
import { renameSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { Dependencies } from '../platform/dependencies.js';
import { TaskdiffError } from '../util/errors.js';
import { listIfExists, replaceFile, unlinkIfExists } from '../platform/files.js';
import { GlobalCache } from '../util/lru-cache.js';
import { computeShortHash } from '../util/short-hash.js';
import { Config } from '../git/config.js';
import { getRepositoryHome } from '../git/location.js';
import { makeSharedDirectory, getStateDirectory, applySharedPermissions } from '../git/state-directory.js';
import { fromStoredPath, toPathKey, toStoredPath } from './stored-path.js';

export interface TaskRecord {
  id: string;
  /** A real path, which ends in the id. */
  path: string;
  branch: string;
  /** Empty if it is unknown. */
  base: string;
  /** The commit that the task forked from; null if it is unknown. */
  fork: string | null;
  /** The name of its directory under the git directory's `worktrees/`. */
  registration: string;
  /** Whether `create` made the branch. Absent in a record that 0.3.0 wrote. */
  ownsBranch?: boolean;
  lineage?: Lineage;
}

/** The task's change from the commit `from` to the commit `to`, and the commit of the base that contains that change. */
export interface LandedRange {
  from: string;
  to: string;
  baseCommit: string;
}

/** What the task has exchanged with its base, oldest first. It outlives the reflogs. */
export interface Lineage {
  /** The commits of the base that the task has been updated to. */
  ancestors: string[];
  landings: LandedRange[];
  /** The fork commit that the task brought from an earlier base, if the current base did not contain it. */
  foreignFork?: string;
}

const FORMAT = 3;
/** It has the same fields. The higher number keeps an earlier release from removing a task without its checkpoints. */
const OLDEST_FORMAT = 2;
const TEXT_FIELDS = ['id', 'path', 'branch', 'base', 'registration'] as const;

type CachedRecord = { record: TaskRecord | undefined; dependencies: Dependencies };
const recordsByFile = new GlobalCache<CachedRecord>(20_000);
const filesByPath = new GlobalCache<string>(20_000);

export const getRecordsDirectory = (commonDir: string): string => join(getStateDirectory(commonDir), 'tasks');

const getRecordFileName = (commonDir: string, path: string): string =>
  `${computeShortHash(basename(path))}-${computeShortHash(toPathKey(commonDir, dirname(path)))}.json`;

function getCanonicalRecordPath(commonDir: string, path: string): string {
  const key = `${commonDir}\0${path}`;
  return (
    filesByPath.get(key) ??
    filesByPath.set(key, join(getRecordsDirectory(commonDir), getRecordFileName(commonDir, path)))
  );
}

function listRecordFiles(commonDir: string, id?: string): string[] {
  const [directory, prefix] = [getRecordsDirectory(commonDir), id === undefined ? '' : computeShortHash(id)];
  return listIfExists(directory)
    .filter((name) => name.startsWith(prefix) && name.endsWith('.json'))
    .map((name) => `${directory}/${name}`);
}

/** After a move or a copy of the repository, a record's file is named after its former directory until it is written. */
function findRecordFile(commonDir: string, path: string): { file: string; record?: TaskRecord } {
  const readIfMatching = (file: string): { file: string; record: TaskRecord } | undefined => {
    const record = readRecordFile(commonDir, file);
    return record?.path === path ? { file, record } : undefined;
  };
  const file = getCanonicalRecordPath(commonDir, path);
  const found = readIfMatching(file);
  if (found || path === getRepositoryHome(commonDir)) return found ?? { file };
  return listRecordFiles(commonDir, basename(path)).map(readIfMatching).find(Boolean) ?? { file };
}

export const getRecordPath = (commonDir: string, path: string): string => findRecordFile(commonDir, path).file;

function parseRecord(commonDir: string, file: string, text: string, dependencies: Dependencies): TaskRecord {
  const createCorruptionError = (): TaskdiffError =>
    new TaskdiffError(
      'invalid_argument',
      `the task record ${file} is damaged; delete it, and create the task again with its base`,
    );
  let stored: (TaskRecord & { format: number }) | null;
  try {
    stored = JSON.parse(text) as typeof stored;
  } catch {
    throw createCorruptionError();
  }
  if (stored && stored.format > FORMAT)
    throw new TaskdiffError('invalid_argument', `the task record ${file} is of a newer format; upgrade taskdiff`);
  if (
    !stored ||
    ![OLDEST_FORMAT, FORMAT].includes(stored.format) ||
    TEXT_FIELDS.some((field) => typeof stored[field] !== 'string')
  )
    throw createCorruptionError();
  const { id, branch, base, fork, registration, ownsBranch, lineage } = stored;
  const path = fromStoredPath(commonDir, stored.path, dependencies);
  if (basename(path) !== id || (fork !== null && !/^[\da-f]{40,64}$/.test(fork))) throw createCorruptionError();
  return { id, path, branch, base, fork, registration, ownsBranch, lineage };
}

function readRecordFile(commonDir: string, file: string): TaskRecord | undefined {
  const cached = recordsByFile.get(file);
  if (cached?.dependencies.isUnchanged()) return cached.record;
  const dependencies = new Dependencies();
  const text = dependencies.trackText(file);
  // A power failure can leave it empty. The record is then derived from the branch's reflog again.
  return recordsByFile.set(file, {
    record: text ? parseRecord(commonDir, file, text, dependencies) : undefined,
    dependencies,
  }).record;
}

export const readRecord = (commonDir: string, path: string): TaskRecord | undefined =>
  findRecordFile(commonDir, path).record;

/** All records, or those of one id, which may be used in several directories. */
export function listRecords(commonDir: string, id?: string): TaskRecord[] {
  return listRecordFiles(commonDir, id).flatMap((file) => readRecordFile(commonDir, file) ?? []);
}

export function writeRecord({ commonDir, config }: { commonDir: string; config: Config }, record: TaskRecord): void {
  const [file, currentFile] = [getCanonicalRecordPath(commonDir, record.path), getRecordPath(commonDir, record.path)];
  makeSharedDirectory(dirname(file), config);
  if (currentFile !== file) renameSync(currentFile, file);
  replaceFile(file, `${JSON.stringify({ format: FORMAT, ...record, path: toStoredPath(commonDir, record.path) })}\n`);
  applySharedPermissions(file, config);
}

export function deleteRecord(commonDir: string, path: string): void {
  const file = getRecordPath(commonDir, path);
  for (const suffix of ['.new', '']) unlinkIfExists(file + suffix);
}
