import type { Call } from '../util/call.js';
import type { CommitObject } from '../git/commit-text.js';
import type { Identity } from '../git/identity.js';

export interface ReplayedCommit {
  commit: string;
  /** Empty for a root commit. */
  parent: string;
  author: Identity;
  /** As in `1700000000 +0100`. */
  authorDate: string;
  message: string;
}

/** A repository's commits and their ancestry. Ids are hexadecimal. */
export interface History {
  /** The commit that a revision names, or null. The revision does not start with a dash. */
  resolveCommit(call: Call, revision: string): Promise<string | null>;
  /** `<ref>@{time}`, with the time in seconds since 1970; null if the ref has no reflog. */
  findCommitAt(call: Call, ref: string, time: number): Promise<string | null>;
  /** The output of `git merge-base --all a b`. It is fastest if `b` has fewer unique commits than `a`. */
  findMergeBases(call: Call, a: string, b: string): Promise<string[]>;
  /** The number of commits reachable from `commits` but not from `tips`. It may stop counting at `maxCount`. */
  countCommits(call: Call, commits: readonly string[], tips: readonly string[], maxCount?: number): Promise<number>;
  /** The commits that `countCommits` counts, newest first, in the order of `git rev-list`. */
  listCommits(call: Call, commits: readonly string[], tips: readonly string[], maxCount?: number): Promise<string[]>;
  /** The commits that a rebase of `head` onto `tip` picks, oldest first, without those that `ancestor` contains. */
  listToReplay(call: Call, head: string, tip: string, ancestor: string): Promise<ReplayedCommit[]>;
  readCommits(call: Call, ids: readonly string[]): Promise<CommitObject[]>;
  /** `name` is `<commit>:<path>` or an id. Undefined if it does not name a blob. */
  readBlob(call: Call, name: string | Buffer): Promise<Buffer | undefined>;
  /** For each id `commit`, `tree`, `blob`, `tag` or `missing`. */
  readObjectTypes(call: Call, ids: readonly string[]): Promise<string[]>;
  /** Whether the repository has a commit that is on none of its remotes. */
  hasUnpushedCommits(call: Call): Promise<boolean>;

  /** Stores a commit object, unsigned. */
  writeCommit(call: Call, text: string): Promise<string>;
}

/** Whether `ancestor` is reachable from `descendant`, or equal to it. */
export const isAncestor = async (
  call: Call,
  history: History,
  ancestor: string,
  descendant: string,
): Promise<boolean> => (await history.findMergeBases(call, descendant, ancestor))[0] === ancestor;

export const readCommit = async (call: Call, history: History, id: string): Promise<CommitObject> =>
  (await history.readCommits(call, [id]))[0] as CommitObject;
