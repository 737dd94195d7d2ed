// The commands that compare and merge a task with its base.
import { escapeControls } from '../util/escape.js';
import type { Status } from '../index.js';
import { abbreviateCommit, addBaseOption, addTaskCommand, formatCount } from './command.js';
import type { AddCommands, Context } from './context.js';
import { EXIT, UsageError } from './exit.js';

interface ConflictFlags {
  base?: string;
  with?: string;
  all?: boolean;
}

const joinLines = (lines: (string | false | null)[]): string =>
  lines.flatMap((line) => (line ? escapeControls(line) : [])).join('\n');

const formatStatus = (status: Status, base: string): string =>
  joinLines([
    `${status.branch ?? 'A detached HEAD'} is ${formatCount(status.ahead, 'commit')} ahead of ${base}, and ${status.behind} behind.`,
    status.isBaseDiverged && `${base} and its upstream have diverged.`,
    status.landed && 'All of its work has landed.',
    status.dirty && 'It has uncommitted work.',
    status.operation && `git ${status.operation} is in progress.`,
    ...status.unmerged.map((path) => `unmerged: ${path}`),
  ]);

async function runStatus(context: Context, name: string | undefined): Promise<void> {
  const worktree = await context.resolveWorktree(name);
  const status = await worktree.status(context.getOptions('worktree.status'));
  await context.printResult(status, () => formatStatus(status, worktree.base));
}

async function runConflicts(context: Context, name: string | undefined, flags: ConflictFlags): Promise<void> {
  const { signal } = context;
  if ([flags.all, flags.with, flags.base].filter(Boolean).length > 1 || (flags.all && name !== undefined))
    throw new UsageError('--all, --with and --base are mutually exclusive, and --all takes no task');
  if (flags.all) {
    const pairs = await (await context.getProject()).conflicts({ signal });
    if (pairs.length > 0) process.exitCode = EXIT.refused;
    const lines = pairs.flatMap(({ tasks, paths }) => paths.map((path) => `${tasks.join(' and ')}: ${path}`));
    return context.printResult(pairs, () => joinLines(lines));
  }
  const other = flags.with === undefined ? undefined : await context.resolveWorktree(flags.with);
  const paths = await (await context.resolveWorktree(name)).conflicts({ with: other, signal });
  if (paths.length > 0) process.exitCode = EXIT.refused;
  await context.printResult(paths, () => joinLines(paths));
}

async function runUpdate(context: Context, name: string | undefined): Promise<void> {
  const task = await context.resolveTask(name);
  const before = await task.inspect({ signal: context.signal });
  const updated = await task.update(context.getOptions('task.update'));
  const outcome = updated.head === before.head ? 'was up to date with' : 'has been updated from';
  await context.printResult(updated, () => escapeControls(`${task.id} ${outcome} ${task.base}.`));
}

async function runLand(context: Context, name: string | undefined): Promise<void> {
  const task = await context.resolveTask(name);
  const commit = await task.land(context.getOptions('task.land'));
  await context.printResult(commit, () =>
    escapeControls(
      commit ? `Landed ${task.id} on ${task.base} as ${abbreviateCommit(commit)}.` : `${task.id} has nothing to land.`,
    ),
  );
}

async function runSetBase(context: Context): Promise<void> {
  const [base, name] = context.command.args.toReversed();
  if (base === undefined) throw new UsageError('missing the new base');
  const task = await (await context.resolveTask(name)).setBase(base, context.getOptions('task.setBase'));
  await context.printTask(task, `The base of ${task.id} is now ${task.base}.`);
}

export const addLandingCommands: AddCommands = (program, getContext) => {
  addBaseOption(addTaskCommand(program, 'status', 'worktree.status', 'status fix-login', 'status --json')).action(
    (task?: string) => runStatus(getContext(), task),
  );

  const conflictsExamples = ['conflicts fix-login', 'conflicts fix-login --with add-tests', 'conflicts --all'];
  addBaseOption(addTaskCommand(program, 'conflicts', 'worktree.conflicts', ...conflictsExamples))
    .option('--all', 'compare every pair of tasks')
    .action((task: string | undefined, flags: ConflictFlags) => runConflicts(getContext(), task, flags));

  addTaskCommand(program, 'update', 'task.update', 'update fix-login', 'update fix-login --strategy rebase').action(
    (task?: string) => runUpdate(getContext(), task),
  );

  const landExamples = [
    'land fix-login -m "Fix the login"',
    'land fix-login --strategy merge',
    `land fix-login --expected-version "$(jq -r .version reviewed-diff.json)"`,
  ];
  addTaskCommand(program, 'land', 'task.land', ...landExamples).action((task?: string) => runLand(getContext(), task));

  addTaskCommand(program, 'set-base', 'task.setBase', 'set-base fix-login develop')
    .usage('[options] [task] <base>')
    .argument('[base]', 'the new base')
    .action(() => runSetBase(getContext()));
};
