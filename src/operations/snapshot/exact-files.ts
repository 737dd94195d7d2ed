// Records the bytes and the permission bits that a checkout of a snapshot's tree would not reproduce.
import { constants, readlinkSync, type Stats } from 'node:fs';
import { open, readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Call } from '../../util/call.js';
import { mapConcurrently, MAX_CONCURRENT_TASKS } from '../../util/concurrency.js';
import { GlobalCache } from '../../util/lru-cache.js';
import { decodePath, encodePath, isOnDisk, lstatDiskPath, toBytes, toDiskPath } from '../../platform/byte-paths.js';
import { ignoreMissing } from '../../platform/files.js';
import { coversPath } from '../../platform/path-set.js';
import { readGitFile } from '../../git/linked-worktrees.js';
import { isWithin } from '../../git/location.js';
import { getHashAlgorithm } from '../../git/object-id.js';
import { hashObject } from '../../git/pack.js';
import { isSameFile } from '../../git/working-directory.js';
import { openWorkingTreeAt } from '../../backends/select.js';
import { compareByPath } from '../../repository/change-set.js';
import { getResultingEntry } from '../../repository/checkout-backend.js';
import { type Entry, getDefaultPermissions, isGitlink, isRegular, MODES } from '../../repository/entry.js';
import { readCommit } from '../../repository/history.js';
import type { Repository } from '../../repository/repository.js';
import type { IrregularFile, Snapshot } from '../../repository/work-tree.js';
import { parseCheckpointMessage } from '../../storage/checkpoint-format.js';
import {
  type ExactFile,
  type ExactFiles,
  formatExactFilesMessage,
  parseExactFilesMessage,
  type SubmoduleFiles,
} from '../../storage/exact-files-format.js';
import { parseRecoveryMessage } from '../../storage/recovery-format.js';
import { type SnapshotScope, withObjectsOf } from './layout.js';
import type { SnapshotStore } from './store.js';

/** git-lfs takes no larger file for a pointer. */
const MAX_LFS_POINTER_BYTES = 1024;
/** A stat identifies a file's content only if the file was at least this old when it was read. */
const RACY_PERIOD_MS = 2000;

/** By absolute byte path. */
const rawIds = new GlobalCache<{ stat: Stats; id: string }>(50_000);
/** By the id of a snapshot's commit. */
const exactFilesByCommit = new GlobalCache<ExactFiles>(16);

export interface ExactFilesRequest {
  umask: number;
  /** As in a `SnapshotJob`, for the files of submodules. */
  skipsNewFilesOver?: number;
  /** If true, reads each file again, whatever its stat. */
  distrustsStat?: boolean;
  omitsSubmodules?: boolean;
  /** A commit that outlives the snapshot, so that git-lfs keeps its content. */
  findLastingCommit(): Promise<string | null>;
}

