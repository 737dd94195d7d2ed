// The calls of an orchestrator.
import { expect } from 'vitest';
import {
  checkPrecondition,
  collectHistory,
  collectPatchIds,
  type Commit,
  containsCommit,
  isMerge,
  isSameTree,
  listChangedPaths,
  listRange,
  mergeTrees,
  replayCommits,
  squashCommits,
} from './graph.js';
import {
  allocateSerial,
  type Checkout,
  commitFiles,
  createCommit,
  findAncestor,
  findTip,
  getBranchName,
  isDirty,
  type Model,
  moveCheckout,
  type Task,
} from './model.js';
import { describeRejection, expectOutcome, pickOne, type Rejection, type Step, writePaths } from './step.js';

const MAX_TASK_COUNT = 3;

const rejectConflicts = (paths: string[]) => (paths.length > 0 ? { code: 'conflict', paths } : undefined);

const dependsOn = (checkout: Checkout | Task, task: Task) =>
  checkout === task || ('base' in checkout && dependsOn(checkout.base, task));

function planCreation(model: Model, base: Checkout) {
  checkPrecondition(model.tasks.length < MAX_TASK_COUNT);
  const [name, fork] = [`t${allocateSerial(model)}`, base.head];
  const history = { patchIds: new Set<number>(), agentAncestors: new Map(), checkpoints: [] };
  model.tasks.push({ name, base, fork, head: fork, files: fork.tree, ...history });
  return {
    description: `${name} on ${base.name}`,
    applyToFixture: async ({ project, tasks }) =>
      tasks.set(name, await project.create(name, { base: getBranchName(base) })),
  };
}

/** HEAD after an update, and the conflicts of its commits. Without `squashesMerges` it is as plain git leaves it. */
export function updateHead(model: Model, task: Task, strategy: string, squashesMerges = true) {
  const [ancestor, tip, { head }] = [findAncestor(model, task), findTip(model, task.base), task];
  if (ancestor === tip) return { head, conflicts: [] };
  if (ancestor === head) return { head: tip, conflicts: [] };
  const [isInTip, commits] = [containsCommit(tip, ancestor), listRange(head, ancestor)];
  if (isInTip && strategy === 'merge') {
    const { tree, conflicts } = mergeTrees(ancestor.tree, head.tree, tip.tree);
    return { head: { tree, parents: [head, tip], patchIds: [] }, conflicts };
  }
  const isSquashed = squashesMerges && !isInTip && commits.some(isMerge);
  return replayCommits(isSquashed ? [squashCommits(commits, head.tree, ancestor)] : commits, tip);
}

/** The base's commit after `task`, whose work is committed, has landed. It is the tip if there is nothing to land. */
function createLanding(model: Model, task: Task, strategy: string): Commit | Rejection {
  const [ancestor, tip, { head }] = [findAncestor(model, task), findTip(model, task.base), task];
  const isFastForward = strategy === 'fast-forward' && ancestor === tip;
  if (isSameTree(ancestor.tree, head.tree)) {
    // Commits that cancel each other may count as something to land, or not.
    checkPrecondition(!isFastForward || head === tip);
    return tip;
  }
  if (isFastForward) return head;
  if (strategy === 'fast-forward' || (strategy === 'merge' && !containsCommit(tip, ancestor)))
    return { code: 'diverged' };
  const { tree, conflicts } = mergeTrees(ancestor.tree, tip.tree, head.tree);
  if (conflicts.length > 0) return rejectConflicts(conflicts);
  if (isSameTree(tree, tip.tree)) return tip;
  if (strategy === 'merge') return { tree, parents: [tip, head], patchIds: [] };
  return squashCommits(listRange(head, ancestor), tree, tip);
}

/** Rejects if the base's checkout has uncommitted changes in files that `commit` changes. */
function rejectOverwrite({ head, files }: Checkout, commit: Commit) {
  const edited = listChangedPaths(head.tree, files);
  const paths = listChangedPaths(head.tree, commit.tree).filter((path) => edited.includes(path));
  // An uncommitted change that equals the incoming one loses nothing either way.
  checkPrecondition(paths.every((path) => files.get(path) !== commit.tree.get(path)));
  return paths.length > 0 ? { code: 'dirty', paths } : undefined;
}

