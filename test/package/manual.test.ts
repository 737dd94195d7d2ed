// Runs the manual's examples. In a `js` block, a comment after `console.log` is the expected output.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { listRecoveries } from '../../src/index.js';
import { COMMAND } from '../support/command-line.js';
import { createConsumerProject, runConsumerNode } from '../support/consumer.js';
import { CHECKOUT } from '../support/node-process.js';
import { Repo } from '../support/repo.js';
import { listBranches, countLinkedWorktrees } from '../support/tasks.js';

const pages = [
  'README.md',
  'CHANGELOG.md',
  ...fs
    .readdirSync(join(CHECKOUT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const readPage = (page) => fs.readFileSync(join(CHECKOUT, page), 'utf8');

const listCodeBlocks = (language, ...extraPages) =>
  [...pages, ...extraPages].flatMap((page) =>
    [...readPage(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, code], i) => [
      page,
      i + 1,
      code,
    ]),
  );

const createExampleRepository = () => Repo.create({ 'README.md': '# Project\n' });

// Programs that follow an earlier manual keep working.
test.each(listCodeBlocks('js', 'test/stored/manual-0.2.1.md'))('%s, program %i', async (_page, _number, code) => {
  const output = [...code.matchAll(/console\.log.*; \/\/ (.*)/g)].map(([, line]) => `${line}\n`).join('');
  expect(output).not.toBe('');
  const program = createConsumerProject({ 'example.mjs': code }).path('example.mjs');
  expect(await runConsumerNode(createExampleRepository().dir, [program])).toEqual({
    code: 0,
    stdout: output,
    stderr: '',
  });
});

test.each(listCodeBlocks('console'))('%s, transcript %i', (_page, _number, transcript) => {
  const repo = createExampleRepository();
  const PATH = new Repo().write({ taskdiff: { link: COMMAND } }).dir + delimiter + process.env.PATH;
  const commands = transcript
    .match(/(?<=^\$ ).*/gm)
    .join('\n')
    .replaceAll('../project', repo.dir);
  const output = execFileSync('sh', ['-ec', commands], {
    cwd: repo.dir,
    env: { ...process.env, PATH },
    encoding: 'utf8',
  });
  // Sizes depend on the file system.
  const normalizeOutput = (text) => text.replaceAll(repo.dir, '/src/project').replace(/ +(\d+ KiB|SIZE)/g, '');
  expect(normalizeOutput(output)).toBe(normalizeOutput(transcript.replace(/^\$ .*\n/gm, '')));
});

test.each(pages)('the links in %s resolve to existing files', (page) => {
  const targets = [...readPage(page).matchAll(/\]\(([^)#]+)/g)].map(([, target]) => join(CHECKOUT, page, '..', target));
  expect(targets.filter((target) => !fs.existsSync(target))).toEqual([]);
});

test('the example orchestrator lands the smallest change that passes, and loses none of the others', async () => {
  const repo = createExampleRepository();
  const agents = ['seq 42 > answer', 'echo 42 > answer', 'echo 7 > answer'];
  const program = join(CHECKOUT, 'examples/orchestrator.js');
  const { code, stdout, stderr } = await runConsumerNode(repo.dir, [program, '.', 'grep -q 42 answer', ...agents]);
  expect({ code, stderr, stdout }).toEqual({ code: 0, stderr: '', stdout: expect.stringContaining('added answer\n') });
  expect([listBranches(repo), repo.read('answer'), countLinkedWorktrees(repo)]).toEqual([['main'], '42\n', 0]);
  expect(await listRecoveries(repo.dir)).toHaveLength(3);
  expect(repo.snapshotGit('log', '--glob=refs/taskdiff/recovery', '--patch', '-m')).toContain('\n+7\n');
});
