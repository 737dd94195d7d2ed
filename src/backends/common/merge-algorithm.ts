import type { Config } from '../../git/config.js';

/**
 * The diff algorithm of line merges. Without `diff.algorithm` it is histogram, whereas the value `default` is myers.
 */
export function getMergeAlgorithm(config: Config): string {
  const name = config.getString('diff.algorithm')?.toLowerCase() ?? 'histogram';
  return name === 'default' ? 'myers' : name;
}
