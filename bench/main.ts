// docs/performance.md describes the options.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { configure, flushRemovals, releaseCaches } from 'taskdiff';
import { drawChart } from './chart.js';
import { benchCommandLine } from './command-line.js';
import { runGitSync, isolateGit, stopRunner } from './commands.js';
import { benchDiffs } from './diffs.js';
import { benchFallbacks } from './fallbacks.js';
import { benchInterfaces } from './interfaces.js';
import { benchLanding } from './landing.js';
import { benchLifecycle, benchRecovery } from './lifecycle.js';
import { benchLoad, benchSoak } from './load.js';
import { benchMainApi, benchManyTasks, benchManyWatches } from './main-api.js';
import { type Bench, measureMedianTime, setMeasuredRepository } from './measure.js';
import { benchQueries } from './queries.js';
import { benchReady } from './ready.js';
import { formatTable, meetsGoal, formatProgressLine, type Result } from './report.js';
import { benchReview } from './review.js';
import { benchServer } from './server.js';
import { type Shape, SHAPES } from './shapes.js';
import { refreshIndexes, cloneForBench, Agent } from './agent.js';
import { getCachedRepository, type Tree } from './trees.js';
import { benchIdle, benchWatch } from './watch.js';
import { benchWorkspace } from './workspace.js';

const SUITES: Record<string, (bench: Bench) => Promise<void>> = {
  diffs: benchDiffs,
  watch: benchWatch,
  api: benchMainApi,
  tasks: benchManyTasks,
  lifecycle: benchLifecycle,
  recovery: benchRecovery,
  queries: benchQueries,
  review: benchReview,
  landing: benchLanding,
  ready: benchReady,
  workspace: benchWorkspace,
  server: benchServer,
  command: benchCommandLine,
  interfaces: benchInterfaces,
  fallbacks: benchFallbacks,
  load: benchLoad,
  soak: benchSoak,
  idle: benchIdle,
  crowd: benchManyWatches,
};
/** Excludes `crowd`, which alone takes a quarter of an hour. */
const DEFAULT_SUITES = Object.keys(SUITES)
  .filter((name) => name !== 'crowd')
  .join();
const CALL_SUITES = 'diffs,watch,lifecycle,recovery,queries,review,landing,workspace,server,command,interfaces';
const LINUX_FILE_BYTES = 16_600;
const GUARD = {
  tree: { files: 50_000, bytes: 2000 },
  suites: 'diffs,watch,lifecycle,workspace,fallbacks',
  seconds: 0.3,
  share: 0.5,
};

const { values: options } = parseArgs({
  options: {
    repo: { type: 'string', multiple: true },
    shapes: { type: 'string' },
    files: { type: 'string' },
    only: { type: 'string' },
    seconds: { type: 'string' },
    json: { type: 'string' },
    guard: { type: 'boolean' },
    'no-resident': { type: 'boolean' },
  },
});

interface Subject extends Omit<Shape, 'tree'> {
  name: string;
  source: string | Tree;
  suites: string;
  /** The highest goal ratio that applies. */
  highestGoal?: number;
}

const resolveCallerPath = (path: string): string => resolve(process.env.INIT_CWD ?? '', path);

function selectByName<T>(from: Record<string, T>, names: string, option: string): [string, T][] {
  return names.split(',').map((name) => {
    if (!from[name])
      throw new Error(`unknown name "${name}" for ${option}: expected one of ${Object.keys(from).join(', ')}`);
    return [name, from[name]];
  });
}

