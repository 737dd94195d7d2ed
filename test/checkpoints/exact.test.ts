// A snapshot gives back each file's bytes and permission bits, whatever git would make of them.
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { crc32 } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { readTree } from '../support/checkpoints.js';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { getSeeds } from '../support/random-edits.js';
import { generateLines, GIT, Repo } from '../support/repo.js';
import { collectGarbage, expectFsckClean, readFileStates, writeAddAllTree } from '../support/tasks.js';

const HAS_LFS = spawnSync(GIT, ['lfs', 'version']).status === 0;
const FILES = { 'a.txt': generateLines(300), 'd/b.txt': 'one\ntwo\n', 'd/c.txt': '$Id$\n' };
const PATHS = [...Object.keys(FILES), 'new.txt', 'd/ü.txt'];
const PERMISSIONS = [0o600, 0o644, 0o664, 0o700, 0o755];

const withAttributes =
  (attributes, config = {}) =>
  (main) =>
    main.config(config).write({ '.gitattributes': attributes });

function installLfs(main, ...options) {
  main.git('lfs', 'install', '--local', ...options);
  return main.write({ '.gitattributes': '*.txt filter=lfs -text\n' });
}

function addSubmodules(main) {
  const outer = Repo.create(FILES);
  outer.git('submodule', 'add', Repo.create(FILES).dir, 'inner');
  main.git('submodule', 'add', outer.commit().dir, 'lib');
  main.git('submodule', 'update', '--init', '--recursive');
}

const STRIP_OUTPUT = withAttributes('*.txt filter=strip\n', { 'filter.strip.clean': "sed '/^output/d'" });
const SETUPS = {
  'a lossy filter': STRIP_OUTPUT,
  'git-lfs': (main) => installLfs(main),
  'git-lfs with --skip-smudge': (main) => installLfs(main, '--skip-smudge'),
  'text=auto': withAttributes('* text=auto\n'),
  'eol=crlf and ident': withAttributes('*.txt text eol=crlf\nd/* ident\n'),
  'core.eol=crlf': withAttributes('*.txt text\n', { 'core.eol': 'crlf' }),
  'core.autocrlf=true': (main) => main.config({ 'core.autocrlf': true }),
  'core.autocrlf=input': (main) => main.config({ 'core.autocrlf': 'input' }),
  'core.fileMode=false': (main) => main.config({ 'core.fileMode': false }),
  submodules: addSubmodules,
};
/** The git engine is several times slower, so it runs the other setups only if TASKDIFF_SEEDS is set. */
const GIT_ENGINE_SETUPS = ['a lossy filter', 'core.autocrlf=true'];

async function createTask(setUp) {
  const main = new Repo().write(FILES);
  main.git('init');
  setUp(main);
  const context = await openTestProject(main.commit());
  return { ...context, ...(await context.create()) };
}

function editRandomFile(repo, random, prefixes) {
  const path = random.pickItem(prefixes) + random.pickItem(PATHS);
  const old = repo.has(path) ? repo.read(path) : '';
  const content = random.pickItem([
    null,
    old,
    `${old}output ${random.nextIntegerBelow(1000)}\n`,
    `${old}line ${random.nextIntegerBelow(1000)}\r\n`,
    old.replace(/\r?\n/g, '\r\n'),
    old.replaceAll('\r', ''),
    `${old}\0\r\n\n`,
  ]);
  repo.write({ [path]: content });
  if (content !== null && random.nextBoolean(0.4)) fs.chmodSync(repo.path(path), random.pickItem(PERMISSIONS));
}

/** git has no empty directories. */
const readFiles = (repo) =>
  readFileStates(repo)
    .filter((line) => !/^[^ ]* 4\d{4} /.test(line))
    .map((line) => JSON.stringify(line).replace(/line 3\\.*line 299/, (text) => `<${crc32(text)}>`));

async function removeAndRecover({ main, project, task }, whileRemoved = () => collectGarbage(main)) {
  await task.remove();
  await project.flushRemovals();
  whileRemoved();
  return project.recover(task.id);
}

