// Helpers for graded patches, shared by `GitDiffer` and `HermeticGit`. Paths are byte paths.
import { decodePath, listParents } from '../../platform/byte-paths.js';
import { isCacheDirectory } from '../../platform/cache-directory.js';
import { addPaths, parseFields, type GitRunner, toLiteralPathspec } from './index-commands.js';

/** On a case-insensitive file system, git reads any case variant of these names. */
const RULE_FILE = /(?<=^|\/)\.git(ignore|attributes)$/i;

/** Like `git add`, but throws if git skips a path. */
export async function addAllOrThrow(git: GitRunner, options: string[], pathspecs: string[]): Promise<void> {
  const problems = pathspecs.length > 0 ? await addPaths(git, options, pathspecs) : [];
  if (problems.length > 0) throw new Error(problems.join('; '));
}

/**
 * The ignored `.gitignore` and `.gitattributes` files in the root and in each directory that has a tracked file. With
 * `includesUntracked`, also those in other directories that are not ignored, except within an untracked cache
 * directory.
 */
export async function findIgnoredRuleFiles(
  git: GitRunner,
  root: string,
  { scope = '', includesUntracked = true }: { scope?: string; includesUntracked?: boolean },
): Promise<string[]> {
  const listFiles = async (...options: string[]): Promise<string[]> =>
    parseFields(await git(['ls-files', '-z', ...options]));
  const pathspecs = scope ? [toLiteralPathspec(scope)] : [];
  const ignored = await listFiles('--others', '--ignored', '--exclude-standard', '--directory', '--', ...pathspecs);
  const ruleFiles = ignored.filter((path) => RULE_FILE.test(path));
  if (ruleFiles.length === 0) return [];
  const trackedDirectories = new Set((await listFiles('--cached')).flatMap(listParents));
  return ruleFiles.filter((path) =>
    listParents(path).every(
      (directory) => trackedDirectories.has(directory) || (includesUntracked && !isCacheDirectory(root, directory)),
    ),
  );
}

/** Marks the ignored `ruleFiles` as intent-to-add, except the `known` ones, which existed at the capture. */
export function markRuleFiles(git: GitRunner, ruleFiles: string[], known: string[]): Promise<void> {
  const unknown = ruleFiles.filter((path) => !known.includes(decodePath(path)));
  return addAllOrThrow(git, ['--intent-to-add', '--force'], unknown.map(toLiteralPathspec));
}
