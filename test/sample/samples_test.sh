#!/usr/bin/env bash
# Runs the short samples in the folder $1, and checks that each has learnt.
set -euo pipefail
musk=$(realpath -m "${SHEAF_MIL_DATA:-$(dirname "$0")/../../../shared/data/mil}/clean1.data")
cora=$(realpath -m "${SHEAF_CORA:-$(dirname "$0")/../../../shared/data/graphs/cora}")
cd "$1"

# holds CONDITION PROGRAM ARGUMENTS...: some line of the output meets the awk CONDITION.
holds() {
  local condition=$1
  shift
  "$@" | awk "{ print } $condition { met = 1 } END { exit !met }"
}

# shellcheck disable=SC2016  # The dollars are awk's.
{
  holds '$2 == "500:" && $NF < 0.015' ./sheaf-regression
  holds '$1 == "on" && $NF < 0.005' ./sheaf-forces
  holds '$2 == "60:" && ($4 - 0.9) ^ 2 < 1e-4 && $NF < 0.13' ./sheaf-boosting
  holds '$NF > 0.98' ./sheaf-bags-of-bags
  holds '$6 + 0 < $8 / 2' ./sheaf-language-model /usr/share/common-licenses/GPL-3
  holds '$3 == 200 && $NF > 0.9' ./sheaf-mil-sample
  if [ -f "$musk" ]; then
    holds '$3 == 92 && $NF > 0.8' ./sheaf-mil-sample "$musk"
  else
    echo "Skipped Musk1: set SHEAF_MIL_DATA to the public MIL sets"
  fi
  if [ -d "$cora" ]; then
    holds '(good += ($NF >= ($1 == "GCN" ? 0.805 : 0.815))) == 2' ./sheaf-cora "$cora"
  else
    echo "Skipped Cora: set SHEAF_CORA to the folder of its .npy files"
  fi
  if [ -d /usr/share/datasets/fashion-mnist ]; then
    last=$(holds '$2 == 12 && $NF >= 0.88' ./sheaf-fashion-mnist | tail -n 1)
    echo "$last"
    holds '$2 == 12 && ($NF - '"${last##* }"') ^ 2 <= 0.005 ^ 2' ./sheaf-fashion-mnist --mixed
    holds '$2 == 2 && $NF >= 0.97' ./sheaf-image-bags
  else
    echo "Skipped the images: dataset-fashion-mnist is not installed"
  fi
}
