// The commands that remove and recover tasks.
import { realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { getErrorMessage } from '../util/errors.js';
import { lstatIfExists, statIfExists } from '../platform/files.js';
import { escapeControls } from '../util/escape.js';
import { isTaskId, type Pruned, type Removal, type Task, type TaskRecovery } from '../index.js';
import { addMethodCommand } from './command.js';
import type { AddCommands, Context } from './context.js';
import { getErrorCode, EXIT, UsageError } from './exit.js';
import { type Column, formatTable } from './table.js';
import { withProgressBar } from './terminal.js';

interface PruneOptions {
  keep?: string[];
  landed?: boolean;
  dryRun?: boolean;
}

const formatMinute = (date: Date): string => `${date.toISOString().slice(0, 16).replace('T', ' ')} UTC`;

const RECOVERY_COLUMNS: Column<TaskRecovery>[] = [
  { title: 'TASK', text: ({ id }) => id, shrinks: true },
  { title: 'SAVED', text: ({ savedAt }) => formatMinute(savedAt) },
  { title: 'EXPIRES', text: ({ expiresAt }) => formatMinute(expiresAt) },
  {
    title: 'EARLIER SAVES',
    text: ({ earlier }) => earlier.map((commit) => commit.slice(0, 10)).join(' '),
    shrinks: true,
  },
];

async function printRemovals(context: Context, { removed, kept }: Pruned): Promise<void> {
  for (const { id, message } of kept) context.warn({ message: `kept ${id}: ${message}` });
  if (context.warnings.length > 0) process.exitCode = EXIT.failed;
  const getIds = (removals: Removal[]): string[] => removals.map(({ id }) => id);
  const dropped = removed.flatMap((removal) => removal.dropped.map((path) => `${removal.id}/${path}`));
  const formatRemoval = ({ id, saved }: Removal): string =>
    `removed ${id}${saved ? '; "taskdiff recover" brings its work back' : ''}`;
  const result = {
    removed: getIds(removed),
    saved: getIds(removed.filter(({ saved }) => saved)),
    dropped,
    kept,
    warnings: context.warnings,
  };
  await context.printResult(result, () =>
    [...removed.map(formatRemoval), ...dropped.map((path) => `too large to keep: ${path}`)]
      .map(escapeControls)
      .join('\n'),
  );
}

/** Returns a task, or the path of a worktree that is not a task. */
async function resolveRemovalTarget(context: Context, name: string): Promise<Task | string> {
  const absolutePath = resolve(context.cwd, name);
  // A symbolic link in the last path component is not resolved.
  const path = join(
    statIfExists(dirname(absolutePath)) ? realpathSync.native(dirname(absolutePath)) : dirname(absolutePath),
    basename(absolutePath),
  );
  const task = isTaskId(name) ? await context.findTaskById(name) : await context.findTaskByPath(path);
  if (!task && (name === '' || isTaskId(name) || !lstatIfExists(path))) throw await context.createNotFoundError(name);
  return task ?? path;
}

/** If any of `names` is invalid, nothing is removed. */
async function runRemove(context: Context, names: string[]): Promise<void> {
  const project = await context.getProject();
  const targets: (Task | string)[] = [];
  for (const name of new Set(names)) targets.push(await resolveRemovalTarget(context, name));
  const pruned: Pruned = { removed: [], kept: [] };
  for (const target of targets) {
    const isPath = typeof target === 'string';
    try {
      pruned.removed.push(
        await (isPath
          ? project.removeWorktree(target, context.getOptions('project.removeWorktree'))
          : target.remove(context.getOptions('task.remove'))),
      );
    } catch (error) {
      pruned.kept.push({ id: isPath ? target : target.id, code: getErrorCode(error), message: getErrorMessage(error) });
    }
  }
  await printRemovals(context, pruned);
}

async function runPrune(context: Context, all: boolean | undefined): Promise<void> {
  const { keep, ...options } = context.getOptions<PruneOptions>('project.prune');
  if (!(keep ?? options.landed) === !all)
    throw new UsageError('pass either --all, or at least one of --keep and --landed');
  const invalidId = keep?.find((id) => !isTaskId(id));
  if (invalidId !== undefined) throw new UsageError(`--keep: ${JSON.stringify(invalidId)} is not a valid task id`);
  const pruned = await (await context.getProject()).prune({ ...options, keep: keep ?? [] });
  if (!options.dryRun) return printRemovals(context, pruned);
  for (const { id, message } of pruned.kept) context.warn({ message: `kept ${id}: ${message}` });
  const wouldRemove = pruned.removed.map(({ id }) => id);
  await context.printResult({ wouldRemove, warnings: context.warnings }, () =>
    wouldRemove.map((id) => escapeControls(`would remove ${id}`)).join('\n'),
  );
}

async function runFlush(context: Context): Promise<void> {
  await (await context.getProject()).flushRemovals(context.getOptions('project.flushRemovals'));
  if (context.warnings.length > 0) process.exitCode = EXIT.failed;
  await context.printResult({ warnings: context.warnings }, () => '');
}

async function runRecover(context: Context, id: string | undefined, commitPrefix: string | undefined): Promise<void> {
  const [project, { signal }] = [await context.getProject(), context];
  if (id === undefined) {
    if (commitPrefix !== undefined) throw new UsageError("--commit needs a task's id");
    const recoveries = await project.recoveries({ signal });
    const rows = recoveries.map((recovery) => ({
      ...recovery,
      runId: recovery.id,
      ref: `refs/taskdiff/recovery/${recovery.id}`,
    }));
    return context.printResult(rows, () => (rows.length > 0 ? formatTable(RECOVERY_COLUMNS, rows) : 'No saved work.'));
  }
  const earlierCommits = commitPrefix
    ? (await project.recoveries({ signal })).find((recovery) => recovery.id === id)?.earlier
    : undefined;
  const commit = earlierCommits?.find((save) => save.startsWith(commitPrefix ?? '')) ?? commitPrefix;
  await context.printTask(await withProgressBar((onProgress) => project.recover(id, { commit, signal, onProgress })));
}

export const addRemovalCommands: AddCommands = (program, getContext) => {
  addMethodCommand(program, 'remove', 'task.remove', 'remove fix-login add-tests', 'remove fix-login --keep-branch')
    .argument('<tasks...>', "tasks' ids, or worktrees' paths that contain a slash")
    .action((tasks: string[]) => runRemove(getContext(), tasks));

  addMethodCommand(program, 'prune', 'project.prune', 'prune --keep fix-login add-tests --dry-run', 'prune --landed')
    .option('--all', 'remove all tasks')
    .action(({ all }: { all?: boolean }) => runPrune(getContext(), all));

  addMethodCommand(program, 'flush-removals', 'project.flushRemovals', 'flush-removals').action(() =>
    runFlush(getContext()),
  );

  addMethodCommand(program, 'recover', 'project.recover', 'recover', 'recover fix-login')
    .argument('[id]', 'the task id (default: list the recoveries)')
    .action((id: string | undefined, { commit }: { commit?: string }) => runRecover(getContext(), id, commit));
};
