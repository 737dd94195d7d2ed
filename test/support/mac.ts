// Repositories with the keys that `git init` sets on a Mac, on each kind of file system.
import { onTestFinished } from 'vitest';
import { gitBuild } from '../../src/backends/native/mac-names.js';
import { dropDentryCache, mountExfat, mountMacVolume } from './file-systems.js';
import { makeTemporaryDirectory } from './repo.js';

export const MAC_KEYS = { 'core.ignoreCase': true, 'core.precomposeUnicode': true, 'core.protectHFS': true };

/** Each returns a directory, its git config, and `flush`, which must be called between a write and a scan. */
export const VOLUMES = {
  exFAT(skip) {
    const directory = mountExfat(skip);
    const keys = { ...MAC_KEYS, 'core.fileMode': false, 'core.symlinks': false };
    return { directory, keys, folds: true, links: false, flush: () => dropDentryCache(directory) };
  },
  'a volume like a Mac’s': (skip) => ({ directory: mountMacVolume(skip), keys: MAC_KEYS, folds: true, flush() {} }),
  'a file system that does not fold': () => ({
    directory: makeTemporaryDirectory(),
    keys: MAC_KEYS,
    folds: false,
    flush() {},
  }),
};

/** For this test, the addon emulates a git that was built for macOS. */
export function emulateMac() {
  const before = gitBuild.isForMac;
  gitBuild.isForMac = true;
  onTestFinished(() => void (gitBuild.isForMac = before));
}
