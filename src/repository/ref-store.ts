import type { Call } from '../util/call.js';
import type { Identities } from '../git/identity.js';

export interface Head {
  /** The full name of the branch; null if HEAD is detached. */
  ref: string | null;
  /** Null on a branch without commits. */
  commit: string | null;
}

export interface ReflogEntry {
  /** Null for a new ref, and if unknown. */
  from: string | null;
  to: string;
  /** In seconds since 1970. */
  time: number;
  message: string;
}

export interface RefUpdate {
  ref: string;
  /** Null means that the ref does not exist. */
  from: string | null;
  to: string | null;
  message: string;
  identities: Identities;
  /** If true, updates through HEAD, which must still point to `ref`. For a detached HEAD, `ref` is `HEAD`. */
  isHead?: boolean;
  /** If true, the new value is synced to disk before it takes effect. */
  isDurable?: boolean;
}

export interface NewWorktree {
  /** An empty directory. */
  path: string;
  ref: string;
  commit: string;
  identities: Identities;
}

export type Operation = 'merge' | 'rebase' | 'cherry-pick' | 'revert' | 'am' | 'bisect';

/** The object ids that one worktree's git directory references, and that become unreachable when it is deleted. */
export interface WorktreeRefs {
  reflogs: ReflogEntry[];
  /** From git's state files, such as `MERGE_HEAD` and a rebase's autostash. */
  pseudorefs: string[];
  /** The per-worktree refs, by name. */
  refs: Map<string, string>;
}

/** A repository's refs, as seen from one of its working trees. Names are full ref names, and ids are hexadecimal. */
export interface RefStore {
  readHead(call: Call): Promise<Head>;
  /** The id of each ref, or null where there is none. Symbolic refs are followed. */
  readRefs(call: Call, refs: readonly string[]): Promise<(string | null)[]>;
  /** The ref that a symbolic ref resolves to, recursively; null if `ref` is not symbolic. */
  resolveSymbolicRef(call: Call, ref: string): Promise<string | null>;
  /** The id of each ref under `prefix`, which ends in a slash. Symbolic refs are omitted. */
  listRefs(call: Call, prefix: string): Promise<Map<string, string>>;
  /** The names only, which needs far fewer reads. */
  listRefNames(call: Call, prefix: string): Promise<Set<string>>;
  /** Oldest first; empty if the ref has no reflog. */
  readReflog(call: Call, ref: string): Promise<ReflogEntry[]>;
  /** Returns false, and changes nothing, if the ref is not at `from`. A symbolic branch is dereferenced. */
  updateRef(call: Call, update: RefUpdate): Promise<boolean>;
  /** Points HEAD to a branch, or detaches it at a commit. No working file changes. */
  setHead(call: Call, refOrCommit: string, identities: Identities): Promise<void>;
  /** Sets this working tree's `ORIG_HEAD`. */
  writeOrigHead(call: Call, commit: string): Promise<void>;

  /** The branch that HEAD is on in any worktree's git directory, resolved recursively; null if it is detached. */
  readCheckedOutBranch(call: Call, gitDir: string): Promise<string | null>;
  /** The git operation that is in progress in this working tree. */
  readOperation(call: Call): Promise<Operation | null>;
  readWorktreeRefs(call: Call): Promise<WorktreeRefs>;
  /** `git worktree add` without the checkout and the hook. The worktree stays locked as unfinished. */
  registerWorktree(call: Call, worktree: NewWorktree): Promise<void>;
}

export const readRefTip = async (call: Call, refs: RefStore, ref: string): Promise<string | null> =>
  (await refs.readRefs(call, [ref]))[0] ?? null;
