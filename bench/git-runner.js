// Runs commands for the benchmark. The cost of a spawn grows with the parent's memory, so commands
// are spawned from this small process instead of the one that holds taskdiff's caches.
import { execFile } from 'node:child_process';

process.on('message', ({ id, program, args, cwd, env, input }) => {
  execFile(program, args, { cwd, env: { ...process.env, ...env }, maxBuffer: Infinity }, (error, output, errors) => {
    process.send({
      id,
      status: error ? Number(error.code) || 1 : 0,
      output,
      errors,
      rssBytes: process.memoryUsage.rss(),
    });
  }).stdin.end(input);
});
