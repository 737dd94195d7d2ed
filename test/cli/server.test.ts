import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { METHODS } from '../../src/server/methods.js';
import { COMMAND, createTask, waitUntil } from '../support/command-line.js';
import { CHECKOUT } from '../support/node-process.js';
import { getSeeds } from '../support/random-edits.js';
import { generateLines, Repo } from '../support/repo.js';
import { startServer } from '../support/server.js';
import { listBranches, expectClean, listLeftoverFiles, createShellScript } from '../support/tasks.js';

test('every method in rpc.discover returns a result that matches its schema', async () => {
  const main = Repo.create();
  const server = startServer(main);
  const calledMethods = new Set();
  async function callMethod(method, params?) {
    const result = await server.callMethod(method, params);
    calledMethods.add(method);
    expect(METHODS[method].result.parse(result), method).toEqual(result);
    return result;
  }
  const project = { path: main.dir };
  const task = await callMethod('project.create', { ...project, id: 'one' });
  expect(task).toEqual({ id: 'one', path: main.getTasksDirectory().path('one'), branch: 'task/one', base: 'main' });
  expect(server.others).toMatchObject([{ method: '$/progress', params: { id: 1, completed: 1, total: 1 } }]);
  const [worktree, repo] = [{ path: task.path }, new Repo(task.path)];

  const gitDir = new Repo().dir;
  const ref = await callMethod('workspace.captureWorkspaceBaseline', { ...worktree, gitDir });
  const head = { ...worktree, ...(await callMethod('workspace.captureFastPathBaseline', worktree)) };
  expect(await callMethod('workspace.captureInPlaceBaseline', worktree)).toBe(head.ref);
  const before = await callMethod('worktree.checkpoint', { ...worktree, label: 'start' });
  repo.write({ new: Buffer.of(0xe9, 0x0a) });
  const patch = await callMethod('worktree.patch', worktree);
  expect(await callMethod('workspace.computeInPlaceDiff', { ...head, forApply: true })).toEqual(patch);
  expect(await callMethod('workspace.computeWorkspaceDiff', { ...worktree, gitDir, ref })).toBe(
    await callMethod('workspace.computeWorkspacePatchFastPath', head),
  );
  expect(await callMethod('worktree.readFile', { ...worktree, file: 'new' })).toEqual({ base64: '6Qo=' });
  expect(await callMethod('worktree.conflicts', { ...worktree, with: main.dir })).toEqual([]);
  const { undo } = await callMethod('worktree.restore', { ...worktree, to: before });
  await callMethod('worktree.restore', { ...worktree, to: undo });
  await callMethod('worktree.commit', { ...worktree, message: 'work' });
  for (const name of ['counts', 'stat', 'changes', 'commits', 'status', 'sizeBytes', 'checkpoints'])
    await callMethod(`worktree.${name}`, worktree);
  expect(await callMethod('worktree.dropCheckpoints', { ...worktree, before: '2001-01-01T00:00:00Z' })).toBe(0);
  for (const name of ['worktree.watch', 'project.watch'])
    await callMethod('watch.close', await callMethod(name, worktree));
  for (const name of ['inspect', 'update', 'land']) await callMethod(`task.${name}`, { path: repo.dir });
  expect(await callMethod('task.setBase', { ...worktree, base: 'main' })).toEqual(task);
  expect(await callMethod('task.remove', { ...project, id: 'one' })).toMatchObject({ saved: true });
  await callMethod('project.recover', { ...project, id: 'one' });
  await callMethod('project.prepare', { ...project, count: 0 });
  expect([await callMethod('project.task', { ...project, id: 'one' })]).toEqual(
    await callMethod('project.tasks', project),
  );
  for (const name of ['recoveries', 'conflicts', 'spares']) await callMethod(`project.${name}`, project);
  await callMethod('project.removeWorktree', { ...project, worktree: main.addWorktree('other').dir });
  await callMethod('project.prune', { ...project, keep: [] });
  await callMethod('project.flushRemovals', project);

  const { methods } = await callMethod('rpc.discover');
  expect([...calledMethods].sort()).toEqual(methods.map(({ name }) => name).sort());
  expect(methods.find(({ name }) => name === 'task.land').params.slice(0, 4)).toMatchObject([
    { name: 'path', required: true, schema: { type: 'string' } },
    { name: 'id', required: false },
    { name: 'strategy', schema: { enum: ['squash', 'merge', 'fast-forward'] } },
    { name: 'message' },
  ]);
  server.child.stdin.end();
  expect([await server.ended, server.err]).toEqual([0, '']);
});

