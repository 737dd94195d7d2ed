import { mapConcurrently, MAX_CONCURRENT_TASKS } from '../util/concurrency.js';
import { addBaseOption, formatExamples } from './command.js';
import type { AddCommands, Context } from './context.js';
import { EXIT } from './exit.js';
import { getOutputStream } from './output.js';
import { TaskBoard } from './task-board.js';
import { formatTasks, readTaskRow } from './task-table.js';
import { canRedraw, printLine, printJson } from './terminal.js';

async function runList(context: Context, base: string | undefined): Promise<void> {
  const tasks = await context.listTasks();
  const rows = await mapConcurrently(tasks, MAX_CONCURRENT_TASKS, async (task) =>
    readTaskRow(context, task, await task.inspect({ signal: context.signal }), base),
  );
  context.signal.throwIfAborted();
  if (rows.some(({ error }) => error)) process.exitCode = EXIT.failed;
  await context.printResult(rows, () => formatTasks(rows));
}

async function runWatch(context: Context, base: string | undefined): Promise<void> {
  if (context.json) return new TaskBoard(context, base, printJson).showTasks(() => {});
  const redraw = canRedraw(getOutputStream()) ? (await import('log-update')).default : undefined;
  let previousTable: string | undefined;
  let pendingDraw = Promise.resolve();
  const drawTable = (): void => {
    pendingDraw = pendingDraw.then(async () => {
      const table = await formatTasks(board.rows);
      if (redraw) redraw(table);
      else if (table !== previousTable) printLine(`${table}\n`);
      previousTable = table;
    });
  };
  // The first table waits for all of its rows.
  const board = new TaskBoard(context, base, () => previousTable !== undefined && drawTable());
  getOutputStream().on('resize', () => {
    // The terminal has rewrapped the previous table, so its line count is unknown.
    redraw?.done();
    console.clear();
    drawTable();
  });
  await board.showTasks(drawTable);
  await pendingDraw;
  redraw?.done();
}

export const addOverviewCommands: AddCommands = (program, getContext) => {
  addBaseOption(program.command('list'))
    .description('list the tasks with their changed lines, disk usage and status')
    .addHelpText('after', formatExamples('list', 'list --base main --json'))
    .action(({ base }: { base?: string }) => runList(getContext(), base));

  addBaseOption(program.command('watch'))
    .description('show the output of list, and update it continuously; with --json, print a line for each event')
    .addHelpText('after', formatExamples('watch', 'watch --json'))
    .action(({ base }: { base?: string }) => runWatch(getContext(), base));
};
