import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import * as taskdiff from '../../src/index.js';
import { IS_LINUX } from '../support/host.js';
import { runNode } from '../support/node-process.js';
import { generateLines, Repo, makeTemporaryDirectory } from '../support/repo.js';
import { createFlatProject, createShellScript } from '../support/tasks.js';

/** Limits the data segment to 1 GiB plus the 0.5 GiB that Node reserves at startup. */
const MEMORY_LIMIT_WRAPPER = ['prlimit', `--data=${1.5 * 2 ** 30}`];

/** Evaluates `call` in a new process with a memory limit, and asserts a bound on its peak memory. */
async function evaluateWithMemoryLimit(call, ...args) {
  const program = `const before = process.memoryUsage.rss();
    const result = await (${call}).catch((error) => error.reason + ': ' + error.message);
    const peak = /VmHWM:\\s*(\\d+)/.exec((await import('node:fs')).readFileSync('/proc/self/status'))[1];
    console.log(JSON.stringify({ result, megabytes: (peak * 1024 - before) / 1e6 }));`;
  const { result, megabytes } = JSON.parse((await runNode(program, args, MEMORY_LIMIT_WRAPPER)).stdout);
  // The bound allows the maximum patch of 256 MiB, but not an entire 500 MB file.
  expect(megabytes, call).toBeLessThan(400);
  return result;
}

test.runIf(IS_LINUX)(
  'diffing 1 GB of new text, in 10,000 files and one of 600 MB, uses bounded memory and writes no object',
  { tags: ['slow'] },
  async () => {
    const repo = Repo.task().write({ 'a.txt': null });
    onTestFinished(() => fs.rmSync(repo.dir, { recursive: true }));
    const line = `${'text '.repeat(7)}text\n`;
    for (let i = 0; i < 10_000; i++) repo.write({ [`many/${i % 50}/${i}`]: `${i}\n${line.repeat(1000)}` });
    for (let i = 0; i < 60; i++) fs.appendFileSync(repo.path('huge'), line.repeat(250_000));
    const objectCounts = repo.git('count-objects');

    // git treats a file larger than 512 MiB as binary.
    expect(await evaluateWithMemoryLimit("t.worktreeShortstat(args[0], 'main')", repo.dir)).toEqual({
      adds: 10_010_000,
      dels: 10,
      files: 10_002,
    });
    expect(await evaluateWithMemoryLimit("t.worktreeDiff(args[0], 'main')", repo.dir)).toMatch(
      /b\/huge differ[^]*\(diff truncated\)$/,
    );
    expect(await evaluateWithMemoryLimit('t.computeWorkspacePatchFastPath(...args)', repo.dir, repo.id())).toMatch(
      /^too_large/,
    );
    expect(await evaluateWithMemoryLimit("t.collectChanges(args[0], 'main')", repo.dir)).toEqual({
      ok: false,
      error: expect.stringContaining(`limit of ${256 * 2 ** 20} bytes`),
    });
    fs.truncateSync(repo.path('huge'), 500e6);
    expect(await evaluateWithMemoryLimit("t.worktreeDiff(args[0], 'main')", repo.dir)).toMatch(
      /\+1,12500000 @@[^]*\(diff truncated\)$/,
    );
    expect(await evaluateWithMemoryLimit('t.computeWorkspacePatchFastPath(...args)', repo.dir, repo.id())).toMatch(
      /^too_large/,
    );
    expect(repo.git('count-objects')).toBe(objectCounts);
  },
);

test.runIf(IS_LINUX)(
  'the diff falls back to git for a file too large to compare or an object too large to read in process',
  { tags: ['slow'] },
  async () => {
    const repo = Repo.create({ text: 'x\n'.repeat(13e6), short: 'x\n'.repeat(4e6), zeros: '' }).config({
      'core.compression': 1,
    });
    onTestFinished(() => fs.rmSync(repo.dir, { recursive: true }));
    fs.truncateSync(repo.path('zeros'), 270e6);
    repo.commit();
    const runShortstat = (wrapper) =>
      runNode("console.log(JSON.stringify(await t.worktreeShortstat(args[0], 'main')))", [repo.dir], wrapper);
    const diffWithGitTimeout = async () =>
      await evaluateWithMemoryLimit("t.configure({ gitTimeout: 1 }) && t.worktreeDiff(args[0], 'main')", repo.dir);
    for (const change of [{ text: 'y\n' }, { short: 'y\n' }, { zeros: null }]) {
      // With a 1 ms `gitTimeout`, the error proves the fallback, and the peak memory is that of the addon.
      repo.write(change);
      expect(await diffWithGitTimeout(), Object.keys(change)[0]).toContain('did not finish');
      if ('zeros' in change)
        expect(JSON.parse((await runShortstat([])).stdout)).toEqual({ adds: 0, dels: 0, files: 1 });
      repo.git('checkout', '.');
    }
  },
);

