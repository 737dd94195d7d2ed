import { type Command, Option } from 'commander';
import { type ChangedFile, type Counts, type TaskOptions, type Worktree } from '../index.js';
import { addBaseOption, addMethodOptions, addTaskCommand, formatCount, parseDate } from './command.js';
import type { AddCommands, Context } from './context.js';
import { UsageError } from './exit.js';
import { writeOutput } from './output.js';
import { printPaged } from './pager.js';
import { PATHS_HELP, splitOperands, toWorktreePath, toWorktreePaths } from './path-operands.js';
import { type Column, formatTable } from './table.js';
import { formatFileContent, formatStat, printError, printJson } from './terminal.js';

interface DiffFlags extends TaskOptions {
  stat?: boolean;
  shortstat?: boolean;
  forApply?: boolean;
  maxBytes?: number;
}

/** If the files change during each attempt, `diff --json` prints a null `version`. */
const MAX_DIFF_ATTEMPTS = 3;

const FILE_COLUMNS: Column<ChangedFile>[] = [
  { title: 'STATUS', text: ({ status }) => status },
  { title: 'ADDS', text: ({ adds, binary }) => (binary ? 'binary' : `+${adds}`), alignRight: true, style: 'green' },
  { title: 'DELS', text: ({ dels, binary }) => (binary ? '' : `-${dels}`), alignRight: true, style: 'red' },
  {
    title: 'PATH',
    text: ({ path, oldPath }) => (oldPath === undefined ? path : `${oldPath} => ${path}`),
    shrinks: true,
  },
];

/** The format of `git diff --shortstat`. */
function formatShortstat({ adds, dels, files }: Counts): string {
  if (files === 0) return '';
  const insertions = adds > 0 || dels === 0 ? `, ${formatCount(adds, 'insertion')}(+)` : '';
  const deletions = dels > 0 || adds === 0 ? `, ${formatCount(dels, 'deletion')}(-)` : '';
  return ` ${formatCount(files, 'file')} changed${insertions}${deletions}`;
}

function addDiffOperands(command: Command): Command {
  addMethodOptions(command.argument('[paths...]', PATHS_HELP), 'openWorktree');
  // The library ignores a malformed time, but on a command line it is a usage error.
  command.options.find(({ long }) => long === '--run-started-at')?.argParser((text) => parseDate(text).toISOString());
  return command;
}

function warnIfRepointed(context: Context, isRepointed: unknown): void {
  if (isRepointed && !context.json) printError("HEAD has left the task's branch, so only the run's changes are shown");
}

async function resolveOperands(context: Context): Promise<{ worktree: Worktree; paths?: string[] }> {
  const { names, paths } = splitOperands(context.command, 1);
  const worktree = await context.resolveWorktree(names[0]);
  return { worktree, paths: toWorktreePaths(context, worktree, paths) };
}

async function runDiff(context: Context, flags: DiffFlags): Promise<void> {
  const { forApply, maxBytes } = flags;
  if (!flags.shortstat && (flags.taskBranch ?? flags.runStartedAt) !== undefined)
    throw new UsageError('--task-branch and --run-started-at need --shortstat');
  const { worktree, paths } = await resolveOperands(context);
  const range = { ...context.getOptions('worktree.counts'), paths };
  if (flags.shortstat) {
    const counts = await worktree.counts(range);
    warnIfRepointed(context, counts.repointed);
    return context.printResult(counts, () => formatShortstat(counts));
  }
  if (flags.stat) {
    const stat = await worktree.stat(range);
    return context.json ? printJson({ stat: stat.trim() }) : printPaged(context, 'diff', formatStat(stat));
  }
  const readPatch = (): Promise<Buffer> => worktree.patch({ ...range, forApply, maxBytes: maxBytes ?? Infinity });
  if (!context.json) return context.printPatch(await readPatch());
  const readVersion = async (): Promise<string> => (await worktree.changes({ ...range, patchCap: 0 })).version;
  // The version must identify this patch, so it is read both before and after.
  for (let attempt = 1; ; attempt++) {
    const [version, patch] = [await readVersion(), await readPatch()];
    const isStable = version === (await readVersion());
    if (isStable || attempt === MAX_DIFF_ATTEMPTS)
      return context.printPatch(patch, forApply, { version: isStable ? version : null });
  }
}

async function runChanges(context: Context): Promise<void> {
  const { worktree, paths } = await resolveOperands(context);
  const options = { ...context.getOptions('worktree.changes'), paths };
  const changes = await worktree.changes(context.json ? options : { ...options, patchCap: 0 });
  warnIfRepointed(context, changes.repointedHead);
  await context.printResult(changes, async () =>
    changes.files.length === 0
      ? ''
      : `${await formatTable(FILE_COLUMNS, changes.files)}\n\n${formatShortstat(changes.stat).trim()}\nversion ${changes.version}`,
  );
}

async function runReadFile(context: Context): Promise<void> {
  const [file, name] = context.command.args.toReversed();
  if (file === undefined) throw new UsageError('missing the path of the file to read');
  const worktree = await context.resolveWorktree(name);
  const options = context.getOptions<{ maxBytes?: number }>('worktree.readFile');
  options.maxBytes ??= Infinity;
  const content = await worktree.readFile(toWorktreePath(context, worktree, file), options);
  if (context.json) printJson({ base64: content.toString('base64') });
  else writeOutput(formatFileContent(content));
}

export const addDiffCommands: AddCommands = (program, getContext) => {
  const diffExamples = [
    'diff fix-login',
    'diff --stat --base develop',
    'diff --from head -w -- src',
    'diff fix-login --shortstat --json',
  ];
  addDiffOperands(addTaskCommand(program, 'diff', 'worktree.patch', ...diffExamples))
    .addOption(new Option('--stat', 'print a line for each file').conflicts(['shortstat', 'forApply', 'maxBytes']))
    .addOption(new Option('--shortstat', 'print the totals').conflicts(['forApply', 'maxBytes']))
    .action((_task, _paths, flags: DiffFlags) => runDiff(getContext(), flags));

  addDiffOperands(
    addTaskCommand(
      program,
      'changes',
      'worktree.changes',
      'changes fix-login',
      'changes fix-login --json --patch-cap 5000',
    ),
  ).action(() => runChanges(getContext()));

  addBaseOption(addTaskCommand(program, 'read-file', 'worktree.readFile', 'read-file fix-login src/login.ts --at base'))
    .usage('[options] [task] <file>')
    .argument('[file]', 'the path of the file')
    .action(() => runReadFile(getContext()));
};
