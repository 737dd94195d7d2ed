import { execFileSync, fork } from 'node:child_process';

/** The working directory, additional environment variables and standard input of a command. */
export interface CommandContext {
  cwd: string;
  env?: Record<string, string>;
  input?: string;
}

interface Reply {
  id: number;
  status: number;
  output: string;
  errors: string;
  /** The RSS of the runner process. */
  rssBytes: number;
}

/** A new runner uses about 50 MB. At three times that size, spawning git is a third slower. */
const MAX_RUNNER_BYTES = 64e6;

const pendingRequests = new Map<number, (reply: Reply) => void>();
let runner: ReturnType<typeof fork> | undefined;
let runnerRssBytes = 0;
let lastId = 0;

function startRunner(): ReturnType<typeof fork> {
  return fork(new URL('git-runner.js', import.meta.url), { execArgv: [], serialization: 'advanced' }).on(
    'message',
    (reply: Reply) => {
      runnerRssBytes = reply.rssBytes;
      pendingRequests.get(reply.id)?.(reply);
      pendingRequests.delete(reply.id);
    },
  );
}

export function stopRunner(): void {
  runner?.disconnect();
  runner = undefined;
}

export function runProcess(context: CommandContext, program: string, ...args: string[]): Promise<Reply> {
  runner ??= startRunner();
  runner.send({ id: ++lastId, program, args, ...context });
  return new Promise((resolve) => pendingRequests.set(lastId, resolve));
}

/** Restarts an idle runner that has reached `MAX_RUNNER_BYTES`. Call it before a measurement, not during one. */
export async function restartOversizedRunner(): Promise<void> {
  if (runnerRssBytes < MAX_RUNNER_BYTES || pendingRequests.size > 0) return;
  stopRunner();
  await runProcess({ cwd: '.' }, 'git', 'version');
}

export async function runGit(context: CommandContext, ...args: string[]): Promise<string> {
  const { status, output, errors } = await runProcess(context, 'git', ...args);
  if (status !== 0) throw new Error(`git ${args.join(' ')}: ${errors}`);
  return output;
}

/** Runs git synchronously, for untimed setup. */
export function runGitSync(cwd: string, ...args: string[]): string {
  return execFileSync('git', args, {
    cwd,
    encoding: 'utf8',
    maxBuffer: Infinity,
    stdio: ['ignore', 'pipe', 'pipe'],
  }).trimEnd();
}

/** Keeps the machine's config out of the measurement. */
export function isolateGit(): void {
  // Loading these certificates would take longer than the rest of Node's startup.
  delete process.env.NODE_EXTRA_CA_CERTS;
  const settings = {
    'user.name': 'Bench',
    'user.email': 'bench@example.com',
    'gc.auto': '0',
    'maintenance.auto': 'false',
    'init.defaultBranch': 'main',
  };
  Object.assign(process.env, {
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CONFIG_COUNT: String(Object.keys(settings).length),
  });
  Object.entries(settings).forEach(([key, value], i) =>
    Object.assign(process.env, { [`GIT_CONFIG_KEY_${i}`]: key, [`GIT_CONFIG_VALUE_${i}`]: value }),
  );
}
