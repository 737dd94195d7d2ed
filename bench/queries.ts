// Times the calls that read only refs and worktree administrative directories.
import { deepStrictEqual, strictEqual } from 'node:assert';
import * as taskdiff from 'taskdiff';
import { RECOVERY_PREFIX } from '../src/storage/recovery-format.js';
import { runGit } from './commands.js';
import { resolveBaseByGit } from './git-diffs.js';
import type { Bench } from './measure.js';

export async function benchQueries(bench: Bench): Promise<void> {
  const root = bench.repository;
  const main = { cwd: root };
  const removed = await taskdiff.createWorktree(root, 'gone', 'main');
  bench.createAgent(removed.path).appendToFiles();
  await taskdiff.removeWorktree(root, removed.path, removed.branch);
  const { path, branch } = await taskdiff.createWorktree(root, 'listed', 'main');
  const listRecoveriesByGit = (): Promise<string> =>
    runGit(main, 'for-each-ref', '--format=%(refname) %(committerdate:unix) %(contents)', RECOVERY_PREFIX);

  strictEqual(await taskdiff.resolveBaseRef(root, 'main'), await resolveBaseByGit(main, 'main'));
  deepStrictEqual(
    (await taskdiff.listWorktrees(root)).map((task) => task.path),
    [path],
  );
  deepStrictEqual(
    (await taskdiff.listRecoveries(root)).map(({ ref }) => ref).sort(),
    (await listRecoveriesByGit()).match(/^refs\/\S+/gm),
  );

  const pairs: [string, () => Promise<unknown>, () => Promise<unknown>][] = [
    ['resolveBaseRef', () => taskdiff.resolveBaseRef(root, 'main'), () => resolveBaseByGit(main, 'main')],
    ['listWorktrees', () => taskdiff.listWorktrees(root), () => runGit(main, 'worktree', 'list', '--porcelain')],
    ['listRecoveries', () => taskdiff.listRecoveries(root), listRecoveriesByGit],
    [
      'pruneOrphans, with no orphan',
      () => taskdiff.pruneOrphans(root, new Set(['listed'])),
      async () => (await runGit(main, 'worktree', 'prune')) + (await listRecoveriesByGit()),
    ],
  ];
  for (const [call, runOurs, runTheirs] of pairs)
    bench.reportRow({
      call,
      goal: 1,
      git: await bench.measureMedian({ run: runTheirs }),
      ours: await bench.measureMedian({ run: runOurs }),
    });
  bench.reportRow({ call: 'explain', ours: await bench.measureMedian({ run: () => taskdiff.explain(path) }) });
  await taskdiff.removeWorktree(root, path, branch);
}
