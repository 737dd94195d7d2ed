// The git commands that operate on an index. Paths are byte paths.
import { join } from 'node:path';
import { joinFields, splitFields } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import type { Location } from '../../git/location.js';
import { type GitOptions, type GitResult, runGit } from '../../git/run.js';

export type GitRunner = (args: string[], options?: GitOptions) => Promise<GitResult>;

/** Returns a runner whose commands use the index file `index`. */
export function createIndexRunner(
  call: Call,
  location: Location,
  index: string,
  config: readonly string[] = [],
): GitRunner {
  call.engine = 'git';
  return (args, options) =>
    runGit(call, location, args, { ...options, config, env: { ...options?.env, GIT_INDEX_FILE: index } });
}

/** Returns a runner whose commands use the working tree's real index. */
export const createRunner = (call: Call, location: Location, config?: readonly string[]): GitRunner =>
  createIndexRunner(call, location, join(location.gitDir, 'index'), config);

export const toLiteralPathspec = (path: string): string => `:(literal)${path}`;
export const toExcludePathspec = (path: string): string => `:(exclude,literal)${path}`;

/** For a command whose error messages are parsed. */
export const ENGLISH_MESSAGES_ENV = { LANGUAGE: 'C' };

/** The fields of `-z` output. */
export const parseFields = ({ output }: GitResult): string[] => splitFields(output);
export const writeTree = async (git: GitRunner): Promise<string> =>
  (await git(['write-tree'])).output.toString().trim();

export const LIST_UNTRACKED = ['ls-files', '--others', '--exclude-standard', '-z'];
export const listUntracked = async (git: GitRunner): Promise<string[]> => parseFields(await git(LIST_UNTRACKED));

/** The paths that `git diff-files` lists with `status`. `A` selects the intent-to-add entries. */
export const listChangedFiles = async (git: GitRunner, status: 'A' | 'M'): Promise<string[]> =>
  parseFields(await git(['diff-files', '--name-only', `--diff-filter=${status}`, '--ignore-submodules', '-z']));

/** Passes `records` to `git update-index` on stdin, unless there are none. */
export async function updateIndex(git: GitRunner, options: string[], records: string[]): Promise<void> {
  if (records.length > 0) await git(['update-index', '-z', ...options], { input: joinFields(records) });
}

/** For a command that reads one path per line, such as `hash-object --stdin-paths`. */
export const quotePathLine = (path: string): string =>
  `"${path.replace(/[^\w./-]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`)}"\n`;

/** The paths of the submodules among the entries of `ls-files --stage`. */
export const parseGitlinkPaths = (entries: string[]): string[] =>
  entries.flatMap((entry) => /^160000 [^\t]*\t(.*)/s.exec(entry)?.[1] ?? []);

/** git only warns about a directory that it cannot list, or a tracked file that it cannot stat, and continues. */
export const parseUnreadableErrors = (errors: string): string[] =>
  errors
    .split('\n')
    .filter((line) =>
      /^warning: could not open directory|^(?!warning: |error: ).*: (Permission denied|Input\/output error|Stale file handle|File name too long)$/s.test(
        line,
      ),
    );

/** Returns git's error messages about the paths that it skipped. */
export async function addPaths(git: GitRunner, options: string[], pathspecs = ['.']): Promise<string[]> {
  const args = ['add', '--ignore-errors', '--sparse', ...options, '--pathspec-from-file=-', '--pathspec-file-nul'];
  const { status, errors } = await git(args, { accept: [1], env: ENGLISH_MESSAGES_ENV, input: joinFields(pathspecs) });
  const errorLines = [
    ...errors.split('\n').filter((line) => line.startsWith('error: ')),
    ...parseUnreadableErrors(errors),
  ];
  // git also fails on a pathspec that excludes an already ignored path.
  return status !== 0 && errorLines.length === 0 && !errors.includes('paths are ignored')
    ? [errors.trim()]
    : errorLines;
}
