// The conditions under which a worktree must not be committed.
import { isUtf8 } from 'node:buffer';
import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { Call } from '../../util/call.js';
import { TaskdiffError } from '../../util/errors.js';
import { createRangeSince } from '../../repository/differ.js';
import type { PendingChanges } from '../../repository/work-tree.js';
import { readMergeHeads } from '../../git/merge-heads.js';
import type { Repository } from '../../repository/repository.js';
import type { Operation } from '../../repository/ref-store.js';
import { countConflicts, hasConflictOfSize, readMarkerSizes, subtractConflicts } from './conflict-markers.js';

const MAX_SCANNED_BYTES = 2_000_000;
const MAX_BLOCKING_MS = 2;

/** Returns a function that reads the version in `commit` of a working file. Renames are followed. */
function createVersionReader(
  call: Call,
  repository: Repository,
  commit: string,
): (path: Buffer) => Promise<Buffer | null | undefined> {
  const { differ, history, fallbackReasons } = repository;
  // The addon starts no process, but takes only UTF-8 paths.
  const readBlob = (path: Buffer): Promise<Buffer | null | undefined> =>
    !fallbackReasons.engine && isUtf8(path)
      ? differ.readStored(call, { commit }, path.toString(), Number.MAX_SAFE_INTEGER)
      : history.readBlob(call, Buffer.concat([Buffer.from(`${commit}:`), path]));
  let oldPaths: Map<string, string | undefined> | undefined;
  return async (path) => {
    const content = await readBlob(path);
    if (content) return content;
    oldPaths ??= new Map(
      (await differ.listFiles(call, createRangeSince(commit), 0)).map((file) => [file.path, file.oldPath]),
    );
    const oldPath = oldPaths.get(path.toString());
    return oldPath === undefined ? undefined : readBlob(Buffer.from(oldPath));
  };
}

/** Undefined for a large file, and for an unreadable one, which staging reports. */
function readIfSmall(path: Buffer): Buffer | undefined {
  let file: number | undefined;
  try {
    file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stat = fstatSync(file);
    return stat.isFile() && stat.size <= MAX_SCANNED_BYTES ? readFileSync(file) : undefined;
  } catch {
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

const describeOperation = (operation: Operation): string =>
  `${operation === 'am' ? 'an' : 'a'} ${operation} is in progress`;

export async function requireNoOperation(call: Call, { refs, differ, root }: Repository): Promise<void> {
  const operation = await refs.readOperation(call);
  if (operation === null) return;
  const { unmerged } = await differ.readStatusSummary(call, (await refs.readHead(call)).commit);
  throw new TaskdiffError('in_progress', `${describeOperation(operation)} in ${root}; finish or abort it`, {
    paths: unmerged,
  });
}

/** The error that prevents a commit, if there is one. */
export async function findCommitBlocker(
  call: Call,
  repository: Repository,
  head: string | null,
  pending: PendingChanges,
): Promise<TaskdiffError | undefined> {
  const createConflictError = (cause: string, path: string, remedy: string): TaskdiffError =>
    new TaskdiffError('conflict', `cannot commit: ${cause} ${path}; ${remedy}`, { paths: [path] });
  if (pending.unmerged)
    return createConflictError('unmerged path', pending.unmerged, 'resolve the conflict and run "git add"');
  const operation = await repository.refs.readOperation(call);
  if (operation && operation !== 'merge')
    return new TaskdiffError(
      'in_progress',
      `cannot commit: ${describeOperation(operation)} in ${repository.root}; finish or abort it`,
    );

  const root = Buffer.from(`${repository.root}/`);
  let lastYieldTime = performance.now();
  let markerSizes: Map<string, number> | undefined;
  let parentReaders: ReturnType<typeof createVersionReader>[] | undefined;
  for (const path of pending.tracked) {
    let added = countConflicts(readIfSmall(Buffer.concat([root, path])) ?? Buffer.of());
    // Markers that a parent commit has, as a guide to merging does, are not new.
    if (added.size > 0)
      parentReaders ??= [head ?? [], readMergeHeads(repository)]
        .flat()
        .map((parent) => createVersionReader(call, repository, parent));
    for (const readVersion of parentReaders ?? [])
      if (added.size > 0) added = subtractConflicts(added, countConflicts((await readVersion(path)) ?? Buffer.of()));
    if (added.size > 0) {
      markerSizes ??= await readMarkerSizes(
        call,
        repository,
        pending.tracked.map((each) => each.toString('latin1')),
      );
      if (hasConflictOfSize(added, markerSizes.get(path.toString('latin1'))))
        return createConflictError('leftover conflict markers in', path.toString(), 'resolve the conflict');
    }
    if (performance.now() - lastYieldTime > MAX_BLOCKING_MS) {
      await yieldToEventLoop(undefined, { signal: call.signal });
      lastYieldTime = performance.now();
    }
  }
  return undefined;
}
