# shellcheck shell=bash disable=SC2154
# Splits, names, and bags that are empty or copied, for command_line_test.sh.

# split_table: bags 1 to 6 are for training, 7 and 8 for validation and the rest for testing.
split_table() {
  echo bag,label,x,y,split
  rows | awk '{ print $0 "," (NR <= 12 ? "train" : NR <= 16 ? "val" : "Test") }'
}

test_train_takes_only_the_training_bags() {
  split_table >split.csv
  head -n 13 split.csv >part.csv
  trains split.csv --fold-column split
  trains part.csv --fold-column split
  cmp split.csv.model part.csv.model
}

test_only_the_test_bags_are_scored() {
  split_table >split.csv
  trains split.csv --fold-column split
  expect 0 out '^bags +4$' evaluate split.csv --fold-column split --model split.csv.model
  expect 0 out '^folds +1$' cv split.csv --fold-column split --predictions first.csv
  [ "$(cut -d, -f1 first.csv | xargs)" = 'bag b9 b10 b11 b12' ]
  sed -E 's/^(b7|b10),(.),0,1/\1,\2,50,50/' split.csv >changed.csv
  expect 0 out '^folds +1$' cv changed.csv --fold-column split --predictions second.csv
  cmp <(grep ^b9, first.csv) <(grep ^b9, second.csv)
}

test_flags_that_cannot_be_honoured() {
  split_table | sed 's/train/1/; s/val/2/; s/Test/3/' >folds.csv
  expect 3 err 'only cv can use' train folds.csv --fold-column split --model model
  trains folds.csv --ignore-column split
  expect 3 err 'only cv can use' evaluate folds.csv --fold-column split --model folds.csv.model
  expect 2 err 'answers for every bag' predict folds.csv --fold-column split --model folds.csv.model
  split_table | sed 's/train/1/; s/val/2/' >mixed.csv
  expect 3 err 'mark every bag' cv mixed.csv --fold-column split
  slides
  expect 3 err 'leave out --bag-column' predict bags --model labels.csv.model --bag-column 2
  expect 3 err 'leave out --instance-column' inspect labels.csv --bags bags --instance-column 1
  arff '{0,1}' 'a,"1,2,7",0' >a.arff
  expect 3 err 'leave out --separator' inspect a.arff --separator tab
}

test_other_labels_are_not_features() {
  (echo bag,label,x,y,instance_label,class && rows | sed 's/$/,0,1/') >labels.csv
  expect 0 out '^features +2$' inspect labels.csv --label-column label
  expect 0 out '^features +3$' inspect labels.csv --label-column label --feature-column class
}

test_copies_are_named() {
  (echo bag,label,x,y && rows && printf '%s\n' twin,1,0,1 twin,1,9,3.5) >twins.csv
  expect 0 err 'the same rows.*: "b3" and "twin";' inspect twins.csv
  slides
  npy bags/s5.npy 2 '\02\01\01\01'
  expect 0 err 'the same rows.*: "s1" and "s5";' cv labels.csv --bags bags --folds 2
}

test_only_known_extensions_are_dropped() {
  slides
  sed 's/^s1,/s1.rescan,/' labels.csv >loose.csv
  expect 3 err '"s1.rescan" has no file' inspect loose.csv --bags bags
  sed 's/^s1,/s1.ome.tiff,/; s/^s2,/s2.SVS,/' labels.csv >known.csv
  expect 0 out '^bags +6$' inspect known.csv --bags bags
}

test_names_spelt_in_two_ways() {
  printf '%s\n' bag,label,who,x 1,0,p,1 1.0,0,P,2 2,1,q,3 >names.csv
  expect 0 out 'one group: "1" and "1.0";' inspect names.csv --group-column who
  grep -q '"P" and "p", are read as one' err
  printf '%s\n' bag,label,x é,no,1 É,no.,2 甲,yes,3 乙,ｙｅｓ,4 >names.csv
  expect 0 out 'one group: "é" and "[^"]*";' inspect names.csv
  grep -q '"no." differs only in spelling from "no"' out
}

test_missing_names_are_not_names() {
  for mark in NA nan '?' '#REF!' None; do
    printf '%s\n' bag,label,who,x a,0,p,1 "$mark,1,q,2" >bag.csv
    expect 3 err ':3: the bag is missing' inspect bag.csv --ignore-column who
    printf '%s\n' bag,label,who,x a,0,p,1 "b,1,$mark,2" >who.csv
    expect 3 err ':3: the group is missing' inspect who.csv --group-column who
    expect 3 err ':3: the fold is missing' inspect who.csv --fold-column who
    trains who.csv --instance-column who
    expect 0 out '^b,1,3,,1,' predict who.csv --model who.csv.model --instances -
  done
  printf '%s\n' bag,label,x a,yes,1 'b,<NA>,2' >label.csv
  expect 3 err ':3: the label is missing' inspect label.csv
}

test_a_bag_without_values_is_named() {
  (echo bag,label,x,y && rows) >clean.csv
  trains clean.csv
  printf '%s\n' bag,x,y a,1,2 blank,NaN, blank,?,NA >blank.csv
  expect 0 err 'warning: .*only missing values.*: "blank"$' predict blank.csv --model clean.csv.model
}

test_a_slide_without_rows_stops_nothing() {
  slides
  local model=(--model labels.csv.model)
  "$mil" predict bags "${model[@]}" 2>err | sed 's/^s1,.*/s1,,,,/' >wanted
  npy bags/s1.npy 0 ''
  expect 0 err 'warning: .*no rows.*: "s1"$' predict bags "${model[@]}" --instances patches.csv
  cmp <(cut -c 1-10 out) <(cut -c 1-10 wanted)
  [ "$(wc -l <patches.csv)" = 11 ]
  expect 0 out '^\[\{"bag":"s1","prediction":null,' predict bags "${model[@]}" --json
  expect 0 out '^bags +5$' evaluate labels.csv --bags bags "${model[@]}" --predictions scored.csv --allow-training-bags
  grep -q '^s1,1,,,,$' scored.csv
  expect 0 out '^bags +5$' train labels.csv --bags bags "${model[@]}"
}

test_a_table_of_labels_has_no_instances() {
  slides
  sed '1s/$/,tile_id/; 2,$s/$/,t/' labels.csv >tiles.csv
  expect 0 out '^bag,row,class,' predict tiles.csv --bags bags --model labels.csv.model --instances -
}
