import { expect, test } from 'vitest';
import { METHOD_TABLE } from '../../src/api/method-table.js';
import { openProject, openWorktree, worktreeShortstat } from '../../src/index.js';
import { expectCode, ONE_LINE, openTestProject } from '../support/project.js';

test('an unknown option rejects before the call changes anything', async () => {
  const { main, project, create, ids } = await openTestProject();
  const { task, repo } = await create();
  repo.write({ 'new.txt': 'new\n' });
  const heads = [main.id(), repo.id()];
  await expectCode(task.land({ dryRun: true }), 'invalid_argument', 'task.land: unknown option "dryRun"');
  await expectCode(
    task.commit('message', { paths: ['new.txt'] }),
    'invalid_argument',
    'options are verify, allowPaths, signal',
  );
  for (const name of ['dryrun', 'dry_run', 'dyrRun', 'dryRuns'])
    await expectCode(project.prune({ keep: [], [name]: true }), 'invalid_argument', 'did you mean dryRun?');
  expect([main.id(), repo.id(), await ids()]).toEqual([...heads, ['one']]);
});

test('every method rejects an unknown option, and each option of the wrong type', async () => {
  const { main, project, create } = await openTestProject();
  const { task } = await create();
  const receivers = { project, task, worktree: task };
  for (const [name, { args = {}, options = {} }] of Object.entries(METHOD_TABLE)) {
    const [kind, method] = name.split('.');
    const positionals = Object.keys(args).map(() => 'one');
    const callMethod = (values) =>
      method ? receivers[kind][method](...positionals, values) : { openProject, openWorktree }[name](main.dir, values);
    const required = { 'project.prune': { keep: ['one'] }, 'project.prepare': { count: 0 } }[name];
    await expectCode(callMethod({ toString: 1 }), 'invalid_argument', `${method ?? name}: unknown option "toString"`);
    for (const value of [null, [], 'text']) await expectCode(callMethod(value), 'invalid_argument', 'an object');
    for (const option of [...Object.keys(options), 'signal'])
      for (const value of [null, -1, [1], {}])
        await expectCode(callMethod({ ...required, [option]: value }), 'invalid_argument', `option ${option} must be`);
  }
});

test('an undefined option is ignored, from accepts a checkpoint, and the drop-in calls ignore unknown options', async () => {
  const { task, repo } = await (await openTestProject()).create();
  const checkpoint = await task.checkpoint();
  repo.write({ 'new.txt': 'new\n' });
  expect(await task.counts({ from: checkpoint, paths: undefined, unknown: undefined })).toEqual(ONE_LINE);
  expect(await worktreeShortstat(task.path, 'main', { unknown: true })).toEqual(ONE_LINE);
});
