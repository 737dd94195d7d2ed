// Packs the built addon for prebuild-install, in the given directory or in build/. Prints the archive's path.
import { join, resolve } from 'node:path';
import { archiveAddon, HOST_MACHINE } from './addon.js';
import { root } from './steps.js';

console.log(archiveAddon(resolve(process.argv[2] ?? join(root, 'build')), HOST_MACHINE, root));
