#!/usr/bin/env bash
# Runs the quick tier of the diff and lifecycle tests, or of the given files, in Bun: the one on the PATH, or $BUN.
set -euo pipefail
cd "$(dirname "$0")/.."
node scripts/build.js
[ $# -gt 0 ] || set -- test/diff test/worktree

# Bun passes a changed TZ to child processes only if TZ was set at startup.
TZ=UTC TASKDIFF_TEST_TIERS=quick "${BUN:-bun}" --bun node_modules/vitest/vitest.mjs run "$@"
