import { basename } from 'node:path';
import { lstatDiskPath } from './byte-paths.js';

/** Whether a tool can regenerate the directory at `path`, which is a byte path relative to `root`. */
export const isCacheDirectory = (root: string, path: string): boolean =>
  basename(path) === 'node_modules' ||
  ['CACHEDIR.TAG', 'pyvenv.cfg'].some((name) => lstatDiskPath(root, `${path}/${name}`)?.isDirectory() === false);
