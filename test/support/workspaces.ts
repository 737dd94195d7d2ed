// A common interface to each kind of workspace baseline.
import { join } from 'node:path';
import { expect } from 'vitest';
import {
  captureFastPathBaseline,
  captureInPlaceBaseline,
  captureWorkspaceBaseline,
  computeInPlaceDiff,
  computeWorkspaceDiff,
  computeWorkspacePatchFastPath,
  WorkspaceDiffError,
} from '../../src/index.js';
import { makeTemporaryDirectory } from './repo.js';

export async function captureTestBaseline(workspace, gitDir = join(makeTemporaryDirectory(), 'git')) {
  const ref = await captureWorkspaceBaseline(workspace.dir, gitDir);
  return {
    ref,
    gitDir,
    git: (...args) => workspace.git(`--git-dir=${gitDir}`, '--work-tree=.', ...args),
    diff: (options?) => computeWorkspaceDiff(gitDir, workspace.dir, ref, options),
  };
}

export async function expectError(promise, reason, text = '') {
  const error = await promise.then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(WorkspaceDiffError);
  expect(error).toMatchObject({ name: 'WorkspaceDiffError', reason, message: expect.stringContaining(text) });
}

/** Each captures a baseline of a clean repository, and returns a function that diffs against it. */
export const CAPTURES = {
  snapshot: async (repo) => (await captureTestBaseline(repo)).diff,
  async 'fast path'(repo) {
    const { ref } = await captureFastPathBaseline(repo.dir);
    return (options?) => computeWorkspacePatchFastPath(repo.dir, ref, options);
  },
  async 'in place'(repo) {
    const ref = await captureInPlaceBaseline(repo.dir);
    return (options?) => computeInPlaceDiff(repo.dir, ref, options);
  },
};
export const ALL_KINDS = Object.keys(CAPTURES);
export const HERMETIC_KINDS = ['snapshot', 'fast path'];

export const parsePatchPaths = (patch) => `${patch}`.match(/(?<=^diff --git .* b\/).*/gm) ?? [];
