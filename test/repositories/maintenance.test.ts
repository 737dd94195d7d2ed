import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { runCall } from '../../src/util/call.js';
import { readGcGeneration, waitForGc } from '../../src/git/gc.js';
import { startAutoMaintenance } from '../../src/git/maintenance.js';
import { openRepository } from '../../src/backends/select.js';
import { Repo } from '../support/repo.js';

const LOW_LIMITS = { 'maintenance.auto': true, 'gc.auto': 1, 'maintenance.geometric-repack.auto': 1 };

/** Its blobs are in `objects/17`, from which git estimates the number of loose objects. */
function createRepoWithLooseObjects() {
  const contents = [];
  for (let i = 0; contents.length < 3; i++) {
    const id = createHash('sha1')
      .update(`blob ${String(i).length}\0${i}`)
      .digest('hex');
    if (id.startsWith('17')) contents.push(String(i));
  }
  return Repo.create({ ...contents });
}

const countStartedProcesses = (repo) =>
  runCall('test', repo.dir, undefined, async (call) => {
    const repository = await openRepository(call, repo.dir);
    const initialCount = call.counters.processesStarted;
    startAutoMaintenance(call, repository);
    return call.counters.processesStarted - initialCount;
  });

async function waitUntilPacked(repo) {
  const isFinished = () => !repo.has('.git/gc.pid') && !repo.has('.git/objects/maintenance.lock');
  await vi.waitUntil(() => /^count: 0\n.*\npacks: 1\n/s.test(repo.git('count-objects', '-v')) && isFinished(), {
    timeout: 20_000,
  });
}

test('too many loose objects start maintenance once', async () => {
  const repo = createRepoWithLooseObjects().config(LOW_LIMITS);
  expect([await countStartedProcesses(repo), await countStartedProcesses(repo)]).toEqual([1, 0]);
  await waitUntilPacked(repo);
});

test('too many packs start maintenance', async () => {
  const repo = Repo.create();
  repo.git('repack', '-d');
  repo.write({ new: 'x\n' }).commit().config({ 'maintenance.auto': true, 'gc.auto': 6700, 'gc.autoPackLimit': 1 });
  expect(await countStartedProcesses(repo)).toBe(0);
  repo.git('repack', '-d');
  expect(await countStartedProcesses(repo)).toBe(1);
  await waitUntilPacked(repo);
});

test.for([
  ['below the limits', { 'maintenance.auto': true, 'gc.auto': 6700 }],
  ['with maintenance.auto=false', { ...LOW_LIMITS, 'maintenance.auto': false }],
  ['with an invalid limit', { ...LOW_LIMITS, 'gc.auto': 'many' }],
])('no process starts %s', async ([, settings]) => {
  expect(await countStartedProcesses(createRepoWithLooseObjects().config(settings))).toBe(0);
});

test('gc.auto=0 disables maintenance if maintenance.auto is unset', async ({ onTestFinished }) => {
  const repo = createRepoWithLooseObjects().config({ 'gc.auto': 0, 'maintenance.geometric-repack.auto': 1 });
  vi.stubEnv('GIT_CONFIG_GLOBAL', '/dev/null');
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await countStartedProcesses(repo)).toBe(0);
});

test('objects/maintenance.lock counts as a running gc', async () => {
  const repo = Repo.create().write({ '.git/objects/maintenance.lock': '' });
  expect(readGcGeneration(repo.path('.git'))).toBeUndefined();
  const waiting = waitForGc({}, repo.path('.git'));
  expect(await Promise.race([waiting, sleep(50, 'pending')])).toBe('pending');
  repo.write({ '.git/objects/maintenance.lock': null });
  await waiting;
  expect(readGcGeneration(repo.path('.git'))).toBeDefined();
});
