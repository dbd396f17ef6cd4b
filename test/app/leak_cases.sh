# shellcheck shell=bash disable=SC2154
# Columns and bags that would make a score mislead, for command_line_test.sh.

# donors HEADER EXPRESSION [LABEL]: 40 donors with 3 bags of 2 rows each. The features tell the donor
# but not the label, which is by default the donor's and random. EXPRESSION gives the last columns,
# in awk, of the donor d, the bag b, the row r, the label y and the random u() and own[d].
donors() {
  awk -v OFS=, 'function u() { return (seed = seed * 16807 % 2147483647) / 2147483647 }
    BEGIN {
      seed = 12345
      print "bag,label,x1,x2,x3,x4,x5,x6,'"$1"'"
      for (d = 1; d <= 40; ++d) {
        own[d] = u()
        coin = int(2 * u())
        for (f = 0; f < 6; ++f) centre[f] = 30 * u()
        for (b = 3 * d - 2; b <= 3 * d; ++b) {
          y = '"${3:-coin}"'
          for (r = 2 * b - 1; r <= 2 * b; ++r) {
            line = "s" b "," y
            for (f = 0; f < 6; ++f) line = line "," centre[f] + u()
            printf("%s", line)
            print("", '"$2"')
          }
        }
      }
    }'
}

# shows PATTERN FILE FLAGS...: inspect's JSON has the pattern, and no refusal.
shows() {
  expect 0 out "$1" inspect "${@:2}" --json
  lacks 'cannot be trained on' out
}

test_a_subject_is_on_one_side() {
  donors individual '"D" d' >data.csv
  local cv=(cv data.csv --folds 5 --bootstrap 0 --hidden 32 --epochs 30 --learning-rate 0.01)
  expect 0 out '^auc +0\.[2-6]' "${cv[@]}" --predictions folds.csv
  grep -q '^features  *6$' out
  awk -F, 'NR > 1 { d = int((substr($1, 2) + 2) / 3); if (d in fold && fold[d] != $3) exit 1; fold[d] = $3 }' folds.csv
  expect 0 out '^auc +(1|0\.[89])' "${cv[@]}" --no-groups
}

test_a_subject_is_known_by_its_name_or_its_structure() {
  while IFS='|' read -r name value label; do
    donors "$name" "$value" "$label" >data.csv
    shows "\"features\":6,.*\"group\":\"column 9 .*\"groups\":40" data.csv
  done <<'END'
Patient ID|d|b % 2
case_id|"c" d|b % 2
subjID|sprintf("2024010%05d", d)|b % 2
who|"D" d
who|d == 1 ? 7 : "D" d
who|sprintf("%c%c", 97 + d % 7, 97 + d % 11)
who|"D" d|b % 17 ? coin : 1 - coin
nr|d
nr|d|d > 20
nr|17 + 9 * d|d > 20
nr|sprintf("%d", 1e6 * own[d])
nr|d|own[d]
END
  donors who '"D" d' | sed 1d >bare.csv
  shows '"groups":40' bare.csv --bag-column 1 --label-column 2
  trains bare.csv --bag-column 1 --label-column 2
  expect 0 out '^s120,' predict bare.csv --model bare.csv.model
  donors z 'u()' | awk -F, -v OFS=, 'NR > 1 { b = substr($1, 2); $1 = "m" int((b + 2) / 3) "_" b } 1' >prefixes.csv
  shows '"groups":40' prefixes.csv
  donors z 'u()' 'b % 2' | awk -F, -v OFS=, 'NR > 1 { b = substr($1, 2); $1 = "TCGA-A1-" 1000 + int((b + 2) / 3) "-0" b } 1' >tcga.csv
  shows '"groups":40' tcga.csv
}

test_categories_and_strong_features_stay() {
  while IFS='|' read -r features value label; do
    donors z "$value" "$label" >data.csv
    shows "\"features\":$features," data.csv
    lacks '"groups?":' out
  done <<'END'
8|own[d] < 0.5 ? "F" : "M"
11|"site" d % 5
26|"site" d % 20|b % 2
10|"site" d % 4|d % 2
7|int(20 + 40 * own[d])|own[d] >= 0.5
7|d % 10|d % 10 > 4
7|5 * y + u()
7|3 * y + own[d]
7|y + own[(d * 7) % d + 1] / 4 + b / 999|own[d]
END
  donors z '3 * y + own[d]' >data.csv
  shows 'tell the label without a mistake' data.csv
}

