import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { promisify } from 'node:util';
import { expect, test, vi } from 'vitest';
import { Random } from '../../bench/random.js';
import { worktreeShortstat } from '../../src/index.js';
import { countConflicts, hasConflictOfSize } from '../../src/operations/commit/conflict-markers.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { expectSameAsGit } from '../support/oracle.js';
import { createRandomEditor, getSeeds } from '../support/random-edits.js';
import { generateLines, Repo } from '../support/repo.js';
import {
  BRANCH,
  expectClean,
  expectFsckClean,
  createFlatProject,
  createShellScript,
  writeAddAllTree,
} from '../support/tasks.js';

const CONFLICT_TEXT = '<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n';

/** Creates a task and a branch `side` that have conflicting edits to the file `a`. */
async function createDivergedTask() {
  const calls = createFlatProject({ a: 'base\n' });
  const task = (await calls.create()).write({ a: 'task\n' }).commit();
  calls.main.addWorktree('side').write({ a: 'side\n' }).commit();
  return { ...calls, task };
}

test.each([
  [CONFLICT_TEXT, true],
  [CONFLICT_TEXT.replaceAll('\n', '\r\n'), true],
  [`\uFEFF${CONFLICT_TEXT}`, true],
  ['<<<<<<<\n=======\n>>>>>>>', true],
  ['<<<<<<<<\n=======\n>>>>>>>\n', false],
  ['=======\n<<<<<<<\n>>>>>>>\n', false],
  [` ${CONFLICT_TEXT}`, false],
  ['Title\n=======\n', false],
])('hasConflictOfSize for %j is %s', (text, expected) => {
  expect(hasConflictOfSize(countConflicts(Buffer.from(text)))).toBe(expected);
});

test.each(getSeeds(4))('autosaveCommit commits the tree of `git add -A` after random edits, seed %i', async (seed) => {
  const random = new Random(seed);
  const main = Repo.create({});
  createRandomEditor(main, random).fill(15);
  const { create, save, warnings } = createFlatProject(main.commit());
  const task = await create();
  const edits = createRandomEditor(task, random);
  for (let round = 0; round < 12; round++) {
    const history = [edits.step(), edits.step(), edits.step()];
    if (/attributes|config|moveDirectory|stash|reset/.test(history.join())) fs.utimesSync(task.gitPath('index'), 1, 1);
    // A stash that does not apply leaves a conflict.
    if (task.git('ls-files', '--unmerged') !== '') task.git('reset', '--hard');
    const [before, expected] = [task.id('HEAD^{tree}'), writeAddAllTree(task)];
    const trace = await traceCalls(() => save(task));
    expect({ result: trace.result, warnings, declined: trace.declined }, `${history}`).toEqual({
      result: before === expected ? 'nothing-to-do' : 'committed',
      warnings: [],
      declined: [],
    });
    expect(task.id('HEAD^{tree}'), `${history}`).toBe(expected);
    if (trace.result === 'committed') expect(task.git('write-tree')).toBe(expected);
    await expectSameAsGit(task);
  }
  expectFsckClean(task);
});