const defineLanding = (strategy: string, weight: number): Step => ({
  weight,
  planAction(model, random) {
    const task = pickOne(random, model.tasks);
    const { base, head } = task;
    checkPrecondition(!isSameTree(findAncestor(model, task).tree, task.files) || random.nextBoolean(0.15));
    const tip = findTip(model, base);
    if (isDirty(task)) commitFiles(model, task);
    const landing = createLanding(model, task, strategy);
    const rejection = 'code' in landing ? landing : rejectOverwrite(base, landing);
    if ('code' in landing || rejection) task.head = head;
    else {
      const parent = model.tasks.find((each) => each === base);
      for (const id of collectPatchIds(listRange(landing, tip))) parent?.patchIds.add(id);
      moveCheckout(base, landing);
      if (landing !== tip) moveCheckout(task, landing);
    }
    return {
      description: task.name + (landing === tip && !rejection ? ' => null' : describeRejection(rejection)),
      async applyToFixture(fixture) {
        const result = await expectOutcome(fixture.getTask(task).land({ strategy }), rejection);
        if (!rejection) expect(result === null, 'whether land returns null').toBe(landing === tip);
      },
    };
  },
});

const defineUpdate = (strategy: string): Step => ({
  weight: 8,
  planAction(model, random) {
    const task = pickOne(random, model.tasks);
    checkPrecondition(findAncestor(model, task) !== findTip(model, task.base) || random.nextBoolean(0.1));
    const { head, conflicts } = updateHead(model, task, strategy);
    const files = mergeTrees(task.head.tree, task.files, head.tree);
    const rejection = rejectConflicts(conflicts) ?? rejectConflicts(files.conflicts);
    if (!rejection) Object.assign(task, { head, files: files.tree });
    return {
      description: task.name + describeRejection(rejection),
      applyToFixture: (fixture) => expectOutcome(fixture.getTask(task).update({ strategy }), rejection),
    };
  },
});

function pickCheckpoint(model: Model, random) {
  const task = pickOne(random, model.tasks);
  return { task, checkpoint: pickOne(random, task.checkpoints) };
}

