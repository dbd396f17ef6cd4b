#!/usr/bin/env bash
# Runs the sheaf-mil in $1 as a user would: each function named test_* in the *_cases.sh beside this
# file or in the folder $3, or those that match the pattern $2, in an empty folder of its own.
set -uo pipefail
mil=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# expect CODE STREAM PATTERN ARGUMENTS...; the output stays in the files `out` and `err`.
expect() {
  local wanted=$1 stream=$2 pattern=$3 code=0
  shift 3
  "$mil" "$@" >out 2>err || code=$?
  if [ "$code" != "$wanted" ] || ! grep -qE -- "$pattern" "$stream"; then
    echo "sheaf-mil $*: wanted exit code $wanted and /$pattern/ in $stream, but got $code and:"
    cat out err
    exit 1
  fi
}

# lacks PATTERN FILES...
lacks() { if LC_ALL=C grep -aE -- "$@"; then false; fi; }

# rows: 12 bags of two rows each, as bag,label,x,y.
rows() {
  for bag in $(seq 12); do
    printf '%s\n' "b$bag,$((bag % 2)),$((bag % 2 * 9)),$bag.5" "b$bag,$((bag % 2)),0,1"
  done
}

# trains FILE FLAGS...: saves a model as FILE.model.
trains() { expect 0 out '^bags' train "$@" --model "$1.model" --epochs 2 --hidden 4; }

# npy PATH ROWS BYTES: an array of ROWS x 2 small numbers, written as for printf.
npy() {
  printf '\x93NUMPY\x01\x00\x46\x00%-69s\n%b' \
    "{'descr': '|u1', 'fortran_order': False, 'shape': ($2, 2), }" "$3" >"$1"
}

# slides: s1.npy to s6.npy in the folder `bags`, with labels.csv and labels.csv.model.
slides() {
  mkdir bags
  echo slide,label >labels.csv
  for slide in $(seq 6); do
    npy "bags/s$slide.npy" 2 "\\0$slide\\01\\02\\0$((slide % 2))"
    echo "s$slide,$((slide % 2))" >>labels.csv
  done
  trains labels.csv --bags bags
}

for cases in "$(realpath "${3:-$(dirname "$0")}")"/*_cases.sh; do
  # shellcheck source=/dev/null
  source "$cases"
done
failures=0
for name in $(compgen -A function test_ | grep -E "${2:-.}"); do
  (
    set -eE
    trap 'echo "${BASH_SOURCE[0]}:$LINENO failed"' ERR
    mkdir "$work/$name"
    cd "$work/$name"
    "$name"
  )
  # shellcheck disable=SC2181  # In a condition, the subshell would not stop at an error.
  if [ $? != 0 ]; then
    echo "FAILED: $name"
    failures=$((failures + 1))
  fi
done
[ $failures = 0 ]
