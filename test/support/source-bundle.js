// Bundles src/ once for each run. Node loads the bundle natively and with a compile cache, which takes a small
// fraction of the time in which Vite loads the same modules into each test file's process.
import { globSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { root } from '../../scripts/steps.js';
import { createRunDirectory } from './run-directories.js';

const SOURCE_IMPORT = /(?<=['"](?:\.\.\/)+)src\/[^'"]+(?=\.js['"])/g;
/** It locates the package from its own path, so it stays a separate file. */
const PACKAGE_ROOT_MODULE = 'src/platform/package-root';

const readTestSources = () =>
  globSync('test/**/*.ts', { cwd: root }).map((path) => ({ path, text: readFileSync(join(root, path), 'utf8') }));

/** Vitest can mock only the modules that Vite loads, so these files cannot use the bundle. */
export const listFilesWithMocks = () =>
  readTestSources().flatMap(({ path, text }) => (/\bvi\.(mock|doMock|resetModules)\(/.test(text) ? [path] : []));

/** Returns a directory with the layout of the package, in which each module that a test imports is an entry point. */
export async function bundleSources() {
  const directory = createRunDirectory('bundle');
  for (const name of ['node_modules', 'package.json', 'prebuilds'])
    symlinkSync(join(root, name), join(directory, name));
  const modules = new Set(readTestSources().flatMap(({ text }) => text.match(SOURCE_IMPORT) ?? []));
  const packageRootPath = join(directory, `${PACKAGE_ROOT_MODULE}.js`);
  const keepPackageRootSeparate = ({ onResolve }) =>
    onResolve({ filter: /\/package-root\.js$/ }, () => ({ path: packageRootPath, external: true }));
  await build({
    absWorkingDir: root,
    entryPoints: [...modules.add(PACKAGE_ROOT_MODULE)].map((name) => `${name}.ts`),
    outbase: root,
    outdir: directory,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node26',
    packages: 'external',
    sourcemap: true,
    plugins: [{ name: 'package-root', setup: keepPackageRootSeparate }],
  });
  return directory;
}

/** Returns a Vite plugin that resolves the tests' imports of src/ to the bundle in `directory`. */
export const createBundleResolver = (directory) => ({
  name: 'source-bundle',
  enforce: 'pre',
  resolveId(specifier) {
    const path = /^(?:\.\.\/)+(src\/.+\.js)$/.exec(specifier)?.[1];
    return path && join(directory, path);
  },
});