async function storeRawBytes(
  { objects }: SnapshotStore,
  root: string,
  path: string,
  stat: Stats,
  { distrustsStat }: Pick<ExactFilesRequest, 'distrustsStat'>,
): Promise<string> {
  const diskPath = toDiskPath(root, path);
  if (stat.isSymbolicLink()) return objects.writeObject('blob', readlinkSync(diskPath, 'buffer'));
  const key = diskPath.toString('latin1');
  const cached = distrustsStat ? undefined : rawIds.get(key);
  if (cached && isSameFile(cached.stat, stat) && objects.hasObject(cached.id)) return cached.id;
  const isStable = stat.ctimeMs < Date.now() - RACY_PERIOD_MS;
  const file = await open(diskPath, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const id = await objects.writeFile(file, stat.size).finally(() => file.close());
  if (id === undefined)
    throw new Error(`cannot save ${diskPath.toString()}: it was truncated while it was read; retry`);
  if (isStable) rawIds.set(key, { stat, id });
  return id;
}

/** Omits each file that needs no record after all. */
export async function describeFiles(
  store: SnapshotStore,
  root: string,
  files: (IrregularFile & Pick<ExactFile, 'committed'>)[],
  request: Pick<ExactFilesRequest, 'umask' | 'distrustsStat'>,
  isLasting: (path: string) => boolean,
): Promise<ExactFile[]> {
  const described = await mapConcurrently(files, MAX_CONCURRENT_TASKS, async ({ conversion, ...file }) => {
    if (file.mode === '0') return [file];
    const stat = lstatDiskPath(root, file.path);
    if (!stat?.isFile() && !(stat?.isSymbolicLink() && file.mode === MODES.link)) return [];
    // Otherwise the store would get a copy of every large file in the repository.
    const isInLfs = conversion === 'lfs' && stat.size > MAX_LFS_POINTER_BYTES && isLasting(file.path);
    const rawId =
      conversion === 'none' || isInLfs ? undefined : await storeRawBytes(store, root, file.path, stat, request);
    const permissions = stat.mode & 0o7777;
    const isDefault = !isRegular(file) || permissions === getDefaultPermissions(file, request.umask);
    return isDefault && !rawId ? [] : [{ ...file, rawId, permissions: isDefault ? undefined : permissions }];
  });
  return described.flat().sort(compareByPath);
}

/** Undefined unless `root` is a readable checkout with a commit. */
async function scanSubmodule(
  call: Call,
  root: string,
  { umask, skipsNewFilesOver }: ExactFilesRequest,
): Promise<{ repository: Repository; head: string; snapshot: Snapshot } | undefined> {
  try {
    const repository = await openWorkingTreeAt(call, root);
    const head = (await repository?.refs.readHead(call))?.commit;
    if (!repository || !head) return undefined;
    const job = { head, isPartial: false, umask, skipsNewFilesOver };
    return { repository, head, snapshot: await repository.workTree.takeSnapshot(call, job) };
  } catch (error) {
    // A checkpoint lists a damaged submodule in `skipped`.
    if (skipsNewFilesOver === undefined || call.signal?.aborted) throw error;
    return undefined;
  }
}

async function describeSubmodule(
  store: SnapshotStore,
  parent: Repository,
  path: string,
  request: ExactFilesRequest,
): Promise<SubmoduleFiles | undefined> {
  const { call } = store.scope;
  const scanned = await scanSubmodule(call, join(parent.root, decodePath(path)), request);
  if (!scanned) return undefined;
  const { repository, head, snapshot } = scanned;
  const submodules = await describeSubmodules(store, repository, snapshot, request);
  const excludedPaths = [...snapshot.ignored, ...snapshot.skipped]
    .map((each) => each.toString('latin1'))
    .filter((each) => !submodules?.some((submodule) => submodule.path === each))
    .sort();
  const isClean = snapshot.working === (await readCommit(call, repository.history, head)).tree;
  const excluded = new Set(snapshot.skipped.map((each) => each.toString('latin1')));
  const changes = (isClean ? [] : await repository.merger.listUncommitted(call, head)).filter(
    ({ path: changedPath, from, to }) => !isGitlink(from) && !isGitlink(to) && !coversPath(excluded, changedPath),
  );
  const files = new Map<string, IrregularFile & Pick<ExactFile, 'committed'>>();
  for (const file of snapshot.irregularFiles) files.set(file.path, file);
  for (const change of changes)
    files.set(change.path, { ...getResultingEntry(change), conversion: 'other', committed: change.from ?? null });
  return {
    path,
    head,
    gitDir: relative(parent.gitDir, repository.gitDir),
    excludedPaths,
    umask: request.umask,
    files: await describeFiles(store, repository.root, [...files.values()], request, () => true),
    submodules,
  };
}

async function describeSubmodules(
  store: SnapshotStore,
  repository: Repository,
  snapshot: Snapshot,
  request: ExactFilesRequest,
): Promise<SubmoduleFiles[] | undefined> {
  const { root } = repository;
  const checkedOut = new Set(snapshot.submodules).intersection(new Set(snapshot.withDotGit));
  const gitlinks = checkedOut.size > 0 ? await repository.workTree.listGitlinks(store.scope.call) : [];
  const tracked = new Set([...checkedOut].map(encodePath)).intersection(new Set(gitlinks.map(({ path }) => path)));
  // A restore after `git rm` checks out a submodule that the index lacks, and its undo must be able to delete that.
  const untracked = snapshot.skipped
    .map((path) => path.toString('latin1'))
    .filter((path) => {
      const hasGitFile = isOnDisk(root, `${path}/.git`) && lstatDiskPath(root, `${path}/.git`)?.isFile();
      const gitDir = hasGitFile ? ignoreMissing(() => readGitFile(join(root, decodePath(path))), 'EACCES') : undefined;
      return gitDir !== undefined && isWithin(gitDir, join(repository.gitDir, 'modules'));
    });
  const submodules: SubmoduleFiles[] = [];
  for (const path of [...tracked.union(new Set(untracked))].sort()) {
    const submodule = await describeSubmodule(store, repository, path, request);
    if (submodule) submodules.push(submodule);
  }
  return submodules.length > 0 ? submodules : undefined;
}

/** Stores the raw bytes of the files that `snapshot`, which was just taken of `repository`, does not reproduce. */
export async function describeExactFiles(
  store: SnapshotStore,
  repository: Repository,
  snapshot: Snapshot,
  request: ExactFilesRequest,
): Promise<ExactFiles> {
  const { irregularFiles, working } = snapshot;
  const from = irregularFiles.some(({ conversion }) => conversion === 'lfs') && (await request.findLastingCommit());
  const range = from && { from, to: store.writeCommit(working, [], 'taskdiff snapshot', new Date(0)) };
  const [changes] = range ? await repository.merger.listCommitted(store.call, [range]) : [];
  const isLasting = (path: string): boolean => changes?.paths.has(path) === false;
  return {
    umask: request.umask,
    files: await describeFiles(store, repository.root, irregularFiles, request, isLasting),
    submodules: request.omitsSubmodules ? undefined : await describeSubmodules(store, repository, snapshot, request),
  };
}

/** Whether `files`, whose cleaned content `commit` has, also have the bytes and permission bits of its checkout. */
export async function areReproduced(
  { call, repository }: SnapshotScope & { repository: Repository },
  files: IrregularFile[],
  commit: string,
  saved: ExactFiles,
): Promise<boolean> {
  const { root, config, workTree } = repository;
  const savedByPath = new Map(saved.files.map((file) => [file.path, file]));
  const toCheckOut: string[] = [];
  for (const file of files) {
    const { rawId, permissions = getDefaultPermissions(file, saved.umask) } = savedByPath.get(file.path) ?? {};
    if (((lstatDiskPath(root, file.path)?.mode ?? 0) & 0o7777) !== permissions) return false;
    // git-lfs loses nothing.
    if (file.conversion !== 'other') continue;
    if (!rawId) toCheckOut.push(file.path);
    else {
      const content = await readFile(toDiskPath(root, file.path));
      if (hashObject(getHashAlgorithm(config), { type: 'blob', content }).toString('hex') !== rawId) return false;
    }
  }
  return toCheckOut.length === 0 || workTree.reproducesFiles(call, commit, toCheckOut);
}

const listRawFiles = ({ files, submodules = [] }: ExactFiles, prefix = ''): Entry[] => [
  ...files.flatMap(({ path, rawId }) => (rawId ? { mode: MODES.file, id: rawId, path: prefix + path } : [])),
  ...submodules.flatMap((submodule) => listRawFiles(submodule, `${prefix}${submodule.path}/`)),
];

export function writeTree(store: SnapshotStore, files: Entry[]): string {
  // A directory sorts as its name and a slash.
  const groups = [...Map.groupBy(files, ({ path }) => path.replace(/\/.*/s, '/'))].sort(([a], [b]) => (a < b ? -1 : 1));
  const records = groups.map(([name, members]) => {
    const children = members.map((file) => ({ ...file, path: file.path.slice(name.length) }));
    const { mode, id } = name.endsWith('/') ? { mode: '40000', id: writeTree(store, children) } : (members[0] as Entry);
    return Buffer.concat([toBytes(`${mode} ${name.replace('/', '')}\0`), Buffer.from(id, 'hex')]);
  });
  return store.objects.writeObject('tree', Buffer.concat(records));
}

/** Returns the commit that holds `files`. */
export const writeExactFiles = (store: SnapshotStore, files: ExactFiles): string =>
  store.writeCommit(writeTree(store, listRawFiles(files)), [], formatExactFilesMessage(files), new Date(0));

/** Undefined unless `commit` is a checkpoint or a recovery of format 3. */
export async function readExactFiles(scope: SnapshotScope, commit: string): Promise<ExactFiles | undefined> {
  const cached = exactFilesByCommit.get(commit);
  if (cached) return cached;
  const [call, { history }] = [withObjectsOf(scope, commit), scope.repository];
  const { message } = await readCommit(call, history, commit);
  const exact = (parseCheckpointMessage(message) ?? parseRecoveryMessage(message))?.exact;
  if (exact === undefined) return undefined;
  return exactFilesByCommit.set(commit, parseExactFilesMessage((await readCommit(call, history, exact)).message));
}
