/** One entry of an index or a tree, with a byte path. */
export interface Entry {
  mode: string;
  id: string;
  path: string;
  /** Above 0 for one side of a conflict. */
  stage?: number;
}

/** A file of a snapshot. Each field is absent if a checkout of the entry gives that result. */
export interface ExactEntry extends Entry {
  /** The blob of its bytes on disk, before any filter or line-ending conversion. */
  rawId?: string;
  permissions?: number;
}

export const MODES = { tree: '040000', file: '100644', executable: '100755', link: '120000', gitlink: '160000' };

export const isRegular = ({ mode }: Entry): boolean => mode.startsWith('100');
/** The permission bits that a checkout gives a regular file. */
export const getDefaultPermissions = ({ mode }: Entry, umask: number): number =>
  (mode === MODES.executable ? 0o777 : 0o666) & ~umask;
export const isGitlink = (entry?: Entry): boolean => entry?.mode === MODES.gitlink;
export const isAttributesFile = ({ path }: { path: string }): boolean => /(^|\/)\.gitattributes$/.test(path);
