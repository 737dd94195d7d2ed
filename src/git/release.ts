// The release of the git on the PATH.
import { parse } from 'node:path';
import type { Call } from '../util/call.js';
import { runGit } from './run.js';

let cached: { searchPath: string | undefined; version: number[] } | undefined;

/** Starts `git version` once for each value of `PATH`. */
export async function isGitAtLeast(call: Call, major: number, minor: number): Promise<boolean> {
  const searchPath = process.env.PATH;
  if (!cached || cached.searchPath !== searchPath) {
    const { output } = await runGit(call, { root: parse(process.execPath).root }, ['version']);
    cached = { searchPath, version: output.toString().match(/\d+/g)?.map(Number) ?? [] };
  }
  const [actualMajor = 0, actualMinor = 0] = cached.version;
  return actualMajor === major ? actualMinor >= minor : actualMajor > major;
}
