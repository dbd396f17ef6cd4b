#!/usr/bin/env bash
# Has the sheaf-mil in $1 finish a run that the first release was killed in, after epoch 24 of 40.
# The model must predict as that release's own did, and so must one that is trained anew by its recipe.
set -euo pipefail
mil=$(realpath "$1")
saved=$(realpath "$(dirname "$0")")/mil-checkpoint-1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

predicts() {
  "$mil" predict "$saved.csv" --model "$1" | paste -d, - "$2" | awk -F, '
    NF != 8 || $1 != $5 || $2 != $6 || ($4 - $8) ^ 2 > 1e-10 { print "differs: " $0; failed = 1 }
    END { exit failed }'
}

cp "$saved.safetensors" model.checkpoint
"$mil" train "$saved.csv" --hidden 8,4 --epochs 40 --seed 7 --model model --resume 2>&1 | tee log
grep -q 'resuming after epoch 24 of 40' log
"$mil" train "$saved.csv" --hidden 8,4 --epochs 40 --seed 7 --model anew --recipe original
predicts model "$saved.predictions.csv"
predicts anew "$saved.predictions.csv"
