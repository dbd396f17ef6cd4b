#!/usr/bin/env bash
# Shows ./dev a GPU and CUDA toolkits that are only scripts, and checks which build it asks CMake for.
set -euo pipefail
trap 'echo "line $LINENO failed"' ERR
dev=$(realpath "${1:-$(dirname "$0")/../../dev}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset SHEAF_PRESET CUDACXX

# fake FOLDER NAME COMMAND
fake() {
  mkdir -p "$work/$1"
  printf '#!/bin/sh\n%s\n' "$3" >"$work/$1/$2"
  chmod +x "$work/$1/$2"
}

fake tools nvidia-smi 'echo GPU 0'
# shellcheck disable=SC2016  # The fake expands them.
fake tools cmake 'echo "$2 with ${CUDACXX:-nothing}"; exit 1'
for version in 11.8 99.2 99.10; do fake "$version" nvcc "echo 'Cuda compilation tools, release $version, V'"; done
chosen() { SHEAF_NO_INSTALL=1 PATH=$work/tools:$work/11.8:$work/99.2:$work/99.10:$PATH "$dev" demo 2>&1 || true; }

[ "$(chosen)" = "cuda with $work/99.10/nvcc" ]
[ "$(CUDACXX=$work/99.2/nvcc chosen)" = "cuda with $work/99.2/nvcc" ]
[[ $(CUDACXX=$work/11.8/nvcc chosen) = "Building for the CPU"*"12 or later"*"cpu with"* ]]
