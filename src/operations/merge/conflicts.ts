// Predicts the conflicts of a merge, uncommitted changes included.
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { mapConcurrently, MAX_CONCURRENT_TASKS } from '../../util/concurrency.js';
import type { Call } from '../../util/call.js';
import { TaskdiffError } from '../../util/errors.js';
import { compareWithBase } from '../diff/diff-base.js';
import { createUnknownBaseError } from '../project/base-names.js';
import { areDisjoint } from '../../repository/overlap.js';
import type { MergeJob, MergeSide } from '../../repository/merger.js';
import type { PathChange } from '../../repository/checkout-backend.js';
import { requireFinished } from '../../git/linked-worktrees.js';
import type { Repository } from '../../repository/repository.js';
import { readWorktreeRecord } from '../project/current-record.js';
import { findBaseCheckout, reopenBaseCheckout, selectAttributeSource } from './base-checkout.js';
import { listCommittedChanges, requireRelated } from '../diff/merge-commits.js';

/** A commit, or a snapshot of a working tree's changes. */
export class MergeInput {
  readonly #sides = new Map<string, Promise<MergeSide>>();
  #detachedAncestor: Promise<string | undefined> | undefined;

  constructor(
    readonly repository: Repository,
    readonly commit: string,
    private readonly uncommitted: PathChange[] = [],
  ) {}

  static async fromWorktree(call: Call, repository: Repository): Promise<MergeInput> {
    const { commit } = await repository.refs.readHead(call);
    requireFinished(repository);
    if (commit === null) throw new TaskdiffError('not_found', `HEAD has no commit yet in ${repository.root}`);
    return new MergeInput(repository, commit, await repository.merger.listUncommitted(call, commit));
  }

  getMergeSide(call: Call, ancestor: string): Promise<MergeSide> {
    const side = this.#sides.get(ancestor) ?? this.#findSide(call, ancestor);
    this.#sides.set(ancestor, side);
    return side;
  }

  /** The task's ancestor, if its base's tip does not contain it. */
  getDetachedAncestor(call: Call): Promise<string | undefined> {
    return (this.#detachedAncestor ??= this.#findDetachedAncestor(call));
  }

  async #findDetachedAncestor(call: Call): Promise<string | undefined> {
    const record = await readWorktreeRecord(call, this.repository);
    const comparison = record?.base ? await compareWithBase(call, this.repository, record.base) : undefined;
    return comparison?.isInTip ? undefined : comparison?.ancestor;
  }

  async #findSide(call: Call, ancestor: string): Promise<MergeSide> {
    const { repository, commit, uncommitted } = this;
    const { root, workTree } = repository;
    const committed = await listCommittedChanges(call, repository, { from: ancestor, to: commit });
    const files = { root, workTree, uncommitted: new Set(uncommitted.map(({ path }) => path)) };
    return { commit, changes: committed.composeWith(uncommitted), files: uncommitted.length > 0 ? files : undefined };
  }
}

/** The paths that would conflict if `repository` landed on the base `name`. */
export async function findBaseConflicts(call: Call, repository: Repository, name: string): Promise<string[]> {
  // The scan starts first, so that it overlaps the other reads.
  const comparing = yieldToEventLoop().then(() => compareWithBase(call, repository, name, { countsMerge: true }));
  const [input, { base, mergeBases }, lastCheckout] = await Promise.all([
    MergeInput.fromWorktree(call, repository),
    comparing,
    comparing.then(({ base }) => reopenBaseCheckout(call, repository, base)),
  ]);
  if (base.tip === undefined) throw createUnknownBaseError(name);
  const job = await createMergeJob(call, new MergeInput(repository, base.tip), input, requireRelated(mergeBases, name));
  if (!job) return [];
  const checkout = lastCheckout ?? (await findBaseCheckout(call, repository, base)).checkout;
  const { merger } = checkout ?? repository;
  return (await merger.merge(call, { ...job, attributeSource: selectAttributeSource(base, checkout) })).conflicts;
}

/** Undefined if the two sides cannot conflict. */
async function createMergeJob(
  call: Call,
  ours: MergeInput,
  theirs: MergeInput,
  ancestors: string[],
): Promise<MergeJob | undefined> {
  const ancestor = ancestors[0] as string;
  const [onto, incoming] = [await ours.getMergeSide(call, ancestor), await theirs.getMergeSide(call, ancestor)];
  return ancestors.length === 1 && areDisjoint(onto.changes, incoming.changes)
    ? undefined
    : { ancestors, onto, incoming };
}

async function findMergeConflicts(
  call: Call,
  input: MergeInput,
  other: MergeInput,
  ancestors: string[],
): Promise<string[]> {
  const job = await createMergeJob(call, other, input, ancestors);
  return job ? (await input.repository.merger.merge(call, job)).conflicts : [];
}

/** The conflicts between two working trees. Undefined if they share no history. */
export async function findPairConflicts(
  call: Call,
  input: MergeInput,
  other: MergeInput,
): Promise<string[] | undefined> {
  const mergeBases = await input.repository.history.findMergeBases(call, other.commit, input.commit);
  if (mergeBases.length === 0) return undefined;
  let paths = await findMergeConflicts(call, input, other, mergeBases);
  // Commits that the base has dropped or rewritten belong to no task, although they follow the merge base.
  for (const [incoming, onto] of [[input, other] as const, [other, input] as const]) {
    const ancestor = paths.length > 0 ? await incoming.getDetachedAncestor(call) : undefined;
    if (ancestor === undefined || mergeBases.includes(ancestor)) continue;
    const remaining = new Set(await findMergeConflicts(call, incoming, onto, [ancestor]));
    paths = paths.filter((path) => remaining.has(path));
  }
  return paths;
}

export interface PairInConflict {
  tasks: [string, string];
  paths: string[];
}

/** Scans `tasks` concurrently, and compares each with those whose scan has finished. */
export async function findConflictingPairs(
  call: Call,
  tasks: { id: string; scan: () => Promise<MergeInput | undefined> }[],
): Promise<PairInConflict[]> {
  const scanned: { index: number; id: string; input: MergeInput }[] = [];
  const pairs: (PairInConflict & { order: number })[] = [];
  await mapConcurrently([...tasks.entries()], MAX_CONCURRENT_TASKS, async ([index, { id, scan }]) => {
    const input = await scan();
    if (!input) return;
    const current = { index, id, input };
    const earlier = [...scanned];
    scanned.push(current);
    for (const other of earlier) {
      const [first, second] = other.index < index ? [other, current] : [current, other];
      const paths = (await findPairConflicts(call, first.input, second.input)) ?? [];
      if (paths.length > 0)
        pairs.push({ tasks: [first.id, second.id], paths, order: first.index * tasks.length + second.index });
    }
  });
  return pairs.sort((a, b) => a.order - b.order).map(({ tasks: ids, paths }) => ({ tasks: ids, paths }));
}
