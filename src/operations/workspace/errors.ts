import { getErrorMessage, TaskdiffError } from '../../util/errors.js';
import { TooLargeError } from '../../repository/differ.js';
import { GitMissingError } from '../../git/run.js';

export type WorkspaceDiffErrorReason = 'git_missing' | 'git_failed' | 'too_large';

export class WorkspaceDiffError extends Error {
  override readonly name: string = 'WorkspaceDiffError';

  constructor(
    readonly reason: WorkspaceDiffErrorReason,
    message: string,
    options?: { cause?: unknown },
  ) {
    super(message, options);
  }
}

/** The workspace's files are not those of a commit, so that commit cannot be the baseline. */
export class NotCleanError extends TaskdiffError {
  constructor(message: string) {
    super('dirty', message);
  }
}

export function toWorkspaceError(cause: unknown): WorkspaceDiffError {
  const reason =
    cause instanceof TooLargeError ? 'too_large' : cause instanceof GitMissingError ? 'git_missing' : 'git_failed';
  return new WorkspaceDiffError(reason, getErrorMessage(cause), { cause });
}
