// Changes which branch a task is based on, and keeps the tasks that are based on another task's branch consistent with it.
import { withoutSignal } from '../../util/call.js';
import { requireArgument } from '../../util/errors.js';
import { hasCommit, confirmLanding, findAncestry } from '../diff/ancestry.js';
import { resolveBase } from '../project/base-tip.js';
import { createUnknownBaseError } from '../project/base-names.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import { openWorktreeRefs } from '../../backends/select.js';
import { isAncestor } from '../../repository/history.js';
import { readRefTip } from '../../repository/ref-store.js';
import { toStableBase } from '../../storage/creation-entry.js';
import { getTaskGitDir } from '../project/current-record.js';
import { extendLineage, updateRecord } from '../../storage/lineage.js';
import type { ProjectContext } from '../project/context.js';
import { type LandedRange, listRecords, type TaskRecord, writeRecord } from '../../storage/record.js';
import { listCommittedChanges } from '../diff/merge-commits.js';

const listChildren = ({ commonDir }: ProjectContext, { branch, path }: TaskRecord): TaskRecord[] =>
  listRecords(commonDir).filter((record) => record.base === branch && record.path !== path);

/** The ancestor of `head`, by default the task's branch. Undefined if the task has no base or no branch. */
async function findTaskAncestor(project: ProjectContext, task: TaskRecord, head?: string): Promise<string | undefined> {
  const { call, refs } = project;
  const repository = { ...project, ...openWorktreeRefs(project, getTaskGitDir(project.commonDir, task)) };
  const commit = head ?? (await readRefTip(call, refs, BRANCH_PREFIX + task.branch));
  const base = task.base === '' ? undefined : await resolveBase(call, repository, task.base);
  if (commit === null || !base || (base.tip === undefined && task.fork === null)) return undefined;
  const { ancestor, mergeBases } = await findAncestry(call, repository, { base, heads: [commit], origin: task });
  return mergeBases.length > 0 ? ancestor : undefined;
}

/** The landings of `task` that `head` contains, as landings in `baseCommit`. */
async function forwardLandings(
  project: ProjectContext,
  task: TaskRecord,
  head: string,
  baseCommit: string,
): Promise<LandedRange[]> {
  const landings: LandedRange[] = [];
  for (const landing of task.lineage?.landings ?? [])
    if (await confirmLanding(project.call, project, head, landing)) landings.push({ ...landing, baseCommit });
  return landings;
}

/** After `parent`'s `head` has landed as `commit`, that commit contains what other tasks had landed on `parent`. */
export async function forwardChildLandings(
  project: ProjectContext,
  parent: TaskRecord,
  head: string,
  commit: string,
): Promise<void> {
  for (const { path, lineage } of listChildren(project, parent)) {
    if (lineage?.landings.length)
      await updateRecord(project.call, project, path, async (child) =>
        extendLineage(child, { landings: await forwardLandings(project, child, head, commit) }),
      );
  }
}

/** `record` with the base `name`, which is at `tip`. Its ancestor becomes its fork commit, so that its diff stays the same. */
async function rebaseRecord(
  project: ProjectContext,
  record: TaskRecord,
  name: string,
  tip: string,
): Promise<TaskRecord> {
  const fork = (await findTaskAncestor(project, record)) ?? null;
  // The earlier fork serves the checkpoints that were taken on it. The landings count wherever the new base has them.
  const ancestors = [record.fork ?? []].flat();
  const foreignFork = fork === null || (await isAncestor(project.call, project.history, fork, tip)) ? undefined : fork;
  return extendLineage({ ...record, base: toStableBase(name, tip), fork }, { ancestors, foreignFork });
}

