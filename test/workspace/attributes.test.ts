// A change of attributes alone does not mark a file as modified.
import { describe, expect, test } from 'vitest';
import { releaseCaches } from '../../src/index.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { Repo, waitForClockTick } from '../support/repo.js';
import { CAPTURES, HERMETIC_KINDS, parsePatchPaths } from '../support/workspaces.js';

// Each case is [attributes at capture time, attributes at diff time, file content].
const CASES = {
  'text is set': [null, '*.txt text\n', 'a\r\n'],
  'text is no longer set': ['*.txt text\n', '# none\n', 'a\r\n'],
  'the attributes are deleted': ['*.txt text\n', null, 'a\r\n'],
  'ident is set': [null, '*.txt ident\n', '$Id: x $\n'],
  'ident is no longer set': ['*.txt ident\n', '# none\n', '$Id: x $\n'],
  'an encoding is set': [null, '*.txt working-tree-encoding=ISO-8859-1\n', Buffer.from('caf\xe9\n', 'latin1')],
};

forEachImplementation(({ native }) => {
  describe.each(HERMETIC_KINDS)('%s', (kind) => {
    test.each(Object.keys(CASES))('the diff omits an unedited file when %s', { tags: ['matrix'] }, async (name) => {
      const [before, after, content] = CASES[name];
      const repo = Repo.create({ '.gitattributes': before, 'd é/same.txt': content, 'edited.txt': content });
      await waitForClockTick();
      const computeDiff = await CAPTURES[kind](repo);
      repo.write({ '.gitattributes': after, 'edited.txt': 'other\r\n' });
      const expected = repo.commit().run(['show', '--format=', '--', '.gitattributes', 'edited.txt']);
      const trace = await traceCalls(computeDiff);
      expect([trace.result, parsePatchPaths(expected)]).toEqual([expected, ['.gitattributes', 'edited.txt']]);
      if (!/ident|encoding/.test(name)) expect(trace.usedGitEngine).toBe(!native);
      await releaseCaches();
      expect(await computeDiff()).toBe(expected);
    });
  });
});
