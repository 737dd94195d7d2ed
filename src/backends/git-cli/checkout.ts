// The checkout backend on the git command. Paths are byte paths.
import { copyFileSync, mkdirSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { joinFields, listParents, toDiskPath, lstatDiskPath, toBytes } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import { hasSameContent } from '../../platform/same-content.js';
import type { Location } from '../../git/location.js';
import { Config } from '../../git/config.js';
import { hashObject } from '../../git/pack.js';
import type { FileContent, PrepareRequest, CheckoutBackend } from '../../repository/checkout-backend.js';
import type { CheckoutChangesJob } from '../../repository/work-tree.js';
import { setEntries } from './entries.js';
import {
  parseFields,
  type GitRunner,
  createIndexRunner,
  quotePathLine,
  createRunner,
  toLiteralPathspec,
} from './index-commands.js';
import type { GitTarget } from './range.js';
import { FULL_STAT_CONFIG } from './scratch.js';

/** The options for the format that `parseRawChanges` reads. */
export const RAW_LISTING = ['-r', '-z', '--no-renames', '--ignore-submodules=none'];

/** A subdirectory, so that no checked-out file replaces the temporary directory's `.gitignore`. */
const PREFIX = 'files/';

/** The id of each file that git reports as unmodified. */
async function readUnmodifiedIds(git: GitRunner): Promise<Map<string, string>> {
  const [entries, modified] = await Promise.all([
    git(['ls-files', '--stage', '-v', '-z']),
    git(['ls-files', '--modified', '-z']),
  ]);
  const ids = new Map<string, string>();
  for (const entry of parseFields(entries)) {
    const [, id, path] = /^H \d+ (\w+) 0\t(.*)/s.exec(entry) ?? [];
    if (id && path) ids.set(path, id);
  }
  for (const path of parseFields(modified)) ids.delete(path);
  return ids;
}

async function hashFiles(
  git: GitRunner,
  { location, hash }: GitTarget,
  files: PrepareRequest['onDisk'],
): Promise<FileContent[]> {
  if (files.length === 0) return [];
  const input = toBytes(files.map(({ path, isLink }) => (isLink ? '' : quotePathLine(path))).join(''));
  const hashPaths = async (...options: string[]): Promise<string[]> =>
    (await git(['hash-object', ...options, '--stdin-paths'], { input })).output.toString().split('\n').reverse();
  const [rawIds, cleanedIds, unmodifiedIds] = await Promise.all([
    hashPaths('--no-filters'),
    hashPaths(),
    readUnmodifiedIds(git),
  ]);
  return files.map(({ path, isLink }) => {
    if (!isLink)
      return { ids: [rawIds.pop(), unmodifiedIds.get(path)].flatMap((id) => id ?? []), cleanedId: cleanedIds.pop() };
    const content = readlinkSync(toDiskPath(location.root, path), 'buffer');
    return { ids: [hashObject(hash, { type: 'blob', content }).toString('hex')] };
  });
}

/** Copies into `substituteRoot`, the directory that git uses as the working tree. */
function copyUnchangedAttributes(
  root: string,
  substituteRoot: string,
  { toWrite, changedAttributes }: PrepareRequest,
): void {
  const prefixes = new Set(toWrite.flatMap(({ path }) => ['', ...listParents(path).map((parent) => `${parent}/`)]));
  const changed = new Set(changedAttributes.map(({ path }) => path));
  for (const prefix of prefixes) {
    const path = `${prefix}.gitattributes`;
    mkdirSync(toDiskPath(substituteRoot, prefix), { recursive: true });
    if (!changed.has(path) && lstatDiskPath(root, path)?.isFile())
      copyFileSync(toDiskPath(root, path), toDiskPath(substituteRoot, path));
  }
}

/**
 * git starts a filter in the root of the working tree, and its command may depend on that. With `expandsLfs`, git-lfs
 * writes content even if it is configured to leave pointers.
 */
const overrideFilterCommands = (config: Config, changesRoot: boolean, expandsLfs: boolean): string[] =>
  config
    .listKeys()
    .filter((key) => /^filter\..*\.(smudge|process)$/s.test(key))
    .flatMap((key) => {
      const original = config.getString(key) ?? '';
      const command = expandsLfs && key.startsWith('filter.lfs.') ? original.replace(' --skip', '') : original;
      if (!original || (!changesRoot && command === original)) return [];
      return `${key}=${changesRoot ? 'cd "$TASKDIFF_ROOT" && ' : ''}${command}`;
    });

/**
 * `checkout-index` reads attributes from disk first, and then from the index. So if the checkout changes them, the
 * temporary directory is used as the working tree.
 */
function writeTemporaryFiles(
  call: Call,
  { location }: GitTarget,
  config: Config,
  request: PrepareRequest,
  expandsLfs = false,
): Promise<void> {
  const { toWrite, changedAttributes, directory } = request;
  const outputDirectory = join(directory, PREFIX);
  const usesSubstituteRoot = changedAttributes.length > 0;
  if (usesSubstituteRoot) copyUnchangedAttributes(location.root, outputDirectory, request);
  return withScratchDirectory(async (scratch) => {
    const settings = [
      ...FULL_STAT_CONFIG,
      'core.sparseCheckout=false',
      ...overrideFilterCommands(config, usesSubstituteRoot, expandsLfs),
    ];
    const git = createIndexRunner(
      call,
      usesSubstituteRoot ? { ...location, root: outputDirectory } : location,
      join(scratch, 'index'),
      settings,
    );
    await setEntries(git, toWrite);
    await git(['checkout-index', '--all', ...(usesSubstituteRoot ? [] : [`--prefix=${outputDirectory}`])], {
      env: { TASKDIFF_ROOT: location.root, ...(expandsLfs && { GIT_LFS_SKIP_SMUDGE: '0' }) },
    });
  });
}

/** A filter that fails reproduces nothing. The index has all of `commit`, for the attributes files that are not on disk. */
export const reproducesFiles = (call: Call, location: Location, commit: string, paths: string[]): Promise<boolean> =>
  withScratchDirectory(async (scratch) => {
    const git = createIndexRunner(call, location, join(scratch, 'index'), [
      ...FULL_STAT_CONFIG,
      'core.sparseCheckout=false',
    ]);
    await git(['read-tree', commit]);
    const args = ['checkout-index', `--prefix=${join(scratch, PREFIX)}`, '-z', '--stdin'];
    if ((await git(args, { input: joinFields(paths), accept: [1, 128] })).status !== 0) return false;
    for (const path of paths)
      if (!(await hasSameContent(toDiskPath(location.root, path), toDiskPath(scratch, PREFIX + path)))) return false;
    return true;
  });

export function createGitCheckoutBackend(
  call: Call,
  target: GitTarget,
  config: Config,
  { from, to, paths = [], extractRawFiles }: CheckoutChangesJob,
): CheckoutBackend {
  const git = createRunner(call, target.location, FULL_STAT_CONFIG);
  return {
    async listChanges() {
      return (await git(['diff-tree', ...RAW_LISTING, from, to, '--', ...paths.map(toLiteralPathspec)])).output;
    },
    async prepareCheckout(request) {
      // A snapshot has raw bytes for each file that was a pointer on disk.
      if (request.toWrite.length > 0)
        await writeTemporaryFiles(call, target, config, request, Boolean(extractRawFiles));
      const temporaryNames = request.toWrite.map(({ path }) => PREFIX + path);
      return { contents: await hashFiles(git, target, request.onDisk), temporaryNames };
    },
  };
}
