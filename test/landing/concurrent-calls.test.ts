import { expect, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { editLine, FILES } from '../support/landing.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';

forEachEngine(() => {
  test('pending work lands although a concurrent land of the same task rejects', async () => {
    const { main, create } = await openTestProject(Repo.create(FILES));
    const { task, repo } = await create();
    const expectedContent = editLine(repo, 'a.txt', 1).read('a.txt');
    const [, commit] = await Promise.all([
      expectCode(task.land({ expectedVersion: '0'.repeat(64) }), 'stale'),
      task.land(),
    ]);
    expect([commit?.commit, main.read('a.txt')]).toEqual([main.id(), expectedContent]);
  });
});
