// Compares and deletes the submodule checkouts among a removed worktree's files, and stores the files that differ.
import { writeFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import type { Call } from '../../util/call.js';
import { mapConcurrently } from '../../util/concurrency.js';
import { decodePath, toBytes } from '../../platform/byte-paths.js';
import { lstatIfExists } from '../../platform/files.js';
import { removeTree } from '../../backends/directory-tree.js';
import { listTreeEntries } from '../../backends/read-objects.js';
import { removeSavedFiles, removeFilesWithIds } from '../../backends/saved-files.js';
import { openLocation, releaseWorkingTree } from '../../backends/select.js';
import { getRemovedAdminDirectory, readGitFile } from '../../git/linked-worktrees.js';
import { isGitDirectory } from '../../git/location.js';
import { MODES } from '../../repository/entry.js';
import { readCommit } from '../../repository/history.js';
import type { Repository } from '../../repository/repository.js';
import type { ExactFile, ExactFiles, SubmoduleFiles } from '../../storage/exact-files-format.js';
import { getTaskKey } from '../../storage/journal.js';
import { readFileSystemTime } from '../../storage/sibling-paths.js';
import type { ProjectContext } from '../project/context.js';
import { describeFiles } from '../snapshot/exact-files.js';
import type { SnapshotStore } from '../snapshot/store.js';
import { listDiskEntries } from './ignored-files.js';
import { isBelowDirectories } from './ignored-store.js';
import { hasFiles } from './unsaved-work.js';

/** Undefined unless the git directory of `checkout` was in the administrative directory of the worktree at `root`. */
function findGitDir({ commonDir }: ProjectContext, root: string, checkout: string): string | undefined {
  const link = readGitFile(checkout);
  const removedPath = getRemovedAdminDirectory(commonDir, getTaskKey(root));
  // The link may name the repository at the path that it had before a move or a copy.
  return (link?.split(sep) ?? [])
    .flatMap((name, index, segments) => {
      const [adminName = '', ...rest] = segments.slice(index + 1);
      if (name !== 'worktrees' || rest[0] !== 'modules') return [];
      // A kill may have come before the administrative directory was moved.
      return join(lstatIfExists(removedPath) ? removedPath : join(commonDir, name, adminName), ...rest);
    })
    .find(isGitDirectory);
}

/** A checkout that has files which are not saved yet. `path` is a byte path, relative to its superproject. */
export interface RemainingSubmodule {
  path: string;
  repository: Repository;
  head: string;
  submodules: RemainingSubmodule[];
}

/** Reads each file that remains in the checkout. */
async function scanCheckout(
  call: Call,
  { repository, head }: RemainingSubmodule,
): Promise<{ isEdited: boolean; ignored: Buffer[] }> {
  const { root, workTree, history } = repository;
  if (!hasFiles(root)) return { isEdited: false, ignored: [] };
  const { working, ignored, problems, withDotGit, submodules } = await workTree
    .takeSnapshot(call, { head, isPartial: true })
    .finally(() => releaseWorkingTree(root));
  const [problem] = [...problems, ...withDotGit.filter((path) => !submodules.includes(path))];
  if (problem !== undefined) throw new Error(`cannot save the submodule ${root}: ${problem}`);
  return { isEdited: working !== (await readCommit(call, history, head)).tree, ignored };
}

/**
 * Deletes the checkouts at the byte `paths` below `directory`, and returns those that remain. `root` was the worktree's
 * path, and `saved` has the edits that its recovery holds.
 */
export async function removeSubmodules(
  project: ProjectContext,
  { root, directory, paths, saved }: { root: string; directory: string; paths: string[]; saved?: ExactFiles },
): Promise<RemainingSubmodule[]> {
  const { call } = project;
  const remaining: RemainingSubmodule[] = [];
  for (const path of paths) {
    const checkout = join(directory, decodePath(path));
    const gitDir = isBelowDirectories(directory, `${path}/`) && findGitDir(project, root, checkout);
    if (!gitDir) continue;
    const repository = await openLocation(call, { root: checkout, gitDir, commonDir: gitDir });
    const { commit: head } = await repository.refs.readHead(call);
    if (head === null) continue;
    const edits = saved?.submodules?.find((each) => each.path === path);
    const gitlinks = await repository.workTree.listGitlinks(call).finally(() => releaseWorkingTree(checkout));
    await removeSavedFiles(call, repository, checkout, head);
    const nested = { root, directory: checkout, paths: gitlinks.map((each) => each.path), saved: edits };
    const submodule = { path, repository, head, submodules: await removeSubmodules(project, nested) };
    const idByPath = new Map(edits?.files.map((file) => [file.path, file.rawId ?? file.id]));
    if (idByPath.size > 0) await removeFilesWithIds(call, repository, checkout, idByPath);
    const readAt = await readFileSystemTime(root);
    if (submodule.submodules.length === 0) {
      const { isEdited, ignored } = await scanCheckout(call, submodule);
      if (!isEdited && ignored.length === 0) await removeTree(call, checkout, readAt);
    }
    if (!lstatIfExists(checkout)) continue;
    // The link's target may belong to a new task of this id. This one leads nowhere, but `findGitDir` can still use it.
    const link = readGitFile(checkout);
    if (link !== undefined) writeFileSync(join(checkout, '.git'), `gitdir: ${join(checkout, '.git', link)}\n`);
    remaining.push(submodule);
  }
  return remaining;
}

/** What remains to be saved of some submodules. The byte paths are relative to their superproject. */
export interface RemainingWork {
  isEdited: boolean;
  ignored: Buffer[];
  /** The submodules, nested ones too. */
  repositories: string[];
  /** Stores the edited files, and returns `saved.submodules` with their records. */
  storeEdits(this: void, store: SnapshotStore, saved: ExactFiles): Promise<SubmoduleFiles[] | undefined>;
}

/** Stores each file of the checkout, except for `ignored` and those of its own submodules. */
async function storeRemainingFiles(
  store: SnapshotStore,
  { repository, head, submodules }: RemainingSubmodule,
  ignored: Buffer[],
  umask: number,
): Promise<ExactFile[]> {
  const excluded = new Set(['.git', ...submodules.map(({ path }) => path)]);
  for (const name of ignored) excluded.add(name.toString('latin1').replace(/\/$/, ''));
  const entries = await listDiskEntries(repository.root, ['.'], (entry) => excluded.has(entry.path));
  const committed = await listTreeEntries(store.scope.call, repository, head);
  const committedByPath = new Map(committed.map((entry) => [entry.path, entry]));
  const files = entries.map(({ path, stat }) => {
    const mode = stat.isSymbolicLink() ? MODES.link : stat.mode & 0o100 ? MODES.executable : MODES.file;
    return { path, mode, id: '', conversion: 'other', committed: committedByPath.get(path) ?? null } as const;
  });
  const described = await describeFiles(store, repository.root, files, { umask, distrustsStat: true }, () => false);
  return described.map((file) => ({ ...file, id: file.rawId ?? file.id }));
}

export async function findRemainingWork(call: Call, submodules: RemainingSubmodule[]): Promise<RemainingWork> {
  const scans = await mapConcurrently(submodules, 1, async (submodule) => ({
    submodule,
    own: await scanCheckout(call, submodule),
    inner: await findRemainingWork(call, submodule.submodules),
  }));
  const editedScans = scans.filter(({ own, inner }) => own.isEdited || inner.isEdited);
  async function storeEdits(store: SnapshotStore, saved: ExactFiles): Promise<SubmoduleFiles[] | undefined> {
    if (editedScans.length === 0) return saved.submodules;
    const recordByPath = new Map(saved.submodules?.map((record) => [record.path, record]));
    for (const { submodule, own, inner } of editedScans) {
      const { path, head } = submodule;
      const emptyRecord = { path, head, gitDir: '', excludedPaths: [], umask: saved.umask, files: [] };
      const record: SubmoduleFiles = recordByPath.get(path) ?? emptyRecord;
      const added = await storeRemainingFiles(store, submodule, own.ignored, record.umask);
      const files = [...new Map([...record.files, ...added].map((file) => [file.path, file])).values()];
      recordByPath.set(path, { ...record, files, submodules: await inner.storeEdits(store, record) });
    }
    return [...recordByPath.values()];
  }
  return {
    isEdited: editedScans.length > 0,
    ignored: scans.flatMap(({ submodule: { path }, own, inner }) =>
      [...own.ignored, ...inner.ignored].map((name) => Buffer.concat([toBytes(`${path}/`), name])),
    ),
    repositories: scans.flatMap(({ submodule: { path }, inner }) => [
      path,
      ...inner.repositories.map((each) => `${path}/${each}`),
    ]),
    storeEdits,
  };
}
