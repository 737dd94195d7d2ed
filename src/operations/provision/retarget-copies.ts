// Makes a task's copies refer to the task instead of their source. Paths and contents have one character per byte.
// A copy is replaced only while it equals its source, so a resumed call overwrites nobody's edit.
import { chmodSync, readFileSync, readlinkSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { decodePath, encodePath, toBytes } from '../../platform/byte-paths.js';
import { ignoreMissing } from '../../platform/files.js';
import { TEMPORARY_COPY_SUFFIX } from '../../backends/copy-files.js';
import { restrictMode } from '../../git/copy-permissions.js';
import { isWithin, resolveRealPath } from '../../git/location.js';
import { WorkingDirectory } from '../../git/working-directory.js';

const MAX_SCRIPT_BYTES = 1 << 20;
/** Linux reads no more of an interpreter line. */
const MAX_SHEBANG_BYTES = 255;
/** The files of a Python environment that name it or the project: its config, scripts and editable installs. */
const PYTHON_FILE_PATTERN =
  /^(pyvenv\.cfg|(bin|Scripts)\/[^/]+|.+\/site-packages\/([^/]+\.(pth|egg-link)|[^/]*editable[^/]*\.py|[^/]+\/direct_url\.json))$/s;
/** pnpm's shims set an absolute `NODE_PATH`. */
const NODE_SHIM_PATTERN = /(^|\/)node_modules\/\.bin\/[^/]+$/;

/** The paths among `paths` whose content may contain the source's root. */
function selectScripts(paths: string[]): string[] {
  const environments = paths
    .filter((path) => path === 'pyvenv.cfg' || path.endsWith('/pyvenv.cfg'))
    .map((path) => path.slice(0, -'pyvenv.cfg'.length));
  return paths.filter(
    (path) =>
      NODE_SHIM_PATTERN.test(path) ||
      environments.some((prefix) => path.startsWith(prefix) && PYTHON_FILE_PATTERN.test(path.slice(prefix.length))),
  );
}

/** The target for the copy of the symlink at `path`. `from` and `to` are the roots. */
function computeLinkTarget(from: string, to: string, path: string, target: string): string {
  const isAbsolute = target.startsWith('/');
  if (!isAbsolute && posix.join(posix.dirname(path), target).split('/', 1)[0] !== '..') return target;
  const named = isAbsolute ? target : `${posix.join(from, posix.dirname(path))}/${target}`;
  // The link may name the source through another symlink, as `/tmp` is on macOS.
  const resolveBytePath = (bytes: string): string => encodePath(resolveRealPath(decodePath(bytes)));
  const real = posix.join(resolveBytePath(posix.dirname(named)), posix.basename(named));
  const inSource = [posix.normalize(named), real].find((each) => isWithin(each, from));
  const rest = (inSource ?? (resolveBytePath(real) === from ? from : undefined))?.slice(from.length);
  // A task's `.git` is a file.
  if (rest !== undefined && !/^\/\.git(\/|$)/.test(rest)) return to + rest;
  return isAbsolute ? target : real;
}

function replaceRoot(text: string, from: string, to: string): string {
  const replaceAll = (input: string, prefix: string, oldRoot: string, newRoot: string): string =>
    input.replace(new RegExp(`(?<=${prefix})${RegExp.escape(oldRoot)}(?=[/"':;\\r\\n]|$)`, 'g'), () => newRoot);
  const withPaths = replaceAll(text, `^|[ \\t\\n"'=:;!(]`, from, to);
  const replaced = replaceAll(withPaths, 'file://', encodeURI(decodePath(from)), encodeURI(decodePath(to)));
  // The kernel splits an interpreter line at a space, and truncates a long one. These lines are valid in sh and in Python.
  const [line, interpreter] = new RegExp(`^#!(${RegExp.escape(to)}/[^ \\n]*python[^ \\n/]*)\\n`).exec(replaced) ?? [];
  return line && interpreter && (interpreter.includes(' ') || line.length > MAX_SHEBANG_BYTES)
    ? `#!/bin/sh\n'''exec' "${interpreter.replace(/["$`\\]/g, '\\$&')}" "$0" "$@"\n' '''\n${replaced.slice(line.length)}`
    : replaced;
}

/** `paths` are all copies, and `links` the symlinks among them. `from` and `to` are real paths. */
export function retargetCopies(from: string, to: string, paths: string[], links: string[]): void {
  const [source, task] = [new WorkingDirectory(from), new WorkingDirectory(to)];
  const [oldRoot, newRoot] = [encodePath(from), encodePath(to)];
  const replaceCopy = (path: string, write: (temporaryPath: Buffer) => void): void => {
    const temporaryPath = task.resolvePath(path + TEMPORARY_COPY_SUFFIX);
    rmSync(temporaryPath, { force: true });
    write(temporaryPath);
    renameSync(temporaryPath, task.resolvePath(path));
  };
  const directories = new Set<string>();
  for (const path of links) {
    if (!task.lstatPath(path, directories).stat?.isSymbolicLink()) continue;
    const target = readlinkSync(task.resolvePath(path), 'latin1');
    const newTarget = computeLinkTarget(oldRoot, newRoot, path, target);
    if (newTarget !== target && target === ignoreMissing(() => readlinkSync(source.resolvePath(path), 'latin1')))
      replaceCopy(path, (temporaryPath) => symlinkSync(toBytes(newTarget), temporaryPath));
  }
  for (const path of selectScripts(paths)) {
    const { stat } = task.lstatPath(path, directories);
    if (!stat?.isFile() || stat.size > MAX_SCRIPT_BYTES) continue;
    const text = readFileSync(task.resolvePath(path), 'latin1');
    const newText = text.includes('\0') ? text : replaceRoot(text, oldRoot, newRoot);
    if (newText === text || text !== ignoreMissing(() => readFileSync(source.resolvePath(path), 'latin1'))) continue;
    // The new mtime invalidates Python's cached bytecode.
    replaceCopy(path, (temporaryPath) => {
      writeFileSync(temporaryPath, toBytes(newText), { mode: 0o600 });
      chmodSync(temporaryPath, stat.mode);
      restrictMode(stat, temporaryPath);
    });
  }
}
