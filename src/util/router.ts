// Implements an interface by dispatching each method to a list of backends.
import type { Call } from './call.js';
import { UnsupportedError } from './fallback.js';

type Method = (call: Call, ...args: never[]) => Promise<unknown>;
type Backend = Record<string, Method>;

/** For each method of `Interface`, some of the keys of `Backends` that implement it. */
type Routes<Interface, Backends> = {
  [Name in keyof Interface]: {
    [Key in keyof Backends]: Backends[Key] extends Pick<Interface, Name> ? Key : never;
  }[keyof Backends][];
};

/**
 * Returns a factory of `Interface` objects. Each method tries the backends of its route in order, and skips one that is
 * absent or throws `UnsupportedError`. If none has a result, it records the last reason and calls `fallback`.
 */
export function defineRouter<Interface extends Record<keyof Interface, Method>, Backends>(
  routes: Routes<Interface, Backends>,
): (backends: Partial<Backends>, fallback: Interface) => Interface {
  // The methods are on a prototype, so that an open repository allocates no closures.
  class Router {
    constructor(
      readonly backends: Partial<Record<string, Backend>>,
      readonly fallback: Backend,
    ) {}
  }
  for (const [name, route] of Object.entries(routes as Record<string, string[]>)) {
    async function dispatchCall(this: Router, call: Call, ...args: never[]): Promise<unknown> {
      let reason: string | undefined;
      for (const key of route) {
        const backend = this.backends[key];
        try {
          if (backend) return await (backend[name] as Method)(call, ...args);
        } catch (error) {
          if (!(error instanceof UnsupportedError)) throw error;
          reason = error.message;
        }
      }
      if (reason !== undefined) call.declined.push(reason);
      return (this.fallback[name] as Method)(call, ...args);
    }
    Object.assign(Router.prototype, { [name]: dispatchCall });
  }
  return (backends, fallback) => new Router(backends as Router['backends'], fallback) as unknown as Interface;
}
