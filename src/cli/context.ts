// The state of one command: its options, its output, and the resolution of its operands to tasks.
import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { MethodName } from '../api/method-table.js';
import { statIfExists } from '../platform/files.js';
import { escapeControls } from '../util/escape.js';
import {
  isTaskId,
  openProject,
  openWorktree,
  type Project,
  type Task,
  TaskdiffError,
  type Warning,
  type Worktree,
  type WorktreeOptions,
} from '../index.js';
import { readMethodOptions, replaceOptionsWithFlags } from './command.js';
import { UsageError } from './exit.js';
import { printPaged } from './pager.js';
import { formatPatch, printLine, printError, printJson } from './terminal.js';

export interface GlobalOptions {
  directory?: string;
  json?: boolean;
  worktreesDir?: string;
  branchPrefix?: string;
}

/** Adds commands to `program`. `getContext` may be called after the command line is parsed. */
export type AddCommands = (program: Command, getContext: () => Context) => void;

function ignoreNotFound(error: unknown): undefined {
  if (error instanceof TaskdiffError && error.code === 'not_found') return undefined;
  throw error;
}

export class Context {
  readonly json: boolean;
  readonly cwd: string;
  readonly warnings: string[] = [];
  #project: Promise<Project> | undefined;

  constructor(
    readonly command: Command,
    readonly globalOptions: GlobalOptions,
    readonly signal: AbortSignal,
  ) {
    this.json = globalOptions.json ?? false;
    this.cwd = resolve(globalOptions.directory ?? '.');
  }

  /** The options for a call of `method`: the values of its flags, and `signal`. */
  getOptions<Options = object>(method: MethodName): Options {
    return { ...readMethodOptions(this.command, method), signal: this.signal } as Options;
  }

  /** Prints `result` as JSON, or else the human-readable text, unless that is empty. */
  async printResult(result: unknown, formatText: () => string | Promise<string>): Promise<void> {
    if (this.json) return printJson(result);
    const text = await formatText();
    if (text !== '') printLine(text);
  }

  printTask({ id, path, branch, base }: Task, text = path): Promise<void> {
    return this.printResult({ id, path, branch, base, baseBranch: base }, () => escapeControls(text));
  }

  /** `isBinary` selects base64 in JSON, whose strings cannot hold bytes that are not UTF-8. */
  async printPatch(patch: Buffer, isBinary?: boolean, extraFields?: object): Promise<void> {
    if (!this.json) return printPaged(this, 'diff', formatPatch(patch));
    printJson({ patch: isBinary ? { base64: patch.toString('base64') } : patch.toString(), ...extraFields });
  }

  readonly warn = (warning: Pick<Warning, 'message'>): void => {
    const message = replaceOptionsWithFlags(warning.message);
    this.warnings.push(message);
    printError(message);
  };

  getProject(): Promise<Project> {
    const { worktreesDir, branchPrefix } = this.globalOptions;
    const options = { worktreesDir, branchPrefix, onWarning: this.warn, signal: this.signal };
    return (this.#project ??= openProject(this.cwd, options));
  }

  async listTasks(): Promise<Task[]> {
    return (await this.getProject()).tasks({ signal: this.signal });
  }

  /** Starts another command on the same project, which may outlive this process. */
  spawnDetached(...args: string[]): void {
    const { worktreesDir } = this.globalOptions;
    const globalFlags = worktreesDir === undefined ? [] : [`--worktrees-dir=${worktreesDir}`];
    const argv = [process.argv[1] as string, ...globalFlags, ...args];
    const child = spawn(process.execPath, argv, { cwd: this.cwd, detached: true, stdio: 'ignore' });
    child.on('error', () => {}).unref();
  }

  async findTaskById(id: string): Promise<Task | undefined> {
    if (!isTaskId(id)) return undefined;
    return this.getProject()
      .then((project) => project.task(id, { signal: this.signal }))
      .catch(ignoreNotFound);
  }

  async findTaskByPath(path: string): Promise<Task | undefined> {
    return (await this.listTasks()).find((task) => task.path === path);
  }

  /** `name` is a task's id, or a path in its worktree. */
  async resolveTask(name = '.'): Promise<Task> {
    const task =
      (await this.findTaskById(name)) ?? (await this.findTaskByPath((await this.resolveWorktree(name)).path));
    if (!task) throw new UsageError(`${await this.#resolvePath(name)} is not in a task; pass a task's id`);
    return task;
  }

  async #resolvePath(name: string): Promise<string> {
    const path = resolve(this.cwd, name);
    if (name === '' || !statIfExists(path)) throw await this.createNotFoundError(name === '.' ? path : name);
    return path;
  }

  async createNotFoundError(name: string): Promise<TaskdiffError> {
    const tasks = isTaskId(name) ? await this.listTasks().catch(() => []) : [];
    const { distance } = await import('fastest-levenshtein');
    const getDistance = (id: string): number =>
      id.startsWith(name) ? 1 : distance(id.toLowerCase(), name.toLowerCase());
    const [nearest] = tasks.map(({ id }) => id).sort((a, b) => getDistance(a) - getDistance(b));
    const hint =
      nearest !== undefined && getDistance(nearest) <= Math.max(2, name.length / 3) ? `; did you mean ${nearest}?` : '';
    return new TaskdiffError('not_found', `no such task or directory: ${name}${hint}`);
  }

  /** `name` is a task's id, or else a path. */
  async resolveDirectory(name = '.'): Promise<string> {
    return (await this.findTaskById(name))?.path ?? this.#resolvePath(name);
  }

  /** `name` is a task's id, or else a path. The command's flags for `openWorktree`, such as `--base`, apply. */
  async resolveWorktree(name = '.'): Promise<Worktree> {
    const task = await this.findTaskById(name);
    const options = this.getOptions<WorktreeOptions>('openWorktree');
    if (task && options.base === undefined && options.taskBranch === undefined) return task;
    return openWorktree(task?.path ?? (await this.#resolvePath(name)), { ...options, onWarning: this.warn });
  }
}
