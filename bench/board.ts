// Renders docs/board.svg from the output of `taskdiff list` for three real tasks.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openProject } from 'taskdiff';
import { COMMAND } from './command-line.js';
import { runGitSync, isolateGit } from './commands.js';

const [CHARACTER_WIDTH, LINE_HEIGHT, MARGIN] = [8.4, 22, 18];
const COLOURS: [RegExp, string][] = [
  [/\+\d+/g, '#7ee787'],
  [/(?<= )-\d+/g, '#ff7b72'],
  [/task\/\S+/g, '#79c0ff'],
  [/landed|\d+ conflicts?/g, '#e3b341'],
];

const writeLines = (directory: string, name: string, count: number, word: string): void =>
  writeFileSync(join(directory, name), Array.from({ length: count }, (_, i) => `${word} ${i}\n`).join(''));

async function captureBoardOutput(root: string): Promise<string> {
  runGitSync(root, 'init', '--quiet');
  for (const name of ['login.js', 'search.js']) writeLines(root, name, 12, 'old');
  runGitSync(root, 'add', '.');
  runGitSync(root, 'commit', '--quiet', '-m', 'Start');
  const project = await openProject(root);
  const [fix, tests, rewrite] = [
    await project.create('fix-login'),
    await project.create('add-tests'),
    await project.create('oauth'),
  ];
  writeLines(tests.path, 'search.test.js', 86, 'test');
  await tests.commit('Test the search');
  writeLines(rewrite.path, 'login.js', 40, 'oauth');
  writeLines(fix.path, 'login.js', 14, 'fixed');
  await fix.land();
  return execFileSync(process.execPath, [COMMAND, 'list'], { cwd: root, encoding: 'utf8' });
}

function renderSvg(table: string): string {
  const lines = ['$ taskdiff watch', ...table.trimEnd().split('\n')];
  const colourLine = (line: string): string =>
    COLOURS.reduce((text, [pattern, colour]) => text.replace(pattern, `<tspan fill="${colour}">$&</tspan>`), line);
  const rows = lines.map(
    (line, i) =>
      `<text x="${MARGIN}" y="${MARGIN + LINE_HEIGHT * (i + 0.7)}" xml:space="preserve">${colourLine(line)}</text>`,
  );
  const width = Math.ceil(2 * MARGIN + CHARACTER_WIDTH * Math.max(...lines.map(({ length }) => length)));
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${2 * MARGIN + LINE_HEIGHT * lines.length}" font-family="monospace" font-size="14" fill="#e6edf3">
<rect width="100%" height="100%" rx="6" fill="#161b22"/>\n${rows.join('\n')}\n</svg>\n`;
}

isolateGit();
const root = mkdtempSync(join(tmpdir(), 'taskdiff-board-'));
try {
  writeFileSync(join(import.meta.dirname, '../docs/board.svg'), renderSvg(await captureBoardOutput(root)));
} finally {
  for (const directory of [root, `${root}.worktrees`]) rmSync(directory, { recursive: true, force: true });
}
