import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { configure, releaseCaches } from '../../src/index.js';
import { traceCalls } from '../support/implementations.js';
import { expectSameAsGit, readGitResults, readOurResults } from '../support/oracle.js';
import { createRandomEditor, getSeeds } from '../support/random-edits.js';
import { isGitAtLeast, Repo } from '../support/repo.js';

/** A second instance of the library, so that releasing its caches leaves those of the first instance warm. */
const coldLibrary = await import('../../dist/index.js');

test.each(getSeeds(5))('warm and cold results equal git’s after each random step, seed %i', async (seed) => {
  const main = Repo.create({});
  const random = new Random(seed);
  createRandomEditor(main, random).fill(15);
  const task = main.commit().addWorktree();
  const editor = createRandomEditor(task, random);
  const indexPath = task.gitPath('index');
  const history = [];

  for (let i = 0; i < 40; i++) {
    history.push(editor.step());
    // After attributes change, git rereads a file only if its index entry is racy. Making every
    // entry racy makes the result independent of timing.
    if (/attributes|config|moveDirectory|stash|reset/.test(history.at(-1)) || i % 2) fs.utimesSync(indexPath, 1, 1);
    const warm = await traceCalls(() => readOurResults(task.dir, 'main'));
    const expected = readGitResults(task, task.git('merge-base', 'main', 'HEAD'));
    expect(warm.result, `warm, after ${history}`).toEqual(expected);
    expect(warm.declined).toEqual([]);
    await coldLibrary.releaseCaches();
    expect(await readOurResults(task.dir, 'main', coldLibrary), `cold, after ${history}`).toEqual(expected);
  }
  await releaseCaches();
  fs.utimesSync(indexPath, 1, 1);
  const previousConfig = configure({ engine: 'git' });
  await expectSameAsGit(task).finally(() => configure(previousConfig));
});

test.each(getSeeds(6))('rename detection equals git’s among many sources of similar score, seed %i', async (seed) => {
  const random = new Random(seed);
  const generateContent = () =>
    Array.from({ length: 4 + random.nextIntegerBelow(4) }, () => `line ${random.nextIntegerBelow(6)}\n`).join('');
  const generateFiles = (directory) =>
    Object.fromEntries(
      Array.from({ length: 40 }, () => [
        `${directory}/${random.nextIntegerBelow(3)}/f${random.nextIntegerBelow(30)}`,
        generateContent(),
      ]),
    );
  const repo = Repo.task({ ...generateFiles('old'), ...generateFiles('kept') }).config({
    'diff.renames': seed % 2 ? 'true' : 'copies',
  });
  const results = await expectSameAsGit(repo.write({ old: null, ...generateFiles('new'), ...generateFiles('kept') }));
  expect(results.files.filter((changed) => changed.oldPath).length).toBeGreaterThan(10);
});

test.each(getSeeds(6))('the --stat layout equals git’s, seed %i', async (seed) => {
  const random = new Random(seed);
  const generatePath = () =>
    Array.from({ length: 1 + random.nextIntegerBelow(4) }, () => `${'n'.repeat(random.pickItem([1, 1, 9, 30]))}/`).join(
      '',
    ) + random.pickItem(['f', 'g.c', 'ff']);
  const repo = Repo.task({});
  for (let round = 0; round < 6; round++) {
    const maxLineCount = random.pickItem([3, 30, 70, 1200]);
    const generateText = (label) =>
      (random.nextBoolean(0.15) ? '\0' : '') +
      `${label} ${random.nextIntegerBelow(1000)}\n`.repeat(1 + random.nextIntegerBelow(maxLineCount));
    const names = Array.from({ length: 1 + random.nextIntegerBelow(4) }, generatePath);
    repo
      .write(Object.fromEntries(names.map((path) => [path, generateText('old')])))
      .commit()
      .git('branch', '-f', 'main');
    for (const path of new Set(names)) {
      if (!random.nextBoolean(0.4)) repo.write({ [path]: generateText('new') });
      else repo.move(path, random.pickItem([generatePath(), `n/${path}`, path.replace('/', '/m/')]));
    }
    await expectSameAsGit(repo);
  }
});

