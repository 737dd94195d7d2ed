// The commands for a task's commits and checkpoints.
import type { Checkpoint, Commit, RestoreOptions } from '../index.js';
import { abbreviateCommit, addBaseOption, addMethodOptions, addTaskCommand, formatCount } from './command.js';
import type { AddCommands, Context } from './context.js';
import { UsageError } from './exit.js';
import { printPaged } from './pager.js';
import { PATHS_HELP, splitOperands, toWorktreePaths } from './path-operands.js';
import { type Column, formatTable } from './table.js';

const formatTime = (date: Date): string => date.toJSON()?.replace(/\.\d+Z$/, 'Z') ?? '';

const COMMIT_COLUMNS: Column<Commit>[] = [
  { title: 'COMMIT', text: abbreviateCommit },
  { title: 'DATE', text: ({ author }) => formatTime(author.date) },
  { title: 'AUTHOR', text: ({ author }) => author.name, shrinks: true },
  { title: 'SUBJECT', text: ({ subject }) => subject, shrinks: true },
];

const CHECKPOINT_COLUMNS: Column<Checkpoint>[] = [
  { title: 'COMMIT', text: abbreviateCommit },
  { title: 'TAKEN', text: ({ createdAt }) => formatTime(createdAt) },
  { title: 'SKIPPED', text: ({ skipped }) => String(skipped.length || ''), alignRight: true },
  { title: 'LABEL', text: ({ label }) => label ?? '', shrinks: true },
];

const printRows = <Row>(context: Context, columns: Column<Row>[], rows: Row[]): Promise<void> =>
  context.printResult(rows, () => (rows.length === 0 ? '' : formatTable(columns, rows)));

async function runLog(context: Context, task: string | undefined): Promise<void> {
  const commits = await (await context.resolveWorktree(task)).commits(context.getOptions('worktree.commits'));
  if (context.json || commits.length === 0) return printRows(context, COMMIT_COLUMNS, commits);
  await printPaged(context, 'log', `${await formatTable(COMMIT_COLUMNS, commits)}\n`);
}

async function runCheckpoint(context: Context, task: string | undefined): Promise<void> {
  const checkpoint = await (await context.resolveWorktree(task)).checkpoint(context.getOptions('worktree.checkpoint'));
  if (!context.json)
    for (const path of checkpoint.skipped) context.warn({ message: `the checkpoint does not include ${path}` });
  await context.printResult(checkpoint, () => checkpoint.commit);
}

async function runCheckpoints(context: Context, task: string | undefined, shouldDrop?: boolean): Promise<void> {
  const options = context.getOptions<{ before?: Date }>('worktree.dropCheckpoints');
  if (options.before && !shouldDrop) throw new UsageError('--before needs --drop');
  const worktree = await context.resolveWorktree(task);
  if (!shouldDrop)
    return printRows(context, CHECKPOINT_COLUMNS, await worktree.checkpoints({ signal: context.signal }));
  const dropped = await worktree.dropCheckpoints(options);
  await context.printResult({ dropped }, () => `Dropped ${formatCount(dropped, 'checkpoint')}.`);
}

async function runRestore(context: Context): Promise<void> {
  const { names, paths } = splitOperands(context.command, 2);
  const commit = names.pop();
  if (commit === undefined) throw new UsageError('missing the checkpoint to restore');
  const worktree = await context.resolveWorktree(names[0]);
  const options = context.getOptions<RestoreOptions>('worktree.restore');
  const restored = await worktree.restore({ commit }, { ...options, paths: toWorktreePaths(context, worktree, paths) });
  const undo = `${abbreviateCommit(restored.undo)}${options.head ? ' with --head' : ''}`;
  await context.printResult(
    restored,
    () => `Restored ${formatCount(restored.changed.length, 'file')}. To undo that, restore ${undo}.`,
  );
}

export const addReviewCommands: AddCommands = (program, getContext) => {
  addBaseOption(addTaskCommand(program, 'log', 'worktree.commits', 'log fix-login', 'log -n 1 --json')).action(
    (task?: string) => runLog(getContext(), task),
  );

  addTaskCommand(
    program,
    'checkpoint',
    'worktree.checkpoint',
    'checkpoint fix-login --label "before the refactoring"',
  ).action((task?: string) => runCheckpoint(getContext(), task));

  const checkpoints = addTaskCommand(program, 'checkpoints', 'worktree.checkpoints', 'checkpoints fix-login')
    .option('--drop', 'delete the checkpoints instead of listing them')
    .action((task: string | undefined, { drop }: { drop?: boolean }) => runCheckpoints(getContext(), task, drop));
  addMethodOptions(checkpoints, 'worktree.dropCheckpoints');

  const restoreExamples = ['restore fix-login 3f2a91c07b1e', 'restore 3f2a91c07b1e -- src/login.ts'];
  addTaskCommand(program, 'restore', 'worktree.restore', ...restoreExamples)
    .usage('[options] [task] <checkpoint> [-- paths...]')
    .argument('[checkpoint]', "a checkpoint's commit, or any other commit")
    .argument('[paths...]', PATHS_HELP)
    .action(() => runRestore(getContext()));
};
