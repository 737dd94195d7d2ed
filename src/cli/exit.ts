import { type ErrorCode, WorkspaceDiffError } from '../index.js';
import { toTaskdiffError } from '../util/errors.js';

export const EXIT = { done: 0, failed: 1, usage: 2, refused: 3 } as const;

export const EXIT_HELP = `Exit codes:
  0    done
  1    failed
  2    usage error
  3    refused: a conflict, local changes, a stale review, diverged branches, or a size limit
  130  interrupted (143 if terminated)`;

export class UsageError extends Error {}

const REFUSAL_CODES: ErrorCode[] = ['conflict', 'dirty', 'stale', 'diverged', 'too_large'];

export function getErrorCode(error: unknown): ErrorCode {
  if (error instanceof UsageError) return 'invalid_argument';
  return toTaskdiffError(error instanceof WorkspaceDiffError ? error.cause : error).code;
}

export const getExitCode = (error: unknown): number =>
  error instanceof UsageError ? EXIT.usage : REFUSAL_CODES.includes(getErrorCode(error)) ? EXIT.refused : EXIT.failed;
