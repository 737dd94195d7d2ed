import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, relative } from 'node:path';
import { runGitSync } from './commands.js';
import type { Bench } from './measure.js';

/** Both figures are in milliseconds. */
export interface StatLoop {
  /** Returns the median time of 21 passes that use every core. */
  measureMedian(this: void): number;
  /** Returns the CPU time of one single-threaded pass, without warming the kernel's caches. */
  measurePassCpuTime(): number;
}

/** Compiles stat-loop.c, and writes the list of tracked files in `directories` for it. */
export function buildStatLoop({ scratch }: Bench, ...directories: string[]): StatLoop {
  const [program, list] = [join(scratch, 'stat-loop'), join(scratch, 'stat-loop.list')];
  execFileSync('cc', ['-O2', '-pthread', '-o', program, join(import.meta.dirname, 'stat-loop.c')]);
  const cwd = directories[0] as string;
  const listPaths = (directory: string): string =>
    runGitSync(directory, 'ls-files', '-z').replace(/[^\0]+/g, (path) => join(relative(cwd, directory), path));
  writeFileSync(list, directories.map(listPaths).join(''));
  const runLoop = (threads: number, passes: number): string[] =>
    execFileSync(program, [list, `${threads}`, `${passes}`], { cwd, encoding: 'utf8' }).split(' ');
  return {
    measureMedian: () => Number(runLoop(availableParallelism(), 21)[0]),
    measurePassCpuTime: () => Number(runLoop(1, 1)[1]),
  };
}
