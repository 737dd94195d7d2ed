export type ErrorCode =
  /** An argument, a setting or a stored record is invalid. */
  | 'invalid_argument'
  /** There is no such repository, task, base, commit, file or recovery. */
  | 'not_found'
  /** A path or a branch that the call must create already exists. */
  | 'exists'
  /** A merge would conflict, or has conflicted. */
  | 'conflict'
  /** Local changes would be overwritten. */
  | 'dirty'
  /** A merge, rebase or checkout is unfinished. */
  | 'in_progress'
  /** A removal cannot save some of the work. */
  | 'unsaved_work'
  /** Another program holds a lock, or the worktree is locked. */
  | 'locked'
  /** `expectedVersion` or `expectedBase` does not match. */
  | 'stale'
  /** Two branches each have commits that the other lacks. */
  | 'diverged'
  | 'too_large'
  | 'git_missing'
  /** A hook exited with an error or timed out. */
  | 'hook_failed'
  /** git or the file system failed. */
  | 'git_failed'
  /** A bug in taskdiff. `cause` has the exception. */
  | 'internal';

/** Every failure of the main API. */
export class TaskdiffError extends Error {
  override readonly name: string = 'TaskdiffError';
  /** The affected files, if any. */
  declare paths?: string[];

  constructor(
    public code: ErrorCode,
    message: string,
    options?: { cause?: unknown; paths?: string[] },
  ) {
    super(message, options);
    if (options?.paths) this.paths = options.paths;
  }
}

const MAX_PATHS_IN_MESSAGE = 5;

/** The message names the first few `paths`, and the error's `paths` property has all of them. */
export function createPathsError(code: ErrorCode, summary: string, paths: string[]): TaskdiffError {
  const suffix = paths.length > MAX_PATHS_IN_MESSAGE ? `, and ${paths.length - MAX_PATHS_IN_MESSAGE} more` : '';
  return new TaskdiffError(code, `${summary}: ${paths.slice(0, MAX_PATHS_IN_MESSAGE).join(', ')}${suffix}`, { paths });
}

export const getErrorMessage = (error: unknown): string =>
  error instanceof Error ? error.message : typeof error === 'string' ? error : 'aborted';

/** The file system, the addon and libgit2 throw a plain `Error`. A bug throws another type, or one of Node's codes. */
function isBug(error: unknown): boolean {
  if (!(error instanceof Error)) return true;
  const code = String((error as NodeJS.ErrnoException).code);
  return !code.startsWith('ERR_FS_') && (code.startsWith('ERR_') || error.name !== 'Error');
}

export const toTaskdiffError = (error: unknown): TaskdiffError =>
  error instanceof TaskdiffError
    ? error
    : new TaskdiffError(isBug(error) ? 'internal' : 'git_failed', getErrorMessage(error), { cause: error });

export function requireArgument(condition: unknown, message: string): asserts condition {
  if (!condition) throw new TaskdiffError('invalid_argument', message);
}

export function requireSize(name: string, value: unknown): number {
  requireArgument(typeof value === 'number' && value >= 0, `${name} must be a number, and not negative`);
  return value;
}