forEachImplementation(({ native }) => {
  test('autosaveCommit writes the same commit, index and reflogs as git', async () => {
    vi.stubEnv('TZ', 'Asia/Kolkata');
    const { create, main, autosaveCommit } = createFlatProject({
      a: 'a\n',
      gone: 'g\n',
      'd/x': 'x\n',
      '.gitignore': '*.log\n**/vendor/\n',
      'v/.gitignore': '!vendor\n',
    });
    main.config({ 'status.showUntrackedFiles': 'no', 'author.name': 'The Author', 'core.autocrlf': 'input' });
    const [ours, theirs] = [await create(), main.addWorktree('theirs')];
    for (const task of [ours, theirs]) {
      task.write({
        a: createShellScript('true'),
        gone: null,
        d: { link: 'a' },
        'x.log': 'l\n',
        'v/vendor/x': 'v\r\n',
        'vendor/y': 'y\n',
        marked: 'm\n',
        '日本*': '',
        ':c\nd': 'n\n',
      });
      fs.writeFileSync(Buffer.concat([Buffer.from(task.path('bad')), Buffer.of(0xff)]), 'x\n');
      task.git('add', '-N', 'marked');
    }
    const trace = await traceCalls(() => autosaveCommit(ours.dir, 'turn end'));
    expect(trace).toMatchObject({ result: 'committed', usedGitEngine: !native });
    theirs.commit('cezar autosave (turn end)');
    const readObservableState = (task) => ({
      commit: task.git('cat-file', 'commit', 'HEAD').replace(/> \d+/g, '>'),
      index: task.git('ls-files', '--stage', '-v'),
      reflogs: ['HEAD', task.git('symbolic-ref', 'HEAD')].map((ref) =>
        task.git('reflog', '-1', '--format=%gn %ge %gs', ref),
      ),
    });
    expect(readObservableState(ours)).toEqual(readObservableState(theirs));
    expectClean(ours);
    expect(await autosaveCommit(ours.dir, 'periodic')).toBe('nothing-to-do');
  });

  test('autosaveCommit commits untracked files with status.showUntrackedFiles=no', async () => {
    const { create, main, save } = createFlatProject();
    main.config({ 'status.showUntrackedFiles': 'no' });
    expect(await save((await create()).write({ new: 'x\n' }))).toBe('committed');
  });

  test('autosaveCommit works in the main checkout, on a detached HEAD and on an unborn branch', async () => {
    const { main, save } = createFlatProject();
    expect(await save(main.write({ new: 'x\n' }))).toBe('committed');
    expect(main.git('reflog', '--format=%gs').split('\n')).toEqual([
      'commit: cezar autosave (periodic)',
      'commit (initial): base',
    ]);
    main.git('checkout', '--detach');
    expect(await save(main.write({ new: 'y\n' }))).toBe('committed');
    const unborn = new Repo();
    unborn.git('init');
    expect(await save(unborn)).toBe('nothing-to-do');
    expect(await save(unborn.write({ first: 'x\n' }))).toBe('committed');
    for (const repo of [main, unborn]) expectClean(repo);
  });

  test('autosaveCommit uses the fallback identity if none is configured', async () => {
    const { create, save } = createFlatProject();
    const task = (await create()).write({ new: 'x\n' });
    vi.stubEnv('GIT_CONFIG_GLOBAL', '/dev/null');
    expect(await save(task)).toBe('committed');
    expect(task.git('log', '-1', '--format=%an %ae %cn %ce')).toBe('cezar cezar@local cezar cezar@local');
  });

  test('autosaveCommit returns nothing-to-do for a staged edit that the worktree reverts', async () => {
    const { create, save } = createFlatProject({ a: 'a\n' });
    const task = await create();
    task.write({ a: 'b\n' }).git('add', 'a');
    expect(await save(task.write({ a: 'a\n' }))).toBe('nothing-to-do');
  });

  test('autosaveCommit refuses an unresolved merge, and commits a resolved one with both parents', async () => {
    const { task, save, warnings } = await createDivergedTask();
    task.tryGit('merge', 'side');
    expect(await save(task)).toBe('refused');
    task.git('add', 'a');
    expect(await save(task)).toBe('refused');
    expect(warnings).toEqual([
      expect.stringContaining('unmerged path a'),
      expect.stringContaining('leftover conflict markers in a'),
    ]);
    expect(await save(task.write({ a: 'task\n' }))).toBe('committed');
    expect(task.id('HEAD^2')).toBe(task.id('side'));
    expectClean(task);
  });

  test('autosaveCommit checks conflict markers only in modified tracked files of up to 2,000,000 bytes', async () => {
    const { create, save } = createFlatProject({ fixture: CONFLICT_TEXT, big: '' });
    const task = (await create()).write({ untracked: CONFLICT_TEXT, big: CONFLICT_TEXT.padEnd(2_000_000) });
    expect(await save(task)).toBe('refused');
    expect(await save(task.write({ big: CONFLICT_TEXT.padEnd(2_000_001) }))).toBe('committed');
  });

  test('autosaveCommit refuses only conflict markers that HEAD lacks, and follows renames', async () => {
    const { create, save } = createFlatProject({ guide: CONFLICT_TEXT + generateLines(20) });
    const task = await create();
    expect(await save(task.write({ guide: `${CONFLICT_TEXT}${generateLines(21)}` }))).toBe('committed');
    task.git('mv', 'guide', 'manual');
    expect(await save(task)).toBe('committed');
    for (const text of [CONFLICT_TEXT + CONFLICT_TEXT, CONFLICT_TEXT.replace('ours', 'HEAD')])
      expect(await save(task.write({ manual: text + generateLines(21) }))).toBe('refused');
  });

  test('autosaveCommit reports changes in a submodule, initialized or not, and commits the other files', async () => {
    const { create, main, save, warnings } = createFlatProject();
    main.git('submodule', 'add', Repo.create().dir, 'sub');
    main.commit();
    const task = (await create()).write({ 'sub/fix.c': 'x\n' });
    expect(await save(task)).toBe('failed');
    task.write({ 'sub/fix.c': null }).git('submodule', 'update', '--init');
    expect(await save(task)).toBe('nothing-to-do');
    expect(await save(task.write({ 'sub/a.txt': 'edited\n' }))).toBe('failed');
    task.at('sub').git('checkout', '.');
    expect(await save(task.write({ 'sub/new': 'x\n', rest: 'y\n' }))).toBe('failed');
    expect(task.git('show', 'HEAD:rest')).toBe('y');
    expect(warnings).toEqual([0, 1, 2].map(() => expect.stringContaining("submodule 'sub'")));
  });

  test('autosaveCommit applies a deleted .gitattributes as `git add -A` does', async () => {
    const { create, save } = createFlatProject({ '.gitattributes': '* text\n', '+early': 'a\n', late: 'a\n' });
    const task = (await create()).write({ '.gitattributes': null, '+early': 'b\r\n', late: 'b\r\n', new: 'c\r\n' });
    const expected = writeAddAllTree(task);
    expect([await save(task), task.id('HEAD^{tree}')]).toEqual(['committed', expected]);
  });

  test('autosaveCommit does not share COMMIT_EDITMSG with a concurrent `git commit`', async () => {
    const { create, main, save } = createFlatProject();
    const task = (await create()).write({ new: 'x\n' });
    // The hook simulates the first step of an agent's `git commit`.
    main.write({
      '.git/hooks/prepare-commit-msg': createShellScript(`echo agent > '${task.gitPath('COMMIT_EDITMSG')}'`),
    });
    expect([await save(task), task.git('log', '-1', '--format=%s')]).toEqual([
      'committed',
      'cezar autosave (periodic)',
    ]);
    expect(fs.readFileSync(task.gitPath('COMMIT_EDITMSG'), 'utf8')).toBe('agent\n');
  });

  test('autosaveCommit applies the autostash of the merge that it concludes', async () => {
    const { task, save } = await createDivergedTask();
    task.write({ b: 'b\n' }).commit().write({ b: 'stashed\n' }).tryGit('merge', '--autostash', 'side');
    task.write({ a: 'both\n' }).git('add', 'a');
    expect([await save(task), task.read('b'), task.git('stash', 'list')]).toEqual(['committed', 'stashed\n', '']);
    expect(fs.readdirSync(task.gitPath('')).filter((name) => name.includes('MERGE_'))).toEqual([]);
  });

  test.each([
    ['rebase', 'side'],
    ['rebase', '--apply', 'side'],
    ['cherry-pick', 'side'],
    ['revert', '--no-commit', 'HEAD'],
    ['bisect', 'start'],
  ])('autosaveCommit refuses during git %s %s', async (...command) => {
    const { task, save, warnings } = await createDivergedTask();
    task.tryGit(...command);
    task.write({ a: 'resolved\n' }).git('add', 'a');
    const head = task.id();
    expect(await save(task)).toBe('refused');
    expect(warnings).toEqual([expect.stringContaining(`a ${command[0]}`)]);
    expect(task.id()).toBe(head);
  });

  test('autosaveCommit fails in a directory without .git, and does not modify the main checkout', async () => {
    const { create, main, save, warnings, autosaveCommit } = createFlatProject({ 'd/a': 'a\n' });
    const task = (await create()).write({ '.git': null, new: 'x\n' });
    const before = main.write({ 'd/a': 'main’s edit\n' }).snapshot();
    for (const repo of [task, main.at('d'), main.at('missing')]) expect(await save(repo)).toBe('failed');
    expect(await autosaveCommit(undefined, 'periodic')).toBe('failed');
    expect(warnings).toHaveLength(4);
    expect(main.snapshot()).toEqual(before);
  });

  test('autosaveCommit reports a path that git cannot add, and commits the other files', async () => {
    const { create, save, warnings } = createFlatProject();
    const task = (await create()).write({ 'sub/x': 'x\n', z: 'z\n' });
    task.git('init', 'sub');
    expect(await save(task)).toBe('failed');
    expect(task.git('show', 'HEAD:z')).toBe('z');
    expect(await save(task)).toBe('failed');
    expect(warnings).toEqual([expect.stringContaining("'sub"), expect.stringContaining("'sub")]);
  });

  test('autosaveCommit commits the output of a clean filter, and nothing if the filter fails', async () => {
    const { create, main, save, warnings } = createFlatProject({
      '.gitattributes': '*.secret filter=f\n',
      'a.secret': 'a\n',
      'b.secret': 'b\n',
    });
    main.config({ 'filter.f.clean': 'tr A-Z a-z', 'filter.f.smudge': 'tr a-z A-Z', 'filter.f.required': true });
    const task = (await create()).write({ 'a.secret': 'EDITED\n', 'b.secret': 'B\n' });
    expect(await worktreeShortstat(task.dir, 'main')).toEqual({ adds: 1, dels: 1, files: 1 });
    expect(await save(task)).toBe('committed');
    expect(task.git('show', 'HEAD:a.secret')).toBe('edited');
    const head = task.id();
    main.config({ 'filter.f.clean': 'false' });
    expect(await save(task.write({ 'a.secret': 'AGAIN\n', other: 'x\n' }))).toBe('failed');
    expect(warnings.join()).toContain('filter');
    expect(task.id()).toBe(head);
  });

  test('autosaveCommit runs the hooks of `git commit --no-verify`, and uses git only for the commit', async () => {
    const { create, main, save } = createFlatProject();
    const task = (await create()).write({ new: 'x\n' });
    const createLoggingHook = (name) => createShellScript(`echo ${name} >> '${main.path('seen')}'`);
    main.write({
      '.git/hooks/pre-commit': createShellScript('exit 1'),
      '.git/hooks/commit-msg': createShellScript('exit 1'),
      '.git/hooks/prepare-commit-msg': createShellScript('echo prepared > "$1"'),
      '.git/hooks/post-commit': createLoggingHook('post'),
      '.git/hooks/reference-transaction': createLoggingHook('ref'),
    });
    expect(await traceCalls(() => save(task))).toMatchObject({ result: 'committed', usedGitEngine: !native });
    expect(task.git('log', '-1', '--format=%s')).toBe('prepared');
    expect(main.read('seen')).toMatch(/^(ref\n)+post\n$/);
  });

  test('autosaveCommit signs the commit, and fails if the signing program exceeds commitTimeout', async () => {
    const { create, main, save, warnings } = createFlatProject(undefined, { commitTimeout: 1500 });
    const task = (await create()).write({ new: 'x\n' });
    main
      .write({
        '.git/signer': createShellScript('cat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo SIGNATURE'),
      })
      .config({ 'commit.gpgSign': true, 'gpg.program': main.path('.git/signer') });
    expect(await save(task)).toBe('committed');
    expect(task.git('cat-file', 'commit', 'HEAD')).toContain('gpgsig SIGNATURE');
    main.write({ '.git/signer': createShellScript('exec sleep 600') });
    expect(await save(task.write({ new: 'y\n' }))).toBe('failed');
    expect(warnings.join()).toContain('did not finish within 1500 ms');
    main.config({ 'commit.gpgSign': false });
    expect(await save(task)).toBe('committed');
  });

  test.each(['index', 'HEAD', `refs/heads/${BRANCH}`])(
    'autosaveCommit waits for a foreign lock on %s, and reports its path after the timeout',
    async (name) => {
      const { create, save, warnings } = createFlatProject();
      const task = (await create()).write({ new: 'x\n' });
      const lock = `${task.gitPath(name)}.lock`;
      fs.writeFileSync(lock, '');
      expect(await save(task)).toBe('failed');
      expect(warnings.join()).toContain(lock);
      setTimeout(() => fs.rmSync(lock), 100);
      expect(await save(task)).toBe('committed');
    },
  );

  test('autosaveCommit loses no commit of a concurrent `git commit`', async () => {
    const { create, save } = createFlatProject();
    const task = await create();
    const agentScript =
      'for i in $(seq 25); do echo $i > f$i; git add f$i && git commit -q --allow-empty -m "agent $i" && echo "agent $i"; done 2>/dev/null; true';
    let isAgentRunning = true;
    const agent = promisify(execFile)('sh', ['-c', agentScript], { cwd: task.dir }).finally(
      () => (isAgentRunning = false),
    );
    for (let i = 0; isAgentRunning; i++)
      await Promise.all([
        save(task.write({ ours: generateLines(i) })),
        save(task),
        new Promise((resolve) => setTimeout(resolve, 15)),
      ]);
    const committed = (await agent).stdout.split('\n').filter(Boolean);
    await save(task);
    expect(task.git('log', '--format=%s').split('\n')).toEqual(expect.arrayContaining(committed));
    expect(task.git('ls-tree', '--name-only', 'HEAD').match(/^f/gm)).toHaveLength(25);
    expectClean(task);
  });
});