export async function setTaskBase(project: ProjectContext, task: TaskRecord, name: string): Promise<TaskRecord> {
  const { call, commonDir } = project;
  const { tip, local } = await resolveBase(call, project, name);
  if (tip === undefined) throw createUnknownBaseError(name);
  const records = listRecords(commonDir);
  const visited = new Set<string>();
  for (let ref = local?.ref; ref !== undefined && !visited.has(ref);) {
    requireArgument(
      ref !== BRANCH_PREFIX + task.branch,
      `cannot base ${task.id} on ${name}, which depends on ${task.id}`,
    );
    visited.add(ref);
    const parent = records.find(({ branch }) => BRANCH_PREFIX + branch === ref);
    ref = parent && BRANCH_PREFIX + parent.base;
  }
  const updated = await updateRecord(call, project, task.path, async (stored) =>
    stored.base === toStableBase(name, tip)
      ? stored
      : rebaseRecord(project, { ...stored, branch: task.branch }, name, tip),
  );
  return updated ?? task;
}

/** If the base of a recovered `task` has been deleted since its removal, it gets the first of `outerBases` that exists. */
export async function replaceDeletedBase(
  project: ProjectContext,
  task: TaskRecord,
  outerBases: string[],
): Promise<TaskRecord> {
  for (const name of [task.base, ...outerBases]) {
    const { tip } = await resolveBase(project.call, project, name);
    if (tip !== undefined) return name === task.base ? task : rebaseRecord(project, task, name, tip);
  }
  return task;
}

/**
 * Computes the records of the tasks that are based on `parent`, for when its branch is deleted. Each gets `parent`'s
 * base. The commits of `parent` that have not landed become part of its change. Returns a function that writes them.
 */
export async function planReparenting(project: ProjectContext, parent: TaskRecord): Promise<() => Promise<void>> {
  const { call, refs, history } = project;
  const children = parent.base === '' ? [] : listChildren(project, parent);
  const head = children.length > 0 ? await readRefTip(call, refs, BRANCH_PREFIX + parent.branch) : null;
  if (head === null) return () => Promise.resolve();
  const parentAncestor = await findTaskAncestor(project, parent, head);
  const { tip } = await resolveBase(call, project, parent.base);
  const hasLanded =
    parentAncestor !== undefined &&
    (await listCommittedChanges(call, project, { from: parentAncestor, to: head })).paths.size === 0;
  const landedCommits = parentAncestor === undefined ? [] : [parentAncestor];
  for (const landing of parent.lineage?.landings ?? [])
    if (tip && (await hasCommit(call, project, landing.to)) && (await confirmLanding(call, project, tip, landing)))
      landedCommits.push(landing.to);

  const updates: TaskRecord[] = [];
  for (const child of children) {
    const ancestor = await findTaskAncestor(project, child);
    const isForeign =
      ancestor !== undefined &&
      ancestor === child.lineage?.foreignFork &&
      !(await isAncestor(call, history, ancestor, head));
    let keepsAncestor = hasLanded || isForeign;
    for (const commit of landedCommits)
      keepsAncestor ||= ancestor !== undefined && (await isAncestor(call, history, ancestor, commit));
    const inherited = [parent.fork ?? [], parent.lineage?.ancestors ?? [], landedCommits].flat();
    const own = keepsAncestor ? [child.fork ?? [], child.lineage?.ancestors ?? []].flat() : [];
    const landings =
      tip && parentAncestor ? await forwardLandings(project, child, hasLanded ? head : parentAncestor, tip) : [];
    if (!keepsAncestor && ancestor !== undefined) {
      // As a landing that the base lacks, these commits are the child's work even where a reflog of the base has them.
      const from = await findTaskAncestor(project, parent, ancestor);
      if (from !== undefined && from !== ancestor) landings.unshift({ from, to: ancestor, baseCommit: ancestor });
    }
    const fork = keepsAncestor ? (ancestor ?? child.fork) : parent.fork;
    const record = { ...child, base: parent.base, fork, lineage: undefined };
    updates.push(
      extendLineage(record, {
        ancestors: [...inherited, ...own],
        landings,
        foreignFork: isForeign ? ancestor : undefined,
      }),
    );
  }
  return async () => {
    for (const update of updates) {
      const { id, path, base, fork, lineage } = update;
      // Tasks with one id share a lock, which the caller holds.
      if (id === parent.id) writeRecord(project, update);
      else
        await updateRecord(withoutSignal(call), project, path, (child) =>
          child.base === parent.branch ? { ...child, base, fork, lineage } : child,
        );
    }
  };
}
