import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { createRunDirectory } from './test/support/run-directories.js';
import { bundleSources, createBundleResolver, listFilesWithMocks } from './test/support/source-bundle.js';

// Runs the test files in another program, such as a script that starts an arm64 Node under qemu.
if (process.env.TASKDIFF_TEST_NODE) process.execPath = process.env.TASKDIFF_TEST_NODE;

// test/support/tiers.ts defines which tests each tier runs.
const tiers = (process.env.TASKDIFF_TEST_TIERS || 'all').split(',');

// Vitest evaluates this file again for each project.
const bundleDirectory = await (globalThis.taskdiffBundle ??= bundleSources());
const filesWithMocks = listFilesWithMocks();

// Each Node process of the run shares the compiled code, and none needs to parse certificates at startup.
process.env.NODE_COMPILE_CACHE = join(bundleDirectory, 'compile-cache');
delete process.env.NODE_EXTRA_CA_CERTS;

function defineProjects(tier) {
  // A tmpfs has no journal and no fsync to wait for. The nodegit tier repeats the quick tier's tests on the disk.
  const directory = createRunDirectory('test', { prefersTmpfs: tier !== 'nodegit' });
  const env = { TASKDIFF_TEST_TIER: tier, TASKDIFF_TEST_DIRECTORY: directory };
  const bundledFiles = { include: ['test/**/*.test.ts'], exclude: filesWithMocks };
  return [
    { extends: true, plugins: [createBundleResolver(bundleDirectory)], test: { name: tier, env, ...bundledFiles } },
    { extends: true, test: { name: `${tier}, unbundled`, env, include: filesWithMocks } },
  ];
}

export default defineConfig({
  test: {
    projects: tiers.flatMap(defineProjects),
    server: { deps: { external: [/taskdiff-bundle-/] } },
    tags: [
      { name: 'slow', description: 'Runs in the extended tier instead of the quick tier.' },
      { name: 'matrix', description: 'The quick tier samples its cases, and the extended tier runs the rest.' },
      { name: 'nodegit', description: 'Runs in the nodegit tier even if it is slow.' },
      { name: 'other-backend', description: 'Runs on a backend other than the default.' },
      { name: 'sweep', description: 'The quick tier samples its steps.', timeout: 400_000 },
    ],
    runner: 'test/support/tier-runner.ts',
    globalSetup: ['test/support/global-setup.ts'],
    setupFiles: ['test/support/setup.ts'],
    // One process per file, because tests change the environment.
    pool: 'forks',
    // Tests often wait, so two cores need a third worker to stay busy.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    env: process.env.SANITIZER_PRELOAD ? { LD_PRELOAD: process.env.SANITIZER_PRELOAD } : {},
    testTimeout: 180_000,
    hookTimeout: 120_000,
    unstubEnvs: true,
    restoreMocks: true,
  },
});
