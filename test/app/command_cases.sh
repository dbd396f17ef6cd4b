# shellcheck shell=bash disable=SC2154
# Each command at work, for command_line_test.sh.

easy() {
  echo bag,label,x,y >easy.csv
  for bag in $(seq 12); do
    label=$([ $((bag % 2)) = 1 ] && echo '<b>' || echo '=off')
    printf '%s\n' "@b$bag,$label,$((bag % 2 * 9)),2" "@b$bag,$label,0,1"
  done >>easy.csv
  cut -d, -f1,3- easy.csv >unlabelled.csv
}

test_inspect_and_cv() {
  easy
  expect 0 out '^  <b> +6$' inspect easy.csv
  expect 0 out '^\{"bags":12,"instances":24,"features":2,"folds":3,"repeats":1,"accuracy":1.0,' \
    cv easy.csv --folds 3 --json
  expect 0 out '^auc +1  ± 0 among folds  ± 0 among repeats$' \
    cv easy.csv --folds 3 --repeats 2 --pool max --predictions folds.csv --report report.html
  [ "$(grep -cE "^'@b[0-9]+,[12],[123],('=off,'=off|<b>,<b>)," folds.csv)" = 24 ]
  grep -q 'Predicted &#60;b&#62;' report.html
  lacks '<b>|<script|src=|href=' report.html
}

test_train_evaluate_and_predict() {
  easy
  local positive=(--positive-class '<b>')
  expect 0 out '^training_loss' train easy.csv --model model "${positive[@]}"
  expect 0 out '^accuracy +1$' evaluate easy.csv --model model --allow-training-bags
  expect 0 out '^bag,prediction,probability_=off,probability_<b>,novelty$' predict unlabelled.csv --model model
  expect 0 out '^\[\{"bag":"@b1","prediction":"<b>","probabilities":' \
    predict unlabelled.csv --model model --json --instances instances.csv
  grep -qE "^'@b1,1,2,<b>,[0-9]" instances.csv

  grep -vE '^@b(3|5|7|9|11),' easy.csv >rare.csv
  expect 0 err 'class "<b>" has only 1 of the bags.*--balance' train rare.csv --model rare

  # The order of a file's rows changes nothing.
  (head -n 1 easy.csv && tail -n +2 easy.csv | tac) >reversed.csv
  expect 0 out '^bags' train reversed.csv --model again "${positive[@]}"
  cmp model again
}

test_resuming() {
  easy
  # Training that is stopped either way, and then resumed, ends as if it had not been.
  long=(train easy.csv --epochs 60 --batch-bags 1)
  expect 0 out '^bags' "${long[@]}" --model unbroken
  for signal in INT KILL; do
    "$mil" "${long[@]}" --model "$signal" >/dev/null 2>&1 &
    until grep -qaE '"epoch":"[1-9]' "$signal.checkpoint" 2>/dev/null; do kill -0 $!; done
    kill -"$signal" $!
    code=0
    wait $! 2>/dev/null || code=$?
    [ $code = $((128 + $(kill -l "$signal"))) ]
    expect 3 err 'go on with --resume' "${long[@]}" --model "$signal"
    expect 3 err 'other data or other flags' "${long[@]}" --model "$signal" --resume --seed 1
    expect 0 err 'resuming after epoch ([1-9]|0 .*fold [2-4])' "${long[@]}" --model "$signal" --resume
    cmp unbroken "$signal"
    [ ! -e "$signal.checkpoint" ]
  done
}

test_help_and_errors() {
  easy
  expect 0 out '^bags' train easy.csv --model model
  expect 0 out 'Examples' --help
  expect 0 out 'sheaf-mil predict slides' predict --help
  expect 2 err 'product not in' cv easy.csv --pool product
  expect 2 err 'original not in' cv easy.csv --recipe original
  expect 2 err '--folds' cv easy.csv --folds 1
  expect 2 err 'acts between layers' cv easy.csv --hidden 8 --dropout 0.1
  expect 2 err 'nan is not a number' cv easy.csv --learning-rate nan
  expect 3 err '13 folds are more than the 12 bags' cv easy.csv --folds 13
  expect 3 err 'absent.csv: No such file' cv absent.csv
  expect 3 err 'already uses that file' train easy.csv --model ./easy.csv
  expect 3 err 'its folder cannot be written to' cv easy.csv --report absent/report.html
  expect 3 err 'easy.csv' predict easy.csv --model easy.csv
  expect 3 err '--label-column' evaluate unlabelled.csv --model model
  expect 1 err 'No space left' predict easy.csv --model model --predictions /dev/full
  CUDA_VISIBLE_DEVICES='' expect 1 err 'no GPU is available' demo --device cuda
}
