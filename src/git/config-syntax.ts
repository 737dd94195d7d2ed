// Parses the syntax of git-config(1). Anything not clearly valid throws `UnsupportedError`, so that git parses it.
import { UnsupportedError } from '../util/fallback.js';
import type { ConfigEntry } from './config.js';

const WHITESPACE_AND_COMMENTS = /(?:[ \t\r\n]+|[#;][^\n]*)*/y;
const SECTION = /\[([\w.-]+)(?:[ \t]+"((?:[^"\\\n]|\\[^\n])*)")?\]/y;
const NAME = /([A-Za-z][A-Za-z\d-]*)[ \t]*(=|\n|$)/y;
const VALUE_PART = /\\[\ntbn\\"]|"|[ \t\r]+|[#;]|[^\\" \t\r\n#;]+/y;
const ESCAPES: Record<string, string> = { '\\\n': '', '\\t': '\t', '\\b': '\b', '\\n': '\n', '\\\\': '\\', '\\"': '"' };

export function parseConfig(source: string): ConfigEntry[] {
  const text = source.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
  let position = 0;
  const consumePattern = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = position;
    const match = pattern.exec(text);
    if (match) position = pattern.lastIndex;
    return match;
  };
  const throwUnsupported = (): never => {
    throw new UnsupportedError('a config file has unsupported syntax');
  };

  const consumeValue = (): string => {
    let value = '';
    let whitespace = '';
    let isQuoted = false;
    while (position < text.length && text[position] !== '\n') {
      const part = consumePattern(VALUE_PART)?.[0] ?? throwUnsupported();
      if (!isQuoted && (part === '#' || part === ';')) {
        position--;
        break;
      }
      if (!isQuoted && /^[ \t\r]/.test(part)) {
        if (value !== '') whitespace = part;
        continue;
      }
      if (part === '"') isQuoted = !isQuoted;
      value += whitespace + (part === '"' ? '' : part.startsWith('\\') ? ESCAPES[part] : part);
      whitespace = '';
    }
    return isQuoted ? throwUnsupported() : value;
  };

  const entries: ConfigEntry[] = [];
  let section: string | undefined;
  for (consumePattern(WHITESPACE_AND_COMMENTS); position < text.length; consumePattern(WHITESPACE_AND_COMMENTS)) {
    const [, name, subsection] = consumePattern(SECTION) ?? [];
    if (name !== undefined) {
      if (name.includes('_')) throwUnsupported();
      section = name.toLowerCase() + (subsection === undefined ? '' : `.${subsection.replace(/\\(.)/gs, '$1')}`);
      continue;
    }
    const [, key = '', separator] = consumePattern(NAME) ?? throwUnsupported();
    entries.push([`${section ?? throwUnsupported()}.${key.toLowerCase()}`, separator === '=' ? consumeValue() : null]);
  }
  return entries;
}
