#!/usr/bin/env bash
# Holds the build in $1 to what was released. Each release's samples, examples and manual come from
# git history, and are built against the installed library and run. Its command-line test runs on
# today's sheaf-mil.
set -euo pipefail
releases=(5ce8e76)
build=$(realpath "$1")
here=$(realpath "$(dirname "$0")")
installed=$build/released/installed
rm -rf "$installed"
cmake --install "$build" --prefix "$installed" >/dev/null

for release in "${releases[@]}"; do
  work=$build/released/$release
  rm -rf "$work/source"
  mkdir -p "$work/source"
  # The library is left out, so nothing of it can be found but today's.
  git -C "$here/../.." archive "$release" ':!source' | tar -x -C "$work/source"
  GIT_CEILING_DIRECTORIES=$work git -C "$work/source" apply --allow-empty "$here/$release.patch"
  cmake -S "$here" -B "$work" -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$installed" \
    -DRELEASE="$work/source" >&2
  cmake --build "$work" --parallel "$(nproc)" >&2

  "$work/bin/examples" --gtest_brief=1
  "$work/bin/package/user"
  "$work/source/test/sample/samples_test.sh" "$work/bin"
  # The release's sheaf-mil is a program on the library like any other.
  for mil in "$work/bin/sheaf-mil" "$installed/bin/sheaf-mil"; do
    "$work/source/test/sample/command_line_test.sh" "$mil"
  done
  echo "What was written for $release still works."
done
"$here/../formats/resume_test.sh" "$installed/bin/sheaf-mil"
