// Locates, compiles and archives the addon.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { runNodeGyp, require, root, runCommand } from './steps.js';

/** As in binding.gyp. */
export const NAPI_VERSION = 8;

export const detectLibc = () =>
  process.platform === 'linux' && !process.report.getReport().header.glibcVersionRuntime ? 'musl' : '';

/** Such as `linux-x64` or `linuxmusl-arm64`, as prebuild-install and the library name it. */
export const HOST_MACHINE = `${process.platform}${detectLibc()}-${process.arch}`;

export const getAddonPath = (machine) => `prebuilds/${machine}/taskdiff.node`;
export const ADDON = getAddonPath(HOST_MACHINE);

/** The package ships libgit2's sources compressed, which saves 5 MB in every install. */
export const LIBGIT2_ARCHIVE = 'vendor/libgit2.tar.gz';

/** The name that prebuild-install looks for. */
export const getArchiveName = (machine = HOST_MACHINE) =>
  `taskdiff-v${require('../package.json').version}-napi-v${NAPI_VERSION}-${machine}.tar.gz`;

/** Archives the addon under `packageRoot`, at its path in the package. Returns the archive's path. */
export function archiveAddon(outputDirectory, machine, packageRoot) {
  const archive = join(outputDirectory, getArchiveName(machine));
  mkdirSync(outputDirectory, { recursive: true });
  runCommand('tar', ['-czf', archive, getAddonPath(machine)], { cwd: packageRoot });
  return archive;
}

/** Loads it in a child process, so that an invalid binary can neither crash this one nor stay mapped. */
export const canLoadAddon = () =>
  spawnSync(process.execPath, ['-e', 'process.dlopen({ exports: {} }, process.argv[1])', join(root, ADDON)]).status ===
  0;

/** Static linking removes the runtime dependency on libstdc++. Some systems have no libstdc++.a. */
function getStaticRuntimeFlags() {
  if (process.platform !== 'linux') return '';
  const result = spawnSync(`${process.env.CXX ?? 'g++'} -print-file-name=libstdc++.a`, {
    shell: true,
    encoding: 'utf8',
  });
  return result.stdout?.startsWith('/') ? '-static-libstdc++ -static-libgcc' : '';
}

export function compileAddon() {
  const LDFLAGS = `${getStaticRuntimeFlags()} ${process.env.LDFLAGS ?? ''}`;
  runNodeGyp(['configure', 'build'], { env: { ...process.env, LDFLAGS } });
  // Overwriting a loaded addon would crash the process that has it mapped.
  rmSync(join(root, ADDON), { force: true });
  cpSync(join(root, 'build/Release/taskdiff.node'), join(root, ADDON));
}
