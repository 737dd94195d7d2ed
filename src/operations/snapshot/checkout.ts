// Writes a snapshot's files into a working tree, with their exact bytes and permission bits. Paths are byte paths.
import { chmodSync, mkdirSync, rmdirSync, unlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, posix, relative, resolve } from 'node:path';
import { forEachYielding } from '../../util/concurrency.js';
import { TaskdiffError } from '../../util/errors.js';
import { decodePath, listParents } from '../../platform/byte-paths.js';
import { listIfExists } from '../../platform/files.js';
import { coversPath, parsePathSet, type PathSet } from '../../platform/path-set.js';
import { readUmask } from '../../platform/proc.js';
import { isGitDirectory, isWithin } from '../../git/location.js';
import { isSafeTreePath, WorkingDirectory } from '../../git/working-directory.js';
import { extractBlobs, listTreeEntries } from '../../backends/read-objects.js';
import { openWorkingTreeAt, releaseWorkingTree } from '../../backends/select.js';
import { type ChangeSet, compareByPath, isSameEntry } from '../../repository/change-set.js';
import type { PathChange } from '../../repository/checkout-backend.js';
import {
  type ExactEntry,
  getDefaultPermissions,
  isAttributesFile,
  isGitlink,
  isRegular,
} from '../../repository/entry.js';
import type { CommitRange } from '../../repository/merger.js';
import type { Repository } from '../../repository/repository.js';
import type { CheckoutChangesJob, FileWrite } from '../../repository/work-tree.js';
import type { ExactFile, ExactFiles, SubmoduleFiles } from '../../storage/exact-files-format.js';
import { readExactFiles } from './exact-files.js';
import { type SnapshotScope, withSnapshotObjects } from './layout.js';

export interface SnapshotCheckout
  extends CommitRange, Pick<CheckoutChangesJob, 'paths' | 'excludedPaths' | 'isFresh' | 'skipsDirtyPaths' | 'onStart'> {
  /** The snapshots that `from` and `to` were derived from by a merge. Default: those commits themselves. */
  origins?: Partial<CommitRange>;
  /** If true, `to` has a record of each submodule that is to be checked out. */
  hasAllSubmodules?: boolean;
  /** `prefix` is empty, or the path of a submodule and a slash. */
  onWrite?: (writes: FileWrite[], prefix: string) => void;
  selectChanges?: (changes: PathChange[], prefix: string) => PathChange[];
}

type WorktreeScope = SnapshotScope & { repository: Repository };

const listChanges = async ({ call, repository }: WorktreeScope, range: CommitRange): Promise<ChangeSet> =>
  (await repository.merger.listCommitted(call, [range]))[0] as ChangeSet;

/** The records of the snapshot `origin` that are still true of `commit`. */
async function readSide(scope: WorktreeScope, commit: string, origin = commit): Promise<ExactFiles | undefined> {
  const exact = await readExactFiles(scope, origin);
  if (!exact || origin === commit) return exact;
  const { paths } = await listChanges(scope, { from: origin, to: commit });
  const files = exact.files.flatMap((file) => {
    const { to } = paths.get(file.path) ?? { to: file };
    if (to?.mode !== file.mode) return [];
    return to.id === file.id ? file : { ...to, permissions: file.permissions };
  });
  return { ...exact, files, submodules: exact.submodules?.filter(({ path }) => !paths.has(path)) };
}

/** The changes of `range` and, if its attributes may switch files between LF and CRLF, a tentative one for each other file. */
async function addLineEndingChanges(
  { call, repository }: WorktreeScope,
  range: CommitRange,
  { paths }: ChangeSet,
): Promise<PathChange[]> {
  const { config, differ } = repository;
  const changes = [...paths.values()];
  const attributePaths = changes.filter(isAttributesFile).map(({ path }) => path);
  if (attributePaths.length === 0) return changes;
  let mayUseCrlf =
    config.matchesAny('core.eol', 'crlf') ||
    (!config.matchesAny('core.autocrlf', 'input') && config.getBoolean('core.autocrlf'));
  for (const path of attributePaths)
    for (const commit of [range.from, range.to])
      mayUseCrlf ||= (await differ.readStored(call, { commit }, decodePath(path), Infinity))?.includes('crlf') === true;
  if (!mayUseCrlf) return changes;
  const directories = new Set(attributePaths.map((path) => posix.dirname(path)));
  const unchanged = (await listTreeEntries(call, repository, range.to)).filter(
    (entry) => isRegular(entry) && !paths.has(entry.path) && coversPath(directories, entry.path),
  );
  return [...changes, ...unchanged.map((entry) => ({ path: entry.path, from: entry, to: entry, isTentative: true }))];
}

