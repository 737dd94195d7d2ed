// Protected paths, conflict markers and submodules, in combination with restores, stacked tasks and updates.
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { replaceOptionsWithFlags } from '../../src/cli/command.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';

const CONFLICT = '<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n';

const generateFiles = (content) =>
  Object.fromEntries(Array.from({ length: 40 }, (_, i) => [`f${i}`, `${i}\n${content}`]));

const openProjectWithSecret = (files = {}) =>
  openTestProject(
    Repo.create({ '.gitignore': '.env\n', '.worktreeinclude': '.env\n', ...files }).write({ '.env': 'secret\n' }),
  );

forEachEngine(() => {
  test('a second restore keeps an ignored file whose rule the first restore reverted', async () => {
    const { task, repo } = await (await openTestProject()).create();
    const checkpoint = await task.checkpoint();
    repo.write({ '.gitignore': 'key\n', key: 'secret\n' });
    await task.restore(checkpoint);
    repo.write({ other: 'other\n' });
    expect((await task.restore(checkpoint)).changed).toEqual(['other']);
    expect(String(repo.read('key'))).toBe('secret\n');
  });

  test('a restore deletes a protected path that has been committed since the checkpoint', async () => {
    const { task, repo } = await (await openTestProject()).create();
    const checkpoint = await task.checkpoint();
    repo.write({ '.gitignore': 'key\n', key: 'public\n' });
    await task.restore(checkpoint);
    await task.commit('add the key', { allowPaths: ['key'] });
    expect((await task.restore(checkpoint)).changed).toEqual(['key']);
  });

  test('land rejects a copied file that a removed parent task committed', async () => {
    const { main, project, create } = await openProjectWithSecret();
    const parent = await create('parent');
    parent.repo.write({ '.gitignore': '' }).commit();
    await create('child', { base: parent.task.branch });
    await parent.task.remove();
    expect((await expectCode((await project.task('child')).land(), 'dirty')).paths).toEqual(['.env']);
    expect(main.git('ls-files', '.env')).toBe('');
  });

  test('a submodule that an update adds is no more readable than its source', async () => {
    const { main, create } = await openTestProject();
    const { task, repo } = await create();
    main.git('submodule', 'add', Repo.create().dir, 'lib');
    fs.chmodSync(main.commit().path('.git/modules/lib'), 0o700);
    await task.update();
    expect(fs.statSync(repo.at('lib').git('rev-parse', '--absolute-git-dir')).mode & 0o777).toBe(0o700);
    expect(repo.git('status', '--porcelain')).toBe('');
  });
});

async function traceCommit({ create }, files) {
  const { task, repo } = await create();
  repo.write(files);
  return traceCalls(() => task.commit('work'));
}

test('protected paths add no scan to a commit', async () => {
  const files = generateFiles('');
  const plain = await traceCommit(await openTestProject(Repo.create(files)), { f0: 'edited\n' });
  const withSecret = await traceCommit(await openProjectWithSecret(files), { f0: 'edited\n' });
  expect(withSecret.filesStatted).toBeLessThan(plain.filesStatted + 40);
});

test('conflict markers in HEAD add no per-file scan or process to a commit', async () => {
  const context = await openTestProject(Repo.create(generateFiles(CONFLICT)));
  const { result, filesStatted, processesStarted } = await traceCommit(context, generateFiles(`${CONFLICT}edited\n`));
  expect(result).not.toBeNull();
  expect(filesStatted).toBeLessThan(3 * 40);
  expect(processesStarted).toBeLessThan(10);
});

test('replaceOptionsWithFlags replaces option names with CLI flags, and leaves paths unchanged', () => {
  expect(
    replaceOptionsWithFlags('pass head: true, verify: false or expectedVersion; the base: src/allowPaths.ts'),
  ).toBe('pass --head, --no-verify or --expected-version; the base: src/allowPaths.ts');
});
