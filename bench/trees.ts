// Seeded repositories that are shaped like source trees.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { runGitSync } from './commands.js';
import { Random } from './random.js';

export interface Tree {
  files: number;
  /** The mean size of a file. Linux has 16,600 bytes. */
  bytes: number;
  /** All files in one directory. */
  isFlat?: boolean;
}

const FILES_PER_DIRECTORY = 15;
const WORDS =
  'buffer count device error flags handle index length mask node offset page queue result state table value'.split(' ');

export function generateSourceLines(random: Random, count: number): string[] {
  const generateName = (): string =>
    `${random.pickItem(WORDS)}_${random.pickItem(WORDS)}${random.nextIntegerBelow(40)}`;
  const forms = [
    (): string => `\t${generateName()} = ${generateName()}(${generateName()});\n`,
    (): string => `\tif (${generateName()} > ${random.nextIntegerBelow(999)})\n`,
    (): string => `\t\treturn ${generateName()};\n`,
    (): string => `static int ${generateName()}(void *${generateName()})\n`,
    (): string => random.pickItem(['\n', '\n', '{\n', '}\n']),
  ];
  return Array.from({ length: count }, () => random.pickItem(forms)());
}

function* generateImportStream({ files, bytes, isFlat }: Tree): Generator<string> {
  const random = new Random(files);
  const pool = generateSourceLines(random, 50_000);
  const directories = [''];
  const formatData = (text: string): string => `data ${text.length}\n${text}\n`;
  yield `commit refs/heads/main\ncommitter Bench <bench@example.com> 1700000000 +0000\n${formatData('Generate a tree')}`;
  yield `M 100644 inline .gitignore\n${formatData('*.o\n*.log\nbuild/\nnode_modules/\n')}`;
  for (let i = 1; i < files; i++) {
    if (i % FILES_PER_DIRECTORY === 0 && !isFlat) {
      directories.push(
        `${directories[random.nextIntegerBelow(Math.ceil(directories.length / 4))]}${random.pickItem(WORDS)}${directories.length}/`,
      );
    }
    // Most files are small and a few are large.
    const size = -Math.log(1 - random.nextFraction()) * bytes;
    let text = `/* file ${i} */\n`;
    while (text.length < size) text += random.pickItem(pool);
    yield `M 100644 inline ${random.pickItem(directories.slice(-3))}${random.pickItem(WORDS)}_${i}.c\n${formatData(text)}`;
  }
}

export async function generateRepository(directory: string, tree: Tree): Promise<void> {
  mkdirSync(directory, { recursive: true });
  runGitSync(directory, 'init', '--bare', '--initial-branch=main');
  const importer = spawn('git', ['fast-import', '--quiet', '--depth=0'], {
    cwd: directory,
    stdio: ['pipe', 'inherit', 'inherit'],
  });
  const [[status]] = (await Promise.all([
    once(importer, 'close'),
    pipeline(generateImportStream(tree), importer.stdin),
  ])) as [[number], unknown];
  if (status !== 0) throw new Error(`cannot generate ${directory}: git fast-import exited with ${status}`);
}

/** Returns the path of a bare repository for `tree`, which is generated once and cached across runs. */
export async function getCachedRepository(tree: Tree): Promise<string> {
  const directory = join(
    process.env.XDG_CACHE_HOME || join(homedir(), '.cache'),
    'taskdiff',
    `tree-${tree.files}-${tree.bytes}${tree.isFlat ? '-flat' : ''}.git`,
  );
  if (!existsSync(directory)) {
    rmSync(`${directory}.partial`, { recursive: true, force: true });
    await generateRepository(`${directory}.partial`, tree);
    renameSync(`${directory}.partial`, directory);
  }
  return directory;
}
