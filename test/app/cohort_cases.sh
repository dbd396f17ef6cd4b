# shellcheck shell=bash disable=SC2154
# Given splits, patients, survival and several labels, for command_line_test.sh.

quick=(--epochs 3 --hidden 4)

# two_splits: columns.csv has two splits as columns. plain.csv has none, and the folders `ids` and
# `booleans` have them as CLAM writes them. Bags are named by numbers, and 12 is in no part of the second.
two_splits() {
  (echo bag,label,x,y && rows | sed s/b//) >plain.csv
  awk -F, 'NR == 1 { print $0 ",splits_2,splits_10"; next }
    { print $0 "," ($1 <= 6 ? "train" : $1 <= 8 ? "val" : "test") "," ($1 <= 2 ? "Test" : $1 <= 4 ? "val" : $1 < 12 ? "train" : "") }' \
    plain.csv >columns.csv
  mkdir ids booleans
  printf '%s\n' ,train,val,test 0,1,7.0,9.0 1,2,8.0,10.0 2,3,,11.0 3,4,,12.0 4,5,, 5,6,, >ids/splits_2.csv
  printf '%s\r\n' 'Fold ten' 'Test;Val;Train' '1;3;5' '2;4;6' ';;7' ';;8' ';;9' '' ';;10' ';;11.svs' >ids/splits_10.csv
  printf '%s\n' ,train,val,test 0,3,1,2 1,3,1,2 >ids/splits_2_descriptor.csv
  for split in 5:2 6:10; do
    (echo ,train,val,test && cut -d, -f"1,${split%:*}" columns.csv | uniq |
      sed -n 's/train/True,False,False/p; s/val/False,True,False/p; s/,test/,False,False,True/Ip') \
      >"booleans/splits_${split#*:}_bool.csv"
  done
}

test_splits_in_every_layout() {
  two_splits
  local cv=(cv "${quick[@]}" --patience 1 --predictions)
  expect 0 out '^folds +2$' "${cv[@]}" wanted columns.csv --split-column splits_2 --split-column 6
  [ "$(cut -d, -f1,3 wanted | xargs)" = \
    'bag,fold 1,splits_10 2,splits_10 9,splits_2 10,splits_2 11,splits_2 12,splits_2' ]
  cp booleans/splits_2_bool.csv ids
  for folder in ids booleans; do
    expect 0 out '^best_epoch' "${cv[@]}" found plain.csv --splits $folder
    cmp found wanted
  done
  expect 0 out '"splits_10":\{"train":7,"val":2,"test":2\}' inspect plain.csv --splits ids --json
  expect 3 err 'only cv can use more than one' train plain.csv --splits ids --model model
  trains plain.csv --splits ids/splits_2.csv
  expect 0 out '^bags +4$' evaluate plain.csv --splits ids/splits_2.csv --model plain.csv.model
  expect 3 err 'already uses that file' cv plain.csv --splits ids --report ids/splits_2.csv
  expect 2 err 'excludes' cv plain.csv --splits ids --folds 3
}

test_a_split_tells_folders_apart() {
  (echo bag,label,x,y && rows | sed 's/^b1,/s.svs,/; s/^b2,/external\/s.svs,/') >data.csv
  printf '%s\n' train,val,test s,b3,external/s.h5 >split.csv
  expect 0 out '"split":\{"train":1,"val":1,"test":1\}' inspect data.csv --splits split.csv --json
}

test_nothing_is_chosen_on_a_test_bag() {
  two_splits
  sed -E 's/^(9|10),(.),0,1/\1,\2,50,50/; s/^11,1/11,0/' plain.csv >changed.csv
  for file in plain.csv changed.csv; do
    trains $file --splits ids/splits_2.csv --patience 1 --tune
  done
  grep -q 'tune chose the recipe [a-z]*: pooling by' err
  cmp plain.csv.model changed.csv.model
}

test_splits_that_leak_or_do_not_fit() {
  two_splits
  printf '%s\n' train,test 1,3 2,1 >leak.csv
  expect 3 err 'leak.csv:3: bag "1" is marked both train and test' cv plain.csv --splits leak.csv
  printf '%s\n' train,test 1,3 2,99 >stranger.csv
  expect 3 err ':3: "99" is no bag' cv plain.csv --splits stranger.csv
  expect 0 err '1 ids of stranger.csv' cv plain.csv --splits stranger.csv --skip-unlabelled "${quick[@]}"
  printf '%s\n' train,test 1,2 3,4 >one-class.csv
  expect 3 err 'class "0" has no bag marked train' cv plain.csv --splits one-class.csv
  expect 3 err 'no row names columns as train' cv plain.csv --splits plain.csv
  expect 3 err 'group "1" is in split .* "val" here' cv plain.csv --splits ids --group-column label --label-column label
  sed 's/,val,/,tset,/' columns.csv >typo.csv
  expect 3 err ':14: .*"tset", but a split has' cv typo.csv --split-column 5 --ignore-column 6
  sed -i 's/^7,False,True,False/7,True,False,False/' booleans/splits_2_bool.csv
  cp booleans/splits_2_bool.csv ids
  expect 3 err 'disagrees with the other file' cv plain.csv --splits ids
}

test_survival() {
  (echo bag,days,dead,x,y && rows | awk -F, -v OFS=, '{ n = substr($1, 2); print $1, 100 - 50 * $2 + n ".5", n % 3 ? "Dead" : "alive", $3, $4 }') >times.csv
  local columns=(--time-column days --event-column dead)
  expect 0 out '"c_index":0\.[6-9].*"c_index_ci_low":' cv times.csv "${columns[@]}" --folds 2 --json --report page
  grep -q Kaplan-Meier page
  trains times.csv "${columns[@]}"
  expect 0 out '^c_index' evaluate times.csv --model times.csv.model --predictions scored.csv --allow-training-bags
  [ "$(head -n 1 scored.csv)" = bag,time,event,risk,novelty ]
  cut -d, -f1,4- times.csv >unlabelled.csv
  expect 0 out '^\[\{"bag":"b1","risk":' predict unlabelled.csv --model times.csv.model --json
  expect 2 err 'requires --event-column' cv times.csv --time-column days
  expect 3 err 'the event is "2"' cv <(sed s/Dead/2/ times.csv) "${columns[@]}"
  expect 3 err 'every time is censored' cv <(sed s/Dead/0/ times.csv) "${columns[@]}"
  expect 3 err 'the time "-51.5" is not' cv <(sed s/,51/,-51/ times.csv) "${columns[@]}"
  expect 0 out '^events +8$' inspect <(sed s/dead/censorship/ times.csv) --time-column 2 --event-column 3
}

test_several_labels() {
  (echo bag,sick,x,y,size,=kind && rows | awk -F, '{ n = substr($1, 2); print $0 "," n ".25," substr("abc", n % 3 + 1, 1) }') >labels.csv
  local columns=(--label-column sick --label-column size --label-column '=kind')
  expect 0 out '"rmse":.*"tasks":\{"sick":\{"accuracy":.*"size":\{"rmse":' \
    cv labels.csv "${columns[@]}" --folds 2 --json --report page --instances scores.csv
  grep -q '^bag,repeat,fold,row,line,class_sick,score_sick,score_size,class_=kind,score_=kind,attention$' scores.csv
  [ "$(wc -l <scores.csv)" = 25 ]
  trains labels.csv "${columns[@]}" --ensemble 3
  expect 0 out '^  size$' evaluate labels.csv --model labels.csv.model --allow-training-bags
  expect 3 err 'learnt from 3 columns of labels, but 2' evaluate <(cut -d, -f1-5 labels.csv) --model labels.csv.model
  expect 0 out '^\[\{"bag":"b1","tasks":\{"sick":\{"prediction":"[01]","probabilities":\{[^}]*\}\},"size":\{"prediction":[0-9.]*\},"=kind":' \
    predict <(cut -d, -f1,3,4 labels.csv) --model labels.csv.model --json
  expect 3 err 'given for two labels' cv labels.csv --label-column sick --label-column 2
  tail -n +2 labels.csv >bare.csv
  trains bare.csv --bag-column 1 --label-column 2 --label-column 5 --label-column 6
  expect 0 out '^  6$' evaluate bare.csv --model bare.csv.model --allow-training-bags
}

test_a_patients_slides_become_one_bag() {
  slides
  printf '%s\n' slide,label,patient s2,0,p s1,1,p s3,1,q s4,0,r s6,0,r s5,1,t >patients.csv
  expect 0 err '1 bags have rows of both labels' \
    train patients.csv --bags bags --merge-by patient --model merged "${quick[@]}" --sample-rows 3
  mkdir joined
  npy joined/p.npy 4 '\01\01\02\01\02\01\02\00'
  npy joined/r.npy 4 '\04\01\02\00\06\01\02\00'
  cp bags/s3.npy joined/q.npy
  cp bags/s5.npy joined/t.npy
  expect 0 out '^bags +4$' train <(printf '%s\n' p,1 q,1 r,0 t,1) --bags joined --model whole "${quick[@]}" --sample-rows 3
  "$mil" predict joined --model whole 2>err | cut -c 1-8 >wanted
  expect 0 scores.csv '^p,s2,2,1,' predict patients.csv --bags bags --merge-by patient --model merged --instances scores.csv
  cut -c 1-8 out | cmp - wanted
  printf '%s\n' train,test s1,s2 >apart.csv
  expect 3 err 'bag "p" is marked both' cv patients.csv --bags bags --merge-by patient --splits apart.csv
  (echo bag,label,x,y,who && rows | awk -F, '{ print $0 "," substr($1, 2) % 4 }') >table.csv
  expect 0 out '"bags":4,"instances":24,"features":2' inspect table.csv --merge-by who --json
}

test_unlabelled_bags_can_be_skipped() {
  slides
  (cat labels.csv && printf '%s\n' gone, s7,NA) >gaps.csv
  expect 3 err ':8: the label is missing.*--skip-unlabelled' cv gaps.csv --bags bags
  trains gaps.csv --bags bags --skip-unlabelled
  grep -q '2 bags, such as "gone", lack a label' err
  cmp gaps.csv.model labels.csv.model
}

test_memory_changes_no_result() {
  slides
  for size in 0 0.04k 1GB; do
    expect 0 out '^bags' train labels.csv --bags bags --model kept --epochs 2 --hidden 4 --memory $size
    cmp kept labels.csv.model
  done
  expect 2 err 'such as 500M' cv labels.csv --bags bags --memory 8
  expect 0 out '^bags' train labels.csv --bags bags --model mixed --epochs 2 --hidden 4 --precision bf16
  if cmp -s mixed kept; then false; fi
  expect 3 err 'heatmaps' predict bags --model kept --heatmaps maps
  expect 2 err 'needs all of a bag' cv labels.csv --bags bags --pool sum --sample-rows 5
}
