// Times a poll through `taskdiff serve`, from writing the request to reading the response.
import { deepStrictEqual } from 'node:assert';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { COMMAND } from './command-line.js';
import { gitDiffs } from './git-diffs.js';
import type { Bench } from './measure.js';
import { refreshIndexes } from './agent.js';
import { createCopiedIndexContext } from './worktrees.js';

export function startServer(): {
  callMethod(this: void, method: string, params: object): Promise<unknown>;
  stopServer(this: void): Promise<unknown>;
} {
  const server = spawn(process.execPath, [COMMAND, 'serve'], { stdio: ['pipe', 'pipe', 'inherit'] });
  let onResponse: (response: { result?: unknown; error?: unknown }) => void = () => {};
  createInterface({ input: server.stdout }).on('line', (line) => {
    const message = JSON.parse(line) as { method?: string; result?: unknown };
    if (!message.method) onResponse(message);
  });
  return {
    callMethod: (method, params) =>
      new Promise((resolve, reject) => {
        onResponse = ({ result, error }) => (error ? reject(new Error(JSON.stringify(error))) : resolve(result));
        server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })}\n`);
      }),
    stopServer: () => (server.stdin.end(), once(server, 'close')),
  };
}

export async function benchServer(bench: Bench): Promise<void> {
  const { callMethod, stopServer } = startServer();
  const { path } = (await callMethod('project.create', { path: bench.repository, id: 'served' })) as { path: string };
  const agent = bench.createAgent(path);
  await refreshIndexes(path);
  const context = createCopiedIndexContext(agent.makeInitialEdits().directory);
  const timeAfterEdit = (runCall: () => Promise<unknown>): Promise<number> =>
    bench.measureMedian({ before: () => agent.appendToFiles(), run: runCall });
  const [pollServer, pollByGit] = [
    () => callMethod('worktree.counts', { path }),
    () => gitDiffs.worktreeShortstat(context, 'main'),
  ];
  deepStrictEqual(await pollServer(), await pollByGit());
  const theirs = await timeAfterEdit(pollByGit);
  const [isMedium, isLarge] = [bench.files >= 2000 && bench.files < 20_000, bench.files >= 20_000];
  bench.reportRow({
    call: 'a poll through the server',
    goal: isMedium ? 7 : 1,
    git: theirs,
    ours: await timeAfterEdit(pollServer),
  });
  const watch = (await callMethod('worktree.watch', { path })) as object;
  bench.reportRow({
    call: 'a poll through the server, under a watch',
    goal: isLarge ? 150 : 1,
    git: theirs,
    ours: await timeAfterEdit(pollServer),
  });
  await callMethod('watch.close', watch);
  await callMethod('task.remove', { path, discardWork: true });
  await stopServer();
}
