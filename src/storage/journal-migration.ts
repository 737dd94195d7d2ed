// Converts the `<key>.intent` and `landing.note` files of a killed 0.3.0, which held the same locks as their journals.
import { join } from 'node:path';
import { lstatIfExists, readIfExists, readJson, unlinkIfExists } from '../platform/files.js';
import { getStateDirectory } from '../git/state-directory.js';
import type { CheckoutTransition, JournalEntry, JournalEvent, TaskEntry } from './journal-entries.js';
import { fromStoredPath } from './stored-path.js';

type Intent = Pick<TaskEntry, 'branch' | 'saved'> & { action: 'create' | 'mend' | 'recover' | 'remove'; path: string };

export function migrateLegacyJournal(
  commonDir: string,
  name: string,
  append: (record: JournalEntry | JournalEvent) => void,
): void {
  const stem = join(getStateDirectory(commonDir), name);
  const legacyPaths = ['.intent', '.intent.new', '.note'].map((suffix) => stem + suffix).filter(lstatIfExists);
  if (legacyPaths.length === 0) return;
  const intent = readJson<Intent>(`${stem}.intent`);
  if (intent) {
    const { action, path, branch, saved } = intent;
    append({ type: action === 'mend' ? 'repair' : action, root: path, branch, saved, keepsRecord: !branch });
  }
  // The last line is empty or truncated.
  const [firstLine, ...events] = readIfExists(`${stem}.note`)?.toString().split('\n').slice(0, -1) ?? [];
  if (firstLine) {
    const stored = JSON.parse(firstLine) as CheckoutTransition[];
    const transitions = stored.map((each) => ({ ...each, root: fromStoredPath(commonDir, each.root) }));
    append({ type: 'transition', transitions });
    for (const step of transitions.keys())
      if (events.lastIndexOf(`begun ${step}`) > events.lastIndexOf(`settled ${step}`)) append({ step });
  }
  legacyPaths.forEach(unlinkIfExists);
}
