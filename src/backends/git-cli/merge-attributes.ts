// Attributes for `git merge-tree` before git 2.43. It cannot read them from a commit, and before 2.41 it also ignores
// `core.attributesFile` and `core.autocrlf`. It opens `.gitattributes` relative to its current directory, so it runs
// in a temporary directory that holds only those files. Its working tree, where it finds submodules, is unchanged.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { posix, resolve } from 'node:path';
import { decodePath, toDiskPath, lstatDiskPath } from '../../platform/byte-paths.js';
import { Dependencies } from '../../platform/dependencies.js';
import { readIfExists } from '../../platform/files.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import type { Config } from '../../git/config.js';
import { isWithin, type Location } from '../../git/location.js';
import { GitFailedError } from '../../git/run.js';
import { getXdgConfigPaths } from '../../git/system-files.js';
import { isAttributesFile, isRegular } from '../../repository/entry.js';
import type { MergeJob } from '../../repository/merger.js';
import { isSafeTreePath } from '../../git/working-directory.js';
import { listEntries } from './entries.js';
import { parseFields, type GitRunner } from './index-commands.js';

const FILE_NAME = '.gitattributes';

/** Contents by path, both with one character per byte. */
type AttributeFiles = Map<string, string>;

async function readCommittedFiles(git: GitRunner, commit: string): Promise<AttributeFiles> {
  const entries = (await listEntries(git, ['ls-tree', '-r', '-z', commit])).filter(isAttributesFile).filter(isRegular);
  const files: AttributeFiles = new Map();
  if (entries.length === 0) return files;
  const input = entries.map(({ id }) => `${id}\n`).join('');
  const output = (await git(['cat-file', '--batch=%(objectsize)'], { input })).output.toString('latin1');
  let offset = 0;
  for (const { id, path } of entries) {
    const start = output.indexOf('\n', offset) + 1;
    const size = Number(output.slice(offset, start));
    if (Number.isNaN(size))
      throw new GitFailedError(`cannot merge: the blob ${id} of ${decodePath(path)} is missing; fetch it`, null);
    files.set(path, output.slice(start, start + size));
    offset = start + size + 1;
  }
  return files;
}

/** Reads only the files in the parent directories of changed paths. */
function readWorkingFiles(root: string, { onto, incoming }: MergeJob): AttributeFiles {
  const directories = new Set(['', ...onto.changes.directories.keys(), ...incoming.changes.directories.keys()]);
  const paths = [...directories].map((directory) => posix.join(directory, FILE_NAME));
  const existing = paths.filter((path) => lstatDiskPath(root, path)?.isFile());
  return new Map(existing.map((path) => [path, readFileSync(toDiskPath(root, path), 'latin1')]));
}

const renormalizesByConfig = (config: Config): boolean =>
  config.getBoolean('merge.renormalize') &&
  (config.matchesAny('core.autocrlf', 'input') || config.getBoolean('core.autocrlf'));

/** The equivalents of the ignored config keys, to precede the rules of the top-level `.gitattributes`. */
async function readConfiguredRules(git: GitRunner, root: string, config: Config): Promise<string[]> {
  const [path] = config.hasKey('core.attributesfile')
    ? parseFields(await git(['config', '-z', '--type=path', '--get', 'core.attributesfile'], { accept: [1] })).map(
        decodePath,
      )
    : getXdgConfigPaths('attributes', new Dependencies());
  const userRules = path ? readIfExists(resolve(root, path))?.toString('latin1') : undefined;
  return [renormalizesByConfig(config) ? '* text=auto' : '', userRules ?? ''];
}

/** `-c` options that make merge drivers and clean filters run in `$TASKDIFF_ROOT`, the root of the working tree. */
function wrapCommands(config: Config): string[] {
  return config.listKeys().flatMap((key) => {
    const command = config.getString(key);
    if (!command) return [];
    if (/^filter\..+\.(clean|process)$/s.test(key)) return ['-c', `${key}=cd "$TASKDIFF_ROOT" || exit\n${command}`];
    if (!/^merge\..+\.driver$/s.test(key)) return [];
    // %O, %A and %B are files in git's current directory. git takes a status above 128 for an error, not a conflict.
    const script = [
      'directory=$PWD',
      'cp %O %A %B "$TASKDIFF_ROOT" && cd "$TASKDIFF_ROOT" || exit 129',
      `(\n${command}\n)`,
      'status=$?',
      'cp %A "$directory" || status=129',
      'rm -f %O %A %B',
      'exit $status',
    ];
    return ['-c', `${key}=${script.join('\n')}`];
  });
}

/** Calls `callback` with a git that uses the attributes of `job`. */
export async function withMergeAttributes<T>(
  git: GitRunner,
  { root }: Location,
  config: Config,
  job: MergeJob,
  callback: (git: GitRunner) => Promise<T>,
): Promise<T> {
  const { attributeSource } = job;
  if (!attributeSource && !config.hasKey('core.attributesfile') && !renormalizesByConfig(config)) return callback(git);
  const files = attributeSource ? await readCommittedFiles(git, attributeSource) : readWorkingFiles(root, job);
  const topLevel = [...(await readConfiguredRules(git, root, config)), files.get(FILE_NAME) ?? ''];
  // git skips a byte-order mark only at the start of a file.
  files.set(FILE_NAME, topLevel.map((rules) => rules.replace(/^\xef\xbb\xbf/, '')).join('\n'));
  return withScratchDirectory((directory) => {
    for (const [path, rules] of files) {
      if (!isSafeTreePath(path)) continue;
      mkdirSync(toDiskPath(directory, posix.dirname(path)), { recursive: true });
      writeFileSync(toDiskPath(directory, path), rules, 'latin1');
    }
    // From a directory inside its working tree, git would change to the root.
    const workTree = isWithin(directory, root) ? directory : root;
    const prefix = ['-C', directory, `--work-tree=${workTree}`, ...wrapCommands(config)];
    return callback((args, options) =>
      git([...prefix, ...args], { ...options, env: { ...options?.env, TASKDIFF_ROOT: root } }),
    );
  });
}
