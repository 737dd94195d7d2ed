import * as fs from 'node:fs';

import { expect, test, vi } from 'vitest';
import { branchFor, createTaskWorktrees, worktreePathFor, WORKTREES_DIR, worktreeShortstat } from '../../src/index.js';
import { HAS_NODEGIT, USES_LINUX_CALLS } from '../support/host.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { runNode } from '../support/node-process.js';
import { generateLines, Repo, makeTemporaryDirectory } from '../support/repo.js';
import {
  BRANCH,
  listBranches,
  expectClean,
  readFileStates,
  ID,
  createFlatProject,
  countLinkedWorktrees,
  createShellScript,
} from '../support/tasks.js';

const MIXED_FILES = {
  '.gitattributes': '*.bat eol=crlf\n*.auto text=auto eol=crlf\n',
  'd/.gitattributes': 'plain.bat -text\n',
  'run.sh': createShellScript('true'),
  'a.bat': 'one\ntwo\n',
  'd/plain.bat': 'one\n',
  'text.auto': 'one\n',
  'binary.auto': '\0\n',
  empty: '',
  link: { link: 'd' },
  'd/e/日本 語*': generateLines(3),
};

function expectRolledBack(main, task) {
  expect(task.has()).toBe(false);
  expect(listBranches(main)).toEqual(['main']);
  expect(countLinkedWorktrees(main)).toBe(0);
}

test('the default directory and branch names apply, and createTaskWorktrees rejects invalid options', () => {
  expect(WORKTREES_DIR).toBe('.ai/cezar/worktrees');
  expect(branchFor('0123456789')).toBe('cez/01234567');
  expect(worktreePathFor('/repo', '0123456789')).toBe('/repo/.ai/cezar/worktrees/0123456789');
  for (const options of [
    { worktreesDir: '.' },
    { worktreesDir: '../..' },
    { worktreesDir: '/tmp' },
    { branchFor: 'x' },
    { typo: 1 },
  ])
    expect(() => createTaskWorktrees(options)).toThrow(TypeError);
});

test.runIf(HAS_NODEGIT)('a task’s lifecycle starts no git process, and its first diff reads no file', async () => {
  const { create, save, remove, recoveries, worktreeSizeBytes, warnings } = createFlatProject({
    a: 'a\n',
    'd/b': 'b\n',
    '.git/info/exclude': null,
  });
  vi.stubEnv('PATH', makeTemporaryDirectory());
  const trace = await traceCalls(async () => {
    const task = await create();
    expect(await traceCalls(() => worktreeShortstat(task.dir, 'main'))).toMatchObject({
      result: { files: 0 },
      filesRead: 0,
    });
    expect(await save(task.write({ a: 'edited\n' }))).toBe('committed');
    expect(await worktreeSizeBytes(task.dir)).toBeGreaterThan(0);
    await remove(task.write({ new: 'x\n' }));
    expect(await recoveries()).toHaveLength(1);
  });
  expect({ warnings, declined: trace.declined, processes: trace.processesStarted }).toEqual({
    warnings: [],
    declined: [],
    processes: 0,
  });
});

