// Installs the package into empty directories as users do, and runs a diff on the native engine in each.
//   node scripts/check-install.js [tarball] [ignore-scripts] [git] [--runtime /path/to/node/bun/or/deno]...
// `git` installs the last commit, and is the only method that may compile.
import { deepStrictEqual, ok } from 'node:assert';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { ADDON } from './addon.js';
import { root, runCommand, withTemporaryDirectory } from './steps.js';

const LIBC_LIBRARY = /^(libc|libm|libpthread|libdl|ld-linux[\w-]*)\.so/;
const MAX_INSTALL_BYTES = 20_000_000;

const DIFF_PROGRAM = `
  import { tracingChannel } from 'node:diagnostics_channel';
  import process from 'node:process';
  import { worktreeDiff } from 'taskdiff/git-worktree';
  let engine;
  tracingChannel('taskdiff').asyncEnd.subscribe((call) => (engine = call.engine));
  console.log(JSON.stringify({ patch: await worktreeDiff(process.argv[2], 'main'), engine }));`;

/** Creates a repository with one modified file, and returns git's patch of it. */
function createFixture(directory) {
  const env = { ...process.env, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1', DENO_NO_UPDATE_CHECK: '1' };
  const runGit = (...args) =>
    runCommand('git', ['-c', 'user.name=n', '-c', 'user.email=e', ...args], { cwd: directory, env });
  mkdirSync(directory);
  writeFileSync(join(directory, 'file'), 'before\n');
  for (const command of ['init -b main', 'add file', 'commit -m base']) runGit(...command.split(' '));
  writeFileSync(join(directory, 'file'), 'and after\n');
  return { directory, env, patch: runGit('diff') };
}

/** Unless `mayCompile`, the compilers and make are replaced by a stub that records its use, and must not be used. */
function installPackage(cwd, args, { mayCompile }) {
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'package.json'), '{}');
  const stub = join(cwd, 'compiler');
  writeFileSync(stub, '#!/bin/sh\ntouch "$0.used"\nexit 1\n', { mode: 0o755 });
  const env = { ...process.env, ...(!mayCompile && { CC: stub, CXX: stub, MAKE: stub }) };
  runCommand('npm', ['install', '--prefer-offline', '--no-audit', ...args], { cwd, env });
  ok(!existsSync(`${stub}.used`), `npm install ${args.join(' ')} started a compiler`);
}

/** Returns the disk usage of node_modules. */
function assertInstallSize(cwd) {
  const byteCount = Number.parseInt(runCommand('du', ['-sk', 'node_modules'], { cwd })) * 1024;
  ok(!existsSync(join(cwd, 'node_modules/nodegit')), `${cwd} has nodegit, which a default install must omit`);
  ok(byteCount < MAX_INSTALL_BYTES, `${cwd}/node_modules takes ${byteCount} bytes; the limit is ${MAX_INSTALL_BYTES}`);
  return byteCount;
}

function assertLinksOnlyLibc(addon) {
  const libraries = runCommand('readelf', ['--dynamic', addon]).match(/(?<=\(NEEDED\).*\[)[^\]]+/g);
  const symbols = runCommand('nm', ['--dynamic', '--undefined-only', addon]).match(/(?<= U )\S+/g);
  deepStrictEqual(
    [
      ...libraries.filter((name) => !LIBC_LIBRARY.test(name)),
      ...symbols.filter((name) => !/^napi_|@GLIBC_/.test(name)),
    ],
    [],
  );
}

function assertPackageWorks(cwd, runtimes, { directory, env, patch }) {
  writeFileSync(join(cwd, 'main.mjs'), DIFF_PROGRAM);
  for (const runtime of runtimes) {
    const options = basename(runtime) === 'deno' ? ['run', '--allow-all'] : [];
    const output = runCommand(runtime, [...options, 'main.mjs', directory], { cwd, env });
    deepStrictEqual(JSON.parse(output), { patch, engine: 'native' });
  }
  const command = join(cwd, 'node_modules/.bin/taskdiff');
  deepStrictEqual(runCommand(command, ['diff', directory], { cwd, env }), patch);
  // The server loads dependencies that no other command does.
  const input = '{"jsonrpc":"2.0","id":1,"method":"unknown"}\n';
  deepStrictEqual(JSON.parse(runCommand(command, ['serve'], { cwd: directory, env, input })).error.code, -32601);
  if (process.platform === 'linux') assertLinksOnlyLibc(join(cwd, 'node_modules/taskdiff', ADDON));
}

const { values, positionals } = parseArgs({
  options: { runtime: { type: 'string', multiple: true } },
  allowPositionals: true,
});
const runtimes = [process.execPath, ...(values.runtime ?? [])];
const describeRuntime = (runtime) => `${basename(runtime)} ${/\d[\d.]*/.exec(runCommand(runtime, ['--version']))}`;

withTemporaryDirectory((directory) => {
  const fixture = createFixture(join(directory, 'task'));
  const tarball = join(directory, runCommand('npm', ['pack', '--silent', `--pack-destination=${directory}`]).trim());
  const getToolPath = (name) => join(root, 'node_modules/.bin', name);
  runCommand(getToolPath('publint'), ['--strict', tarball]);
  // Node 26 can `require` an ES module, which attw's other profiles do not model.
  runCommand(getToolPath('attw'), ['--no-definitely-typed', '--profile=esm-only', tarball]);
  console.log('publint and attw pass');

  const argumentsByMethod = {
    tarball: [tarball],
    'ignore-scripts': ['--ignore-scripts', tarball],
    git: [`git+${pathToFileURL(root)}`],
  };
  const methods = Object.keys(argumentsByMethod);
  for (const method of positionals.length > 0 ? positionals : methods) {
    ok(methods.includes(method), `unknown install method "${method}": expected ${methods.join(', ')}`);
    const cwd = join(directory, method);
    installPackage(cwd, argumentsByMethod[method], { mayCompile: method === 'git' });
    const megabytes = (assertInstallSize(cwd) / 1e6).toFixed(1);
    assertPackageWorks(cwd, runtimes, fixture);
    const runtimeNames = runtimes.map(describeRuntime).join(', ');
    console.log(`${method}: ${megabytes} MB, and git's patch from the native engine in ${runtimeNames}`);
  }
});
