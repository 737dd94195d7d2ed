import * as fs from 'node:fs';
import { onTestFinished } from 'vitest';
import { watchWorktree } from '../../src/index.js';

export async function startWatch(repo, options?) {
  const watch = await watchWorktree(repo.dir, 'main', options);
  onTestFinished(watch.close);
  return watch;
}

/** The number of watches on each of this process's inotify instances. */
export const countInotifyInstances = () =>
  fs.readdirSync('/proc/self/fd').flatMap((descriptor) => {
    if (
      !fs.existsSync(`/proc/self/fdinfo/${descriptor}`) ||
      fs.readlinkSync(`/proc/self/fd/${descriptor}`) !== 'anon_inode:inotify'
    )
      return [];
    return fs.readFileSync(`/proc/self/fdinfo/${descriptor}`, 'utf8').match(/^inotify/gm)?.length ?? 0;
  });
