#!/usr/bin/env bash
# Builds and runs a project that takes this checkout's last commit through FetchContent. The
# arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r . "$work/user"

cmake -S "$work/user" -B "$work/build" -G Ninja -DSHEAF_URL="file://$(git rev-parse --show-toplevel)" \
  -DSHEAF_TAG="$(git rev-parse HEAD)" "$@" >/dev/null
cmake --build "$work/build" --parallel "$(nproc)" | tail -n 1
"$work/build/user"
