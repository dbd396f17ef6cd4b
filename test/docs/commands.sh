# shellcheck shell=bash
# Comes before the manual's blocks of shell. They run as they are written, except for the commands
# below, which would change this machine, compile Sheaf again, or need a cluster. Each of those runs
# as far as it can without that. CHECKOUT is the repository, and BUILD its finished build.
set -euo pipefail

# The packages must exist.
sudo() { [ "$1" = apt ] && apt-get --simulate -qq "${@:2}" >/dev/null; }

# The package's description and requirements must be good. test/package/test_wheel.py installs it.
pip() { (cd "$CHECKOUT" && python3 -m pip "$@" --quiet --dry-run --no-build-isolation); }

# The tests are listed, as they have a run of their own, and the benchmark is made small.
./dev() {
  case $1 in
    demo) "$CHECKOUT/dev" "$@" --device "$DEVICE" ;;
    test) SHEAF_MPI=$HAS_MPI "$CHECKOUT/dev" "$@" --show-only ;;
    bench) "$CHECKOUT/dev" "$@" --no-peers --scale 0.01 ;;
    *) "$CHECKOUT/dev" "$@" ;;
  esac
}

# A new folder is configured, and the finished build stands in for what would be compiled there.
cmake() {
  case $1 in
    --build) [ -e "$2/CMakeCache.txt" ] && command cmake "$1" "$BUILD" "${@:3}" --target sheaf-mil ;;
    --install) [ -e "$2/CMakeCache.txt" ] && command cmake "$1" "$BUILD" "${@:3}" ;;
    *) command cmake -S "$CHECKOUT" "${@/CUDA=ON/CUDA=$HAS_CUDA}" ;;
  esac
}
cpack() { [ -e "$2" ] && command cpack "$1" "$BUILD/$(basename "$2")" "${@:3}"; }

# Without a GPU, the CPU does its work.
sheaf-mil() { command sheaf-mil "${@/#cuda/$DEVICE}"; }

# Ranks run on this machine, or without MPI as a group of one. Slurm's own flags are not checked.
mpirun() {
  local ranks=("$CHECKOUT/test/distributed/launch.sh" "$2")
  if [ "$HAS_MPI" = 0 ]; then ranks=(command); fi
  shift 2
  if [ "$HAS_MPI" = 0 ] && [ "$(basename "$1")" = sheaf-data-parallel ]; then
    echo "Skipped, as this build has no MPI: $*" >&2
    return
  fi
  "${ranks[@]}" "${@/#cuda/$DEVICE}"
}
srun() {
  while [[ $1 = --* ]]; do shift; done
  mpirun -np 2 "$@"
}
export SLURM_CPUS_PER_TASK=1