test('the example Python client creates and lands a task', () => {
  const main = Repo.create();
  const PATH = new Repo().write({ taskdiff: { link: COMMAND } }).dir + delimiter + process.env.PATH;
  const output = execFileSync('python3', [join(CHECKOUT, 'examples/client.py'), main.dir], {
    env: { ...process.env, PATH },
    encoding: 'utf8',
  });
  expect(output).toBe("{'adds': 1, 'dels': 0, 'files': 1}\nconflicts: []\nlanded: Add a greeting\n");
  expect([main.read('hello.txt'), listBranches(main)]).toEqual(['Hello\n', ['main']]);
});

test('the server returns an error code for each failed or malformed request, and keeps running', async () => {
  const main = Repo.create();
  const path = createTask(main, 'one').write({ 'a.txt': 'ours\n' }).dir;
  main.write({ 'a.txt': 'theirs\n' }).commit();
  const { sendRequest, child, others } = startServer(main);
  expect((await sendRequest('task.land', { path })).error).toMatchObject({
    code: -32000,
    data: { code: 'conflict', paths: ['a.txt'] },
  });
  expect((await sendRequest('task.land', { path, stratgy: 'merge' })).error).toMatchObject({
    code: -32602,
    message: expect.stringContaining('stratgy'),
  });
  expect((await sendRequest('task.land', { path: main.dir })).error.data.code).toBe('not_found');
  expect((await sendRequest('constructor')).error.code).toBe(-32601);
  child.stdin.write(`{\nnull\n[]\n\n${'x'.repeat(16 * 1024 * 1024 + 1)}\n`);
  child.stdin.write(`\uFEFF[{"jsonrpc":"2.0","id":"b","method":"watch.close","params":{"id":9}}]\r\n`);
  await waitUntil(() => expect(others).toHaveLength(5));
  expect(others.flat().map(({ error }) => error.code)).toEqual([-32700, -32600, -32600, -32600, -32000]);
  expect(others.at(-1)).toMatchObject([{ id: 'b' }]);
});

test.for(getSeeds(2))('the server responds to every request and survives malformed input, seed %i', async (seed) => {
  const random = new Random(seed);
  const main = Repo.create();
  const server = startServer(main);
  const names = Object.keys(METHODS);
  const pickInvalidValue = () =>
    random.pickItem([null, 0, -1, 1e99, '', '\0', '..', '-x', 'nowhere', true, [], [[]], {}, { commit: 1 }, '\ud800']);
  const keys = ['id', 'base', 'paths', 'from', 'to', 'at', 'file', 'ref', 'context', 'keep', 'before', '__proto__'];
  const responses = Array.from({ length: 400 }, (_, i) => {
    const params = {
      path: random.nextBoolean(0.8) ? main.dir : pickInvalidValue(),
      [random.pickItem(keys)]: pickInvalidValue(),
    };
    const corruptedRequest = Buffer.from(
      JSON.stringify({
        jsonrpc: '2.0',
        id: pickInvalidValue(),
        method: pickInvalidValue(),
        params: pickInvalidValue(),
      }),
    );
    corruptedRequest[random.nextIntegerBelow(corruptedRequest.length)] = random.nextIntegerBelow(256);
    server.child.stdin.write(Buffer.concat([corruptedRequest, Buffer.from('\n')]));
    return server.sendRequest(
      random.pickItem(names),
      random.nextBoolean(0.9) ? params : pickInvalidValue(),
      `good${i}`,
    );
  });
  for (const { error } of await Promise.all(responses)) if (error) expect([-32602, -32000]).toContain(error.code);
  server.child.stdin.end();
  expect([await server.ended, server.err]).toEqual([0, '']);
  expectClean(main);
});

