// Runs a task's lifecycle and the workspace calls on each kind of repository that git opens.
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { expect, test, vi } from 'vitest';
import { Random } from '../../bench/random.js';
import {
  captureFastPathBaseline,
  captureInPlaceBaseline,
  captureWorkspaceBaseline,
  computeInPlaceDiff,
  computeWorkspaceDiff,
  computeWorkspacePatchFastPath,
  explain,
  worktreeDiff,
  worktreeShortstat,
} from '../../src/index.js';
import { HAS_NODEGIT } from '../support/host.js';
import { traceCalls } from '../support/implementations.js';
import { expectSameAsGit, readOurResults, withGitDiff } from '../support/oracle.js';
import { getSeeds } from '../support/random-edits.js';
import { GIT, isGitAtLeast, generateLines, Repo, makeTemporaryDirectory } from '../support/repo.js';
import {
  BRANCH,
  expectFsckClean,
  readFileStates,
  createFlatProject,
  createShellScript,
  writeAddAllTree,
} from '../support/tasks.js';
import { captureBaselineWithGit, diffFastPathWithGit } from '../support/workspace-oracle.js';

const generateSource = (middle) =>
  `class Thing\n{\n  public void run()\n  {\n${generateLines(9, '    step')}\n${middle}${generateLines(9, '    more')}  }\n}\n`;
const FILES = {
  'a/code.x': generateSource(''),
  'a/moved': generateLines(30, 'moved'),
  'a/gone': 'gone\n',
  'b/other': 'other\n',
  top: generateLines(5),
};
const EDITS = {
  'a/code.x': generateSource('    Added();\n'),
  'a/moved': null,
  'a/日本': generateLines(31, 'moved'),
  'a/gone': null,
  'a/new.x': '$Id: x $\r\n',
  top: { executable: generateLines(6) },
};
const hasLfs = spawnSync(GIT, ['lfs', 'version']).status === 0;

const createPlainRepo = (...initOptions) =>
  Repo.create(FILES, ...initOptions)
    .write({ 'b/other': 'second\n' })
    .commit();
const createConfigFactory = (config) => () => createPlainRepo().config(config);
function createAttributesFactory(rules, config = {}, mapFileLines = {}) {
  return () => {
    const repo = createPlainRepo()
      .config(config)
      .write({ '.gitattributes': rules, ...mapFileLines });
    // Without --renormalize, git would apply a new filter only to racily clean files.
    repo.git('add', '--renormalize', '.');
    return repo.commit();
  };
}
function createCommandFactory(command, createRepo = createPlainRepo) {
  return () => {
    const repo = createRepo();
    repo.git(...command);
    return repo;
  };
}
const createEnvironmentFactory = (variables) => () => {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  return createPlainRepo();
};
const createIncludeFactory = (condition) => () =>
  createPlainRepo()
    .write({ '.git/extra': '[diff]\ncontext = 1\n' })
    .config({ 'remote.origin.url': 'file:///some/where', [`includeIf.${condition}.path`]: 'extra' });
const NATIVE = 'native';

