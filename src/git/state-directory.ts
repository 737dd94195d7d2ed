// The directories and files that taskdiff adds to a repository. Their permissions follow `core.sharedRepository`.
import { chmodSync, mkdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Config } from './config.js';

const SET_GROUP_ID = 0o2000;

/** Sets the permissions that git would give to its own files. */
export function applySharedPermissions(path: string, config: Config): void {
  const key = 'core.sharedrepository';
  if (!config.hasKey(key) || config.matchesAny(key, 'umask', 'false', 'no', 'off', '0', '')) return;
  const stat = statSync(path);
  const octalMode = /^0?[0-7]{3}$/.exec(config.getString(key) ?? '')?.[0];
  let granted = octalMode
    ? parseInt(octalMode, 8) & 0o666
    : config.matchesAny(key, 'all', 'world', 'everybody', '2')
      ? 0o664
      : 0o660;
  if ((stat.mode & 0o200) === 0) granted &= ~0o222;
  if (stat.isDirectory()) granted |= ((granted & 0o444) >> 2) | SET_GROUP_ID;
  chmodSync(path, (octalMode ? 0 : stat.mode) | granted);
}

/** Creates the directory and its missing parents. */
export function makeSharedDirectory(path: string, config: Config): string {
  const firstCreated = mkdirSync(path, { recursive: true });
  for (
    let directory = path;
    firstCreated !== undefined && directory.length >= firstCreated.length;
    directory = dirname(directory)
  )
    applySharedPermissions(directory, config);
  return path;
}

/** The directory of taskdiff's locks and journal entries. docs/formats.md lists its content. */
export const getStateDirectory = (commonDir: string): string => join(commonDir, 'taskdiff');

export const makeStateDirectory = ({ commonDir, config }: { commonDir: string; config: Config }): string =>
  makeSharedDirectory(getStateDirectory(commonDir), config);
