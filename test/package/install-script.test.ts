import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json';
import { ADDON, LIBGIT2_ARCHIVE } from '../../scripts/addon.js';
import { runConsumerNode } from '../support/consumer.js';
import { CHECKOUT } from '../support/node-process.js';
import { Repo } from '../support/repo.js';

const archives = new Repo();
let archive;
beforeAll(async () => {
  archive = (await runConsumerNode(CHECKOUT, ['scripts/prebuild-archive.js', archives.dir])).stdout.trim();
});

/** Unpacks the package with an addon for another platform. `buildScript` replaces node-gyp. */
function unpackPackage(buildScript = 'process.exit(1)') {
  const packageCopy = new Repo().write({
    [ADDON]: 'for another machine',
    node_modules: { link: join(CHECKOUT, 'node_modules') },
    'gyp.cjs': buildScript,
  });
  for (const name of ['package.json', ...manifest.files.filter((file) => /^(dist|scripts)/.test(file))]) {
    fs.cpSync(join(CHECKOUT, name), packageCopy.path(name), { recursive: true });
  }
  const sources = new Repo().write({ 'vendor/libgit2/source.c': '' });
  fs.mkdirSync(packageCopy.path('vendor'));
  execFileSync('tar', ['-czf', packageCopy.path(LIBGIT2_ARCHIVE), 'vendor'], { cwd: sources.dir });
  const baseEnvironment = {
    npm_config_node_gyp: packageCopy.path('gyp.cjs'),
    npm_config_cache: packageCopy.path('cache'),
    npm_config_proxy: '',
    http_proxy: '',
    HTTP_PROXY: '',
  };
  return {
    copy: packageCopy,
    install: (env?) => runConsumerNode(packageCopy.dir, ['scripts/install.js'], { ...baseEnvironment, ...env }),
    hasAddon: () => fs.readFileSync(packageCopy.path(ADDON)).equals(fs.readFileSync(join(CHECKOUT, ADDON))),
  };
}

async function startMirror() {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    response.end(fs.readFileSync(archive));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return { requests, env: { npm_config_taskdiff_binary_host: `http://127.0.0.1:${server.address().port}` } };
}

test('the install script copies the addon from a configured prebuild directory', async () => {
  const { install, hasAddon } = unpackPackage();
  expect(await install({ npm_config_taskdiff_local_prebuilds: archives.dir })).toMatchObject({ code: 0, stderr: '' });
  expect(hasAddon()).toBe(true);
});

test('the install script downloads the addon from a mirror, and makes no request once the addon loads', async () => {
  const { install, hasAddon } = unpackPackage();
  const { requests, env } = await startMirror();
  expect(await install(env)).toMatchObject({ code: 0, stderr: '' });
  await install({ ...env, npm_config_cache: new Repo().dir });
  expect([hasAddon(), requests]).toEqual([true, [`/v${manifest.version}/${basename(archive)}`]]);
});

test('the install script falls back to node-gyp, with the libgit2 sources unpacked', async () => {
  const { install, hasAddon } = unpackPackage(
    `require('fs').accessSync('vendor/libgit2/source.c');
    require('fs').cpSync(${JSON.stringify(join(CHECKOUT, ADDON))}, 'build/Release/taskdiff.node')`,
  );
  expect(await install({ npm_config_taskdiff_local_prebuilds: new Repo().dir })).toMatchObject({ code: 0, stderr: '' });
  expect(hasAddon()).toBe(true);
});

test('the install succeeds without an addon, and the package falls back to git and prints the remedy once', async () => {
  const { copy: packageCopy, install } = unpackPackage();
  expect(await install()).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/no mirror or directory.*node-gyp.*npm rebuild/s),
  });
  const program = `const { worktreeShortstat } = require('./dist/index.js');
    (async () => { for (const _ of [1, 2]) console.log((await worktreeShortstat(process.argv[1], 'main')).adds.toString()); })()`;
  const { stdout, stderr } = await runConsumerNode(packageCopy.dir, [
    '--input-type=commonjs',
    '-e',
    program,
    Repo.task().write({ new: 'x\n' }).dir,
  ]);
  expect(stdout).toBe('1\n1\n');
  expect(stderr.match(/npm rebuild taskdiff/g)).toHaveLength(1);
});
