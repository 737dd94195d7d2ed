import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createConsumerProject, runConsumerNode } from '../support/consumer.js';
import { CHECKOUT } from '../support/node-process.js';
import { Repo } from '../support/repo.js';

test('import and require return the same functions, and the drop-in modules export the expected names', async () => {
  const program = `(async () => {
    const names = {};
    for (const entry of ['taskdiff/git-worktree', 'taskdiff/workspace-diff']) {
      const [imported, required] = [await import(entry), require(entry)];
      names[entry] = Object.keys(imported).filter((name) => imported[name] === required[name] && imported[name] === require('taskdiff')[name]).join(' ');
    }
    console.log(JSON.stringify([names, await require('taskdiff/git-worktree').worktreeShortstat(process.argv[2], 'main')]));
  })()`;
  const { stdout, stderr } = await runConsumerNode(createConsumerProject({ 'main.cjs': program }).dir, [
    'main.cjs',
    Repo.task().write({ new: 'x\n' }).dir,
  ]);
  expect(stderr).toBe('');
  expect(JSON.parse(stdout)).toEqual([
    {
      'taskdiff/git-worktree':
        'WORKTREES_DIR autosaveCommit branchFor createWorktree parseShortstat pruneOrphans removeWorktree resolveBaseRef worktreeDiff worktreeDiffStat worktreePathFor worktreeShortstat worktreeSizeBytes',
      'taskdiff/workspace-diff':
        'MAX_WORKSPACE_DIFF_BYTES WorkspaceDiffError captureFastPathBaseline captureInPlaceBaseline captureWorkspaceBaseline computeInPlaceDiff computeWorkspaceDiff computeWorkspacePatchFastPath',
    },
    { adds: 1, dels: 0, files: 1 },
  ]);
});

test.each([
  ['main.mts', 'nodenext', 'nodenext'],
  ['main.cts', 'nodenext', 'nodenext'],
  ['main.cts', 'node20', 'node16'],
  ['main.ts', 'esnext', 'bundler'],
])(
  'the drop-in signatures type-check in %s, with module %s',
  { tags: ['slow'] },
  async (file, module, moduleResolution) => {
    const compilerOptions = {
      module,
      moduleResolution,
      strict: true,
      noEmit: true,
      target: 'es2022',
      lib: ['es2022'],
      types: ['node'],
      typeRoots: [join(CHECKOUT, 'node_modules/@types')],
    };
    const project = createConsumerProject({
      [file]: fs.readFileSync(new URL('signatures.ts', import.meta.url)),
      'tsconfig.json': JSON.stringify({ compilerOptions, files: [file] }),
    });
    expect(await runConsumerNode(project.dir, [join(CHECKOUT, 'node_modules/.bin/tsc')])).toMatchObject({
      code: 0,
      stdout: '',
    });
  },
);
