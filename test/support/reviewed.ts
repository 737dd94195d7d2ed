// Checks that a landing changes the base by the reviewed change alone.
import { expect } from 'vitest';

export const listChangedPaths = async (task) => (await task.changes()).files.map(({ path }) => path).sort();

export const squashBranch = (main, branch) => (main.git('merge', '--squash', branch), main.commit('squashed'));

/** `checkout` has the task's base checked out. */
export async function expectLanding(checkout, task, expectedPaths, options = {}) {
  const { files, version } = await task.changes();
  expect([files.map(({ path }) => path).sort(), await task.conflicts()]).toEqual([expectedPaths, []]);
  const before = checkout.id();
  const landed = await task.land({ expectedVersion: version, expectedBase: before, ...options });
  expect(landed?.commit).toBe(checkout.id());
  expect(checkout.git('diff', '--name-only', before, 'HEAD').split('\n')).toEqual(expectedPaths);
  expect(checkout.git('status', '--porcelain')).toBe('');
  expect([await listChangedPaths(task), (await task.status()).landed]).toEqual([[], true]);
}
