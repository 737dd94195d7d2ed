import type { Call } from '../util/call.js';
import type { Dependencies } from '../platform/dependencies.js';
import type { Identities } from '../git/identity.js';
import type { Entry } from './entry.js';
import type { PathChange } from './checkout-backend.js';

/** A checkout's temporary files. It is in the working tree, since a rename cannot cross mounts, and ignores itself. */
export const TEMPORARY_DIRECTORY = '.taskdiff-drafts';

/** The difference between HEAD and a commit of all changes. */
export interface PendingChanges {
  /** May be true although the resulting tree equals HEAD's. */
  any: boolean;
  /** The first path that has conflict stages. */
  unmerged?: string;
  /** The changed paths that are tracked. */
  tracked: Buffer[];
  /** An error message for each path that cannot be staged. */
  problems: string[];
  /** The submodules with changes that no commit of this repository can contain. */
  unsavedSubmodules: string[];
  /** Lets `stageAll` reuse this scan. */
  scan?: number;
}

export interface StageResult {
  tree: string;
  problems: string[];
}

export interface SnapshotJob {
  head: string | null;
  /** If true, the checkout is incomplete: the index is ignored, and a missing file is not a deletion. */
  isPartial: boolean;
  /** A directory that receives a pack of the objects that are new since `head`. */
  packDirectory?: string;
  /**
   * Adds those objects to the object directory that `call` overrides, unless it has them itself: as loose objects, or
   * as a pack in the temporary directory, which the caller installs. Without this or `packDirectory`, nothing is stored.
   */
  store?: { hasObject: (id: string) => boolean; createTemporaryDirectory: () => string };
  /** If set, `irregularFiles` are listed, and this mask gives the regular permission bits. */
  umask?: number;
  /** The `scan` of an earlier snapshot, which this one reuses. */
  reusedScan?: number;
  /** A size in bytes. If set, larger new files and paths that cannot be added are omitted, and listed in `skipped`. */
  skipsNewFilesOver?: number;
}

/** By git's name for each flag, the byte paths that have it. */
export type IndexFlags = Record<'intent-to-add' | 'assume-unchanged' | 'skip-worktree', string[]>;

export const hasFlags = (flags?: IndexFlags): boolean => Object.values(flags ?? {}).some((paths) => paths.length > 0);

/** A file whose bytes or permission bits a checkout of its entry in `working` might not reproduce. */
export interface IrregularFile extends Entry {
  /** `none` means that only its permission bits differ. */
  conversion: 'none' | 'lfs' | 'other';
}

/** The trees of the files on disk and of the index. */
export interface Snapshot {
  working: string;
  /** A conflicted path has its working-tree content. */
  staged: string;
  /** The index's conflict stages, if any, in subtrees named 1, 2 and 3. */
  conflicts?: string;
  /** The directories that contain a `.git`, except ignored ones. */
  withDotGit: string[];
  /** The trees contain none of these directories' files. Empty ones may be omitted. */
  submodules: string[];
  /** The ignored files, and the ignored directories that contain no tracked file. */
  ignored: Buffer[];
  /** The paths that `skipsNewFilesOver` omitted, and the nested repositories. It may contain duplicates. */
  skipped: Buffer[];
  /** The index state that a tree cannot represent. */
  flags?: IndexFlags;
  irregularFiles: IrregularFile[];
  /** The approximate disk space of the loose objects that were added to the `store`. */
  looseBytes?: number;
  scan?: number;
  problems: string[];
}

/** Trees, or commits that have them. */
export type SavedTrees = Pick<Snapshot, 'working' | 'staged' | 'conflicts' | 'flags'>;

/** A byte path that a checkout writes or deletes. */
export interface FileWrite {
  path: string;
  existed: boolean;
  /** Identifies the new file or symlink; see `getFingerprint`. Absent for a deletion or a directory. */
  fingerprint?: string;
}

export interface RawFile {
  id: string;
  outputPath: Buffer;
}

export interface CheckoutChangesJob {
  /** The commit that matches the working files. Content that it lacks is never deleted or overwritten. */
  from: string;
  to: string;
  /** As in a `DiffRange`. */
  paths?: string[];
  /** The changes from `from` to `to`, in path order, if the caller has already listed them. */
  changes?: PathChange[];
  /** The byte paths of files and directories to leave unchanged. */
  excludedPaths?: string[];
  /** If true, a missing file of `from` counts as a local change. */
  keepsDeletions?: boolean;
  /** Byte paths with local changes that the caller has found. The `dirty` error lists them too. */
  conflictingPaths?: string[];
  /** If true, skips paths with local changes instead of rejecting with `dirty`. */
  skipsDirtyPaths?: boolean;
  /**
   * If true, a file has local changes if its executable bit differs from `from`, or if it equals `from` only after a
   * conversion that discards content.
   */
  requiresExactMatch?: boolean;
  /** If true, rejects as the checkout would, but changes no file. */
  isDryRun?: boolean;
  /** If true, the files were just checked out from `from`, and are not hashed. */
  isFresh?: boolean;
  /** Set for a snapshot's checkout. It writes the blob of each `rawId` among `changes` to a new file. */
  extractRawFiles?: (files: RawFile[]) => Promise<void>;
  /** Called before the first change. A failure until then has changed nothing. */
  onStart?: () => void;
  /** Called before these paths change. A later call replaces the entry of a path that it repeats. */
  onWrite?: (writes: FileWrite[]) => void;
}

