// The first reflog entry of a task's branch. It stays with a branch that outlives its task, and keeps
// another task from taking that branch. This is stored data.
import type { Call } from '../util/call.js';
import { isSharedRefName } from '../git/ref-names.js';
import type { RefStore } from '../repository/ref-store.js';

export interface CreationEntry {
  id: string;
  base: string;
  fork: string;
}

export const formatCreationEntry = (base: string, id: string): string => `branch: Created from ${base} for run ${id}`;

/** A revision such as `HEAD~2` soon means another commit, so its id stands for it. */
export const toStableBase = (base: string, fork: string): string => (isSharedRefName(base) ? base : fork);

/** Undefined if taskdiff did not create the branch, or its reflog has expired. */
export async function readCreationEntry(call: Call, refs: RefStore, ref: string): Promise<CreationEntry | undefined> {
  const [first] = await refs.readReflog(call, ref);
  const [, base, id] = /^branch: Created from (.*) for run ([^ ]+)$/s.exec(first?.message ?? '') ?? [];
  return first && base && id ? { id, base: toStableBase(base, first.to), fork: first.to } : undefined;
}
