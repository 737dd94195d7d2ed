// Turns a caller's range into commits.
import { posix } from 'node:path';
import type { Call } from '../util/call.js';
import { requireArgument, TaskdiffError } from '../util/errors.js';
import type { DiffBase } from '../operations/diff/diff-base.js';
import type { DiffRange, DiffEndpoint } from '../repository/differ.js';
import { requireFinished } from '../git/linked-worktrees.js';
import { isObjectId } from '../git/object-id.js';
import { isValidRefName } from '../git/ref-names.js';
import { openStoreObjects, type SnapshotScope, withSnapshotObjects } from '../operations/snapshot/layout.js';
import { openSnapshotRefs, readSnapshotRef } from '../operations/snapshot/store.js';
import type { Repository } from '../repository/repository.js';

/** `base` is the commit that the changes are measured from, and `files` what is on disk. */
export type Point = 'base' | 'head' | 'index' | 'files' | { commit: string };

export interface Range {
  /** Default `base`. */
  from?: Point;
  /** Default `files`. */
  to?: Point;
  /** Files or directories, relative to the root of the working tree. They are not patterns. */
  paths?: string[];
  /** The unchanged lines around each change, as git's `-U`. */
  context?: number;
  /** As git's `-w`. */
  ignoreWhitespace?: boolean;
}

const MAX_CONTEXT_LINES = 2 ** 31 - 1;

export async function resolvePoint(
  call: Call,
  repository: Repository,
  point: Point,
  getDiffBase: () => Promise<DiffBase>,
): Promise<DiffEndpoint> {
  if (point === 'base') return { commit: (await getDiffBase()).commit };
  return point === 'index' || point === 'files' ? point : { commit: await resolveCommit(call, repository, point) };
}

/** Undefined unless `revision` is a snapshot's ref, or the id of an object in the snapshot store. */
async function resolveSnapshot(scope: SnapshotScope, revision: string): Promise<string | undefined> {
  const isRef = revision.startsWith('refs/taskdiff/') && isValidRefName(revision);
  const id = isRef ? await readSnapshotRef(scope, revision) : revision;
  return id && isObjectId(id) && openStoreObjects(scope.repository).hasObject(id) ? id : undefined;
}

/** If `point` is a snapshot, `call` reads the snapshot store from then on. */
export async function resolveCommit(
  call: Call,
  repository: Repository,
  point: 'head' | { commit: string },
): Promise<string> {
  const revision: unknown = point === 'head' ? 'HEAD' : (point as { commit?: unknown } | null)?.commit;
  requireArgument(
    typeof revision === 'string' && /^[^-\0][^\0]*$/.test(revision),
    `${JSON.stringify(point)} is not a valid point: use 'base', 'head', 'index', 'files' or { commit }`,
  );
  const scope = { call, repository };
  const snapshot = await resolveSnapshot(scope, revision);
  let commit = snapshot ? null : await repository.history.resolveCommit(call, revision);
  // This also finds an abbreviated id.
  if (commit === null && (await openSnapshotRefs(scope))) {
    call.objectOverride = withSnapshotObjects(call, repository).objectOverride;
    commit = await repository.history.resolveCommit(call, snapshot ?? revision);
  }
  if (commit === null) throw new TaskdiffError('not_found', `no such commit: ${revision}`);
  return commit;
}

/** A path relative to the root of the working tree, normalized. */
export function parseTreePath(path: unknown): string {
  const normalized = typeof path === 'string' && path !== '' && !path.includes('\0') ? posix.normalize(path) : '/';
  requireArgument(
    !/^(\/|\.\.(\/|$))/.test(normalized),
    `${JSON.stringify(path)} is not a path inside the working tree`,
  );
  return normalized;
}

/** Undefined for the whole tree. */
export function parseTreePaths(paths: unknown): string[] | undefined {
  if (paths === undefined) return undefined;
  requireArgument(Array.isArray(paths), 'paths must be an array');
  const normalized = paths.map(parseTreePath);
  return normalized.includes('.') || normalized.includes('./') ? undefined : normalized;
}

export async function resolveRange(
  call: Call,
  repository: Repository,
  range: Range,
  getDiffBase: () => Promise<DiffBase>,
): Promise<DiffRange> {
  const { from = 'base', to = 'files', context, ignoreWhitespace } = range;
  const paths = parseTreePaths(range.paths);
  requireArgument(
    context === undefined || (Number.isInteger(context) && context >= 0 && context <= MAX_CONTEXT_LINES),
    `context must be an integer from 0 to ${MAX_CONTEXT_LINES}`,
  );
  if (from !== 'base' && [from, to].some((point) => point === 'files' || point === 'index'))
    requireFinished(repository);
  return {
    from: await resolvePoint(call, repository, from, getDiffBase),
    to: await resolvePoint(call, repository, to, getDiffBase),
    ...(paths && { paths }),
    ...(context !== undefined && { context }),
    ...(ignoreWhitespace && { ignoreWhitespace }),
  };
}
