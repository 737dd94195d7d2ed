import type { Call } from '../../util/call.js';
import { readGitOutput, type GitOptions, type GitDirectories } from '../../git/run.js';

/** Runs git for a query of refs or history. Null if it prints nothing, as with an accepted exit code. */
export async function queryGit(
  call: Call,
  directories: GitDirectories,
  args: string[],
  options?: GitOptions,
): Promise<string | null> {
  call.repository = 'git';
  return (await readGitOutput(call, directories, args, options)) || null;
}
