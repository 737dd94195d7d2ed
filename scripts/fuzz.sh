#!/usr/bin/env bash
# Fuzzes the addon's parsers in parallel: scripts/fuzz.sh [seconds]. Needs clang 16 or later.
# Crashing inputs and the corpus go to build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
node scripts/build.js
out=$PWD/build/fuzz
targets=(index inflate objects rules text)
mkdir -p "${targets[@]/#/$out/}" "$out/compiled"

flags=(-g -O1 '-fsanitize=address,undefined' -fno-sanitize-recover=all -I "$PWD/native" -I "$PWD/vendor/libgit2/include" -I "$PWD/vendor/libgit2/deps/zlib")
CXX=${CXX:-clang++}
sources=("$PWD"/native/unity/{platform,core}.cc "$PWD"/native/fuzz/*.cc "$PWD"/native/diff/{hunk_headings,complex_headings,stat}.cc)
printf '%s\0' "${sources[@]}" | (cd "$out/compiled" && xargs -0 -n 1 -P "$(nproc)" "$CXX" -std=c++20 -fsanitize=fuzzer-no-link "${flags[@]}" -c)
(cd "$out/compiled" && "$CXX" -x c -fsanitize=fuzzer-no-link "${flags[@]}" -c "$OLDPWD/native/simd/inflate_fast.c")
"$CXX" "${flags[@]}" -fsanitize=fuzzer "$out"/compiled/*.o build/Release/{git2,xdiff,zlib}.a -Wl,--gc-sections -o "$out/fuzzer"

generate_git_corpus() (
  cd "$(mktemp -d)"
  trap 'rm -rf "$PWD"' EXIT
  git init -q
  mkdir -p d/e && touch a d/b d/e/c marked
  git add a d && git add -N marked
  git cat-file tree "$(git write-tree)" >"$out/objects/tree"
  for version in 3 4; do git update-index --index-version $version && cp .git/index "$out/index/v$version"; done
  git write-tree | git pack-objects -q .git/objects/pack/pack >/dev/null && git multi-pack-index write
  cp -f .git/objects/pack/{*.idx,multi-pack-index} "$out/objects"
)
generate_git_corpus
printf 'a/b.c\n[attr]m text=auto -diff\n**/*.[ch] m eol=crlf\n!/a/\n"a\\057b.c" !ident binary\n' >"$out/rules/seed"
printf 'pub(crate) extern "C" fn a/git~1\r\ntype \303\251/.gitmodules struct {' >"$out/text/seed"
# gzip's header has ten bytes, and the deflated text follows.
head -c 3000 README.md | gzip | tail -c +11 >"$out/inflate/seed"

pids=()
for target in "${targets[@]}"; do
  TASKDIFF_FUZZ=$target "$out/fuzzer" "$out/$target" -max_total_time="${1:-600}" -timeout=10 -artifact_prefix="$out/$target-" 2>"$out/$target.log" &
  pids+=($!)
done
status=0
for i in "${!targets[@]}"; do
  wait "${pids[i]}" || status=1
  echo "${targets[i]}: $(tail -n 1 "$out/${targets[i]}.log")"
done
exit $status
