// A snapshot on the git command. It uses temporary indexes, so that the real index is unchanged.
import { join } from 'node:path';
import { decodePath, listParents, lstatDiskPath, toBytes, isOnDisk } from '../../platform/byte-paths.js';
import { type Call, getObjectOverride } from '../../util/call.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import { Config } from '../../git/config.js';
import { deleteEmptyObjects } from '../../git/object-directory.js';
import { GitFailedError } from '../../git/run.js';
import { findObjectDirectory } from '../../git/storage.js';
import type { Location } from '../../git/location.js';
import type { IndexFlags, Snapshot, SnapshotJob } from '../../repository/work-tree.js';
import { listIrregularFiles } from './irregular-files.js';
import { listEntries, listIndex, parseEntry, withObjectDirectory } from './entries.js';
import { isCaseInsensitive } from '../common/case-variants.js';
import { addAllOrThrow } from './grading.js';
import {
  addPaths,
  parseFields,
  type GitRunner,
  parseGitlinkPaths,
  createIndexRunner,
  createRunner,
  quotePathLine,
  writeTree,
  toLiteralPathspec,
  toExcludePathspec,
  listUntracked,
  listChangedFiles,
  updateIndex,
} from './index-commands.js';
import { createAlternateObjectDirectory, copyIndex, FULL_STAT_CONFIG } from './scratch.js';
import { findFilesToSkip, findUnadded, filterNonEmptyDirectories } from './skipped.js';
import { getHashAlgorithm } from '../../git/object-id.js';

const hasDotGit = (root: string, directory: string): boolean => isOnDisk(root, `${directory}/.git`);

/** The output of `ls-files -v`: for each entry a status tag, a space and the path. */
export const listTaggedPaths = async (git: GitRunner): Promise<string[]> =>
  parseFields(await git(['ls-files', '-v', '-z']));

const selectPaths = (taggedPaths: string[], pattern: RegExp): string[] =>
  taggedPaths.flatMap((entry) => (pattern.test(entry) ? entry.slice(2) : []));

/** Clears and returns the flags that hide edits. A missing file keeps skip-worktree, or it would be a deletion. */
export async function clearIndexFlags(
  git: GitRunner,
  root: string,
  taggedPaths: string[],
): Promise<Omit<IndexFlags, 'intent-to-add'>> {
  const flags = {
    'assume-unchanged': selectPaths(taggedPaths, /^[a-z]/),
    'skip-worktree': selectPaths(taggedPaths, /^[Ss]/).filter((path) => isOnDisk(root, path)),
  };
  for (const [flag, paths] of Object.entries(flags)) await updateIndex(git, [`--no-${flag}`, '--stdin'], paths);
  return flags;
}

/** Clears the flags that hide edits from `add`, and resolves conflicts to their working-tree content. */
async function prepareIndex(git: GitRunner, root: string, isPartial: boolean): Promise<IndexFlags> {
  const taggedPaths = await listTaggedPaths(git);
  // git cannot put a plain directory in the index. A later `add` takes the files in it.
  const canBeAdded = (path: string): boolean =>
    isOnDisk(root, path) && (!lstatDiskPath(root, path)?.isDirectory() || hasDotGit(root, path));
  const updateMatching = (option: string, pattern: RegExp, predicate: (path: string) => boolean): Promise<void> =>
    updateIndex(git, [option, '--stdin'], selectPaths(taggedPaths, pattern).filter(predicate));
  const flags = {
    ...(await clearIndexFlags(git, root, taggedPaths)),
    'intent-to-add': await listChangedFiles(git, 'A'),
  };
  await updateMatching('--add', /^[Mm]/, canBeAdded);
  await updateMatching('--force-remove', /^[Mm]/, (path) => !canBeAdded(path));
  // With this flag, git reads a missing ignore file from the index.
  if (isPartial) await updateMatching('--skip-worktree', /[ /]\.gitignore$/, (path) => !isOnDisk(root, path));
  return flags;
}

