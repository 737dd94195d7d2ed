// A recovery: one commit whose tree is a worktree's files, and whose parents keep everything else reachable.
// This is stored data, and docs/formats.md describes it.
import { dirname } from 'node:path';
import { isValidRefName } from '../git/ref-names.js';
import { listRecords, type TaskRecord } from './record.js';
import { toStoredPath } from './stored-path.js';

export const RECOVERY_PREFIX = 'refs/taskdiff/recovery/';
export const RECOVERY_RETENTION_MS = 14 * 24 * 60 * 60 * 1000;
const FORMAT = 3;

/** A directory's name need not be a task id, nor fit in a ref. */
export function getRecoveryRef(name: string): string {
  const percentEncode = (): string =>
    [...Buffer.from(name)]
      .map((byte) => `%${byte.toString(16).padStart(2, '0')}`)
      .join('')
      .slice(0, 240);
  return RECOVERY_PREFIX + (isValidRefName(name) ? name : percentEncode());
}

export interface RecoveryState {
  head?: string;
  /** The branch that HEAD was on. */
  headRef?: string;
  /** Where the task's branch was. */
  tip?: string;
  /** Its tree is the index, if that differed from HEAD's tree. */
  staged?: string;
  /** Its tree has the index's conflict stages. */
  conflicts?: string;
  /** It holds the `ExactFiles`. */
  exact?: string;
  /** It holds the LFS objects of the commits and of the index, as `ExactFiles` that are named by their oids. */
  lfsObjects?: string;
  /** Its tree has a `GitState`. */
  gitState?: string;
  /** Its parents are the worktree's checkpoints. */
  checkpoints?: string;
  /** The names of the copies of ignored files, newest first, with spaces between. */
  ignored?: string;
  /** The task's recovery before this one. */
  previous?: string;
  /** From the task's record. The directory is percent-encoded. */
  base?: string;
  /** If `base` is another task's branch: that task's base, and so on, with spaces between. */
  outerBases?: string;
  fork?: string;
  branch?: string;
  directory?: string;
  /** The record's `ownsBranch` and `lineage`, as JSON. */
  record?: string;
}

const [ID, WORD] = ['[\\da-f]+', '[^ \\n]+'];
const TRAILERS: Record<keyof RecoveryState, [name: string, pattern: string]> = {
  head: ['Head', ID],
  headRef: ['Head-Ref', `refs/heads/${WORD}`],
  tip: ['Tip', ID],
  staged: ['Staged', ID],
  conflicts: ['Conflicts', ID],
  exact: ['Exact', ID],
  lfsObjects: ['Lfs-Objects', ID],
  gitState: ['State', ID],
  checkpoints: ['Checkpoints', ID],
  ignored: ['Ignored', '[\\da-f -]+'],
  previous: ['Previous', ID],
  base: ['Base', WORD],
  outerBases: ['Outer-Bases', '[^\\n]+'],
  fork: ['Fork', ID],
  branch: ['Branch', WORD],
  directory: ['Folder', WORD],
  record: ['Record', WORD],
};
const trailers = Object.entries(TRAILERS) as [keyof RecoveryState, [string, string]][];

function listOuterBases(commonDir: string, base: string): string[] {
  const baseByBranch = new Map(listRecords(commonDir).map((record) => [record.branch, record.base]));
  const bases = new Set([base]);
  for (const name of bases) bases.add(baseByBranch.get(name) || name);
  return [...bases].slice(1);
}

export const toRecoveryFields = (
  commonDir: string,
  { path, branch, base, fork, ownsBranch, lineage }: TaskRecord,
): RecoveryState => ({
  base,
  outerBases: listOuterBases(commonDir, base).join(' '),
  fork: fork ?? undefined,
  branch,
  directory: encodeURI(toStoredPath(commonDir, dirname(path))),
  record: JSON.stringify({ ownsBranch, lineage }),
});

export function formatRecoveryMessage(id: string, state: RecoveryState): string {
  const lines = trailers.flatMap(([key, [name]]) => (state[key] ? [`${name}: ${state[key]}`] : []));
  return [`taskdiff recovery of ${JSON.stringify(id)}`, '', `Format: ${FORMAT}`, ...lines].join('\n');
}

/** Undefined for a commit that is no recovery, or one of a later format. An earlier one only has fewer lines. */
export function parseRecoveryMessage(message: string): RecoveryState | undefined {
  const findTrailerValue = (name: string, pattern: string): string | undefined =>
    new RegExp(`(?:^|\\n)${name}: (${pattern})(?:\\n|$)`).exec(message)?.[1];
  if (!(Number(findTrailerValue('Format', '\\d+')) <= FORMAT)) return undefined;
  return Object.fromEntries(trailers.map(([key, trailer]) => [key, findTrailerValue(...trailer)]));
}
