import { expect, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';

/** JavaScript treats these as whitespace or as line terminators, and git does not. */
const SPACES = ['\u3000', '\u00A0', '\uFEFF', '\u2028'].map((space) => [encodeURI(space), space]);

forEachEngine(() => {
  test.for(SPACES)('a task whose id and base contain %s commits, lands and is recovered', async ([, space]) => {
    const [id, base] = [`a${space}b${space}`, `main${space}c${space}`];
    const main = Repo.create();
    main.git('checkout', '-b', base);
    const { project, create } = await openTestProject(main);
    await create('a');
    const { task, repo } = await create(id);
    repo.write({ committed: 'x\n' });
    await task.commit('work');
    expect([main.id('task/a'), main.id(`task/${id}~`)]).toEqual([main.id(), main.id()]);
    expect(main.run(['reflog', '--format=%gs', `task/${id}`])).toContain(`Created from ${base} for run ${id}\n`);

    repo.write({ pending: 'y\n' });
    await task.remove();
    expect((await project.recoveries()).map((recovery) => recovery.id)).toEqual([id]);
    const recovered = await project.recover(id);
    expect(recovered).toMatchObject({ id, base, branch: `task/${id}` });
    await recovered.land();
    expect([main.read('committed'), main.read('pending'), main.has('a.txt')]).toEqual(['x\n', 'y\n', true]);
    expect(main.id(`${base}~`)).toBe(main.id('main'));
  });

  test.for(SPACES)('a branch that is renamed to a name with %s stays the branch of its task', async ([, space]) => {
    const { project, create } = await openTestProject();
    const { repo } = await create();
    repo.git('branch', '--move', `new${space}name`);
    repo.git('checkout', '--detach');
    expect((await project.task('one')).branch).toBe(`new${space}name`);
  });

  test('an id, a base or a branch with a lone surrogate is invalid_argument', async () => {
    const { project } = await openTestProject();
    await expectCode(project.create('a\uD800'), 'invalid_argument');
    await expectCode(project.create('a', { base: 'b\uDC00' }), 'invalid_argument');
    await expectCode(project.create('a', { branch: 'b\uDC00' }), 'invalid_argument');
  });

  test('commits() reports the subject, author and parents as git does', async () => {
    const { task, repo } = await (await openTestProject()).create();
    const author = `A\u2028parent ${'1'.repeat(40)}\u3000 <a@example.com>`;
    repo.git('commit', '--allow-empty', `--author=${author}`, '-m', 'one\u3000\n\u00A0\ntwo\n\nbody\uFEFF');
    const [subject, name, parent] = repo.run(['log', '-1', '--format=%s%n%an%n%P']).split('\n');
    expect(await task.commits()).toMatchObject([{ subject, body: 'body\uFEFF', author: { name }, parents: [parent] }]);
  });
});