/** Restores the index state that a snapshot's `staged` tree cannot represent. */
export async function restoreIndexState(git: GitRunner, conflicts?: string, flags?: IndexFlags): Promise<void> {
  const stages = conflicts === undefined ? [] : await listEntries(git, ['ls-tree', '-r', '-z', conflicts]);
  const removals = stages.map(({ id, path }) => `0 ${id}\t${path.slice(2)}`);
  const additions = stages.map(({ mode, id, path }) => `${mode} ${id} ${path.charAt(0)}\t${path.slice(2)}`);
  await updateIndex(git, ['--index-info'], [...removals, ...additions]);
  if (!flags) return;
  await addAllOrThrow(git, ['--intent-to-add', '--force'], flags['intent-to-add'].map(toLiteralPathspec));
  for (const flag of ['assume-unchanged', 'skip-worktree'] as const) {
    const paths = flags[flag].filter((path) => !stages.some((stage) => stage.path.slice(2) === path));
    await updateIndex(git, [`--${flag}`, '--stdin'], paths);
  }
}

async function listIgnored(git: GitRunner): Promise<Buffer[]> {
  const options = [
    '--porcelain',
    '-z',
    '--no-renames',
    '--ignored=matching',
    '--untracked-files=all',
    '--ignore-submodules=all',
  ];
  const entries = parseFields(await git(['status', ...options]));
  return entries.flatMap((entry) => (entry.startsWith('!! ') ? toBytes(entry.slice(3).replace(/\/$/, '')) : []));
}

function listDirectories(entries: string[]): Set<string> {
  const directories = new Set(parseGitlinkPaths(entries));
  for (const entry of entries) {
    const path = entry.slice(entry.indexOf('\t') + 1);
    for (const parent of listParents(path)) directories.add(parent);
  }
  return directories;
}

/** Packs the objects of `trees` that `head` lacks into `directory`, except those for which `isStored` is true. */
async function packNewObjects(
  git: GitRunner,
  trees: string[],
  head: string | null,
  directory: string,
  isStored?: (id: string) => boolean,
): Promise<void> {
  const headTree = head && (await git(['rev-parse', `${head}^{tree}`])).output.toString().trim();
  const newTrees = trees.filter((tree) => tree !== headTree);
  if (newTrees.length === 0) return;
  let lines = [...newTrees, ...(headTree ? [`^${headTree}`] : [])];
  const formatInput = (): string => [...lines, ''].join('\n');
  if (isStored) {
    const { output } = await git(['rev-list', '--objects', '--no-object-names', '--stdin'], { input: formatInput() });
    lines = output
      .toString()
      .split('\n')
      .filter((id) => id !== '' && !isStored(id));
  }
  const options = ['--quiet', '--window=0', ...(isStored ? [] : ['--revs'])];
  if (lines.length > 0) await git(['pack-objects', ...options, join(directory, 'pack')], { input: formatInput() });
}

/** Stores each of `lostIds` that the index names again, if its file still has that content. */
async function rewriteStagedBlobs(call: Call, location: Location, lostIds: Set<string>): Promise<void> {
  const git = createRunner(call, location);
  for (const { id, path } of await listIndex(git)) {
    const hashFile = async (...options: string[]): Promise<string> =>
      (await git(['hash-object', ...options, '--stdin-paths'], { input: quotePathLine(path), accept: [128] })).output
        .toString()
        .trim();
    if (lostIds.has(id) && (await hashFile()) === id) await hashFile('-w');
  }
}

/** git takes the empty object file that a power failure can leave for the object, until it has to read that. */
export async function takeSnapshotWithGit(
  call: Call,
  location: Location,
  config: Config,
  job: SnapshotJob,
): Promise<Snapshot> {
  try {
    return await runSnapshotCommands(call, location, config, job);
  } catch (error) {
    const storesObjects = job.store !== undefined || job.packDirectory !== undefined;
    const directories = [
      findObjectDirectory(location.commonDir),
      getObjectOverride(call, location.commonDir) ?? [],
    ].flat();
    const lostIds = error instanceof GitFailedError && storesObjects ? directories.flatMap(deleteEmptyObjects) : [];
    if (lostIds.length === 0) throw error;
    await rewriteStagedBlobs({ ...call, objectOverride: undefined }, location, new Set(lostIds));
    return runSnapshotCommands(call, location, config, job);
  }
}

