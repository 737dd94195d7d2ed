// Finds a repository's tasks, in whichever directory they are.
import { basename, dirname, join } from 'node:path';
import { getErrno, listIfExists, lstatIfExists, statIfExists } from '../../platform/files.js';
import { isWithin, resolveRealPath } from '../../git/location.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import { readGitFile, readLinkedWorktree, type LinkedWorktree } from '../../git/linked-worktrees.js';
import { TASKS_DIR, WORKTREES_DIR } from '../../git/worktrees-directory.js';
import { readRefTip } from '../../repository/ref-store.js';
import { parseSiblingKey } from '../../storage/sibling-paths.js';
import { readCurrentRecord, getTaskGitDir } from '../project/current-record.js';
import { withTaskLock } from '../removal/task-lock.js';
import { requireTaskId } from '../project/names.js';
import { scopeToTaskPath, type ProjectContext } from '../project/context.js';
import { listRecords, readRecord, type TaskRecord, writeRecord } from '../../storage/record.js';

/** Stores what `readCurrentRecord` finds, since the reflogs that it reads will expire. */
async function refreshRecord(project: ProjectContext, path: string, gitDir?: string): Promise<TaskRecord | undefined> {
  const found = await readCurrentRecord(project, path, gitDir);
  if (!found || found === readRecord(project.commonDir, path)) return found;
  try {
    return await withTaskLock(scopeToTaskPath(project, path), path, async () => {
      // It may have been removed meanwhile.
      const isStillThere = gitDir !== undefined && (lstatIfExists(gitDir) ?? lstatIfExists(path));
      const record = await readCurrentRecord(project, path, isStillThere ? gitDir : undefined);
      if (record) writeRecord(project, record);
      return record;
    });
  } catch (error) {
    // Whoever may read the repository may list its tasks.
    if (['EACCES', 'EPERM', 'EROFS', 'ENOSPC'].includes(getErrno(error) ?? '')) return found;
    throw error;
  }
}

/** For a record whose branch is gone. With git's own commands, a user may have deleted all else too. */
async function findRemainingTask(project: ProjectContext, { path }: TaskRecord): Promise<TaskRecord | undefined> {
  const record = await refreshRecord(project, path);
  return record && (lstatIfExists(path) ?? lstatIfExists(getTaskGitDir(project.commonDir, record))) && record;
}

/** The directories that exist and can hold a task that has no record. */
const listKnownDirectories = ({ root, worktreesDirectory }: ProjectContext): string[] => [
  worktreesDirectory,
  ...[TASKS_DIR, WORKTREES_DIR]
    .map((name) => join(root, name))
    .filter((path) => statIfExists(path))
    .map(resolveRealPath),
];

/** The worktrees without a record: registered ones, and those whose administrative directory was pruned. */
function listUnrecordedWorktrees(project: ProjectContext, records: TaskRecord[]): LinkedWorktree[] {
  const adminRoot = join(project.commonDir, 'worktrees');
  const names = new Set(records.map(({ registration }) => registration));
  const paths = new Set(records.map(({ path }) => path));
  const found = new Map<string, LinkedWorktree>();
  for (const parent of new Set(listKnownDirectories(project))) {
    // The directory beside the repository may still hold the tasks of one that was moved away or deleted.
    if (project.settings.isDefaultDirectory && parent === project.worktreesDirectory && !isWithin(parent, project.root))
      continue;
    for (const name of listIfExists(parent)) {
      const path = `${parent}/${name}`;
      const link = paths.has(path) || parseSiblingKey(name) ? undefined : readGitFile(path);
      // After a move of the repository, the link leads to the old path.
      if (link && (dirname(link) === adminRoot || !lstatIfExists(link)))
        found.set(basename(link), { gitDir: join(adminRoot, basename(link)), path });
    }
  }
  for (const name of listIfExists(adminRoot)) {
    const registration = names.has(name) || found.has(name) ? undefined : readLinkedWorktree(join(adminRoot, name));
    if (registration && !paths.has(registration.path) && !parseSiblingKey(basename(dirname(registration.path))))
      found.set(name, registration);
  }
  return [...found.values()];
}

/** By id. Of those with one id, that in the project's own directory comes first. */
function sortRecords(
  { worktreesDirectory: directory }: ProjectContext,
  records: (TaskRecord | undefined)[],
): TaskRecord[] {
  const getRank = ({ path }: TaskRecord): number => (dirname(path) === directory ? 0 : 1);
  return records
    .filter((record) => record !== undefined)
    .sort((a, b) => (a.id === b.id ? getRank(a) - getRank(b) : a.id < b.id ? -1 : 1));
}

export async function listTasks(project: ProjectContext): Promise<TaskRecord[]> {
  const records = listRecords(project.commonDir);
  const branches = await project.refs.listRefNames(project.call, BRANCH_PREFIX);
  const found: (TaskRecord | undefined)[] = [];
  for (const record of records)
    found.push(branches.has(BRANCH_PREFIX + record.branch) ? record : await findRemainingTask(project, record));
  for (const { path, gitDir } of listUnrecordedWorktrees(project, records))
    found.push(await refreshRecord(project, path, gitDir));
  return sortRecords(project, found);
}

export async function findTask(project: ProjectContext, id: string): Promise<TaskRecord | undefined> {
  const { call, refs, commonDir, worktreesDirectory: directory } = project;
  requireTaskId(id);
  const own = readRecord(commonDir, join(directory, id));
  for (const record of own ? [own] : listRecords(commonDir, id)) {
    const found = (await readRefTip(call, refs, BRANCH_PREFIX + record.branch))
      ? record
      : await findRemainingTask(project, record);
    if (found) return found;
  }
  // git names an administrative directory after its worktree, so only one that starts with the id can be the task's.
  const mayBeUnrecorded =
    listIfExists(join(commonDir, 'worktrees')).some((name) => name.startsWith(id.slice(0, 200))) ||
    listKnownDirectories(project).some((parent) => lstatIfExists(join(parent, id)));
  return mayBeUnrecorded ? (await listTasks(project)).find((record) => record.id === id) : undefined;
}
