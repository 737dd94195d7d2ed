// Locates the package's files, also after a bundler has moved this code into an application's bundle.
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/**
 * Bundlers empty `import.meta.url`, or replace it with its value at build time. The call stack has the real path.
 * Not `util.getCallSites`, which Bun 1.3 lacks.
 */
function getScriptName(): string {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- It is only restored.
  const { prepareStackTrace, stackTraceLimit } = Error;
  const overrides = {
    prepareStackTrace: (_: Error, [site]: NodeJS.CallSite[]) => site?.getFileName(),
    stackTraceLimit: 1,
  };
  if (Object.isFrozen(Error)) return import.meta.url;
  Object.assign(Error, overrides);
  try {
    return new Error().stack ?? '';
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

const scriptName = getScriptName();
export const OWN_FILE = scriptName.startsWith('file:') ? fileURLToPath(scriptName) : scriptName;

/** The build defines this in the command, which is the package's own bundle. */
declare const IS_TASKDIFF_COMMAND: true | undefined;

/** Whether this code is part of an application's bundle. */
export const IS_BUNDLED =
  typeof IS_TASKDIFF_COMMAND === 'undefined' && !/[\\/]platform[\\/]package-root\.[jt]s(\?|$)/.test(OWN_FILE);

/** This module and the command are two directories below the root. The parents of a bundle are not trusted. */
export const resolvePackagePath = (name: string): string => join(dirname(OWN_FILE), IS_BUNDLED ? '.' : '../..', name);
