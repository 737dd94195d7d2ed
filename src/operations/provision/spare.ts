// A spare is a checkout in the worktrees directory that is not registered with git until `create` claims it.
// This is stored data, and docs/formats.md describes it.
import { createHash, randomBytes } from 'node:crypto';
import { cpSync, renameSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { withoutSignal } from '../../util/call.js';
import { Dependencies } from '../../platform/dependencies.js';
import {
  getErrno,
  isMissing,
  listIfExists,
  lstatIfExists,
  readIfAccessible,
  readIfExists,
  replaceFile,
  statIfExists,
  unlinkIfExists,
} from '../../platform/files.js';
import { isAttributesFile } from '../../repository/entry.js';
import { getResultingEntry } from '../../repository/checkout-backend.js';
import { removeTree } from '../../backends/directory-tree.js';
import { makeSharedDirectory } from '../../git/state-directory.js';
import { parseConfig } from '../../git/config-syntax.js';
import { inheritsSettings } from '../../git/linked-worktrees.js';
import { resolveRealPath } from '../../git/location.js';
import { TASKS_DIR } from '../../git/worktrees-directory.js';
import { getXdgConfigPaths } from '../../git/system-files.js';
import { openLocation, releaseWorkingTree } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import { readCommit } from '../../repository/history.js';
import { getSiblingPathIn } from '../../storage/sibling-paths.js';
import type { ProjectContext } from '../project/context.js';
import { copyFilterKeys } from './filter-keys.js';

const FORMAT = 1;
const SECOND_MS = 1000;
/** Changing one file takes about as long as checking out this many. */
const RELATIVE_CHANGE_COST = 8;
const MIN_CHANGE_LIMIT = 200;

interface Label {
  format: number;
  base: string;
  commit: string;
  files: number;
  /** The fingerprints of the files, of the index, and of the settings at the checkout. */
  stamps: [string, string, string];
}

const createSparePath = (parent: string, suffix = ''): string =>
  getSiblingPathIn(parent, 'spare', randomBytes(6).toString('hex') + suffix);

/** The directories of all spares, including incomplete and discarded ones. Those in `TASKS_DIR` come first. */
export function listSpareDirectories({ worktreesDirectory, root, settings }: ProjectContext): string[] {
  const defaults = settings.isDefaultDirectory ? [join(root, TASKS_DIR), settings.worktreesDir] : [];
  const parents = [...defaults, worktreesDirectory].filter((parent) => statIfExists(parent)).map(resolveRealPath);
  return [...new Set(parents)].flatMap((parent) =>
    listIfExists(parent)
      .map((name) => join(parent, name))
      .filter((path) => path.startsWith(getSiblingPathIn(parent, 'spare', ''))),
  );
}

/** The worktrees directory may be on another file system than the git directory. An index must keep its mtime. */
function moveFile(from: string, to: string): void {
  try {
    renameSync(from, to);
  } catch {
    cpSync(from, to, { preserveTimestamps: true });
  }
}

/** The keys that `git sparse-checkout disable` leaves behind have no effect. */
const isCheckoutSetting = (key: string): boolean =>
  /^(core|filter|index|feature|lfs|attr)\./.test(key) && !/^(core\.sparsecheckout(cone)?|index\.sparse)$/.test(key);

/** Whether a new task inherits settings that change its files. A spare lacks those. */
export function inheritsCheckoutSettings(project: Repository): boolean {
  if (!inheritsSettings(project)) return false;
  const entries = parseConfig(readIfExists(join(project.gitDir, 'config.worktree'))?.toString() ?? '');
  // git copies neither `core.bare` nor `core.worktree`.
  const isRelevant = (key: string): boolean => isCheckoutSetting(key) && !/^core\.(bare|worktree)$/.test(key);
  return project.config.getBoolean('core.sparsecheckout') || entries.some(([key]) => isRelevant(key));
}

/** Hashes the settings that determine the bytes and modes that a checkout writes. */
function computeSettingsFingerprint({ config, commonDir, root }: Repository, probe: string): string {
  const entries = config.entries.filter(([key]) => isCheckoutSetting(key));
  const configured = config.resolvePath('core.attributesfile', root);
  const userAttributeFiles =
    configured === undefined ? getXdgConfigPaths('attributes', new Dependencies()) : [configured];
  const attributes = [join(commonDir, 'info/attributes'), ...userAttributeFiles].map((file) =>
    readIfAccessible(file)?.toString(),
  );
  // A new directory's mode and owner reflect the umask and the user.
  const { mode, uid, gid } = statIfExists(probe) ?? {};
  return createHash('sha1')
    .update(JSON.stringify([entries, attributes, mode, uid, gid]))
    .digest('hex');
}

export class Spare {
  private constructor(
    private readonly project: ProjectContext,
    private directory: string,
    private readonly label: Label,
  ) {}

  /** Undefined unless `directory` contains a complete spare. */
  static openIfComplete(project: ProjectContext, directory: string): Spare | undefined {
    try {
      const label = JSON.parse(readIfExists(join(directory, 'label.json'))?.toString() ?? '') as Label;
      return label.format === FORMAT && /-[\da-f]{12}$/.test(directory)
        ? new Spare(project, directory, label)
        : undefined;
    } catch {
      return undefined;
    }
  }

  static async build(project: ProjectContext, base: string, commit: string): Promise<void> {
    const { call, config } = project;
    const spare = new Spare(project, createSparePath(project.worktreesDirectory), {
      format: FORMAT,
      base,
      commit,
      files: 0,
      stamps: ['', '', ''],
    });
    const { label, directory } = spare;
    try {
      for (const name of ['files', 'git']) makeSharedDirectory(join(directory, name), config);
      writeFileSync(join(directory, 'git/HEAD'), `${commit}\n`);
      await copyFilterKeys(call, project, join(directory, 'git'));
      const repository = await spare.#openRepository();
      const { workTree } = repository;
      const onProgress = ({ total }: { total: number }): void => void (label.files = total);
      await workTree.checkOut(call, { commit, indexPath: spare.index, reflinkSource: project.root, onProgress });
      // git rereads each file whose mtime is in the same second as the index's. The fingerprint detects edits after this.
      await sleep(SECOND_MS + 20 - (Date.now() % SECOND_MS), undefined, {
        signal: call.signal,
        ref: !call.inBackground,
      });
      const fingerprint = await workTree.computeFingerprint(call);
      const { working, ignored, problems } = await workTree.takeSnapshot(call, { head: commit, isPartial: false });
      const isAsCommitted = working === (await readCommit(call, project.history, commit)).tree;
      if (ignored.length + problems.length > 0 || !isAsCommitted)
        throw new Error(
          `cannot prepare a spare: a checkout of ${base} differs from its commit; check its filters and line endings`,
        );
      utimesSync(spare.index, new Date(), new Date());
      label.stamps = [
        fingerprint,
        spare.#getIndexFingerprint(),
        computeSettingsFingerprint(repository, repository.root),
      ];
      // This scan caches the index with its new mtime, so that `create` need not read it.
      await workTree.computeFingerprint(call);
      replaceFile(join(directory, 'label.json'), JSON.stringify(label));
    } catch (error) {
      releaseWorkingTree(spare.files);
      await removeTree(withoutSignal(call), directory);
      throw error;
    }
  }

  get base(): string {
    return this.label.base;
  }

  get fileCount(): number {
    return this.label.files;
  }

  get files(): string {
    return join(this.directory, 'files');
  }

  get index(): string {
    return join(this.directory, 'git/index');
  }

  /** The rename is atomic, so only one caller succeeds. False if another caller has moved the spare, or it is on another mount. */
  moveTo(directory: string): boolean {
    try {
      renameSync(this.directory, directory);
    } catch (error) {
      if (isMissing(error) || getErrno(error) === 'EXDEV') return false;
      throw error;
    }
    this.directory = directory;
    return true;
  }

  /** Defers the deletion, which can take seconds, to the next `prepare`. */
  discard(): void {
    releaseWorkingTree(this.files);
    this.moveTo(createSparePath(dirname(this.directory), '-spoilt'));
  }

  /** Whether the spare is unmodified, and was checked out with the current settings of `task`. */
  async isValid(task?: Repository, opened?: Repository): Promise<boolean> {
    const repository = opened ?? (await this.#openRepository());
    const [files, index, settings] = this.label.stamps;
    const target = task ?? repository;
    if (index !== this.#getIndexFingerprint() || settings !== computeSettingsFingerprint(target, target.root))
      return false;
    return files === (await repository.workTree.computeFingerprint(this.project.call));
  }

  /** Moves the spare to `buildDirectory` and checks out `commit`. False if it is already claimed, or unusable. */
  async claim(task: Repository, commit: string, buildDirectory: string): Promise<boolean> {
    const { call } = this.project;
    const oldRoot = this.files;
    if (!this.moveTo(buildDirectory)) return false;
    try {
      const repository = await this.#openRepository();
      await repository.workTree.adoptCache(call, oldRoot);
      if (await this.#checkOutCommit(repository, task, commit)) return true;
    } catch {
      // The caller falls back to a plain checkout, which succeeds or reports the cause.
    }
    this.discard();
    call.signal?.throwIfAborted();
    return false;
  }

  /** Replaces the task's empty directory with the spare's files. False if that directory is no longer empty. */
  async transferToTask(task: Repository, temporaryIndex: string): Promise<boolean> {
    const [link, movedLink] = [join(task.root, '.git'), join(this.files, '.git')];
    try {
      moveFile(this.index, temporaryIndex);
      renameSync(link, movedLink);
      renameSync(this.files, task.root);
    } catch {
      if (lstatIfExists(movedLink)) renameSync(movedLink, link);
      unlinkIfExists(temporaryIndex);
      this.discard();
      return false;
    }
    await task.workTree.adoptCache(this.project.call, this.files);
    return true;
  }

  async #checkOutCommit(repository: Repository, task: Repository, commit: string): Promise<boolean> {
    const { call } = this.project;
    const range = { from: this.label.commit, to: commit };
    const [changed] = await repository.merger.listCommitted(call, [range]);
    const changes = [...(changed?.paths.values() ?? [])];
    // New attributes can change how the other files are checked out too.
    const changesAttributes = changes.some(isAttributesFile);
    const isCheaperThanCheckout = changes.length <= Math.max(MIN_CHANGE_LIMIT, this.label.files / RELATIVE_CHANGE_COST);
    if (changesAttributes || !isCheaperThanCheckout || !(await this.isValid(task, repository))) return false;
    if (changes.length === 0) return true;
    await repository.workTree.checkOutChanges(call, { ...range, changes, isFresh: true });
    await repository.workTree.editIndex(call, changes.map(getResultingEntry), commit, `${this.index}.new`);
    // A rename over an existing file makes ext4 flush the new file immediately, which is slow.
    unlinkIfExists(this.index);
    renameSync(`${this.index}.new`, this.index);
    return true;
  }

  async #openRepository(): Promise<Repository> {
    const { call, commonDir } = this.project;
    const gitDir = join(this.directory, 'git');
    // The spare or the repository may have moved since the file was written.
    const [file, content] = [join(gitDir, 'commondir'), `${relative(gitDir, commonDir)}\n`];
    if (readIfExists(file)?.toString() !== content) replaceFile(file, content);
    return openLocation(call, { root: this.files, gitDir, commonDir });
  }

  #getIndexFingerprint(): string {
    const stat = statIfExists(this.index);
    return `${stat?.size} ${stat?.ctimeMs}`;
  }
}
