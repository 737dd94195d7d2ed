// Checkout and staging by the git command.
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { forEachYielding } from '../../util/concurrency.js';
import { decodePath, joinFields, lstatDiskPath, toBytes, isOnDisk } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { listIfExists, readIfExists, statIfExists, unlinkIfExists } from '../../platform/files.js';
import { Config } from '../../git/config.js';
import { toIdentityEnv } from '../../git/identity.js';
import type { Location } from '../../git/location.js';
import { runGit } from '../../git/run.js';
import { type Entry, isGitlink } from '../../repository/entry.js';
import { WorkingDirectory } from '../../git/working-directory.js';
import { checkOutFiles } from '../common/checkout-files.js';
import type {
  CheckoutJob,
  MergeInPlace,
  PendingChanges,
  SavedTrees,
  Snapshot,
  SnapshotJob,
  StageResult,
  CheckoutChangesJob,
  WorkTree,
} from '../../repository/work-tree.js';
import { listIndex, setEntries } from './entries.js';
import { listIncludedByGit } from './included.js';
import {
  addPaths,
  parseFields,
  type GitRunner,
  parseGitlinkPaths,
  createIndexRunner,
  ENGLISH_MESSAGES_ENV,
  parseUnreadableErrors,
  writeTree,
  createRunner,
  listChangedFiles,
} from './index-commands.js';
import { copyIndex, PLAIN_INDEX_CONFIG } from './scratch.js';
import { restoreIndexState, takeSnapshotWithGit, clearIndexFlags, listTaggedPaths } from './snapshot.js';
import { createGitCheckoutBackend, reproducesFiles } from './checkout.js';
import { getHashAlgorithm } from '../../git/object-id.js';

/** Updates the stat data of the index entries. */
const refreshIndex = (git: GitRunner): Promise<unknown> =>
  git(['update-index', '-q', '--unmerged', '--refresh'], { accept: [1] });

export class GitWorkTree implements WorkTree {
  constructor(
    private readonly location: Location,
    private readonly config: Config,
  ) {}

  async readPendingChanges(call: Call): Promise<PendingChanges> {
    const git = createRunner(call, this.location);
    const options = ['--porcelain=v2', '-z', '--no-renames', '--untracked-files=normal', '--ignore-submodules=none'];
    const status = await git(['status', ...options], { env: ENGLISH_MESSAGES_ENV });
    // An entry is its kind, the states of its file and its submodule, some modes and ids, and its path.
    const entries = parseFields(status).filter((entry) => !entry.startsWith('#'));
    const selectPaths = (state: RegExp): Buffer[] =>
      entries
        .filter((entry) => state.test(entry))
        .map((entry) => toBytes(entry.replace(entry.startsWith('u') ? /^(\S+ ){10}/ : /^(\S+ ){8}/, '')));
    const hasSubmodules = statIfExists(join(this.location.root, '.gitmodules'));
    const notCheckedOut = (
      hasSubmodules ? parseGitlinkPaths(parseFields(await git(['ls-files', '--stage', '-z']))) : []
    )
      .map(decodePath)
      .filter((path) => {
        const names = listIfExists(join(this.location.root, path));
        return names.length > 0 && !names.includes('.git');
      });
    return {
      any: entries.some((entry) => !/^1 \.M S\./.test(entry)),
      unmerged: selectPaths(/^u/)[0]?.toString(),
      tracked: selectPaths(/^[1u]/),
      problems: parseUnreadableErrors(status.errors),
      unsavedSubmodules: [...selectPaths(/^1 .. S.(M.|.U)/).map(String), ...notCheckedOut],
    };
  }

  async stageAll(call: Call, _head: string | null, indexPath: string): Promise<StageResult> {
    unlinkIfExists(indexPath);
    await copyIndex(this.location, indexPath);
    const git = createIndexRunner(call, this.location, indexPath);
    const problems = await addPaths(git, ['--all']);
    return { tree: await writeTree(git), problems };
  }

  takeSnapshot(call: Call, job: SnapshotJob): Promise<Snapshot> {
    return takeSnapshotWithGit(call, this.location, this.config, job);
  }

  reproducesFiles(call: Call, commit: string, paths: string[]): Promise<boolean> {
    return reproducesFiles(call, this.location, commit, paths);
  }

  async checkOut(call: Call, { commit, indexPath, onProgress }: CheckoutJob): Promise<void> {
    unlinkIfExists(indexPath);
    await createIndexRunner(
      call,
      this.location,
      indexPath,
    )(['read-tree', '-u', '--reset', '--no-recurse-submodules', commit]);
    const total = readIfExists(indexPath)?.readUInt32BE(8) ?? 0;
    onProgress?.({ completed: total, total });
  }

  async rebuildIndex(call: Call, commit: string, indexPath: string): Promise<void> {
    const git = createIndexRunner(call, this.location, indexPath);
    await git(['read-tree', commit]);
    await this.#reapplySparseness(call, indexPath);
    await refreshIndex(git);
  }

