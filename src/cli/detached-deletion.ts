import { spawn } from 'node:child_process';
import { listRootsWithDeletions } from '../api/project.js';
import { suspendBackgroundWork } from '../util/background.js';

/** Leaves pending deletions to one `flush-removals` process for each repository. If that fails, the next call retries. */
export function detachDeletionsOnExit(): void {
  suspendBackgroundWork();
  process.once('exit', () => {
    for (const root of listRootsWithDeletions()) {
      const args = [process.argv[1] ?? '', 'flush-removals', '-C', root];
      spawn(process.execPath, args, { cwd: root, detached: true, stdio: 'ignore', windowsHide: true })
        .on('error', () => {})
        .unref();
    }
  });
}