/** Overlays the changes between two commits with each side's exact files. */
function overlayChanges(committed: Iterable<PathChange>, from?: ExactFiles, to?: ExactFiles): PathChange[] {
  const changes = new Map([...committed].map((change) => [change.path, { ...change }]));
  const overlay = (side: 'from' | 'to', { committed: entry, ...file }: ExactFile): void => {
    const unchanged = entry === undefined ? { path: file.path, mode: file.mode, id: file.id } : (entry ?? undefined);
    // A commit that is no snapshot says nothing about the files that it has in common with the other side.
    if (!to && !changes.has(file.path)) return;
    const change = changes.getOrInsert(file.path, { path: file.path, from: unchanged, to: unchanged });
    change.isTentative = undefined;
    change[side] = file.mode === '0' ? undefined : file;
  };
  for (const file of from?.files ?? []) overlay('from', file);
  for (const file of to?.files ?? []) overlay('to', file);

  const currentUmask = readUmask();
  const getPermissions = (entry: ExactEntry, umask = currentUmask): number =>
    entry.permissions ?? getDefaultPermissions(entry, umask);
  return [...changes.values()].sort(compareByPath).flatMap((change) => {
    const { from: oldEntry, to: newEntry } = change;
    if (!newEntry) return oldEntry ? change : [];
    const permissions = getPermissions(newEntry, to?.umask);
    const isSame = oldEntry && isSameEntry(oldEntry, newEntry) && oldEntry.rawId === newEntry.rawId;
    if (isSame && !change.isTentative && getPermissions(oldEntry, from?.umask ?? to?.umask) === permissions) return [];
    const needsChmod =
      isRegular(newEntry) && (newEntry.rawId || permissions !== getDefaultPermissions(newEntry, currentUmask));
    return needsChmod ? { ...change, to: { ...newEntry, permissions } } : change;
  });
}

/** Gives the files of a new checkout the permission bits that they would have under `umask`. */
async function applyUmask(root: string, umask: number): Promise<void> {
  const disk = new WorkingDirectory(root);
  await forEachYielding(disk.walkDirectory('.'), ({ path }) => {
    const { stat } = disk.lstatPath(path);
    if (stat?.isFile() && path !== './.git')
      chmodSync(disk.resolvePath(path), (stat.mode & 0o100 ? 0o777 : 0o666) & ~umask);
  });
}

class SnapshotWriter {
  readonly changedPaths: string[] = [];
  readonly #selected?: PathSet;

  constructor(
    private readonly scope: WorktreeScope,
    private readonly job: SnapshotCheckout,
  ) {
    this.#selected = job.paths && parsePathSet(scope.repository.root, 'paths', job.paths);
  }

