// Times the `taskdiff` command, from process start to exit.
import { strictEqual } from 'node:assert';
import { join } from 'node:path';
import { runProcess } from './commands.js';
import { gitDiffs } from './git-diffs.js';
import { type Bench, measureTimeRatio } from './measure.js';
import { refreshIndexes } from './agent.js';
import { createCopiedIndexContext } from './worktrees.js';

export const COMMAND = join(import.meta.dirname, '../dist/cli/main.cjs');

export async function runCommand({ repository }: Bench, line: string): Promise<string> {
  const { status, output, errors } = await runProcess(
    { cwd: repository },
    process.execPath,
    COMMAND,
    ...line.split(' '),
  );
  if (status !== 0) throw new Error(errors);
  return output;
}

export async function benchCommandLine(bench: Bench): Promise<void> {
  const agent = bench.createAgent((await runCommand(bench, 'create command')).trimEnd());
  await refreshIndexes(agent.directory);
  const context = createCopiedIndexContext(agent.makeInitialEdits().directory);
  const diffByCommand = (): Promise<string> => runCommand(bench, 'diff command');
  const diffByGit = (): Promise<string> => gitDiffs.worktreeDiff(context, 'main', Infinity);
  const runEmptyNode = (): Promise<unknown> => runProcess(context, process.execPath, '-e', '');
  strictEqual(await diffByCommand(), await diffByGit());

  const timeAfterEdit = (runCall: () => Promise<unknown>): Promise<number> =>
    bench.measureMedian({ before: () => agent.appendToFiles(), run: runCall });
  const others = { 'Node, doing nothing': await timeAfterEdit(runEmptyNode) };
  bench.reportRow({
    call: 'taskdiff diff',
    ours: await timeAfterEdit(diffByCommand),
    git: await timeAfterEdit(diffByGit),
    others,
  });
  if (bench.files < 2000)
    bench.reportRow({
      call: "taskdiff diff, over Node's time",
      ours: await measureTimeRatio(agent, diffByCommand, runEmptyNode),
      unit: 'x',
      goal: 2,
    });
  await runCommand(bench, 'remove command --discard-work');
}
