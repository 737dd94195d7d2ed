import fs from 'node:fs';
import { describe, expect, test } from 'vitest';
import { explain, releaseCaches, worktreeShortstat } from '../../src/index.js';
import { UnsupportedError } from '../../src/util/fallback.js';
import { GlobalCache } from '../../src/util/lru-cache.js';
import { defineRouter } from '../../src/util/router.js';
import { HAS_NODEGIT } from '../support/host.js';
import { traceCalls } from '../support/implementations.js';
import { Repo } from '../support/repo.js';

describe('a router', () => {
  const createRouter = defineRouter({ read: ['first', 'second'] });
  const createBackend = (name) => ({ read: async (_, path) => `${name} ${path}` });
  const createFailingBackend = (error) => ({ read: () => Promise.reject(error) });
  const unsupported = createFailingBackend(new UnsupportedError('reason'));

  test.each([
    ['uses the first backend of the route', { second: createBackend('2'), first: createBackend('1') }, '1 a', []],
    ['skips an absent backend', { second: createBackend('2') }, '2 a', []],
    ['skips a backend that throws UnsupportedError', { first: unsupported, second: createBackend('2') }, '2 a', []],
    [
      'records the reason, and uses the fallback last',
      { first: unsupported, second: unsupported },
      'git a',
      ['reason'],
    ],
  ])('%s', async (_, backends, expected, declined) => {
    const call = { declined: [] };
    expect(await createRouter(backends, createBackend('git')).read(call, 'a')).toBe(expected);
    expect(call.declined).toEqual(declined);
  });

  test('does not fall back after any other error', async () => {
    const router = createRouter({ first: createFailingBackend(new TypeError('bug')) }, createBackend('git'));
    await expect(router.read({ declined: [] }, 'a')).rejects.toThrow('bug');
  });
});

test('releaseCaches clears each GlobalCache', async () => {
  const cache = new GlobalCache(2);
  cache.set('key', 1);
  await releaseCaches();
  expect(cache.get('key')).toBeUndefined();
});

test('each module-level LruCache is a GlobalCache, except the captures, which cannot be recomputed', () => {
  const hasUnregisteredCache = (path) => /^(export )?const .* new LruCache\b/m.test(fs.readFileSync(path, 'utf8'));
  expect(fs.globSync('src/**/*.ts').filter(hasUnregisteredCache)).toEqual(['src/operations/workspace/captures.ts']);
});

test('an ordinary repository is traced as in-process, with or without nodegit', async () => {
  const repo = Repo.task();
  const { calls, processesStarted } = await traceCalls(() => worktreeShortstat(repo.dir, 'main'));
  expect(calls).toMatchObject([{ engine: 'native', repository: HAS_NODEGIT ? 'nodegit' : 'native', declined: [] }]);
  expect(processesStarted).toBe(0);
});

test.runIf(!HAS_NODEGIT)(
  'without nodegit, git is reported for a shallow clone and for a revision that needs it',
  async () => {
    const repo = Repo.task();
    const { calls } = await traceCalls(() => worktreeShortstat(repo.dir, 'main~0'));
    expect(calls).toMatchObject([{ repository: 'git', declined: ['only git can resolve main~0'] }]);
    fs.writeFileSync(repo.path('.git/shallow'), `${repo.git('rev-parse', 'main').trim()}\n`);
    expect((await explain(repo.dir)).repository).toEqual({
      implementation: 'git',
      reason: 'nodegit did not load, and the clone is shallow',
    });
  },
);
