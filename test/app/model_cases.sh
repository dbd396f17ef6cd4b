# shellcheck shell=bash disable=SC2154
# What a model's answers can be trusted for, for command_line_test.sh.

# noise SEED BAGS [SIGNAL [UNIT]]: bags of three rows and eight features. SIGNAL is added to `a` in
# the odd bags, which have the label 1, and `cost` is multiplied by UNIT.
noise() {
  awk -v state="$1" -v bags="$2" -v signal="${3:-0}" -v unit="${4:-1}" '
    function draw() { return (state = state * 48271 % 2147483647) / 2147483647 }
    BEGIN {
      print "bag,label,a,cost,c,d,e,f,g,h"
      for (row = 0; row < 3 * bags; ++row) {
        bag = int(row / 3)
        printf "b%d,%d,%.4f,%.4f", bag, bag % 2, draw() + bag % 2 * signal, (1 + draw()) * unit
        for (f = 0; f < 6; ++f) printf ",%.4f", draw()
        print ""
      }
    }'
}

# spread FILE COLUMN MIDDLE TEST: the column's mean distance from MIDDLE passes TEST.
spread() {
  awk -F, "NR > 1 { sum += sqrt((\$$2 - $3) ^ 2) } END { exit !(sum / (NR - 1) $4) }" "$1"
}

test_noise_gives_no_confident_answers() {
  noise 1 60 >old.csv
  noise 2 60 >new.csv
  expect 0 out '^bags' train old.csv --model model
  expect 0 out '^bag,' predict new.csv --model model
  spread out 4 0.5 '< 0.1'
  expect 0 out '^bags' train old.csv --model model --no-calibration
  expect 0 out '^bag,' predict new.csv --model model
  spread out 4 0.5 '> 0.2'
}

test_survival_stops_before_it_overfits() {
  noise 1 60 | awk -F, -v OFS=, '{ $2 = NR == 1 ? "t,seen" : substr($1, 2) * 37 % 61 + 1 "," $2 } 1' >old.csv
  noise 2 60 | cut -d, -f1,3- >new.csv
  local train=(train old.csv --time-column t --event-column seen --model model)
  expect 0 out '^best_epoch +[1-5]$' "${train[@]}"
  expect 0 out '^bag,risk' predict new.csv --model model
  spread out 2 0 '< 0.26' # The standard error of a risk from 30 events.
  expect 0 out '^bags' "${train[@]}" --no-early-stopping --no-calibration
  lacks best_epoch out
  expect 0 out '^bag,risk' predict new.csv --model model
  spread out 2 0 '> 0.7'
}

test_intervals_at_the_edges() {
  noise 1 12 9 >apart.csv
  expect 0 out '^  auc +0\.757. to 1$' cv apart.csv --folds 3
  grep -qE '^  accuracy +0\.757. to 1$' out
  seq 30 | awk 'BEGIN { print "bag,label,x" } { print "b" $1 "," ($1 > 28) "," $1 * 7 % 30 + 0.5 }' >rare.csv
  expect 0 out '^  balanced_accuracy +0\.5 to 0\.5$' cv rare.csv --folds 2
}

test_other_data_is_refused() {
  noise 1 30 1 >old.csv
  noise 2 30 1 >new.csv
  noise 2 30 1 100 >cents.csv
  noise 2 30 1 0.01 >hundreds.csv
  expect 0 out '^bags' train old.csv --model model --epochs 2
  lacks 'b[12][0-9]"' model
  expect 3 err '"cost" lies far outside.* 30 of the 30 bags.*--allow-shift' predict cents.csv --model model
  [ ! -s out ]
  expect 3 err '"cost" is far smaller' evaluate hundreds.csv --model model
  expect 0 err '^warning: feature "cost"' predict cents.csv --model model --allow-shift
  spread out 5 0 '> 3'
  expect 0 out '^bag,prediction,probability_0,probability_1,novelty$' predict new.csv --model model
  spread out 5 1 '< 0.3'
  lacks warning err
  tail -n 3 cents.csv | sed s/^b/odd/ | cat new.csv - >one.csv
  expect 0 out '"novelty":[0-9.]+,"notices":\[\{"kind":"novel_bags","message":"1 of the 31 bags, such as ."odd29' \
    predict one.csv --model model --json
}

test_training_bags_are_not_scored() {
  noise 1 30 1 >old.csv
  noise 2 30 1 >new.csv
  expect 0 out '^bags' train old.csv --model model --epochs 2
  expect 3 err '30 of the 30 bags.*same rows as a training bag.*--allow-training-bags' evaluate old.csv --model model
  expect 0 out '"kind":"training_bags"' evaluate old.csv --model model --allow-training-bags --json
  expect 0 out '"notices":\[\]' evaluate new.csv --model model --json
  expect 0 out '^b29,' predict old.csv --model model
  tail -n 3 old.csv | tac | sed s/^b/renamed/ >>new.csv
  expect 3 err '1 of the 31 bags, such as "renamed29"' evaluate new.csv --model model
}

test_notices_reach_json_and_the_report() {
  noise 1 12 | awk -F, -v OFS=, '{ print $0, NR == 1 ? "stain" : NR % 2 ? "red" : "blue" }' >stained.csv
  expect 0 out '"notices":\[\{"kind":"[a-z_]+","message":"[^}]*2 categories[^}]*--ignore-column' \
    cv stained.csv --folds 2 --epochs 1 --json --report report.html
  grep -q '2 categories.*--ignore-column' err
  grep -q "<p class='notice'>.*2 categories.*--ignore-column" report.html
  expect 0 out '"notices":.*"kind":"resume".*2 categories' train stained.csv --epochs 1 --json --model model --resume
}

test_scores_outlast_a_failed_output() {
  noise 1 300 1 >old.csv
  noise 2 300 1 >new.csv
  local small=(--epochs 1 --hidden 4)
  expect 1 out '^auc' cv old.csv --folds 2 "${small[@]}" --predictions /dev/full --instances /dev/full --report report.html
  [ "$(grep -c 'No space left' err)" = 2 ]
  grep -q 'Top instances' report.html
  expect 0 out '^bags' train old.csv "${small[@]}" --model model
  expect 1 out '^auc' evaluate new.csv --model model --instances /dev/full --predictions bags.csv
  grep -q '^b299,' bags.csv
  expect 1 out '^b299,' predict new.csv --model model --instances /dev/full
}

test_an_instance_scores_the_same_in_any_bag() {
  noise 1 12 2 >old.csv
  expect 0 out '^bags' train old.csv --model model
  local tumour=2.5,1.5,.5,.5,.5,.5,.5,.5 normal=.5,1.5,.5,.5,.5,.5,.5,.5
  printf '%s\n' bag,a,cost,c,d,e,f,g,h whole,$tumour whole,$tumour focal,$tumour focal,$normal >new.csv
  expect 0 out '^whole,1,' predict new.csv --model model --instances rows.csv
  awk -F, 'NR > 1 { s[NR] = $5 } END { exit !((s[2] - s[4]) ^ 2 < 1e-8 && s[4] > 0 && s[5] < 0) }' rows.csv
}