test('worktree.watch emits watch.event until it is closed, and watch.failed when the worktree is removed', async () => {
  const main = Repo.create();
  const task = createTask(main, 'one');
  const { callMethod, others } = startServer(main);
  const [first, second] = [
    await callMethod('worktree.watch', { path: task.dir }),
    await callMethod('worktree.watch', { path: task.dir }),
  ];
  const findLastNotification = ({ id }) => others.findLast(({ params }) => params.id === id);
  task.write({ new: 'x\n' });
  await waitUntil(() =>
    expect(findLastNotification(first)).toMatchObject({
      method: 'watch.event',
      params: { event: { stat: { adds: 1 } } },
    }),
  );
  await callMethod('watch.close', first);
  await callMethod('task.remove', { path: task.dir });
  await waitUntil(() => expect(findLastNotification(second).method).toBe('watch.failed'));
  expect(findLastNotification(first).params.event.stat.adds).toBe(1);
});

const INTERRUPTIONS = {
  'a cancel request': async (server, response) => {
    server.sendMessage({ method: '$/cancelRequest', params: { id: 'slow' } });
    expect((await response).error.code).toBe(-32800);
  },
  'a client disconnect': async ({ child, sendMessage, ended }) => {
    child.stdout.destroy();
    sendMessage({ id: 2, method: 'rpc.discover' });
    await ended;
  },
  SIGTERM: async ({ child, ended }) => (child.kill(), expect(await ended).toBe(143)),
};
test.for(Object.entries(INTERRUPTIONS))(
  '%s during project.create rolls the call back',
  { tags: ['slow'] },
  async ([, interrupt]) => {
    const main = Repo.create().write({
      '.git/hooks/post-checkout': createShellScript('touch "$(git rev-parse --git-common-dir)/began"; sleep 50'),
    });
    const server = startServer(main);
    const response = server.sendRequest('project.create', { path: main.dir, id: 'one' }, 'slow');
    await waitUntil(() => expect(main.has('.git/began')).toBe(true));
    // Other requests are not blocked by the pending `project.create`.
    await server.callMethod('worktree.counts', { path: main.dir });
    await interrupt(server, response);
    expect([listBranches(main), listLeftoverFiles(main)]).toEqual([['main'], []]);
  },
);

test(
  'project.recover restores all work after the server is killed during concurrent removals',
  { tags: ['slow'] },
  async () => {
    const main = Repo.create();
    const ids = ['t0', 't1', 't2', 't3', 't4', 't5'];
    for (const id of ids) createTask(main, id).write({ work: id });
    const killedServer = startServer(main);
    await Promise.race(ids.map((id) => killedServer.sendRequest('task.remove', { path: main.dir, id })));
    killedServer.child.kill('SIGKILL');
    await killedServer.ended;
    const { callMethod } = startServer(main);
    await callMethod('project.prune', { path: main.dir, keep: [] });
    for (const id of ids)
      expect(new Repo((await callMethod('project.recover', { path: main.dir, id })).path).read('work')).toBe(id);
  },
);

test.runIf(process.platform === 'linux')(
  'the server responds to 1,000 requests, with bounded memory while the client does not read',
  { tags: ['slow'], timeout: 200_000 },
  async () => {
    const main = Repo.create().write({ large: generateLines(100_000) });
    const { child, sendRequest, callMethod, lines: reader } = startServer(main);
    const readRssMegabytes = () =>
      /VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1] / 1024;
    const { length } = (await callMethod('worktree.patch', { path: main.dir })).base64;
    const before = readRssMegabytes();
    reader.pause();
    // The responses total 1.6 GB.
    const responses = Array.from({ length: 1000 }, () =>
      sendRequest('worktree.patch', { path: main.dir }).then(({ result }) => result.base64.length),
    );
    await sleep(3000);
    expect(readRssMegabytes() - before).toBeLessThan(400);
    reader.resume();
    expect(new Set(await Promise.all(responses))).toEqual(new Set([length]));
  },
);
