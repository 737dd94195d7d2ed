import { execFileSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { forEachEngine, forEachImplementation } from '../support/implementations.js';
import { openTestProject } from '../support/project.js';
import { GIT, Repo } from '../support/repo.js';

const SAMPLES = [
  ['ISO-8859-1', 'café'],
  // The second byte of 表 is a backslash.
  ['CP932', '表示'],
  ['ISO-2022-JP', '日本語'],
];

const encodeText = (text, encoding) => execFileSync('iconv', ['-f', 'UTF-8', '-t', encoding], { input: text });
const readRawCommit = (repo) => execFileSync(GIT, ['cat-file', 'commit', 'HEAD'], { cwd: repo.dir });
const describeHead = (repo) => repo.git('log', '-1', '--encoding=UTF-8', '--format=%an|%s');

/** Commits a new file, with `text` as the author's name and the message. */
function commitEncoded(repo, text, encoding, header = `encoding ${encoding}\n`) {
  repo.write({ new: 'x\n' }).git('add', '-A');
  const signature = `${text} <a@example.com> 1700000000 +0100`;
  const ids = `tree ${repo.git('write-tree')}\nparent ${repo.id()}`;
  const input = encodeText(`${ids}\nauthor ${signature}\ncommitter ${signature}\n${header}\n${text}\n`, encoding);
  repo.git('reset', repo.run(['hash-object', '-t', 'commit', '-w', '--stdin'], { input }).trim());
}

forEachImplementation(() => {
  test.for(SAMPLES)('commits() decodes a loose or packed commit in %s', async ([encoding, text]) => {
    const { task, repo } = await (await openTestProject()).create();
    commitEncoded(repo, text, encoding);
    const expected = [{ subject: text, body: '', author: { name: text, date: new Date(1_700_000_000_000) } }];
    expect(await task.commits()).toMatchObject(expected);
    repo.git('gc');
    expect(await task.commits()).toMatchObject(expected);
  });
});

forEachEngine(() => {
  test.for([
    ['ISO-8859-1', undefined, undefined],
    ['ISO-8859-1', 'ISO-8859-1', undefined],
    ['UTF-8', 'ISO-8859-1', ''],
    ['ISO-8859-1', undefined, ''],
  ])('rebase and squash convert %s to i18n.commitEncoding=%s (header: %j)', async ([from, to, header]) => {
    const { main, create } = await openTestProject(Repo.create().config(to ? { 'i18n.commitEncoding': to } : {}));
    const { task, repo } = await create();
    commitEncoded(repo, 'café', from, header);
    const reference = main.commit().addWorktree('reference', 'task/one');
    reference.git('rebase', 'main');
    await task.update({ strategy: 'rebase' });
    const readUndated = (source) =>
      readRawCommit(source)
        .toString('latin1')
        .replace(/^committer .*/m, '');
    expect(readUndated(repo)).toBe(readUndated(reference));
    expect(describeHead(repo)).toBe('café|café');
    expect(await task.land()).toMatchObject({ subject: 'café' });
    expect(readRawCommit(main).includes(encodeText('\n\ncafé\n', to ?? 'UTF-8'))).toBe(true);
  });

  test.for(SAMPLES.slice(0, 2))('commit() writes the message and the identities in %s', async ([encoding, text]) => {
    const main = Repo.create().config({ 'i18n.commitEncoding': encoding, 'user.name': text });
    const { task, repo } = await (await openTestProject(main)).create();
    repo.write({ new: 'x\n' });
    expect(await task.commit(text)).toMatchObject({ subject: text, author: { name: text } });
    for (const part of [`committer ${text} <`, `\nencoding ${encoding}\n\n${text}\n`])
      expect(readRawCommit(repo).includes(encodeText(part, encoding))).toBe(true);
    expect(describeHead(repo)).toBe(`${text}|${text}`);
    await task.checkpoint({ label: text });
    expect(await task.checkpoints()).toMatchObject([{ label: text }]);
  });

  test('a message that i18n.commitEncoding cannot represent is committed as UTF-8', async () => {
    const { task, repo } = await (
      await openTestProject(Repo.create().config({ 'i18n.commitEncoding': 'ISO-8859-1' }))
    ).create();
    repo.write({ new: 'x\n' });
    await task.commit('café 日本語');
    expect(describeHead(repo)).toBe('Test|café 日本語');
  });

  test.for(['CP932', 'ISO-2022-JP'])('a name that git would truncate in %s is committed as UTF-8', async (encoding) => {
    const main = Repo.create().config({ 'i18n.commitEncoding': encoding, 'user.name': '代表' });
    const { task, repo } = await (await openTestProject(main)).create();
    repo.write({ new: 'x\n' });
    await task.commit('日本語');
    expect(describeHead(repo)).toBe('代表|日本語');
  });

  test.for(['ISO-8859-1', 'UTF-8'])('a user.name in Latin-1 survives i18n.commitEncoding=%s', async (encoding) => {
    const main = Repo.create().config({ 'i18n.commitEncoding': encoding });
    appendFileSync(main.path('.git/config'), '[user]\nname = René\n', 'latin1');
    const { task, repo } = await (await openTestProject(main)).create();
    repo.write({ new: 'x\n' });
    await task.commit('café');
    expect(describeHead(repo)).toBe('René|café');
  });
});