export const API_STEPS: Record<string, Step> = {
  create: { weight: 4, planAction: (model) => planCreation(model, model.main) },
  createStacked: { weight: 3, planAction: (model, random) => planCreation(model, pickOne(random, model.tasks)) },
  commit: {
    weight: 6,
    planAction(model, random) {
      const task = pickOne(random, model.tasks.filter(isDirty));
      commitFiles(model, task);
      return { description: task.name, applyToFixture: (fixture) => fixture.getTask(task).commit('Work') };
    },
  },
  landBySquash: defineLanding('squash', 12),
  landByMerge: defineLanding('merge', 6),
  landByFastForward: defineLanding('fast-forward', 4),
  updateByMerge: defineUpdate('merge'),
  updateByRebase: defineUpdate('rebase'),

  updateAndResolve: {
    weight: 8,
    planAction(model, random) {
      const task = pickOne(random, model.tasks);
      const [ancestor, tip] = [findAncestor(model, task), findTip(model, task.base)];
      const { tree, conflicts } = mergeTrees(ancestor.tree, tip.tree, task.files);
      const isReplay = !containsCommit(tip, ancestor);
      const commits = listRange(task.head, ancestor);
      // A replay of several commits may stop more than once.
      checkPrecondition(
        conflicts.length > 0 && !isDirty(task) && (!isReplay || commits.length === 1 || commits.some(isMerge)),
      );
      // A resolution changes the patch of a child that has landed here, which may count as an undone landing.
      const isLandedChild = (other: Task) => other !== task && !other.patchIds.isDisjointFrom(collectPatchIds(commits));
      checkPrecondition(!isReplay || !model.tasks.some(isLandedChild));
      task.files = writePaths(model, tree, conflicts);
      const resolution = createCommit(model, task.files, tip);
      task.patchIds.add(resolution.patchIds[0]);
      task.head = isReplay
        ? squashCommits([...commits, resolution], task.files, tip)
        : { ...resolution, parents: [task.head, tip] };
      return {
        description: `${task.name} in ${conflicts.join(' ')}`,
        async applyToFixture(fixture) {
          await expectOutcome(fixture.getTask(task).update({ keepConflicts: true }), rejectConflicts(conflicts));
          fixture.writeFiles(task, tree, task.files);
          fixture.runGit(task, 'add', ...conflicts);
          fixture.runGit(task, '-c', 'core.editor=true', isReplay ? 'rebase' : 'merge', '--continue');
        },
      };
    },
  },

  checkpoint: {
    weight: 3,
    planAction(model, random) {
      const task = pickOne(random, model.tasks);
      const key = allocateSerial(model);
      task.checkpoints.push({ key, head: task.head, files: task.files, ancestor: findAncestor(model, task) });
      return {
        description: `${task.name} as ${key}`,
        applyToFixture: async (fixture) => fixture.checkpoints.set(key, await fixture.getTask(task).checkpoint()),
      };
    },
  },
  restore: {
    weight: 5,
    planAction(model, random) {
      const { task, checkpoint } = pickCheckpoint(model, random);
      const applyChange = (from: Commit) => mergeTrees(from.tree, findAncestor(model, task).tree, checkpoint.files);
      const { tree, conflicts } = applyChange(checkpoint.ancestor);
      // If its commits have landed since, or their landing was undone, the checkpoint's change has two readings.
      const alternative = applyChange(findAncestor(model, task, checkpoint.head));
      checkPrecondition(isSameTree(tree, alternative.tree) && conflicts.join() === alternative.conflicts.join());
      const rejection = rejectConflicts(conflicts);
      if (!rejection) task.files = tree;
      return {
        description: `${task.name} to ${checkpoint.key}${describeRejection(rejection)}`,
        applyToFixture: (fixture) =>
          expectOutcome(fixture.getTask(task).restore(fixture.checkpoints.get(checkpoint.key)), rejection),
      };
    },
  },
  restoreWithHead: {
    weight: 3,
    planAction(model, random) {
      const { task, checkpoint } = pickCheckpoint(model, random);
      Object.assign(task, { head: checkpoint.head, files: checkpoint.files });
      return {
        description: `${task.name} to ${checkpoint.key}`,
        applyToFixture: (fixture) =>
          fixture.getTask(task).restore(fixture.checkpoints.get(checkpoint.key), { head: true }),
      };
    },
  },

  setBase: {
    weight: 3,
    planAction(model, random) {
      const task = pickOne(random, model.tasks);
      const base = pickOne(random, [model.main, ...model.tasks]);
      checkPrecondition(base !== task.base && !dependsOn(base, task));
      Object.assign(task, { fork: findAncestor(model, task), base });
      return {
        description: `${task.name} to ${base.name}`,
        applyToFixture: (fixture) => fixture.getTask(task).setBase(getBranchName(base)),
      };
    },
  },
  dropCheckpoints: {
    weight: 1,
    planAction(model, random) {
      const { task } = pickCheckpoint(model, random);
      task.checkpoints = [];
      return { description: task.name, applyToFixture: (fixture) => fixture.getTask(task).dropCheckpoints() };
    },
  },
  removeAndRecover: {
    weight: 3,
    planAction(model, random) {
      const task = pickOne(random, model.tasks);
      checkPrecondition(isDirty(task) && !model.tasks.some(({ base }) => base === task));
      const isFlushed = random.nextBoolean(0.5);
      return {
        description: task.name,
        async applyToFixture(fixture) {
          await fixture.getTask(task).remove();
          if (isFlushed) await fixture.project.flushRemovals();
          fixture.tasks.set(task.name, await fixture.project.recover(task.name));
        },
      };
    },
  },
  remove: {
    weight: 3,
    planAction(model, random) {
      const task = pickOne(random, model.tasks);
      checkPrecondition(model.tasks.some(({ base }) => base === task) || random.nextBoolean(0.3));
      const ancestor = findAncestor(model, task);
      const unlanded = collectPatchIds(listRange(task.head, ancestor));
      const landed = collectPatchIds(collectHistory(findTip(model, task.base), ancestor));
      const discarded = task.patchIds.difference(landed).difference(unlanded);
      for (const child of model.tasks.filter(({ base }) => base === task)) {
        const inherited = collectPatchIds(collectHistory(child.head));
        // Commits that the removed task had dropped, or that cancel each other, have neither landed nor are its change.
        checkPrecondition(
          inherited.isDisjointFrom(discarded) && (unlanded.size === 0 || !isSameTree(ancestor.tree, task.head.tree)),
        );
        const unlandedCommit = [...collectHistory(child.fork)].find(({ patchIds }) =>
          patchIds.some((id) => unlanded.has(id)),
        );
        child.fork = unlandedCommit?.parents[0] ?? child.fork;
        child.patchIds = inherited.intersection(unlanded).union(child.patchIds);
        child.base = task.base;
      }
      model.tasks = model.tasks.filter((each) => each !== task);
      return { description: task.name, applyToFixture: (fixture) => fixture.getTask(task).remove() };
    },
  },
};