test.runIf(IS_LINUX)(
  'the diff handles a tree near the maximum path length, and falls back to git for a deeper one',
  { tags: ['slow'] },
  async () => {
    const repo = Repo.task();
    onTestFinished(() => void spawnSync('rm', ['-rf', repo.dir]));
    const deepDirectory = 'd/'.repeat(1900);
    repo.write({ [`${deepDirectory}file`]: 'x\n' });
    expect(await evaluateWithMemoryLimit("t.worktreeShortstat(args[0], 'main')", repo.dir)).toEqual({
      adds: 1,
      dels: 0,
      files: 1,
    });
    spawnSync('mkdir', ['-p', 'd/'.repeat(400)], { cwd: repo.path(deepDirectory) });
    expect(await evaluateWithMemoryLimit('t.explain(args[0])', repo.dir)).toMatchObject({
      engine: { implementation: 'git', reason: expect.stringContaining('too long') },
    });
    expect(await evaluateWithMemoryLimit('t.worktreeSizeBytes(args[0])', repo.dir)).toBeNull();
  },
);

test('an abort signal ends each long-running call with its failure value', { tags: ['slow'] }, async () => {
  const { main, create, save, remove, pruneOrphans, warnings } = createFlatProject({
    a: 'a\n',
    '.gitattributes': 'slow filter=slow\n',
  });
  const task = await create();
  const [gitDir, ref] = [makeTemporaryDirectory(), task.id()];
  const baseline = await taskdiff.captureWorkspaceBaseline(task.dir, gitDir);
  // Hashing this would take hours.
  fs.truncateSync(task.path('a'), 2 ** 43);
  main.write({ '.git/hooks/post-checkout': createShellScript('exec sleep 600') });
  const getRejectionReason = (promise) => promise.catch((error) => `${error.reason ?? error.name}`);
  const calls = [
    [(signal) => taskdiff.worktreeDiff(task.dir, 'main', 10, { signal }), expect.stringContaining('aborted')],
    [(signal) => taskdiff.worktreeShortstat(task.dir, 'main', { signal }), null],
    [(signal) => taskdiff.autosaveCommit(task.dir, 'periodic', { signal }), 'failed'],
    [(signal) => remove(task, { signal }), undefined],
    [(signal) => pruneOrphans(main.dir, new Set(), { signal }), []],
    [(signal) => getRejectionReason(create('other', 'main', { signal })), 'TimeoutError'],
    [
      (signal) => getRejectionReason(taskdiff.captureWorkspaceBaseline(task.dir, makeTemporaryDirectory(), signal)),
      'git_failed',
    ],
    [
      (signal) => getRejectionReason(taskdiff.computeWorkspaceDiff(gitDir, task.dir, baseline, { signal })),
      'git_failed',
    ],
    [(signal) => getRejectionReason(taskdiff.computeInPlaceDiff(task.dir, ref, { signal })), 'git_failed'],
    [(signal) => taskdiff.captureFastPathBaseline(task.dir, { signal }), undefined],
  ];
  for (const [call, expected] of calls) expect(await call(AbortSignal.timeout(200))).toEqual(expected);
  // The background work was cancelled too; otherwise this call would be queued behind it.
  expect([await save(task.write({ a: 'b\n' })), warnings.length]).toEqual(['committed', 1]);
});

test.runIf(IS_LINUX)('`gitTimeout` kills and reaps a hung git process and its children', async () => {
  const repo = Repo.task({ '.gitattributes': 'a filter=slow\n', a: 'a\n' });
  repo
    .config({ 'filter.slow.clean': `trap '' TERM; echo $$ > '${repo.path('.git/pid')}'; exec sleep 600` })
    .write({ a: 'b\n' });
  const previousConfig = taskdiff.configure({ gitTimeout: 500 });
  onTestFinished(() => void taskdiff.configure(previousConfig));
  expect(await taskdiff.worktreeDiff(repo.dir, 'main')).toContain('did not finish within 500 ms');
  const isRunning = () =>
    /^\d+ \(sleep\) [^Z]/.test(spawnSync('cat', [`/proc/${repo.read('.git/pid').trim()}/stat`]).stdout);
  for (let i = 0; i < 100 && isRunning(); i++) await sleep(50);
  expect(isRunning()).toBe(false);
  expect(fs.readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8')).toBe('');
});

test.runIf(IS_LINUX)(
  'the descriptor count stays bounded over many repositories, and `releaseCaches` closes the descriptors',
  { tags: ['slow', 'nodegit'] },
  async () => {
    const origin = Repo.create({ a: generateLines(9) });
    origin.git('gc');
    const countOpenDescriptors = () => fs.readdirSync('/proc/self/fd').length;
    await taskdiff.worktreeShortstat(origin.dir, 'main');
    await taskdiff.releaseCaches();
    const initialCount = countOpenDescriptors();
    for (let i = 0; i < 200; i++) {
      const copy = new Repo();
      fs.cpSync(origin.dir, copy.dir, { recursive: true });
      expect(await taskdiff.worktreeShortstat(copy.write({ a: generateLines(10) }).dir, 'main')).toEqual({
        adds: 1,
        dels: 0,
        files: 1,
      });
    }
    expect(countOpenDescriptors() - initialCount).toBeLessThanOrEqual(128 + 16);
    await taskdiff.releaseCaches();
    await vi.waitFor(() => expect(countOpenDescriptors()).toBeLessThanOrEqual(initialCount));
  },
);
