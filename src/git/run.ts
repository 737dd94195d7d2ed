import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { withAbortGracePeriod, type Call, getObjectOverride, withAbortListener } from '../util/call.js';
import { getConfiguration } from '../util/configure.js';
import { TaskdiffError } from '../util/errors.js';
import { getErrno, readIfExists, statIfExists } from '../platform/files.js';

export class GitMissingError extends TaskdiffError {
  constructor(message: string) {
    super('git_missing', message);
  }
}

export class GitFailedError extends TaskdiffError {
  constructor(
    message: string,
    readonly status: number | null,
  ) {
    super('git_failed', message);
  }
}

/** The directories in which git runs. `gitDir` prevents the discovery of a parent repository. */
export interface GitDirectories {
  root: string;
  gitDir?: string;
  commonDir?: string;
  /** The same directory through the caller's symbolic links, which an `includeIf` may name. */
  gitDirAsNamed?: string;
}

export interface GitOptions {
  /** Each is `key=value`. */
  config?: readonly string[];
  env?: Record<string, string | undefined>;
  input?: string | Buffer;
  /** Exit codes, besides 0, that count as success. */
  accept?: readonly number[];
  timeout?: number;
  /** Receives stdout instead of the result. Returning false stops git, which counts as success. */
  onOutput?: (chunk: Buffer) => boolean;
  /** An open file that receives all output. A background job of a hook would keep a pipe open. */
  log?: { descriptor: number; path: string };
}

export interface GitResult {
  status: number;
  output: Buffer;
  errors: string;
}

/** These would point git at another repository, or change its output format. */
const EXCLUDED_ENV_NAMES = new RegExp(
  '^(COLUMNS|GIT_(DIR|WORK_TREE|IMPLICIT_WORK_TREE|COMMON_DIR|INDEX_FILE|PREFIX|CONFIG|NAMESPACE|QUARANTINE_PATH' +
    '|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|GRAFT_FILE|SHALLOW_FILE|REPLACE_REF_BASE|NO_REPLACE_OBJECTS' +
    '|REFERENCE_BACKEND|(REF|OBJECT)_STORAGE_FORMAT' +
    '|CEILING_DIRECTORIES|ATTR_SOURCE|EXTERNAL_DIFF|DIFF_OPTS|REFLOG_ACTION|\\w+_PATHSPECS))$',
);
const MAX_STDERR_LENGTH = 8192;
const KILL_GRACE_PERIOD_MS = 1000;

function createEnvironment(extra: GitOptions['env']): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !EXCLUDED_ENV_NAMES.test(name));
  return { ...Object.fromEntries(inherited), GIT_OPTIONAL_LOCKS: '0', GIT_TERMINAL_PROMPT: '0', ...extra };
}

/** git's last error lines, and the line before them, in which a shell or a filter often names the root cause. */
function extractCause(errors: string): string {
  const lines = errors.split('\n').filter((line) => line.trim() !== '' && !/^(hint|warning):/.test(line));
  const isErrorLine = (line: string): boolean => /^(fatal|error):/.test(line);
  const first = lines.findIndex(isErrorLine);
  const relevantLines =
    first < 0 ? lines.slice(-4) : [...lines.slice(0, first).slice(-1), ...lines.filter(isErrorLine).slice(-4)];
  return relevantLines.map((line) => line.trim()).join('; ');
}

export interface Program {
  /** The program's name in error messages. */
  label: string;
  program: string;
  args: readonly string[];
  cwd: string;
}

export function runGit(
  call: Call,
  directories: GitDirectories,
  args: readonly string[],
  options: GitOptions = {},
): Promise<GitResult> {
  const directoryOptions = directories.gitDir
    ? [`--git-dir=${directories.gitDirAsNamed ?? directories.gitDir}`, `--work-tree=${directories.root}`]
    : [];
  const config = (options.config ?? []).flatMap((setting) => ['-c', setting]);
  return runProgram(
    call,
    { label: `git ${args[0]}`, program: 'git', args: [...directoryOptions, ...config, ...args], cwd: directories.root },
    { ...options, env: { GIT_OBJECT_DIRECTORY: getObjectOverride(call, directories.commonDir), ...options.env } },
  );
}

