import { execFileSync } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { readGitResults, withGitDiff } from '../support/oracle.js';
import { expectCode, ONE_LINE, openTestProject } from '../support/project.js';
import { generateLines } from '../support/repo.js';
import { expectClean, createShellScript } from '../support/tasks.js';

forEachEngine(() => {
  test('counts(), stat(), patch() and changes() match git, and sizeBytes() matches `du`', async () => {
    const { task, repo } = await (await openTestProject()).create();
    repo
      .move('a.txt', 'b.txt')
      .commit()
      .write({ new: generateLines(3), 'logo.png': Buffer.of(0, 1) });
    const { counts, stat, patch, files } = readGitResults(repo, 'main');
    expect([await task.counts(), (await task.stat()).trim(), (await task.patch()).toString()]).toEqual([
      counts,
      stat,
      patch,
    ]);
    expect(await task.changes()).toMatchObject({ files, stat: counts });
    expect((await task.patch({ forApply: true })).toString()).toBe(
      withGitDiff(repo, 'main', (diff) => diff('--binary')),
    );
    expect(await task.sizeBytes()).toBe(parseInt(execFileSync('du', ['-sk', repo.dir]).toString()) * 1024);
  });

  test('changes() truncates a patch above patchCap, and patch() rejects with too_large above maxBytes', async () => {
    const { task, repo } = await (await openTestProject()).create();
    repo.write({ new: generateLines(30) });
    const fullPatch = (await task.patch()).toString();
    expect((await task.changes({ patchCap: fullPatch.length })).files[0]).not.toHaveProperty('truncated');
    expect((await task.changes({ patchCap: 50 })).files[0]).toMatchObject({
      patch: fullPatch.slice(0, 50),
      truncated: true,
      adds: 30,
    });
    expect(await task.patch({ maxBytes: fullPatch.length })).toHaveLength(fullPatch.length);
    await expectCode(task.patch({ maxBytes: fullPatch.length - 1 }), 'too_large');
  });

  test('watch() emits for new content, a new HEAD and a moved base, even if the counts are unchanged', async () => {
    const { main, create } = await openTestProject();
    const { task, repo } = await create();
    repo.write({ new: 'x\n' });
    const watch = await task.watch();
    onTestFinished(watch.close);
    const events = watch[Symbol.asyncIterator]();
    const { value: first } = await events.next();
    repo.write({ new: 'y\n' });
    const { value: second } = await events.next();
    expect([first.stat, second.stat, second.version === first.version]).toEqual([ONE_LINE, ONE_LINE, false]);
    for (const checkout of [repo, main]) {
      checkout.commit();
      expect((await events.next()).value.stat).toEqual(ONE_LINE);
    }
  });

  test('commit() matches `git add -A` followed by `git commit`', async () => {
    const { main, create } = await openTestProject();
    const { task, repo } = await create();
    expect(await task.commit('nothing')).toBeNull();
    repo.write({ new: 'x\n', 'a.txt': null });
    const commit = await task.commit('\nTwo\nlines  \n\n\nA body.\n\nMore.\n');
    const [subject, body, name, email, time] = repo
      .git('log', '-1', '--format=%s%x00%b%x00%an%x00%ae%x00%at')
      .split('\0');
    expect(commit).toEqual({
      commit: repo.id(),
      parents: [main.id()],
      subject,
      body: body.trimEnd(),
      author: { name, email, date: new Date(time * 1000) },
    });
    expectClean(repo);
  });

  test('hooks can modify or reject commit(), unless verify is false', async () => {
    const { main, create } = await openTestProject();
    const { task, repo } = await create();
    main.write({
      '.git/hooks/pre-commit': createShellScript(
        'grep -q bad new && echo it is bad && exit 1; echo formatted > new; git add new',
      ),
      '.git/hooks/commit-msg': createShellScript('printf "\\nChecked.\\n" >> "$1"'),
    });
    repo.write({ new: 'x\n' });
    expect(await task.commit('one')).toMatchObject({ subject: 'one', body: 'Checked.' });
    expect(repo.git('show', 'HEAD:new')).toBe('formatted');
    repo.write({ new: 'bad\n' });
    await expectCode(task.commit('two'), 'hook_failed', 'it is bad');
    expect(await task.commit('two', { verify: false })).toMatchObject({ body: '' });
    expectClean(repo);
  });

  test('commit() rejects with conflict for unmerged paths, and with in_progress during a rebase', async () => {
    const { main, create } = await openTestProject();
    const { task, repo } = await create();
    const tip = repo.write({ 'a.txt': 'mine\n' }).commit().id();
    main.write({ 'a.txt': 'theirs\n' }).commit();
    repo.tryGit('rebase', 'main');
    expect((await expectCode(task.commit('x'), 'conflict')).paths).toEqual(['a.txt']);
    repo.write({ 'a.txt': 'both\n' }).git('add', '-A');
    await expectCode(task.commit('x'), 'in_progress', 'rebase');
    expect(main.id('task/one')).toBe(tip);
  });
});
