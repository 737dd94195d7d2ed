import { lstatSync, mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { Dependencies } from '../platform/dependencies.js';
import { requireArgument, TaskdiffError } from '../util/errors.js';
import { isMissing, statIfExists } from '../platform/files.js';

/** The directories of one working tree, as real paths. See gitrepository-layout(5). */
export interface Location {
  root: string;
  gitDir: string;
  commonDir: string;
  /** `gitDir` through the caller's symbolic links, if that is a different path. */
  gitDirAsNamed?: string;
}

export const isLinked = (location: Location): boolean => location.gitDir !== location.commonDir;

/** The directory that moves with `commonDir`: the main checkout, or the bare repository itself. */
export const getRepositoryHome = (commonDir: string): string =>
  basename(commonDir) === '.git' ? dirname(commonDir) : commonDir;

export function resolveRealDirectory(path: string): string {
  requireArgument(typeof path === 'string' && /^[^\0]+$/.test(path), 'the path must be a string, and not empty');
  try {
    return realpathSync.native(path);
  } catch (error) {
    throw isMissing(error) ? new TaskdiffError('not_found', `no such directory: ${path}`) : error;
  }
}

export const isWithin = (path: string, directory: string): boolean => (path + sep).startsWith(join(directory, sep));

/** Also true for two mounts of one directory. */
export function isSameDirectory(first: string, second: string): boolean {
  const [a, b] = [statIfExists(first), statIfExists(second)];
  return a !== undefined && a.dev === b?.dev && a.ino === b.ino;
}

/** Resolves the longest prefix of `path` that exists. */
export function resolveRealPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(resolveRealPath(dirname(path)), basename(path));
  }
}

/** Resolves a path that git stored in a file. It is not normalized, so that symlinks are followed before `..`. */
export function resolveStoredPath(base: string, line: string): string {
  const path = line.replace(/[\r\n]+$/, '');
  return isAbsolute(path) ? path : base + sep + path;
}

/** HEAD may be a symbolic link, which dangles once its branch is packed. */
function hasHead(gitDir: string): boolean {
  const path = `${gitDir}${sep}HEAD`;
  const stat = statIfExists(path);
  return stat ? stat.isFile() : statIfExists(path, lstatSync)?.isSymbolicLink() === true;
}

/** The common directory, if `gitDir` is a git directory. */
function findCommonDir(gitDir: string, dependencies: Dependencies): string | undefined {
  // git replaces HEAD on each checkout, so only its existence is tracked.
  if (!dependencies.trackValue(() => hasHead(gitDir))) return undefined;
  const pointer = dependencies.trackText(`${gitDir}${sep}commondir`);
  const commonDir = pointer === undefined ? gitDir : resolveStoredPath(gitDir, pointer);
  const isComplete = ['objects', 'refs'].every((name) =>
    dependencies.trackInode(commonDir + sep + name)?.isDirectory(),
  );
  return isComplete ? resolveRealDirectory(commonDir) : undefined;
}

export const isGitDirectory = (path: string): boolean => findCommonDir(path, new Dependencies()) !== undefined;

/** Creates the missing parts of what `git init` would create. */
export function initGitDir(
  gitDir: string,
  hash: string,
  writeFile = (name: string, text: string): void => writeFileSync(join(gitDir, name), text),
): void {
  for (const name of ['info', 'objects/pack', 'refs/heads']) mkdirSync(join(gitDir, name), { recursive: true });
  const format = hash === 'sha1' ? '0' : `1\n[extensions]\n\tobjectformat = ${hash}`;
  const files = {
    HEAD: 'ref: refs/heads/baseline\n',
    config: `[core]\n\tfilemode = false\n\trepositoryformatversion = ${format}\n`,
  };
  for (const [name, text] of Object.entries(files)) if (!statIfExists(join(gitDir, name))) writeFile(name, text);
}

/** A bare repository, or the inside of a git directory, has that directory as its root. */
export const hasWorkingTree = ({ root, gitDir }: Location): boolean => root !== gitDir;

/** The working tree whose root is the real path `root`. `'broken'` means an invalid or dangling `.git` file. */
export function locateWorktreeAt(root: string, dependencies: Dependencies): Location | 'broken' | undefined {
  let gitDir = join(root, '.git');
  const isPointer = dependencies.trackInode(gitDir)?.isFile();
  if (isPointer === undefined) return undefined;
  if (isPointer) {
    const pointer = dependencies.trackText(gitDir);
    if (!pointer?.startsWith('gitdir: ')) return 'broken';
    gitDir = resolveStoredPath(root, pointer.slice('gitdir: '.length));
  }
  const commonDir = findCommonDir(gitDir, dependencies);
  if (commonDir === undefined) return isPointer ? 'broken' : undefined;
  return { root, gitDir: resolveRealDirectory(gitDir), commonDir };
}

/** The repository that contains the real path `start`. */
export function locateRepository(start: string, dependencies: Dependencies): Location {
  const startStat = statIfExists(start);
  if (!startStat?.isDirectory()) throw new TaskdiffError('invalid_argument', `not a directory: ${start}`);
  const crossesMounts = /^(1|true|yes|on)$/i.test(dependencies.trackEnv('GIT_DISCOVERY_ACROSS_FILESYSTEM') ?? '');
  for (let directory = start; ; directory = dirname(directory)) {
    const location = locateWorktreeAt(directory, dependencies);
    if (location === 'broken')
      throw new TaskdiffError('not_found', `${join(directory, '.git')} does not point to a git repository`);
    if (location) return location;
    const commonDir = findCommonDir(directory, dependencies);
    if (commonDir) return { root: directory, gitDir: directory, commonDir };

    const parent = dirname(directory);
    if (parent === directory || (!crossesMounts && statIfExists(parent)?.dev !== startStat.dev)) {
      throw new TaskdiffError('not_found', `not a git repository: ${start}`);
    }
  }
}

/** git also matches `includeIf "gitdir:…"` against the path as the user gave it, with unresolved symlinks. */
export function addGitDirAlias(path: string, start: string, location: Location): Location {
  const { root, gitDir } = location;
  const [absolutePath, suffix] = [resolve(path), start.slice(root.length)];
  const gitDirAsNamed = join(absolutePath.slice(0, absolutePath.length - suffix.length), '.git');
  const isAlias =
    gitDirAsNamed !== gitDir && absolutePath.endsWith(suffix) && resolveRealPath(gitDirAsNamed) === gitDir;
  return isAlias ? { ...location, gitDirAsNamed } : location;
}