export function runProgram(
  call: Call,
  { label, program, args, cwd }: Program,
  options: GitOptions,
): Promise<GitResult> {
  call.signal?.throwIfAborted();
  call.counters.processesStarted++;
  // A separate process group allows killing git's hooks, filters and signing program with it.
  const usesProcessGroup = process.platform !== 'win32';
  const { log } = options;
  const stdio = ['pipe' as const, log?.descriptor, log?.descriptor];
  const child = spawn(program, args, { cwd, env: createEnvironment(options.env), detached: usesProcessGroup, stdio });

  let stopReason: Error | 'enoughOutput' | undefined;
  const sendSignal = (signal: NodeJS.Signals): void => {
    try {
      if (child.pid) process.kill(usesProcessGroup ? -child.pid : child.pid, signal);
    } catch {
      // The process has already exited.
    }
  };
  const stopProcess = (reason: Error | 'enoughOutput'): void => {
    if (stopReason) return;
    stopReason = reason;
    // On SIGTERM git removes its lock files.
    sendSignal('SIGTERM');
    clearTimeout(timer);
    timer = setTimeout(() => sendSignal('SIGKILL'), KILL_GRACE_PERIOD_MS);
    child.stdout?.destroy();
    child.stderr?.destroy();
  };
  const timeout = options.timeout ?? getConfiguration().gitTimeout;
  let timer = setTimeout(
    () => stopProcess(new GitFailedError(`${label} did not finish within ${timeout} ms`, null)),
    timeout,
  );

  const result = new Promise<GitResult>((resolve, reject) => {
    child.on('error', (error) => {
      clearTimeout(timer);
      if (getErrno(error) !== 'ENOENT' || program !== 'git') return reject(error);
      if (!statIfExists(cwd)) return reject(new TaskdiffError('not_found', `no such directory: ${cwd}`));
      const fallbackReason = call.declined.at(-1);
      reject(
        new GitMissingError(
          `git is not on the PATH${fallbackReason ? `, and is needed because ${fallbackReason}` : ''}`,
        ),
      );
    });
    if (!child.pid) return;

    const chunks: Buffer[] = [];
    let errors = '';
    child.stdin?.on('error', () => {}).end(options.input);
    child.stderr
      ?.setEncoding('utf8')
      .on('data', (text: string) => (errors = (errors + text).slice(-MAX_STDERR_LENGTH)));
    child.stdout?.on('data', (chunk: Buffer) => {
      try {
        if (!options.onOutput) chunks.push(chunk);
        else if (!options.onOutput(chunk)) stopProcess('enoughOutput');
      } catch (error) {
        stopProcess(error as Error);
      }
    });
    // A daemon that a hook started may keep git's stderr open.
    child.on('exit', () => setTimeout(() => child.stderr?.destroy(), KILL_GRACE_PERIOD_MS).unref());
    child.on('close', (code, signal) => {
      clearTimeout(timer);
      // A child process of git may have outlived it.
      if (stopReason) sendSignal('SIGKILL');
      if (stopReason instanceof Error) return reject(stopReason);
      const status = stopReason ? 0 : code;
      if (status === 0 || (status !== null && options.accept?.includes(status))) {
        return resolve({ status, output: Buffer.concat(chunks), errors });
      }
      if (log) errors = readIfExists(log.path)?.subarray(-MAX_STDERR_LENGTH).toString() ?? '';
      reject(new GitFailedError(`${label}: ${extractCause(errors) || `ended with ${signal ?? code}`}`, code));
    });
  });
  if (call.inBackground) for (const handle of [child, timer, ...(child.stdio as (Socket | null)[])]) handle?.unref?.();
  const abortError = new Error('aborted');
  return withAbortListener(call.signal, () => stopProcess(abortError), withAbortGracePeriod(call, result)).then(
    (gitResult) => gitResult ?? Promise.reject(abortError),
  );
}

/** Starts git with no timeout and no output. It does not keep the host alive, and may outlive it. */
export function startDetachedGit(call: Call, cwd: string, args: readonly string[]): void {
  call.counters.processesStarted++;
  spawn('git', args, { cwd, env: createEnvironment({}), detached: true, stdio: 'ignore' })
    .on('error', () => {})
    .unref();
}

/** git's output without its final newline. */
export async function readGitOutput(...args: Parameters<typeof runGit>): Promise<string> {
  return (await runGit(...args)).output.toString().replace(/\n$/, '');
}
