// Random edits and git commands in a worktree, which simulate an agent. Names and lines come from small sets,
// so that edits collide with each other, with rules and with renames.
import * as fs from 'node:fs';

const DIRECTORIES = ['', '', 'src/', 'src/lib/', 'doc/', 'a/', 'a.b/', 'out/'];
const NAMES = [
  'a',
  'a-b',
  'main.c',
  'util.c',
  'x.py',
  'notes.md',
  'data.bin',
  'x.log',
  'with space',
  'é',
  'src',
  'lib',
];
const IGNORE_LINES = [
  '*.log',
  '!x.log',
  'out/',
  '!out',
  '/a',
  'lib',
  'src/*.c',
  '!main.c',
  '**/lib/*.md',
  '*',
  '!*/',
  '!*.c',
  'a*',
  'doc/**',
];
const ATTRIBUTE_LINES = [
  '* text=auto',
  '*.c diff=cpp',
  '*.py diff=python',
  '*.md text',
  '*.bin binary',
  'a -diff',
  '*.c eol=crlf',
  '* -text',
  'data.* diff',
];
const LINES = ['', '}', '{', 'int main(void)', 'def run():', '    return 1', '\tcall();', '# title', 'label:', '\f'];

export function listFiles(repo, prefix = '') {
  return fs.readdirSync(repo.path(prefix), { withFileTypes: true }).flatMap((entry) => {
    if (entry.name === '.git') return [];
    return entry.isDirectory() ? listFiles(repo, `${prefix}${entry.name}/`) : [prefix + entry.name];
  });
}