  async #reapplySparseness(call: Call, indexPath: string): Promise<void> {
    if (!statIfExists(join(this.location.gitDir, 'info/sparse-checkout'))) return;
    const createGit = (...config: string[]): GitRunner =>
      createIndexRunner(call, this.location, indexPath, [...PLAIN_INDEX_CONFIG, ...config]);
    // In cone mode, `reapply` also deletes each directory outside the cone, with its ignored files.
    // Cone patterns select the same paths without that mode, but git then writes a full index.
    await createGit('core.sparseCheckoutCone=false')(['sparse-checkout', 'reapply'], { accept: [128] });
    if (this.config.getBoolean('index.sparse')) await createGit()(['update-index', '--force-write-index']);
  }

  async finishCheckout(call: Call, commit: string, indexPath: string, wasInterrupted: boolean): Promise<void> {
    const git = createIndexRunner(call, this.location, indexPath);
    await copyIndex(this.location, indexPath);
    if (statIfExists(indexPath)) return;
    await this.rebuildIndex(call, commit, indexPath);

    // A file that is a prefix of its blob was truncated. Any other modification is a local change.
    const modified = wasInterrupted ? await listChangedFiles(git, 'M') : [];
    for (const path of modified.map(decodePath)) {
      const written = readIfExists(join(this.location.root, path));
      const expected = written && (await git(['cat-file', '--filters', `:0:${path}`])).output;
      if (written && expected?.subarray(0, written.length).equals(written))
        unlinkIfExists(join(this.location.root, path));
    }
    const missing = parseFields(await git(['diff-files', '--name-only', '--diff-filter=D', '-z'])).filter(
      (path) => !isOnDisk(this.location.root, path),
    );
    await git(['checkout-index', '--index', '-z', '--stdin'], { input: joinFields(missing) });
  }

  checkOutChanges(call: Call, job: CheckoutChangesJob): Promise<string[]> {
    const { location, config } = this;
    return checkOutFiles(
      call,
      { root: location.root, config },
      job,
      createGitCheckoutBackend(call, { location, hash: getHashAlgorithm(config) }, config, job),
    );
  }

  async editIndex(call: Call, edits: Entry[], _commit: string, indexPath: string): Promise<void> {
    await copyIndex(this.location, indexPath);
    const git = createIndexRunner(call, this.location, indexPath, PLAIN_INDEX_CONFIG);
    await setEntries(git, edits);
    await refreshIndex(git);
    // This removes the files outside the sparse checkout again, now that git sees them as unmodified.
    await this.#reapplySparseness(call, indexPath);
  }

  async mergeInPlace(call: Call, job: MergeInPlace): Promise<void> {
    const { strategy, commit, upstream = commit, message, autostash, identities } = job;
    const options =
      strategy === 'merge'
        ? ['--no-edit', '--no-squash', '--commit', '--ff', '--message', message, commit]
        : ['--merge', '--no-autosquash', '--no-fork-point', '--onto', commit, upstream];
    const args = [strategy, '--no-verify', autostash ? '--autostash' : '--no-autostash', ...options];
    const config = ['rebase.updateRefs=false', 'maintenance.auto=false'];
    call.engine = 'git';
    await runGit(call, this.location, args, { config, env: { ...toIdentityEnv(identities), GIT_EDITOR: ':' } });
  }

  async restoreIndex(
    call: Call,
    { staged, conflicts, flags }: Omit<SavedTrees, 'working'>,
    indexPath: string,
  ): Promise<void> {
    await copyIndex(this.location, indexPath);
    const git = createIndexRunner(call, this.location, indexPath);
    await git(['read-tree', '--reset', '--no-sparse-checkout', staged]);
    // `read-tree` keeps these flags.
    await clearIndexFlags(git, this.location.root, await listTaggedPaths(git));
    await refreshIndex(git);
    await restoreIndexState(git, conflicts, flags);
  }

  listIncluded(call: Call, rules: string, target: string): Promise<string[]> {
    return listIncludedByGit(call, this.location, rules, target);
  }

  async listGitlinks(call: Call): Promise<Entry[]> {
    const entries = await listIndex(createRunner(call, this.location));
    return entries.filter(isGitlink);
  }

  async computeFingerprint(): Promise<string> {
    const hash = createHash('sha1');
    const { root } = this.location;
    await forEachYielding(new WorkingDirectory(root).walkDirectory('.'), ({ path, isDirectory }) => {
      const stat = isDirectory ? undefined : lstatDiskPath(root, path);
      hash.update(`${path}\0${stat?.size} ${stat?.ctimeMs}\0`);
    });
    return hash.digest('hex');
  }

  adoptCache(): Promise<void> {
    return Promise.resolve();
  }

  // The git engine has no file system events, so a watch polls.

  watch(): Promise<() => Promise<void>> {
    return Promise.resolve(() => Promise.resolve());
  }

  waitForChange(): Promise<boolean> {
    return Promise.resolve(false);
  }

  waitForSharedChange(): Promise<boolean> {
    return Promise.resolve(false);
  }

  waitForUnreportedChange(): Promise<boolean> {
    return Promise.resolve(false);
  }
}