test_a_subject_in_a_table_of_labels() {
  mkdir bags
  for bag in $(seq 120); do npy "bags/s$bag.npy" 2 "\\0$(printf %o "$bag")\\01\\02\\03"; done
  donors who,sex '"D" d, d % 2 ? "F" : "M"' | cut -d, -f1,2,9,10 | uniq >labels.csv
  shows '"group":"column 3 .*"groups":40' labels.csv --bags bags
  shows '"groups":40' labels.csv --bags bags --ignore-column who
  shows '"bags":120' labels.csv --bags bags --no-groups
  lacks '"groups":' out
  expect 3 err 'which column is the label' cv <(cut -d, -f1,3 labels.csv | sed 1s/who/case_id/) --bags bags
  printf '%s\n' train,test s1,s3 s2,s4 >apart.csv
  expect 3 err 'group "D1" is in split .*--no-groups' cv labels.csv --bags bags --splits apart.csv
}

test_a_subject_in_two_parts_is_refused() {
  donors patient,part '"p" d, b % 3 ? "train" : "test"' >data.csv
  expect 3 err 'group "p1" is in split .*--no-groups' cv data.csv --split-column part
  donors patient,part '"p" d, b % 3' >data.csv
  expect 3 err 'group "p1" is in fold .*--no-groups' cv data.csv --fold-column part
  expect 0 out '^folds +3$' cv data.csv --fold-column part --no-groups --epochs 1
}

test_splits_may_list_subjects() {
  donors patient d | sed 's/^s//' >data.csv
  (echo train,test && paste -d, <(seq 30) <(seq 31 40)) >numbers.csv
  shows '"numbers":\{"train":90,"val":0,"test":30\}' data.csv --splits numbers.csv --group-column patient
  donors patient '"p" d' >data.csv
  printf '%s\n' train,test p1,p3 p2, >names.csv
  shows '"names":\{"train":6,"val":0,"test":3\}' data.csv --splits names.csv
}

test_copies_and_spellings_are_one_group() {
  donors serial r >data.csv
  grep -E '^s[1-5],' data.csv | tac | awk -F, -v OFS=, '{ $1 = "copy" $1; $9 = 240 + NR } 1' >copies
  cat copies >>data.csv
  shows '"bags":125,.*"groups":120' data.csv
  shows '"bags":125' data.csv --no-groups
  lacks '"groups":' out
  donors who '(b % 2 ? "p" : "P") d' 'b % 2' >data.csv
  shows '"groups":40' data.csv --group-column who
  shows '"groups":80' data.csv --group-column who --keep-spellings
  donors part 'd % 2 (d > 20 ? ".0" : "")' >data.csv
  expect 0 out '^folds +2$' cv data.csv --fold-column part --epochs 1
  # Bags of a few bits are alike by chance.
  donors z 'int(2 * u())' | cut -d, -f1,2,9 >bits.csv
  shows '"bags":120' bits.csv
  lacks '"groups":' out
}

test_a_split_is_found() {
  while IFS='|' read -r name value; do
    donors "$name" "$value" >data.csv
    shows '"features":6,.*"train":90,"val":0,"test":30' data.csv
  done <<'END'
is_test|d > 30
is_train|d > 30 ? "False" : "True"
arm|d > 30 ? "Test" : "Train"
split|d > 30 ? "test" : "train"
END
  trains data.csv
  grep -qE '^bags +90$' out
  expect 0 out '^bags +30$' evaluate data.csv --model data.csv.model
  expect 0 out '^s1,' predict data.csv --model data.csv.model
  expect 3 err 'its own split.*--no-splits' cv data.csv --folds 3
  expect 0 out '"bags":120,"instances":240,"features":6,"folds":3' cv data.csv --folds 3 --no-splits --epochs 1 --json
  donors fold_0,fold_1,fold_2 'd % 3 ? "train" : "test", d % 3 == 1 ? "test" : "train", d % 3 == 2 ? "test" : "train"' >data.csv
  expect 0 out '"features":6,"folds":3' cv data.csv --epochs 1 --json
  expect 3 err '3 splits.*--split-column.*--no-splits' train data.csv --model model
  trains data.csv --split-column fold_1
  donors kfold 'd % 4' >data.csv
  expect 0 out '"features":6,"folds":4' cv data.csv --epochs 1 --json
  trains data.csv
  grep -qE '^bags +120$' out
  donors split 'd % 2' >data.csv
  expect 3 err 'looks like a split.*--fold-column 9.*--no-splits' cv data.csv
  donors split 'r % 2 ? "train" : "test"' >data.csv
  expect 3 err 'differs within a bag' cv data.csv
}

