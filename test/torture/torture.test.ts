// Orchestrators, agents and a user all work on one repository, and the orchestrators are killed at
// random. A seed fixes each actor's choices; their interleaving depends on the OS scheduler.
// TASKDIFF_TORTURE_MINUTES makes the run longer, and TASKDIFF_TORTURE_BUILD names another `dist/index.js`.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFailed, onTestFinished, test } from 'vitest';
import { CHECKOUT, LIBRARY } from '../support/node-process.js';
import { getSeeds } from '../support/random-edits.js';
import { Repo } from '../support/repo.js';
import { expectFsckClean, listLeftoverFiles } from '../support/tasks.js';
import { TASKS, UNCOMMITTED_TASK } from './action-log.js';
import { createRepository, runActors } from './actor-runner.js';
import { findLinesInRefs, findLinesInSnapshots, findLinesInWorktrees } from './surviving-lines.js';

const { TASKDIFF_TORTURE_MINUTES, TASKDIFF_TORTURE_BUILD } = process.env;
const SECONDS_PER_SEED = 20;
const library = TASKDIFF_TORTURE_BUILD ? pathToFileURL(TASKDIFF_TORTURE_BUILD).href : LIBRARY;

function listIncorrectRefs(main, entries) {
  const listing = main.git('for-each-ref', '--format=%(refname) %(objectname)', 'refs/heads').split('\n');
  const actual = new Map(listing.map((line) => line.split(' ')));
  // An agent's branch has the id `any`, since autosave and the agent both commit there.
  const hasExpectedId = (ref, id) =>
    id === 'unknown' || (id === 'any' ? actual.has(ref) : (actual.get(ref) ?? null) === id);
  const expectedIds = new Map(entries.filter(({ ref }) => ref).map(({ ref, id }) => [ref, id]));
  return [...expectedIds]
    .filter(([ref, id]) => !hasExpectedId(ref, id))
    .map(([ref, id]) => ({ ref, id, actualId: actual.get(ref) }));
}

/** `setBase` can make the `base` of another process's `Task` stale. For such a task, the reflog of main decides. */
function listLandingsOnMain(main, entries) {
  const reflog = main.git('rev-list', '--walk-reflogs', 'main');
  const tasksWithNewBase = new Set(entries.map(({ changesBaseOf }) => changesBaseOf));
  return entries
    .filter(({ landed }) => landed)
    .filter(({ landed, task, base }) => reflog.includes(landed) || (base === 'main' && !tasksWithNewBase.has(task)))
    .map((entry) => ({ ...entry, onMain: entry.landed }));
}

/** The paths that a squash with `expectedVersion` changed, and that `changes()` had not listed. */
const listUnreviewedPaths = (main, landings) =>
  landings
    .filter(({ reviewedPaths }) => reviewedPaths)
    .flatMap(({ landed, reviewedPaths }) =>
      main
        .git('diff-tree', '-r', '--name-only', '--no-commit-id', landed)
        .split('\n')
        .filter((path) => path && !reviewedPaths.includes(path))
        .map((path) => ({ landed, path })),
    );

/** The user and landing commits that are unreachable from main, and the user commits that delete a logged line. */
function listLostOrRevertingCommits(main, entries) {
  const history = main.git('rev-list', 'main');
  const commitEntries = entries.filter(({ onMain }) => onMain);
  const deletesLoggedLine = (commit) => /^-owed:/m.test(main.git('show', '--format=', commit));
  return commitEntries.filter(
    ({ onMain, byUser }) => !history.includes(onMain) || (byUser && deletesLoggedLine(onMain)),
  );
}

async function expectCallsToWork(calls, main, id) {
  const task = new Repo((await calls.createWorktree(main.dir, id, 'main')).path).write({ saved: 'x\n' });
  expect(await calls.autosaveCommit(task.dir, 'periodic')).toBe('committed');
  await calls.removeWorktree(main.dir, task.write({ unsaved: 'y\n' }).dir, calls.branchFor(id));
  expect(task.has()).toBe(false);
  await calls.recoverWorktree(main.dir, id);
  expect([task.read('saved'), task.read('unsaved')]).toEqual(['x\n', 'y\n']);
}

