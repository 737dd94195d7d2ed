import { tracingChannel } from 'node:diagnostics_channel';
import { afterAll, beforeAll, describe } from 'vitest';
import { configure } from '../../src/index.js';
import { HAS_NODEGIT } from './host.js';

const DEFAULT_BACKEND = { name: HAS_NODEGIT ? 'addon and nodegit' : 'addon', engine: 'auto', repository: 'auto' };
const GIT_REFS_BACKEND = { name: 'addon and git', engine: 'auto', repository: 'git' };
const GIT_ONLY_BACKEND = { name: 'git alone', engine: 'git', repository: 'git' };

function declareOnBackends(declare, otherBackends) {
  // The other backends never load nodegit, so the nodegit tier omits them.
  for (const backend of [DEFAULT_BACKEND, ...(HAS_NODEGIT ? [] : otherBackends)]) {
    const { name, engine, repository } = backend;
    describe(name, { tags: backend === DEFAULT_BACKEND ? [] : ['other-backend'] }, () => {
      beforeAll(() => void configure({ engine, repository }));
      afterAll(() => void configure({ engine: 'auto', repository: 'auto' }));
      declare({ native: engine === 'auto', inProcess: repository === 'auto' });
    });
  }
}

/** Declares the same tests once for each backend. */
export const forEachImplementation = (declare) => declareOnBackends(declare, [GIT_REFS_BACKEND, GIT_ONLY_BACKEND]);

/** For tests that do not depend on which backend reads the refs. */
export const forEachEngine = (declare) => declareOnBackends(declare, [GIT_ONLY_BACKEND]);

/** Runs `callback`, and returns the calls that it made and their summed counters. */
export async function traceCalls(callback) {
  const calls = [];
  const channel = tracingChannel('taskdiff').start;
  const recordCall = (call) => calls.push(call);
  channel.subscribe(recordCall);
  try {
    const result = await callback();
    const counters = {};
    for (const call of calls)
      for (const [name, count] of Object.entries(call.counters)) counters[name] = (counters[name] ?? 0) + count;
    return {
      result,
      calls,
      ...counters,
      usedGitEngine: calls.some((call) => call.engine === 'git'),
      declined: calls.flatMap((call) => call.declined),
    };
  } finally {
    channel.unsubscribe(recordCall);
  }
}
