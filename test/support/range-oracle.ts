// Diffs a range with git and with the library, for comparison.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { runCall } from '../../src/util/call.js';
import { openWorkingTree } from '../../src/backends/select.js';
import { withGitDiff } from './oracle.js';
import { makeTemporaryDirectory } from './repo.js';

export const withRepository = (repo, callback) =>
  runCall('test', repo.dir, undefined, async (call) => callback(await openWorkingTree(call, repo.dir), call));

/** `write-tree` would rewrite the index itself. */
function writeIndexTree(repo) {
  const copy = join(makeTemporaryDirectory(), 'index');
  fs.copyFileSync(repo.gitPath('index'), copy);
  return repo.run(['write-tree'], { env: { GIT_INDEX_FILE: copy } }).trim();
}

function withRangeDiff(repo, { from, to }, callback) {
  const getEndpointRank = (end) => ['index', 'files'].indexOf(end);
  if (getEndpointRank(from) > getEndpointRank(to))
    return withRangeDiff(repo, { from: to, to: from }, (runDiff) =>
      callback((...args) => runDiff('-R', '--src-prefix=b/', '--dst-prefix=a/', ...args)),
    );
  if (to === 'files') return withGitDiff(repo, from.commit ?? writeIndexTree(repo), callback, true);
  return callback((...args) => repo.run(['diff', from.commit, to.commit ?? '--cached', ...args]));
}

export function diffRangeWithGit(repo, range) {
  const style = range.ignoreWhitespace ? ['-w'] : [];
  const paths = ['--', ...(range.paths ?? []).map((path) => `:(literal)${path}`)];
  const context = range.context === undefined ? [] : [`-U${range.context}`];
  return withRangeDiff(repo, range, (runDiff) => {
    const patch = runDiff(...style, ...context, ...paths);
    const stat = runDiff(...style, ...context, '--stat', ...paths).replace(/\n\ndiff --git .*/s, '\n');
    const parseCount = (word) => Number(new RegExp(`(\\d+) ${word}[^|]*$`).exec(stat)?.[1] ?? 0);
    const renames = repo.tryGit('config', 'diff.renames') === 'false';
    return {
      patch,
      stat,
      counts: { adds: parseCount('insertion'), dels: parseCount('deletion'), files: parseCount('files? changed') },
      filePatches: renames ? runDiff('-M', ...style, ...context, ...paths) : patch,
    };
  });
}

export const diffRangeWithLibrary = (repo, range) =>
  withRepository(repo, async ({ differ }, call) => ({
    patch: String(await differ.createPatch(call, range, { maxBytes: 1e8, forApply: false })),
    stat: await differ.formatStat(call, range),
    counts: await differ.countChanges(call, range),
    filePatches: (await differ.listFiles(call, range, Infinity)).map((file) => file.patch).join(''),
  }));
