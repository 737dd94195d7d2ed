import * as fs from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { describe, expect, test } from 'vitest';
import webpack from 'webpack';
import { ADDON } from '../../scripts/addon.js';
import { createConsumerProject, runConsumerNode } from '../support/consumer.js';
import { HAS_NODEGIT } from '../support/host.js';
import { CHECKOUT } from '../support/node-process.js';
import { Repo } from '../support/repo.js';

const APP_SOURCE = `import { explain, worktreeShortstat } from 'taskdiff';
  Promise.all([explain(process.argv[2]), worktreeShortstat(process.argv[2], 'main')])
    .then(([{ engine, repository }, { adds }]) => console.log(engine.implementation, repository.implementation, adds));`;

const runApp = (file, ...options) => runConsumerNode('/', [...options, file, Repo.task().write({ new: 'x\n' }).dir]);
const copyFromCheckout = (name, to) => fs.cpSync(join(CHECKOUT, name), join(to, name), { recursive: true });

const createEsbuildBundler = (format) => (entry, outfile, external) =>
  build({
    entryPoints: [entry],
    outfile,
    external,
    format,
    bundle: true,
    platform: 'node',
    preserveSymlinks: true,
  }).then(({ warnings }) => warnings);

async function bundleWithWebpack(entry, outfile, external) {
  const { compilation } = await promisify(webpack)({
    entry,
    mode: 'none',
    target: 'node26',
    output: { path: join(outfile, '..'), filename: outfile.split('/').at(-1) },
    externals: external.map((name) => ({ [name]: `commonjs ${name}` })),
  });
  return [...compilation.errors, ...compilation.warnings];
}

describe.each([
  ['esbuild, as an ES module', 'app.mjs', createEsbuildBundler('esm')],
  ['esbuild, as CommonJS', 'app.cjs', createEsbuildBundler('cjs')],
  ['webpack', 'app.cjs', bundleWithWebpack],
])('an app bundled by %s', { tags: ['slow', 'nodegit'] }, (_, name, bundle) => {
  test('ignores an addon outside the app, advises marking taskdiff as external, and loads an addon beside the bundle', async () => {
    const outerProject = createConsumerProject({ 'main.mjs': APP_SOURCE });
    const file = outerProject.path(`app/dist/${name}`);
    expect(await bundle(outerProject.path('main.mjs'), file, [])).toEqual([]);
    copyFromCheckout(ADDON, outerProject.dir);
    fs.symlinkSync(join(CHECKOUT, 'node_modules/nodegit'), outerProject.path('node_modules/nodegit'));
    expect(await runApp(file)).toMatchObject({
      stdout: 'git git 1\n',
      stderr: expect.stringMatching(/taskdiff is bundled.*mark "taskdiff" as external/),
    });
    copyFromCheckout(ADDON, outerProject.path('app/dist'));
    expect(await runApp(file)).toEqual({ code: 0, stdout: 'native native 1\n', stderr: '' });
  });

  test('uses the native engine when taskdiff is external', async () => {
    const app = createConsumerProject({ 'main.mjs': APP_SOURCE });
    expect(await bundle(app.path('main.mjs'), app.path(name), ['taskdiff'])).toEqual([]);
    expect(await runApp(app.path(name))).toEqual({
      code: 0,
      stdout: `native ${HAS_NODEGIT ? 'nodegit' : 'native'} 1\n`,
      stderr: '',
    });
  });
});

// Electron exposes an asar archive as a directory, so a directory simulates one.
test('within an asar archive, the addon is loaded from app.asar.unpacked', async () => {
  const resources = new Repo().write({ 'app.asar/main.mjs': APP_SOURCE });
  for (const name of ['dist', 'package.json', 'node_modules/@noble'])
    copyFromCheckout(name, resources.path('app.asar/node_modules/taskdiff'));
  const main = resources.path('app.asar/main.mjs');
  expect(await runApp(main)).toMatchObject({ stdout: 'git git 1\n', stderr: expect.stringMatching(/unpack .* asar/) });
  copyFromCheckout(ADDON, resources.path('app.asar.unpacked/node_modules/taskdiff'));
  expect(await runApp(main)).toEqual({ code: 0, stdout: 'native native 1\n', stderr: '' });
});

test('a failed addon load reports the runtime and a remedy for the cause', async () => {
  const { stdout, stderr } = await runApp(
    createConsumerProject({ 'main.mjs': APP_SOURCE }).path('main.mjs'),
    '--no-addons',
  );
  expect(stdout).toBe('git git 1\n');
  expect(stderr).toContain(`did not load in Node ${process.version}`);
  expect(stderr).toMatch(/To fix that, run Node without --no-addons/);
});

test('doctor reports the cause of a failed addon load, and the remedy', async () => {
  const { code, stdout } = await runConsumerNode('/', ['--no-addons', join(CHECKOUT, 'dist/cli/main.cjs'), 'doctor']);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^addon +problem .* in Node v.*without --no-addons/m)]);
});

test('the addon loads under --frozen-intrinsics, where call sites cannot be inspected', async () => {
  const { stdout } = await runApp(
    createConsumerProject({ 'main.mjs': APP_SOURCE }).path('main.mjs'),
    '--frozen-intrinsics',
  );
  expect(stdout).toMatch(/^native \w+ 1/);
});
