#!/usr/bin/env bash
# Cross-builds the tests for aarch64 on Debian, and runs those of the reductions under qemu.
# `./dev aarch64` installs its tools. The arm64 libraries are unpacked in the build folder.
set -euo pipefail
cd "$(dirname "$0")/../.."
build=$PWD/build/aarch64
root=$build/root
libraries=$root/usr/lib/aarch64-linux-gnu

if [ ! -d "$root" ]; then
  mkdir -p "$build/lists/partial" "$build/packages"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::Lists=$build/lists"
    -o "Dir::Cache=$build/packages" -o Dir::State::Status=/dev/null)
  "${apt[@]}" update
  (cd "$build/packages" && "${apt[@]}" download libopenblas{0-openmp,-openmp-dev} libgfortran5 libhwy{1,-dev} \
    lib{gtest,gmock,cli11}-dev nlohmann-json3-dev libcsv{3,-dev} zlib1g{,-dev})
  for package in "$build"/packages/*.deb; do dpkg -x "$package" "$root"; done
fi

cmake --preset cpu -B "$build" --log-level=WARNING -DSHEAF_TESTS=ON -DSHEAF_WERROR=ON \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_FIND_ROOT_PATH="$root" \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY -DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON \
  -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath,$libraries"
cmake --build "$build" --parallel "$(nproc)" --target sheaf-test sheaf-mil

run=(qemu-aarch64 -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=$libraries:$libraries/openblas-openmp")
"${run[@]}" "$build/bin/sheaf-mil" --version
export SHEAF_TEST_THIN=1 OMP_WAIT_POLICY=passive GTEST_TOTAL_SHARDS=3
seq 0 2 | xargs -P 0 -I '{}' env GTEST_SHARD_INDEX='{}' "${run[@]}" "$build/bin/sheaf-test" --gtest_brief=1 \
  --gtest_filter="${GTEST_FILTER:-Reduce.*:OrderStatistic.*:Bags.*:Operation.*-*Cuda}"