function runSnapshotCommands(
  call: Call,
  location: Location,
  config: Config,
  { head, isPartial, packDirectory, store, umask, skipsNewFilesOver }: SnapshotJob,
): Promise<Snapshot> {
  const { root } = location;
  const outputDirectory = packDirectory ?? store?.createTemporaryDirectory();
  return withScratchDirectory(async (scratch) => {
    // On a case-sensitive file system, this key makes git miss a case variant, or store it under the other's name.
    const hasWrongIgnoreCase = config.getBoolean('core.ignorecase') && !isCaseInsensitive(root);
    const createScratchRunner = (
      index: string,
      extraConfig = hasWrongIgnoreCase ? ['core.ignoreCase=false'] : [],
    ): GitRunner => {
      // git-lfs would keep a copy of each uncommitted file in the repository.
      const settings = [...FULL_STAT_CONFIG, `lfs.storage=${join(scratch, 'lfs')}`, ...extraConfig];
      return withObjectDirectory(createIndexRunner(call, location, join(scratch, index), settings), scratch);
    };
    const git = createScratchRunner('index');
    const listStaged = async (): Promise<string[]> => parseFields(await git(['ls-files', '--stage', '-z']));
    await createAlternateObjectDirectory(call, location.commonDir, getHashAlgorithm(config), scratch);
    if (isPartial) await git(['read-tree', head ?? '--empty']);
    else await copyIndex(location, join(scratch, 'index'));

    const entriesBefore = await listStaged();
    const stages = entriesBefore.filter((entry) => /^\S+ \S+ [123]/.test(entry));
    const stageEntries = stages.map((entry) => entry.replace(/ ([123])\t/, ' 0\t$1/'));
    await updateIndex(createScratchRunner('conflicts'), ['--index-info'], stageEntries);
    const conflicts = stages.length > 0 ? await writeTree(createScratchRunner('conflicts')) : undefined;

    // git cannot resolve a submodule whose HEAD is unreadable, so each is first set to one of its stages.
    const submoduleStages = stages.filter((entry) => parseGitlinkPaths([entry]).some((path) => hasDotGit(root, path)));
    await updateIndex(
      git,
      ['--index-info'],
      submoduleStages.map((entry) => entry.replace(/ [123]\t/, ' 0\t')),
    );
    const flags = await prepareIndex(git, root, isPartial);
    const staged = await writeTree(git);
    // `add` would run git in each submodule, which fails once the worktree is in quarantine.
    const checkedOut = parseGitlinkPaths(entriesBefore).filter((path) => hasDotGit(root, path));
    await updateIndex(git, ['--stdin'], checkedOut);
    const skipsFiles = skipsNewFilesOver !== undefined;
    const skipped = skipsFiles ? await findFilesToSkip(git, root, flags['intent-to-add'], skipsNewFilesOver) : [];
    const pathspecs = ['.', ...[...checkedOut, ...skipped].map(toExcludePathspec)];
    const problems = await addPaths(git, [isPartial ? '--ignore-removal' : '--all'], pathspecs);
    if (hasWrongIgnoreCase) {
      // A negated ignore rule may match only with the key.
      const untracked = await listUntracked(createScratchRunner('index', []));
      const rest = untracked.filter((path) => !skipped.includes(path));
      if (rest.length > 0) problems.push(...(await addPaths(git, ['--force'], rest.map(toLiteralPathspec))));
    }
    const working = await writeTree(git);

    if (outputDirectory !== undefined)
      await packNewObjects(git, [working, staged, conflicts ?? []].flat(), head, outputDirectory, store?.hasObject);
    const entriesAfter = await listStaged();
    const withDotGit = [...listDirectories(entriesAfter)]
      .filter((directory) => hasDotGit(root, directory))
      .map(decodePath);
    const ignored = await listIgnored(git);
    const unadded = skipsFiles && problems.length > 0 ? await findUnadded(git, root) : [];
    const nested = skipsFiles ? filterNonEmptyDirectories(root, parseGitlinkPaths(entriesAfter)) : [];
    const skippedPaths = new Set([...skipped, ...unadded]);
    const storedEntries = entriesAfter.map(parseEntry).filter(({ path }) => !skippedPaths.has(path));
    return {
      irregularFiles: umask === undefined ? [] : await listIrregularFiles(git, { root, config }, storedEntries, umask),
      working,
      staged,
      conflicts,
      flags,
      ignored,
      skipped: [...skipped, ...unadded, ...nested].map(toBytes),
      withDotGit,
      submodules: parseGitlinkPaths(entriesAfter).map(decodePath),
      problems,
    };
  }, outputDirectory);
}
