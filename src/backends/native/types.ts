// The addon's API. Its function and property names must match those in native/binding.
import type { WorkCounters } from '../../util/call.js';
import type { Counts } from '../../git/shortstat.js';
import type { PrepareRequest } from '../../repository/checkout-backend.js';
import type { DiffRange, Renames, StatusSummary } from '../../repository/differ.js';
import type { Entry } from '../../repository/entry.js';
import type { CommitRange } from '../../repository/merger.js';
import type { NestedRepository, Progress, Snapshot, SnapshotJob } from '../../repository/work-tree.js';
import type { EngineSettings } from './settings.js';

type WorktreeHandle = { readonly opaque: unique symbol };
/** The second form replaces the object directory for one job. */
export type Handle = WorktreeHandle | { handle: Handle; snapshotObjectsPath: string };
/** A job's id. Its result type is for the type checker only. */
export type Job<Result> = number & { readonly result?: Result };

export interface ScanRequest {
  nested: NestedRepository[];
  /** The `scan` of an earlier reply, which this job reuses. */
  reusedScan?: number;
  /** If true, the scan adds a watch to each directory that it visits. */
  watch: boolean;
  /** If true, the scan may skip the directories without events. */
  usesEvents?: boolean;
  /** A directory path with a trailing slash. Only paths under it are reported. */
  scope?: string;
  /** For a hermetic tree: the commit that replaces the index. Without one, nothing is tracked. */
  baseline?: string;
  /** Takes only the paths from `baseline`, so that each file counts as new. */
  pathsOnly?: boolean;
}

type HeadScanRequest = ScanRequest & { head?: string };

export interface ScanReply {
  /** False if the job did nothing because the request lacks some of the `nested` paths. */
  done: boolean;
  nested: string[];
  cacheBytes: number;
  /** The paths that git would not add. */
  refused: string[];
  scan: number;
  /** Whether the scan covered the whole tree, and whether each directory has a watch. */
  scannedInFull?: boolean;
  fullyWatched?: boolean;
  trackedFiles?: number;
  /** The change generation: it increases whenever a job finds a change in the tree, or cannot rule one out. */
  changeGeneration: number;
  /** Only some paths were scanned, so the reply has no information about full scans and watches. */
  isPartial?: boolean;
}

export interface DiffRequest {
  commit: string;
  output: 'counts' | 'stat' | 'patch' | 'files' | 'none' | 'anyChange' | 'anyTrackedChange';
  renames: Renames;
  cap: number;
  /** If true, a longer patch is an error instead of being truncated. */
  capInBytes?: boolean;
  withoutTextconv?: boolean;
  /** Writes the content of binary files too, as `git diff --binary` does. */
  forApply?: boolean;
  /** Set, even if empty, for a grader's diff: see `GradedPatch` and `WorkspaceStatus`. */
  knownRuleFiles?: string[];
}

export interface DiffReply extends Counts {
  text: Buffer;
  /** Per file: status, binary, adds, dels, and where its old path, path and patch end in `text`. */
  fileTable: Float64Array;
  /** For a `versioned` request: the input of `hashRawListing`. */
  rawListing: Buffer;
  ignoredRuleFiles: string[];
}

export interface RangeRequest
  extends Omit<DiffRequest, 'commit'>, Pick<DiffRange, 'paths' | 'context' | 'ignoreWhitespace'> {
  /** The older endpoint. Absent for the index. */
  commit?: string;
  /** Swaps the two endpoints. */
  reversed?: boolean;
  /** Fills the reply's `rawListing`, for all paths. */
  versioned?: boolean;
}

/** The reply of every job on a worktree cache. */
export interface CacheReply {
  cacheBytes: number;
}

/** One input of a line merge. An empty `file` means that the blob is stored. */
export type MergeInput = { id: string; file: string };

export interface FileMerge extends Record<'onto' | 'incoming', MergeInput> {
  path: string;
  ancestor?: string;
}

type SnapshotRequest = Pick<SnapshotJob, 'packDirectory' | 'umask' | 'skipsNewFilesOver'> & {
  head?: string;
  storesLoose: boolean;
};
/** In each buffer, the paths are NUL-terminated. */
type SnapshotReply = Pick<Snapshot, 'working' | 'staged' | 'withDotGit' | 'submodules' | 'looseBytes'> &
  Record<'ignored' | 'skipped' | 'irregularFiles', Buffer>;

export interface JobOutcome extends Omit<WorkCounters, 'processesStarted'> {
  failure?: 'declined' | 'unreadable' | 'failed' | 'aborted' | 'too_large';
  message?: string;
}

export interface Addon {
  connect(onResult: (job: number, outcome: JobOutcome) => void): void;
  cancel(job: number): void;
  unref(job: number): void;
  getProgress(job: number): Progress | undefined;
  matchGlob(glob: string, path: string): boolean | undefined;
  openWorktree(settings: EngineSettings): Handle;
  moveWorktree(handle: Handle, settings: Pick<EngineSettings, 'root' | 'indexPath'>): Job<unknown>;
  closeWorktree(handle: Handle): Job<unknown>;

