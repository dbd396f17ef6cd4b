# shellcheck shell=bash disable=SC2154
# Flags' values, and what sheaf-mil writes and prints, for command_line_test.sh.

test_no_output_replaces_an_input() {
  slides
  npy bags/unlisted.npy 1 '\01\02'
  ln -s bags/s2.npy link
  ln -s new.csv dangling
  echo unfinished >labels.csv.model.checkpoint
  cp -r bags before
  local used=(3 err 'already uses that file') model=(--model labels.csv.model)
  for output in bags/s1.npy link labels.csv.model.checkpoint; do
    expect "${used[@]}" predict bags "${model[@]}" --predictions $output
    expect "${used[@]}" evaluate labels.csv --bags bags "${model[@]}" --instances $output
  done
  expect "${used[@]}" cv labels.csv --bags bags --folds 2 --report bags/unlisted.npy
  expect "${used[@]}" train labels.csv --bags bags --model bags/s3.npy
  expect "${used[@]}" predict bags "${model[@]}" --predictions new.csv --instances dangling
  expect "${used[@]}" predict bags "${model[@]}" --instances out
  cp labels.csv table.csv
  # shellcheck disable=SC2094  # This is the mistake that is refused.
  expect "${used[@]}" predict - --bags bags "${model[@]}" --predictions table.csv <table.csv
  diff -r bags before
  for _ in first second; do
    expect 0 out '^bags +6$' train labels.csv --bags bags --model bags/model.safetensors
  done
}

test_an_output_keeps_its_mode() {
  slides
  install -m 600 /dev/null private.csv
  expect 0 private.csv '^s6,' predict bags --model labels.csv.model --predictions private.csv
  [ "$(stat -c %a private.csv)" = 600 ]
}

test_an_output_can_be_stdout() {
  slides
  ln -s /proc/self/fd/1 stdout # Like /dev/stdout, but a fault cannot replace the machine's own link.
  for output in stdout -; do
    expect 0 out '^accuracy' evaluate labels.csv --bags bags --model labels.csv.model \
      --allow-training-bags --predictions $output
    [ "$(head -n 1 out)" = bag,label,prediction,probability_0,probability_1,novelty ]
    [ "$("$mil" predict bags --model labels.csv.model --predictions $output 2>err | wc -l)" = 7 ]
  done
  expect 3 err 'a model needs a file' train labels.csv --bags bags --model stdout
}

test_standard_streams_need_no_links_in_dev() {
  local alone=(unshare --map-root-user --mount) program=$mil
  "${alone[@]}" mount --bind . /dev || { echo "Skipped: no mount namespace can be made" && return; }
  slides
  mkdir dev
  # shellcheck disable=SC2317  # expect calls it.
  without_dev() { "${alone[@]}" sh -c 'mount --bind dev /dev && exec "$@"' sh "$program" "$@"; }
  local mil=without_dev used=(3 err 'already uses that file') model=(--model labels.csv.model)
  expect 0 out '^s6,' predict bags "${model[@]}" --predictions -
  [ -z "$(ls -A dev)" ]
  expect "${used[@]}" predict bags "${model[@]}" --instances out
  # shellcheck disable=SC2094  # This is the mistake that is refused.
  expect "${used[@]}" predict - --bags bags "${model[@]}" --predictions labels.csv <labels.csv
}

test_ctrl_c_leaves_no_draft() {
  (echo bag,label,x,y && rows) >clean.csv
  trains clean.csv
  seq 400000 | awk '{ print "b" $1 % 500 "," $1 ",1" }' >long.csv
  mkdir scores
  echo old >scores/all.csv
  env --default-signal=INT "$mil" predict long.csv --model clean.csv.model \
    --instances scores/all.csv >out 2>err &
  until [ -n "$(find /proc/$!/fd -lname '*/scores/*' 2>/dev/null)" ]; do kill -0 $!; done
  kill -INT $!
  local code=0
  wait $! || code=$?
  [ "$code $(ls -A scores) $(cat scores/all.csv)" = '130 all.csv old' ]
}

test_two_runs_cannot_train_one_model() {
  (echo bag,label,x,y && rows) >clean.csv
  mkdir models
  mkfifo slow.csv
  "$mil" train slow.csv --model models/m --seed 1 >first 2>&1 &
  exec 3>slow.csv # This waits until the first run is reading.
  expect 3 err 'another run is training this model' train clean.csv --model models/../models/m
  cat clean.csv >&3
  exec 3>&-
  wait $!
  [ "$(ls -A models)" = m ]
}

test_numbers_are_decimal() {
  (echo bag,label,x,y && rows) >clean.csv
  expect 0 out '^bags' train clean.csv --model plain --seed 10 --epochs 10 --hidden 10,8
  expect 0 out '^bags' train clean.csv --model padded --seed 010 --epochs 010 --hidden 010,08
  cmp plain padded
  expect 0 out '^folds +10$' cv clean.csv --folds 010 --seed 08 --epochs 1 --threads 09
  for seed in -1 0x10 18446744073709551616 1.5; do
    expect 2 err 'is not a whole number' demo --seed $seed
  done
}

test_empty_values_are_refused_at_once() {
  (echo bag,label,x,y && rows) >clean.csv
  expect 2 err '--model: the value is empty' train clean.csv --model ''
  for flag in --report --bags --group-column --seed --positive-class; do
    expect 2 err "$flag: the value is empty" cv clean.csv $flag ''
  done
  expect 3 err 'a model needs a file' train clean.csv --model /dev/null
}

test_names_do_not_reach_the_terminal() {
  local file=$'\e[2J\xff.csv' raw=$'\e|\xff|\xc2\x9b'
  (echo bag,label,x,y && rows | sed $'s/,1,/,\e[31m\xc2\x9bred,/; s/^b/\eb/; s/,0,1$/,2,1/') >"$file"
  expect 0 out '^  \\u001b\[31m\\u009bred +6$' inspect "$file"
  lacks "$raw" out err
  expect 0 out '"\\u001b\[31m\\u009bred":6' inspect "$file" --json
  expect 0 page '<title>.*\\u001b\[2J\\xff.csv' cv "$file" --folds 2 --epochs 1 --report page
  lacks "$raw" page err
  trains "$file"
  expect 0 out '^\\u001bb1,' predict "$file" --model "$file.model" --instances instances.csv
  lacks "$raw" out err instances.csv
  expect 3 err '\\xff.csv.gone: No such file' inspect "$file.gone"
  expect 2 err '\\u001b' demo --pool $'\e'
}
