// Makes the prebuilt addons for Linux, on any machine that has zig: node scripts/prebuild.js [machine]...
// Each goes to build/cross/<machine>, laid out as in the package, and in an archive to build/archives.
// The macOS targets are compiled only as a check: their addons are built and tested on macOS.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { getAddonPath, archiveAddon } from './addon.js';
import { readTargets } from './gyp-targets.js';
import { NODE_HEADERS, root, runCommand } from './steps.js';

const ZIG_TARGETS = {
  'linux-x64': 'x86_64-linux-gnu.2.28',
  'linux-arm64': 'aarch64-linux-gnu.2.28',
  'linuxmusl-x64': 'x86_64-linux-musl',
  'linuxmusl-arm64': 'aarch64-linux-musl',
  'darwin-x64': 'x86_64-macos.13.0',
  'darwin-arm64': 'aarch64-macos.13.0',
};

const isShipped = (machine) => machine.startsWith('linux');
const ZIG = process.env.ZIG ?? 'zig';
const runZig = (...args) => promisify(execFile)(ZIG, args, { cwd: root, maxBuffer: Infinity });

/** Continues after a failure, so that one run reports each file that does not compile. */
async function runConcurrently(tasks) {
  const failures = [];
  const runWorker = async () => {
    while (tasks.length > 0)
      await tasks
        .pop()()
        .catch((error) => failures.push(error.stderr || error.message));
  };
  await Promise.all(Array.from({ length: availableParallelism() }, runWorker));
  if (failures.length > 0) throw new Error(failures.join('\n'));
}

/** Returns the inputs of the link. zig caches its output, so a second run compiles only what changed. */
async function compileTargets(machine, directory) {
  const commonFlags = ['-target', ZIG_TARGETS[machine], '-fPIC', '-g0', '-isystem', NODE_HEADERS];
  if (!isShipped(machine)) commonFlags.push('-O0', '-fno-sanitize=undefined');
  const getObjectPath = (source) => join(directory, `${source.replaceAll('/', '-')}.o`);
  const targets = readTargets(machine.startsWith('linux') ? 'linux' : 'darwin');
  await runConcurrently(
    targets.flatMap(({ sources, flags, cppFlags }) =>
      sources.map((source) => () => {
        const compiler = source.endsWith('.cc') ? ['c++', ...cppFlags] : ['cc'];
        return runZig(...compiler, ...flags, ...commonFlags, '-c', source, '-o', getObjectPath(source));
      }),
    ),
  );
  const inputs = targets.filter(({ isLibrary }) => !isLibrary).flatMap(({ sources }) => sources.map(getObjectPath));
  for (const { name, sources } of targets.filter(({ isLibrary }) => isLibrary)) {
    inputs.push(join(directory, `${name}.a`));
    await runZig('ar', 'rcs', inputs.at(-1), ...sources.map(getObjectPath));
  }
  return inputs;
}

/** An addon may have undefined symbols. Linking against Node-API stubs verifies that it needs no others. */
function writeNodeApiStubs(directory) {
  const headers = ['js_native_api.h', 'node_api.h'].map((name) => readFileSync(join(NODE_HEADERS, name), 'utf8'));
  const names = new Set(headers.join().match(/(?<=NAPI_CDECL\s+)\w+(?=\()/g));
  writeFileSync(join(directory, 'node_api.c'), [...names].map((name) => `void ${name}(void) {}\n`).join(''));
  return join(directory, 'node_api.c');
}

/** Mach-O names of namespace `std`, of its and the C++ ABI's type information, of `new` and `delete`, and of the ABI. */
const CPP_RUNTIME_SYMBOL = /^__Z(T[CISTV])?(N?K?St|N10__cxxabi)|^__Z(n[aw]|d[al])|^___(cxa_|gxx_|dynamic_cast$)/;

/** zig would take 100 seconds to compile libc++ for each target, so its symbols are allowed to be undefined. */
async function checkLinkWithoutCppRuntime(args) {
  await runZig('cc', ...args).catch((error) => {
    const messages = error.stderr?.match(/(?<=^error: ).*/gm);
    if (!messages) throw error;
    const unexpected = messages.filter((text) => !CPP_RUNTIME_SYMBOL.test(text.replace('undefined symbol: ', '')));
    if (unexpected.length > 0) throw new Error(`cannot link the addon:\n${unexpected.join('\n')}`);
  });
}

async function buildAddon(machine) {
  const directory = join(root, 'build/cross', machine);
  const objects = join(directory, 'objects');
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(objects, { recursive: true });
  const link = ['-target', ZIG_TARGETS[machine], '-shared', '-O2', '-s', ...(await compileTargets(machine, objects))];
  const linkCheckArgs = [writeNodeApiStubs(objects), '-o', join(objects, 'proof')];
  if (!isShipped(machine)) {
    await checkLinkWithoutCppRuntime([...link, '-Wl,-dead_strip', ...linkCheckArgs]);
    return 'compiles, and needs only Node-API, libc and libc++';
  }

  // Hides the statically linked C++ runtime's symbols, since the host process has its own copy.
  writeFileSync(join(objects, 'exports'), '{ global: napi_register_module_v*; node_api_module_*; local: *; };\n');
  link.push(`-Wl,--version-script=${join(objects, 'exports')}`, '-Wl,--gc-sections,-z,now,-z,nodelete');
  await runZig('c++', ...link, '-Wl,-z,defs', ...linkCheckArgs);
  const addon = join(directory, getAddonPath(machine));
  mkdirSync(dirname(addon), { recursive: true });
  await runZig('c++', ...link, '-o', addon);
  return archiveAddon(join(root, 'build/archives'), machine, directory);
}

try {
  const machines = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(ZIG_TARGETS).filter(isShipped);
  if (!machines.every((machine) => machine in ZIG_TARGETS))
    throw new Error(`unknown machine: expected ${Object.keys(ZIG_TARGETS).join(', ')}`);
  runCommand(ZIG, ['version']);
  runCommand(process.execPath, ['scripts/build.js', '--no-addon']);
  for (const machine of machines) console.log(`${machine}: ${await buildAddon(machine)}`);
} catch (error) {
  console.error(error.stderr || error.message);
  process.exitCode = 1;
}
