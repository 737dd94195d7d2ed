// Compiles nodegit's binary, or copies it from the cache.
import { copyFileSync, cpSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { runNodeGyp, require, root, withTemporaryDirectory } from './steps.js';

export const getPinnedNodegit = () => require('../package-lock.json').packages['node_modules/nodegit'];

/**
 * Most of nodegit's build would parse V8's headers once for each of its 144 generated classes, so those become one unit.
 * Its bindings are not optimized, since its time is spent in libgit2, which is. node-gyp includes a `common.gypi`.
 */
function writeUnityBuild(directory) {
  const readText = (path) => readFileSync(join(directory, path), 'utf8');
  const sources = [...new Set(readText('binding.gyp').match(/(?<=")src\/\w+\.cc(?=")/g))].filter((path) =>
    readText(path).includes('#include "nodegit_wrapper.cc"'),
  );
  const lines = [
    // These two headers have the same include guard.
    '#include "include/str_array_converter.h"',
    '#undef STR_ARRAY_H',
    '#include "include/git_buf_converter.h"',
    // This file has none, and `#import` prevents a second inclusion.
    ...sources.flatMap((path) => [`#include "${path}"`, '#import "src/nodegit_wrapper.cc"']),
  ];
  writeFileSync(join(directory, 'unity.cc'), `${lines.join('\n')}\n`);
  const overrides = { sources: ['unity.cc'], 'sources!': sources, cflags_cc: ['-O0', '-w'] };
  const settings = { target_defaults: { target_conditions: [['_target_name=="nodegit"', overrides]] } };
  writeFileSync(join(directory, 'common.gypi'), JSON.stringify(settings));
}

/** The build takes minutes, so its result is cached outside the checkout. */
export function provideNodegitBinary() {
  const key = ['nodegit', getPinnedNodegit().version, process.platform, process.arch, process.versions.modules].join(
    '-',
  );
  const cached = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'taskdiff', `${key}.node`);
  const directory = join(root, 'node_modules/nodegit');
  const binary = join(directory, 'build/Release/nodegit.node');
  if (existsSync(binary)) return;
  if (existsSync(cached)) return cpSync(cached, binary);

  console.error('taskdiff: compile nodegit (a few minutes, once per machine)');
  writeUnityBuild(directory);
  withTemporaryDirectory((temporaryDirectory) => {
    // nodegit reads flags from krb5-config, but we use no network transport and so no Kerberos.
    writeFileSync(join(temporaryDirectory, 'krb5-config'), '#!/bin/sh\n', { mode: 0o755 });
    const env = { ...process.env, PATH: temporaryDirectory + delimiter + process.env.PATH, CFLAGS: '-UGIT_GSSAPI' };
    runNodeGyp(['rebuild'], { cwd: directory, env });
  });
  mkdirSync(dirname(cached), { recursive: true });
  copyFileSync(binary, `${cached}.${process.pid}`);
  renameSync(`${cached}.${process.pid}`, cached);
}
