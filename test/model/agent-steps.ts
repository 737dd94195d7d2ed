// What an agent does in its task, with an editor and with git.
import { updateHead } from './api-steps.js';
import { checkPrecondition, containsCommit, isSameTree, listChangedPaths, SUBMODULE_PATH } from './graph.js';
import { commitFiles, findAncestor, findTip, getBranchName, isDirty, type Model, type Task } from './model.js';
import { editTree, pickOne, type Step } from './step.js';

/** Returns the ref that names the tip, which the agent is about to take in. */
function takeTip(model: Model, task: Task) {
  const tip = findTip(model, task.base);
  task.agentAncestors.set(tip, true);
  return tip === task.base.head ? getBranchName(task.base) : 'origin/main';
}

const defineEdit = (isCommitted: boolean, weight: number): Step => ({
  weight,
  planAction(model, random) {
    const task = pickOne(random, model.tasks);
    const { files, head } = task;
    // Earlier work is edited often, also after it has landed.
    const recentPaths = listChangedPaths((head.parents[0] ?? head).tree, files);
    const { tree, description } = editTree(model, random, files, recentPaths);
    task.files = tree;
    if (isCommitted) {
      checkPrecondition(isDirty(task));
      commitFiles(model, task);
    }
    return {
      description: `${task.name}: ${description}`,
      applyToFixture(fixture) {
        fixture.writeFiles(task, files, tree);
        if (!isCommitted) return;
        fixture.getRepo(task).git('add', '--all');
        fixture.getRepo(task).git('commit', '--message=Work');
      },
    };
  },
});

const defineIntegration = (strategy: 'merge' | 'rebase'): Step => ({
  weight: 5,
  planAction(model, random) {
    const task = pickOne(random, model.tasks);
    const [ancestor, tip] = [findAncestor(model, task), findTip(model, task.base)];
    const isInTip = containsCommit(tip, ancestor);
    // After a rewrite of the base, a merge would leave two unrelated candidates for the ancestor.
    checkPrecondition(!isDirty(task) && ancestor !== tip && (isInTip || (strategy === 'rebase' && ancestor.id)));
    const { head, conflicts } = updateHead(model, task, strategy, false);
    checkPrecondition(conflicts.length === 0);
    const ref = takeTip(model, task);
    Object.assign(task, { head, files: head.tree });
    const args = strategy === 'merge' ? ['--no-edit', ref] : isInTip ? [ref] : ['--onto', ref, ancestor.id];
    return {
      description: `${task.name} with ${ref}`,
      applyToFixture: (fixture) => fixture.runGit(task, strategy, ...args),
    };
  },
});

export const AGENT_STEPS: Record<string, Step> = {
  agentEdit: defineEdit(false, 5),
  agentCommit: defineEdit(true, 10),
  agentMerge: defineIntegration('merge'),
  agentRebase: defineIntegration('rebase'),

  agentUncommit: {
    weight: 2,
    planAction(model, random) {
      const task = pickOne(random, model.tasks);
      const { head } = task;
      checkPrecondition(head !== findAncestor(model, task));
      task.head = head.parents[0];
      checkPrecondition(task.head.tree.get(SUBMODULE_PATH) === head.tree.get(SUBMODULE_PATH));
      return { description: task.name, applyToFixture: (fixture) => fixture.runGit(task, 'reset', 'HEAD^') };
    },
  },
  agentResetHard: {
    weight: 2,
    planAction(model, random) {
      const task = pickOne(random, model.tasks);
      const isToTip = task.head === findAncestor(model, task) || random.nextBoolean(0.3);
      const head = isToTip ? findTip(model, task.base) : task.head.parents[0];
      checkPrecondition(head !== task.head || !isSameTree(head.tree, task.files));
      const revision = isToTip ? takeTip(model, task) : 'HEAD^';
      Object.assign(task, { head, files: head.tree });
      return {
        description: `${task.name} to ${revision}`,
        applyToFixture(fixture) {
          fixture.getRepo(task).git('clean', '--force');
          fixture.runGit(task, 'reset', '--hard', revision);
        },
      };
    },
  },
  agentPush: {
    weight: 3,
    planAction(model, random) {
      const task = pickOne(random, model.tasks);
      checkPrecondition(
        task.base === model.main && task.head !== model.remote && containsCommit(task.head, model.remote),
      );
      model.remote = model.upstream = task.head;
      return {
        description: task.name,
        applyToFixture: (fixture) => fixture.getRepo(task).git('push', 'origin', 'HEAD:main'),
      };
    },
  },
  agentPushToStaging: {
    weight: 1,
    planAction(model, random) {
      const task = pickOne(random, model.tasks);
      checkPrecondition(task.base === model.main && task.head !== findAncestor(model, task));
      model.staging = task.head;
      return {
        description: task.name,
        applyToFixture: (fixture) => fixture.getRepo(task).git('push', fixture.addStagingRemote(), '+HEAD:main'),
      };
    },
  },
};
