// A checkpoint is a ref, whose name says when it was taken and why, and a commit, which says only what
// state there was. So the same state gives the same commit. docs/formats.md describes this stored data.
import { randomBytes } from 'node:crypto';
import type { IndexFlags } from '../repository/work-tree.js';

export const CHECKPOINT_REF_PREFIX = 'refs/taskdiff/checkpoints/';
const SUBJECT = 'taskdiff checkpoint';
const FORMAT = 1;
/** In bytes. A longer label does not fit in a file's name, and goes into the commit. */
const MAX_REF_LABEL_BYTES = 150;

/** Null stands for a branch that does not exist. */
export interface BranchMove {
  ref: string;
  from: string | null;
  to: string | null;
}

/** Paths have one character a byte. */
export interface CheckpointState {
  head: string | null;
  /** The full name of HEAD's branch; null if it was detached. */
  branch: string | null;
  operation: string | null;
  /** A commit whose tree is the index, and whose message has the `IndexMetadata`. */
  index: string;
  /** A commit whose tree has the index's conflict stages. */
  conflicts?: string;
  /** A commit that holds the `ExactFiles`. Earlier releases stored none. */
  exact?: string;
  /** A commit that holds the LFS objects that only the checkpoint's commits and index name. */
  lfsObjects?: string;
  skipped: string[];
  label?: string;
  /** The commits that were being merged into `head`, if any. */
  mergeHeads?: string[];
  /** In the `undo` of a restore with `head`: the commit that it moved HEAD to, and the branches that it moved. */
  undoes?: { head: string | null; branches: BranchMove[] };
}

/** These seldom change, and can be long, so they are not in each checkpoint's own commit. */
export interface IndexMetadata {
  ignored: string[];
  flags?: IndexFlags;
}

const formatMessage = (subject: string, data: object): string =>
  `${subject}\n\n${JSON.stringify({ format: FORMAT, ...data })}`;

function parseMessage<Data>(subject: string, message: string): Data | undefined {
  if (!message.startsWith(`${subject}\n\n{"format":${FORMAT},`)) return undefined;
  try {
    return JSON.parse(message.slice(subject.length)) as Data;
  } catch {
    return undefined;
  }
}

export const formatCheckpointMessage = (state: CheckpointState): string => formatMessage(SUBJECT, state);
export const formatIndexMessage = (metadata: IndexMetadata): string => formatMessage(`${SUBJECT}: the index`, metadata);
export const CONFLICTS_MESSAGE = `${SUBJECT}: the index's conflict stages`;
/** For the commit that carries checkpoints in a recovery: their commits, by the last part of each ref's name. */
export const formatBundleMessage = (commits: Record<string, string>): string =>
  formatMessage(`${SUBJECT}s`, { commits });

// Each returns undefined for another kind of commit, or one of a later format.
export const parseCheckpointMessage = (message: string): CheckpointState | undefined => parseMessage(SUBJECT, message);
export const parseIndexMessage = (message: string): IndexMetadata | undefined =>
  parseMessage(`${SUBJECT}: the index`, message);
export const parseBundleMessage = (message: string): Record<string, string> | undefined =>
  parseMessage<{ commits: Record<string, string> }>(`${SUBJECT}s`, message)?.commits;

export const getOwnerRefPrefix = (owner: string): string => `${CHECKPOINT_REF_PREFIX}${owner}/`;
export const fitsInRefName = (label: string): boolean => Buffer.byteLength(label) <= MAX_REF_LABEL_BYTES;

let latest = { time: 0, count: 0 };

/** Names sort by time, and those that one thread makes within a millisecond by their order. */
export function createRefName(time: number, label?: string): string {
  latest = { time, count: time === latest.time ? latest.count + 1 : 0 };
  const unique = latest.count.toString(16).padStart(4, '0') + randomBytes(4).toString('hex');
  const labelled = label !== undefined && fitsInRefName(label) ? [Buffer.from(label).toString('base64url')] : [];
  return [String(time).padStart(13, '0'), unique, ...labelled].join('-');
}

/** Undefined for a ref that is not named as ours are. */
export function parseRefName(ref: string): { createdAt: Date; label?: string } | undefined {
  const [, time, label] = /\/(\d{13})-[\da-f]+(?:-([\w-]*))?$/.exec(ref) ?? [];
  if (time === undefined) return undefined;
  return { createdAt: new Date(Number(time)), label: label && Buffer.from(label, 'base64url').toString() };
}
