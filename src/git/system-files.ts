// The files that git reads from outside the repository.
import { realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import type { Call } from '../util/call.js';
import { Dependencies } from '../platform/dependencies.js';
import { statIfExists } from '../platform/files.js';
import { parseBoolean } from './config.js';
import { readGitOutput } from './run.js';

/** Where the shims in /usr/bin look for the developer tools, after DEVELOPER_DIR. `xcode-select` sets the first. */
const APPLE_DEVELOPER_DIRECTORIES = [
  '/var/db/xcode_select_link',
  '/Applications/Xcode.app/Contents/Developer',
  '/Library/Developer/CommandLineTools',
];

const isSet = (value: string | undefined): boolean => value !== undefined && parseBoolean(value) === true;

/** The path of `name` in git's directory under XDG_CONFIG_HOME; empty if there is no home directory. */
export function getXdgConfigPaths(name: string, dependencies: Dependencies): string[] {
  const home = dependencies.trackEnv('HOME');
  const base = dependencies.trackEnv('XDG_CONFIG_HOME') || (home && join(home, '.config'));
  return base ? [join(base, 'git', name)] : [];
}

/** The first `git` in the search path `path`. */
export const findGit = (path: string): string | undefined =>
  path
    .split(delimiter)
    .map((directory) => join(directory, 'git'))
    .find((file) => statIfExists(file)?.isFile());

/** The installation prefix of Apple's git, if `realProgram` is that git or the shim that starts it. */
function findApplePrefix(realProgram: string, dependencies: Dependencies): string | undefined {
  if (process.platform !== 'darwin') return undefined;
  if (realProgram !== '/usr/bin/git')
    return /^(.*\/(Developer|CommandLineTools)\/usr)\/bin\/git$/s.exec(realProgram)?.[1];
  const selected = dependencies.trackEnv('DEVELOPER_DIR');
  return [...(selected ? [join(selected, 'Contents/Developer'), selected] : []), ...APPLE_DEVELOPER_DIRECTORIES]
    .map((directory) => join(directory, 'usr'))
    .find((prefix) => dependencies.trackInode(join(prefix, 'bin/git')));
}

let cachedDirectory: { path: string; directory: string } | undefined;

/** git's own `etc`, which is fixed when git is built. Undefined if it does not exist, and git is older than 2.42. */
async function querySystemDirectory(call: Call): Promise<string | undefined> {
  const env = { GIT_EDITOR: 'echo', GIT_CONFIG_SYSTEM: undefined, GIT_CONFIG_NOSYSTEM: undefined };
  const queryPath = (...args: string[]): Promise<string> =>
    readGitOutput(call, { root: '/' }, args, { env, accept: [128, 129] });
  // An older git reveals the path only to the editor.
  const file = (await queryPath('var', 'GIT_CONFIG_SYSTEM')) || (await queryPath('config', '--system', '--edit'));
  return file ? dirname(file) : undefined;
}

/** The system-wide files called `name`, lowest precedence first. `override` replaces the one in git's `etc`. */
async function listSystemFiles(
  call: Call,
  name: string,
  dependencies: Dependencies,
  override?: string,
): Promise<string[]> {
  const path = dependencies.trackEnv('PATH') ?? '';
  const program = findGit(path);
  const realProgram = program && realpathSync.native(program);
  const applePrefix = realProgram && findApplePrefix(realProgram, dependencies);
  if (applePrefix) return [join(applePrefix, 'share/git-core', name), override ?? join('/etc', name)];
  if (override !== undefined) return [override];
  if (!program || !realProgram || realProgram === '/usr/bin/git') return [join('/etc', name)];

  if (cachedDirectory?.path !== path) {
    // git is started only if one of the likely files exists.
    const guessFile = (git: string): string => join(dirname(dirname(git)), 'etc', name);
    if (![join('/etc', name), guessFile(program), guessFile(realProgram)].some((guess) => statIfExists(guess)))
      return [guessFile(realProgram)];
    const directory = await querySystemDirectory(call);
    if (directory === undefined) return [];
    cachedDirectory = { path, directory };
  }
  return [join(cachedDirectory.directory, name)];
}

export async function findSystemAttributeFiles(call: Call, dependencies: Dependencies): Promise<string[]> {
  return isSet(dependencies.trackEnv('GIT_ATTR_NOSYSTEM')) ? [] : listSystemFiles(call, 'gitattributes', dependencies);
}

export async function findSystemConfigFiles(call: Call, dependencies: Dependencies): Promise<string[]> {
  if (isSet(dependencies.trackEnv('GIT_CONFIG_NOSYSTEM'))) return [];
  return listSystemFiles(call, 'gitconfig', dependencies, dependencies.trackEnv('GIT_CONFIG_SYSTEM'));
}

/** Lowest precedence first. */
export function findUserConfigFiles(dependencies: Dependencies): string[] {
  const home = dependencies.trackEnv('HOME');
  const global = dependencies.trackEnv('GIT_CONFIG_GLOBAL');
  if (global !== undefined) return [global];
  return [...getXdgConfigPaths('config', dependencies), ...(home ? [join(home, '.gitconfig')] : [])];
}
