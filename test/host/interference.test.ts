// Concurrent file changes, repository corruption and process termination during or between calls.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { releaseCaches, worktreeDiff, worktreeShortstat } from '../../src/index.js';
import { traceCalls } from '../support/implementations.js';
import { LIBRARY, runNode } from '../support/node-process.js';
import { expectSameAsGit, readOurResults } from '../support/oracle.js';
import { generateLines, Repo } from '../support/repo.js';
import { expectClean, createFlatProject } from '../support/tasks.js';

const generateFiles = (count, label) =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`d${i % 10}/f${i}`, generateLines(40, `${label} ${i}`)]));

test(
  'the diff calls succeed while files are edited, deleted or change type during scans',
  { tags: ['slow', 'nodegit'] },
  async () => {
    const repo = Repo.task(generateFiles(100, 'old'));
    const mutationScript = `while :; do for d in 1 2 3; do
    rm -rf d$d; ln -s d0 d$d; rm d$d; mkdir -p d$d/sub; seq 3000 > d$d/f$d; : > d$d/f$d; cp d0/f0 d$d/sub/copy; echo 'f*' > d$d/.gitignore
    rm d4/f4; mkfifo d4/f4; rm d4/f4; mkdir d4/f4; rmdir d4/f4; seq $d > d4/f4; mv d5 d5.new; mv d5.new d5; done; done`;
    const agent = spawn('sh', ['-c', mutationScript], { cwd: repo.dir, detached: true });
    const trace = await traceCalls(async () => {
      for (let i = 0; i < 200; i++) {
        const { patch, counts, stat, filePatches } = await readOurResults(repo.dir, 'main');
        expect([counts === null, patch.startsWith('('), /^(diff|$)/.test(filePatches)], patch + stat).toEqual([
          false,
          false,
          true,
        ]);
      }
    }).finally(() => process.kill(-agent.pid, 'SIGKILL'));
    await once(agent, 'exit');
    expect(trace.declined).toEqual([]);
    await expectSameAsGit(repo.write({ 'd4/f4': 'settled\n' }));
  },
);

test('`worktreeShortstat` does not block on a FIFO that replaces a tracked, ignore or attributes file', async () => {
  const repo = Repo.task({ a: 'a\n' }).write({ a: null, new: 'x\n', '.git/info/exclude': null });
  execFileSync('mkfifo', ['a', '.gitignore', '.gitattributes', '.gitmodules', '.git/info/exclude'], { cwd: repo.dir });
  expect(await worktreeShortstat(repo.dir, 'main')).toEqual({ adds: 1, dels: 1, files: 2 });
});

test('the diff equals git’s after a repack between calls', { tags: ['slow', 'nodegit'] }, async () => {
  const repo = Repo.task(generateFiles(20, 'old'));
  for (let i = 0; i < 5; i++) {
    repo
      .write({ [`d${i}/f${i}`]: 'edited\n' })
      .commit()
      .git('gc', '--prune=now');
    expect((await traceCalls(() => expectSameAsGit(repo.write({ [`d${i}/f1${i}`]: 'edited\n' })))).declined).toEqual(
      [],
    );
  }
});

const findPackFile = (repo, extension) =>
  `.git/objects/pack/${fs.readdirSync(repo.path('.git/objects/pack')).find((name) => name.endsWith(extension))}`;
const getLooseObjectPath = (repo, revision) => `.git/objects/${repo.id(revision).replace(/^../, '$&/')}`;
const CORRUPTIONS = {
  truncated: (path) => fs.truncateSync(path, 16),
  overwritten: (path) => fs.writeFileSync(path, fs.readFileSync(path).fill(0xff, 8), { flag: 'r+' }),
};
const TARGETS = {
  index: () => '.git/index',
  pack: (repo) => findPackFile(repo, '.pack'),
  'pack index': (repo) => findPackFile(repo, '.idx'),
  blob: (repo) => getLooseObjectPath(repo, 'HEAD:d1/f1'),
  commit: (repo) => getLooseObjectPath(repo, 'HEAD'),
};

test.each(Object.keys(TARGETS).flatMap((target) => Object.keys(CORRUPTIONS).map((corruption) => [target, corruption])))(
  'the diff calls return their failure value when the %s is %s',
  { tags: ['matrix', 'nodegit'] },
  async (target, corruption) => {
    const repo = Repo.task(generateFiles(200, 'old'));
    if (target.includes('pack')) repo.git('gc');
    const path = repo.path(TARGETS[target](repo));
    await expectSameAsGit(repo.write({ 'd0/f0': 'edited\n' }));
    fs.chmodSync(path, 0o644);
    CORRUPTIONS[corruption](path);
    repo.write({ 'd1/f1': 'edited\n' });
    // The commit may still be cached from the previous call.
    if (target !== 'commit') expect(await worktreeDiff(repo.dir, 'main')).toMatch(/^\(diff failed: /);
    await releaseCaches();
    expect(await worktreeShortstat(repo.dir, 'main')).toBeNull();
  },
);

test('an idle library does not keep its process alive, by import or by require', async () => {
  const repo = Repo.task().write({ new: 'x\n' });
  const program = `const required = (await import('node:module')).createRequire('${LIBRARY}')('taskdiff');
    console.log(required.worktreeShortstat === (await import('taskdiff')).worktreeShortstat, (await required.worktreeShortstat(args[0], 'main')).adds, process.getActiveResourcesInfo().filter((name) => name !== 'PipeWrap'));`;
  expect((await runNode(program, [repo.dir])).stdout).toBe('true 1 []\n');
});

test('`process.exit` during a call prints no error', { tags: ['slow', 'nodegit'] }, async () => {
  const repo = Repo.task(generateFiles(1500, 'old')).write(generateFiles(1500, 'new'));
  const program = `await t.resolveBaseRef(args[0], 'main');
    const runCalls = async () => { for (;;) await Promise.all([t.releaseCaches(), t.collectChanges(args[0], 'main'), t.worktreeSizeBytes(args[0])]); };
    runCalls(); setTimeout(() => process.exit(0), Number(args[1]));`;
  for (const delay of [0, 1, 2, 3, 5, 8, 13, 21, 34, 55])
    expect((await runNode(program, [repo.dir, delay])).stderr).toBe('');
});

test(
  'workers can be terminated during a call, and their locks are reclaimed',
  { tags: ['slow', 'nodegit'] },
  async () => {
    const { create, save, warnings } = createFlatProject(generateFiles(600, 'old'));
    const task = (await create()).write(generateFiles(600, 'new'));
    const worker = `import('${LIBRARY}').then(async (t) => {
    const { workerData, parentPort } = await import('node:worker_threads');
    await t.resolveBaseRef(workerData, 'main');
    parentPort.postMessage('working');
    for (;;) await Promise.all([t.releaseCaches(), t.collectChanges(workerData, 'main'), t.autosaveCommit(workerData, 'periodic')]);
  })`;
    const program = `const { Worker } = await import('node:worker_threads'); const { once } = await import('node:events');
    for (let round = 0; round < 8; round++) await Promise.all([0, 1, 2].map(async (i) => {
      const worker = new Worker(args[1], { eval: true, workerData: args[0], execArgv: [] });
      await once(worker, 'message');
      await new Promise((resolve) => setTimeout(resolve, 3 * round + i));
      await worker.terminate();
    }));
    console.log(await t.autosaveCommit(args[0], 'periodic'));`;
    expect((await runNode(program, [task.dir, worker])).stdout).toMatch(/committed|nothing-to-do/);
    expect([await save(task), warnings]).toEqual(['nothing-to-do', []]);
    expectClean(task);
  },
);
