/** An in-process backend cannot guarantee git's result, and has changed nothing. */
export class UnsupportedError extends Error {}

/** A file or an object cannot be read. git has its own rule for each such case. */
export class UnreadableError extends UnsupportedError {}

export async function tryWithFallback<T>(
  runPrimary: () => T | Promise<T>,
  runFallback: (reason: string) => Promise<T>,
): Promise<T> {
  try {
    return await runPrimary();
  } catch (error) {
    if (!(error instanceof UnsupportedError)) throw error;
    return runFallback(error.message);
  }
}

type Case = [applies: unknown, reason: string | undefined];

export const findFirstReason = (...cases: Case[]): string | undefined =>
  cases.find(([applies, reason]) => applies && reason)?.[1];

export function requireSupported(...cases: Case[]): void {
  const reason = findFirstReason(...cases);
  if (reason) throw new UnsupportedError(reason);
}

/** Throws `UnsupportedError` if `reason` is defined. */
export const requireNoFallbackReason = (reason: string | undefined): void => requireSupported([reason, reason]);