// Each value is [repository factory, expected engine of the counts, minimum git minor version, extra edits].
const KINDS = {
  reftable: [() => createPlainRepo('--ref-format=reftable'), NATIVE, 45],
  'SHA-256': [() => createPlainRepo('--object-format=sha256'), 'git'],
  'relative worktrees': [createConfigFactory({ 'worktree.useRelativePaths': true }), NATIVE, 48],
  'split index': [createConfigFactory({ 'core.splitIndex': true }), 'git'],
  'sparse checkout': [createCommandFactory(['sparse-checkout', 'set', 'a']), NATIVE],
  'sparse index': [createCommandFactory(['sparse-checkout', 'set', '--sparse-index', 'a']), 'git'],
  'index v4 without a checksum': [createConfigFactory({ 'feature.manyFiles': true }), NATIVE],
  shallow: [() => createPlainRepo().clone('--depth=1'), NATIVE],
  blobless: [() => createPlainRepo().config({ 'uploadpack.allowFilter': true }).clone('--filter=blob:none'), NATIVE],
  alternates: [
    () => {
      const from = createPlainRepo();
      const repo = new Repo();
      repo.git('clone', '--shared', from.dir, '.');
      return repo;
    },
    NATIVE,
  ],
  'replace refs': [createCommandFactory(['replace', '--graft', 'HEAD']), 'git'],
  submodules: [() => createCommandFactory(['submodule', 'add', Repo.create().dir, 'sub'])().commit(), NATIVE],
  'a bare repository': [() => createPlainRepo().clone('--bare'), NATIVE],
  'a bare repository’s worktree': [() => createPlainRepo().clone('--bare').addWorktree('base'), NATIVE],
  'git-lfs, untouched': [
    () =>
      createCommandFactory(['lfs', 'install', '--local'])()
        .write({ '.gitattributes': '*.big filter=lfs diff=lfs merge=lfs -text\n', 'x.big': 'large\n' })
        .commit(),
    undefined,
    0,
  ],
  'git-lfs, edited': [() => KINDS['git-lfs, untouched'][0](), 'git', 0, { 'x.big': 'larger\n', 'y.big': 'new\n' }],
  'a filter': [
    createAttributesFactory('*.x filter=f\n', { 'filter.f.clean': 'tr A-Z a-z', 'filter.f.smudge': 'tr a-z A-Z' }),
    'git',
  ],
  ident: [createAttributesFactory('*.x ident\n', {}, { 'id.x': '$Id$\n' }), 'git'],
  'working-tree-encoding': [
    createAttributesFactory('*.u working-tree-encoding=UTF-16LE\n', {}, { 'x.u': Buffer.from('é\n', 'utf16le') }),
    'git',
    0,
    { 'x.u': Buffer.from('ü\n', 'utf16le') },
  ],
  'a built-in driver of ours': [createAttributesFactory('*.x diff=cpp\n'), NATIVE],
  'a built-in driver of git’s': [createAttributesFactory('*.x diff=pascal\n'), NATIVE],
  'a custom driver': [createAttributesFactory('*.x diff=mine\n', { 'diff.mine.xfuncname': 'public .*' }), NATIVE],
  'a driver’s algorithm': [createAttributesFactory('*.x diff=mine\n', { 'diff.mine.algorithm': 'patience' }), 'git'],
  textconv: [createAttributesFactory('*.x diff=mine\n', { 'diff.mine.textconv': 'sed s/step/STEP/' }), NATIVE],
  'includeIf gitdir': [createIncludeFactory('gitdir:worktrees/'), NATIVE],
  'includeIf gitdir/i': [createIncludeFactory('gitdir/i:.GIT/'), NATIVE],
  'includeIf onbranch': [createIncludeFactory('onbranch:cez/'), NATIVE],
  'includeIf hasconfig': [createIncludeFactory('hasconfig:remote.*.url:file:///some/**'), NATIVE],
  GIT_CONFIG_COUNT: [
    createEnvironmentFactory({ GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'Diff.Context', GIT_CONFIG_VALUE_0: '1' }),
    NATIVE,
  ],
  GIT_CONFIG_PARAMETERS: [createEnvironmentFactory({ GIT_CONFIG_PARAMETERS: "'diff.context'='1'" }), NATIVE],
  'husky-style hooks': [
    () =>
      createPlainRepo()
        .config({ 'core.hooksPath': '.husky/_' })
        .write(
          Object.fromEntries(
            ['pre-commit', 'prepare-commit-msg', 'post-commit', 'post-checkout'].map((name) => [
              `.husky/_/${name}`,
              createShellScript('true'),
            ]),
          ),
        )
        .commit(),
    NATIVE,
  ],
  'a reference-transaction hook': [
    () => createPlainRepo().write({ '.git/hooks/reference-transaction': createShellScript('cat >/dev/null') }),
    NATIVE,
  ],
  signing: [
    () => {
      const repo = createPlainRepo().write({
        '.git/signer': createShellScript('cat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo S'),
      });
      return repo.config({ 'commit.gpgSign': true, 'gpg.program': repo.path('.git/signer') });
    },
    NATIVE,
  ],
  'diff.orderFile': [
    () => createPlainRepo().config({ 'diff.orderFile': new Repo().write({ order: 'top\n' }).path('order') }),
    'git',
  ],
  'attr.tree': [() => createAttributesFactory('*.x -diff\n')().config({ 'attr.tree': 'HEAD~' }), 'git', 43],
};
for (const [setting, engine, minGitMinorVersion] of [
  ['diff.algorithm=patience', NATIVE],
  ['diff.algorithm=histogram', NATIVE],
  ['diff.algorithm=minimal', NATIVE],
  ['diff.context=0', 'git'],
  ['diff.context=9', NATIVE],
  ['diff.interHunkContext=9', NATIVE],
  ['diff.indentHeuristic=false', NATIVE],
  ['diff.renames=false', NATIVE],
  ['diff.renames=copies', NATIVE],
  ['diff.renameLimit=1', NATIVE],
  ['diff.suppressBlankEmpty=true', NATIVE],
  ['diff.statGraphWidth=3', NATIVE],
  ['diff.statNameWidth=9', NATIVE, 43],
  ['diff.ignoreSubmodules=all', 'git'],
  ['diff.autoRefreshIndex=false', 'git'],
  ['core.abbrev=no', NATIVE],
  ['core.autocrlf=true', NATIVE],
  ['core.autocrlf=input', NATIVE],
  ['core.eol=crlf', NATIVE],
  ['core.fileMode=false', NATIVE],
  ['core.symlinks=false', NATIVE],
  ['core.quotePath=false', NATIVE],
  ['core.bigFileThreshold=300', NATIVE],
  ['core.bigFileThreshold=200', 'git'],
  ['core.ignoreCase=true', NATIVE],
  ['core.safecrlf=true', NATIVE],
  ['core.sharedRepository=group', NATIVE],
  ['core.fsync=all', NATIVE],
  ['core.untrackedCache=true', NATIVE],
  ['core.checkStat=minimal', NATIVE],
  ['core.logAllRefUpdates=false', NATIVE],
  ['core.protectHFS=true', NATIVE],
  ['core.precomposeUnicode=true', NATIVE],
  ['core.notYetInvented=true', 'git'],
]) {
  KINDS[setting] = [createConfigFactory(Object.fromEntries([setting.split('=')])), engine, minGitMinorVersion];
}

