import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { readIfAccessible } from '../../platform/files.js';
import { decodePath, encodePath, isOnDisk } from '../../platform/byte-paths.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import type { Call } from '../../util/call.js';
import { TaskdiffError } from '../../util/errors.js';
import { Config } from '../../git/config.js';
import type { Location } from '../../git/location.js';
import { type Counts, readShortstat } from '../../git/shortstat.js';
import {
  type UntrackedScope,
  toApplicableRange,
  getRenameMode,
  type Differ,
  type DiffRange,
  type FileDiff,
  type GradedPatch,
  type StatusSummary,
  type PatchLimit,
  type StoredEndpoint,
  type WorkspaceStatus,
  TooLargeError,
} from '../../repository/differ.js';
import { MODES } from '../../repository/entry.js';
import { hashRawListing } from '../common/version.js';
import { listEntries } from './entries.js';
import { addAllOrThrow, findIgnoredRuleFiles, markRuleFiles } from './grading.js';
import { type GitRunner, createRunner, toLiteralPathspec } from './index-commands.js';
import { getMaxBytesForCodeUnits, CappedBytes, PLAIN_STYLE, readWithinLimit } from './output.js';
import { computeVersion, listChanges, matchesPatches, readFileList, resolveChanges } from './raw-changes.js';
import { type DiffContext, type GitTarget, type DiffCallback, withRangeDiff, withScratchIndex } from './range.js';
import { PLAIN_INDEX_CONFIG } from './scratch.js';
import { getHashAlgorithm } from '../../git/object-id.js';

const MAX_VERSION_ATTEMPTS = 3;

const toPathspecs = (scope: string): string[] => (scope ? [toLiteralPathspec(scope)] : []);

export class GitDiffer implements Differ {
  readonly #target: GitTarget;

  constructor(
    private readonly location: Location,
    private readonly config: Config,
  ) {
    this.#target = { location, hash: getHashAlgorithm(config) };
  }

  countChanges(call: Call, range: DiffRange): Promise<Counts> {
    return this.#withDiff(call, range, async (diff) => readShortstat((await diff(['--shortstat'])).output.toString()));
  }

  formatStat(call: Call, range: DiffRange): Promise<string> {
    return this.#withDiff(call, range, async (diff) => (await diff(['--stat=80'])).output.toString());
  }

