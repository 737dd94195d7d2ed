// Isolates each test file from the machine's git config, and gives it a temporary directory.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { afterAll, afterEach, expect } from 'vitest';
import { waitForBackgroundWork } from '../../src/util/background.js';
import { HAS_NODEGIT } from './host.js';

const sandbox = mkdtempSync(join(process.env.TASKDIFF_TEST_DIRECTORY, 'file-'));
for (const name of Object.keys(process.env))
  if (/^(GIT_|XDG_CONFIG_HOME$|COLUMNS$|EMAIL$)/.test(name)) delete process.env[name];
Object.assign(process.env, {
  HOME: join(sandbox, 'home'),
  TMPDIR: sandbox,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_ATTR_NOSYSTEM: '1',
  LC_ALL: 'C',
});
mkdirSync(process.env.HOME);
// An emulated Node names its own binary, which cannot be started as it is.
if (process.env.TASKDIFF_TEST_NODE) process.execPath = process.env.TASKDIFF_TEST_NODE;
// git needs no sanitizer's runtime.
delete process.env.LD_PRELOAD;
writeFileSync(
  join(process.env.HOME, '.gitconfig'),
  `[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n[protocol "file"]\nallow = always\n`,
);

const require = createRequire(import.meta.url);
// The library falls back to git if nodegit does not load, so the nodegit tier fails here instead.
if (HAS_NODEGIT) require('nodegit');
else {
  const preload = require.resolve('./hide-nodegit.cjs');
  require(preload);
  process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} --require ${JSON.stringify(preload)}`;
}

// The library may fail to find an addon that global-setup.ts could load. It reports that only as a warning.
const addonFailures = [];
const { warn } = console;
console.warn = (...args) => {
  if (/addon did not load/.test(args[0])) addonFailures.push(args[0]);
  warn(...args);
};
afterAll(() => expect(addonFailures).toEqual([]));

afterEach(waitForBackgroundWork);
// The retries are for a detached process that is still deleting a removed task's files.
afterAll(() => rmSync(sandbox, { recursive: true, force: true, maxRetries: 10 }));
