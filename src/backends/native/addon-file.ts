// Finds and loads the addon's file, or throws an error with the cause and the remedy.
import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { getErrorMessage } from '../../util/errors.js';
import { getErrno } from '../../platform/files.js';
import { resolvePackagePath, IS_BUNDLED } from '../../platform/package-root.js';
import { getMachineName, RUNTIME, getRuntimeName } from '../../platform/runtime.js';

const ASAR_PATTERN = /\.asar(?=[\\/])/;
const REBUILD_REMEDY = 'run "npm rebuild taskdiff", which needs Node, a C++20 compiler, make and Python';
const UNPACK_REMEDY = 'have the packager unpack "**/prebuilds/*/taskdiff.node" from the asar archive';
const EXTERNAL_REMEDY =
  'mark "taskdiff" as external (esbuild: --external:taskdiff; webpack: externals), or copy its prebuilds directory next to the bundle';

const createLoadError = (cause: string, remedy?: string): Error =>
  new Error(`the addon did not load in ${getRuntimeName()} (${cause}).${remedy ? ` To fix that, ${remedy}.` : ''}`);

function createMissingFileError(path: string): Error {
  if (process.platform === 'win32') return createLoadError('it is not written for Windows');
  if (IS_BUNDLED) return createLoadError(`taskdiff is bundled, and there is no ${path}`, EXTERNAL_REMEDY);
  return createLoadError(`there is no ${path}`, ASAR_PATTERN.test(path) ? UNPACK_REMEDY : REBUILD_REMEDY);
}

function findRemedy(error: unknown, path: string): string {
  if (RUNTIME === 'Deno' && /--allow-/.test(getErrorMessage(error))) return 'give Deno that permission';
  if (getErrno(error) === 'ERR_DLOPEN_DISABLED') return 'run Node without --no-addons, or with --allow-addons';
  if (/failed to map segment/.test(getErrorMessage(error)))
    return 'install it on a file system that is not mounted noexec';
  return ASAR_PATTERN.test(path) ? UNPACK_REMEDY : IS_BUNDLED ? EXTERNAL_REMEDY : REBUILD_REMEDY;
}

/** Returns the addon's exports. Unlike `require`, this gives each copy of this module its own instance. */
export function openAddonFile(): unknown {
  const module = { exports: {} };
  let path = '';
  try {
    path = resolvePackagePath(`prebuilds/${getMachineName()}/taskdiff.node`);
    // The system cannot load a library from Electron's asar archive, so packagers unpack it next to the archive.
    const unpacked = path.replace(ASAR_PATTERN, '.asar.unpacked');
    // Code that a bundle evaluates has no file, and a relative path would resolve against the current directory.
    const found = [unpacked, path].find((candidate) => isAbsolute(candidate) && existsSync(candidate));
    if (found) {
      process.dlopen(module, (path = found));
      return module.exports;
    }
  } catch (error) {
    throw createLoadError(getErrorMessage(error).split('\n')[0] ?? '', findRemedy(error, path));
  }
  throw createMissingFileError(path);
}
