#!/usr/bin/env bash
# Installs the build in $1, and unpacks its CPack archive. Against each, it builds and runs a project
# of its own, outside the checkout.
set -euo pipefail
build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$(dirname "$0")" "$work/user"
cp -r "$(dirname "$0")/../../sample/mil_library" "$work/mil"
formats=$(realpath "$(dirname "$0")/../formats")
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

cmake -S mil -B with-mil -G Ninja -DCMAKE_PREFIX_PATH="$work/installed" >/dev/null
cmake --build with-mil >&2
with-mil/cross_validate | awk '{ print } $1 == "auc" && $2 + 0 > 0.9 { met = 1 } END { exit !met }'
with-mil/serve | awk '{ print } $2 < 0.5 && $3 > 0.5 { ++right } END { exit right != 4 }'
with-mil/from_file "$formats/mil-2.safetensors" "$formats/mil-2.csv" | wc -l | grep -qx 16
