// Starts the actors on a new repository, and kills the orchestrators at random.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { buildSync } from 'esbuild';
import { Random } from '../../bench/random.js';
import { generateLines, Repo, makeTemporaryDirectory } from '../support/repo.js';
import { createShellScript } from '../support/tasks.js';
import { readActionLog, REJECTED_MESSAGE, TASKS } from './action-log.js';

/** Many packed refs make each rewrite of `packed-refs` slow enough to race with. */
const PACKED_TAG_COUNT = 2000;
const MAX_SECONDS = 240;

export function createRepository({ hasHook, hasLfs }) {
  const submodule = Repo.create().clone('--bare');
  const main = Repo.create(
    Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`src/f${i}`, generateLines(9, `f${i}`)])),
  );
  main.git('submodule', 'add', submodule.dir, 'sub');
  const id = main.write({ '.gitignore': '*.ignored\n' }).commit().id();
  main.write({
    '.git/info/exclude': '.worktreeinclude\n',
    '.worktreeinclude': 'shared.ignored\n',
    'shared.ignored': 'x\n',
  });
  const tags = Array.from({ length: PACKED_TAG_COUNT }, (_, i) => `${id} refs/tags/v${String(i).padStart(4, '0')}\n`);
  main.write({ '.git/packed-refs': `# pack-refs with: peeled fully-peeled sorted \n${tags.join('')}` });
  if (hasHook) main.write({ '.git/hooks/commit-msg': createShellScript(`! grep -q '${REJECTED_MESSAGE}' "$1"`) });
  if (hasLfs) {
    main.git('lfs', 'install', '--local', '--skip-repo');
    main.config({ 'lfs.pruneOffsetDays': 0, 'lfs.fetchRecentRefsDays': 0 });
    main.write({ '.git/info/attributes': '*.lfs filter=lfs -text\n' });
  }
  // The clone has the tags already, so that a push is fast.
  const mirror = main.clone('--mirror');
  main.git('remote', 'add', '--mirror=push', 'mirror', mirror.dir);
  return { main, submodule, mirror, tagCount: PACKED_TAG_COUNT };
}

function startProcess(program, actorConfig) {
  const child = spawn(process.execPath, [program, JSON.stringify(actorConfig)], { stdio: ['ignore', 'pipe', 'pipe'] });
  let stderr = '';
  child.stderr.on('data', (text) => (stderr += text));
  const ended = once(child, 'close').then(([code, signal]) => {
    if (code !== 0 && signal !== 'SIGKILL')
      throw new Error(`${actorConfig.name} ended with ${signal ?? code}: ${stderr}`);
  });
  return { ready: once(child.stdout, 'data'), ended, kill: () => child.kill('SIGKILL') };
}

function startWorker(program, actorConfig) {
  const worker = new Worker(program, { argv: [JSON.stringify(actorConfig)], execArgv: [], stdout: true });
  return { ready: once(worker.stdout, 'data'), ended: once(worker, 'exit'), kill: () => worker.terminate() };
}

function measureProgress(entries, kills) {
  const countEntries = (predicate) => entries.filter(predicate).length;
  return {
    kills,
    landings: countEntries(({ landed }) => landed),
    agentWrites: countEntries(({ wrote, by }) => wrote && by.startsWith('agent-')),
    orchestratorSteps: countEntries(({ step, failure, by }) => step && !failure && !/^(agent-|user$)/.test(by)),
  };
}

/** Runs for `seconds`, and then until `progress` reaches each count of `minProgress`, or until `MAX_SECONDS`. */
export async function runActors({ root, library, seed, seconds, minProgress }) {
  const [logDirectory, program] = [makeTemporaryDirectory(), join(makeTemporaryDirectory(), 'actor.mjs')];
  const entryPoints = [join(import.meta.dirname, 'actor.ts')];
  buildSync({ entryPoints, outfile: program, bundle: true, platform: 'node', format: 'esm' });
  const stopFile = join(makeTemporaryDirectory(), 'stop');
  const sharedConfig = { root, library, logDirectory, stopFile, deadline: Date.now() + MAX_SECONDS * 1000 };
  const isRunning = () => Date.now() < sharedConfig.deadline && !existsSync(stopFile);
  let kills = 0;

  async function stopAfterProgress() {
    for (await sleep(seconds * 1000); isRunning(); await sleep(500)) {
      const progress = measureProgress(readActionLog(logDirectory), kills);
      if (Object.entries(minProgress).every(([name, count]) => progress[name] >= count)) writeFileSync(stopFile, '');
    }
  }

  async function runWithRandomKills(startActor, name, use, random) {
    for (let generation = 1; isRunning(); generation++) {
      const actorConfig = {
        ...sharedConfig,
        role: 'orchestrator',
        name: `${name}.${generation}`,
        use,
        seed: random.nextIntegerBelow(1e9),
      };
      const actor = startActor(program, actorConfig);
      // The lifetime starts after the import, and grows with its duration, so that calls finish on a busy machine too.
      const [startTime, lifetimeMs] = [performance.now(), 200 + random.nextIntegerBelow(3000)];
      const expiry = actor.ready.then(() => {
        const slowdown = Math.max(1, (performance.now() - startTime) / 1000);
        return sleep(lifetimeMs * slowdown, true, { ref: false });
      });
      if (await Promise.race([actor.ended.then(() => false), expiry])) {
        actor.kill();
        kills++;
      }
      await actor.ended;
    }
  }
  const random = new Random(seed);
  const runGitActor = (role, name, tasks?) =>
    startProcess(program, { ...sharedConfig, role, name, tasks, seed: random.nextIntegerBelow(1e9) }).ended;
  const outcomes = await Promise.allSettled([
    runWithRandomKills(startProcess, 'first', 'auto', new Random(random.nextIntegerBelow(1e9))),
    runWithRandomKills(startProcess, 'second', 'auto', new Random(random.nextIntegerBelow(1e9))),
    runWithRandomKills(startProcess, 'on-git', 'git', new Random(random.nextIntegerBelow(1e9))),
    runWithRandomKills(startWorker, 'thread', 'auto', new Random(random.nextIntegerBelow(1e9))),
    runGitActor('agent', 'agent-a', TASKS.slice(0, 2)),
    runGitActor('agent', 'agent-b', TASKS.slice(2)),
    runGitActor('user', 'user'),
    stopAfterProgress(),
  ]);
  for (const { reason } of outcomes) if (reason) throw reason;
  // A git that a killed orchestrator had started may still be running.
  await sleep(500);
  const entries = readActionLog(logDirectory);
  return { entries, progress: measureProgress(entries, kills) };
}
