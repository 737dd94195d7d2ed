// Detects the JavaScript runtime. Bun, Deno and Electron also report a Node version.
import { closeSync, existsSync, openSync, readSync } from 'node:fs';

const HOSTS = { bun: 'Bun', deno: 'Deno', electron: 'Electron' } as const;
const host = (Object.keys(HOSTS) as (keyof typeof HOSTS)[]).find((key) => key in process.versions);

export const RUNTIME = host ? HOSTS[host] : 'Node';

/** An ELF executable names its dynamic loader in its first bytes. */
function usesMusl(): boolean {
  const loader = `/lib/ld-musl-${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}.so.1`;
  if (process.platform !== 'linux' || !existsSync(loader)) return false;
  const [program, header] = [openSync(process.execPath, 'r'), Buffer.alloc(4096)];
  try {
    readSync(program, header);
    return header.includes(loader);
  } finally {
    closeSync(program);
  }
}

/** The target of a prebuilt addon, such as `linux-x64` or `linuxmusl-arm64`. */
export const getMachineName = (): string => `${process.platform}${usesMusl() ? 'musl' : ''}-${process.arch}`;

export const getRuntimeName = (): string => `${RUNTIME} ${host ? process.versions[host] : process.version}`;
