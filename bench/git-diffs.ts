// The git commands that the task diffs replace.
import { parseShortstat } from 'taskdiff';
import { truncateText } from '../src/drop-in/task-diffs.js';
import { runProcess, runGit, type CommandContext } from './commands.js';

export async function resolveBaseByGit(context: CommandContext, base: string): Promise<string> {
  const tryGit = async (...args: string[]): Promise<boolean> =>
    (await runProcess(context, 'git', ...args)).status === 0;
  const remote = `origin/${base}`;
  const hasRemoteBranch = base !== 'HEAD' && (await tryGit('rev-parse', '--verify', '--quiet', `${remote}^{commit}`));
  return hasRemoteBranch && !(await tryGit('merge-base', '--is-ancestor', remote, base)) ? remote : base;
}

async function prepareDiff(context: CommandContext, base: string): Promise<string> {
  const baseTip = await resolveBaseByGit(context, base);
  await runGit(context, 'add', '-N', '.');
  return (await runProcess(context, 'git', 'merge-base', baseTip, 'HEAD')).output.trim() || baseTip;
}

const runDiff = (context: CommandContext, ancestor: string, ...args: string[]): Promise<string> =>
  runGit(context, 'diff', '--no-color', '--no-ext-diff', '--src-prefix=a/', '--dst-prefix=b/', ...args, ancestor, '--');

/** Each returns the result of the taskdiff call of that name; `collectChanges` returns only counts and patches. */
export const gitDiffs = {
  worktreeShortstat: async (context: CommandContext, base: string) =>
    parseShortstat(await runDiff(context, await prepareDiff(context, base), '--shortstat')),
  worktreeDiffStat: async (context: CommandContext, base: string) =>
    (await runDiff(context, await prepareDiff(context, base), '--stat=80')).trim(),
  worktreeDiff: async (context: CommandContext, base: string, cap = 400_000) =>
    truncateText(await runDiff(context, await prepareDiff(context, base)), cap, 'diff'),
  async collectChanges(context: CommandContext, base: string) {
    // One process prints both counts and patches, which is faster for git than two processes.
    const [numstat = '', ...patches] = (
      await runDiff(context, await prepareDiff(context, base), '--numstat', '--patch')
    ).split(/^(?=diff --git )/m);
    const counts = numstat.split('\n').map((line) => line.split('\t').map((count) => Number(count) || 0));
    return patches.map((patch, i) => ({
      adds: counts[i]?.[0],
      dels: counts[i]?.[1],
      patch: truncateText(patch, 200_000, 'patch'),
    }));
  },
};
