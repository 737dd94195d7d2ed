// The archive contains what release 0.2.1 wrote under /srv/format-1: five tasks from `develop`, each with
// a committed, a staged and a new file, and a workspace with its baseline.
import { expect, test } from 'vitest';
import { computeWorkspaceDiff, createWorktree, listWorktrees, openWorktree } from '../../src/index.js';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { extractArchive } from '../support/stored.js';
import { listBranches, collectGarbage, expectFsckClean } from '../support/tasks.js';

const EXPECTED_COUNTS = { adds: 3, dels: 0, files: 3 };

forEachEngine(() => {
  test('tasks() writes a record for each task, which survives reflog expiry', async () => {
    const { main, project } = await openTestProject(extractArchive(1).at('project'));
    const expected = [
      { id: 'expired', branch: 'cez/expired', base: '' },
      { id: 'first-task', branch: 'cez/first-ta', base: 'develop', path: main.path('.ai/cezar/worktrees/first-task') },
      { id: 'named', branch: 'agent/named', base: 'develop', path: main.path('tasks/named') },
      { id: 'recovered', branch: 'cez/recovere', base: 'develop' },
    ];
    expect(await project.tasks()).toMatchObject(expected);
    collectGarbage(main);
    expect(await project.tasks()).toMatchObject(expected);
    expect(await (await project.create('named')).counts()).toEqual(EXPECTED_COUNTS);
    // Its branch was made at its own last commit, which is not where it forked.
    expect(await (await project.task('recovered')).counts()).toEqual(EXPECTED_COUNTS);
    await (await project.task('named')).remove();
    expect(listBranches(main)).not.toContain('agent/named');
    expectFsckClean(main);
  });

  test('counts() and listWorktrees resolve the base without writing to the repository', async () => {
    const main = extractArchive(1).at('project');
    const before = main.snapshot();
    expect(await (await openWorktree(main.path('tasks/named'))).counts()).toEqual(EXPECTED_COUNTS);
    expect((await listWorktrees(main.dir)).map(({ baseBranch }) => baseBranch).slice(0, 2)).toEqual([null, 'develop']);
    expect(main.snapshot()).toEqual(before);
    expect(await createWorktree(main.dir, 'first-task', 'main')).toMatchObject({ baseBranch: 'develop' });
  });

  test('counts() rejects with not_found if the reflog with the base has expired, until create() sets the base', async () => {
    const id = 'expired';
    const { project } = await openTestProject(extractArchive(1).at('project'));
    await expectCode((await project.task(id)).counts(), 'not_found', 'is unknown');
    await project.create(id, { base: 'develop' });
    expect(await (await project.task(id)).counts()).toEqual(EXPECTED_COUNTS);
  });

  test('the tasks of a moved repository are listed and repaired', async () => {
    const { project, ids } = await openTestProject(extractArchive(1, { asMoved: true }).at('project'), {
      worktreesDir: 'tasks',
    });
    expect(await ids()).toEqual(['expired', 'first-task', 'named', 'recovered']);
    expect(await (await project.task('first-task')).counts()).toEqual(EXPECTED_COUNTS);
  });

  test('recover() restores the commits, the index and the untracked files', async () => {
    const { project } = await openTestProject(extractArchive(1).at('project'));
    expect((await project.recoveries()).map(({ id }) => id).sort()).toEqual(['recovered', 'removed']);
    const repo = new Repo((await project.recover('removed')).path);
    expect(repo.git('status', '--porcelain', '--branch')).toBe('## task/removed\nA  staged\n?? new');
    expect(await (await project.task('removed')).counts()).toEqual(EXPECTED_COUNTS);
  });

  test('computeWorkspaceDiff reads a stored baseline', async () => {
    const root = extractArchive(1);
    root.write({ 'work/notes': '1\n2\n3\n4\n5\n6\n', 'work/ignored.log': 'x\n' });
    const patch = await computeWorkspaceDiff(root.path('baseline.git'), root.path('work'), root.read('baseline-ref'));
    expect(patch.match(/^[-+].*/gm)).toEqual(['--- a/notes', '+++ b/notes', '+6']);
  });
});