function chooseSubjects(): Subject[] {
  const createGeneratedSubject = (tree: Tree, suites: string): Subject => ({
    name: `${tree.files.toLocaleString('en')} files`,
    source: tree,
    suites,
  });
  if (options.guard) return [createGeneratedSubject(GUARD.tree, GUARD.suites)];
  const shapes = options.shapes
    ? selectByName(SHAPES, options.shapes === 'all' ? Object.keys(SHAPES).join() : options.shapes, '--shapes')
    : [];
  const sizes = options.files ?? (options.repo || options.shapes ? undefined : '800,5000,78000');
  return [
    ...(sizes?.split(',') ?? []).map((files) =>
      createGeneratedSubject({ files: Number(files), bytes: LINUX_FILE_BYTES }, DEFAULT_SUITES),
    ),
    ...(options.repo ?? [])
      .map(resolveCallerPath)
      .map((source) => ({ name: basename(source), source, suites: CALL_SUITES })),
    ...shapes.map(([name, { tree, ...shape }]) => ({
      name,
      source: tree,
      ...shape,
      suites: CALL_SUITES,
      highestGoal: 1,
    })),
  ];
}

async function measureSubject({
  name,
  source,
  suites,
  prepareRepository,
  addExtraFiles,
  highestGoal,
}: Subject): Promise<Result[]> {
  const results: Result[] = [];
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'taskdiff-bench-')));
  try {
    const repository = join(scratch, 'repository');
    cloneForBench(typeof source === 'string' ? source : await getCachedRepository(source), repository);
    prepareRepository?.(repository);
    await refreshIndexes(repository);
    const bench: Bench = {
      repository,
      scratch,
      files: runGitSync(repository, 'ls-files', '-z').split('\0').length - 1,
      createAgent: (directory) => new Agent(directory, addExtraFiles),
      measureMedian: (timing) =>
        measureMedianTime(timing, Number(options.seconds ?? (options.guard ? GUARD.seconds : 1))),
      reportRow(row) {
        const result = { tree: name, ...row, ...(highestGoal && row.git && { goal: highestGoal }) };
        results.push(result);
        console.error(formatProgressLine(result));
      },
    };
    setMeasuredRepository(repository);
    for (const [, runSuite] of selectByName(SUITES, options.only ?? suites, '--only')) {
      await runSuite(bench);
      await flushRemovals(repository);
      await releaseCaches();
    }
    return results;
  } finally {
    setMeasuredRepository(undefined);
    rmSync(scratch, { recursive: true, force: true, maxRetries: 10 });
  }
}

async function measureSubjects(): Promise<Result[]> {
  const results: Result[] = [];
  try {
    for (const subject of chooseSubjects()) results.push(...(await measureSubject(subject)));
  } finally {
    stopRunner();
  }
  return results;
}

/** A shared machine can stall for a moment, so a call must be too slow in a second run as well. */
async function enforceGuard(results: Result[]): Promise<void> {
  const isTooSlow = (row: Result): boolean => row.git !== undefined && !meetsGoal(row, GUARD.share);
  const slowCalls = new Set(results.filter(isTooSlow).map(({ call }) => call));
  const confirmed =
    slowCalls.size === 0 ? [] : (await measureSubjects()).filter((row) => slowCalls.has(row.call) && isTooSlow(row));
  for (const row of confirmed) console.log(`Below half of its goal: ${formatProgressLine(row)}`);
  if (confirmed.length > 0) process.exitCode = 1;
  else console.log('Each ratio is at least half of its goal.');
}

function writeOutput(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  console.error(`Wrote ${path}`);
}

isolateGit();
if (options['no-resident']) configure({ memoryBudget: 0 });
const results = await measureSubjects();

const machine = `${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.version}, ${runGitSync('.', 'version')}`;
console.log(
  `\n${machine}. taskdiff's milliseconds / git's, and the ratio. Bold misses its goal.\n\n${formatTable(results)}\n`,
);
writeOutput(
  options.json ? resolveCallerPath(options.json) : join(import.meta.dirname, '../build/bench.json'),
  JSON.stringify({ machine, results }, null, 2),
);
if (Object.keys(options).every((name) => name === 'json' || name === 'seconds'))
  writeOutput(join(import.meta.dirname, '../docs/speed.svg'), drawChart(results));

if (options.guard) await enforceGuard(results);
