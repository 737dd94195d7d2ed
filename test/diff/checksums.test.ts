// Compares the addon's SHA-1, Adler-32, CRC-32 and inflate with git's.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { Random } from '../../bench/random.js';
import { runNode } from '../support/node-process.js';
import { generateLines, Repo, makeTemporaryDirectory } from '../support/repo.js';

/** Generates files for each length near a checksum's block size, each short match distance, and the maximum sums. */
function generateBoundaryFiles() {
  const random = new Random(1);
  const generateRandomBytes = (size) => Buffer.from(Array.from({ length: size }, () => random.nextIntegerBelow(256)));
  const files = { full: Buffer.alloc(200_000, 255), noise: generateRandomBytes(70_000), text: generateLines(30_000) };
  for (let size = 0; size < 200; size++) files[`size/${size}`] = generateRandomBytes(size);
  for (let period = 1; period < 40; period++)
    files[`period/${period}`] = Buffer.concat([
      Buffer.alloc(900 + period, generateRandomBytes(period)),
      generateRandomBytes(period % 20),
    ]);
  return files;
}

/** Evaluates `call` in a new process, because CPU features are detected once per process. */
async function evaluateOnNativeEngine(call, ...args) {
  const program = `const { tracingChannel } = await import('node:diagnostics_channel');
    let engine;
    tracingChannel('taskdiff').asyncEnd.subscribe((call) => (engine = call.engine));
    console.log(JSON.stringify({ result: await ${call}, engine }));`;
  const { result, engine } = JSON.parse((await runNode(program, args)).stdout);
  expect(engine).toBe('native');
  return result;
}

describe.each([
  ['with CPU-specific instructions', ''],
  ['with portable code', '1'],
])('%s', (_, plainProcessorFlag) => {
  test('`captureWorkspaceBaseline` writes git’s object ids and a pack that passes `git verify-pack`', async () => {
    vi.stubEnv('TASKDIFF_PLAIN_PROCESSOR', plainProcessorFlag);
    const repo = Repo.create(generateBoundaryFiles());
    const captured = new Repo(join(makeTemporaryDirectory(), 'git'));
    const commit = await evaluateOnNativeEngine('t.captureWorkspaceBaseline(...args)', repo.dir, captured.dir);
    expect(captured.id(`${commit}^{tree}`)).toBe(repo.id('HEAD^{tree}'));
    const indexes = fs.readdirSync(captured.path('objects/pack')).filter((name) => name.endsWith('.idx'));
    expect(indexes).toHaveLength(1);
    captured.git('verify-pack', `objects/pack/${indexes[0]}`);
  });

  test('`createWorktree` inflates loose and packed objects to their original content', { tags: ['slow'] }, async () => {
    vi.stubEnv('TASKDIFF_PLAIN_PROCESSOR', plainProcessorFlag);
    const files = generateBoundaryFiles();
    const repo = Repo.create(files);
    // Delete the files, or the checkout would copy them from the main worktree.
    repo.write(Object.fromEntries(Object.keys(files).map((name) => [name, null])));
    for (const id of ['loose', 'packed']) {
      const task = await evaluateOnNativeEngine(`t.createWorktree(args[0], args[1], 'main')`, repo.dir, id);
      const mismatchedPaths = Object.keys(files).filter(
        (name) => !fs.readFileSync(join(task.path, name)).equals(Buffer.from(files[name])),
      );
      expect(mismatchedPaths).toEqual([]);
      repo.git('repack', '-adF');
    }
  });
});
