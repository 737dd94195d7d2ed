// A merge starts from two lists of changed paths, not from trees. Uncommitted changes then need no stored objects, and
// sides that change different paths need no content merge.
import type { Call } from '../util/call.js';
import type { ChangeSet } from './change-set.js';
import type { PathChange } from './checkout-backend.js';
import type { WorkTree } from './work-tree.js';

/** Two commits, by their full ids. */
export interface CommitRange {
  from: string;
  to: string;
}

export interface MergeSide {
  commit: string;
  /** Set if the side is not `commit` itself, but a working tree whose HEAD is `commit`. */
  files?: { root: string; workTree: WorkTree; uncommitted: Set<string> };
  /** The changes since the job's first ancestor, including uncommitted ones. */
  changes: ChangeSet;
}

export interface MergeJob {
  /**
   * Not empty. A single commit is the merge base, as in `git merge-tree --merge-base`, and need not be in either
   * history. Several must be all the merge bases of the two commits.
   */
  ancestors: string[];
  /** git's "ours". */
  onto: MergeSide;
  /** git's "theirs". */
  incoming: MergeSide;
  /** The commit whose `.gitattributes` files apply. Default: those in the merger's own working tree. */
  attributeSource?: string;
  /** If true, stores the merged tree, and neither side may have `files`. Otherwise nothing is written. */
  stores?: boolean;
}

export interface MergeResult {
  /** In git's order. The other fields are valid only if this is empty. */
  conflicts: string[];
  /** Whether `incoming` has a change that `onto` lacks. */
  addsAnything: boolean;
  /** Set if the job `stores`. */
  tree?: string;
}

/** Three-way merges, and the lists of changes that they start from. The lists are in path order, without renames. */
export interface Merger {
  listCommitted(call: Call, ranges: CommitRange[]): Promise<ChangeSet[]>;
  /** From a commit to the index. A path in conflict is listed as deleted. */
  listStaged(call: Call, commit: string): Promise<PathChange[]>;
  /** From HEAD's commit to what `git add -A` would stage. `scan` reuses the scan of a `PendingChanges`. */
  listUncommitted(call: Call, head: string, scan?: number): Promise<PathChange[]>;
  /** The result of `git merge` in the merger's working tree, without a change to a ref, the index or a file. */
  merge(call: Call, job: MergeJob): Promise<MergeResult>;
}
