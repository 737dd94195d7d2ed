// Declares commands and their options from the method table.
import { type Command, InvalidArgumentError, Option } from 'commander';
import { METHOD_TABLE, type MethodName, type Parameter, type ValueType } from '../api/method-table.js';
import { NAMED_POINTS } from '../api/validate-options.js';
import { parseTime } from '../util/time.js';

export const TASK_HELP = "a task's id, or a worktree's path (default: the current directory)";

export function parseCount(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('The value must be a non-negative integer.');
  return Number(text);
}

export function parseDate(text: string): Date {
  if (parseTime(text) === null) throw new InvalidArgumentError('The value must be like 2026-03-01T12:00:00Z.');
  return new Date(text);
}

const PARSERS: Partial<Record<ValueType & string, (text: string) => unknown>> = {
  integer: parseCount,
  limit: parseCount,
  date: parseDate,
  point: (text) => NAMED_POINTS.find((name) => name === text) ?? { commit: text },
};

function createOption(flag: string, { type, help }: Parameter): Option {
  if (typeof type !== 'string') return new Option(flag, `${help} (default: ${type[0]})`).choices(type);
  const option = new Option(flag, flag.startsWith('--no-') ? `do not ${help}` : help);
  const parser = PARSERS[type];
  return parser ? option.argParser(parser) : option;
}

/** The options of `method` that have a flag, by their names in the library. */
const listFlags = (method: MethodName): [string, Option][] =>
  Object.entries(METHOD_TABLE[method].options ?? {}).flatMap(([name, parameter]) =>
    parameter.flag === undefined ? [] : [[name, createOption(parameter.flag, parameter)]],
  );

/** Adds the flags of `method`, or only those of the options in `names`. */
export function addMethodOptions(command: Command, method: MethodName, names?: string[]): Command {
  for (const [name, option] of listFlags(method)) if (names?.includes(name) ?? true) command.addOption(option);
  return command;
}

export const addBaseOption = (command: Command): Command => addMethodOptions(command, 'openWorktree', ['base']);

/** Adds a command with the summary and the flags of `method`. */
export const addMethodCommand = (program: Command, name: string, method: MethodName, ...examples: string[]): Command =>
  addMethodOptions(program.command(name), method)
    .description(METHOD_TABLE[method].summary)
    .addHelpText('after', formatExamples(...examples));

/** As `addMethodCommand`, for a command whose first operand is an optional task. */
export const addTaskCommand: typeof addMethodCommand = (...args) =>
  addMethodCommand(...args).argument('[task]', TASK_HELP);

/** The parsed flags of `method`, under their names in the library. */
export const readMethodOptions = (command: Command, method: MethodName): Record<string, unknown> =>
  Object.fromEntries(listFlags(method).map(([name, option]) => [name, command.getOptionValue(option.attributeName())]));

/** Replaces each library option that `message` names, such as `allowPaths` or `head: true`, with its flag. */
export function replaceOptionsWithFlags(message: string): string {
  const flags = new Map<string, string | undefined>();
  for (const { options = {} } of Object.values(METHOD_TABLE))
    for (const [name, { type, flag }] of Object.entries(options)) {
      const longFlag = flag?.match(/--[\w-]+/)?.[0];
      if (!longFlag) continue;
      if (type === 'boolean') flags.set(`${name}: ${!longFlag.startsWith('--no-')}`, longFlag);
      // A name of one word, such as `base`, also occurs as an ordinary word.
      else if (/[A-Z]/.test(name)) flags.set(name, longFlag);
    }
  return message.replace(/(?<=^| )\w+(: (true|false))?(?=$|[ ,;:])/g, (text) => flags.get(text) ?? text);
}

export const formatExamples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  taskdiff ${line}`).join('\n')}`;

export const abbreviateCommit = ({ commit }: { commit: string }): string => commit.slice(0, 12);

export const formatCount = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