  async writeChanges(
    repository: Repository,
    prefix: string,
    range: CommitRange,
    allChanges: PathChange[],
    excludedPaths?: string[],
  ): Promise<void> {
    const { call, repository: owner } = this.scope;
    const { isFresh, skipsDirtyPaths, onStart, onWrite, selectChanges } = this.job;
    const changes = allChanges.filter(({ path }) => this.#isSelected(prefix + path));
    const changed = await repository.workTree.checkOutChanges(call, {
      ...range,
      changes: selectChanges?.(changes, prefix) ?? changes,
      excludedPaths,
      isFresh: isFresh && prefix === '',
      skipsDirtyPaths,
      onStart,
      onWrite: (writes) => onWrite?.(writes, prefix),
      extractRawFiles: (files) => extractBlobs(call, owner, files),
    });
    for (const path of changed) this.changedPaths.push(decodePath(prefix) + path);
  }

  /** Deletes the checkout of `submodule`, except for its ignored files. Its git directory stays. */
  async removeSubmodule(parent: Repository, prefix: string, submodule: SubmoduleFiles): Promise<void> {
    const { call } = this.scope;
    const repository = await this.#openSubmodule(parent, submodule.path);
    if (!repository || isWithin(repository.gitDir, repository.root) || !this.#isSelected(prefix + submodule.path))
      return;
    const ownPrefix = `${prefix}${submodule.path}/`;
    for (const nested of submodule.submodules ?? []) await this.removeSubmodule(repository, ownPrefix, nested);
    const entries = await listTreeEntries(call, repository, submodule.head);
    const deletions = entries.map((from) => ({ path: from.path, from }));
    const changes = overlayChanges(deletions, submodule, { umask: submodule.umask, files: [] });
    await this.writeChanges(repository, ownPrefix, { from: submodule.head, to: submodule.head }, changes);
    if (listIfExists(repository.root).length > 1) return;
    unlinkSync(join(repository.root, '.git'));
    releaseWorkingTree(repository.root);
    if ((await parent.workTree.listGitlinks(call)).some(({ path }) => path === submodule.path)) return;
    // Without a gitlink, no later change deletes the directory and its empty parents.
    for (let path = repository.root; path !== parent.root && listIfExists(path).length === 0; path = dirname(path))
      rmdirSync(path);
  }

  /** Rejects with `not_found` if a checked-out submodule lacks the commit that its files in `to` are based on. */
  async requireSubmoduleCommits(parent: Repository, prefix: string, from: ExactFiles, to: ExactFiles): Promise<void> {
    for (const target of to.submodules ?? []) {
      const path = prefix + target.path;
      const current = from.submodules?.find((submodule) => submodule.path === target.path);
      if (!current || (current.head === target.head && !target.submodules) || !this.#hasSelection(path)) continue;
      const repository = await this.#openSubmodule(parent, target.path);
      if (!repository) continue;
      if ((await repository.history.resolveCommit(this.scope.call, target.head)) === null)
        throw new TaskdiffError(
          'not_found',
          `cannot restore the submodule ${decodePath(path)}: it lacks the commit ${target.head}; fetch that, or select other paths`,
        );
      await this.requireSubmoduleCommits(repository, `${path}/`, current, target);
    }
  }

  /** A submodule's HEAD and index are unchanged. */
  async writeSubmodules(
    parent: Repository,
    prefix: string,
    from: ExactFiles | undefined,
    to: ExactFiles,
  ): Promise<void> {
    const { call } = this.scope;
    for (const target of to.submodules ?? []) {
      const ownPrefix = `${prefix}${target.path}/`;
      if (!this.#hasSelection(prefix + target.path)) continue;
      const current = from?.submodules?.find(({ path }) => path === target.path);
      if (!current && !this.#linkSubmodule(parent, target)) continue;
      const repository = await this.#openSubmodule(parent, target.path);
      if (!repository) continue;
      for (const nested of current?.submodules ?? []) {
        const isKept = target.submodules?.some(({ path }) => path === nested.path);
        if (!isKept && !coversPath(new Set(target.excludedPaths), nested.path))
          await this.removeSubmodule(repository, ownPrefix, nested);
      }
      const range = { from: current?.head ?? target.head, to: target.head };
      const committed = current
        ? (await listChanges({ call, repository }, range)).paths.values()
        : (await listTreeEntries(call, repository, target.head)).map((entry) => ({
            path: entry.path,
            to: entry,
          }));
      await this.writeChanges(
        repository,
        ownPrefix,
        range,
        overlayChanges(committed, current, target),
        target.excludedPaths,
      );
      await this.writeSubmodules(repository, ownPrefix, current, target);
    }
  }

  #isSelected(path: string): boolean {
    return !this.#selected || coversPath(this.#selected, path);
  }

  #hasSelection(directory: string): boolean {
    return this.#isSelected(directory) || [...(this.#selected ?? [])].some((path) => path.startsWith(`${directory}/`));
  }

  #isDirectory({ root }: Repository, path: string): boolean {
    return isSafeTreePath(path) && new WorkingDirectory(root).lstatPath(path).stat?.isDirectory() === true;
  }

  async #openSubmodule(parent: Repository, path: string): Promise<Repository | undefined> {
    if (!this.#isDirectory(parent, path)) return undefined;
    return openWorkingTreeAt(this.scope.call, join(parent.root, decodePath(path)));
  }

  /** Links the empty or missing directory of a deleted submodule to its git directory, and returns whether that was possible. */
  #linkSubmodule(parent: Repository, { path, gitDir }: SubmoduleFiles): boolean {
    const [root, target] = [join(parent.root, decodePath(path)), resolve(parent.gitDir, gitDir)];
    const isAvailable = isWithin(target, join(parent.gitDir, 'modules')) && isGitDirectory(target);
    const disk = new WorkingDirectory(parent.root);
    const canCreate = (directory: string): boolean =>
      this.#isDirectory(parent, directory) || !disk.lstatPath(directory).stat;
    if (!isAvailable || !isSafeTreePath(path) || ![...listParents(path), path].every(canCreate)) return false;
    if (listIfExists(root).length > 0) return false;
    this.job.onStart?.();
    mkdirSync(root, { recursive: true });
    writeFileSync(join(root, '.git'), `gitdir: ${relative(root, target)}\n`);
    return true;
  }
}

/** The submodules of `target` as they are just after their checkout. Throws if one with edits is not checked out. */
async function describeNewSubmodules({ call, repository }: WorktreeScope, target: ExactFiles): Promise<ExactFiles> {
  const [umask, submodules] = [readUmask(), [] as SubmoduleFiles[]];
  for (const submodule of target.submodules ?? []) {
    const root = join(repository.root, decodePath(submodule.path));
    const nested = await openWorkingTreeAt(call, root);
    const head = (await nested?.refs.readHead(call))?.commit;
    if (nested && head)
      submodules.push({
        ...submodule,
        head,
        ...(await describeNewSubmodules({ call, repository: nested }, submodule)),
      });
    else if (hasSubmoduleEdits({ ...target, submodules: [submodule] })) throw new Error(`${root} is not checked out`);
  }
  return { umask, files: [], submodules };
}

export const hasSubmoduleEdits = ({ submodules = [] }: ExactFiles): boolean =>
  submodules.some((submodule) => submodule.files.length > 0 || hasSubmoduleEdits(submodule));

/** Writes the edits that the snapshot `commit`, whose records are `target`, has for the newly checked-out submodules. */
export async function applySubmoduleEdits(
  { call, repository }: WorktreeScope,
  commit: string,
  target: ExactFiles,
): Promise<void> {
  const scope = { call: withSnapshotObjects(call, repository), repository };
  const writer = new SnapshotWriter(scope, { from: commit, to: commit });
  await writer.writeSubmodules(repository, '', await describeNewSubmodules(scope, target), target);
}

/** Updates the files from `job.from`, which they match, to `job.to`. Returns the decoded paths that changed. */
export async function checkOutSnapshot({ call, repository }: WorktreeScope, job: SnapshotCheckout): Promise<string[]> {
  const scope = { call: withSnapshotObjects(call, repository), repository };
  const range = { from: job.from, to: job.to };
  const [from, to, committed] = await Promise.all([
    job.isFresh ? undefined : readSide(scope, job.from, job.origins?.from),
    readSide(scope, job.to, job.origins?.to),
    listChanges(scope, range),
  ]);
  if (job.isFresh && to && to.umask !== readUmask()) await applyUmask(repository.root, to.umask);
  const changes = to ? await addLineEndingChanges(scope, range, committed) : committed.paths.values();
  const writer = new SnapshotWriter(scope, job);
  if (from && to) await writer.requireSubmoduleCommits(repository, '', from, to);
  const excluded = new Set(job.excludedPaths);
  for (const submodule of (to && from?.submodules) ?? []) {
    const change = committed.paths.get(submodule.path);
    const isUninitialized = job.hasAllSubmodules && !to?.submodules?.some(({ path }) => path === submodule.path);
    if ((isUninitialized || (change && !isGitlink(change.to))) && !coversPath(excluded, submodule.path))
      await writer.removeSubmodule(repository, '', submodule);
  }
  await writer.writeChanges(repository, '', range, overlayChanges(changes, from, to), job.excludedPaths);
  if (to) await writer.writeSubmodules(repository, '', from, to);
  return writer.changedPaths.sort();
}
