import { statSync } from 'node:fs';
import { readProcText } from './proc.js';

/** Empty where the kernel does not list them. See proc_pid_mountinfo(5). */
function listMountPoints(): string[] {
  const table = readProcText('self/mountinfo');
  const unescape = (field = ''): string =>
    field.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));
  return table.split('\n').map((line) => unescape(line.split(' ', 5)[4]));
}

/** A mount point below the real path `directory`, if there is one. */
export const findMountPointBelow = (directory: string): string | undefined =>
  listMountPoints().find((mountPoint) => mountPoint.startsWith(`${directory}/`));

/** Whether two existing real paths are on one mount. A bind mount has the device number of its source. */
export function areOnSameMount(first: string, second: string): boolean {
  const contains = (mountPoint: string, path: string): boolean => `${path}/`.startsWith(`${mountPoint}/`);
  return (
    statSync(first).dev === statSync(second).dev &&
    listMountPoints().every((mountPoint) => contains(mountPoint, first) === contains(mountPoint, second))
  );
}