  async computeVersion(call: Call, range: DiffRange): Promise<string> {
    return computeVersion(await this.#withDiff(call, range, (_, context) => listChanges(context)));
  }

  countChangesWithVersion(call: Call, range: DiffRange): Promise<{ stat: Counts; version: string }> {
    return this.#withDiff(call, range, async (diff, context) => ({
      stat: readShortstat((await diff(['--shortstat'])).output.toString()),
      version: computeVersion(await listChanges(context)),
    }));
  }

  createPatch(call: Call, range: DiffRange, limit: PatchLimit): Promise<Buffer> {
    const forApply = 'forApply' in limit && limit.forApply;
    return this.#withDiff(call, forApply ? toApplicableRange(range, this.config) : range, async (diff) => {
      const options = forApply ? ['--binary', '--no-textconv'] : [];
      if ('maxBytes' in limit) return readWithinLimit(limit.maxBytes, (onOutput) => diff(options, { onOutput }));
      const patch = new CappedBytes(getMaxBytesForCodeUnits(limit.cap));
      await diff([], { onOutput: (chunk) => patch.appendChunk(chunk) });
      return patch.toBuffer();
    });
  }

  listFiles(call: Call, range: DiffRange, cap: number): Promise<FileDiff[]> {
    return this.#withDiff(call, range, async (diff, context) => (await this.#readPatches(diff, context, cap)).files);
  }

  /**
   * git prints no full object id for a working file, so those are hashed separately and checked against the patches.
   */
  async listFilesWithVersion(
    call: Call,
    range: DiffRange,
    cap: number,
  ): Promise<{ files: FileDiff[]; version: string }> {
    // If the patches may omit a change, all changes are listed first: a later edit then makes the version stale.
    let mayOmitChanges =
      Boolean(range.paths?.length) ||
      range.ignoreWhitespace === true ||
      this.config.hasKey('diff.ignoresubmodules') ||
      isOnDisk(this.location.root, '.gitmodules');
    // A moved gitlink lands, so config must not hide it from the review.
    const options = this.#hidesGitlinks() ? ['--ignore-submodules=dirty'] : [];
    for (let attempt = 1; ; attempt++) {
      const listed = mayOmitChanges
        ? await this.#withDiff(call, range, (_, context) => listChanges(context))
        : undefined;
      const { files, records, changes } = await this.#withDiff(call, range, async (diff, context) => {
        const patches = await this.#readPatches(diff, context, cap, options);
        return { ...patches, changes: listed ?? (await resolveChanges(patches.records, context)) };
      });
      // git also reads `submodule.<name>.ignore` from a `.gitmodules` that is not on disk.
      if (!listed && changes.has('.gitmodules')) mayOmitChanges = true;
      else if (matchesPatches(changes, listed ? records.filter(({ file }) => file.patch !== '') : records))
        return { files, version: computeVersion(changes) };
      // A file is being rewritten continuously. This random hash matches no real version.
      else if (attempt >= MAX_VERSION_ATTEMPTS) return { files, version: hashRawListing(Buffer.from(randomUUID())) };
    }
  }

  async readStored(call: Call, endpoint: StoredEndpoint, path: string, maxBytes: number): Promise<Buffer | undefined> {
    const git = this.#createRunner(call);
    const list = endpoint === 'index' ? ['ls-files', '--stage'] : ['ls-tree', endpoint.commit];
    const listed = await listEntries(git, [...list, '-z', '--', toLiteralPathspec(path)]);
    const entry = listed.find((each) => each.path === encodePath(path));
    if (entry?.stage) throw new TaskdiffError('conflict', `${path} is unmerged in the index`, { paths: [path] });
    if (!entry || entry.mode === MODES.tree || entry.mode === MODES.gitlink) return undefined;
    const content = new CappedBytes(maxBytes);
    await git(['cat-file', 'blob', entry.id], { onOutput: (chunk) => content.appendChunk(chunk) });
    if (content.length > maxBytes) throw new TooLargeError(`${path} is over the limit of ${maxBytes} bytes`);
    return content.toBuffer();
  }

  async readInPlaceStatus(call: Call, head: string, scope: string): Promise<WorkspaceStatus> {
    const git = this.#createRunner(call);
    const [differs, ruleFiles] = await Promise.all([
      this.hasChanges(call, head, 'all', scope),
      findIgnoredRuleFiles(git, this.location.root, { scope }),
    ]);
    return { differs, ignoredRuleFiles: ruleFiles.map(decodePath) };
  }

  createInPlacePatch(call: Call, commit: string, scope: string, request: GradedPatch): Promise<Buffer> {
    const options = [`--relative=${scope}`, '--no-textconv', '--ignore-submodules=none'];
    if (request.forApply) options.push('--binary');
    // `git apply` refuses hunks without context.
    if (request.forApply && this.config.getInteger('diff.context', 3) < 1) options.push('--unified=3');
    return withScratchIndex(call, this.#target, [], async ({ git, scratchGit }) => {
      const ruleFiles = await findIgnoredRuleFiles(git, this.location.root, { scope });
      await addAllOrThrow(scratchGit, ['--intent-to-add'], [scope ? toLiteralPathspec(encodePath(scope)) : '.']);
      await markRuleFiles(scratchGit, ruleFiles, request.knownRuleFiles);
      const args = ['diff', ...PLAIN_STYLE, ...options, commit, '--', ...toPathspecs(scope)];
      return readWithinLimit(request.byteLimit, (onOutput) => git(args, { onOutput }));
    });
  }

  async readStatusSummary(call: Call, head: string | null): Promise<StatusSummary> {
    const [dirty, stages] = await Promise.all([
      this.hasChanges(call, head, 'all'),
      listEntries(this.#createRunner(call), ['ls-files', '--unmerged', '-z']),
    ]);
    return { dirty, unmerged: [...new Set(stages.map(({ path }) => decodePath(path)))] };
  }

  async hasChanges(call: Call, _head: string | null, untrackedScope: UntrackedScope, scope = ''): Promise<boolean> {
    const options =
      untrackedScope === 'all' ? ['--untracked-files=normal', '--ignore-submodules=none'] : ['--untracked-files=no'];
    const args = ['status', '--porcelain', ...options, '--', ...toPathspecs(scope)];
    const runStatus = async (...settings: string[]): Promise<boolean> =>
      (await createRunner(call, this.location, [...PLAIN_INDEX_CONFIG, ...settings])(args)).output.length > 0;
    if (!['process', 'clean'].some((name) => this.config.hasKey(`filter.lfs.${name}`))) return runStatus();
    // A snapshot's scan calls this for each submodule, where git-lfs would keep a copy of each file that git hashes.
    return withScratchDirectory((scratch) => runStatus(`lfs.storage=${scratch}`));
  }

  #hidesGitlinks(): boolean {
    const { config, location } = this;
    const keys = config.listSubsections('submodule', 'ignore').map((name) => `submodule.${name}.ignore`);
    const gitmodules = readIfAccessible(join(location.root, '.gitmodules'))?.toString() ?? '';
    return (
      ['diff.ignoresubmodules', ...keys].some((key) => config.matchesAny(key, 'all')) ||
      /\bignore\s*=\s*"?all\b/i.test(gitmodules)
    );
  }

  #readPatches(
    diff: GitRunner,
    context: DiffContext,
    cap: number,
    options: string[] = [],
  ): ReturnType<typeof readFileList> {
    const renames = getRenameMode(this.config) === 'off' ? ['--find-renames'] : [];
    return readFileList(diff, context, ['--numstat', '--patch', ...renames, ...options], cap);
  }

  #withDiff<T>(call: Call, range: DiffRange, callback: DiffCallback<T>): Promise<T> {
    return withRangeDiff(call, this.#target, range, callback);
  }

  #createRunner(call: Call): GitRunner {
    return createRunner(call, this.location, PLAIN_INDEX_CONFIG);
  }
}
