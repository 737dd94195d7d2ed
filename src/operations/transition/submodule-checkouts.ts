// Makes a task's submodule checkouts follow their gitlinks. A task's commit stages all of its files, so a stale checkout
// would revert the gitlink. One that cannot follow is removed; its repository stays in the task's git directory.
// Paths have one character a byte.
import { appendFileSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { decodePath, encodePath } from '../../platform/byte-paths.js';
import { createPathsError, TaskdiffError } from '../../util/errors.js';
import { lstatIfExists, readIfExists } from '../../platform/files.js';
import { type Entry, isGitlink } from '../../repository/entry.js';
import { ChangeSet } from '../../repository/change-set.js';
import type { CommitRange } from '../../repository/merger.js';
import { WorkingDirectory } from '../../git/working-directory.js';
import { getResultingEntry, type PathChange } from '../../repository/checkout-backend.js';
import { toIdentityEnv } from '../../git/identity.js';
import { withIndexLock } from '../../git/index-lock.js';
import { hasWorkingTree, type Location } from '../../git/location.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import { readGitmodules, SubmoduleRepository } from '../../git/submodule-repository.js';
import { openWorkingTreeAt, releaseWorkingTree } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import { type ProjectContext, listBranchUsers } from '../project/context.js';
import { readRecord } from '../../storage/record.js';
import { listCommittedChanges } from '../diff/merge-commits.js';
import type { TransitionWrites, SubmoduleAction } from '../../storage/journal-entries.js';
import type { Rollback } from './rollback.js';
import {
  copyCommit,
  findSubmoduleCheckout,
  getModuleLocation,
  getSharedCommitRef,
  locateSubmodule,
} from './submodule-lookup.js';

const IGNORE_FILE_HEADER = '# taskdiff: the ignored files of a removed submodule\n';

export interface SubmoduleOptions {
  /** The superproject's commits. Their `.gitmodules` files name the submodules. */
  commits: CommitRange;
  /** If true, rejects as a real run would, but changes no checkout. */
  isDryRun?: boolean;
  /** Called before each change. */
  onWrite?: (writes: TransitionWrites) => void;
  /** If set, reverts only the writes that it lists, and skips the paths with local changes. */
  rollback?: Rollback;
}

/** A superproject that is itself a submodule. */
interface Nesting {
  /** Its path in the task, with a trailing slash. */
  prefix: string;
  /** Its repositories in the other checkouts. */
  sources: Location[];
}

/** The submodules of one superproject. Each method ignores the `changes` that involve no gitlink. */
export class SubmoduleCheckouts {
  readonly #disk: WorkingDirectory;
  readonly #prefix: string;

  constructor(
    private readonly project: ProjectContext,
    private readonly parent: Repository,
    private readonly options: SubmoduleOptions,
    private readonly nesting?: Nesting,
  ) {
    this.#disk = new WorkingDirectory(parent.root);
    this.#prefix = nesting?.prefix ?? '';
  }

  async followChanges(changes: PathChange[]): Promise<void> {
    await this.removeCheckouts(changes);
    await this.updateCheckouts(changes);
  }

  /** Applies the deletions of gitlinks. It precedes the superproject's checkout, which may write to their paths. */
  async removeCheckouts(changes: PathChange[]): Promise<void> {
    for (const { path, from, to } of changes) {
      if (!from || !isGitlink(from) || isGitlink(to) || !this.#isSelected(path)) continue;
      const submodule = await this.#openCheckout(path, [from.id]);
      if (!submodule) continue;
      await this.#removeCheckout(submodule, from);
      if (!this.options.isDryRun) this.#ignoreRemainingFiles(path);
    }
  }

  /** Applies the additions and changes of gitlinks. It follows the superproject's checkout, which creates their directories. */
  async updateCheckouts(changes: PathChange[]): Promise<void> {
    const { rollback, isDryRun } = this.options;
    for (const { path, from, to } of changes) {
      if (!to || !isGitlink(to) || !this.#isSelected(path)) continue;
      const oldGitlink = isGitlink(from) ? from : undefined;
      const isRemoved = rollback?.submoduleActions.get(this.#prefix + path) === 'remove';
      if (isRemoved || (!oldGitlink && !findSubmoduleCheckout(this.parent, path))) {
        if (!isDryRun) await this.#addCheckout(to);
        continue;
      }
      const submodule = await this.#openCheckout(path, [to.id, oldGitlink?.id]);
      if (!submodule || !oldGitlink) continue;
      if (!rollback && (await submodule.refs.readHead(this.project.call)).commit === to.id) continue;
      if (rollback || (await this.#obtainCommit(submodule, to))) {
        await this.#updateCheckout(submodule, path, { from: oldGitlink.id, to: to.id });
      } else {
        await this.#removeCheckout(submodule, oldGitlink);
        if (!isDryRun) this.#warnOfMissingCommit(to);
      }
    }
  }

  #isSelected(path: string): boolean {
    return this.options.rollback?.submoduleActions.has(this.#prefix + path) ?? true;
  }

  /** Undefined if `path` is not checked out. A HEAD outside `expectedCommits` is a local change. */
  async #openCheckout(path: string, expectedCommits: (string | undefined)[]): Promise<Repository | undefined> {
    const { call } = this.project;
    const location = findSubmoduleCheckout(this.parent, path);
    const submodule = location && (await openWorkingTreeAt(call, location.root));
    if (!submodule || expectedCommits.includes((await submodule.refs.readHead(call)).commit ?? '')) return submodule;
    if (this.options.rollback) return undefined;
    throw this.#createDirtyError(path);
  }

  async #updateCheckout(submodule: Repository, path: string, commits: CommitRange): Promise<void> {
    const { call } = this.project;
    const { rollback, isDryRun } = this.options;
    await this.#requireNoOperation(submodule, path);
    await withIndexLock(call, { ...this.project, gitDir: submodule.gitDir }, async (temporaryIndex, publish) => {
      const changeSet = await listCommittedChanges(call, submodule, commits);
      const changes = [...changeSet.paths.values()];
      const staged = new ChangeSet(await submodule.merger.listStaged(call, commits.from));
      const conflictingPaths = rollback ? [] : [...staged.paths.keys()].filter((file) => changeSet.changesPath(file));
      this.#recordAction(path, 'update');
      await this.#checkOutFiles(submodule, path, commits, changes, conflictingPaths);
      if (isDryRun) return;
      const edits = changes.filter((change) => !staged.changesPath(change.path)).map(getResultingEntry);
      if (edits.length > 0) await submodule.workTree.editIndex(call, edits, commits.to, temporaryIndex).then(publish);
      await this.#detachHead(submodule, commits.to);
    });
  }

  async #addCheckout(gitlink: Entry): Promise<void> {
    const { call } = this.project;
    const { path, id: commit } = gitlink;
    const location = locateSubmodule(this.parent, path, await this.#getName(path, this.options.commits.to));
    if (!location || !this.#disk.lstatPath(path).stat?.isDirectory()) return;
    const repository = new SubmoduleRepository(call, location.gitDir);
    // As in a new task, a submodule is checked out if the main checkout has it so. A renamed one has a repository already.
    if (!repository.exists() && !(await this.#listSources(path)).some(hasWorkingTree)) return;
    if (!this.options.rollback && !(await this.#obtainCommit(location, gitlink)))
      return this.#warnOfMissingCommit(gitlink);

    const root = join(this.parent.root, decodePath(path));
    this.#recordAction(path, 'add');
    if (readIfExists(join(root, '.gitignore'))?.toString().startsWith(IGNORE_FILE_HEADER))
      rmSync(join(root, '.gitignore'));
    if (!hasWorkingTree(location)) {
      await this.#detachHead(location, commit);
      await repository.setWorktree(relative(location.gitDir, root));
      writeFileSync(join(root, '.git'), `gitdir: ${relative(root, location.gitDir)}\n`);
    }
    const submodule = await this.#openCheckout(path, [commit]);
    if (!submodule) return;
    const changes = (await repository.listEntries(commit)).map((to) => ({ path: to.path, to }));
    await withIndexLock(call, { ...this.project, gitDir: submodule.gitDir }, async (temporaryIndex, publish) => {
      await this.#checkOutFiles(submodule, path, { from: commit, to: commit }, changes);
      // An interrupted removal has left the index as it was.
      if (this.options.rollback && hasWorkingTree(location)) return;
      await submodule.workTree.rebuildIndex(call, commit, temporaryIndex).then(publish);
    });
  }

  /** Deletes the tracked files and `.git`. Ignored files stay. */
  async #removeCheckout(submodule: Repository, { path, id: commit }: Entry): Promise<void> {
    const { call } = this.project;
    const { rollback, isDryRun, commits } = this.options;
    const { root, gitDir, merger } = submodule;
    await this.#requireNoOperation(submodule, path);
    const localChanges = rollback
      ? []
      : [...(await merger.listStaged(call, commit)), ...(await merger.listUncommitted(call, commit))];
    if (localChanges.length > 0)
      throw this.#createDirtyError(
        path,
        localChanges.map((change) => change.path),
      );
    // A repository that was cloned in place moves to `modules/`, as with `git submodule absorbgitdirs`.
    const isEmbedded = gitDir === join(root, '.git');
    const absorbedGitDir = isEmbedded
      ? getModuleLocation(this.parent, await this.#getName(path, commits.from))?.gitDir
      : undefined;
    if (isEmbedded && (absorbedGitDir === undefined || lstatIfExists(absorbedGitDir)))
      throw this.#createDirtyError(path, ['.git']);

    const repository = new SubmoduleRepository(call, gitDir);
    const changes = (await repository.listEntries(commit)).map((from) => ({ path: from.path, from }));
    this.#recordAction(path, 'remove');
    await this.#checkOutFiles(submodule, path, { from: commit, to: commit }, changes);
    if (isDryRun) return;
    await repository.setWorktree();
    releaseWorkingTree(root);
    if (absorbedGitDir === undefined) return rmSync(join(root, '.git'));
    mkdirSync(dirname(absorbedGitDir), { recursive: true });
    renameSync(gitDir, absorbedGitDir);
  }

  /** Without this, the superproject would stage the files that only the submodule's rules ignored. */
  #ignoreRemainingFiles(path: string): void {
    const names = readdirSync(this.#disk.resolvePath(path), 'latin1');
    if (names.length === 0 || this.#disk.lstatPath(`${path}/.gitignore`).stat?.isFile() === false) return;
    const patterns = [...names, '.gitignore'].map(
      (name) => `/${name.replace(/[\\*?[ ]/g, '\\$&').replace(/[\r\n]/g, '?')}\n`,
    );
    const separator = names.includes('.gitignore') ? '\n' : '';
    appendFileSync(
      this.#disk.resolvePath(`${path}/.gitignore`),
      separator + IGNORE_FILE_HEADER + patterns.join(''),
      'latin1',
    );
  }

  /** Applies `changes` to the files of `submodule`, and to its own submodules. */
  async #checkOutFiles(
    submodule: Repository,
    path: string,
    commits: CommitRange,
    changes: PathChange[],
    conflictingPaths?: string[],
  ): Promise<void> {
    const { rollback, isDryRun, onWrite } = this.options;
    const prefix = `${this.#prefix}${path}/`;
    const hasGitlinks = changes.some(({ from, to }) => isGitlink(from) || isGitlink(to));
    const sources = hasGitlinks ? await this.#listSources(path) : [];
    const nested = new SubmoduleCheckouts(this.project, submodule, { ...this.options, commits }, { prefix, sources });
    await nested.removeCheckouts(changes);
    await submodule.workTree
      .checkOutChanges(this.project.call, {
        ...commits,
        changes: rollback?.selectFileChanges(changes, prefix) ?? changes,
        // A dry run has left the nested checkouts in place.
        excludedPaths: isDryRun ? changes.filter(({ from }) => isGitlink(from)).map((change) => change.path) : [],
        conflictingPaths,
        isDryRun,
        skipsDirtyPaths: rollback !== undefined,
        requiresExactMatch: !rollback,
        keepsDeletions: !rollback && !submodule.config.getBoolean('core.sparsecheckout'),
        onWrite: (files) => onWrite?.({ files, prefix }),
      })
      .catch((error: unknown) => {
        const isDirty = error instanceof TaskdiffError && error.code === 'dirty';
        throw isDirty ? this.#createDirtyError(path, error.paths?.map(encodePath)) : error;
      });
    await nested.updateCheckouts(changes);
  }

  /** Returns whether the repository at `target` has the gitlink's commit, after copying it from another checkout if necessary. */
  async #obtainCommit(target: Location, { path, id: commit }: Entry): Promise<boolean> {
    const { call } = this.project;
    for (const source of await this.#listSources(path)) {
      if (!(await new SubmoduleRepository(call, source.gitDir).hasCommit(commit))) continue;
      await copyCommit(call, source, target, commit, getSharedCommitRef(commit));
      break;
    }
    return new SubmoduleRepository(call, target.gitDir).hasCommit(commit);
  }

  /** The submodule's repositories in the main checkout and in the base's checkout. */
  async #listSources(path: string): Promise<Location[]> {
    const name = await this.#getName(path, this.options.commits.to);
    const superprojects = this.nesting?.sources ?? [this.project, ...(await this.#listBaseCheckouts())];
    return superprojects.flatMap((superproject) => locateSubmodule(superproject, path, name) ?? []);
  }

  async #listBaseCheckouts(): Promise<Location[]> {
    const { commonDir, gitDir: mainGitDir } = this.project;
    const base = readRecord(commonDir, this.parent.root)?.base;
    const users = base === undefined ? [] : await listBranchUsers(this.project, BRANCH_PREFIX + base);
    return users.flatMap(({ gitDir, path }) =>
      [mainGitDir, this.parent.gitDir].includes(gitDir) ? [] : { root: path, gitDir, commonDir },
    );
  }

  async #getName(path: string, commit: string): Promise<string | undefined> {
    return (await readGitmodules(this.project.call, this.parent, commit)).get(decodePath(path))?.name;
  }

  /** As in `git submodule update`, a branch that was checked out keeps its commit. */
  #detachHead({ gitDir }: Location, commit: string): Promise<void> {
    const { call, identities } = this.project;
    return new SubmoduleRepository(call, gitDir).setRef('HEAD', commit, toIdentityEnv(identities));
  }

  async #requireNoOperation({ refs }: Repository, path: string): Promise<void> {
    if (!this.options.rollback && (await refs.readOperation(this.project.call))) throw this.#createDirtyError(path);
  }

  #recordAction(path: string, action: SubmoduleAction): void {
    this.options.onWrite?.({ submodules: [{ path: this.#prefix + path, action }] });
  }

  #createDirtyError(path: string, files?: string[]): TaskdiffError {
    const submodulePath = this.#prefix + path;
    const paths = files ? [...new Set(files)].sort().map((file) => `${submodulePath}/${file}`) : [submodulePath];
    const message = `cannot update the submodule ${decodePath(submodulePath)}; commit, stash or discard its local changes`;
    return createPathsError('dirty', message, paths.map(decodePath));
  }

  #warnOfMissingCommit({ path, id }: Entry): void {
    const root = join(this.parent.root, decodePath(path));
    const message = `${root} is not checked out, because no local repository has its commit ${id}; run "git submodule update --init" there`;
    this.project.settings.onWarning(message, 'submodule_empty');
  }
}
