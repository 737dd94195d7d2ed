import { execFileSync } from 'node:child_process';
import Benchmark from 'benchmark';
import { flushRemovals } from 'taskdiff';
import { restartOversizedRunner } from './commands.js';
import type { Agent } from './agent.js';

export interface Timing {
  /** The timed call. */
  run(): Promise<unknown>;
  /** Runs before each call, untimed. */
  before?(): void;
  /** Runs after each call, untimed, and ahead of the pause between calls. */
  after?(): void;
}

export interface Row {
  call: string;
  /** Milliseconds, unless the row has a unit. */
  ours: number;
  git?: number;
  /** Other peers' times, by name. */
  others?: Record<string, number>;
  /** The minimum speedup over git or, if the row has a `unit`, the maximum value. */
  goal?: number;
  unit?: string;
}

export interface Bench {
  /** A checkout of `main`, with an `origin/main`. */
  repository: string;
  scratch: string;
  files: number;
  /** Creates a simulated agent that edits the worktree at `directory`. */
  createAgent(directory: string): Agent;
  /** Returns the median time of a call, in milliseconds. */
  measureMedian(timing: Timing): Promise<number>;
  reportRow(row: Row): void;
}

/** Selects the goal for trees of about 800, 5,000 or 78,000 files. */
export const selectGoal = ({ files }: Bench, small: number, medium: number, large: number): number =>
  files < 2000 ? small : files < 20_000 ? medium : large;

interface BenchmarkHooks {
  runTimedCall(deferred: Deferred): void;
  prepareCall(): void;
}
interface Deferred {
  benchmark: BenchmarkHooks;
  resolve(): void;
}

let measuredRepository: string | undefined;

/** Makes each measurement first wait for the background deletions in `repository`. */
export const setMeasuredRepository = (repository: string | undefined): void => void (measuredRepository = repository);

async function prepareMeasurement(): Promise<void> {
  if (measuredRepository !== undefined) await flushRemovals(measuredRepository);
  await restartOversizedRunner();
}

/** Samples single calls for about `seconds`, and at least three times. */
export async function measureMedianTime(timing: Timing, seconds: number): Promise<number> {
  await prepareMeasurement();
  return new Promise((resolve, reject) => {
    const hooks: BenchmarkHooks = {
      prepareCall: () => timing.before?.(),
      runTimedCall: (deferred) => void timing.run().then(() => deferred.resolve(), reject),
    };
    // benchmark.js compiles `setup` and `fn` from their text, so they can close over nothing.
    const benchmark = new Benchmark({
      ...hooks,
      defer: true,
      setup: 'this.benchmark.prepareCall()',
      fn: 'deferred.benchmark.runTimedCall(deferred)',
      // With a negligible `minTime`, each sample is one call.
      minTime: Number.MIN_VALUE,
      maxTime: seconds,
      minSamples: 3,
      onCycle: () => timing.after?.(),
      onComplete() {
        resolve(computeMedian(benchmark.stats.sample as number[]) * 1000);
      },
    });
    benchmark.run();
  });
}

/** Small trees get more rounds, up to 11, so that each implementation processes about `TARGET_FILE_COUNT` files. */
const MIN_ROUNDS = 3;
const TARGET_FILE_COUNT = 20_000;

export const computeMedian = (times: number[]): number => times.toSorted((a, b) => a - b)[times.length >> 1] ?? NaN;

/** Times one call. If `shouldSync` is true, first flushes earlier writes so that they do not affect the result. */
export async function timeCall(runCall: () => Promise<unknown>, shouldSync = true): Promise<number> {
  await prepareMeasurement();
  if (shouldSync) execFileSync('sync');
  const started = performance.now();
  await runCall();
  return performance.now() - started;
}

type TimedCall = () => Promise<unknown>;

/** Returns the ratio of two calls' median times. The calls alternate, so that machine load affects both equally. */
export async function measureTimeRatio(agent: Agent, runMeasured: TimedCall, runReference: TimedCall): Promise<number> {
  const times: number[][] = [[], []];
  for (const end = performance.now() + 2000; performance.now() < end;) {
    for (const [i, runCall] of [runMeasured, runReference].entries()) {
      agent.appendToFiles();
      const started = performance.now();
      await runCall();
      times[i]?.push(performance.now() - started);
    }
  }
  return computeMedian(times[0] ?? []) / computeMedian(times[1] ?? []);
}

/** Repeats `runRound`, and returns the median of each named time. For calls that need untimed steps between them. */
export async function measureRounds<Name extends string>(
  bench: Bench,
  runRound: (roundIndex: number) => Promise<Record<Name, number>>,
): Promise<Record<Name, number>> {
  const rounds: Record<Name, number>[] = [];
  const count = Math.max(MIN_ROUNDS, Math.min(11, Math.ceil(TARGET_FILE_COUNT / bench.files)));
  while (rounds.length < count) rounds.push(await runRound(rounds.length));
  return Object.fromEntries(
    Object.keys(rounds[0] ?? {}).map((name) => [name, computeMedian(rounds.map((times) => times[name as Name]))]),
  ) as Record<Name, number>;
}
