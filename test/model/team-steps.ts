// What the user does in the main checkout, and what colleagues do to the remote.
import {
  checkPrecondition,
  collectHistory,
  type Commit,
  containsCommit,
  findMergeBase,
  isMerge,
  isSameTree,
  listChangedPaths,
  listRange,
  mergeTrees,
  replayCommits,
  squashCommits,
  SUBMODULE_PATH,
} from './graph.js';
import { createCommit, findAncestor, isDirty, type Model, moveCheckout } from './model.js';
import { type Action, editTree, pickOne, type Step } from './step.js';

const FETCH = ['fetch', '--no-recurse-submodules', 'origin'];

/** A colleague pushes `commits`, and more often than not the user fetches them in the same step. */
function planRemoteCommits(model: Model, random, commits: Commit[], description: string): Action {
  checkPrecondition(commits.length > 0 && commits[0].parents[0].id);
  model.remote = commits.at(-1);
  const isFetched = random.nextBoolean(0.7);
  if (isFetched) model.upstream = model.remote;
  return {
    description: description + (isFetched ? ', fetched' : ''),
    applyToFixture(fixture) {
      fixture.pushCommits(commits);
      if (isFetched) fixture.main.git(...FETCH);
    },
  };
}

/** The user runs git with `args`, which moves the clean main checkout to `head`. */
function planMainMove({ main }: Model, head: Commit, ...args: string[]): Action {
  checkPrecondition(!isDirty(main) && head !== main.head);
  moveCheckout(main, head);
  return { description: args.join(' '), applyToFixture: (fixture) => fixture.runGit(main, ...args) };
}

/** The user commits all files, after changing them to those of `commit`. */
function planUserCommit({ main }: Model, commit: Commit, description: string, ...options: string[]): Action {
  const { files, head } = main;
  const paths = listChangedPaths(head.tree, commit.tree);
  checkPrecondition(paths.length > 0 && !isSameTree(commit.parents[0].tree, commit.tree));
  Object.assign(main, { head: commit, files: commit.tree });
  return {
    description,
    applyToFixture(fixture) {
      fixture.writeFiles(main, files, commit.tree);
      fixture.main.git('add', ...paths);
      fixture.main.git('commit', '--message=Change', ...options);
    },
  };
}

/** A task on `main`, and a prefix of its commits that can be applied to the remote. */
function pickPrefix(model: Model, random) {
  const task = pickOne(random, model.tasks);
  const ancestor = findAncestor(model, task);
  checkPrecondition(task.base === model.main && task.head !== ancestor && containsCommit(model.remote, ancestor));
  const last = random.nextBoolean(0.6) ? task.head : pickOne(random, listRange(task.head, ancestor));
  checkPrecondition(containsCommit(last, ancestor));
  const commits = listRange(last, ancestor);
  return { ancestor, last, commits, description: `${commits.length} commits of ${task.name}` };
}

