// Aborts the run if the addon does not load, because the library would fall back to git and most tests would still pass.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { ADDON } from '../../scripts/addon.js';
import { root } from '../../scripts/steps.js';

export default function requireAddon() {
  // Another program may be for another architecture. setup.ts still detects a fallback there.
  if (process.env.TASKDIFF_TEST_NODE) return;
  const program = `process.dlopen({ exports: {} }, ${JSON.stringify(join(root, ADDON))})`;
  const env = { ...process.env, LD_PRELOAD: process.env.SANITIZER_PRELOAD ?? '' };
  try {
    execFileSync(process.execPath, ['-e', program], { env, stdio: 'pipe' });
  } catch (error) {
    throw new Error(`cannot run the tests: ${ADDON} does not load. Run "npm run build".`, { cause: error });
  }
}
