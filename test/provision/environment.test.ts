import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { createWorktree } from '../../src/index.js';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { createShellScript, expectClean } from '../support/tasks.js';

const SLOW = { tags: ['slow'] };
const createRepository = (files = {}) =>
  Repo.create({ '.gitignore': '.env*\nlinks/\n.venv/\nnode_modules\ntools/\n', 'src/a': 'a\n', ...files });

forEachEngine(() => {
  test('a copied symlink into the main checkout leads into the task, and any other keeps its target', async () => {
    const main = createRepository();
    const outside = new Repo().write({ 'shared.env': 'shared\n', alias: { link: main.dir } });
    const [mainName, outsideName] = [main, outside].map(({ dir }) => dir.split('/').at(-1));
    const task = main.getTasksDirectory().at('one');
    const targets = {
      absolute: [main.path('src/a'), task.path('src/a')],
      root: [main.dir, task.dir],
      aliased: [outside.path('alias/src/a'), task.path('src/a')],
      reentering: [`../../${mainName}/src`, task.path('src')],
      leaving: [`../../${outsideName}/shared.env`, outside.path('shared.env')],
      relative: ['../src/a'],
      external: [outside.path('shared.env')],
      prefixed: [`${main.dir}-other/a`],
      hooks: [main.path('.git/hooks')],
    };
    for (const [name, [link]] of Object.entries(targets)) main.write({ [`links/${name}`]: { link } });
    await (await openTestProject(main.write({ '.worktreeinclude': 'links/\n' }))).create();
    for (const [name, [original, expected = original]] of Object.entries(targets))
      expect([name, ...[main, task].map((repo) => fs.readlinkSync(repo.path(`links/${name}`)))]).toEqual([
        name,
        original,
        expected,
      ]);
  });

  test.for(['tasks', 'my tasks'])('a copied Python environment in %j runs the task’s code', SLOW, async (name) => {
    const main = createRepository({ 'src/app.py': 'NAME = "main"\n', 'lib/helper.py': 'NAME = "main"\n' });
    execFileSync('python3', ['-m', 'venv', '--without-pip', main.path('.venv')]);
    const [site] = fs.globSync('.venv/lib/*/site-packages', { cwd: main.dir });
    const binary = `\0${main.dir}/x`;
    main.write({
      '.worktreeinclude': '.venv/\nnode_modules/\n',
      [`${site}/app.pth`]: `${main.path('src')}\nimport __editable___helper_finder\n`,
      [`${site}/__editable___helper_finder.py`]: `import sys\nsys.path.append('${main.path('lib')}')\n`,
      [`${site}/app-1.dist-info/direct_url.json`]: JSON.stringify({ url: `file://${main.dir}` }),
      '.venv/bin/app': {
        executable: `#!${main.path('.venv/bin/python')}\nimport app, helper, sys\nprint(app.NAME, helper.NAME, sys.prefix)\n`,
      },
      '.venv/bin/binary': binary,
      'node_modules/.bin/shim': `NODE_PATH="${main.path('node_modules')}:${main.dir}-other"\n`,
    });
    const runApp = (repo) => execFileSync(repo.path('.venv/bin/app'), { encoding: 'utf8' }).trim();
    expect(runApp(main)).toBe(`main main ${main.path('.venv')}`);
    const { repo } = await (await openTestProject(main, { worktreesDir: new Repo().path(name) })).create();
    repo.write({ 'src/app.py': 'NAME = "task"\n', 'lib/helper.py': 'NAME = "task"\n' });
    expect([runApp(repo), runApp(main)]).toEqual([
      `task task ${repo.path('.venv')}`,
      `main main ${main.path('.venv')}`,
    ]);
    expect(repo.read('.venv/bin/activate')).not.toContain(main.dir);
    expect(JSON.parse(repo.read(`${site}/app-1.dist-info/direct_url.json`)).url).toBe(encodeURI(`file://${repo.dir}`));
    expect([repo.read('.venv/bin/binary'), repo.read('node_modules/.bin/shim')]).toEqual([
      binary,
      `NODE_PATH="${repo.path('node_modules')}:${main.dir}-other"\n`,
    ]);
  });

  test.for(['.', 'main'])('a bare layout, opened at %s, copies from the base’s worktree', SLOW, async (start) => {
    const origin = createRepository({ '.worktreeinclude': '.env\n' });
    origin.git('submodule', 'add', Repo.create().dir, 'lib');
    const layout = new Repo().write({ '.git': 'gitdir: ./.bare\n' });
    origin.commit().git('clone', '--bare', '.', layout.path('.bare'));
    for (const args of [
      ['main', 'main'],
      ['-b', 'release', 'release'],
    ]) {
      layout.git('worktree', 'add', ...args);
      const name = args.at(-1);
      layout.at(name).write({ '.env': name }).git('submodule', 'update', '--init');
    }
    const { create } = await openTestProject(layout.at(start));
    for (const [id, base, expected] of [
      ['one', 'main', 'main'],
      ['two', 'release', 'release'],
      ['three', origin.id(), 'main'],
    ]) {
      const { repo } = await create(id, { base });
      expect([repo.dir, repo.read('.env'), repo.has('lib/a.txt')]).toEqual([
        layout.getTasksDirectory().path(id),
        expected,
        true,
      ]);
      expectClean(repo);
    }
  });

  test.for([false, true])('spares work after `sparse-checkout disable`; worktreeConfig %s', SLOW, async (isEnabled) => {
    const main = createRepository();
    main.git('sparse-checkout', 'disable');
    if (!isEnabled) main.git('config', '--unset-all', 'extensions.worktreeConfig');
    const { project, create } = await openTestProject(main);
    await project.prepare({ count: 1 });
    const { ino } = fs.statSync(fs.globSync(main.getTasksDirectory().path('.taskdiff-spare-*/files/src/a'))[0]);
    expect([main.has('.git/config.worktree'), fs.statSync((await create()).repo.path('src/a')).ino]).toEqual([
      true,
      ino,
    ]);
    await project.prepare({ count: 0 });
    main.config({ 'extensions.worktreeConfig': true }).git('config', '--worktree', 'core.autocrlf', 'true');
    await expectCode(project.prepare({ count: 1 }), 'invalid_argument', 'config.worktree');
  });

  test('tasks, spares and recoveries get the keys of git-crypt', SLOW, async () => {
    // Like git-crypt, it reads its key from the git directory of the current worktree.
    const filter = new Repo().write({
      run: createShellScript('test -s "$(git rev-parse --git-dir)/git-crypt/keys/default" && exec tr a-zA-Z A-Za-z'),
    });
    const main = createRepository().write({ '.git/git-crypt/keys/default': 'key' });
    fs.chmodSync(main.path('.git/git-crypt/keys/default'), 0o600);
    for (const name of ['clean', 'smudge']) main.config({ [`filter.git-crypt.${name}`]: filter.path('run') });
    main.config({ 'filter.git-crypt.required': true });
    main.write({ '.gitattributes': 'secret filter=git-crypt\n', secret: 'plain\n' }).commit();
    const { project, create } = await openTestProject(main);
    const { task, repo } = await create();
    expect([repo.read('secret'), fs.statSync(repo.gitPath('git-crypt/keys/default')).mode & 0o777]).toEqual([
      'plain\n',
      0o600,
    ]);
    repo.write({ secret: 'edited\n' });
    await task.remove();
    await (await project.recover('one')).land({ message: 'edit' });
    await project.prepare({ count: 1 });
    const others = [(await create('two')).repo, new Repo((await createWorktree(main.dir, 'flat', 'main')).path)];
    await project.prepare({ count: 0 });
    expect([main.git('show', 'main:secret'), ...others.map((each) => each.read('secret'))]).toEqual([
      'EDITED',
      'edited\n',
      'edited\n',
    ]);
  });

  test('create() warns of each .worktreeinclude pattern that copies nothing, with the cause', async () => {
    const main = createRepository().write({ '.env': '', 'src/.env.local': '', untracked: '', 'tools/a/key': '' });
    main
      .write({ node_modules: { link: 'src' } })
      .at('tools/a')
      .git('init');
    main.git('worktree', 'add', '--detach', 'tools/worktree');
    const { create, warnings } = await openTestProject(main);
    const cases = [
      ['./.env', 'write /.env'],
      [main.path('.env'), 'write /.env'],
      ['../shared.env', 'outside the repository'],
      ['src\\.env.local', 'write src/.env.local'],
      ['untracked', 'git does not ignore untracked'],
      ['node_modules/', 'remove the trailing slash'],
      ['node_modules/a', 'node_modules is a symlink'],
      ['tools/a/key', 'tools/a is a nested repository'],
    ];
    const rounds = [
      [cases.map(([pattern]) => pattern).join('\n'), cases.map(([, cause]) => cause)],
      ['tools/*\n', ['tools/a is a nested repository']],
      [Buffer.from('\uFEFF.env\r\n', 'utf16le'), ['UTF-16']],
      ['# ./comment\n.env\n/src/.env.local \nsrc/a\nabsent\n*.absent\n', []],
    ];
    for (const [index, [rules, causes]] of rounds.entries()) {
      main.write({ '.worktreeinclude': rules });
      await create(`task${index}`);
      expect(warnings.splice(0)).toMatchObject(
        causes.map((cause) => ({ code: 'include_skipped', message: expect.stringContaining(cause) })),
      );
    }
  });
});