export const TEAM_STEPS: Record<string, Step> = {
  userEdit: {
    weight: 1,
    planAction(model, random) {
      const { main } = model;
      const { files } = main;
      const { tree, description } = editTree(model, random, files);
      main.files = tree;
      return { description, applyToFixture: (fixture) => fixture.writeFiles(main, files, tree) };
    },
  },
  userCommit: {
    weight: 2,
    planAction(model, random) {
      const { tree, description } = editTree(model, random, model.main.files);
      return planUserCommit(model, createCommit(model, tree, model.main.head), description);
    },
  },
  /** It replaces the last commit's change, as to purge a secret. */
  userAmend: {
    weight: 1,
    planAction(model, random) {
      const { parents } = model.main.head;
      checkPrecondition(
        parents.length === 1 && parents[0].tree.get(SUBMODULE_PATH) === model.main.files.get(SUBMODULE_PATH),
      );
      const { tree, description } = editTree(model, random, parents[0].tree);
      return planUserCommit(model, createCommit(model, tree, parents[0]), description, '--amend');
    },
  },
  userReword: {
    weight: 1,
    planAction(model) {
      const { id, ...head } = model.main.head;
      checkPrecondition(id && head.parents.length > 0);
      return planMainMove(model, head, 'commit', '--amend', '--allow-empty', '--message=Reworded');
    },
  },
  /** It undoes a landing, if that is the last commit. */
  userUndo: {
    weight: 3,
    planAction(model) {
      const [parent] = model.main.head.parents;
      checkPrecondition(parent);
      return planMainMove(model, parent, 'reset', '--hard', 'HEAD^');
    },
  },
  userResetToUpstream: {
    weight: 1,
    planAction: (model) => planMainMove(model, model.upstream, 'reset', '--hard', 'origin/main'),
  },
  push: {
    weight: 4,
    planAction(model, random) {
      const { head } = model.main;
      const isForced = !containsCommit(head, model.remote);
      checkPrecondition(head !== model.remote && (!isForced || random.nextBoolean(0.4)));
      model.remote = model.upstream = head;
      const refspec = isForced ? '+main' : 'main';
      return { description: refspec, applyToFixture: ({ main }) => main.git('push', 'origin', refspec) };
    },
  },
  fetch: {
    weight: 4,
    planAction(model) {
      checkPrecondition(model.upstream !== model.remote);
      model.upstream = model.remote;
      return { description: '', applyToFixture: ({ main }) => main.git(...FETCH) };
    },
  },
  pullWithRebase: {
    weight: 6,
    planAction(model) {
      const { main, remote } = model;
      const commits = listRange(main.head, remote);
      // git would drop the commits that the upstream once had, depending on their fork point.
      const formerlyPushed = collectHistory(model.upstream, ...model.upstreamReflog);
      checkPrecondition(!containsCommit(main.head, remote) && !commits.some((commit) => formerlyPushed.has(commit)));
      const { head, conflicts } = replayCommits(commits, remote);
      checkPrecondition(conflicts.length === 0);
      model.upstream = remote;
      return planMainMove(model, head, 'pull', '--rebase', '--no-recurse-submodules');
    },
  },
  pullWithMerge: {
    weight: 1,
    planAction(model) {
      const [{ head }, { remote }] = [model.main, model];
      const mergeBase = findMergeBase(head, remote);
      const { tree, conflicts } = mergeTrees(mergeBase.tree, head.tree, remote.tree);
      checkPrecondition(mergeBase !== remote && conflicts.length === 0);
      model.upstream = remote;
      const merge = mergeBase === head ? remote : { tree, parents: [head, remote], patchIds: [] };
      return planMainMove(model, merge, 'pull', '--no-rebase', '--no-edit', '--no-recurse-submodules');
    },
  },

  colleaguePush: {
    weight: 3,
    planAction(model, random) {
      const { tree, description } = editTree(model, random, model.remote.tree);
      return planRemoteCommits(model, random, [createCommit(model, tree, model.remote)], description);
    },
  },
  colleagueForcePush: {
    weight: 2,
    planAction(model, random) {
      const [parent] = model.remote.parents;
      checkPrecondition(parent);
      const { tree, description } = editTree(model, random, parent.tree);
      return planRemoteCommits(model, random, [createCommit(model, tree, parent)], description);
    },
  },
  bumpSubmodule: {
    weight: 3,
    planAction(model, random) {
      checkPrecondition(model.unusedGitlinks.length > 0);
      const tree = new Map(model.remote.tree).set(SUBMODULE_PATH, model.unusedGitlinks.shift());
      return planRemoteCommits(model, random, [createCommit(model, tree, model.remote)], 'on the remote');
    },
  },
  squashElsewhere: {
    weight: 8,
    planAction(model, random) {
      const { ancestor, last, commits, description } = pickPrefix(model, random);
      const { tree, conflicts } = mergeTrees(ancestor.tree, model.remote.tree, last.tree);
      checkPrecondition(conflicts.length === 0 && !isSameTree(tree, model.remote.tree));
      return planRemoteCommits(model, random, [squashCommits(commits, tree, model.remote)], description);
    },
  },
  rebaseElsewhere: {
    weight: 3,
    planAction(model, random) {
      const { ancestor, commits, description } = pickPrefix(model, random);
      const { head, conflicts } = replayCommits(commits, model.remote);
      checkPrecondition(ancestor !== model.remote && conflicts.length === 0 && !commits.some(isMerge));
      return planRemoteCommits(model, random, listRange(head, model.remote), description);
    },
  },

  expireReflogs: {
    weight: 1,
    planAction(model) {
      model.mainReflog.clear();
      model.upstreamReflog.clear();
      for (const { agentAncestors } of model.tasks)
        for (const commit of agentAncestors.keys()) agentAncestors.set(commit, false);
      return {
        description: 'and gc',
        applyToFixture({ main }) {
          main.git('reflog', 'expire', '--expire=all', '--all');
          main.git('gc', '--prune=now');
        },
      };
    },
  },
};
