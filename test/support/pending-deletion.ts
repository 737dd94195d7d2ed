// The directories beside a task, such as the one that has its files until the background deletion ends.
import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Repo } from './repo.js';

export const listSiblings = (task) => readdirSync(dirname(task.path)).filter((name) => name !== '.gitignore');

export function findPendingFiles(task) {
  const name = listSiblings(task).find((sibling) => sibling.startsWith('.taskdiff-deleting-'));
  return new Repo(join(dirname(task.path), name));
}