export interface MergeInPlace {
  strategy: 'merge' | 'rebase';
  commit: string;
  /** A rebase replays only the commits that are not reachable from this one. Default: `commit`. */
  upstream?: string;
  /** The message of a merge commit. */
  message: string;
  /** If true, git stashes uncommitted changes until the operation ends. */
  autostash: boolean;
  identities: Identities;
}

export interface Progress {
  completed: number;
  total: number;
}

export interface CheckoutJob {
  commit: string;
  indexPath: string;
  /** Another checkout, whose files may be cloned. */
  reflinkSource: string;
  onProgress?: (progress: Progress) => void;
}

/**
 * The files and the index of one working tree. A method with an `indexPath` writes a temporary index there, which the
 * caller renames into place.
 */
export interface WorkTree {
  readPendingChanges(call: Call, head: string | null): Promise<PendingChanges>;
  /** As `git add -A` and `git write-tree`. */
  stageAll(call: Call, head: string | null, indexPath: string, pending: PendingChanges): Promise<StageResult>;
  takeSnapshot(call: Call, job: SnapshotJob): Promise<Snapshot>;
  /** Whether a checkout of `commit` would write the bytes that the files at the byte paths `paths` have now. */
  reproducesFiles(call: Call, commit: string, paths: string[]): Promise<boolean>;
  /** Checks out into a worktree that contains only `.git`. */
  checkOut(call: Call, job: CheckoutJob): Promise<void>;
  /** Rebuilds a missing index. No working file changes. */
  rebuildIndex(call: Call, commit: string, indexPath: string): Promise<void>;
  /** Writes the missing files and, if `wasInterrupted`, the truncated ones. Local changes are preserved. */
  finishCheckout(call: Call, commit: string, indexPath: string, wasInterrupted: boolean): Promise<void>;
  /**
   * Updates the files that differ between two commits, and returns their paths. Rejects with `dirty` if that would
   * overwrite local changes. Calls on one working tree must not overlap.
   */
  checkOutChanges(call: Call, job: CheckoutChangesJob): Promise<string[]>;
  /**
   * Changes some entries of the index, whose files are on disk. They are in path order, and `commit` is about to be
   * HEAD.
   */
  editIndex(call: Call, edits: Entry[], commit: string, indexPath: string): Promise<void>;
  /** Runs `git merge` or `git rebase` on the real index, so that a conflict leaves git's usual state. */
  mergeInPlace(call: Call, job: MergeInPlace): Promise<void>;
  /** Writes the index of a snapshot whose files are on disk. Their entries get exactly the snapshot's `flags`. */
  restoreIndex(call: Call, snapshot: Omit<SavedTrees, 'working'>, indexPath: string): Promise<void>;

  /**
   * The files and symlinks that match `rules`, in gitignore syntax, and that git ignores both here and in the working
   * tree at `target`. A nested repository that matches is listed with a trailing slash, and without its files. Rules and
   * paths have one character per byte.
   */
  listIncluded(call: Call, rules: string, target: string): Promise<string[]>;
  /** The index's submodules. */
  listGitlinks(call: Call): Promise<Entry[]>;
  /** A value that changes when any file is written, added or removed, but not when the whole tree is moved. */
  computeFingerprint(call: Call): Promise<string>;
  /** Takes over the cache of the files that were just moved here from `oldRoot`. */
  adoptCache(call: Call, oldRoot: string): Promise<void>;

  /** Makes scans use file system events, until the returned function is called. */
  watch(call: Call): Promise<() => Promise<void>>;
  /** Resolves to true at the next change in the watched tree or in `directories`; false if events are unavailable. */
  waitForChange(call: Call, directories: string[]): Promise<boolean>;
  /** Like `waitForChange`, for files in directories that many worktrees share. `directory/` matches all its files. */
  waitForSharedChange(call: Call, files: string[]): Promise<boolean>;
  /**
   * Resolves to true when a periodic scan finds that the watched tree may differ from what `call` read, or that
   * `dependencies` have changed. Resolves to false immediately if events do not cover the whole tree.
   */
  waitForUnreportedChange(call: Call, dependencies: Dependencies[]): Promise<boolean>;
}

/** The state of a directory that contains a `.git`. */
export interface NestedRepository {
  path: string;
  isRepository: boolean;
  head?: string;
  dirty: boolean;
}