test_outcomes_and_ids_are_no_features() {
  while IFS='|' read -r name value label; do
    donors "$name" "$value" "$label" >data.csv
    shows '"features":6,' data.csv
    shows '"features":[78],' data.csv --feature-column "$name"
  done <<'END'
z|y
z|5 - 3 * y + u() / 100
diagnosis|y ? "sick" : "well"
z|log(y)|b + u()
z|(y * 7) % 3|b % 3
label_is_two|y == 2|b % 3
z|r + 1000
z|b|b > 60
Unnamed: 0|r % 100
survival_months|own[d]
END
  donors row_id '"r" r' >data.csv
  shows '"features":6,' data.csv
  donors event,censorship,survival_months_pfi,z,age 'b % 2, 1 - b % 2, y / (1 + own[d]), b % 3 ? y : y / 3, 40 + own[d]' '1 + 99 * u()' >data.csv
  shows '"features":7,' data.csv --time-column label --event-column event
  shows '"features":10,' data.csv --time-column label --event-column event --all-features
  mkdir bags
  for bag in $(seq 20); do
    npy "bags/s$bag.npy" 2 "\\0$(printf %o "$bag")\\0$((bag % 2))\\077\\0$((bag % 2))"
    echo "s$bag,$((bag % 2))"
  done >labels.csv
  expect 3 err 'feature 2 is a copy of a label.*--all-features' cv labels.csv --bags bags
  trains labels.csv --bags bags --all-features
}

test_the_task_is_not_turned_round() {
  donors event,censorship 'b % 3 > 0, b % 3 == 0' '1 + 99 * u()' | sed 1s/label/months/ >data.csv
  expect 3 err 'says that 1 is a censored time.*--censored-column' cv data.csv --time-column months --event-column censorship
  expect 3 err 'says that 1 is an event.*--event-column' cv data.csv --time-column months --censored-column event
  shows '"events":40' data.csv --time-column months --event-column censorship --event-value 1
  for flag in --event-column=event --censored-column=censorship; do
    trains data.csv --time-column months $flag
    "$mil" evaluate data.csv --model data.csv.model --allow-training-bags --predictions "scored$flag" >out 2>err
  done
  cmp scored--*
  expect 3 err 'look like times.*--time-column 2 --event-column 9' cv data.csv --label-column months
  shows regression data.csv --label-column months --ignore-column event --ignore-column censorship
  shows regression <(sed 1s/months/size/ data.csv) --label-column size
}

test_the_positive_class() {
  while read -r rare common positive; do
    donors z 'u()' "b % 4 ? \"$common\" : \"$rare\"" >data.csv
    shows "\"positive_class\":\"$positive\"" data.csv
  done <<'END'
MUT WT MUT
WT MUT MUT
MSI MSS MSI
fraud legit fraud
apple pear apple
pear apple pear
HPV- HPV+ HPV[+]
0 1 1
END
  donors z 'u()' 'b > 2 ? b % 2 ? "MUT" : "WT" : b > 1 ? "[Not Evaluated]" : "[Not Available]"' >data.csv
  expect 3 err ':2: the label is missing.*--skip-unlabelled' cv data.csv
  shows '"classes":\{"WT":59,"MUT":59\}' data.csv --skip-unlabelled
  shows '"\[Not Available\]":1' data.csv --keep-spellings
}
