// Makes one call, and kills its own process at the given step: before a change to the file system
// or a new process, or shortly after an addon job starts.
import childProcess from 'node:child_process';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const { step, use, open, project, task, name, args } = JSON.parse(process.argv[2]);
let stepCount = 0;

function countCalls(owner, names, delayMs = 0) {
  for (const method of names) {
    const original = owner[method];
    owner[method] = function (...callArgs) {
      const result = delayMs > 0 ? original.apply(this, callArgs) : undefined;
      if (++stepCount === step) {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, delayMs);
        process.kill(process.pid, 'SIGKILL');
      }
      return delayMs > 0 ? result : original.apply(this, callArgs);
    };
  }
}

countCalls(fs, ['appendFileSync', 'mkdirSync', 'renameSync', 'rmSync', 'linkSync', 'unlinkSync', 'writeFileSync']);
countCalls(fs.promises, ['rename', 'rm']);
countCalls(childProcess, ['spawn']);
const { dlopen } = process;
process.dlopen = (module, path) => {
  dlopen(module, path);
  if (path.endsWith('taskdiff.node'))
    countCalls(
      module.exports,
      ['checkout', 'stageAll', 'takeSnapshot', 'writeObject', 'removeTree', 'removeSavedFiles', 'prepareCheckout'],
      2,
    );
};
syncBuiltinESMExports();

const taskdiff = await import('../../dist/index.js');
taskdiff.configure({ engine: use, repository: use });
let target = open ? await taskdiff.openWorktree(open) : project ? await taskdiff.openProject(project) : taskdiff;
if (task) target = await target.task(task);
await target[name.split(' ')[0]](...args);
