import * as fs from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { releaseCaches } from '../../src/index.js';
import { runJsonCommand, createTask, waitUntil } from '../support/command-line.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { runNode } from '../support/node-process.js';
import { expectCode, openTestProject } from '../support/project.js';
import { generateLines, Repo } from '../support/repo.js';
import {
  listBranches,
  expectClean,
  readFileStates,
  listLeftoverFiles,
  countLinkedWorktrees,
  createShellScript,
} from '../support/tasks.js';

const FILES = {
  '.gitignore': '.env\n*.log\n',
  a: generateLines(3),
  'src/b': 'b\n',
  'src/kept': 'kept\n',
  gone: 'gone\n',
};

function listSpares(main) {
  const worktreesDirectory = main.getTasksDirectory();
  const names = fs.readdirSync(worktreesDirectory.dir).filter((name) => name.startsWith('.taskdiff-spare'));
  return names.map((name) => worktreesDirectory.at(`${name}/files`));
}
/** Identifies a spare: its files keep their mtimes when a task claims it. */
const getMarkerMtime = (repo) => fs.statSync(repo.path('src/kept')).mtimeMs;

async function openProjectWithSpares(count = 1, main = Repo.create(FILES)) {
  const project = await openTestProject(main);
  await project.project.prepare({ count });
  onTestFinished(() => project.project.prepare({ count: 0 }));
  return { ...project, spareMtimes: listSpares(main).map(getMarkerMtime) };
}

forEachEngine(({ native }) => {
  test('create() from a spare equals create() without one, and the spare is replaced', async () => {
    const { main, project, create, ids, spareMtimes, warnings } = await openProjectWithSpares();
    expect([await ids(), listBranches(main), countLinkedWorktrees(main)]).toEqual([[], ['main'], 0]);
    expect(await project.prune({ keep: [] })).toEqual({ removed: [], kept: [] });
    main.write({ a: createShellScript('true'), gone: null, 'src/b': { link: 'kept' }, 'new/c': 'c\n' }).commit();
    main.write({
      '.worktreeinclude': '.env',
      '.env': 'fresh\n',
      '.git/hooks/post-checkout': createShellScript('pwd > hook.log'),
    });

    const { task, repo } = await create();
    expect([getMarkerMtime(repo), repo.read('hook.log')]).toEqual([spareMtimes[0], `${repo.dir}\n`]);
    const { result, filesRead, directoriesListed } = await traceCalls(() => task.counts());
    expect(result.files).toBe(0);
    // Only the paths that changed since the spare was created are read.
    if (native) expect(filesRead + directoriesListed).toBeLessThanOrEqual(7);
    expectClean(repo);
    await waitUntil(async () => expect(await project.spares()).toEqual({ count: 1, base: 'main', ready: 1 }));

    await project.prepare({ count: 0 });
    expect([listSpares(main), listLeftoverFiles(main, { tasks: true }), warnings]).toEqual([[], [], []]);
    const plain = (await create('plain')).repo;
    const readFileStatesWithoutLog = (worktree) => readFileStates(worktree.write({ 'hook.log': null }));
    expect([readFileStatesWithoutLog(repo), repo.git('ls-files', '--stage')]).toEqual([
      readFileStatesWithoutLog(plain),
      plain.git('ls-files', '--stage'),
    ]);
  });

  const INVALIDATIONS = {
    'an edit that keeps size and time': (spare) => {
      const { atime, mtime } = fs.statSync(spare.path('src/b'));
      fs.utimesSync(spare.write({ 'src/b': 'x\n' }).path('src/b'), atime, mtime);
    },
    'an ignored file': (spare) => spare.write({ 'src/x.log': '' }),
    'an empty directory': (spare) => fs.mkdirSync(spare.path('src/empty')),
    'a missing file': (spare) => spare.write({ gone: null }),
    'a changed mode': (spare) => fs.chmodSync(spare.path('a'), 0o666),
    'a damaged index': (spare) => spare.write({ '../git/index': 'DIRC' }),
    'a damaged label': (spare) => spare.write({ '../label.json': '{"format":1}' }),
    'no label': (spare) => spare.write({ '../label.json': null }),
    'new config': (_, main) => main.config({ 'core.autocrlf': true }),
    'new attributes': (_, main) => main.write({ '.gitattributes': 'a eol=crlf\n' }).commit(),
  };
  test.for(Object.entries(INVALIDATIONS))('create() does not use a spare with %s', async ([, invalidate]) => {
    const { main, create, spareMtimes } = await openProjectWithSpares();
    invalidate(listSpares(main)[0], main);
    const { repo } = await create();
    expect(getMarkerMtime(repo)).not.toBe(spareMtimes[0]);
    expect(readFileStates(repo)).toEqual(readFileStates(main.addWorktree('by-git')));
  });
});

test('a spare persists across processes, is claimed by one caller, and does not delay process exit', async () => {
  const { main, spareMtimes, project } = await openProjectWithSpares(2);
  await releaseCaches();
  const program = `const project = await t.openProject(args[0]);
    await project.create(args[1]);
    // The replacement has begun by then, and takes longer than this.
    await new Promise((resolve) => setTimeout(resolve, 210));`;
  const ids = ['t1', 't2', 't3'];
  await Promise.all(ids.map((id) => runNode(program, [main.dir, id])));
  const tasks = ids.map((id) => main.getTasksDirectory().at(id));
  for (const task of tasks) expectClean(task);
  expect(
    tasks
      .map(getMarkerMtime)
      .filter((spareMtime) => spareMtimes.includes(spareMtime))
      .sort(),
  ).toEqual(spareMtimes.sort());
  expect((await project.spares()).ready).toBeLessThan(2);
  await project.prepare({ count: 2 });
  expect(listSpares(main)).toHaveLength(2);
});

test('prepare() rejects invalid options, a missing base and a sparse checkout', async () => {
  const { main, project } = await openTestProject();
  for (const options of [undefined, { count: -1 }, { count: 1.5 }, { count: 1e6 }, { count: 1, base: '--all' }])
    await expectCode(project.prepare(options), 'invalid_argument');
  await expectCode(project.prepare({ count: 1, base: 'nowhere' }), 'not_found', 'nowhere');
  main.git('sparse-checkout', 'set', 'src');
  await expectCode(project.prepare({ count: 1 }), 'invalid_argument', 'sparse');
});

test('the CLI replaces a claimed spare in the background after it exits', async () => {
  const main = Repo.create(FILES);
  expect(runJsonCommand(main, 'prepare', '1')).toBe('Spares of main: 1 of 1 ready.\n');
  const [spareMtime] = listSpares(main).map(getMarkerMtime);
  expect(getMarkerMtime(createTask(main, 'one'))).toBe(spareMtime);
  await waitUntil(() => expect(runJsonCommand(main, 'prepare', '--json').ready).toBe(1));
  expect([runJsonCommand(main, 'prepare', '0'), listSpares(main)]).toEqual(['No spares are kept.\n', []]);
});
