// The package's install script. It does nothing if the shipped addon loads, and it never fails,
// because taskdiff also runs on the git command.
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { canLoadAddon, getArchiveName, compileAddon, detectLibc, LIBGIT2_ARCHIVE, NAPI_VERSION } from './addon.js';
import { isCheckout, require, root, runCommand } from './steps.js';

function installPrebuilt() {
  const { env } = process;
  const hasMirror = env.npm_config_taskdiff_binary_host || env.npm_config_taskdiff_binary_host_mirror;
  const directory = env.npm_config_taskdiff_local_prebuilds;
  // The project has no download host, and prebuild-install would otherwise derive a default URL.
  if (!hasMirror && !(directory && existsSync(join(directory, getArchiveName())))) {
    throw new Error(directory ? `${directory} has no ${getArchiveName()}` : 'no mirror or directory is configured');
  }
  runCommand(process.execPath, [
    require.resolve('prebuild-install/bin.js'),
    '--runtime=napi',
    `--target=${NAPI_VERSION}`,
    `--libc=${detectLibc()}`,
  ]);
}

function compileFromSource() {
  if (process.platform === 'win32') throw new Error('the addon does not support Windows');
  runCommand('tar', ['--no-same-owner', '-xzf', LIBGIT2_ARCHIVE]);
  try {
    compileAddon();
  } finally {
    rmSync(join(root, 'build'), { recursive: true, force: true });
  }
}

function provideAddon() {
  const failures = [];
  for (const [name, attempt] of Object.entries({
    'prebuild-install': installPrebuilt,
    'node-gyp': compileFromSource,
  })) {
    try {
      attempt();
      if (canLoadAddon()) return;
      failures.push(`${name}: its addon does not load`);
    } catch (error) {
      failures.push(`${name}: ${error.message}`);
    }
  }
  console.warn(
    `${failures.join('\n')}\ntaskdiff: there is no addon for this machine, so it will run on the git command, which is slower.`,
  );
  console.warn('To fix that, install a C++20 compiler, make and Python, and run "npm rebuild taskdiff".');
}

// A checkout is built by scripts/build.js.
if (!isCheckout && !canLoadAddon()) provideAddon();