forEachEngine(({ native }) => {
  for (const [name, setUp] of Object.entries(SETUPS).filter(
    ([each]) => native || process.env.TASKDIFF_SEEDS || GIT_ENGINE_SETUPS.includes(each),
  ))
    test.for(getSeeds(1))(
      `restore, undo and recover reproduce bytes and modes with ${name}, seed %i`,
      { tags: name === 'text=auto' ? [] : ['slow'] },
      async (seed, { skip }) => {
        skip(name.includes('lfs') && !HAS_LFS, 'this needs git-lfs');
        const context = await createTask(setUp);
        const { main, task, repo, warnings } = context;
        const random = new Random(seed + name.length);
        const prefixes = name === 'submodules' ? ['', 'lib/', 'lib/inner/'] : [''];
        const editFiles = () => Array.from({ length: 5 }, () => editRandomFile(repo, random, prefixes));
        const states = [{ files: readFiles(repo), checkpoint: await task.checkpoint() }];
        for (let round = 0; round < (process.env.TASKDIFF_SEEDS ? 3 : 1); round++) {
          editFiles();
          const [files, target] = [readFiles(repo), random.pickItem(states)];
          const tree = writeAddAllTree(repo);
          const { undo } = await task.restore(target.checkpoint);
          expect([readFiles(repo), readTree(main, undo)]).toEqual([target.files, tree]);
          await task.restore(undo);
          expect(readFiles(repo)).toEqual(files);
          states.push({ files, checkpoint: undo });
        }
        editFiles();
        const files = readFiles(repo);
        const recovered = await removeAndRecover(context);
        expect([readFiles(repo), warnings]).toEqual([files, []]);
        await recovered.restore(states[1].checkpoint);
        expect(readFiles(repo)).toEqual(states[1].files);
        expectFsckClean(main);
      },
    );

  test('remove() saves output and a mode that git does not see as changes', async () => {
    const context = await createTask((main) => STRIP_OUTPUT(main).config({ 'core.fileMode': false }));
    const { repo } = context;
    repo.write({ 'd/b.txt': 'one\noutput\ntwo\n' }).git('add', '-A');
    const withOutput = readFiles(repo);
    const task = await removeAndRecover(context, () => {});
    expect(readFiles(repo)).toEqual(withOutput);
    repo.write({ 'd/b.txt': FILES['d/b.txt'] });
    fs.chmodSync(repo.path('.gitattributes'), 0o755);
    const withMode = readFiles(repo);
    await removeAndRecover({ ...context, task }, () => {});
    expect(readFiles(repo)).toEqual(withMode);
  });

  test.runIf(native)('a restore that changes .gitattributes gives each file its earlier line endings', async () => {
    const { task, repo } = await createTask(() => {});
    const [withLf, checkpoint] = [readFiles(repo), await task.checkpoint()];
    const withCrlf = readFiles(repo.write({ '.gitattributes': 'b.txt text eol=crlf\n', 'd/b.txt': 'one\r\ntwo\r\n' }));
    const { undo, changed } = await task.restore(checkpoint);
    expect([readFiles(repo), changed]).toEqual([withLf, ['.gitattributes', 'd/b.txt']]);
    await task.restore(undo);
    expect(readFiles(repo)).toEqual(withCrlf);
  });

  test.runIf(native)(
    'a restore and a recover give the saved permission bits under another umask',
    { tags: ['slow'] },
    async () => {
      const context = await createTask(() => {});
      const { task, repo } = context;
      const [files, checkpoint] = [readFiles(repo), await task.checkpoint()];
      const umask = process.umask(0o077);
      onTestFinished(() => void process.umask(umask));
      fs.rmSync(repo.path('a.txt'));
      expect((await task.restore(checkpoint)).changed).toEqual(['a.txt']);
      expect(readFiles(repo)).toEqual(files);
      await removeAndRecover(context, () => process.umask(0o002));
      expect(readFiles(repo)).toEqual(files);
    },
  );

  test(
    'recover() works after git lfs prune, with committed and staged content',
    { tags: ['slow'] },
    async ({ skip }) => {
      skip(!HAS_LFS, 'this needs git-lfs');
      const context = await createTask(installLfs);
      const { main, repo } = context;
      repo.write({ 'a.txt': generateLines(300, 'committed'), 'new.txt': generateLines(300, 'new') }).commit();
      repo.write({ 'd/b.txt': 'staged\n' }).git('add', '-A');
      repo.write({ 'a.txt': generateLines(300, 'edited'), 'd/b.txt': 'edited\n' });
      const [files, status] = [readFiles(repo), repo.git('status', '--porcelain')];
      await removeAndRecover(context, () => {
        collectGarbage(main);
        expect(main.git('lfs', 'prune', '--dry-run')).toMatch(/would be pruned/);
        main.git('lfs', 'prune');
      });
      expect([readFiles(repo), repo.git('status', '--porcelain')]).toEqual([files, status]);
      expect([':d/b.txt', 'HEAD:a.txt'].map((name) => repo.run(['cat-file', '--filters', name]))).toEqual([
        'staged\n',
        generateLines(300, 'committed'),
      ]);
    },
  );

  test('a restore brings back a deleted submodule directory, and its undo deletes it', { tags: ['slow'] }, async () => {
    const { task, repo } = await createTask(addSubmodules);
    repo.write({ 'lib/new': 'new\n', 'lib/inner/link': { link: 'a.txt' }, 'lib/a.txt': null });
    const [files, checkpoint] = [readFiles(repo), await task.checkpoint()];
    expect(checkpoint.skipped).toEqual([]);
    const withoutSubmodule = readFileStates(repo.write({ lib: null }));
    const { undo } = await task.restore(checkpoint);
    expect([readFiles(repo), repo.at('lib').git('status', '--porcelain')]).toEqual([
      files,
      ' D a.txt\n M inner\n?? new',
    ]);
    await task.restore(undo);
    expect(readFileStates(repo)).toEqual(withoutSubmodule);
  });

  test.for(['rm --force lib', '-C lib rm --force inner', '-C lib submodule deinit --force inner'])(
    'a restore brings back a submodule after git %s, and its undo deletes it',
    { tags: ['slow'] },
    async (command) => {
      const { task, repo } = await createTask(addSubmodules);
      repo.write({ 'lib/new': 'new\n', 'lib/inner/a.txt': 'edited\n' });
      const [files, checkpoint] = [readFiles(repo), await task.checkpoint()];
      repo.git(...command.split(' '));
      const readState = () => [readFileStates(repo), fs.readdirSync(repo.dir, { recursive: true }).sort()];
      const removedState = readState();
      const { undo } = await task.restore(checkpoint);
      expect(readFiles(repo)).toEqual(files);
      const { undo: redo } = await task.restore(undo);
      expect(readState()).toEqual(removedState);
      await task.restore(redo);
      expect(readFiles(repo)).toEqual(files);
    },
  );

  test('a checkpoint writes no file to a submodule’s git directory', { tags: ['slow'] }, async () => {
    const { task, repo } = await createTask(addSubmodules);
    const submodule = repo.at('lib');
    if (HAS_LFS) installLfs(submodule);
    // `git status` hashes an edited file only if its size is unchanged.
    repo.write({ 'lib/new.txt': 'SECRET\n', 'lib/d/b.txt': 'SECRET!\n', 'lib/inner/new': 'SECRET\n' });
    const gitDir = submodule.git('rev-parse', '--absolute-git-dir');
    const listFiles = () =>
      fs.readdirSync(gitDir, { recursive: true }).filter((name) => fs.statSync(`${gitDir}/${name}`).isFile());
    const names = listFiles();
    await task.checkpoint();
    expect(listFiles()).toEqual(names);
  });

  test.runIf(native)(
    'remove() rejects with unsaved_work if a submodule has staged changes',
    { tags: ['slow'] },
    async () => {
      const { task, repo } = await createTask(addSubmodules);
      repo.at('lib').write({ 'a.txt': 'staged\n' }).git('add', '-A');
      await expectCode(task.remove(), 'unsaved_work', 'has uncommitted work');
      expect(repo.read('lib/a.txt')).toBe('staged\n');
    },
  );
});
