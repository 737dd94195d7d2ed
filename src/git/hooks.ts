import { accessSync, closeSync, constants, openSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Call } from '../util/call.js';
import { UnsupportedError } from '../util/fallback.js';
import { withScratchDirectory } from '../platform/scratch.js';
import { Config } from './config.js';
import type { Location } from './location.js';
import { readGitOutput, GitFailedError, type GitOptions, runGit, runProgram } from './run.js';

type HookContext = Location & { config: Config };

/** Undefined if only git can expand `core.hooksPath`, as with `~user/`. Such a path is absolute. */
function findHooksDirectory({ config, root, commonDir }: HookContext): string | undefined {
  try {
    return config.resolvePath('core.hookspath', root) ?? join(commonDir, 'hooks');
  } catch (error) {
    if (error instanceof UnsupportedError) return undefined;
    throw error;
  }
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

const isDefinedInConfig = ({ config }: HookContext, name: string): boolean =>
  config.entries.some(([key, value]) => value === name && /^hook\..+\.event$/s.test(key));

/** False only if git would run nothing for the event `name`. */
export function hasHook(repository: HookContext, name: string): boolean {
  if (!repository.config.getBoolean(`hook.${name}.enabled`, true)) return false;
  const directory = findHooksDirectory(repository);
  return directory === undefined || isDefinedInConfig(repository, name) || isExecutable(join(directory, name));
}

export interface HookOptions extends Pick<GitOptions, 'env' | 'timeout'> {
  /** The working tree in which the hook runs. Default: the repository's `root`. */
  root?: string;
}

/** Runs the hook, if there is one, as git would. If it fails, throws a `GitFailedError` with the code `hook_failed`. */
export async function runHook(
  call: Call,
  repository: HookContext,
  name: string,
  args: string[],
  options: HookOptions,
): Promise<void> {
  if (!hasHook(repository, name)) return;
  const { root = repository.root, timeout } = options;
  // `safe.bareRepository` may keep git from discovering a bare repository.
  const hookEnv = { ...(root === repository.gitDir && { GIT_DIR: root }), ...options.env };
  await withScratchDirectory(async (scratch) => {
    const path = join(scratch, 'output');
    const log = { path, descriptor: openSync(path, 'a') };
    try {
      const directory = findHooksDirectory(repository);
      if (directory === undefined || isDefinedInConfig(repository, name)) {
        const config = directory === undefined ? [] : [`core.hooksPath=${directory}`];
        await runGit(call, { root }, ['hook', 'run', '--ignore-missing', name, '--', ...args], {
          env: hookEnv,
          timeout,
          config,
          log,
        });
        return;
      }
      // git puts its own programs first on a hook's PATH, so that the hook can load `git-sh-setup`.
      const execPath = await readGitOutput(call, { root }, ['--exec-path']);
      const env = {
        GIT_EXEC_PATH: execPath,
        PATH: execPath + delimiter + process.env.PATH,
        GIT_PREFIX: '',
        ...hookEnv,
      };
      const program = join(directory, name);
      await runProgram(call, { label: `the ${name} hook`, program, args, cwd: root }, { env, timeout, log });
    } catch (error) {
      if (error instanceof GitFailedError) error.code = 'hook_failed';
      throw error;
    } finally {
      closeSync(log.descriptor);
    }
  });
}
