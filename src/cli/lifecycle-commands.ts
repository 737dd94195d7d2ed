// The commands that create tasks and commit their changes.
import { getErrorMessage } from '../util/errors.js';
import { escapeControls } from '../util/escape.js';
import type { ErrorCode } from '../index.js';
import { addMethodCommand, addTaskCommand, parseCount } from './command.js';
import type { AddCommands, Context } from './context.js';
import { EXIT, getErrorCode, UsageError } from './exit.js';
import { withProgressBar } from './terminal.js';

interface SaveFlags {
  reason: string;
  message?: string;
  verify?: boolean;
}

async function runCreate(context: Context, id: string): Promise<void> {
  const [project, options] = [await context.getProject(), context.getOptions('project.create')];
  await context.printTask(await withProgressBar((onProgress) => project.create(id, { ...options, onProgress })));
  const spares = await project.spares({ signal: context.signal });
  // This process is about to exit, so a detached process refills the pool.
  if (spares.ready < spares.count) context.spawnDetached('prepare', String(spares.count), `--base=${spares.base}`);
}

async function runPrepare(context: Context, count: number | undefined): Promise<void> {
  const [project, options] = [await context.getProject(), context.getOptions<{ base?: string }>('project.prepare')];
  if (count === undefined && options.base !== undefined) throw new UsageError('--base needs a count');
  if (count !== undefined) await project.prepare({ ...options, count });
  const spares = await project.spares({ signal: context.signal });
  await context.printResult(spares, () =>
    escapeControls(
      spares.count === 0
        ? 'No spares are kept.'
        : `Spares of ${spares.base}: ${spares.ready} of ${spares.count} ready.`,
    ),
  );
}

async function runSave(context: Context, name: string | undefined, flags: SaveFlags): Promise<void> {
  const worktree = await context.resolveWorktree(name);
  // The user's own checkout is committed only if the command line names it.
  if (name === undefined && !(await context.findTaskByPath(worktree.path)))
    throw new UsageError(`${worktree.path} is not a task; pass a task's id, or "." to commit this working tree`);
  let result: string;
  let code: ErrorCode | undefined;
  try {
    const message = flags.message ?? `cezar autosave (${flags.reason})`;
    const commit = await worktree.commit(message, { ...context.getOptions('worktree.commit'), verify: !!flags.verify });
    result = context.warnings.length > 0 ? 'failed' : commit ? 'committed' : 'nothing-to-do';
  } catch (error) {
    code = getErrorCode(error);
    result = ['conflict', 'in_progress', 'dirty'].includes(code) ? 'refused' : 'failed';
    context.warn({ message: `autosave ${result} in ${worktree.path}: ${getErrorMessage(error)}` });
  }
  if (result === 'refused' || result === 'failed') process.exitCode = EXIT[result];
  await context.printResult({ result, code, warnings: context.warnings }, () => result);
}

export const addLifecycleCommands: AddCommands = (program, getContext) => {
  const createExamples = ['create fix-login --base main', 'create run-17 --branch-prefix agent/ --json'];
  addMethodCommand(program, 'create', 'project.create', ...createExamples)
    .argument('<id>', 'the task id')
    .action((id: string) => runCreate(getContext(), id));

  addMethodCommand(program, 'prepare', 'project.prepare', 'prepare 2', 'prepare 0')
    .argument(
      '[count]',
      'the number of spare checkouts; 0 deletes them (default: print the current number)',
      parseCount,
    )
    .action((count?: number) => runPrepare(getContext(), count));

  addTaskCommand(program, 'save', 'worktree.commit', 'save fix-login', 'save fix-login --reason pre-PR')
    .option('--reason <text>', 'the reason in the default commit message', 'turn end')
    .option('-m, --message <text>', 'the complete commit message')
    .action((task: string | undefined, flags: SaveFlags) => runSave(getContext(), task, flags));
};
