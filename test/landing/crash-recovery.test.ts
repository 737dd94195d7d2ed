// Crash recovery of `land` and `update`, with the process killed at each step.
import { expect, test } from 'vitest';
import { openProject } from '../../src/index.js';
import { CAN_REPLACE_BUILT_INS } from '../support/host.js';
import { readCheckoutState, editLine, FILES } from '../support/landing.js';
import { runKilled } from '../support/node-process.js';
import { openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { IS_EXHAUSTIVE, iterateSteps, SWEEP } from '../support/sweep.js';
import { expectClean, listLeftoverFiles } from '../support/tasks.js';

test.runIf(CAN_REPLACE_BUILT_INS)(
  'a killed land is either complete or rolled back, and preserves uncommitted edits',
  SWEEP,
  async () => {
    const { main, create, warnings } = await openTestProject(Repo.create({ ...FILES, gone1: '' }));
    const { task, repo } = await create();
    const outcomes = new Set();
    let iteration = 1;
    for (const step of iterateSteps()) {
      editLine(main, 'src/c.txt', 1, `base ${step}`).git('commit', '-m', 'moved on', 'src/c.txt');
      editLine(repo, 'a.txt', 1, `task ${step}`).move(`gone${iteration}`, `gone${++iteration}`).commit();
      editLine(main, 'b.txt', 1, `staged ${step}`).git('add', 'b.txt');
      const before = readCheckoutState(editLine(main, 'b.txt', 2, `unstaged ${step}`));

      const wasKilled = runKilled({ step, use: 'auto', project: main.dir, task: 'one', name: 'land', args: [] });
      const hasLanded = main.id() !== before.head;
      await openProject(main.dir, { onWarning: (warning) => warnings.push(warning) });
      outcomes.add(`${wasKilled} ${hasLanded}`);
      if (hasLanded) expect([main.id('HEAD~'), repo.id()], `step ${step}`).toEqual([before.head, main.id()]);
      else expect(readCheckoutState(main), `step ${step}`).toEqual(before);
      expectClean(repo);

      expect((await task.land()) === null).toBe(hasLanded);
      expect(readCheckoutState(main)).toMatchObject({ status: before.status, edits: before.edits });
      expect([main.read('a.txt'), warnings, listLeftoverFiles(main, { tasks: true })], `step ${step}`).toEqual([
        repo.read('a.txt'),
        [],
        [],
      ]);
      if (!wasKilled) break;
    }
    // A sample may miss the steps after the ref update.
    if (!IS_EXHAUSTIVE) outcomes.delete('true true');
    expect([...outcomes]).toEqual(['true false', ...(IS_EXHAUSTIVE ? ['true true'] : []), 'false true']);
  },
);

test.runIf(CAN_REPLACE_BUILT_INS)('a killed update is either complete or rolled back', SWEEP, async () => {
  const { main, create, warnings } = await openTestProject(Repo.create(FILES));
  const { task, repo } = await create();
  editLine(repo, 'a.txt', 10, 'staged').git('add', 'a.txt');
  editLine(repo, 'a.txt', 20, 'unstaged');
  for (const step of iterateSteps()) {
    editLine(main, 'a.txt', 1, `base ${step}`)
      .write({ [`new${step}`]: '' })
      .commit();
    const before = readCheckoutState(repo);
    const wasKilled = runKilled({ step, use: 'auto', project: main.dir, task: 'one', name: 'update', args: [] });
    const { behind } = await task.status();
    if (behind > 0) expect(readCheckoutState(repo), `step ${step}`).toEqual(before);
    await task.update();
    const listChangedLines = (...args) => repo.git('diff', ...args).match(/^[+-]\w.*/gm);
    expect([repo.id(), listChangedLines('--cached'), listChangedLines(), warnings], `step ${step}`).toEqual([
      main.id(),
      ['-a 10', '+staged'],
      ['-a 20', '+unstaged'],
      [],
    ]);
    if (!wasKilled) return expect(step).toBeGreaterThanOrEqual(20);
  }
});

test.runIf(CAN_REPLACE_BUILT_INS)(
  'recovery of a killed land preserves edits that the user made after the kill',
  { tags: ['slow'], timeout: 400_000 },
  async () => {
    const { main, project, create } = await openTestProject(Repo.create(FILES));
    const { task, repo } = await create();
    editLine(editLine(repo, 'a.txt', 1, 'task'), 'b.txt', 1, 'task').commit();
    const isPartiallyCheckedOut = () => main.has('b.txt') && main.read('b.txt').startsWith('task');
    for (let step = 1; !isPartiallyCheckedOut(); step++) {
      await project.prune({ keep: ['one'] });
      expect(runKilled({ step, use: 'auto', project: main.dir, task: 'one', name: 'land', args: [] })).toBe(true);
    }
    const userContent = editLine(main, 'a.txt', 30, 'mine').read('a.txt');
    await task.status();
    expect([main.read('a.txt'), main.git('status', '--porcelain')]).toEqual([userContent, ' M a.txt']);
  },
);
