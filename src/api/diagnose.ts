// Checks the installation.
import { readFileSync } from 'node:fs';
import { type Abortable, runCall } from '../util/call.js';
import { getErrorMessage } from '../util/errors.js';
import { resolvePackagePath, IS_BUNDLED } from '../platform/package-root.js';
import { getMachineName, getRuntimeName } from '../platform/runtime.js';
import { getAddonLoadError } from '../backends/native/addon.js';
import { readGitOutput } from '../git/run.js';
import { findGit } from '../git/system-files.js';
import { disableNodegit, getNodegitLoadError } from '../backends/nodegit/handles.js';
import { explain } from './explain.js';

export interface Check {
  name: string;
  /** A `note` is worth knowing, and needs no action. */
  status: 'ok' | 'note' | 'problem';
  detail: string;
}

/** The first with `git add --sparse`. */
const MIN_GIT_VERSION = '2.34';

async function checkGit(options: Abortable): Promise<Omit<Check, 'name'>> {
  try {
    const detail = await runCall('diagnose', '/', options, (call) => readGitOutput(call, { root: '/' }, ['version']));
    const isOld = (/\d[\d.]*/.exec(detail)?.[0] ?? '').localeCompare(MIN_GIT_VERSION, 'en', { numeric: true }) < 0;
    return isOld
      ? { status: 'problem', detail: `${detail}; ${MIN_GIT_VERSION} or later is needed` }
      : { status: 'ok', detail };
  } catch (error) {
    return { status: 'problem', detail: getErrorMessage(error) };
  }
}

async function checkRepository(path: string, options: Abortable): Promise<Check[]> {
  try {
    const { root, repository, engine, writesNeedGit } = await explain(path, options);
    const describeBackend = (name: string, { implementation, reason }: typeof engine | typeof repository): Check =>
      implementation === 'git'
        ? { name, status: 'note', detail: `git, because ${reason}` }
        : { name, status: 'ok', detail: implementation };
    return [
      { name: 'worktree', status: 'ok', detail: root },
      describeBackend('refs', repository),
      describeBackend('diffs', engine),
      ...(writesNeedGit ? [describeBackend('writes', { implementation: 'git', reason: writesNeedGit })] : []),
    ];
  } catch (error) {
    const detail = getErrorMessage(error);
    return [{ name: 'worktree', status: 'problem', detail }];
  }
}

export const readPackageVersion = (): string =>
  (JSON.parse(readFileSync(resolvePackagePath('package.json'), 'utf8')) as { version: string }).version;

/** With a path, it also says what serves that working tree, and why. */
export async function diagnose(path?: string, options: Abortable = {}): Promise<Check[]> {
  const [addonError, nodegitError] = [getAddonLoadError(), getNodegitLoadError()];
  return [
    {
      name: 'taskdiff',
      status: 'ok',
      detail: `${IS_BUNDLED ? 'bundled' : readPackageVersion()} on ${getRuntimeName()}, ${getMachineName()}`,
    },
    { name: 'addon', status: addonError ? 'problem' : 'ok', detail: addonError ?? 'loaded' },
    {
      name: 'nodegit',
      status: nodegitError ? 'note' : 'ok',
      detail: nodegitError ? `${nodegitError}, so git reads reflogs and unusual revisions` : 'loaded',
    },
    { name: 'git', ...(await checkGit(options)) },
    ...(path === undefined ? [] : await checkRepository(path, options)),
  ];
}

/** For a process that ends soon, in which loading nodegit would cost more than it saves. */
export function preferFastStartup(): void {
  if (findGit(process.env.PATH ?? '')) disableNodegit();
}
