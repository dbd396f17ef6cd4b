#!/usr/bin/env bash
# Has the sheaf-mil in $1 finish a run of each format that a release was killed in. The model must
# predict as that release's own did.
set -euo pipefail
mil=$(realpath "$1")
saved=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# predicts MODEL NAME [RUN]: its predictions for NAME.csv are those in NAME.predictions.csv, or in RUN's.
predicts() {
  "$mil" predict "$saved/$2.csv" --model "$1" | paste -d, - "$saved/${3:-$2}.predictions.csv" | awk -F, '
    { half = NF / 2; differs = NF % 2 || $1 != $(half + 1) }
    { for (i = 2; i <= half; ++i) if ($i != $(half + i)) differs = differs || $i !~ /^-?[0-9]/ || ($i - $(half + i)) ^ 2 > 1e-10 }
    differs { print "differs: " $0; failed = 1 }
    END { exit failed }'
}

train=("$mil" train "$saved/mil-checkpoint-1.csv" --hidden '8,4' --epochs 40 --seed 7)
cp "$saved/mil-checkpoint-1.safetensors" first.checkpoint
"${train[@]}" --model first --resume 2>&1 | tee log
grep -q 'resuming after epoch 24 of 40' log
predicts first mil-checkpoint-1

# The best epoch lies before the checkpoint, so only the last loss shows how training went on.
cp "$saved/mil-checkpoint-2.safetensors" second.checkpoint
"$mil" train "$saved/mil-2.csv" --label-column label --label-column size --hidden 8,4 --epochs 40 \
  --patience 40 --seed 7 --ensemble 2 --pool attention,instance,sum,transformer --model second \
  --input-dropout 0.1 --resume 2>&1 | tee log
grep -q 'resuming after epoch 23 of 40' log
grep -Eq '^training_loss +0\.805' log
predicts second mil-2
predicts "$saved/mil-2.safetensors" mil-2

# This run took a patient and a copy of the label for features, two spellings for two categories, and
# the commoner class for the positive one.
cp "$saved/mil-literal-2.safetensors" literal.checkpoint
"$mil" train "$saved/mil-literal-2.csv" --hidden 4 --pool max --epochs 40 --model literal --resume 2>&1 | tee log
grep -q 'resuming after epoch 21 of 40' log
predicts literal mil-literal-2

for run in 3:3 4:5; do
  cp "$saved/mil-checkpoint-${run%:*}.safetensors" rehearsed.checkpoint
  "$mil" train "$saved/mil-3.csv" --time-column months --event-column event --hidden 8,4 --epochs 12 \
    --learning-rate 0.02 --seed 7 --model rehearsed --resume 2>&1 | tee log
  grep -q "resuming after epoch ${run#*:} of 12, in inner fold 3" log
  predicts rehearsed mil-3 mil-checkpoint-3
  rm rehearsed
done
predicts "$saved/mil-3.safetensors" mil-3
if "$mil" evaluate "$saved/mil-3.csv" --model "$saved/mil-3.safetensors" 2>log; then false; fi
grep -q '24 of the 24 bags.*same rows as a training bag' log
