// Opens a workspace for a grader, which trusts neither its config nor its index.
import { join } from 'node:path';
import type { Call } from '../util/call.js';
import { getConfiguration } from '../util/configure.js';
import { UnsupportedError } from '../util/fallback.js';
import { HermeticGit } from './git-cli/hermetic.js';
import type { HermeticEngine, Workspace } from '../repository/hermetic.js';
import { HermeticNative } from './native/hermetic.js';
import type { ConfigEntry } from '../git/config.js';
import type { Location } from '../git/location.js';
import { readRefFile, parseSymbolicTarget } from '../git/ref-text.js';
import { readGitOutput } from '../git/run.js';
import { readRef } from './files/ref-files.js';
import { routeHermeticEngine } from './routes.js';

/**
 * HEAD's id, or null. Unlike a Repository, this reads no config and no object, since either could
 * make git run a program that the workspace names.
 */
export async function readHermeticHead(call: Call, location: Location): Promise<string | null> {
  // With any other ref storage, git leaves a HEAD file that points to this name.
  if (parseSymbolicTarget(readRefFile(join(location.gitDir, 'HEAD'))) === 'refs/heads/.invalid') {
    return (
      (await readGitOutput(call, location, ['rev-parse', '--verify', '--quiet', 'HEAD'], {
        accept: [1],
        env: { GIT_ALLOW_PROTOCOL: '' },
      })) || null
    );
  }
  try {
    return readRef(location, 'HEAD').id;
  } catch (error) {
    if (error instanceof UnsupportedError) return null;
    throw error;
  }
}

const HERMETIC_CONFIG: ConfigEntry[] = [
  ['core.filemode', 'true'],
  ['core.quotepath', 'false'],
];

export function createHermeticEngine(original: Workspace): HermeticEngine {
  const workspace = { ...original, config: [...HERMETIC_CONFIG, ...original.config] };
  const git = new HermeticGit(workspace);
  return getConfiguration().engine === 'git'
    ? git
    : routeHermeticEngine({ native: new HermeticNative(workspace) }, git);
}
