// Finds the files whose bytes or permission bits a checkout might not reproduce, on the git command. Paths are byte paths.
import { forEachYielding } from '../../util/concurrency.js';
import { joinFields, lstatDiskPath } from '../../platform/byte-paths.js';
import { ignoreMissing } from '../../platform/files.js';
import type { Config } from '../../git/config.js';
import { type Entry, getDefaultPermissions, isRegular } from '../../repository/entry.js';
import type { IrregularFile } from '../../repository/work-tree.js';
import { type GitRunner, parseFields } from './index-commands.js';

/** The files whose line endings differ from those that a checkout would write. */
async function listIrregularLineEndings(git: GitRunner, config: Config): Promise<string[]> {
  const convertsInput = config.matchesAny('core.autocrlf', 'input');
  const autocrlf = !convertsInput && config.getBoolean('core.autocrlf');
  const isCrlfDefault = autocrlf || (!convertsInput && config.matchesAny('core.eol', 'crlf'));
  return parseFields(await git(['ls-files', '--eol', '-z'])).flatMap((field) => {
    const [, endings = '', attribute = '', path = ''] = /^i\/\S* +w\/(\S*) +attr\/([^\t]*?) *\t(.*)/s.exec(field) ?? [];
    const rule = attribute || (autocrlf || convertsInput ? 'text=auto' : '-text');
    if (rule === '-text' || endings === 'none' || (endings === '-text' && rule.includes('auto'))) return [];
    const expected = /eol=(\w+)/.exec(rule)?.[1] ?? (isCrlfDefault ? 'crlf' : 'lf');
    return endings === expected ? [] : path;
  });
}

/** `entries` are those of the index of `git`, in which the files were just staged. */
export async function listIrregularFiles(
  git: GitRunner,
  { root, config }: { root: string; config: Config },
  entries: Entry[],
  umask: number,
): Promise<IrregularFile[]> {
  const files = entries.filter(isRegular);
  if (files.length === 0) return [];
  const input = joinFields(files.map(({ path }) => path));
  const fields = parseFields(await git(['check-attr', '--stdin', '-z', '--all'], { input }));
  const drivers = config.listSubsections('filter', 'clean', 'smudge', 'process', 'required');
  const conversions = new Map<string, IrregularFile['conversion']>();
  let convertsLineEndings = config.matchesAny('core.autocrlf', 'input') || config.getBoolean('core.autocrlf');
  for (let i = 0; i < fields.length; i += 3) {
    const [path = '', name = '', value = ''] = fields.slice(i, i + 3);
    if (value === 'unset') continue;
    if (['text', 'eol', 'crlf'].includes(name)) convertsLineEndings = true;
    else if (name === 'filter' && drivers.includes(value)) conversions.set(path, value === 'lfs' ? 'lfs' : 'other');
    else if (name === 'ident' || name === 'working-tree-encoding') conversions.getOrInsert(path, 'other');
  }
  if (convertsLineEndings)
    for (const path of await listIrregularLineEndings(git, config)) conversions.getOrInsert(path, 'other');

  const irregular: IrregularFile[] = [];
  await forEachYielding(files, ({ mode, id, path }) => {
    const [stat, conversion = 'none'] = [
      ignoreMissing(() => lstatDiskPath(root, path), 'EACCES'),
      conversions.get(path),
    ];
    const file = { mode, id, path, conversion };
    if (stat?.isFile() && (conversion !== 'none' || (stat.mode & 0o7777) !== getDefaultPermissions(file, umask)))
      irregular.push(file);
  });
  return irregular;
}
