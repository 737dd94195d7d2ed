// Builds dist/: the library as an ES module bundle, its declarations, and the command's bundle.
import { chmodSync, globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { require, root, runCommand } from './steps.js';

const dist = join(root, 'dist');
const BUNDLE_OPTIONS = { absWorkingDir: root, bundle: true, platform: 'node', target: 'node26' };

/** package-root.js locates the package from its own path, so it stays a separate file. */
const PACKAGE_ROOT_MODULE = 'platform/package-root.js';
const ENTRY_POINTS = ['index.js', 'git-worktree.js', 'workspace-diff.js'];

/** Replaces the modules that tsc emitted with a few shared chunks, which Node loads about four times faster. */
function bundleLibrary() {
  const modules = globSync('**/*.js', { cwd: dist });
  require('esbuild').buildSync({
    ...BUNDLE_OPTIONS,
    entryPoints: ENTRY_POINTS.map((name) => join(dist, name)),
    outdir: dist,
    allowOverwrite: true,
    format: 'esm',
    splitting: true,
    packages: 'external',
    external: [join(dist, PACKAGE_ROOT_MODULE)],
  });
  for (const name of modules) if (![...ENTRY_POINTS, PACKAGE_ROOT_MODULE].includes(name)) rmSync(join(dist, name));
}

/** Only the server needs zod, whose package is 20 times the size of this bundle. */
function bundleZod() {
  require('esbuild').buildSync({
    ...BUNDLE_OPTIONS,
    stdin: { contents: "export { z } from 'zod';", resolveDir: root },
    outfile: join(dist, 'cli/zod.cjs'),
    minify: true,
    banner: { js: `/*! zod\n${readFileSync(join(root, 'node_modules/zod/LICENSE'), 'utf8')}*/` },
  });
}

/** One CommonJS file loads several times faster than its modules. src/cli/launch.ts runs it. */
function bundleCommand() {
  const { buildSync } = require('esbuild');
  // Loading a package takes milliseconds, so those that every command needs are in the bundle.
  const externalPackages = Object.keys(require('../package.json').dependencies).filter(
    (name) => !['commander', '@noble/hashes'].includes(name),
  );
  const { outputFiles } = buildSync({
    ...BUNDLE_OPTIONS,
    entryPoints: ['src/cli/main.ts'],
    write: false,
    alias: { zod: './zod.cjs' },
    external: [...externalPackages, './zod.cjs'],
    minify: true,
    define: { 'import.meta.url': '__filename', IS_TASKDIFF_COMMAND: 'true', 'performance.now': 'uptime' },
    // The first use of `performance` loads a dozen of Node's modules.
    banner: { js: 'const uptime = () => process.uptime() * 1000;' },
  });
  // Cached bytecode cannot use `import()`, so the launcher passes in `importPackage`.
  const body = outputFiles[0].text.replace(/\bimport\(/g, 'importPackage(');
  mkdirSync(join(dist, 'cli'));
  writeFileSync(
    join(dist, 'cli/commands.cjs'),
    `(function (require, importPackage, __filename) {'use strict';${body}})`,
  );
  const outfile = join(dist, 'cli/main.cjs');
  buildSync({ ...BUNDLE_OPTIONS, entryPoints: ['src/cli/launch.ts'], outfile });
  chmodSync(outfile, 0o755);
}

export function compileTypeScript() {
  rmSync(dist, { recursive: true, force: true });
  runCommand(join(root, 'node_modules/.bin/tsc'), []);
  for (const bundled of ['cli', 'server']) rmSync(join(dist, bundled), { recursive: true });
  bundleLibrary();
  bundleCommand();
  bundleZod();
}