const seedCount = TASKDIFF_TORTURE_MINUTES ? Math.ceil((TASKDIFF_TORTURE_MINUTES * 60) / SECONDS_PER_SEED) : 2;

test.for(getSeeds(seedCount))(
  'concurrent actors and random kills lose no write and corrupt no ref, seed %i',
  { tags: ['slow'], timeout: 480_000 },
  async (seed) => {
    const hasLfs = seed % 2 === 1 && new Repo().tryGit('lfs', 'version') !== '';
    const { main, submodule, mirror, tagCount } = createRepository({ hasHook: seed % 2 === 0, hasLfs });
    const taskdiff = await import(library);
    // A run below these counts proves little. A release without the main API cannot land.
    const minProgress = { kills: 10, agentWrites: 20, orchestratorSteps: 30, landings: taskdiff.openProject ? 2 : 0 };
    const { entries, progress } = await runActors({
      root: main.dir,
      library,
      seed,
      seconds: SECONDS_PER_SEED,
      minProgress,
    });
    for (const { dir } of [main, main.getTasksDirectory()])
      onTestFinished(() => fs.rmSync(dir, { recursive: true, force: true }));
    onTestFailed(() => {
      const path = join(CHECKOUT, `build/torture-${seed}.jsonl`);
      fs.mkdirSync(dirname(path), { recursive: true });
      const sortedEntries = entries.toSorted((a, b) => a.at - b.at);
      fs.writeFileSync(path, sortedEntries.map((entry) => `${JSON.stringify(entry)}\n`).join(''));
      console.error(`The action log is in ${path}`);
    });
    const warnings = [];
    const calls = taskdiff.createTaskWorktrees({
      branchFor: (id) => `task/${id}`,
      onWarning: (message) => warnings.push(message),
    });

    expectFsckClean(main);
    // This recovers an interrupted landing, and deletes the spare worktrees.
    const options = { worktreesDir: calls.WORKTREES_DIR, onWarning: ({ message }) => warnings.push(message) };
    await (await taskdiff.openProject?.(main.dir, options))?.prepare({ count: 0 });
    await calls.pruneOrphans(main.dir, new Set());
    await calls.flushRemovals?.(main.dir);
    const pruneWarnings = warnings.splice(0);
    main.git('gc', '--quiet', '--prune=now');
    if (hasLfs) main.git('lfs', 'prune');
    main.git('push', '--quiet', 'mirror');
    const survivingLines = new Set([
      ...findLinesInRefs(main),
      ...findLinesInSnapshots(main),
      ...findLinesInRefs(submodule),
      ...findLinesInWorktrees(main),
    ]);
    const writes = entries.filter(({ wrote }) => wrote);
    expect.soft(writes.filter(({ wrote }) => !survivingLines.has(wrote))).toEqual([]);
    const mirroredObjects = mirror.git('cat-file', '--batch-all-objects', '--batch');
    expect
      .soft(writes.filter(({ wrote, task }) => task === UNCOMMITTED_TASK && mirroredObjects.includes(wrote)))
      .toEqual([]);
    expect.soft(listIncorrectRefs(main, entries)).toEqual([]);
    const landings = listLandingsOnMain(main, entries);
    expect.soft(listLostOrRevertingCommits(main, [...entries, ...landings])).toEqual([]);
    expect.soft(listUnreviewedPaths(main, landings)).toEqual([]);
    expect.soft(main.git('tag').split('\n')).toHaveLength(tagCount);
    expect.soft(pruneWarnings.filter((warning) => !/submodule|nested repository|is now in/.test(warning))).toEqual([]);

    await calls.pruneOrphans(main.dir, new Set(), { discardWork: true });
    await calls.flushRemovals?.(main.dir);
    expect.soft(listLeftoverFiles(main)).toEqual([]);
    for (const id of TASKS) await expectCallsToWork(calls, main, id);
    expect(warnings).toEqual([]);
    main.git('gc', '--quiet');
    expectFsckClean(main);

    for (const [name, count] of Object.entries(minProgress)) expect(progress[name], name).toBeGreaterThanOrEqual(count);
    if (TASKDIFF_TORTURE_MINUTES) console.log({ seed, ...progress, writes: writes.length });
    await calls.flushRemovals?.(main.dir);
    await taskdiff.releaseCaches();
  },
);