forEachImplementation(({ native }) => {
  test.each([{}, { 'core.autocrlf': true }, { 'core.symlinks': false }, { 'index.version': 4 }])(
    'createWorktree matches `git worktree add` with %j',
    async (config) => {
      const { main, createWorktree } = createFlatProject(MIXED_FILES);
      main.git('update-index', '--add', '--cacheinfo', `160000,${main.id()},sub`);
      main.git('commit', '-m', 'a submodule');
      main.config(config).write({ 'run.sh': 'the main checkout has an edit\n' });
      const trace = await traceCalls(() => createWorktree(main.dir, ID, 'main'));
      expect(trace.result).toEqual({ path: main.path(`${WORKTREES_DIR}/${ID}`), branch: BRANCH, baseBranch: 'main' });
      expect(trace.usedGitEngine).toBe(!native);

      const [ours, theirs] = [new Repo(trace.result.path), main.addWorktree('theirs')];
      const readObservableState = (task) => ({
        files: readFileStates(task),
        index: task.git('ls-files', '--stage', '-v'),
        indexVersion: fs.readFileSync(task.gitPath('index')).readUInt32BE(4),
        reflog: task.git('reflog', '--format=%H %gn %gs'),
        original: task.id('ORIG_HEAD'),
        gitDir: fs
          .readdirSync(task.gitPath(''))
          .sort()
          .filter((name) => name !== 'refs'),
      });
      expect(readObservableState(ours)).toEqual(readObservableState(theirs));
      expectClean(ours);
      expect(main.git('status', '--porcelain', '.ai')).toBe('');
      main.git('worktree', 'remove', ours.dir);
      expect(ours.has()).toBe(false);
    },
  );

  test('createWorktree uses the base verbatim, resolves HEAD to a commit id, and sets no upstream', async () => {
    const origin = Repo.create();
    const { main, createWorktree, at } = createFlatProject(origin.clone());
    origin.commit('newer');
    main.git('fetch');
    for (const [id, base, baseBranch] of [
      ['a', 'main', 'main'],
      ['b', 'origin/main', 'origin/main'],
      ['c', '', main.id()],
      ['d', 'HEAD', main.id()],
    ]) {
      expect(await createWorktree(main.dir, id, base)).toMatchObject({ baseBranch });
      expect(at(id).id()).toBe(main.id(baseBranch));
    }
    expect(main.tryGit('config', '--get-regexp', '^branch.cez')).toBe('');
  });

  test('createWorktree rejects invalid arguments and creates nothing', async () => {
    const { main, create, at } = createFlatProject();
    for (const id of [
      '',
      '.',
      '..',
      '../x',
      'a/b',
      'a b',
      'x.lock',
      'a\\b',
      'a\0',
      'abcdefg.h',
      'x'.repeat(300),
      7,
      null,
    ])
      await expect(create(id), String(id)).rejects.toThrow('invalid task id');
    await expect(create(ID, 'nope')).rejects.toThrow('unknown base ref: nope');
    await expect(create(ID, '--detach')).rejects.toThrow('option-like');
    await expect(create(ID, 'main', { signal: AbortSignal.abort() })).rejects.toThrow('aborted');
    await expect(createFlatProject(new Repo()).create()).rejects.toThrow('not a git repository');
    expectRolledBack(main, at());
  });

  test('createWorktree returns an existing worktree unchanged', async () => {
    const { create } = createFlatProject();
    const task = (await create()).write({ 'a.txt': null, new: 'x\n' });
    const before = task.snapshot();
    expect((await create(ID, 'a base that is gone')).dir).toBe(task.dir);
    expect(task.snapshot()).toEqual(before);
  });

  test('createWorktree rejects a path whose worktree is on another branch or detached', async () => {
    const { create } = createFlatProject();
    const task = await create();
    task.git('checkout', '-b', 'other');
    await expect(create()).rejects.toThrow(
      `managed worktree path is registered to refs/heads/other, expected refs/heads/${BRANCH}`,
    );
    task.git('checkout', '--detach');
    await expect(create()).rejects.toThrow(
      `managed worktree path is registered to a detached HEAD, expected refs/heads/${BRANCH}`,
    );
  });

  test('createWorktree checks out a deleted directory again, and saves its index in a recovery', async () => {
    const { create, main, recoveries } = createFlatProject();
    const task = (await create()).write({ new: 'x\n' }).commit();
    fs.rmSync(task.dir, { recursive: true });
    expect((await create()).read('new')).toBe('x\n');
    expect(await recoveries()).toEqual([]);
    task.write({ staged: 'only here\n' }).git('add', 'staged');
    fs.rmSync(task.dir, { recursive: true });
    expectClean(await create());
    expect(countLinkedWorktrees(main)).toBe(1);
    expect(main.snapshotGit('show', `${(await recoveries())[0].ref}:staged`)).toBe('only here');
  });

  test('createWorktree repairs a missing .git file and modifies no other file', async () => {
    const { create } = createFlatProject();
    const task = (await create()).write({ 'a.txt': 'edited\n', '.git': null });
    expect((await create()).git('status', '--porcelain')).toBe(' M a.txt');
    expect(task.git('branch', '--show-current')).toBe(BRANCH);
  });

  test.each(['moved', 'copied'])(
    'createWorktree repairs a repository that was %s, and does not modify the original',
    async (relocation) => {
      const old = createFlatProject();
      (await old.create()).write({ 'a.txt': 'edited\n' });
      const copy = new Repo(`${old.main.dir}-new`);
      fs.cpSync(old.main.dir, copy.dir, { recursive: true });
      if (relocation === 'moved') old.main.write({ '.git': null, '.ai': null });
      const before = old.main.snapshot();
      const task = await createFlatProject(copy).create();
      expect(task.git('status', '--porcelain')).toBe(' M a.txt');
      expect(task.gitPath('objects')).toBe(copy.path('.git/objects'));
      expect(copy.git('worktree', 'list')).toContain(task.dir);
      expect(old.main.snapshot()).toEqual(before);
    },
  );

  test('createWorktree rejects an occupied path and does not modify it', async () => {
    const { create, at, main } = createFlatProject();
    at('files').write({ precious: 'x\n' });
    main.git('init', at('repo').dir);
    Repo.create().git('worktree', 'add', at('theirs').dir);
    fs.symlinkSync(makeTemporaryDirectory(), at('link').dir);
    const before = at('').snapshot();
    for (const id of ['files', 'repo', 'theirs', 'link'])
      await expect(create(id)).rejects.toThrow(
        `managed worktree path already exists and could not be repaired: ${at(id).dir}; move it away`,
      );
    expect(at('').snapshot()).toEqual(before);
    expect(listBranches(main)).toEqual(['main']);
  });

  test('createWorktree reuses a moved worktree of the task, and rejects any other checkout of its branch', async () => {
    const { create, main } = createFlatProject();
    const otherDirectory = new Repo();
    main.git('worktree', 'add', '-b', BRANCH, otherDirectory.path(ID));
    expect((await create()).dir).toBe(otherDirectory.path(ID));
    main.git('worktree', 'move', otherDirectory.path(ID), otherDirectory.path('other'));
    await expect(create()).rejects.toThrow(
      `task branch ${BRANCH} is already checked out at ${otherDirectory.path('other')}`,
    );
    main.git('worktree', 'remove', otherDirectory.path('other'));
    main.git('checkout', BRANCH);
    await expect(create()).rejects.toThrow(`is already checked out at ${main.dir}`);
  });

  test('createWorktree rejects a branch that belongs to another id with the same prefix', async () => {
    const { create, main, removeWorktree } = createFlatProject();
    await removeWorktree(main.dir, (await create()).dir);
    await expect(create('run-0001-other')).rejects.toThrow(`was created for another task, ${ID}`);
    expectClean(await create());
  });

  test('createWorktree runs post-checkout as git does, with a relative core.hooksPath', async () => {
    const { create, main } = createFlatProject();
    main
      .config({ 'core.hooksPath': '.husky/_' })
      .write({ '.husky/_/post-checkout': createShellScript(`echo "$@" "$GIT_DIR" $(ls) > '${main.path('seen')}'`) });
    main.addWorktree();
    const gitHookOutput = main.read('seen');
    main.write({ seen: null });
    const trace = await traceCalls(create);
    expect(main.read('seen')).toBe(gitHookOutput);
    expect(trace.usedGitEngine).toBe(!native);
  });

  test('createWorktree warns and keeps the worktree if post-checkout fails', async () => {
    const { create, main, warnings } = createFlatProject();
    main.write({ '.git/hooks/post-checkout': createShellScript('echo no thanks >&2; exit 3') });
    expectClean(await create());
    expect(warnings).toEqual([expect.stringContaining('no thanks')]);
    expect(main.git('worktree', 'list')).not.toContain('locked');
  });

  test('a hook has git’s exec path in PATH, and createWorktree does not wait for its background jobs', async () => {
    const { create, main, warnings } = createFlatProject();
    const [resumePath, donePath] = [main.path('.git/go'), main.path('.git/done')];
    const job = `until [ -e '${resumePath}' ]; do sleep 0.05; done; echo still here && touch '${donePath}'`;
    main.write({ '.git/hooks/post-checkout': createShellScript(`. git-sh-setup\n(${job}) &`) });
    await create().finally(() => fs.writeFileSync(resumePath, ''));
    expect(warnings).toEqual([]);
    await vi.waitFor(() => expect(fs.existsSync(donePath)).toBe(true), 10_000);
  });

  test('a rejection of onProgress or onSaved emits a warning', async () => {
    const { create, remove, warnings } = createFlatProject();
    const rejectWithError = () => Promise.reject(new Error('not now'));
    await remove((await create(ID, 'main', { onProgress: rejectWithError })).write({ new: 'x\n' }), {
      onSaved: rejectWithError,
    });
    expect(new Set(warnings)).toEqual(
      new Set(['onProgress', 'onSaved'].map((name) => `taskdiff: ${name} failed: not now`)),
    );
  });

  test('createWorktree matches git if .gitattributes starts with a byte-order mark', async () => {
    const { create, main } = createFlatProject({
      '.gitattributes': '\uFEFF*.a eol=crlf\n*.b eol=crlf\n',
      'x.a': 'a\n',
      'x.b': 'b\n',
    });
    expect(readFileStates(await create())).toEqual(readFileStates(main.addWorktree()));
  });

  test('createWorktree rejects with the name of a required filter’s missing program', async () => {
    const { create, main } = createFlatProject({ '.gitattributes': 'a filter=f\n', a: 'a\n' });
    main.config({ 'filter.f.process': 'no-such-program filter-process', 'filter.f.required': true });
    await expect(create()).rejects.toThrow(/no-such-program: .*not found/);
  });

  test('createWorktree runs a smudge filter, and rolls back if it fails', async () => {
    const { create, main, at } = createFlatProject({ '.gitattributes': '*.secret filter=f\n', 'a.secret': 'text\n' });
    main.config({ 'filter.f.smudge': 'false', 'filter.f.clean': 'tr A-Z a-z', 'filter.f.required': true });
    await expect(create()).rejects.toThrow('smudge filter f failed');
    expectRolledBack(main, at());
    main.config({ 'filter.f.smudge': 'tr a-z A-Z' });
    expect((await create()).read('a.secret')).toBe('TEXT\n');
  });

  test('createWorktree inherits a sparse checkout, and autosaveCommit preserves the excluded paths', async () => {
    const { create, main, save } = createFlatProject({ 'a/x': 'x\n', 'b/y': 'y\n' });
    main.git('sparse-checkout', 'set', 'a');
    const task = await create();
    expect(readFileStates(task)).toEqual(readFileStates(main.addWorktree()));
    expect(task.has('b')).toBe(false);
    expect(await worktreeShortstat(task.write({ 'a/x': 'X\n' }).dir, 'main')).toEqual({ adds: 1, dels: 1, files: 1 });
    expect(await save(task.write({ 'c/outside': 'z\n' }))).toBe('committed');
    expect(task.git('ls-files', '-t')).toBe('H a/x\nS b/y\nH c/outside');
    expectClean(task);
  });

  test.each([['..'], ['.git'], ['.GIT'], ['git~1'], ['link']])(
    'createWorktree writes nothing outside the worktree for a tree entry named %s',
    async (name) => {
      const { create, main, at } = createFlatProject();
      const outside = makeTemporaryDirectory();
      const writeObject = (type, input) =>
        Buffer.from(main.run(['hash-object', '-w', '--literally', '-t', type, '--stdin'], { input }).trim(), 'hex');
      const encodeTreeEntry = (mode, entryName, id) => Buffer.concat([Buffer.from(`${mode} ${entryName}\0`), id]);
      const inner = writeObject('tree', encodeTreeEntry('100644', 'escaped', writeObject('blob', 'x\n')));
      const tree = writeObject(
        'tree',
        Buffer.concat([
          ...(name === 'link' ? [encodeTreeEntry('120000', name, writeObject('blob', outside))] : []),
          encodeTreeEntry('40000', name, inner),
        ]),
      );
      const outcome = await create(ID, main.git('commit-tree', '-m', 'hostile', tree.toString('hex'))).catch(
        (error) => error,
      );
      expect(fs.readdirSync(outside)).toEqual([]);
      expect(main.snapshot().filter((line) => line.includes('escaped') && !line.includes('/link/'))).toEqual([]);
      // git itself replaces the link with a directory.
      if (name === 'link' && !native) return;
      expect(outcome.message).toContain('invalid');
      expectRolledBack(main, at());
    },
  );

  test('createWorktree reports progress, and rolls back on abort', async () => {
    const { create, main, at } = createFlatProject({ a: 'a\n', b: 'b\n' });
    const controller = new AbortController();
    await expect(
      create(ID, 'main', { signal: controller.signal, onProgress: () => controller.abort(new Error('enough')) }),
    ).rejects.toThrow('enough');
    expectRolledBack(main, at());
    const onProgress = vi.fn();
    await create(ID, 'main', { onProgress });
    expect(onProgress).toHaveBeenLastCalledWith({ completed: 2, total: 2 });
  });

  test.runIf(USES_LINUX_CALLS)(
    'createWorktree completes an interrupted `git worktree add` and preserves edits',
    async () => {
      const { create, main, at, save, warnings } = createFlatProject({ a: generateLines(9), b: 'b\n', 'd/c': 'c\n' });
      main.git('worktree', 'add', '--no-checkout', '--lock', '--reason=initializing', '-b', BRANCH, at().dir);
      const task = at().write({ a: generateLines(2), b: 'edited\n' });
      fs.writeFileSync(task.gitPath('index.lock'), '');
      expect([await save(task), await worktreeShortstat(task.dir, 'main')]).toEqual(['failed', null]);
      expect(warnings.join()).toContain('not finished');
      expect((await create()).git('status', '--porcelain')).toBe(' M b');
      expect(main.git('worktree', 'list')).not.toContain('locked');

      fs.rmSync(task.write({ a: generateLines(2), d: null }).gitPath('index'));
      expect((await create()).git('status', '--porcelain')).toBe(' M a\n M b');
    },
  );

  test('eight processes create worktrees from origin/main while config.lock is held', { tags: ['slow'] }, async () => {
    const { main, at } = createFlatProject(Repo.create().clone());
    main.write({ '.git/config.lock': '' });
    const program = `const [root, id, use] = args;
      t.configure({ engine: use, repository: use });
      await Promise.all([id, 'shared'].map((name) => t.createWorktree(root, name, 'origin/main')));`;
    const ids = [1, 2, 3, 4, 5, 6, 7, 8].map((number) => `run${number}`);
    await Promise.all(ids.map((id) => runNode(program, [main.dir, id, native ? 'auto' : 'git'])));
    expect(countLinkedWorktrees(main)).toBe(9);
    for (const id of [...ids, 'shared'])
      expect(at(id).git('status', '--porcelain') + at(id).read('a.txt')).toBe(generateLines(10));
  });

  test('listWorktrees reports an administrative directory without HEAD as unfinished', async () => {
    const { create, main, listWorktrees } = createFlatProject();
    await create('one');
    main.write({ '.git/worktrees/one/HEAD': null, '.git/worktrees/one/index': null });
    expect(await listWorktrees(main.dir)).toMatchObject([{ runId: 'one', head: null, state: 'unfinished' }]);
  });

  test('the calls apply custom worktreesDir, branchFor and autosavePrefix', async () => {
    const { create, main, save, listWorktrees } = createFlatProject(undefined, {
      worktreesDir: 'tasks',
      branchFor: (id) => `agent/${id}`,
      autosavePrefix: 'wip',
    });
    const task = await create('one');
    await save(task.write({ new: 'x\n' }));
    expect(task.git('log', '-1', '--format=%s')).toBe('wip (periodic)');
    (await create('two')).write({ '.git': null });
    main.addWorktree('stranger');
    main.git('worktree', 'lock', task.dir);
    expect(await listWorktrees(main.dir)).toEqual([
      {
        runId: 'one',
        path: main.path('tasks/one'),
        branch: 'agent/one',
        baseBranch: 'main',
        head: task.id(),
        state: 'ready',
        locked: true,
      },
      {
        runId: 'two',
        path: main.path('tasks/two'),
        branch: 'agent/two',
        baseBranch: 'main',
        head: main.id(),
        state: 'unlinked',
        locked: false,
      },
    ]);
    expect(await worktreeShortstat(main.path('tasks/two'), 'main')).toBeNull();
  });
});
