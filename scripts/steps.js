// Utilities for the build steps. These scripts run before any package is installed.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempDisposableSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = dirname(dirname(fileURLToPath(import.meta.url)));
export const require = createRequire(import.meta.url);
export const isCheckout = existsSync(join(root, 'src'));

export const NODE_HEADERS = join(process.execPath, '../../include/node');

/** A nested npm inherits these options from the npm that runs the script. */
export const NPM_OPTION_RESETS = ['--dry-run=false', '--global=false'];

/** Runs a program quietly and returns its output, which is shown only if it fails. */
export function runCommand(program, args, options = {}) {
  const result = spawnSync(program, args, { cwd: root, encoding: 'utf8', maxBuffer: Infinity, ...options });
  if (result.status === 0) return result.stdout;
  const output = result.error?.message ?? (result.stdout + result.stderr).slice(-12_000);
  throw new Error(`${program} ${args.join(' ')} failed:\n${output}`);
}

export function runNodeGyp(args, options) {
  // Using the headers installed with Node avoids a download.
  const headers = existsSync(join(NODE_HEADERS, 'node.h')) ? [`--nodedir=${join(NODE_HEADERS, '../..')}`] : [];
  // An installed package has no development dependencies, so it uses the package manager's node-gyp.
  const program = isCheckout ? require.resolve('node-gyp/bin/node-gyp.js') : process.env.npm_config_node_gyp;
  if (!program) throw new Error('the package manager provides no node-gyp');
  runCommand(process.execPath, [program, ...args, `--jobs=${availableParallelism()}`, ...headers], options);
}

export function withTemporaryDirectory(callback) {
  const directory = mkdtempDisposableSync(join(tmpdir(), 'taskdiff-build-'));
  try {
    return callback(directory.path);
  } finally {
    directory.remove();
  }
}

function hashInputs(inputs) {
  const hash = createHash('sha256');
  const hashPath = (path) => {
    if (statSync(path).isFile()) hash.update(path).update(readFileSync(path));
    else for (const name of readdirSync(path).sort()) hashPath(join(path, name));
  };
  for (const input of inputs) hashPath(join(root, input));
  return hash.digest('hex');
}

/** Runs `callback`, unless `output` exists and was built from the same `inputs`. */
export function runStep(name, { inputs, output }, callback) {
  const hashFile = join(root, 'node_modules/.cache/taskdiff', name.replaceAll(' ', '-'));
  const inputHash = hashInputs(inputs);
  if (existsSync(join(root, output)) && existsSync(hashFile) && readFileSync(hashFile, 'utf8') === inputHash) return;
  console.error(`taskdiff: ${name}`);
  callback();
  mkdirSync(dirname(hashFile), { recursive: true });
  writeFileSync(hashFile, inputHash);
}
