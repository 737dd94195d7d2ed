// Reads binding.gyp as plain compiler options, so that a build without node-gyp needs no list of its own.
import { execSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './steps.js';

/** `<!(command)` and `<!@(command)` expand to the command's output. */
function expandCommand(item, env) {
  const command = /^<!@?\((.*)\)$/.exec(item)?.[1];
  return command ? execSync(command, { cwd: root, env, encoding: 'utf8' }).trim().split('\n') : [item];
}

/** `platform` is the `process.platform` of the machine that the addon is built for. */
export function readTargets(platform) {
  const env = { ...process.env, TASKDIFF_TARGET_PLATFORM: platform };
  const text = readFileSync(join(root, 'binding.gyp'), 'utf8');
  const gyp = JSON.parse(text.replace(/^\s*#.*/gm, '').replace(/,(?=\s*[\]}])/g, ''));
  return gyp.targets.map((target) => {
    const readList = (key) =>
      [gyp.target_defaults, target].flatMap((part) => part[key] ?? []).flatMap((item) => expandCommand(item, env));
    return {
      name: target.target_name,
      isLibrary: target.type === 'static_library',
      sources: readList('sources'),
      flags: [
        ...readList('cflags'),
        ...readList('defines').map((define) => `-D${define}`),
        ...readList('include_dirs').map((directory) => `-I${directory}`),
      ],
      cppFlags: readList('cflags_cc'),
    };
  });
}