  diff(handle: Handle, request: RangeRequest & ScanRequest): Job<DiffReply & ScanReply>;
  readStatusSummary(handle: Handle, request: { commit?: string } & ScanRequest): Job<StatusSummary & ScanReply>;
  /** To the commit `target`, or else to the index. */
  diffStored(handle: Handle, request: RangeRequest & { target?: string }): Job<DiffReply & CacheReply>;
  /** From the commit, or else from the index. */
  readStored(
    handle: Handle,
    request: { commit?: string; path: string; maxBytes: number },
  ): Job<{ content?: Buffer } & CacheReply>;

  listCommitted(
    handle: Handle,
    request: { ranges: CommitRange[]; paths: string[] },
  ): Job<{ listings: Buffer[] } & CacheReply>;
  listStaged(handle: Handle, request: { commit: string }): Job<{ listing: Buffer } & CacheReply>;
  listUncommitted(handle: Handle, request: { commit: string } & ScanRequest): Job<{ listing: Buffer } & ScanReply>;
  countFiles(
    handle: Handle,
    request: { commit: string; directory: string; maxCount: number },
  ): Job<{ files: number } & CacheReply>;
  /** An empty id means a conflict. */
  mergeFiles(
    handle: Handle,
    request: {
      merges: FileMerge[];
      style: 'merge' | 'diff3';
      algorithm: string;
      attributeSource?: string;
      stores?: boolean;
    },
  ): Job<{ ids: string[] } & CacheReply>;
  editTree(handle: Handle, request: { commit: string; edits: Entry[] }): Job<{ tree: string } & CacheReply>;

  takeSnapshot(handle: Handle, request: SnapshotRequest & ScanRequest): Job<SnapshotReply & ScanReply>;
  listIncluded(handle: Handle, request: { rules: string; target: string }): Job<{ paths: Buffer } & CacheReply>;
  listGitlinks(handle: Handle): Job<{ listing: Buffer } & CacheReply>;
  computeFingerprint(handle: Handle, request: ScanRequest): Job<{ fingerprint: string } & ScanReply>;
  editIndex(handle: Handle, request: { edits: Entry[]; commit: string; indexPath: string }): Job<CacheReply>;
  /**
   * Spaces separate each file's `ids`, and a tab precedes its `cleanedId`. Each temporary file is named by its index.
   */
  prepareCheckout(handle: Handle, request: PrepareRequest): Job<{ ids: string[] } & CacheReply>;
  findPendingChanges(
    handle: Handle,
    request: HeadScanRequest,
  ): Job<{ any: boolean; unmerged: string; tracked: Buffer; unsavedSubmodules: string[] } & ScanReply>;
  stageAll(handle: Handle, request: HeadScanRequest & { indexPath: string }): Job<{ tree: string } & ScanReply>;
  checkout(
    handle: Handle,
    request: { commit: string; reflinkSource: string; indexPath: string },
  ): Job<{ total: number } & ScanReply>;
  captureBaseline(
    handle: Handle,
    request: ScanRequest & { packDirectory: string; statDataPath: string; commitTextAfterTree: string },
  ): Job<{ commit: string; statData: string } & ScanReply>;

  /** Completes at the next event, or when it is cancelled. */
  watchWorktree(handle: Handle, request: { directories: string[] }): Job<{ hasChanged: boolean }>;
  /** Completes when one of the names changes, when any of the directories moves, or when it is cancelled. */
  watchNames(request: {
    directories: { path: string; names: string[] }[];
    ancestors: string[];
  }): Job<{ hasChanged: boolean }>;
  /** Scans each tree in full, and returns its change generation: negative if the tree was busy or the scan failed. */
  rescanWorktrees(request: { handles: Handle[] }): Job<{ changeGenerations: Float64Array }>;

  /** `paths` are NUL-terminated. */
  copyFiles(request: { from: string; to: string; paths: string; sharesInodes?: boolean }): Job<{ links: Buffer }>;
  measureDiskUsage(path: string): Job<{ bytes: number }>;
  /** Preserves each entry whose ctime is at least `ctimeLimit` milliseconds. */
  removeTree(path: string, ctimeLimit?: number): Job<unknown>;
  removeSavedFiles(request: { objectsPath: string; commit: string; directory: string }): Job<unknown>;

  readCommits(request: { objectsPath: string; ids: readonly string[] }): Job<{ texts: string[] }>;
  findMergeBases(request: { objectsPath: string; one: string; other: string }): Job<{ ids: string[] }>;
  listCommitsExcluding(request: {
    objectsPath: string;
    commits: readonly string[];
    tips: readonly string[];
    maxCount: number;
  }): Job<{ ids: string[] }>;
  writeObject(request: { objectsPath: string; type: 'commit'; content: Buffer }): Job<{ id: string }>;
  /** The path of a truncated loose object, or an empty string. */
  findTruncatedCommit(objectsPath: string): Job<{ path: string }>;
  canStartThreads(count: number): boolean;
}