test.for(Object.entries(KINDS))(
  'create, diff, autosave and remove match git: %s',
  { tags: ['matrix', 'nodegit'] },
  async ([name, [createRepo, engine = NATIVE, minGitMinorVersion = 0, moreEdits = {}]], { skip }) => {
    skip(!isGitAtLeast(minGitMinorVersion), `this needs git 2.${minGitMinorVersion}`);
    skip(name.includes('lfs') && !hasLfs, 'this needs git-lfs');
    const { main, create, save, remove, recoveries, warnings } = createFlatProject(createRepo());
    const task = await create();
    // git applies core.sharedRepository to a worktree's directory only if git creates the directory.
    const gitWorktree = new Repo().at('theirs');
    main.git('worktree', 'add', '-b', 'theirs', gitWorktree.dir, 'main');
    expect(readFileStates(task)).toEqual(readFileStates(gitWorktree));
    expect(task.git('status', '--porcelain')).toBe('');

    const head = task.id();
    const [gitDir, gitBaseline] = [makeTemporaryDirectory(), captureBaselineWithGit(task)];
    const baseline = await captureWorkspaceBaseline(task.dir, gitDir);
    expect(await captureFastPathBaseline(task.dir)).toEqual(
      diffFastPathWithGit(task, head) === '' ? { ref: head } : undefined,
    );
    expect(await captureInPlaceBaseline(task.dir)).toBe(head);

    task.write({ ...EDITS, ...moreEdits });
    expect((await traceCalls(() => worktreeShortstat(task.dir, 'main'))).calls[0].engine).toBe(engine);
    await expectSameAsGit(task);
    expect(await computeWorkspaceDiff(gitDir, task.dir, baseline)).toBe(gitBaseline.diff());
    expect(await computeWorkspacePatchFastPath(task.dir, head)).toBe(diffFastPathWithGit(task, head));
    expect(await computeInPlaceDiff(task.dir, head)).toBe(
      withGitDiff(task, head, (diff) => diff('--no-textconv', '--ignore-submodules=none')),
    );

    const tree = writeAddAllTree(task);
    expect([await save(task), task.id('HEAD^{tree}'), task.git('status', '--porcelain')]).toEqual([
      'committed',
      tree,
      '',
    ]);
    await expectSameAsGit(task);
    await remove(task.write({ last: 'x\n' }));
    expect([warnings, task.has(), main.git('branch', '--list', BRANCH)]).toEqual([[], false, '']);
    expect(main.snapshotGit('show', `${(await recoveries())[0].ref}:last`)).toBe('x');
    expectFsckClean(main);
  },
);

test.for(['myers', 'patience', 'histogram', 'minimal'])(
  'diff.algorithm=%s produces git’s hunks on repetitive text',
  { tags: ['slow'] },
  async (algorithm, { skip }) => {
    skip(!isGitAtLeast({ histogram: 54, minimal: 50 }[algorithm] ?? 0), 'a later git changed this algorithm');
    const random = new Random(getSeeds(1)[0]);
    const generateLine = () =>
      random.nextBoolean(0.3)
        ? `unique ${random.nextIntegerBelow(999)}\n`
        : random.pickItem(['A\n', 'A\n', '\n', '  B\n']);
    const before = Array.from({ length: 1000 }, () =>
      Array.from({ length: random.nextIntegerBelow(60) }, generateLine),
    );
    const mapFileLines = (edit) => Object.fromEntries(before.map((text, i) => [`f${i}`, text.map(edit).join('')]));
    const repo = Repo.task(mapFileLines((text) => text)).config({ 'diff.algorithm': algorithm });
    const trace = await traceCalls(() =>
      expectSameAsGit(
        repo.write(
          mapFileLines((text) =>
            random.nextBoolean(0.2) ? Array.from({ length: random.nextIntegerBelow(5) }, generateLine).join('') : text,
          ),
        ),
      ),
    );
    expect(trace.declined).toEqual([]);
  },
);

