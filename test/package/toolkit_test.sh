#!/usr/bin/env bash
# Shows ./dev a GPU and CUDA toolkits that are only scripts, and checks which build it asks CMake for.
set -euo pipefail
trap 'echo "line $LINENO failed"' ERR
dev=$(realpath "${1:-$(dirname "$0")/../../dev}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset SHEAF_PRESET CUDACXX CUDAARCHS

# fake FOLDER NAME COMMAND
fake() {
  mkdir -p "$work/$1"
  printf '#!/bin/sh\n%s\n' "$3" >"$work/$1/$2"
  chmod +x "$work/$1/$2"
}

# shellcheck disable=SC2016  # The fakes expand them.
{
  fake tools nvidia-smi 'printf "%s\n" ${GPUS:-9.0}'
  fake tools cmake 'echo "$2 with ${CUDACXX:-nothing} for ${CUDAARCHS:-all}"; exit 1'
}
for version in 11.8 99.2 99.10; do
  fake "$version" nvcc "printf '%s\n' 'Cuda compilation tools, release $version, V' sm_75 sm_86 sm_90"
done
chosen() { SHEAF_NO_INSTALL=1 PATH=$work/tools:$work/11.8:$work/99.2:$work/99.10:$PATH "$dev" "${1:-demo}" 2>&1 || true; }

[ "$(chosen)" = "cuda with $work/99.10/nvcc for 90" ]
[ "$(CUDACXX=$work/99.2/nvcc GPUS='9.0 6.1 8.6 9.0' chosen)" = "cuda with $work/99.2/nvcc for 86;90" ]
[[ $(CUDACXX=$work/11.8/nvcc chosen) = "Building for the CPU"*"12 or later"*"cpu with"* ]]
[[ $(GPUS='9.0 12.0' chosen) = "cuda with"*"for all" ]]
[[ $(GPUS=7.0 chosen) = "Building for the CPU"*"7.5 or later"*"cpu with"* ]]

# What pip decides, without its build.
cmake=$(command -v cmake)
[[ $(GPUS='6.1 7.0' PATH=$work/tools:$PATH "$cmake" -P "$(dirname "$dev")/cmake/ChooseCuda.cmake" 2>&1) = *"Building for the CPU"* ]]

# A wheel is for every GPU. This copy of ./dev finds its tools installed already.
mkdir -p "$work/copy/build/wheels"
cp "$dev" "$work/copy"
echo scikit-build-core nanobind auditwheel patchelf wheel 'jax==0.10.*' >"$work/copy/build/wheels/packages"
# shellcheck disable=SC2016
fake copy/build/wheels/bin pip 'echo "for ${CUDAARCHS:-all}"; exit 1'
[ "$(dev=$work/copy/dev chosen wheel)" = "for all" ]
