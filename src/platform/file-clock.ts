// Whether an unchanged stat implies unchanged content. The addon has the same logic in native/platform/.
import { statfsSync, type Stats } from 'node:fs';

/** The types that statfs(2) gives for ext4, XFS, Btrfs, F2FS, tmpfs, overlayfs and ZFS. */
const LOCAL_TYPES = new Set([0xef53, 0x58465342, 0x9123683e, 0xf2f52010, 0x01021994, 0x794c7630, 0x2fc12fc1]);

/** Whether this kernel sets the timestamps at `path`, and updates a directory's stat when its listing changes. */
export function isOnLocalFileSystem(path: string): boolean {
  try {
    return process.platform === 'linux' && LOCAL_TYPES.has(statfsSync(path).type);
  } catch {
    return false;
  }
}

/** For each device, its newest ctime, and the `performance.now()` at which that was first seen. */
const newestByDevice = new Map<number, { ctime: number; seenAt: number }>();

/** A lower bound for the clock of the file's device, independent of this process's clock. */
function estimateDeviceTime({ dev, ctimeMs }: Stats): number {
  const now = performance.now();
  const newest = newestByDevice.get(dev);
  if (newest && newest.ctime >= ctimeMs) return newest.ctime + now - newest.seenAt;
  newestByDevice.set(dev, { ctime: ctimeMs, seenAt: now });
  return ctimeMs;
}

/** Whether the next change must alter the stat: two changes within one clock tick need not. */
export function isNotRacy(path: string, stat: Stats | undefined): boolean {
  if (!stat) return true;
  const hasWholeSeconds = stat.ctimeMs % 1000 === 0;
  const racyUntil = stat.ctimeMs + (hasWholeSeconds ? 2020 : 20);
  const deviceTime = estimateDeviceTime(stat);
  // One ctime from the future must not make all others look old.
  if (Date.now() <= racyUntil) return false;
  // The newest file would otherwise stay racy until the next check, which is unnecessary if the clock is local.
  return deviceTime > racyUntil || (!hasWholeSeconds && isOnLocalFileSystem(path));
}
