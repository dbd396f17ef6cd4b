#!/usr/bin/env bash
# Holds the build in $1, and the Python package on the path, to what users of the last release have:
# its manual, its examples and samples, which come from git history, and the files that they stored.
set -euo pipefail
release=79b5a94
build=$(realpath "$1")
here=$(realpath "$(dirname "$0")")
work=$build/released
source=$work/source
mil=$work/installed/bin/sheaf-mil
rm -rf "$work/installed" "$source"
mkdir -p "$source"
cmake --install "$build" --prefix "$work/installed" >/dev/null
# The library and the package are left out, so nothing of them can be found but today's.
git -C "$here/../.." archive "$release" ':!source' ':!python/sheaf' | tar -x -C "$source"

cmake -S "$here" -B "$work" -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$work/installed" \
  -DRELEASE="$source" >&2
cmake --build "$work" --parallel "$(nproc)" >&2
"$work/bin/examples" --gtest_brief=1
"$work/bin/package/user"
# The tests train today's samples, which takes minutes.
diff -rq -x mil_library "$source/sample" "$here/../../sample" ||
  OMP_WAIT_POLICY=passive "$source/test/sample/samples_test.sh" "$work/bin"
python3 -m pytest --quiet -p no:cacheprovider --noconftest "$source/python/tests/test_manual.py"

flags() { grep -ohE -- '--[a-z][a-z-]+' | sort -u; }
gone=$(comm -23 <(cat "$source"/docs/sheaf-mil*.md | sed 's/iconv --list//' | flags) \
  <({ for command in inspect cv train evaluate predict demo; do "$mil" "$command" --help; done; } | flags))
if [ -n "$gone" ]; then
  echo "sheaf-mil no longer takes: $gone" >&2
  exit 1
fi

# The files of every release.
"$build/bin/sheaf-test" --gtest_brief=1 --gtest_filter='*Format*:Checkpoint.*'
SHEAF_BIN=$work/installed/bin python3 -m pytest --quiet "$here/../formats"
python3 -m pytest --quiet "$here/../../python/tests/test_formats.py"
echo "What was written for $release still works."
