// The lines of a journal. Each `root` is a worktree's path, and is stored like the `path` of a task record.
import type { CommitRange } from '../repository/merger.js';
import type { Head } from '../repository/ref-store.js';
import type { FileWrite } from '../repository/work-tree.js';
import type { BranchMove } from './checkpoint-format.js';
import type { ConfigEntry } from '../git/config.js';
import type { TaskRecord } from './record.js';

export type JournalEntry = TaskEntry | DeletionEntry | TransitionEntry | RestoreEntry;

export interface TaskEntry {
  type: 'create' | 'repair' | 'recover' | 'remove';
  root: string;
  /** The branch that the operation creates or deletes. */
  branch?: string;
  /** That branch's commit. Absent in an entry that was migrated from 0.3.0. */
  tip?: string;
  /** If true, the task's record stays even if the task ends up without a worktree. */
  keepsRecord?: boolean;
  /** Set by a removal, unless it discards the work. */
  saved?: SavedContent;
  /** If true, only a prune or an operation on this task resumes it. */
  isDeferred?: boolean;
}

/** What holds the files of a removed worktree. Paths are byte paths. */
export interface SavedContent {
  /** The recovery, or HEAD if there was nothing to save. */
  commit: string | null;
  /** If there is no recovery: what one needs, should a file turn out to differ. */
  origin?: { record?: Omit<TaskRecord, 'path'>; headRef?: string; branchConfig?: ConfigEntry[] };
  /** The ignored paths that are not kept. */
  discarded?: string[];
  /** The name of the set of ignored files, if those were copied instead of renamed. */
  copies?: string;
  submodules?: string[];
}

/** The background deletion of the files that were at `root`. */
export interface DeletionEntry extends Pick<TaskEntry, 'root' | 'saved'> {
  type: 'deletion';
  /** If true, only `flushRemovals` or an operation on this task resumes it. */
  isDeferred?: boolean;
}

/** A landing or an update. Each transition is one step. */
export interface TransitionEntry {
  type: 'transition';
  transitions: CheckoutTransition[];
}

/** Takes a worktree's HEAD, index and files from one commit each to another. */
export interface CheckoutTransition extends Record<'head' | 'index' | 'files', CommitRange> {
  root: string;
  /** HEAD's branch; null if it is detached. */
  ref: string | null;
  /** For the reflog. */
  message: string;
  /** The transition is due once this branch contains `head.to`. */
  follows?: string;
}

/** Writing the files is step 0. */
export interface RestoreEntry {
  type: 'restore';
  root: string;
  files: CommitRange;
  /** The commit to restore, from which `files.to` was derived. */
  target?: string;
  /** Set once the files are written, if HEAD and the index follow. `index` is the old index file's fingerprint. */
  head?: { checkpoint: string; index?: string; from: Head; to: Head; branches: BranchMove[] };
}

/** Announces writes of a step before they happen, or says that the step is complete or rolled back. */
export interface JournalEvent {
  step: number;
  writes?: TransitionWrites;
  isFinished?: true;
}

export type SubmoduleAction = 'add' | 'update' | 'remove';

/** Paths are relative to the step's `root`. */
export interface TransitionWrites {
  files?: FileWrite[];
  /** For `files` of a submodule: its path with a trailing slash, to which theirs are relative. */
  prefix?: string;
  submodules?: { path: string; action: SubmoduleAction }[];
  /** The fingerprint of the new index file. */
  index?: string;
}
