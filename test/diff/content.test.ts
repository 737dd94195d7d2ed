import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { collectChanges, worktreeDiff } from '../../src/index.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { expectSameAsGit, listResultPaths } from '../support/oracle.js';
import { isGitAtLeast, generateLines, Repo } from '../support/repo.js';

const createBinaryContent = (label, size = 40) => Buffer.from(`\0${label}`.padEnd(size, '\x01'));
const convertToCrlf = (text) => text.replaceAll('\n', '\r\n');
const SPECIAL_NAMES = [
  '日本語.txt',
  'star*',
  ':colon',
  'new\nline',
  'with space',
  'tab\there',
  'quo"te',
  'back\\slash',
  '-dash',
  'é e',
  'a b/c d',
];

// Each case is [files in the base, changes, config].
const CASES = {
  'edits, additions and deletions': [
    { a: generateLines(30), b: generateLines(3), 'd/e/f': 'x\n' },
    { a: generateLines(30).replace('line 4', 'four').replace('line 28', 'x'), b: null, 'n/e/w': generateLines(2) },
  ],
  'no final newline': [
    { a: 'x\ny', b: 'x\ny\n', c: 'gone' },
    { a: 'x\ny\n', b: 'x\nz', c: null, d: 'new' },
  ],
  'empty files': [
    { filled: '', emptied: 'x\n', removed: '' },
    { filled: 'x\n', emptied: '', removed: null },
  ],
  'a new empty file': [{ a: 'x\n' }, { empty: '' }],
  modes: [
    { a: 'x\n', b: 'y\n', c: createBinaryContent('c') },
    {
      a: { executable: 'x\n' },
      b: { executable: 'z\n' },
      c: { executable: createBinaryContent('c') },
      d: { executable: 'd\n' },
    },
  ],
  'core.fileMode=false': [
    { a: 'x\n', b: { executable: 'y\n' } },
    { a: { executable: 'x\n' }, b: 'z\n', c: { executable: 'c\n' } },
    { 'core.fileMode': false },
  ],
  symlinks: [
    { a: { link: 'one' }, b: { link: 'two' }, 'd/f': 'x\n' },
    { a: { link: 'three' }, b: null, c: { link: 'd' }, moved: { link: 'two' } },
  ],
  'core.symlinks=false': [
    { a: { link: 'one' }, b: { link: 'two' } },
    { a: 'one', b: 'other' },
    { 'core.symlinks': false },
  ],
  'type changes': [
    { a: 'text\n', b: { link: 'target' }, c: createBinaryContent('c'), same: 'same' },
    { a: { link: 'x' }, b: 'target\n', c: { link: 'y' }, same: { link: 'same' } },
  ],
  'files replaced by directories, and the reverse': [
    { a: 'file\n', 'a.b': 'x\n', 'd/x': 'one\n', 'l/x': 'two\n' },
    { a: null, 'a/inner': 'new\n', d: 'now a file\n', l: { link: 'a' } },
  ],
  'binary files': [
    { a: createBinaryContent('a'), b: createBinaryContent('b'), c: 'text\n', d: createBinaryContent('d', 9) },
    {
      a: createBinaryContent('A', 90),
      b: null,
      c: createBinaryContent('c', 500),
      d: 'text\n',
      e: createBinaryContent('e', 3),
    },
  ],
  'a NUL after the first 8000 bytes': [{ a: 'x\n' }, { early: `${'x'.repeat(7999)}\0`, late: `${'x'.repeat(8000)}\0` }],
  'names with special characters': [
    Object.fromEntries(SPECIAL_NAMES.map((name) => [name, `${name}\n`])),
    Object.fromEntries(
      SPECIAL_NAMES.flatMap((name) => [
        [name, 'edited\n'],
        [`${name}2`, createBinaryContent(name)],
      ]),
    ),
  ],
  'core.quotePath=false': [
    { a: 'x\n' },
    { '日本語.txt': 'x\n', 'é"': 'y\n', [`${'한'.repeat(50)}/ж`]: generateLines(90) },
    { 'core.quotePath': false },
  ],
  'long names and large counts': [
    { a: generateLines(900), b: generateLines(40) },
    {
      a: generateLines(700, 'other'),
      b: generateLines(41),
      [`${'deep/'.repeat(20)}file`]: 'x\n',
      ['n'.repeat(100)]: createBinaryContent('n', 12345),
    },
  ],
  'a form feed beside a sliding hunk': [
    { a: 'int a;\n\f\nint f()\n{\n}\n\f\nint h()\n{\n}\n' },
    { a: 'int a;\n\f\nint f()\n{\n}\n\f\nint g()\n{\n}\n\f\nint h()\n{\n}\n' },
  ],
  'a hunk heading truncated within a character': [
    { a: `${'x'.repeat(78)} é\n${generateLines(9, ' ')}`, b: `${'x'.repeat(79)}é\n${generateLines(9, ' ')}` },
    { a: `${'x'.repeat(78)} é\n${generateLines(10, ' ')}`, b: `${'x'.repeat(79)}é\n${generateLines(10, ' ')}` },
  ],
  'text that is not UTF-8, or has a byte-order mark': [
    { a: Buffer.from(`f\xe9e\n${generateLines(9, ' ')}`, 'latin1') },
    {
      a: Buffer.from(`f\xe9e\n${generateLines(9, ' ')}\xff\n`, 'latin1'),
      b: '\uFEFFx\n',
      c: Buffer.from('x\n', 'utf16le'),
    },
  ],

  'renames, exact and similar': [
    {
      'src/a.c': generateLines(20, 'a'),
      'src/x/b.c': generateLines(20, 'b'),
      'c.bin': createBinaryContent('c'),
      far: generateLines(20, 'far'),
      'q"': generateLines(5, 'q'),
      'p/s/t': generateLines(5, 't'),
    },
    {
      'src/a.c': null,
      'lib/a.c': generateLines(20, 'a'),
      'src/x/b.c': null,
      'src/y/b.c': generateLines(22, 'b'),
      'c.bin': null,
      'd.bin': createBinaryContent('c'),
      far: null,
      other: generateLines(8, 'far'),
      'q"': null,
      q: generateLines(5, 'q'),
      'p/s/t': null,
      'p/t': { executable: generateLines(5, 't') },
    },
  ],
  'identical rename sources': [
    { 'a/one': 'same\n', 'b/two': 'same\n', 'c/three': 'same\n' },
    { a: null, b: null, c: null, 'x/two': 'same\n', 'y/new': 'same\n' },
  ],
  'a rename source with the same basename and a lower similarity': [
    { 'a/name': generateLines(20), 'a/other': generateLines(24) },
    { a: null, 'b/name': generateLines(25) },
  ],
  'diff.renames=false': [{ a: generateLines(9) }, { a: null, b: generateLines(9) }, { 'diff.renames': false }],
  'diff.renames=copies': [
    { a: generateLines(20, 'a'), b: generateLines(20, 'b') },
    {
      a: generateLines(21, 'a'),
      a2: generateLines(20, 'a'),
      b: null,
      b2: generateLines(19, 'b'),
      b3: generateLines(20, 'b'),
    },
    { 'diff.renames': 'copies' },
  ],
  'diff.renameLimit': [
    { a: generateLines(20, 'a'), b: generateLines(20, 'b') },
    { a: null, b: null, c: generateLines(21, 'a'), d: generateLines(21, 'b') },
    { 'diff.renameLimit': 1 },
  ],

  'core.autocrlf=true': [
    { a: generateLines(5), kept: convertToCrlf(generateLines(5)) },
    {
      a: convertToCrlf(generateLines(5).replace('line 3', 'three')),
      kept: convertToCrlf(generateLines(6)),
      added: convertToCrlf(generateLines(2)),
      lone: 'a\rb\r\n',
    },
    { 'core.autocrlf': true },
  ],
  'text attributes': [
    {
      '.gitattributes': '*.t text\n*.a text=auto\n*.n -text\n*.e eol=crlf\n*.c crlf=input\n',
      'x.t': 'a\n',
      'x.a': 'a\n',
      'x.n': 'a\n',
    },
    {
      'x.t': 'a\r\nb\r\r\n',
      'x.a': 'a\r\n',
      'x.n': 'a\r\n',
      'x.e': 'a\r\n',
      'x.c': 'a\r\n',
      'control.a': '\x01\x02\r\n',
      'dos.a': 'a\r\n\x1a',
    },
  ],
  'diff attributes, macros and layers': [
    {
      '.gitattributes':
        '[attr]opaque -diff\n*.lock opaque\n*.png binary\n*.raw diff\n"with space" -diff\n!negated -diff\nbad -diff in/valid\n',
      'd/.gitattributes': '\uFEFF*.lock !diff\r\n[attr]local -diff\r\nx local\r\n',
      'gone.lock': 'x\n',
    },
    {
      'a.lock': 'a\n',
      'd/b.lock': 'b\n',
      'd/x': 'x\n',
      'p.png': 'p\r\n',
      'r.raw': createBinaryContent('r'),
      'with space': 'w\n',
      negated: 'n\n',
      bad: 'b\n',
      'gone.lock': null,
      'empty.lock': '',
      'info.txt': 'i\n',
      '.git/info/attributes': 'info.txt -diff\n',
    },
  ],
  'a symlinked .gitattributes': [{ rules: '* -diff\n' }, { '.gitattributes': { link: 'rules' }, a: 'x\n' }],
  'a driver that is binary by config': [
    { '.gitattributes': 'a diff=mine\nb diff=unknown filter=undefined\n', b: generateLines(9) },
    { a: 'x\n', b: generateLines(10) },
    { 'diff.mine.binary': true },
  ],

  'ignore negation across files': [
    { '.gitignore': '**/vendor/\nd/\n!d/sub/*\n', 'a/.gitignore': '!vendor\n' },
    { 'a/vendor/x': 'x\n', 'b/vendor/x': 'y\n', 'd/sub/x': 'z\n' },
  ],
  'an ignore file with a byte-order mark, CRLF and trailing spaces': [
    { '.gitignore': '\uFEFFfirst\r\nspaces  \r\nkept\\ \r\n\\#hash\r\n#comment\r\nlast' },
    Object.fromEntries(
      ['first', 'spaces', 'spaces  ', 'kept ', 'kept', '#hash', '#comment', 'last'].map((name) => [name, `${name}\n`]),
    ),
  ],
  'ignore patterns': [
    { '.gitignore': '/top\n*.o\n!keep.o\nbuild/\ndoc/*.md\na/**/z\n[0-9]?.log\n**/deep/**\n' },
    Object.fromEntries(
      [
        'top',
        'd/top',
        'x.o',
        'd/keep.o',
        'build',
        'd/build/x',
        'doc/a.md',
        'doc/d/a.md',
        'a/z',
        'a/b/c/z',
        '1a.log',
        'aa.log',
        'q/deep/x',
        'X.O',
      ].map((name) => [name, `${name}\n`]),
    ),
  ],
  'info/exclude over core.excludesFile': [
    { a: 'x\n' },
    { '.git/mine': 'one\ntwo\n', '.git/info/exclude': '!two\nthree\n', one: '1\n', two: '2\n', three: '3\n' },
    { 'core.excludesFile': '.git/mine' },
  ],
  'paths that git rejects': [
    { a: 'x\n' },
    { 'git~1': 'x\n', '.GIT/x': 'y\n', 'd/.git. ': 'z\n', '.gitmodules': { link: 'a' }, fine: 'f\n' },
  ],

  'hunk layout settings': [
    { a: `${generateLines(9)}\n${generateLines(30)}` },
    { a: `${generateLines(8)}\n${generateLines(30).replace('line 12', 'x')}` },
    { 'diff.context': 1, 'diff.interHunkContext': 20, 'diff.suppressBlankEmpty': true, 'diff.indentHeuristic': false },
  ],
  'core.abbrev': [{ a: 'x\n' }, { a: 'y\n' }, { 'core.abbrev': 12 }],
  'core.bigFileThreshold': [
    { a: generateLines(300) },
    { a: generateLines(301), b: generateLines(400), c: 'small\n' },
    { 'core.bigFileThreshold': '1k' },
  ],
  'diff.statGraphWidth': [{ a: 'x\n' }, { a: generateLines(90), b: generateLines(3) }, { 'diff.statGraphWidth': 10 }],
};

