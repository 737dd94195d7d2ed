import { expect, test } from 'vitest';
import { startCommand } from '../support/command-line.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { readCheckoutState, editLine, FILES, mergeByGit } from '../support/landing.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { expectClean, repeatCommand, createShellScript } from '../support/tasks.js';

async function setUp(repository = Repo.create(FILES)) {
  const project = await openTestProject(repository);
  return { ...project, ...(await project.create()) };
}

const ZERO_COUNTS = { adds: 0, dels: 0, files: 0 };

forEachEngine(({ inProcess }) => {
  test.for(['squash', 'merge', 'fast-forward'])(
    'land with strategy %s updates the base, and can be repeated after further commits',
    async (strategy) => {
      const { main, task, repo, warnings } = await setUp();
      expect(await task.land({ strategy })).toBeNull();
      for (const line of [1, 2]) {
        if (strategy !== 'fast-forward') editLine(main, 'a.txt', 20 + line).commit();
        const tip = main.id();
        editLine(repo, 'a.txt', line).write({ 'b.txt': null }).commit('first');
        repo.write({ [`pending/${line}`]: createShellScript('true') });
        const { result: landed, processesStarted } = await traceCalls(() =>
          task.land({ strategy, message: 'Land it' }),
        );
        const taskCommit = strategy === 'fast-forward' ? landed.commit : repo.id('task/one@{1}');
        const parents = { squash: [tip], merge: [tip, taskCommit], 'fast-forward': [repo.id('HEAD~')] }[strategy];
        expect(landed).toMatchObject({ commit: main.id(), subject: 'Land it', parents });
        expect([main.id('HEAD^{tree}'), repo.id()]).toEqual([mergeByGit(main, tip, taskCommit).tree, main.id()]);
        for (const each of [main, repo]) expectClean(each);
        expect(await task.status()).toMatchObject({ landed: true, ahead: 0, behind: 0 });
        expect([await task.counts(), await task.land({ strategy }), warnings]).toEqual([ZERO_COUNTS, null, []]);
        if (inProcess) expect(processesStarted).toBe(0);
      }
    },
  );

  test('land by squash reuses the message of a single commit, and lists the subjects of several', async () => {
    const { main, task, repo } = await setUp();
    editLine(repo, 'a.txt', 1).commit('Only one\n\nIts body');
    expect(await task.land()).toMatchObject({ subject: 'Only one', body: 'Its body' });
    editLine(editLine(repo, 'a.txt', 2).commit('First'), 'a.txt', 3);
    await task.land();
    expect(main.git('log', '-1', '--format=%B')).toBe('one\n\n* First\n* Work on one');
  });

  test('land preserves unrelated staged and unstaged edits in the base’s checkout', async () => {
    const { main, task, repo } = await setUp();
    editLine(repo, 'a.txt', 1, 'landed').write({ 'src/d.txt': 'd\n' });
    editLine(main, 'b.txt', 1).write({ staged: 's\n' }).git('add', '-A');
    editLine(main, 'b.txt', 2).write({ 'src/c.txt': null, 'src/new': 'n\n', 'x.log': 'x\n' });
    const readUserChanges = () => [readCheckoutState(main).status, main.git('diff', '--cached'), main.git('diff')];
    const before = readUserChanges();
    await task.land();
    expect([readUserChanges(), main.read('a.txt'), main.read('src/d.txt')]).toEqual([
      before,
      repo.read('a.txt'),
      'd\n',
    ]);
    main.write({ intended: 'i\n' }).git('add', '--intent-to-add', 'intended');
    const withIntentToAdd = readUserChanges();
    editLine(repo, 'a.txt', 2);
    await task.land();
    expect(readUserChanges()).toEqual(withIntentToAdd);
  });

  test('git status detects a same-size edit made immediately after land', async () => {
    const { main, task, repo } = await setUp();
    repo.write({ 'a.txt': 'one\n' });
    await task.land();
    expect(main.write({ 'a.txt': 'two\n' }).git('status', '--porcelain')).toBe(' M a.txt');
  });

  const CONFLICTING_LOCAL_CHANGES = {
    'an edit': [(main) => editLine(main, 'a.txt', 30), ['a.txt']],
    'a deletion': [(main) => main.write({ 'a.txt': null }), ['a.txt']],
    'an edit to a file that the task deletes': [(main) => editLine(main, 'b.txt', 30), ['b.txt']],
    'an edit that is only in the index': [
      (main) => (editLine(main, 'a.txt', 30).git('add', 'a.txt'), main.write({ 'a.txt': FILES['a.txt'] })),
      ['a.txt'],
    ],
    'a staged file and an untracked one': [
      (main) => (editLine(main, 'a.txt', 30).git('add', 'a.txt'), main.write({ new: 'mine\n' })),
      ['a.txt', 'new'],
    ],
    'an ignored file': [(main) => main.write({ 'x.log': 'mine\n' }), ['x.log']],
  };
  test.for(Object.entries(CONFLICTING_LOCAL_CHANGES))(
    'land rejects with dirty when it would overwrite %s',
    async ([, [makeLocalChange, paths]]) => {
      const { main, task, repo } = await setUp();
      editLine(repo, 'a.txt', 1)
        .write({ 'b.txt': null, 'new/file': 'new\n', 'x.log': 'x\n' })
        .git('add', '--force', 'x.log');
      makeLocalChange(main);
      const before = readCheckoutState(main);
      expect((await expectCode(task.land(), 'dirty')).paths).toEqual(paths);
      expect(readCheckoutState(main)).toEqual(before);
    },
  );

  test('land leaves the base unchanged when it rejects with conflict or in_progress', async () => {
    const { main, task, repo } = await setUp();
    editLine(repo, 'a.txt', 5).commit();
    const before = readCheckoutState(editLine(main, 'a.txt', 5).commit());
    expect((await expectCode(task.land(), 'conflict')).paths).toEqual(['a.txt']);
    expect(readCheckoutState(main)).toEqual(before);

    const conflictingCommit = repo.id();
    repo.git('reset', '--hard', 'main');
    editLine(repo, 'b.txt', 1);
    for (const operation of ['merge', 'rebase']) {
      main.tryGit(operation, conflictingCommit);
      const interruptedState = readCheckoutState(main);
      expect((await expectCode(task.land(), 'in_progress', operation)).paths).toEqual(['a.txt']);
      expect([readCheckoutState(main), main.id('main')]).toEqual([interruptedState, before.head]);
      main.git(operation, '--abort');
    }
  });

  test('land updates a base that is checked out in a linked worktree, or not checked out', async () => {
    const { main, task, repo, create } = await setUp();
    const child = await create('child', { base: 'task/one' });
    editLine(child.repo, 'a.txt', 1);
    await child.task.land();
    expect(repo.read('a.txt')).toBe(child.repo.read('a.txt'));
    expectClean(repo);
    main.git('switch', '-c', 'other');
    const before = readCheckoutState(main);
    expect((await task.land()).commit).toBe(main.id('main'));
    expect(readCheckoutState(main)).toEqual(before);
  });

  test('land preserves the base’s sparse checkout', async () => {
    const { main, task, repo } = await setUp();
    main.git('sparse-checkout', 'set', 'docs');
    editLine(editLine(repo, 'src/c.txt', 1), 'a.txt', 1);
    await task.land();
    expect([main.has('src'), main.read('a.txt')]).toEqual([false, repo.read('a.txt')]);
    expectClean(main);
  });

  test('land does not squash upstream commits that update merged into the task', async () => {
    const origin = Repo.create(FILES);
    const { main, task, repo } = await setUp(origin.clone());
    editLine(origin, 'b.txt', 1).commit();
    main.git('fetch');
    editLine(repo, 'a.txt', 1).commit();
    await task.update();
    expect((await task.land()).parents).toEqual([origin.id()]);
    expect([main.git('diff', '--name-only', 'origin/main'), main.id('origin/main')]).toEqual(['a.txt', origin.id()]);
    expectClean(main);
  });

  test('land signs the base’s commit under commit.gpgSign, and runs no commit hook for it', async () => {
    const { main, task, repo } = await setUp();
    const signerScript = `cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n'`;
    editLine(repo, 'a.txt', 1).commit();
    const hooks = ['pre-commit', 'prepare-commit-msg', 'commit-msg', 'post-commit', 'pre-merge-commit'];
    for (const hook of hooks)
      main.write({ [`.git/hooks/${hook}`]: createShellScript(`touch '${main.path('ran')}'; exit 1`) });
    main
      .write({ '.git/signer': createShellScript(signerScript) })
      .config({ 'commit.gpgSign': true, 'gpg.program': main.path('.git/signer') });
    await task.land();
    expect([main.git('cat-file', 'commit', 'main'), main.has('ran')]).toEqual([
      expect.stringContaining('gpgsig'),
      false,
    ]);
  });

  test('land rejects invalid options, a remote-tracking base, an impossible fast-forward and unrelated histories', async () => {
    const { main, task, repo, create } = await setUp(Repo.create(FILES).clone());
    await expectCode(task.land({ strategy: 'rebase' }), 'invalid_argument', 'squash, merge, fast-forward');
    await expectCode(task.land({ message: ' ' }), 'invalid_argument', 'message');
    const remote = await create('remote', { base: 'origin/main' });
    editLine(remote.repo, 'a.txt', 1);
    await expectCode(remote.task.land(), 'invalid_argument', 'not a local branch');
    expect(remote.repo.id()).toBe(main.id());
    editLine(repo, 'a.txt', 1);
    editLine(main, 'b.txt', 1).commit();
    await expectCode(task.land({ strategy: 'fast-forward' }), 'diverged', 'fast-forward is not possible');
    repo.git('reset', '--soft', repo.git('commit-tree', '-m', 'another root', 'HEAD^{tree}'));
    await expectCode(task.land(), 'invalid_argument', 'unrelated histories');
  });
});

