// Runs several agents concurrently, each in its own task, and lands the smallest change that passes a check.
//   node orchestrator.js <repository> <check command> <agent command>...
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { captureFastPathBaseline, computeWorkspacePatchFastPath, openProject } from 'taskdiff';

const [root, checkCommand, ...agents] = process.argv.slice(2);
if (agents.length === 0) {
  console.error('usage: node orchestrator.js <repository> <check command> <agent command>...');
  process.exit(2);
}
const project = await openProject(root);

/** Runs `command` in the task's worktree, and returns whether it exited with 0. */
async function runCommand(command, task) {
  const [status] = await once(spawn(command, { cwd: task.path, shell: true, stdio: 'inherit' }), 'close');
  return status === 0;
}

// Board: print each task's counts whenever they change.
const board = await project.watch();
const boardLoop = (async () => {
  for await (const { id, stat } of board)
    if (stat) console.log(`${id}: ${stat.files} files, +${stat.adds} -${stat.dels}`);
})();

async function runAgent(command) {
  const task = await project.create(randomUUID().slice(0, 8));
  const baseline = await captureFastPathBaseline(task.path);
  const start = await task.checkpoint({ label: 'start' });
  if (!(await runCommand(command, task)) || !(await runCommand(checkCommand, task))) {
    // Undo: `restore` first saves the agent's work in another checkpoint.
    await task.restore(start, { head: true });
    return { task };
  }
  // Review: `version` identifies the change, so that only this exact change can land.
  const { files, version } = await task.changes();
  // Grading: the agent's git config cannot affect this patch.
  const patch = baseline && (await computeWorkspacePatchFastPath(task.path, baseline.ref));
  const isCandidate = patch && (await task.conflicts()).length === 0;
  return { task, files, version, size: isCandidate ? patch.length : undefined };
}

const results = await Promise.all(agents.map(runAgent));
await board.close();
await boardLoop;

const [winner] = results.filter(({ size }) => size).sort((a, b) => a.size - b.size);
if (winner) {
  // Landing: rejects with `stale` if the task has changed since the review.
  for (const { status, path } of winner.files) console.log(`${status} ${path}`);
  const landed = await winner.task.land({
    message: 'Take the smallest change that passes',
    expectedVersion: winner.version,
  });
  console.log(`Landed ${winner.task.id} as ${landed.commit}.`);
} else {
  console.log('No agent succeeded.');
}

// Clean-up: `project.recover` can restore a removed task for 14 days.
for (const { task } of results) await task.remove();
