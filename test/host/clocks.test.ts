// With a timestamp granularity of one second, a same-size edit can leave a file's stat data unchanged. Only
// the file system's clock determines when the stat data is no longer racy.
// @module-tag slow
import { describe, expect, test } from 'vitest';
import {
  mountWithClockBehind,
  mountWithWholeSeconds,
  createRepositoryIn,
  withClockAhead,
} from '../support/file-systems.js';
import { forEachImplementation } from '../support/implementations.js';
import { runNode } from '../support/node-process.js';
import { createFlatProject } from '../support/tasks.js';

const SETUPS = {
  'the process’s clock is ahead': (skip) => ({
    wrapper: withClockAhead(skip),
    directory: mountWithWholeSeconds(skip),
  }),
  'the file server’s clock is behind': (skip) => ({
    wrapper: [],
    directory: mountWithClockBehind(skip, mountWithWholeSeconds(skip)),
  }),
};

/** Prepended to each program. After `waitForNextSecond`, file timestamps stay equal for most of a second. */
const PRELUDE = `const fs = await import('node:fs');
  const waitForNextSecond = () => new Promise((resolve) => setTimeout(resolve, 1020 - (Date.now() % 1000)));`;

describe.each(Object.keys(SETUPS))('%s', (setup) => {
  forEachImplementation(({ native, inProcess }) => {
    async function runProgram(skip, program) {
      const { wrapper, directory } = SETUPS[setup](skip);
      const main = createRepositoryIn(directory, { file: 'one\n' });
      const config = { engine: native ? 'auto' : 'git', repository: inProcess ? 'auto' : 'git' };
      const source = `${PRELUDE} t.configure(${JSON.stringify(config)}); ${program}`;
      return { main, output: (await runNode(source, [main.dir], wrapper)).stdout.trim() };
    }

    test('an edit immediately after `createWorktree` is detected by the diff and by git, and saved on removal', async ({
      skip,
    }) => {
      const { main, output } = await runProgram(
        skip,
        `await t.worktreeShortstat(args[0], 'main'); await waitForNextSecond();
        const { path } = await t.createWorktree(args[0], 'run', 'main');
        fs.writeFileSync(path + '/file', 'two\\n');
        console.log((await t.worktreeShortstat(path, 'main')).files);`,
      );
      const { at, remove, recover } = createFlatProject(main);
      expect([output, at('run').git('--no-optional-locks', 'status', '--porcelain')]).toEqual(['1', ' M file']);
      await remove(at('run'));
      expect((await recover('run')).read('file')).toBe('two\n');
    });

    test('an edit immediately after `autosaveCommit` is detected by the diff and by git', async ({ skip }) => {
      const { main, output } = await runProgram(
        skip,
        `await t.worktreeShortstat(args[0], 'main'); await waitForNextSecond();
        fs.writeFileSync(args[0] + '/file', 'two\\n');
        console.log(await t.autosaveCommit(args[0], 'periodic'));
        fs.writeFileSync(args[0] + '/file', 'six\\n');
        console.log(await t.worktreeDiff(args[0], 'main'));`,
      );
      expect(output).toMatch(/^committed\n.*\+six$/s);
      expect(main.git('status', '--porcelain')).toBe(' M file');
    });

    test('`worktreeDiff` detects a second change to a file, a directory, the ignore rules and the config', async ({
      skip,
    }) => {
      const { output } = await runProgram(
        skip,
        `const writeFiles = (files) => Object.entries(files).forEach(([name, text]) => fs.writeFileSync(args[0] + '/' + name, text));
        const config = fs.readFileSync(args[0] + '/.git/config') + '[diff]\\ncontext = ';
        await t.worktreeShortstat(args[0], 'main'); await waitForNextSecond();
        writeFiles({ file: 'one\\ntwo\\n', a: 'a\\n', '.git/info/exclude': 'a\\n', '.git/config': config + '3\\n' });
        await t.worktreeDiff(args[0], 'main');
        writeFiles({ file: 'one\\nsix\\n', b: 'b\\n', '.git/info/exclude': 'c\\n' });
        console.log((await t.worktreeDiff(args[0], 'main')).match(/^[ +]\\w+$/gm).join());
        writeFiles({ '.git/config': config + '0\\n' });
        console.log((await t.worktreeDiff(args[0], 'main')).match(/^[ +]\\w+$/gm).join());`,
      );
      expect(output).toBe('+a,+b, one,+six\n+a,+b,+six');
    });
  });
});
