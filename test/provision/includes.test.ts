import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { configure } from '../../src/index.js';
import { mountFileSystem, mountWithReflinks } from '../support/file-systems.js';
import { CAN_REPLACE_BUILT_INS } from '../support/host.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { runKilled } from '../support/node-process.js';
import { expectCode, openTestProject } from '../support/project.js';
import { listFiles, getSeeds } from '../support/random-edits.js';
import { generateLines, Repo, waitForClockTick } from '../support/repo.js';
import { iterateSteps, SWEEP } from '../support/sweep.js';
import {
  listBranches,
  expectClean,
  readFileStates,
  countLinkedWorktrees,
  createShellScript,
} from '../support/tasks.js';

const IGNORE_RULES = '.env*\nnode_modules/\nbuild/\n';
const openProjectWithIncludes = (rules, files, repo = Repo.create({ '.gitignore': IGNORE_RULES, 'src/a': 'a\n' })) =>
  openTestProject(repo.write({ '.worktreeinclude': rules, ...files }));
const listCopiedFiles = (repo) => repo.run(['ls-files', '--others', '-z']).split('\0').slice(0, -1);

forEachEngine(({ native }) => {
  test.for([
    ['LF', (text) => text],
    ['CRLF and a byte-order mark', (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  ])('create() copies the ignored files that .worktreeinclude matches; %s', async ([, encodeRules]) => {
    const { create } = await openProjectWithIncludes(
      encodeRules('.env*\n!.env.prod\n# note\nbuild/één/key\nuntracked\nsrc/a\n'),
      {
        '.env': 'secret\n',
        'src/.env.local': 'local\n',
        '.env.prod': 'no\n',
        'build/één/key': 'key\n',
        'build/other': 'no\n',
        untracked: 'not ignored\n',
        'src/a': 'edited\n',
      },
    );
    const { result, usedGitEngine } = await traceCalls(() => create());
    expect([listCopiedFiles(result.repo), usedGitEngine]).toEqual([
      ['.env', 'build/één/key', 'src/.env.local'],
      !native,
    ]);
    expect([result.repo.read('.env'), result.repo.read('src/a')]).toEqual(['secret\n', 'a\n']);
    expectClean(result.repo);
  });

  test('create() does not copy a file that the task would not ignore, or that the main checkout tracks', async () => {
    const main = Repo.create();
    main.git('branch', 'old');
    main.write({ '.gitignore': IGNORE_RULES }).commit().git('branch', 'ignoring');
    main.write({ '.env.example': 'tracked\n' }).git('add', '--force', '.env.example');
    const { create } = await openProjectWithIncludes('.env*\n', { '.env': 'secret\n' }, main.commit());
    expect(listCopiedFiles((await create('old', { base: 'old' })).repo)).toEqual([]);
    expect(listCopiedFiles((await create('ignoring', { base: 'ignoring' })).repo)).toEqual(['.env']);
  });

  test('copies preserve modes, mtimes and symlinks, and are not hard links', async () => {
    const { main, create } = await openProjectWithIncludes('node_modules/\n', {
      'node_modules/tool/run': createShellScript('true'),
      'node_modules/.bin/run': { link: '../tool/run' },
      'node_modules/private/key': 'key\n',
      'node_modules/large': Buffer.alloc(3_000_000, 'x'),
    });
    fs.chmodSync(main.path('node_modules/private'), 0o700);
    fs.chmodSync(main.path('node_modules/private/key'), 0o666);
    fs.utimesSync(main.path('node_modules/tool/run'), 1000, 1000);
    const expected = readFileStates(main, 'node_modules/');
    execFileSync('mkfifo', [main.path('node_modules/fifo')]);
    main.git('worktree', 'add', '--detach', 'node_modules/nested');
    const progressEvents = [];
    const { repo } = await create('one', { onProgress: (progress) => progressEvents.push(progress) });
    expect(readFileStates(repo, 'node_modules/')).toEqual(expected);
    expect(fs.statSync(repo.path('node_modules/tool/run'))).toMatchObject({ nlink: 1, mtimeMs: 1_000_000 });
    expect(progressEvents.at(-1).completed).toBe(progressEvents.at(-1).total);
    expect(progressEvents.at(-1).total).toBeGreaterThanOrEqual(2 + 4);
  });

  test('create() does not copy through a symlink in the task', async () => {
    const outside = new Repo();
    const main = Repo.create({ '.gitignore': 'key\n', conf: { link: outside.dir } });
    main.git('branch', 'linked');
    const { create } = await openProjectWithIncludes(
      'key\n',
      { 'conf/key': 'key\n' },
      main.write({ conf: null }).commit(),
    );
    await create('one', { base: 'linked' });
    expect(fs.readdirSync(outside.dir)).toEqual([]);
  });

  test('hooks in a directory that ignores itself run in the task', async () => {
    const main = Repo.create().config({ 'core.hooksPath': '.husky/_' });
    main.write({ '.husky/_/.gitignore': '*', '.husky/_/pre-commit': createShellScript('echo refused >&2; exit 1') });
    const { task, repo } = await (await openTestProject(main)).create();
    expectClean(repo);
    repo.write({ new: 'x' });
    await expectCode(task.commit('work'), 'hook_failed', 'refused');
  });

  test('recover() copies the included files again, and preserves those that the task modified', async () => {
    const { project, create } = await openProjectWithIncludes('.env*\n', {
      '.env': 'shared\n',
      '.env.local': 'shared\n',
    });
    const { task, repo } = await create();
    repo.write({ '.env.local': 'mine\n' });
    await task.remove();
    await project.recover('one');
    expect([repo.read('.env'), repo.read('.env.local')]).toEqual(['shared\n', 'mine\n']);
  });

  test('create() rejects with the path and rolls back if a copy fills the disk', async ({ skip }) => {
    const main = new Repo(mountFileSystem(skip, ['mount', '-t', 'tmpfs', '-o', 'size=8m', 'tmpfs'], 'tmpfs'));
    main.git('init');
    main.write({ '.gitignore': IGNORE_RULES }).commit();
    const files = { '.env': 'x', 'build/large': Buffer.alloc(5_000_000, 'x') };
    const { project, ids, warnings } = await openProjectWithIncludes('.env\nbuild/\n', files, main);
    await expectCode(project.create('one'), 'git_failed', 'cannot copy build/large');
    const remainingEntries = fs.readdirSync(main.path('.taskdiff/worktrees'));
    expect([await ids(), listBranches(main), countLinkedWorktrees(main), remainingEntries, warnings]).toEqual([
      [],
      ['main'],
      0,
      ['.gitignore'],
      [],
    ]);
  });
});

test('create() replaces a partial copy that a killed process left', async () => {
  const { create } = await openProjectWithIncludes('.env\n', { '.env': 'whole\n' });
  const { repo } = await create();
  fs.chmodSync(repo.write({ '.env': 'wh' }).path('.env'), 0);
  fs.writeFileSync(repo.gitPath('locked'), 'initializing\n');
  await create();
  expect(repo.read('.env')).toBe('whole\n');
});

test.runIf(CAN_REPLACE_BUILT_INS)('create() completes a create() that was killed at any step', SWEEP, async () => {
  const main = Repo.create({ '.gitignore': IGNORE_RULES, a: generateLines(3) });
  main.git('submodule', 'add', Repo.create().dir, 'sub');
  const { create, project, warnings } = await openProjectWithIncludes('.env\n', { '.env': 'secret\n' }, main.commit());
  for (const step of iterateSteps()) {
    main.write({ a: `${step}\n` }).git('commit', '-m', 'moved on', 'a');
    const wasKilled = runKilled({ step, use: 'auto', project: main.dir, name: 'create', args: ['one'] });
    const { task, repo } = await create();
    expect([repo.read('.env'), repo.read('sub/a.txt'), warnings], `step ${step}`).toEqual([
      'secret\n',
      generateLines(10),
      [],
    ]);
    expectClean(repo);
    repo.write({ '.env': null });
    expect((await task.remove()).saved).toBe(false);
    if (step % 3 === 1) await project.prepare({ count: 1 });
    else if (step % 3 === 0) await project.prepare({ count: 0 });
    if (wasKilled) continue;
    await project.prepare({ count: 0 });
    return expect(step).toBeGreaterThan(28);
  }
});

test.for(getSeeds(3))('the addon and git select the same files to copy, seed %i', async (seed) => {
  const random = new Random(seed);
  const PATTERNS = ['a', 'b/', '/c', '*.x', '!*.x', '!a', 'a/b', '**/c/a', '*', '!*/', 'b/**', '!b/c', 'a/*'];
  const generateRules = () => `${random.sampleItems(PATTERNS, 1 + random.nextIntegerBelow(4)).join('\n')}\n`;
  const generateDirectoryPath = () =>
    Array.from({ length: random.nextIntegerBelow(3) }, () => `${random.pickItem(['a', 'b', 'c'])}/`).join('');
  let copiedCount = 0;
  for (let round = 0; round < 6; round++) {
    const main = Repo.create({ '.gitignore': generateRules(), tracked: '' });
    for (let i = 0; i < 25; i++) main.write({ [generateDirectoryPath() + random.pickItem(['f', 'f.x', 'g.x'])]: 'x' });
    main.write({
      '.gitignore': main.read('.gitignore') + generateRules(),
      [`${generateDirectoryPath()}.gitignore`]: generateRules(),
    });
    const { create } = await openTestProject(main.write({ '.worktreeinclude': generateRules() }), {
      worktreesDir: new Repo().dir,
    });
    const addonFiles = listFiles((await create('addon')).repo);
    const before = configure({ engine: 'git' });
    const gitFiles = listFiles((await create('git').finally(() => configure(before))).repo);
    expect(addonFiles, `round ${round}`).toEqual(gitFiles);
    copiedCount += gitFiles.length;
  }
  expect(copiedCount).toBeGreaterThan(12);
});

describe.runIf(process.platform === 'linux' && !process.env.TASKDIFF_PORTABLE).each(['btrfs', 'xfs'])(
  'on %s',
  (type) => {
    test(
      'create() reflinks the files of the main checkout, without its uncommitted edits',
      { tags: ['slow'] },
      async ({ skip }) => {
        const main = new Repo(mountWithReflinks(skip, type));
        const generateRandomBytes = () => execFileSync('head', ['-c', '1000000', '/dev/urandom']);
        main.git('init');
        main.write({ '.gitignore': IGNORE_RULES, edited: 'committed\n' });
        for (let i = 0; i < 10; i++)
          main.write({ [`f${i}`]: generateRandomBytes(), [`build/f${i}`]: generateRandomBytes() });
        const { create } = await openProjectWithIncludes('build/\n', { edited: 'the user’s\n' }, main.commit());
        await waitForClockTick();
        const getFreeBytes = () => (execFileSync('sync', ['-f', main.dir]), fs.statfsSync(main.dir).bfree * 4096);
        const before = getFreeBytes();
        const { repo } = await create();
        expect(before - getFreeBytes()).toBeLessThan(2_000_000);
        fs.appendFileSync(main.path('f0'), 'more');
        expectClean(repo);
        expect(readFileStates(repo, 'build/')).toEqual(readFileStates(main, 'build/'));
      },
    );
  },
);
