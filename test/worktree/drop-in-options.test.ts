import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { Repo } from '../support/repo.js';
import { listBranches, createFlatProject } from '../support/tasks.js';

const HOUR_MS = 3_600_000;
const NO_IDS = new Set();

forEachEngine(() => {
  test('pruneOrphans keeps a worktree unless canRemove allows its removal', async () => {
    const { create, main, pruneOrphans, listWorktrees, warnings } = createFlatProject();
    for (const id of ['allowed', 'denied', 'failing', 'missing']) await create(id);
    fs.rmSync(main.path('.ai/cezar/worktrees/missing'), { recursive: true });
    const canRemove = async (id) => (id === 'failing' ? Promise.reject(new Error('offline')) : id === 'allowed');

    expect(await pruneOrphans(main.dir, NO_IDS, canRemove, { dryRun: true })).toEqual(['allowed']);
    expect(await pruneOrphans(main.dir, NO_IDS, canRemove)).toEqual(['allowed']);
    expect((await listWorktrees(main.dir)).map(({ runId }) => runId)).toEqual(['denied', 'failing', 'missing']);
    expect(warnings).toEqual(Array(2).fill(expect.stringContaining('canRemove failed: offline')));
    expect(await pruneOrphans(main.dir, NO_IDS, false)).toEqual([]);
  });

  test('pruneOrphans applies autoReclaim and graceMs, and reports to onKept', async () => {
    const { create, main, pruneOrphans } = createFlatProject();
    const task = await create('one');
    const reasons = [];
    const pruneWithOptions = (options) =>
      pruneOrphans(main.dir, NO_IDS, undefined, {
        ...options,
        onKept: (id, reason) => reasons.push(`${id} ${reason}`),
      });

    expect(await pruneWithOptions({ autoReclaim: false })).toEqual([]);
    expect(await pruneWithOptions({ graceMs: HOUR_MS })).toEqual([]);
    expect(await pruneWithOptions({ graceMs: 'long' })).toEqual([]);
    main.git('worktree', 'lock', task.dir);
    expect(await pruneWithOptions({})).toEqual([]);
    main.git('worktree', 'unlock', task.dir);
    expect(await pruneWithOptions({ graceMs: HOUR_MS, nowMs: Date.now() + 2 * HOUR_MS })).toEqual(['one']);
    expect(reasons).toEqual(['one never-reclaim', 'one grace', 'one in-use']);
  });

  test('pruneOrphans keeps adopted branches and directories whose names start with a dot', async () => {
    const { create, main, pruneOrphans, at } = createFlatProject();
    for (const branch of ['release', 'cez/same']) main.git('branch', branch);
    await create('adopted', 'main', { branch: 'release' });
    await create('same');
    const named = await create('named', 'main', { branch: 'feature/login' });
    expect(named.git('branch', '--show-current')).toBe('feature/login');
    main.git('worktree', 'add', '-b', 'cez/earlier', at('earlier').dir);
    const staging = at('.cez-deps-1').write({ file: 'x\n' });

    expect(await pruneOrphans(main.dir, NO_IDS)).toEqual(['adopted', 'earlier', 'named', 'same']);
    expect([listBranches(main), staging.has('file')]).toEqual([['cez/same', 'main', 'release'], true]);
  });

  test('autosaveCommit leaves excludedPaths uncommitted', async () => {
    const { create, autosaveCommit } = createFlatProject();
    const task = (await create()).write({ work: 'x\n', 'out/report': 'x\n', staged: 'x\n' });
    task.git('add', 'staged');
    const excludedPaths = ['out', 'staged'];

    expect(await autosaveCommit(task.dir, 'periodic', excludedPaths, { signal: AbortSignal.abort() })).toBe('failed');
    expect(await autosaveCommit(task.dir, 'periodic', 'out')).toBe('failed');
    expect(await autosaveCommit(task.dir, 'pre-dispatch', excludedPaths)).toBe('committed');
    expect(task.git('show', '--name-only', '--format=%s')).toBe('cezar autosave (pre-dispatch)\n\nwork');
    expect(task.git('status', '--porcelain')).toBe('?? out/\n?? staged');
    expect(await autosaveCommit(task.dir, 'periodic', excludedPaths)).toBe('nothing-to-do');
  });

  test('resolveBaseRef applies keepDiverged and remotes', async () => {
    const { main, resolveBaseRef } = createFlatProject();
    const resolveMain = (options) => resolveBaseRef(main.dir, 'main', options);
    main.commit('upstream').git('update-ref', 'refs/remotes/upstream/main', 'HEAD');
    main.git('reset', '--hard', 'HEAD~');
    const remotes = { base: 'upstream' };
    expect([await resolveMain(), await resolveMain({ remotes, keepDiverged: true })]).toEqual([
      'main',
      'upstream/main',
    ]);
    main.commit('local');
    expect(await resolveMain({ remotes })).toBe('upstream/main');
    expect(await resolveMain({ remotes, keepDiverged: true })).toBe('main');
    expect(await resolveMain({ remotes: { base: null } })).toBe('main');
  });

  test('collectChanges applies excludeCezarData', async () => {
    const { main, collectChanges } = createFlatProject(
      Repo.create().write({ '.ai/cezar/config': 'x\n', '.ai/cezar2': 'x\n' }),
    );
    const { changes } = await collectChanges(main.dir, 'main', { excludeCezarData: true });
    expect(changes).toMatchObject({ files: [{ path: '.ai/cezar2' }], stat: { adds: 1, files: 1 } });
  });
});
