import { getErrorMessage } from '../util/errors.js';
import { type Check, diagnose } from '../index.js';
import { formatExamples, TASK_HELP } from './command.js';
import type { AddCommands, Context } from './context.js';
import { EXIT } from './exit.js';
import { formatTable } from './table.js';

async function runChecks(context: Context, task: string | undefined): Promise<Check[]> {
  try {
    return await diagnose(await context.resolveDirectory(task), { signal: context.signal });
  } catch (error) {
    return [
      ...(await diagnose(undefined, { signal: context.signal })),
      { name: 'worktree', status: 'problem', detail: getErrorMessage(error) },
    ];
  }
}

async function runDoctor(context: Context, task: string | undefined): Promise<void> {
  const checks = await runChecks(context, task);
  // Without an operand, the current directory need not be a repository.
  for (const check of checks)
    if (task === undefined && check.detail.startsWith('not a git repository')) check.status = 'note';
  if (checks.some(({ status }) => status === 'problem')) process.exitCode = EXIT.failed;
  const columns = (['name', 'status', 'detail'] as const).map((key) => ({
    title: key === 'name' ? 'CHECK' : key.toUpperCase(),
    text: (check: Check) => check[key],
  }));
  await context.printResult(checks, () => formatTable(columns, checks));
}

export const addDoctorCommand: AddCommands = (program, getContext) => {
  program
    .command('doctor')
    .description('check the installation, and report which backends handle this repository and why')
    .argument('[task]', TASK_HELP)
    .addHelpText('after', formatExamples('doctor', 'doctor ~/src/project --json'))
    .action((task: string | undefined) => runDoctor(getContext(), task));
};
