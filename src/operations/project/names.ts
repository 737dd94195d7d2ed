// Validates task ids and branch names.
import { requireArgument, TaskdiffError } from '../../util/errors.js';
import { isValidRefName } from '../../git/ref-names.js';

/** Leaves space for `.lock` within the maximum length of a file name. */
const MAX_ID_BYTES = 250;

export const isTaskId = (id: unknown): id is string =>
  typeof id === 'string' && !id.includes('/') && isValidRefName(id) && Buffer.byteLength(id) <= MAX_ID_BYTES;

export function requireTaskId(id: unknown): asserts id is string {
  requireArgument(
    isTaskId(id),
    `invalid task id ${JSON.stringify(id)}: it must be one path segment that is valid in a ref name`,
  );
}

export const isValidBranch = (name: unknown): name is string =>
  typeof name === 'string' && name !== 'HEAD' && !name.startsWith('-') && isValidRefName(name);

export function requireValidBranch(id: string, branch: unknown): string {
  requireArgument(
    isValidBranch(branch),
    `invalid task id or branch: ${JSON.stringify(branch)}, for the task ${JSON.stringify(id)}, is not a valid branch name`,
  );
  return branch;
}

export const createNoSuchTaskError = (id: string): TaskdiffError =>
  new TaskdiffError('not_found', `no such task: ${id}; create it, or recover it if it was removed`);
