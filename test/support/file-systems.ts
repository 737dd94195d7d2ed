// Mounts unusual file systems for one test, or skips it with the reason.
import { execFileSync, spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { releaseCaches } from '../../src/index.js';
import { Repo, makeTemporaryDirectory } from './repo.js';

const tryCommand = ([command, ...args]) => spawnSync(command, args, { stdio: 'ignore' }).status === 0;

export function mountFileSystem(skip, command, requirement) {
  const mountPoint = makeTemporaryDirectory();
  skip(!tryCommand([...command, mountPoint]), `this needs ${requirement}, and the right to mount`);
  onTestFinished(async () => {
    await releaseCaches();
    execFileSync('umount', ['--lazy', mountPoint]);
  });
  return mountPoint;
}

/** An ext4 whose inodes are too small for fractions of a second. */
export function mountWithWholeSeconds(skip) {
  const image = join(makeTemporaryDirectory(), 'image');
  skip(!tryCommand(['mkfs.ext4', '-q', '-I', '128', image, '16M']), 'this needs mkfs.ext4');
  return mountFileSystem(skip, ['mount', '-o', 'loop', image], 'a loop device');
}

/** A btrfs or an xfs. */
export function mountWithReflinks(skip, type) {
  const image = join(makeTemporaryDirectory(), 'image');
  skip(
    !tryCommand(['truncate', '-s', '320M', image]) || !tryCommand([`mkfs.${type}`, image]),
    `this needs mkfs.${type}`,
  );
  return mountFileSystem(skip, ['mount', '-o', 'loop', image], `a kernel with ${type}, a loop device`);
}

/** exFAT is case-insensitive, and supports neither links nor file modes. */
export function mountExfat(skip) {
  const image = join(makeTemporaryDirectory(), 'image');
  skip(!tryCommand(['truncate', '-s', '64M', image]) || !tryCommand(['mkfs.exfat', image]), 'this needs exfatprogs');
  return mountFileSystem(skip, ['mount', '-t', 'exfat-fuse', '-o', 'loop', image], 'exfat-fuse and a loop device');
}

/** On exfat-fuse the kernel caches each case variant of a name for a second, even after a change through another variant. */
export const dropDentryCache = (mountPoint) => execFileSync('mount', ['--internal-only', '-o', 'remount', mountPoint]);

/** Mounts `directory` with macOS's file name rules. A `precomposed` listing is what git sees on macOS. */
export function mountMacVolume(skip, directory = makeTemporaryDirectory(), listing = 'as-stored') {
  const command = ['/usr/bin/python3', join(import.meta.dirname, 'mac-volume.py'), directory, listing];
  return mountFileSystem(skip, command, 'python3-fusepy');
}

/** Mounts a union of `directories`. The first receives new files, and provides each directory's stat data. */
export function mountUnion(skip, directories, wrapper = []) {
  const options = 'category.create=ff,minfreespace=0,cache.attr=0,cache.entry=0';
  return mountFileSystem(skip, [...wrapper, 'mergerfs', '-o', options, directories.join(':')], 'mergerfs');
}

/** Returns the command prefix for a process whose clock is 3 seconds ahead of the kernel's. */
export function withClockAhead(skip) {
  const wrapper = ['env', 'NO_FAKE_STAT=1', 'FAKETIME_DONT_FAKE_MONOTONIC=1', 'faketime', '-f', '+3s'];
  skip(
    process.env.SANITIZER_PRELOAD !== undefined || !tryCommand([...wrapper, 'true']),
    'this needs faketime, and no sanitizer',
  );
  return wrapper;
}

/** Shifts the times that mergerfs reads and sets. faketime does not intercept these calls. */
const CLOCK_SHIFT_SOURCE = `#define _GNU_SOURCE
  #include <dlfcn.h>
  #include <sys/stat.h>
  #define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
  static int shift_stat_times(int result, struct stat64* s) { s->st_mtime -= 3; s->st_ctime -= 3; return result; }
  #define STORED(t) (t ? (struct timespec[]){t[0], {t[1].tv_sec + 3, t[1].tv_nsec}} : t)
  int lstat64(const char* path, struct stat64* s) { return shift_stat_times(REAL(lstat64)(path, s), s); }
  int fstat64(int file, struct stat64* s) { return shift_stat_times(REAL(fstat64)(file, s), s); }
  int futimens(int file, const struct timespec t[2]) { return REAL(futimens)(file, STORED(t)); }
  int utimensat(int at, const char* path, const struct timespec t[2], int flags) {
    return REAL(utimensat)(at, path, STORED(t), flags);
  }`;

/** Mounts `directory` as if from a file server whose clock is 3 seconds behind. */
export function mountWithClockBehind(skip, directory) {
  const library = join(makeTemporaryDirectory(), 'slow-clock.so');
  execFileSync('cc', ['-shared', '-fPIC', '-o', library, '-xc', '-'], { input: CLOCK_SHIFT_SOURCE });
  const mountPoint = mountUnion(skip, [directory], ['env', `LD_PRELOAD=${library}`]);
  skip(statSync(mountPoint).ctimeMs === statSync(directory).ctimeMs, 'the clock of this mergerfs cannot be shifted');
  return mountPoint;
}

export function createRepositoryIn(directory, files) {
  const repo = new Repo(join(directory, 'repo')).write(files);
  repo.git('init');
  return repo.commit('base');
}
