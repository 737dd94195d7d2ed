import type { Call } from '../util/call.js';
import { TaskdiffError } from '../util/errors.js';
import { Config } from '../git/config.js';
import type { Counts } from '../git/shortstat.js';

export type FileStatus = 'added' | 'modified' | 'deleted' | 'renamed' | 'copied';

export interface FileDiff {
  path: string;
  /** Set for a rename or a copy. */
  oldPath?: string;
  status: FileStatus;
  adds: number;
  dels: number;
  binary: boolean;
  patch: string;
}

/** The maximum patch size of one call, regardless of its `cap`. */
export const MAX_TEXT_BYTES = 256 * 1024 * 1024;

/** A patch is over a limit. */
export class TooLargeError extends TaskdiffError {
  constructor(message = 'the patch is too large') {
    super('too_large', message);
  }
}

/** One endpoint of a diff. `files` is the working tree, including untracked files. */
export type DiffEndpoint = StoredEndpoint | 'files';
/** The commit is a full id. */
export type StoredEndpoint = { commit: string } | 'index';

export interface DiffRange {
  from: DiffEndpoint;
  to: DiffEndpoint;
  /** Literal root-relative files or directories, with no empty, `.` or `..` component. Default: all paths. */
  paths?: string[];
  context?: number;
  ignoreWhitespace?: boolean;
}

/** From a commit to the files on disk. */
export const createRangeSince = (commit: string): DiffRange => ({ from: { commit }, to: 'files' });

export const getEndpointCommit = (end: DiffEndpoint): string | undefined =>
  typeof end === 'object' ? end.commit : undefined;

/**
 * Orders the endpoints as git diffs them: commit, index, working tree. Undefined if both are the index or the files.
 */
export function orderEndpoints({
  from,
  to,
}: DiffRange): { older: StoredEndpoint; newer: DiffEndpoint; reversed: boolean } | undefined {
  if (from === 'files') return to === 'files' ? undefined : { older: to, newer: from, reversed: true };
  if (from !== 'index' || to === 'files') return { older: from, newer: to, reversed: false };
  return to === 'index' ? undefined : { older: to, newer: from, reversed: true };
}

/** `git apply` rejects hunks without context, so a `diff.context` of 0 is overridden unless `range` requests it. */
export const toApplicableRange = (range: DiffRange, config: Config): DiffRange =>
  range.context === undefined && config.getInteger('diff.context', 3) < 1 ? { ...range, context: 3 } : range;

/** A patch longer than `cap` characters may be truncated anywhere after that. Over `maxBytes`: `TooLargeError`. */
export type PatchLimit = { cap: number } | { maxBytes: number; forApply: boolean };

export interface StatusSummary {
  /** Whether `git status` would list anything. */
  dirty: boolean;
  unmerged: string[];
}

/** The diffs of one working tree. */
export interface Differ {
  countChanges(call: Call, range: DiffRange): Promise<Counts>;
  /** A hash of each changed path with its modes and object ids. It depends only on `range.from` and `range.to`. */
  computeVersion(call: Call, range: DiffRange): Promise<string>;
  /** `countChanges` and `computeVersion`. */
  countChangesWithVersion(call: Call, range: DiffRange): Promise<{ stat: Counts; version: string }>;
  formatStat(call: Call, range: DiffRange): Promise<string>;
  createPatch(call: Call, range: DiffRange, limit: PatchLimit): Promise<Buffer>;
  /** Detects renames even if config disables them. `cap` applies to each patch separately. */
  listFiles(call: Call, range: DiffRange, cap: number): Promise<FileDiff[]>;
  /** `listFiles`, and the version of the content that the patches show. It lists a moved gitlink even if config hides it. */
  listFilesWithVersion(call: Call, range: DiffRange, cap: number): Promise<{ files: FileDiff[]; version: string }>;
  /** The blob of the file or symlink at `path`, if any. Throws `TooLargeError` over `maxBytes`. */
  readStored(call: Call, endpoint: StoredEndpoint, path: string, maxBytes: number): Promise<Buffer | undefined>;

  /** Under a watch it relies on file system events, so use it for display only, and never to decide a deletion. */
  readStatusSummary(call: Call, head: string | null): Promise<StatusSummary>;
  /** Whether `git status` would list anything in `scope`: a directory path with a trailing slash, or empty for all. */
  hasChanges(call: Call, head: string, untrackedScope: UntrackedScope, scope?: string): Promise<boolean>;
  /** `hasChanges` including untracked files, and the rule files that a later `createInPlacePatch` needs. */
  readInPlaceStatus(call: Call, head: string, scope: string): Promise<WorkspaceStatus>;
  /** With `--relative --no-textconv --ignore-submodules=none`. */
  createInPlacePatch(call: Call, commit: string, scope: string, request: GradedPatch): Promise<Buffer>;
}

/**
 * A patch for a grader. A path that git cannot add is an error. The patch includes each ignored `.gitignore` and
 * `.gitattributes` (a "rule file"), since those can hide other changes, except within an ignored directory or an
 * untracked cache directory.
 */
export interface GradedPatch {
  /** A larger patch throws `TooLargeError`. */
  byteLimit: number;
  /** If true, the patch has everything that `git apply` needs. */
  forApply: boolean;
  /** The ignored rule files to omit. */
  knownRuleFiles: string[];
}

/** The state of a workspace relative to a grader's baseline commit. */
export interface WorkspaceStatus {
  differs: boolean;
  /** The rule files that a `GradedPatch` would include. They do not affect `differs`. */
  ignoredRuleFiles: string[];
}

/** Whether untracked files count, in submodules too. */
export type UntrackedScope = 'tracked' | 'all';

export type Renames = 'off' | 'on' | 'copies';

export function getRenameMode(config: Config): Renames {
  if (config.matchesAny('diff.renames', 'copies', 'copy')) return 'copies';
  return config.getBoolean('diff.renames', true) ? 'on' : 'off';
}
