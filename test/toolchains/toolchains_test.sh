#!/usr/bin/env bash
# Tries the toolchains that are named, or else all of them. Each comes from conda-forge with its own
# libraries, through micromamba, and is kept in build/toolchains.
set -euo pipefail
cd "$(dirname "$0")/../.."
[ $# -gt 0 ] || set -- gcc13 gcc clang cuda12.0
if ! command -v micromamba >/dev/null; then
  echo "Install micromamba, which fetches the toolchains." >&2
  exit 1
fi

# fetch PACKAGES...
fetch() {
  [ "$(cat "$env/packages" 2>/dev/null)" != "$*" ] || return 0
  rm -rf "$work"
  micromamba create --yes --quiet --prefix "$env" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$env/packages"
}

# test_with COMPILER PACKAGES...: builds the library as for a release, and runs its tests.
test_with() {
  fetch "${@:2}" 'libopenblas=*=openmp*' openblas nlohmann_json gtest gmock
  "$env/bin/$1" --version | head -n 1
  cmake -S test/toolchains -B "$work/build" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_CXX_COMPILER="$env/bin/$1" -DCMAKE_PREFIX_PATH="$env" -DSHEAF_WERROR=ON >&2
  cmake --build "$work/build" --parallel "$(nproc)" >&2
  echo "overlap.cpp prints $("$work/build/overlap")"
  # Finite differences and repeated passes only reach code that the other tests reach. Tests
  # alternate between the devices, so the number of shards is odd.
  export GTEST_FILTER=${GTEST_FILTER:--*FiniteDifferences*:*SameBits*}
  seq 0 4 | OMP_WAIT_POLICY=passive GTEST_TOTAL_SHARDS=5 xargs -P "$(nproc)" -I '{}' \
    env GTEST_SHARD_INDEX='{}' "$work/build/tests" --gtest_brief=1
}

# compile_with VERSION: turns each CUDA file into PTX, for the oldest GPU that is supported.
compile_with() {
  fetch "cuda-version=$1" cuda-nvcc cuda-cudart-dev cuda-cccl libcublas-dev nccl gxx_linux-64=12
  "$env/bin/nvcc" --version | grep release
  mkdir -p "$work/include"
  ln -sfn "$PWD/source" "$work/include/sheaf"
  find source -name '*.cu' -print0 | xargs -0 -t -P "$(nproc)" -n 1 "$env/bin/nvcc" -std=c++20 -ptx \
    -o /dev/null -arch=compute_75 -ccbin "$env/bin/$conda-g++" -Werror all-warnings -DSHEAF_CUDA_BUILT=1 \
    -I "$work/include" -isystem "$env/include"
}

conda=$(uname -m)-conda-linux-gnu
for name; do
  work=$PWD/build/toolchains/$name
  env=$work/env
  case $name in
    gcc13) test_with "$conda-g++" gxx_linux-64=13.3 libhwy=1.1 ;;
    gcc) test_with "$conda-g++" gxx_linux-64 libhwy ;;
    clang) test_with clang++ clangxx llvm-openmp libhwy ;;
    cuda*) compile_with "${name#cuda}" ;;
    *)
      echo "$name is not gcc13, gcc, clang, or cuda with a version, such as cuda12.0." >&2
      exit 2
      ;;
  esac
  echo "$name passed."
done
