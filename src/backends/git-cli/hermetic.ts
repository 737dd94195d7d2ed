// The hermetic engine on the git command. git runs in a temporary git directory, so it never reads the config, hooks or
// index of the workspace, nor those of a baseline store that the agent could modify.
import { writeFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { decodePath, encodePath } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { unlinkIfExists } from '../../platform/files.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import { Config } from '../../git/config.js';
import { initGitDir } from '../../git/location.js';
import { getEmptyObjectId } from '../../git/pack.js';
import { runGit } from '../../git/run.js';
import type { GradedPatch, WorkspaceStatus } from '../../repository/differ.js';
import { type Entry, isAttributesFile, isGitlink, MODES } from '../../repository/entry.js';
import {
  BASELINE_FORMAT,
  type Capture,
  type CaptureResult,
  type HermeticEngine,
  parseBaselineFormat,
  type Workspace,
} from '../../repository/hermetic.js';
import { listIndex, pinEntries, setEntries, withObjectDirectory } from './entries.js';
import { findCaseVariants } from '../common/case-variants.js';
import { addAllOrThrow, findIgnoredRuleFiles, markRuleFiles } from './grading.js';
import { findUnmodified, removeDeletedAttributes } from './hermetic-attributes.js';
import { readGitlinks, type DirtyNested, findDirtyNested, markDirty, MAX_CORRECTED_BYTES } from './hermetic-nested.js';
import { checkObjects, readCheckedCommit } from './hermetic-objects.js';
import { parseFields, type GitRunner, writeTree, toLiteralPathspec, toExcludePathspec } from './index-commands.js';
import { PLAIN_STYLE, readWithinLimit, requireWithinLimit } from './output.js';
import { createAlternateObjectDirectory } from './scratch.js';
import { getHashAlgorithmOfId } from '../../git/object-id.js';

const ISOLATION_CONFIG = [
  `core.excludesFile=${devNull}`,
  `core.attributesFile=${devNull}`,
  `core.hooksPath=${devNull}`,
  'core.commitGraph=false',
];
const ISOLATION_ENV = {
  GIT_CONFIG_GLOBAL: devNull,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_ATTR_NOSYSTEM: '1',
  GIT_CONFIG_COUNT: undefined,
  GIT_CONFIG_PARAMETERS: undefined,
};

/** The workspace, ready to be compared with a baseline. */
interface Comparison {
  diff: GitRunner;
  ignoredRuleFiles: string[];
  dirty: DirtyNested[];
}

const withoutFileMode =
  (git: GitRunner): GitRunner =>
  (args, options) =>
    git(args, { ...options, config: ['core.fileMode=false'] });

/** The entries whose files may be modified. For the others, the file's hash proves that it is not. */
async function findPossiblyModified(git: GitRunner, root: string, entries: Entry[]): Promise<Entry[]> {
  await removeDeletedAttributes(git, root, entries);
  await git(['update-index', '-q', '--ignore-submodules', '--refresh'], { accept: [1] });
  const paths = new Set(parseFields(await git(['diff-files', '--name-only', '--ignore-submodules', '-z'])));
  return entries.filter(({ path }) => paths.has(path));
}

/** git compares a symlink with its blob's content, not its hash, and may read attributes from their blobs. */
function listRequiredBlobs(entries: Entry[], candidates: Entry[]): string[] {
  const alwaysRead = entries.filter((entry) => entry.mode === MODES.link || isAttributesFile(entry));
  return [...alwaysRead, ...candidates].filter((entry) => !isGitlink(entry)).map(({ id }) => id);
}

export class HermeticGit implements HermeticEngine {
  constructor(private readonly workspace: Workspace) {}

  captureBaseline(call: Call, { parent, commitTextAfterTree, indexPath }: Capture): Promise<CaptureResult> {
    unlinkIfExists(indexPath);
    return this.#withGit(call, 'sha1', { GIT_INDEX_FILE: indexPath }, async (git) => {
      const tracked = parent === null ? [] : (await readCheckedCommit(git, parent)).entries;
      // Only the paths are reused, so that no old blob affects how a file is stored.
      const id = getEmptyObjectId('blob', 'sha1').toString('hex');
      const gitlinks = await readGitlinks(call, this.workspace, tracked.filter(isGitlink));
      await setEntries(git, [...tracked.map((entry) => ({ mode: MODES.file, id, path: entry.path })), ...gitlinks]);
      await this.#removeCaseVariants(git, tracked);
      await this.#addAll(git, [], gitlinks);
      await addAllOrThrow(
        git,
        ['--force'],
        (await this.#findIgnoredRuleFiles(git, BASELINE_FORMAT)).map(toLiteralPathspec),
      );
      const input = `tree ${await writeTree(git)}\n${commitTextAfterTree}`;
      return {
        commit: (await git(['hash-object', '-t', 'commit', '-w', '--stdin'], { input })).output.toString().trim(),
      };
    });
  }

  createPatch(call: Call, commit: string, request: GradedPatch): Promise<Buffer> {
    return this.#withComparison(call, commit, request, async ({ diff, dirty }) => {
      const { byteLimit, forApply } = request;
      const runDiff = (onOutput: (chunk: Buffer) => boolean): Promise<unknown> =>
        diff(forApply ? ['--binary'] : [], { onOutput });
      const patch = markDirty(await readWithinLimit(byteLimit, runDiff, dirty.length * MAX_CORRECTED_BYTES), dirty);
      requireWithinLimit(byteLimit, patch.length);
      return patch;
    });
  }

  readStatus(call: Call, commit: string): Promise<WorkspaceStatus> {
    return this.#withComparison(call, commit, undefined, async ({ diff, ignoredRuleFiles }) => {
      let differs = false;
      await diff([], { onOutput: () => !(differs = true) });
      return { differs, ignoredRuleFiles: ignoredRuleFiles.map(decodePath) };
    });
  }

  /** Without a `request`, the ignored rule files are only listed. */
  #withComparison<T>(
    call: Call,
    commit: string,
    request: GradedPatch | undefined,
    callback: (comparison: Comparison) => Promise<T>,
  ): Promise<T> {
    return this.#withGit(call, getHashAlgorithmOfId(commit), {}, async (plainGit, gitDir) => {
      const { root, store, statDataDirectory, config } = this.workspace;
      const { tree, entries, message } = await readCheckedCommit(plainGit, commit);
      const format = statDataDirectory === undefined ? BASELINE_FORMAT : parseBaselineFormat(message);
      const showsModeChanges = format > 1 && new Config(config).getBoolean('core.filemode');
      // A real `add` would update the mtime of each object that the store already has.
      const scratch = join(gitDir, 'scratch');
      await createAlternateObjectDirectory(call, store, getHashAlgorithmOfId(commit), scratch);
      const scratchGit = withObjectDirectory(plainGit, scratch);
      const git = showsModeChanges ? plainGit : withoutFileMode(plainGit);
      await git(['read-tree', tree]);
      const runBaselineDiff: GitRunner = (args, options) =>
        git(['diff', ...PLAIN_STYLE, '--ignore-submodules=dirty', tree, ...args], options);

      await this.#removeCaseVariants(git, entries);
      const ignoredRuleFiles = await this.#findIgnoredRuleFiles(git, format);
      const candidates = await findPossiblyModified(git, root, entries);
      await checkObjects(git, listRequiredBlobs(entries, candidates));
      await this.#addAll(scratchGit, ['--intent-to-add'], entries);
      if (request) await markRuleFiles(scratchGit, ignoredRuleFiles, request.knownRuleFiles);

      const tracked = await listIndex(git);
      const changesAttributes = async (): Promise<boolean> =>
        (await runBaselineDiff(['--name-only', '--', ':(glob)**/.gitattributes'])).output.length > 0;
      if (candidates.length > 0 && [...entries, ...tracked].some(isAttributesFile) && (await changesAttributes())) {
        // `add` has removed the paths that are now beyond a symlink.
        const paths = new Set(tracked.map(({ path }) => path));
        const present = candidates.filter(({ path }) => paths.has(path));
        await pinEntries(git, await findUnmodified(git, root, entries, present, showsModeChanges));
      }
      const dirty = await findDirtyNested(call, this.workspace, tracked.filter(isGitlink));
      await pinEntries(git, dirty);
      return callback({ diff: (args, options) => runBaselineDiff([...args, '--'], options), ignoredRuleFiles, dirty });
    });
  }

  async #findIgnoredRuleFiles(git: GitRunner, format: number): Promise<string[]> {
    const { root, excludedDirectory } = this.workspace;
    const paths = format > 1 ? await findIgnoredRuleFiles(git, root, { includesUntracked: format > 2 }) : [];
    return paths.filter((path) => !excludedDirectory || !path.startsWith(`${encodePath(excludedDirectory)}/`));
  }

  /** A case-only rename is then a rename on every file system, as in the addon. */
  #removeCaseVariants(git: GitRunner, entries: Entry[]): Promise<void> {
    return setEntries(
      git,
      findCaseVariants(this.workspace.root, entries).map((entry) => ({ ...entry, mode: '0' })),
    );
  }

  /** Excludes the `tracked` gitlinks, since `add` would run `git status` in each, under its config. */
  #addAll(git: GitRunner, options: string[], tracked: Entry[]): Promise<void> {
    const { excludedDirectory } = this.workspace;
    const excludedPaths = [
      ...tracked.filter(isGitlink).map(({ path }) => path),
      ...(excludedDirectory ? [encodePath(excludedDirectory)] : []),
    ];
    return addAllOrThrow(git, options, ['.', ...excludedPaths.map(toExcludePathspec)]);
  }

  #withGit<T>(
    call: Call,
    hash: string,
    env: Record<string, string>,
    callback: (git: GitRunner, gitDir: string) => Promise<T>,
  ): Promise<T> {
    call.engine = 'git';
    const { root, store, excludes } = this.workspace;
    const config = [
      ...ISOLATION_CONFIG,
      ...this.workspace.config.map(([key, value]) => (value === null ? key : `${key}=${value}`)),
    ];
    const baseEnv = { ...ISOLATION_ENV, GIT_OBJECT_DIRECTORY: join(store, 'objects'), ...env };
    return withScratchDirectory((gitDir) => {
      initGitDir(gitDir, hash);
      writeFileSync(join(gitDir, 'info/exclude'), excludes ?? '');
      return callback(
        (args, options) =>
          runGit(call, { root, gitDir }, args, {
            ...options,
            config: [...config, ...(options?.config ?? [])],
            env: { ...baseEnv, ...options?.env },
          }),
        gitDir,
      );
    });
  }
}
