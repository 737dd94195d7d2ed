import type { Abortable } from '../util/call.js';
import { Config, parseBoolean } from '../git/config.js';
import { openRepository } from '../backends/select.js';
import { createPathTarget, runOperation } from './run.js';

/** The shell command that git would page `command`'s output with; undefined if it would use none. */
export async function findPager(path: string, command: string, options: Abortable): Promise<string | undefined> {
  // The call whose output is paged has already reported the warnings.
  const target = createPathTarget(path, () => {}, openRepository);
  const config = await runOperation('findPager', 'read', target, options, ({ config }) =>
    Promise.resolve(config),
  ).catch(() => (options.signal?.throwIfAborted(), new Config([])));
  const key = `pager.${command}`;
  const isOn = config.hasKey(key) ? parseBoolean(config.getString(key) ?? null) : true;
  const own = isOn === undefined ? config.getString(key) : undefined;
  const pager = process.env.GIT_PAGER ?? own ?? config.getString('core.pager') ?? process.env.PAGER ?? 'less';
  return isOn === false || ['', 'cat'].includes(pager) ? undefined : pager;
}
