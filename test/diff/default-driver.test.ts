// The diff driver named `default` applies to each file that has no other driver.
import { expect, test } from 'vitest';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { expectSameAsGit } from '../support/oracle.js';
import { generateLines, Repo } from '../support/repo.js';

const NAMES = ['plain', 'unknown', 'configured', 'python', 'set', 'unset'];
const ATTRIBUTES = 'unknown diff=unknown\nconfigured diff=mine\npython diff=python\nset diff\nunset -diff\n';
const generateFiles = (lineCount) => ({
  ...Object.fromEntries(NAMES.map((name) => [name, `def ${name}():\n  mark\n${generateLines(lineCount, ' x')}`])),
  nul: `\0${lineCount}\n`,
  link: { link: `target${lineCount}` },
});

forEachImplementation(({ native }) => {
  test.each([
    ['textconv', 'tr a-z A-Z <', '+ X 10', false],
    ['xfuncname', '^ +(mark)', '@@ mark', false],
    ['binary', 'true', 'Binary files a/link', true],
    ['binary', 'false', '+\x0010', true],
  ])('the diff equals git’s when diff.default.%s is %s', async (key, value, expectedText, isInProcess) => {
    const repo = Repo.task({ '.gitattributes': ATTRIBUTES, ...generateFiles(9), gone: 'gone\n' });
    repo.config({ [`diff.default.${key}`]: value, 'diff.mine.wordRegex': '.' });
    const trace = await traceCalls(() => expectSameAsGit(repo.write({ ...generateFiles(10), gone: null, new: 'x\n' })));
    expect([trace.result.patch, trace.usedGitEngine]).toEqual([
      expect.stringContaining(expectedText),
      !native || !isInProcess,
    ]);
    await expectSameAsGit(repo.write({ set: { link: 'plain' }, python: null }));
  });
});