/** `spell` maps each path and rule to a case or Unicode variant. If `links` is false, no symbolic link is created. */
export function createRandomEditor(repo, random, { spell = undefined, links = true } = {}) {
  const pickVariant = spell ?? ((text) => text);
  const generateLine = () =>
    random.nextBoolean(0.4) ? random.pickItem(LINES) : `statement number ${random.nextIntegerBelow(40)};`;
  const generateList = (generateItem, maxCount) =>
    Array.from({ length: random.nextIntegerBelow(maxCount + 1) }, generateItem);
  const joinLines = (list) => list.map((item) => `${item}\n`).join('');
  const generateContent = () => {
    const text = joinLines(generateList(generateLine, 40));
    if (random.nextBoolean(0.1)) return `\0${text}`;
    return random.nextBoolean(0.2) ? text.replaceAll('\n', '\r\n') : text;
  };
  const isFile = (path) => fs.lstatSync(repo.path(path)).isFile() && !/\.git/i.test(path);
  const withRandomFile = (change) => () => {
    const files = listFiles(repo).filter(isFile).sort();
    if (files.length > 0) change(random.pickItem(files));
  };
  const writePath = (path, value) => {
    for (const slash of path.matchAll(/\//g)) {
      const parent = path.slice(0, slash.index);
      if (repo.has(parent) && !fs.lstatSync(repo.path(parent)).isDirectory()) repo.write({ [parent]: null });
    }
    repo.write({ [path]: value });
  };
  const pickPath = () => pickVariant(random.pickItem(DIRECTORIES) + random.pickItem(NAMES));
  const generateEditedContent = (path) => {
    const list = repo.read(path).match(/.*\r?\n/g) ?? [];
    list.splice(
      random.nextIntegerBelow(list.length + 1),
      random.nextIntegerBelow(4),
      joinLines(generateList(generateLine, 3)),
    );
    return list.join('');
  };
  const moveToRandomPath = (path, text) => {
    repo.write({ [path]: null });
    writePath(pickPath(), text);
  };

  const createFile = () => writePath(pickPath(), generateContent());
  const editFile = withRandomFile((path) => writePath(path, generateEditedContent(path)));
  const files = {
    create: createFile,
    createSeveral: () => generateList(createFile, 6),
    edit: editFile,
    editSeveral: () => generateList(editFile, 5),
    sameSize: withRandomFile((path) => {
      const { atime, mtime } = fs.statSync(repo.path(path));
      writePath(path, repo.read(path).replace(/\d/, String(random.nextIntegerBelow(10))));
      fs.utimesSync(repo.path(path), atime, mtime);
    }),
    remove: withRandomFile((path) => repo.write({ [path]: null })),
    rename: withRandomFile((path) => moveToRandomPath(path, repo.read(path))),
    renameAndEdit: withRandomFile((path) => moveToRandomPath(path, generateEditedContent(path))),
    copy: withRandomFile((path) => writePath(pickPath(), generateEditedContent(path))),
    chmod: withRandomFile((path) => fs.chmodSync(repo.path(path), random.pickItem([0o644, 0o755]))),
    toCrlf: withRandomFile((path) => writePath(path, repo.read(path).replace(/\r?\n/g, '\r\n'))),
    symlink: () =>
      writePath(pickPath(), links ? { link: random.pickItem(['nowhere', 'elsewhere']) } : generateContent()),
    moveDirectory() {
      const [from, to] = random.sampleItems(['src', 'doc', 'a', 'out'], 2);
      if (repo.has(from) && !repo.has(to)) repo.move(from, to);
    },
    ignore: () =>
      writePath(
        pickVariant(`${random.pickItem(DIRECTORIES)}.gitignore`),
        joinLines(generateList(() => pickVariant(random.pickItem(IGNORE_LINES)), 3)),
      ),
    attributes: () =>
      writePath(
        `${random.pickItem(DIRECTORIES)}.gitattributes`,
        joinLines(generateList(() => random.pickItem(ATTRIBUTE_LINES).replace(/\S+/, pickVariant), 3)),
      ),
  };
  if (spell) {
    // Uses a temporary name, since a case-insensitive file system may treat the direct rename as a no-op.
    const renameToVariant = (path) => {
      const other = path.replace(/[^/]+$/, (name) => spell(name.toLowerCase(), 1));
      repo.move(path, 'moving').move('moving', repo.has(other) ? path : other);
    };
    files.respellFile = withRandomFile(renameToVariant);
    files.respellDirectory = withRandomFile(
      (path) => path.includes('/') && renameToVariant(path.replace(/\/[^/]+$/, '')),
    );
  }
  const commands = {
    add: withRandomFile((path) => repo.tryGit('add', '-f', path)),
    addAll: () => repo.tryGit('add', '-A'),
    intentToAdd: () => repo.tryGit('add', '-N', '.'),
    untrack: withRandomFile((path) => repo.tryGit('rm', '-f', '--cached', path)),
    commit: () => repo.tryGit('commit', '-am', 'work'),
    reset: () =>
      repo.tryGit('reset', random.pickItem(['--soft', '--mixed', '--hard']), random.pickItem(['HEAD', 'main'])),
    stash: () => repo.tryGit('stash', ...random.pickItem([['-u'], ['pop']])),
    moveBase: () => repo.tryGit('update-ref', 'refs/heads/main', 'HEAD'),
    repack: () => repo.git('gc', '--quiet'),
    config: () =>
      repo.git(
        'config',
        ...random.pickItem([
          ['core.autocrlf', random.pickItem(['true', 'false', 'input'])],
          ['diff.renames', random.pickItem(['true', 'false', 'copies'])],
        ]),
      ),
  };

  /** Makes one change, and returns its name. */
  const runStep = (commandChance = 0.3) => {
    const [name, change] = random.pickItem(Object.entries(random.nextBoolean(commandChance) ? commands : files));
    change();
    return name;
  };
  return { step: runStep, fill: (count) => Array.from({ length: count }, createFile) };
}

/** Property tests run these seeds, or the range in TASKDIFF_SEEDS, as in `100-400`. */
export function getSeeds(count) {
  const [first, last = first] = process.env.TASKDIFF_SEEDS?.split('-').map(Number) ?? [1, count];
  return Array.from({ length: last - first + 1 }, (_, i) => first + i);
}
