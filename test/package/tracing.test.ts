import { tracingChannel } from 'node:diagnostics_channel';
import { expect, onTestFinished, test } from 'vitest';
import * as taskdiff from '../../src/index.js';
import { HAS_NODEGIT } from '../support/host.js';
import { forEachImplementation } from '../support/implementations.js';
import { Repo } from '../support/repo.js';

const UNTRACED_EXPORTS = [
  'branchFor',
  'configure',
  'createTaskWorktrees',
  'isTaskId',
  'parseShortstat',
  'releaseCaches',
  'residentBytes',
  'TaskdiffError',
  'worktreePathFor',
  'WorkspaceDiffError',
];

function collectTracedCalls() {
  const tracedCalls = {};
  const recordCall = (call) => (tracedCalls[call.name] = call);
  const { asyncEnd } = tracingChannel('taskdiff');
  asyncEnd.subscribe(recordCall);
  onTestFinished(() => void asyncEnd.unsubscribe(recordCall));
  return tracedCalls;
}

forEachImplementation(({ native, inProcess }) => {
  test('each call is traced with its engine, repository backend and counters', async () => {
    const tracedCalls = collectTracedCalls();
    const { dir } = Repo.create();
    const gitDirectory = new Repo().dir;
    const { path, branch } = await taskdiff.createWorktree(dir, 'one', 'main');
    await taskdiff.computeWorkspaceDiff(
      gitDirectory,
      path,
      await taskdiff.captureWorkspaceBaseline(path, gitDirectory),
    );
    await taskdiff.computeWorkspacePatchFastPath(path, (await taskdiff.captureFastPathBaseline(path)).ref);
    await taskdiff.computeInPlaceDiff(path, await taskdiff.captureInPlaceBaseline(path));
    new Repo(path).write({ 'a.txt': 'edited\n' });
    for (const name of ['worktreeDiff', 'worktreeDiffStat', 'worktreeShortstat', 'collectChanges', 'resolveBaseRef'])
      await taskdiff[name](path, 'main');
    await (await taskdiff.watchWorktree(path, 'main')).close();
    await taskdiff.autosaveCommit(path, 'periodic');
    await taskdiff.removeWorktree(dir, path, branch);
    await taskdiff.recoverWorktree(dir, 'one');
    for (const name of [
      'diagnose',
      'openProject',
      'openWorktree',
      'explain',
      'listWorktrees',
      'listRecoveries',
      'worktreeSizeBytes',
    ])
      await taskdiff[name](dir);
    await taskdiff.pruneOrphans(dir, new Set());
    await taskdiff.flushRemovals(dir);

    const calls = Object.keys(taskdiff).filter(
      (name) => typeof taskdiff[name] === 'function' && !UNTRACED_EXPORTS.includes(name),
    );
    expect(Object.keys(tracedCalls).sort()).toEqual([...calls, 'project.deleteFiles'].sort());
    // By this call, every ref lookup is cached.
    const { engine, repository, counters } = tracedCalls.collectChanges;
    expect([engine, repository]).toEqual([
      native ? 'native' : 'git',
      !inProcess ? 'git' : HAS_NODEGIT ? 'nodegit' : 'native',
    ]);
    expect([counters.filesStatted > 0, counters.processesStarted > 0]).toEqual([native, !native]);
    expect(tracedCalls.explain.engine).toBe(engine);
  });
});

test("a method is traced under its object's name", async () => {
  const project = await taskdiff.openProject(Repo.create().dir);
  const tracedCalls = collectTracedCalls();
  const task = await project.create('one');
  await task.counts();
  await task.remove();
  expect(Object.keys(tracedCalls)).toEqual(['project.create', 'worktree.counts', 'task.remove']);
});

test('a call that never throws is traced with the cause of its failure', async () => {
  const tracedCalls = collectTracedCalls();
  expect(await taskdiff.worktreeShortstat(Repo.create().dir, 'gone')).toBeNull();
  expect(tracedCalls.worktreeShortstat.error.message).toBe('unknown base ref: gone');
});
