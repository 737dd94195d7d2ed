// Builds a checkout. Each step is skipped while its inputs are unchanged.
// With --no-addon it compiles nothing for this machine. That is for npm's `prepare`, after which
// the install script provides the addon. With --nodegit it also compiles nodegit.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ADDON, compileAddon, LIBGIT2_ARCHIVE } from './addon.js';
import { provideNodegitBinary } from './nodegit.js';
import { NPM_OPTION_RESETS, root, runCommand, runStep } from './steps.js';
import { compileTypeScript } from './typescript.js';
import { unpackLibgit2 } from './vendor.js';

const skipsAddon = process.argv.includes('--no-addon');

try {
  // `prepare` may run within an install, whose packages `npm ci` would delete.
  if (!skipsAddon || !existsSync(join(root, 'node_modules/typescript'))) {
    runStep('install packages', { inputs: ['package-lock.json'], output: 'node_modules/typescript' }, () => {
      runCommand('npm', ['ci', '--ignore-scripts', '--include=dev', '--include=optional', ...NPM_OPTION_RESETS]);
    });
  }
  runStep('unpack libgit2', { inputs: ['scripts/vendor.js'], output: 'vendor/libgit2' }, unpackLibgit2);
  runStep('archive libgit2', { inputs: ['scripts/vendor.js'], output: LIBGIT2_ARCHIVE }, () => {
    runCommand('tar', ['-czf', LIBGIT2_ARCHIVE, 'vendor/libgit2']);
  });
  if (!skipsAddon) {
    runStep(
      'compile the addon',
      { inputs: ['binding.gyp', 'native', 'scripts/sources.js', 'scripts/vendor.js'], output: ADDON },
      compileAddon,
    );
  }
  if (process.argv.includes('--nodegit')) provideNodegitBinary();
  runStep(
    'compile TypeScript',
    { inputs: ['tsconfig.json', 'src', 'scripts/typescript.js'], output: 'dist/index.js' },
    compileTypeScript,
  );
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
