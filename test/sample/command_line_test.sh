#!/usr/bin/env bash
# Runs the sheaf-mil in $1 as a user would.
set -euo pipefail
mil=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# expect CODE STREAM PATTERN ARGUMENTS...
expect() {
  local wanted=$1 stream=$2 pattern=$3 code=0
  shift 3
  "$mil" "$@" >"$work/out" 2>"$work/err" || code=$?
  if [ "$code" != "$wanted" ] || ! grep -qE -- "$pattern" "$work/$stream"; then
    echo "sheaf-mil $*: wanted exit code $wanted and /$pattern/ on std$stream, but got $code and:"
    cat "$work/out" "$work/err"
    exit 1
  fi
}

for bag in $(seq 12); do
  label=$((bag % 2))
  printf '%s\n' "$label,b$bag,$((label * 9)),$bag" "$label,b$bag,0,1"
done >"$work/easy.csv"

expect 0 out '^\{"bags":12,"instances":24,"features":2,"accuracy":1.0,"auc":1.0\}$' \
  cv "$work/easy.csv" --folds 3 --json
expect 0 out '^accuracy +1.000$' cv "$work/easy.csv" --folds 3 --pool max
expect 0 out 'Examples' --help
expect 2 err 'sum not in' cv "$work/easy.csv" --pool sum
expect 2 err '--folds' cv "$work/easy.csv" --folds 1
expect 3 err '13 folds are more than the 12 bags' cv "$work/easy.csv" --folds 13
expect 3 err 'absent.csv: No such file' cv "$work/absent.csv"
CUDA_VISIBLE_DEVICES='' expect 1 err 'no GPU is available' demo --device cuda