test('another user’s repository is rejected until safe.directory lists it', async ({ skip }) => {
  skip(process.getuid() !== 0, 'giving a repository away needs root');
  const { main, create, save, remove, warnings } = createFlatProject();
  spawnSync('chown', ['-R', '12345', main.dir]);
  expect(await worktreeDiff(main.dir, 'main')).toContain('dubious ownership');
  await expect(create()).rejects.toThrow('dubious ownership');
  vi.stubEnv('GIT_CONFIG_GLOBAL', new Repo().write({ config: `[safe]\ndirectory = ${main.dir}\n` }).path('config'));
  expect((await traceCalls(() => expectSameAsGit(main.write(EDITS)))).usedGitEngine).toBe(false);
  const task = (await create()).write(EDITS);
  await expectSameAsGit(task);
  expect(await save(task)).toBe('committed');
  await remove(task);
  expect([warnings, task.has()]).toEqual([[], false]);
});

test('worktreeDiff fetches the missing base blobs of a blobless clone, or reports the promisor remote', async () => {
  const origin = createPlainRepo().config({ 'uploadpack.allowFilter': true });
  const [reachable, unreachable] = [1, 2].map(() => origin.clone('--filter=blob:none'));
  expect((await readOurResults(reachable.dir, 'HEAD~')).patch).toContain('-other\n+second\n');
  unreachable.config({ 'remote.origin.url': makeTemporaryDirectory() });
  expect(await worktreeDiff(unreachable.dir, 'HEAD~')).toMatch(/^\(diff failed: .*promisor remote/);
});

test('no call modifies the repository that an inherited GIT_DIR points to', async () => {
  const other = Repo.create();
  const { create, save, remove, warnings } = createFlatProject(
    createPlainRepo().write({ '.git/hooks/post-commit': createShellScript('git tag hooked') }),
  );
  const before = other.snapshot();
  vi.stubEnv('GIT_DIR', other.path('.git'));
  vi.stubEnv('GIT_INDEX_FILE', other.path('.git/index'));
  const task = await create();
  await captureWorkspaceBaseline(task.write({ '.gitattributes': 'top ident\n' }).dir, makeTemporaryDirectory());
  expect(await save(task.write(EDITS))).toBe('committed');
  await remove(task);
  expect([warnings, other.snapshot()]).toEqual([[], before]);
});

test('parseConfig matches `git config --list` on random input', async () => {
  const { parseConfig } = await import('../../src/git/config-syntax.js');
  const random = new Random(getSeeds(1)[0]);
  const parts = [
    '\n',
    '\r\n',
    '\n[a]',
    '\n[B "c\\"D"]',
    '\n[e.F]',
    '\nKey',
    '\nkey = ',
    '\nk-1=',
    ' ',
    'word',
    'é',
    '"',
    '"q #; q"',
    '\\n',
    '\\\n',
    '\\\\',
    ' # note',
    ';',
    '=',
  ];
  const directory = new Repo();
  let comparisonCount = 0;
  for (let i = 0; i < 300; i++) {
    const text = `${random.pickItem(['', '\uFEFF'])}[s]\nk = ${Array.from({ length: 8 }, () => random.pickItem(parts)).join('')}`;
    let entries;
    try {
      entries = parseConfig(text);
    } catch {
      continue;
    }
    comparisonCount++;
    expect(entries.map(([key, value]) => `${key}${value === null ? '' : `\n${value}`}\0`).join(''), text).toBe(
      directory.write({ config: text }).run(['config', '-f', 'config', '-lz']),
    );
  }
  expect(comparisonCount).toBeGreaterThan(50);
});

test('explain reports the repository and engine implementations, with the fallback reasons', async () => {
  const repo = createPlainRepo();
  const inProcess = {
    repository: { implementation: HAS_NODEGIT ? 'nodegit' : 'native' },
    engine: { implementation: 'native' },
  };
  expect(await explain(repo.path('a'))).toMatchObject({ root: repo.dir, ...inProcess });
  repo.config({ 'core.fsync': 'all' }).git('update-index', '--split-index');
  expect(await explain(repo.dir)).toMatchObject({
    ...inProcess,
    engine: { implementation: 'git', reason: 'the index is split' },
    writesNeedGit: 'core.fsync is set',
  });
  const git = { implementation: 'git', reason: 'the object format is not SHA-1' };
  expect(await explain(createPlainRepo('--object-format=sha256').dir)).toMatchObject({ repository: git, engine: git });
  fs.rmSync(repo.path('.git'), { recursive: true });
  await expect(explain(repo.dir)).rejects.toThrow('not a git repository');
});
