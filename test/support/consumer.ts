// A project that has taskdiff in its node_modules.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { CHECKOUT } from './node-process.js';
import { Repo } from './repo.js';

export const createConsumerProject = (files = {}) =>
  new Repo().write({ 'node_modules/taskdiff': { link: CHECKOUT }, ...files });

/** Resolves to the exit code and output, whether or not the program fails. */
export const runConsumerNode = (cwd, args, env = {}) =>
  promisify(execFile)(process.execPath, args, { cwd, env: { ...process.env, ...env } }).then(
    ({ stdout, stderr }) => ({ code: 0, stdout, stderr }),
    ({ code, stdout, stderr }) => ({ code, stdout, stderr }),
  );
