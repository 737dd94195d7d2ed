// Loads config without libgit2, which misses some sources and does not report which files it read.
import { dirname, isAbsolute, join } from 'node:path';
import type { Call } from '../util/call.js';
import { UnsupportedError } from '../util/fallback.js';
import { Dependencies } from '../platform/dependencies.js';
import { statIfExists } from '../platform/files.js';
import { parseConfig } from './config-syntax.js';
import { Config, type ConfigEntry, expandHome } from './config.js';
import { type Location, resolveRealDirectory } from './location.js';
import { readRefFile } from './ref-text.js';
import { readGitOutput, type GitOptions, type GitDirectories } from './run.js';
import { findSystemConfigFiles, findUserConfigFiles } from './system-files.js';

const MAX_INCLUDE_DEPTH = 10;

/** git's wildmatch. Undefined if only git can evaluate `glob`. */
export type MatchGlob = (glob: string, path: string) => boolean | undefined;

const toDirectoryGlob = (glob: string): string => (glob.endsWith('/') ? `${glob}**` : glob);

class ConfigLoader {
  readonly entries: ConfigEntry[] = [];
  needsRemoteUrls = false;

  constructor(
    private readonly location: Location,
    private readonly dependencies: Dependencies,
    private readonly matchGlob: MatchGlob,
    private readonly remoteUrls: readonly string[],
  ) {}

  addFile(path: string, depth = 0, isOptional = false): void {
    if (depth > MAX_INCLUDE_DEPTH) throw new UnsupportedError('config includes nest too deeply');
    const text = this.dependencies.trackText(path);
    if (text === undefined && !isOptional && statIfExists(path)?.isFile())
      throw new UnsupportedError(`cannot read ${path}`);
    for (const entry of parseConfig(text ?? '')) {
      this.entries.push(entry);
      const [key, value] = entry;
      const condition = /^includeif\.(.*)\.path$/s.exec(key)?.[1];
      if (value && (key === 'include.path' || (condition !== undefined && this.#evaluateCondition(condition, path)))) {
        const included = expandHome(value);
        this.addFile(isAbsolute(included) ? included : `${dirname(path)}/${included}`, depth + 1);
      }
    }
  }

  addEnvironment(): void {
    const count = this.dependencies.trackEnv('GIT_CONFIG_COUNT') || '0';
    if (this.dependencies.trackEnv('GIT_CONFIG_PARAMETERS') || !/^\d+$/.test(count))
      throw new UnsupportedError('config comes from a parent git');
    for (let i = 0; i < Number(count); i++) {
      const [, section, subsection, name] =
        /^([^.]+)(\..*)?(\.[^.]+)$/s.exec(this.dependencies.trackEnv(`GIT_CONFIG_KEY_${i}`) ?? '') ?? [];
      const value = this.dependencies.trackEnv(`GIT_CONFIG_VALUE_${i}`);
      if (!section || !name || value === undefined || /^include/i.test(section))
        throw new UnsupportedError('GIT_CONFIG_COUNT has an invalid or unsupported entry');
      this.entries.push([section.toLowerCase() + (subsection ?? '') + name.toLowerCase(), value]);
    }
  }

  #matchesGlob(glob: string, subject: string): boolean {
    const result = this.matchGlob(glob, subject);
    if (result === undefined) throw new UnsupportedError('only git can evaluate an include condition');
    return result;
  }

  #evaluateCondition(condition: string, file: string): boolean {
    const [, kind, glob = ''] = /^(gitdir|gitdir\/i|onbranch|hasconfig:remote\.\*\.url):(.*)$/s.exec(condition) ?? [];
    // A newer git may support the condition, and may then ignore a file that taskdiff would commit.
    if (kind === undefined) throw new UnsupportedError(`only git can evaluate the include condition ${condition}`);
    if (kind === 'onbranch') {
      const branch = /^ref: refs\/heads\/([^\r\n]*)/.exec(
        this.dependencies.trackValue(() => readRefFile(join(this.location.gitDir, 'HEAD'))) ?? '',
      )?.[1];
      if (branch === '.invalid') throw new UnsupportedError('the branch is in a reftable');
      return branch !== undefined && this.#matchesGlob(toDirectoryGlob(glob), branch);
    }
    if (kind.startsWith('hasconfig')) {
      this.needsRemoteUrls = true;
      return this.remoteUrls.some((url) => this.#matchesGlob(glob, url));
    }
    const escapeDirectory = (directory: string): string => resolveRealDirectory(directory).replace(/[*?[\\]/g, '\\$&');
    let pattern = glob;
    if (glob.startsWith('~/')) pattern = escapeDirectory(expandHome('~')) + glob.slice(1);
    else if (glob.startsWith('./')) pattern = escapeDirectory(dirname(resolveRealDirectory(file))) + glob.slice(1);
    else if (!isAbsolute(expandHome(glob))) pattern = `**/${glob}`;
    const foldCase = (text: string): string =>
      kind === 'gitdir' ? text : text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
    const { gitDir, gitDirAsNamed = gitDir } = this.location;
    return [gitDir, gitDirAsNamed].some((path) =>
      this.#matchesGlob(foldCase(toDirectoryGlob(pattern)), foldCase(path)),
    );
  }
}

async function readConfigFiles(
  call: Call,
  location: Location,
  dependencies: Dependencies,
  matchGlob: MatchGlob,
): Promise<ConfigEntry[]> {
  const [systemFiles, userFiles] = [await findSystemConfigFiles(call, dependencies), findUserConfigFiles(dependencies)];
  const loadEntries = (remoteUrls: string[]): ConfigLoader => {
    const loader = new ConfigLoader(location, dependencies, matchGlob, remoteUrls);
    for (const file of systemFiles) loader.addFile(file);
    // git skips a user-level file that it has no permission to read.
    for (const file of userFiles) loader.addFile(file, 0, true);
    const outerCount = loader.entries.length;
    loader.addFile(join(location.commonDir, 'config'));
    if (new Config(loader.entries.slice(outerCount)).getBoolean('extensions.worktreeconfig')) {
      loader.addFile(join(location.gitDir, 'config.worktree'));
    }
    loader.addEnvironment();
    return loader;
  };
  const firstPass = loadEntries([]);
  if (!firstPass.needsRemoteUrls) return firstPass.entries;
  return loadEntries(
    firstPass.entries.flatMap(([key, value]) => (/^remote\..*\.url$/s.test(key) && value ? [value] : [])),
  ).entries;
}

export async function readConfigWithGit(
  call: Call,
  directories: GitDirectories,
  scope: string[] = [],
  options?: GitOptions,
): Promise<ConfigEntry[]> {
  const records = (await readGitOutput(call, directories, ['config', '--list', '-z', ...scope], options))
    .split('\0')
    .slice(0, -1);
  return records.map((record) => {
    const end = record.indexOf('\n');
    return end < 0 ? [record, null] : [record.slice(0, end), record.slice(end + 1)];
  });
}

export async function loadConfig(
  call: Call,
  location: Location,
  dependencies: Dependencies,
  matchGlob: MatchGlob,
): Promise<Config> {
  try {
    return new Config(await readConfigFiles(call, location, dependencies, matchGlob));
  } catch (error) {
    if (!(error instanceof UnsupportedError)) throw error;
    call.declined.push(error.message);
    dependencies.markUncacheable();
    return new Config(await readConfigWithGit(call, location));
  }
}
