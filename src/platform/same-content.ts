import { createHash } from 'node:crypto';
import { createReadStream, openSync } from 'node:fs';

async function hashFile(path: Buffer): Promise<string> {
  const hash = createHash('sha256');
  // Bun's streams take no Buffer as a path.
  for await (const chunk of createReadStream('', { fd: openSync(path, 'r') })) hash.update(chunk as Buffer);
  return hash.digest('hex');
}

/** Compares two regular files of any size. */
export const hasSameContent = async (first: Buffer, second: Buffer): Promise<boolean> =>
  (await hashFile(first)) === (await hashFile(second));