test('concurrent land commands all succeed while the user commits to the base', { tags: ['slow'] }, async () => {
  const { main, create } = await openTestProject(Repo.create(FILES));
  const ids = ['t0', 't1', 't2', 't3', 't4', 't5'];
  for (const id of ids) (await create(id)).repo.write({ [id]: `${id}\n` });
  // At most 10 consecutive commits, so that a landing on a slow machine cannot use up its 20 attempts.
  const commit = 'echo $i > user$i && git add user$i && git commit -qm user$i user$i && echo user$i';
  const stop = repeatCommand(main, `git log -10 --format=%s | grep -qv ^user && ${commit}; sleep 0.02`);
  const landings = ids.map((id) => startCommand(main, ['land', id]));
  const statuses = await Promise.all(landings.map(({ ended }) => ended));
  const committed = (await stop()).stdout.split('\n').filter(Boolean);
  expect([statuses, landings.map(({ err }) => err).join('')]).toEqual([ids.map(() => 0), '']);
  expect(committed.length).toBeGreaterThan(0);
  expect(main.git('ls-tree', '--name-only', 'main').split('\n')).toEqual(
    expect.arrayContaining([...ids, ...committed]),
  );
  expect(main.git('status', '--porcelain', '--', ...ids)).toBe('');
});

test('land retries on top of a commit that is added to the base just before the ref update', async () => {
  const { main, task, repo } = await setUp();
  editLine(repo, 'a.txt', 1, 'landed').commit();
  // git runs this filter for the landing's new file, while taskdiff holds the index lock.
  const markerPath = main.path('.git/once');
  const commit = `git -C '${main.dir}' update-ref refs/heads/main $(git -C '${main.dir}' commit-tree -p main -m meanwhile 'main^{tree}')`;
  main.write({ '.git/info/attributes': 'a.txt filter=race\n' });
  main.config({ 'filter.race.smudge': `[ -e '${markerPath}' ] || { touch '${markerPath}'; ${commit}; }; cat` });
  await task.land();
  expect(main.git('log', '--format=%s')).toBe('work\nmeanwhile\nbase');
  expect(main.read('a.txt')).toContain('landed');
  expectClean(main);
});