const HEADING_WORDS = {
  bash: ['function', 'name', 'a_1', '(', ')', '()', '{', '1'],
  cpp: ['name', 'x1', ':', '::', '//', '/*', '(', '#', '1'],
  csharp: [
    'a',
    'a ',
    'B b',
    'List<T>',
    '<',
    '>',
    ',',
    '.',
    '[]',
    '(',
    '()',
    ';',
    '=',
    '{',
    'if',
    'new',
    'class',
    'public ',
    'namespace',
  ],
  css: ['a', 'B', '1', ':', ';', '.', '#', '@', '[', '{', '_', '-'],
  dts: ['node', '&', '/', '{', ';', '=', '1', '_'],
  elixir: ['def', 'defp', 'defmodule', 'defmacro', 'macro', 'test', 'name'],
  golang: ['func', 'type', 'type ', 'struct', 'interface', '{', 'name', '('],
  html: ['<h1', '<H6', '<h7', '>', 'text', '<', '</h1>'],
  java: ['a', 'a ', 'B b', '<', '>', '?', '[]', '-', '1', '(', '(', ';', 'if', 'do', 'class', 'record ', 'non-sealed '],
  kotlin: ['fun', 'fun ', 'class', 'interface', 'open ', 'A', '(', '-'],
  markdown: ['#', '###', 'text', '  '],
  perl: [
    'sub ',
    'sub a',
    'sub a',
    'sub b1',
    ':',
    ':x',
    '($)',
    '(',
    ')',
    '{',
    '#',
    ';',
    'BEGIN',
    'END',
    'package',
    '=head',
    '=head1',
  ],
  php: ['function', 'class', 'enum', 'trait', 'final ', 'abstract', 'public ', 'static ', 'name'],
  python: ['class', 'def', 'async', 'name', ':', 'def '],
  ruby: ['class', 'def', 'module', 'name'],
  rust: [
    'pub ',
    'pub',
    '(crate)',
    '()',
    'async ',
    'const ',
    'unsafe ',
    'extern ',
    '"C"',
    'fn',
    'impl',
    'struct ',
    'enum ',
    'mod ',
    'trait ',
    'union ',
    'macro_rules!',
    '<',
    ';',
  ],
  unknown: ['name', '$', '_', '1', 'é', '\f'],
};

test.for(Object.entries(HEADING_WORDS))(
  'hunk headings of the %s driver equal git’s',
  { tags: ['matrix'] },
  async ([driver, words], { skip }) => {
    skip(
      ['bash', 'csharp', 'java', 'php'].includes(driver) && !isGitAtLeast(50),
      'this driver has different patterns before git 2.50',
    );
    const random = new Random(getSeeds(1)[0]);
    const generateWord = () => (random.nextBoolean(0.3) ? random.pickItem([' ', ' ', '\t']) : random.pickItem(words));
    const candidates = Array.from(
      { length: 6000 },
      () =>
        Array.from({ length: 1 + random.nextIntegerBelow(6) }, generateWord).join('') +
        random.pickItem(['\n', '\n', '\r\n']),
    );
    const generateText = (value) => candidates.map((line, i) => `${line}- ${i}\n- ${i} ${value}\n- ${i}\n-\n`).join('');
    const repo = Repo.task({ '.gitattributes': `file diff=${driver}\n`, file: generateText('old') }).config({
      'diff.context': 1,
    });
    const trace = await traceCalls(() => expectSameAsGit(repo.write({ file: generateText('new') })));
    expect(trace.declined).toEqual([]);
    expect(new Set(trace.result.patch.match(/ @@ .*/g)).size).toBeGreaterThan(20);
  },
);

test('the diff falls back to git for a hunk heading that depends on the locale', async () => {
  const generateSource = (lastLine) => `sub café {\n${'1;\n'.repeat(9)}${lastLine}\n`;
  const repo = Repo.task({ '.gitattributes': 'file diff=perl\n', file: generateSource('old') });
  const trace = await traceCalls(() => expectSameAsGit(repo.write({ file: generateSource('new') })));
  expect(trace.declined).toContain('a hunk heading depends on the locale');
});
