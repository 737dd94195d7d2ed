import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createTask, startCommand } from '../support/command-line.js';
import { ONE_LINE } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { startServer } from '../support/server.js';
import { createShellScript } from '../support/tasks.js';

const SMALL_HEAP = { env: { NODE_OPTIONS: '--max-old-space-size=256' } };
const MIB = 1024 * 1024;

test('worktree methods and `with` accept a task id', async () => {
  const main = Repo.create();
  for (const id of ['one', 'two']) createTask(main, id).write({ 'new.txt': `${id}\n` });
  const { callMethod, sendRequest } = startServer(main);
  const task = { path: main.dir, id: 'one' };
  expect(await callMethod('worktree.counts', task)).toEqual(ONE_LINE);
  expect(await callMethod('worktree.conflicts', { ...task, with: 'two' })).toEqual(['new.txt']);
  await callMethod('worktree.commit', { ...task, message: 'work' });
  expect(await callMethod('worktree.counts', { ...task, base: 'task/one' })).toMatchObject({ files: 0 });
  for (const params of [{ id: 'three' }, { with: 'three' }])
    expect((await sendRequest('worktree.conflicts', { ...task, ...params })).error.data.code).toBe('not_found');
});

test('an empty array means no parameters, and an optional parameter may be null', async () => {
  const main = Repo.create().write({ 'new.txt': 'new\n' });
  const { callMethod, sendRequest } = startServer(main);
  expect(await callMethod('rpc.discover', [])).toHaveProperty('openrpc');
  expect(await callMethod('worktree.counts', { path: main.dir, id: null, base: null, paths: null })).toEqual(ONE_LINE);
  for (const params of [[main.dir], { path: null }, { path: main.dir, unknown: null }])
    expect((await sendRequest('worktree.counts', params)).error.code).toBe(-32602);
});

test('ids above 2^53 keep their digits in responses, notifications and cancellations', async () => {
  const main = Repo.create().write({ '.git/hooks/post-checkout': createShellScript('sleep 50') });
  const server = startCommand(main, ['serve']);
  onTestFinished(() => void server.child.kill());
  const sendLine = (fields) => server.child.stdin.write(`{"jsonrpc":"2.0",${fields}}\n`);
  const waitForOutput = (text) => vi.waitFor(() => expect(server.out).toContain(text), { timeout: 20_000 });
  sendLine('"id":9007199254740993,"method":"project.create","params":{"path":".","id":"one"}');
  await waitForOutput('"params":{"id":9007199254740993,');
  // This id rounds to the same double.
  sendLine('"method":"$/cancelRequest","params":{"id":9007199254740992}');
  sendLine('"id":18446744073709551615,"method":"worktree.readFile","params":{"path":".","file":"a.txt"}');
  await waitForOutput('"id":18446744073709551615,"result"');
  expect(server.out).not.toContain('error');
  sendLine('"method":"$/cancelRequest","params":{"id":9007199254740993}');
  await waitForOutput('"id":9007199254740993,"error":{"code":-32800');
});

test('huge invalid parameters get a short error with a 256 MB heap', { tags: ['slow'] }, async () => {
  const main = Repo.create();
  const { sendRequest, callMethod, others } = startServer(main, SMALL_HEAP);
  const manyKeys = Object.fromEntries(Array.from({ length: 100_000 }, (_, index) => [`key${index}`, 0]));
  for (const params of [{ paths: Array(1e6).fill(1) }, { paths: Array(1e6).fill({}) }, manyKeys]) {
    const { error } = await sendRequest('worktree.counts', { path: main.dir, ...params });
    expect(error.code).toBe(-32602);
    expect(error.message.length).toBeLessThan(10_000);
  }
  void sendRequest('worktree.counts', { path: main.dir, paths: Array(5e6).fill({}) });
  expect(await callMethod('worktree.counts', { path: main.dir })).toMatchObject({ files: 0 });
  expect(others).toMatchObject([{ id: null, error: { code: -32600 } }]);
});

test(
  '64 reads of a 10 MiB file complete with a 256 MB heap, for a slow client and in a batch',
  { tags: ['slow'], timeout: 200_000 },
  async () => {
    const main = Repo.create().write({ large: Buffer.alloc(10 * MIB) });
    const { child, sendRequest, lines, others } = startServer(main, SMALL_HEAP);
    const params = { path: main.dir, file: 'large' };
    lines.pause();
    const lengths = Array.from({ length: 64 }, () =>
      sendRequest('worktree.readFile', params).then(({ result }) => Buffer.byteLength(result.base64, 'base64')),
    );
    await sleep(1000);
    lines.resume();
    expect(new Set(await Promise.all(lengths))).toEqual(new Set([10 * MIB]));

    const batch = Array.from({ length: 16 }, (_, id) => ({ jsonrpc: '2.0', id, method: 'worktree.readFile', params }));
    child.stdin.write(`${JSON.stringify(batch)}\n`);
    await once(lines, 'line');
    expect(new Set(others[0].map(({ error }) => error?.data.code))).toEqual(new Set([undefined, 'too_large']));
  },
);
