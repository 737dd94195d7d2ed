// Sets up the `git diff` for a range. Nothing here writes to the repository.
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import type { Location } from '../../git/location.js';
import { GitFailedError } from '../../git/run.js';
import { getEndpointCommit, type DiffRange, orderEndpoints } from '../../repository/differ.js';
import { withObjectDirectory } from './entries.js';
import {
  addPaths,
  type GitRunner,
  createIndexRunner,
  createRunner,
  toLiteralPathspec,
  listUntracked,
} from './index-commands.js';
import { dropUnaddable, markNewFiles } from './new-files.js';
import { PLAIN_STYLE } from './output.js';
import { createAlternateObjectDirectory, copyIndex, PLAIN_INDEX_CONFIG } from './scratch.js';

/** With `-R`, git swaps the prefixes too. */
const REVERSED = ['-R', '--src-prefix=b/', '--dst-prefix=a/'];

const NO_DIFF: GitRunner = () => Promise.resolve({ status: 0, output: Buffer.of(), errors: '' });

export interface DiffContext {
  /** Whether git shows conflicts as combined diffs. */
  mayCombine?: boolean;
  /** `diff` without the range's `paths` and `ignoreWhitespace`. */
  unfilteredDiff: GitRunner;
  /** Set if one end is the working tree: which one, and a git on the scratch index. */
  workingTree?: { end: 'from' | 'to'; git: GitRunner };
}

/** `diff` lacks only the options for its output. */
export type DiffCallback<T> = (diff: GitRunner, context: DiffContext) => Promise<T>;

export interface GitTarget {
  location: Location;
  hash: string;
}

export interface ScratchRunners {
  git: GitRunner;
  /** A runner that stores new objects outside the repository. */
  scratchGit: GitRunner;
}

export function withScratchIndex<T>(
  call: Call,
  { location, hash }: GitTarget,
  config: string[],
  callback: (runners: ScratchRunners) => Promise<T>,
): Promise<T> {
  return withScratchDirectory(async (scratch) => {
    const index = join(scratch, 'index');
    const git = createIndexRunner(call, location, index, [...PLAIN_INDEX_CONFIG, ...config]);
    await Promise.all([
      copyIndex(location, index),
      createAlternateObjectDirectory(call, location.commonDir, hash, scratch),
    ]);
    return callback({ git, scratchGit: withObjectDirectory(git, scratch) });
  });
}

/** Marking new files also stages deletions, so the original index is saved as a tree. Undefined if it has conflicts. */
async function writeIndexTree(git: GitRunner): Promise<string | undefined> {
  const hasConflicts = (await git(['ls-files', '--unmerged'])).output.length > 0;
  return hasConflicts ? undefined : (await git(['write-tree', '--missing-ok'])).output.toString().trim();
}

/** Leaves conflicts and deletions as they are. */
async function markOnlyNewFiles(git: GitRunner): Promise<void> {
  const untracked = await listUntracked(git);
  if (untracked.length > 0) await addPaths(git, ['--intent-to-add'], untracked.map(toLiteralPathspec));
}

export function withRangeDiff<T>(
  call: Call,
  target: GitTarget,
  range: DiffRange,
  callback: DiffCallback<T>,
): Promise<T> {
  const endpoints = orderEndpoints(range);
  if (!endpoints) return callback(NO_DIFF, { unfilteredDiff: NO_DIFF });
  const { older, newer, reversed } = endpoints;
  const { root } = target.location;
  // `--unified` would add a patch to every other output.
  const config = range.context === undefined ? [] : [`diff.context=${range.context}`];
  const style = [...PLAIN_STYLE, ...(reversed ? REVERSED : [])];
  const runCallback = (
    git: GitRunner,
    revisions: (string | undefined)[],
    context?: Partial<DiffContext>,
  ): Promise<T> => {
    const createDiff =
      ({ ignoreWhitespace, paths = [] }: Partial<DiffRange>): GitRunner =>
      (args, options) => {
        const operands = [...revisions.flatMap((each) => each ?? []), '--', ...paths.map(toLiteralPathspec)];
        return git(['diff', ...style, ...(ignoreWhitespace ? ['-w'] : []), ...args, ...operands], options);
      };
    return callback(createDiff(range), { ...context, unfilteredDiff: createDiff({}) });
  };

  if (newer !== 'files') {
    const git = createRunner(call, target.location, [...PLAIN_INDEX_CONFIG, ...config]);
    return runCallback(git, [getEndpointCommit(older), getEndpointCommit(newer) ?? '--cached']);
  }
  return withScratchIndex(call, target, config, async ({ git, scratchGit }) => {
    const start = getEndpointCommit(older) ?? (await writeIndexTree(scratchGit));
    await (start === undefined ? markOnlyNewFiles(scratchGit) : markNewFiles(scratchGit, root));
    const workingTree = { end: reversed ? 'from' : 'to', git: scratchGit } as const;
    const runDiff = (): Promise<T> =>
      runCallback(older === 'index' ? scratchGit : git, [start], { mayCombine: start === undefined, workingTree });
    try {
      return await runDiff();
    } catch (error) {
      if (!(error instanceof GitFailedError) || !(await dropUnaddable(git, root, target.hash))) throw error;
      return runDiff();
    }
  });
}
