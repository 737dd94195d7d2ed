import { expect } from 'vitest';
import { openProject, TaskdiffError } from '../../src/index.js';
import { Repo } from './repo.js';

/** A repository and its project, with the warnings collected. `create` returns a task, with its files as `repo`. */
export async function openTestProject(main = Repo.create(), options = {}) {
  const warnings = [];
  const project = await openProject(main.dir, { onWarning: (warning) => warnings.push(warning), ...options });
  const create = async (id = 'one', createOptions?) => {
    const task = await project.create(id, createOptions);
    return { task, repo: new Repo(task.path) };
  };
  return { main, project, warnings, create, ids: async () => (await project.tasks()).map(({ id }) => id) };
}

export const ONE_LINE = { adds: 1, dels: 0, files: 1 };

export async function expectCode(promise, code, messageSubstring = '') {
  const error = await promise.then(
    (value) => ({ value }),
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(TaskdiffError);
  expect(error).toMatchObject({ code, message: expect.stringContaining(messageSubstring) });
  return error;
}
