// Calls the library at random, and aborts some of its calls. It may be killed at any moment.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread } from 'node:worker_threads';
import { REJECTED_MESSAGE, TASK_WITHOUT_AGENT, TASKS, DISCARDED_TASK, UNCOMMITTED_TASK } from './action-log.js';

export async function createOrchestratorStepRunner({ root, library, use }, random, actionLog) {
  const taskdiff = await import(library);
  taskdiff.configure({ engine: use, repository: use });
  const warnings = [];
  const calls = taskdiff.createTaskWorktrees({
    branchFor: (id) => `task/${id}`,
    onWarning: (message) => warnings.push(message),
  });
  const getWorktreePath = (id) => calls.worktreePathFor(root, id);
  let pickedTasks;
  const pickTask = () => (pickedTasks.push(random.pickItem(TASKS)), pickedTasks.at(-1));
  const pickBase = () => (random.nextBoolean(0.4) ? calls.branchFor(pickTask()) : 'main');

  const steps = {
    create: (options) => calls.createWorktree(root, pickTask(), pickBase(), options),
    edit() {
      const task = pickTask();
      // With `createDirectories`, a write may recreate the path of a worktree that was just removed.
      const createDirectories = random.nextBoolean(0.05);
      const name = actionLog.createUniqueName() + (random.nextBoolean(0.2) ? '.ignored' : '');
      actionLog.writeUniqueLine(join(getWorktreePath(task), random.pickItem(['', 'src']), name), {
        task,
        createDirectories,
      });
    },
    autosave: (options) => calls.autosaveCommit(getWorktreePath(pickTask()), 'periodic', options),
    diff: (options) => calls.worktreeShortstat(getWorktreePath(pickTask()), 'main', options),
    remove(options) {
      const id = pickTask();
      return calls.removeWorktree(
        root,
        getWorktreePath(id),
        random.nextBoolean(0.8) ? calls.branchFor(id) : undefined,
        options,
      );
    },
    async killDuringDeletion(options) {
      await steps.remove(options);
      if (random.nextBoolean(0.5)) return calls.flushRemovals?.(root, options);
      await sleep(random.nextIntegerBelow(20));
      if (isMainThread) process.kill(process.pid, 'SIGKILL');
      process.exit();
    },
    prune: (options) =>
      calls.pruneOrphans(root, new Set(random.sampleItems([...TASKS, TASK_WITHOUT_AGENT], TASKS.length)), options),
    recover: (options) => calls.recoverWorktree(root, pickTask(), options),
    async discardTask(options) {
      const { path, branch } = await calls.createWorktree(root, DISCARDED_TASK, calls.branchFor(pickTask()), options);
      await steps.remove(options);
      await calls.removeWorktree(root, path, branch, { discardWork: true });
    },
  };
  // An earlier release, which this test can be run on, has no main API.
  if (taskdiff.openProject) {
    const project = await taskdiff.openProject(root, {
      worktreesDir: calls.WORKTREES_DIR,
      onWarning: ({ message }) => warnings.push(message),
    });
    const withTask = (callback) => async (options) => callback(await project.task(pickTask(), options), options);
    const withPendingWork = (callback) => async (options) => {
      const task = await (random.nextBoolean(0.6)
        ? project.create(TASK_WITHOUT_AGENT, { ...options, base: 'main' })
        : project.task(pickTask(), options));
      actionLog.writeUniqueLine(join(task.path, actionLog.createUniqueName()), { task: task.id });
      return callback(task, options);
    };
    const pickStrategy = () => random.pickItem(['squash', 'merge', 'fast-forward']);
    async function landTask(task, options, reviewedPaths?) {
      const landed = await task.land(options);
      if (landed) actionLog.appendEntry({ landed: landed.commit, task: task.id, base: task.base, reviewedPaths });
    }
    Object.assign(steps, {
      createTask: (options) => project.create(pickTask(), { ...options, base: pickBase() }),
      prepare: (options) => project.prepare({ ...options, count: random.pickItem([0, 1, 2, 2]) }),
      commitTask: withTask((task, options) => task.commit('work', options)),
      removeTask: withTask((task, options) => task.remove({ ...options, keepBranch: random.nextBoolean(0.2) })),
      checkpoint: withTask((task, options) => task.checkpoint(options)),
      restore: withTask(async (task, options) => {
        const target = random.pickItem([await task.checkpoint(options), ...(await task.checkpoints(options))]);
        return task.restore(target, options);
      }),
      status: withTask((task, options) => Promise.all([task.status(options), task.conflicts(options)])),
      update: withTask((task, options) => task.update({ ...options, strategy: random.pickItem(['merge', 'rebase']) })),
      land: withPendingWork((task, options) => landTask(task, { ...options, strategy: pickStrategy() })),
      // Other actors keep writing, so `expectedVersion` is often stale. Release 0.3.0 returns no `version`.
      landReviewed: withPendingWork(async (task, options) => {
        const { files, version } = await task.changes(options);
        const reviewedPaths = files.flatMap(({ path, oldPath }) => [path, oldPath ?? []].flat());
        await landTask(task, { ...options, strategy: 'squash', expectedVersion: version }, version && reviewedPaths);
      }),
      // Each of these options can reject the landing, after which the pending work must be pending again.
      landRejected: withPendingWork((task, options) => {
        const rejection = random.pickItem([{ message: REJECTED_MESSAGE }, { strategy: 'fast-forward' }]);
        return landTask(task, { ...options, ...rejection });
      }),
      setBase: withTask((task, options) => {
        actionLog.appendEntry({ changesBaseOf: task.id });
        return task.setBase(pickBase(), options);
      }),
      async saveUncommittedWork(options) {
        const task = await project
          .recover(UNCOMMITTED_TASK, options)
          .catch(() => project.create(UNCOMMITTED_TASK, { ...options, base: 'main' }));
        for (const name of ['src/f0', actionLog.createUniqueName(), `${actionLog.createUniqueName()}.lfs`])
          actionLog.writeUniqueLine(join(task.path, name), { task: task.id });
        return task[random.pickItem(['checkpoint', 'update', 'remove', 'remove'])](options);
      },
      recoverTask: (options) => project.recover(pickTask(), options),
      pruneTasks: async (options) => {
        const ids = (await project.tasks(options)).map(({ id }) => id);
        const landed = random.nextBoolean(0.5);
        const keep = ids.filter((id) => id === DISCARDED_TASK || random.nextBoolean(landed ? 0.2 : 0.8));
        return project.prune({ ...options, keep, landed });
      },
    });
  }
  const frequentSteps = ['create', 'create', 'edit', 'edit', 'edit', 'autosave', 'autosave', 'recover'];
  if (steps.land) frequentSteps.push('land', 'land', 'landReviewed', 'update');

  return async () => {
    const name = random.pickItem([...Object.keys(steps), ...frequentSteps]);
    pickedTasks = [];
    const signal = random.nextBoolean(0.15) ? AbortSignal.timeout(random.nextIntegerBelow(40)) : undefined;
    actionLog.appendEntry({ startedStep: name });
    try {
      await steps[name]({ signal });
    } catch (error) {
      warnings.push(error.message);
    }
    actionLog.appendEntry({ step: name, task: pickedTasks[0], failure: warnings.splice(0)[0] });
  };
}