forEachImplementation(({ native }) => {
  test.each(Object.entries(CASES))(
    'the diff equals git’s: %s',
    { tags: ['matrix'] },
    async (_, [base, changes, config = {}]) => {
      const repo = Repo.task(base).config(config).write(changes);
      const unstaged = await traceCalls(() => expectSameAsGit(repo));
      expect(unstaged.result.patch).not.toBe('');
      expect(unstaged.usedGitEngine, unstaged.declined.join()).toBe(!native);

      repo.tryGit('add', '-A', '--ignore-errors');
      await expectSameAsGit(repo);
      repo.git('commit', '-m', 'work');
      await expectSameAsGit(repo);
    },
  );

  test('a clean tree has an empty diff', async () => {
    const results = await expectSameAsGit(Repo.task());
    expect(results).toMatchObject({ patch: '', stat: '', counts: { adds: 0, dels: 0, files: 0 }, files: [] });
  });

  test('the diff counts +1 -1 for one edited line with CRLF on disk and LF in the blob', async () => {
    const repo = Repo.task({ a: generateLines(9) })
      .config({ 'core.autocrlf': true })
      .write({ a: convertToCrlf(generateLines(9).replace('line 5', 'five')) });
    expect((await expectSameAsGit(repo)).counts).toEqual({ adds: 1, dels: 1, files: 1 });
  });

  test('a negated ignore pattern re-includes a path, but not one inside an ignored directory', async () => {
    const [base, changes] = CASES['ignore negation across files'];
    expect(listResultPaths(await expectSameAsGit(Repo.task(base).write(changes)))).toEqual(['a/vendor/x']);
  });

  test('a name that is not UTF-8 is listed once', async () => {
    const repo = Repo.task();
    fs.writeFileSync(Buffer.concat([Buffer.from(repo.path('bad')), Buffer.of(0xff)]), 'x\n');
    expect(listResultPaths(await expectSameAsGit(repo))).toEqual(['bad\uFFFD']);
  });

  test('the diff lists a tracked file in an ignored directory, but not an untracked one', async () => {
    const repo = Repo.task({ 'out/kept': 'x\n' }).write({
      '.git/info/exclude': 'out\n',
      'out/kept': 'y\n',
      'out/new': 'z\n',
    });
    expect(listResultPaths(await expectSameAsGit(repo))).toEqual(['out/kept']);
  });

  test('the diff equals git’s for a large file with CRLF across chunk boundaries', { tags: ['slow'] }, async () => {
    const text = convertToCrlf('x\n'.repeat(1_500_000));
    const repo = Repo.task({ '.gitattributes': '* text=auto\n' }).write({ big: text });
    expect((await expectSameAsGit(repo)).counts.adds).toBe(1_500_000);
  });

  test.runIf(!native || isGitAtLeast(44))(
    'a last line without a newline counts towards rename similarity',
    async () => {
      const repo = Repo.task({ a: `one\n${'x'.repeat(50)}` }).write({ a: null, b: `two\n${'x'.repeat(50)}` });
      await expectSameAsGit(repo);
    },
  );

  test('`worktreeDiff` ignores config that only changes the output format', async () => {
    const repo = Repo.task().write({ 'a.txt': 'x\n', 'd/new': 'y\n', '.gitattributes': '*.txt diff=tool\n' });
    const defaultResults = await expectSameAsGit(repo);
    repo.config({
      'color.ui': 'always',
      'diff.mnemonicPrefix': true,
      'diff.noprefix': true,
      'diff.external': 'false',
      'diff.relative': true,
      'diff.tool.command': 'false',
      'diff.srcPrefix': 'x/',
    });
    const trace = await traceCalls(() => worktreeDiff(repo.path('d'), 'main'));
    expect(trace.result).toBe(defaultResults.patch);
    expect(trace.usedGitEngine).toBe(!native);
  });

  test('`worktreeDiff` truncates to a prefix of the full patch at each `cap`, even within a character', async () => {
    const repo = Repo.task({ a: 'x\n' }).write({
      a: 'é日😀😀\n',
      b: Buffer.from([0x80, 0x80, 0xe6, 0x97, 0xf0, 0x9f, 10]),
    });
    const { patch } = await expectSameAsGit(repo);
    const listOffsetsNear = (offset) => Array.from({ length: 14 }, (_, i) => offset - 4 + i);
    for (const cap of [0, ...listOffsetsNear(patch.indexOf('é')), ...listOffsetsNear(patch.length - 7)]) {
      expect(await worktreeDiff(repo.dir, 'main', cap)).toBe(
        cap < patch.length ? `${patch.slice(0, cap)}\n… (diff truncated)` : patch,
      );
    }
  });

  test('by default, `worktreeDiff` truncates at 400,000 characters and `collectChanges` at 200,000 per file', async () => {
    const repo = Repo.task().write({ big: generateLines(60_000, '日本'), small: 'x\n' });
    const { patch } = await expectSameAsGit(repo);
    expect(await worktreeDiff(repo.dir, 'main')).toBe(`${patch.slice(0, 400_000)}\n… (diff truncated)`);
    const { changes } = await collectChanges(repo.dir, 'main');
    expect(changes.files.map((file) => file.patch)).toEqual([
      `${patch.slice(0, 200_000)}\n… (patch truncated)`,
      patch.slice(patch.lastIndexOf('diff --git')),
    ]);
    expect(changes.stat).toEqual({ adds: 60_001, dels: 0, files: 2 });
  });

  test('`collectChanges` omits the optional keys that do not apply to a file', async () => {
    const repo = Repo.task({ old: generateLines(9) }).write({
      old: null,
      new: generateLines(9),
      'Logo.PNG': createBinaryContent('p'),
    });
    const patch = expect.stringMatching(/^diff --git /);
    expect(await collectChanges(repo.dir, 'main', { intentToAdd: true })).toStrictEqual({
      ok: true,
      changes: {
        files: [
          { path: 'Logo.PNG', status: 'added', adds: 0, dels: 0, binary: true, image: true, patch },
          { path: 'new', oldPath: 'old', status: 'renamed', adds: 0, dels: 0, binary: false, patch },
        ],
        stat: { adds: 0, dels: 0, files: 2 },
      },
    });
  });
});
