import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { Repo } from './repo.js';

/** Extracts what a release wrote under /srv/format-<format>. With `asMoved`, git's links keep that old path. */
export function extractArchive(format, { asMoved = false } = {}) {
  const root = new Repo();
  const archive = join(import.meta.dirname, `../stored/format-${format}.tar.gz`);
  execFileSync('tar', ['--no-same-owner', '-xzf', archive], { cwd: root.dir, stdio: 'pipe' });
  const links = asMoved
    ? []
    : fs.readdirSync(root.dir, { recursive: true }).filter((name) => /\/(gitdir|\.git)$/.test(name));
  for (const name of links.filter((link) => fs.statSync(root.path(link)).isFile()))
    root.write({ [name]: root.read(name).replace(`/srv/format-${format}`, root.dir) });
  return root;
}
