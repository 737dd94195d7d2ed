import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { openWorktree } from '../../src/index.js';
import {
  listCheckpointRefs,
  FILES,
  openTestWorktree,
  stopInMerge,
  readTree,
  writeHugeFile,
} from '../support/checkpoints.js';
import { mountFileSystem, createRepositoryIn } from '../support/file-systems.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { Repo } from '../support/repo.js';
import { collectGarbage, readFileStates, createShellScript, readTaskState, writeAddAllTree } from '../support/tasks.js';

forEachEngine(({ native }) => {
  test('restore() writes only the paths that differ, preserves HEAD and the index, and can be undone', async () => {
    const { repo, tree: worktree } = await openTestWorktree();
    repo.write({
      kind: 'file\n',
      'dir/x': 'x\n',
      link: { link: 'a.txt' },
      run: createShellScript(''),
      'é "q"\n': 'odd\n',
    });
    fs.writeFileSync(Buffer.from(repo.path('latin-\xe9'), 'latin1'), 'bytes\n');
    const target = await worktree.checkpoint();
    fs.rmSync(Buffer.from(repo.path('latin-\xe9'), 'latin1'));
    repo.write({
      kind: null,
      'kind/y': 'y\n',
      dir: 'file\n',
      link: 'plain\n',
      'é "q"\n': 'edited\n',
      'a/b/new': 'new\n',
    });
    fs.chmodSync(repo.path('run'), 0o644);
    repo.commit().write({ 'out/built': 'ignored\n' });
    const readUnrelatedState = () => [
      repo.at('src').snapshot(),
      repo.at('out').snapshot(),
      repo.id(),
      fs.readFileSync(repo.gitPath('index')),
    ];
    const [before, unrelatedState] = [readFileStates(repo), readUnrelatedState()];

    const { result, processesStarted } = await traceCalls(() => worktree.restore(target));
    expect(result.changed).toEqual([
      'a/b/new',
      'dir',
      'dir/x',
      'kind',
      'kind/y',
      'latin-\uFFFD',
      'link',
      'run',
      'é "q"\n',
    ]);
    expect([writeAddAllTree(repo), repo.has('a'), readUnrelatedState()]).toEqual([
      readTree(repo, target),
      false,
      unrelatedState,
    ]);
    expect(processesStarted === 0).toBe(native);
    expect(await worktree.checkpoints()).toEqual([result.undo, target]);
    await worktree.restore(result.undo);
    expect(readFileStates(repo)).toEqual(before);
  });

  test('restore() with paths changes only those paths', async () => {
    const { repo, tree: worktree } = await openTestWorktree();
    const target = await worktree.checkpoint();
    repo.write({ 'a.txt': 'edited\n', 'src/b.c': null, 'src/new': 'new\n' });
    expect((await worktree.restore(target, { paths: [] })).changed).toEqual([]);
    expect((await worktree.restore(target, { paths: ['src'] })).changed).toEqual(['src/b.c', 'src/new']);
    expect(repo.git('status', '--porcelain')).toBe(' M a.txt');
  });

  test('restore() deletes no file that the target ignored or skipped, or that the undo checkpoint lacks', async () => {
    const { repo, tree: worktree } = await openTestWorktree();
    writeHugeFile(repo.write({ 'secret.log': 'secret\n', 'out/x': 'x\n' }), 'was-huge');
    const target = await worktree.checkpoint();
    repo.write({ '.gitignore': 'cache\n', cache: 'ignored now\n', 'was-huge': 'small\n', 'out/y': 'y\n' });
    writeHugeFile(repo, 'huge');
    fs.renameSync(Repo.create().dir, repo.path('nested'));
    const { changed, undo } = await worktree.restore(target);
    expect(changed).toEqual(['.gitignore']);
    expect((await worktree.restore(undo)).changed).toEqual(['.gitignore']);
    expect(
      ['secret.log', 'out/y', 'was-huge', 'cache', 'huge', 'nested/a.txt'].filter((path) => !repo.has(path)),
    ).toEqual([]);
  });

  test.each([
    ['an ignored file', { '.gitignore': 'x\n', 'd/x': 'precious\n' }, 'd/x'],
    ['an ignored file in a directory', { 'd/x': null, 'd/x/y.log': 'precious\n' }, 'd/x/y.log'],
    ['an ignored link in place of a directory', { '.gitignore': 'd\n', d: { link: 'src' } }, 'd'],
  ])('restore() rejects with dirty and changes nothing if it would overwrite %s', async (_, edits, path) => {
    const { repo, tree: worktree } = await openTestWorktree();
    const target = await (repo.write({ 'd/x': 'x\n' }), worktree.checkpoint());
    const before = readFileStates(repo.write({ 'a.txt': 'edited\n', ...edits }));
    await expect(worktree.restore(target)).rejects.toMatchObject({ code: 'dirty', paths: [path] });
    expect([readFileStates(repo), listCheckpointRefs(repo).length]).toEqual([before, 1]);
  });

  test('restore() does not write through a symlink, into a nested repository or into .git', async () => {
    const { repo, tree: worktree } = await openTestWorktree();
    const outside = new Repo().write({ 'b.c': 'outside\n' });
    const target = await (repo.write({ 'sub/file': 'x\n' }), worktree.checkpoint());
    await (repo.write({ src: { link: outside.dir }, 'a.txt': { link: outside.path('b.c') } }),
    worktree.restore(target));
    expect([writeAddAllTree(repo), fs.readdirSync(outside.dir), outside.read('b.c')]).toEqual([
      readTree(repo, target),
      ['b.c'],
      'outside\n',
    ]);

    fs.renameSync(Repo.create().dir, repo.write({ sub: null }).path('sub'));
    await expect(worktree.restore(target)).rejects.toMatchObject({ code: 'dirty', paths: ['sub'] });
    for (const name of ['.git', '.GIT', '..']) {
      const maliciousTree = repo.run(['mktree'], { input: `040000 tree ${repo.id('HEAD:src')}\t${name}\n` }).trim();
      const commit = repo.git('commit-tree', '-m', 'hostile', maliciousTree);
      await expect(worktree.restore({ commit })).rejects.toMatchObject({ code: 'invalid_argument' });
    }
    expect(repo.read('a.txt')).toBe(FILES['a.txt']);
  });

  test('restore() converts files by the restored attributes and filters', async () => {
    const { main, repo, tree: worktree } = await openTestWorktree();
    main.config({ 'filter.upper.smudge': './upper', 'filter.upper.clean': 'tr A-Z a-z' });
    const plain = await (repo.write({ 'x.bat': 'plain\n', upper: createShellScript('tr a-z A-Z') }),
    worktree.checkpoint());
    const crlf = await (repo.write({ '.gitattributes': '*.bat eol=crlf\n', 'x.bat': 'one\r\n' }),
    worktree.checkpoint());
    repo.write({ '.gitattributes': '*.bat filter=upper\n', 'x.bat': 'LOUD\n' });
    const { undo } = await worktree.restore(crlf);
    expect(repo.read('x.bat')).toBe('one\r\n');
    await worktree.restore(plain);
    expect(repo.read('x.bat')).toBe('plain\n');
    await worktree.restore(undo);
    expect(repo.read('x.bat')).toBe('LOUD\n');
  });

  test('restore() with head resets the branch and the index, and the undo keeps the abandoned commits reachable', async () => {
    const { main, repo, tree: worktree } = await openTestWorktree();
    repo.write({ 'a.txt': 'staged\n', marked: 'marked\n' }).git('add', 'a.txt');
    repo.write({ 'a.txt': 'edited\n' }).git('add', '-N', 'marked');
    const [targetState, target] = [readTaskState(repo), await worktree.checkpoint()];
    const abandonedCommit = repo.commit().id();
    repo.git('checkout', '-b', 'other', 'main');
    const stateBeforeRestore = readTaskState(repo.write({ other: 'other\n' }).commit());

    const { undo } = await worktree.restore(target, { head: true });
    expect(readTaskState(repo)).toEqual(targetState);
    collectGarbage(main);
    expect(repo.git('cat-file', '-t', abandonedCommit)).toBe('commit');
    await worktree.restore(undo, { head: true });
    expect(readTaskState(repo)).toEqual(stateBeforeRestore);
  });

  test('during a merge, restore() with head restores the conflict stages, and rejects an earlier checkpoint', async () => {
    const { main, repo, tree: worktree } = await openTestWorktree();
    const beforeMerge = await worktree.checkpoint();
    stopInMerge(main, repo);
    const [stages, duringMerge] = [repo.git('ls-files', '--stage'), await worktree.checkpoint()];
    repo.write({ 'a.txt': 'resolved\n' }).git('add', '-A');
    await expect(worktree.restore(beforeMerge, { head: true })).rejects.toMatchObject({ code: 'in_progress' });
    await worktree.restore(duringMerge, { head: true });
    expect([repo.git('ls-files', '--stage'), repo.read('a.txt')]).toEqual([stages, expect.stringContaining('<<<<<<<')]);
  });

  test('restore() rejects an unknown commit and a path outside the worktree', async () => {
    const { tree: worktree } = await openTestWorktree();
    const target = await worktree.checkpoint();
    await expect(worktree.restore({ commit: '1'.repeat(40) })).rejects.toMatchObject({ code: 'not_found' });
    for (const options of [{ paths: ['../x'] }, { paths: ['/etc'] }, { paths: ['src'], head: true }])
      await expect(worktree.restore(target, options)).rejects.toMatchObject({ code: 'invalid_argument' });
    expect(await worktree.checkpoints()).toEqual([target]);
  });

  test('restore() rejects on a full disk and changes no file', async ({ skip }) => {
    const repo = createRepositoryIn(
      mountFileSystem(skip, ['mount', '-t', 'tmpfs', '-o', 'size=2m', 'tmpfs'], 'tmpfs'),
      FILES,
    );
    const worktree = await openWorktree(repo.dir);
    const target = await (repo.write({ 'z-large': 'x'.repeat(1.2e6) }), worktree.checkpoint());
    const before = readFileStates(repo.write({ 'z-large': null, 'a.txt': 'edited\n', '../filler': 'x'.repeat(1.2e6) }));
    await expect(worktree.restore(target)).rejects.toMatchObject({ code: 'git_failed' });
    expect(readFileStates(repo)).toEqual(before);
  });
});
