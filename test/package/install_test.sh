#!/usr/bin/env bash
# Installs the build in $1, and unpacks its CPack archive. Against each, it builds and runs a project
# of its own, outside the checkout.
set -euo pipefail
build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$(dirname "$0")" "$work/user"
cd "$work"

cmake --install "$build" --prefix "$work/installed" >/dev/null
cpack --config "$build/CPackConfig.cmake" -B packed >/dev/null
mkdir unpacked
tar -xf packed/sheaf-*.tar.gz -C unpacked --strip-components 1
for prefix in installed unpacked; do
  "$prefix/bin/sheaf-mil" --version
  cmake -S user -B "with-$prefix" -G Ninja -DCMAKE_PREFIX_PATH="$work/$prefix" >/dev/null
  cmake --build "with-$prefix" >&2
  "with-$prefix/user"
  if grep -q '^SHEAF_MPI:BOOL=ON' "$build/CMakeCache.txt"; then "with-$prefix/ranks"; fi
done
