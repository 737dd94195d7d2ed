// Explains why `.worktreeinclude` does not copy something that it names. Paths have one character per byte.
import { join, posix } from 'node:path';
import { decodePath, encodePath, listParents } from '../../platform/byte-paths.js';
import { ignoreMissing, readIfExists } from '../../platform/files.js';
import { WorkingDirectory } from '../../git/working-directory.js';

interface IncludeResult {
  /** The roots of the source and of the task. */
  from: string;
  to: string;
  copiedPaths: string[];
  /** The nested repositories that the rules match. */
  repositories: string[];
}

const describeNestedRepository = (path: string): string =>
  `${path} is a nested repository or a submodule, whose files are not copied; copy them in a post-checkout hook`;

function findSyntaxProblem(pattern: string, root: string, source: WorkingDirectory): string | undefined {
  // In a repository at `/app`, the pattern `/app/.env` is valid if there is a directory `app`.
  const isAbsolute = pattern.startsWith(`${root}/`) && !source.lstatPath(root.slice(1)).stat;
  const normalized = posix.normalize(isAbsolute ? pattern.slice(root.length) : pattern);
  if (/^(\.\.|~)\//.test(normalized)) return 'it is outside the repository; include a symlink to it instead';
  if (normalized !== pattern)
    return `a pattern starts at the root, and has no "." or ".." segment; write ${posix.join('/', normalized)}`;
  const corrected = pattern.replaceAll('\\', '/').replace(/^[ \t"']+|[\t"']+$/g, '');
  if (corrected !== pattern && !corrected.includes('..') && source.lstatPath(corrected.replace(/^\.?\//, '')).stat)
    return `backslashes, quotes and indentation are part of a pattern; write ${corrected.replace(/^\.\//, '/')}`;
  return undefined;
}

/** For a pattern that selected no file. Only its segments before the first wildcard are examined. */
function findPathProblem(pattern: string, source: WorkingDirectory, task: WorkingDirectory): string | undefined {
  const path = pattern.replace(/^\/|\/$/g, '');
  for (const parent of listParents(path)) {
    if (source.lstatPath(parent).stat?.isSymbolicLink()) return `${parent} is a symlink, which is not followed`;
    if (source.lstatPath(`${parent}/.git`).stat) return describeNestedRepository(parent);
  }
  const { stat } = source.lstatPath(path);
  if (!stat || task.lstatPath(path).stat || (stat.isDirectory() && source.isEmpty(path))) return undefined;
  if (pattern.endsWith('/') && !stat.isDirectory()) return `${path} is not a directory; remove the trailing slash`;
  return `git does not ignore ${path} both in the source and in the task; commit a rule for it to .gitignore`;
}

/** One message for each pattern or nested repository that the user presumably expects to be copied. */
export function listIncludeProblems({ from, to, copiedPaths, repositories }: IncludeResult): string[] {
  const text = readIfExists(join(from, '.worktreeinclude'))?.toString('latin1') ?? '';
  if (text.includes('\0')) return ['the file is in UTF-16, or is not text; save it as UTF-8'];
  const [source, task] = [new WorkingDirectory(from), new WorkingDirectory(to)];
  const patterns = text
    .replace(/^\xEF\xBB\xBF/, '')
    .split('\n')
    .map((line) => line.replace(/ *\r?$/, ''));
  const hasNegation = patterns.some((pattern) => pattern.startsWith('!'));
  const problems = repositories.map(describeNestedRepository);
  for (const pattern of patterns.filter((each) => /^[^#!]/.test(each))) {
    const path = pattern.replace(/^\/|\/$/g, '');
    const isAccountedFor = (each: string): boolean => each.startsWith(path) && (each[path.length] ?? '/') === '/';
    // A negation may exclude the path on purpose.
    const isExplained = hasNegation || repositories.some(isAccountedFor) || copiedPaths.some(isAccountedFor);
    const findProblem = (): string | undefined =>
      findSyntaxProblem(pattern, encodePath(from), source) ??
      (isExplained ? undefined : findPathProblem(pattern, source, task));
    const problem = ignoreMissing(findProblem, 'EACCES', 'ENAMETOOLONG');
    if (problem) problems.push(`the pattern ${pattern} copies nothing: ${problem}`);
  }
  return problems.map(decodePath);
}
