# shellcheck shell=bash disable=SC2154
# ARFF as Weka reads it, for command_line_test.sh.

# arff CLASSES LINES...: bags of rows with x, y and z, where z is nominal.
arff() {
  printf '%s\n' '@relation r' '@attribute id {a,b}' '@attribute bag relational' \
    '@attribute x numeric' '@attribute y real' '@attribute z {7,8}' '@end bag' \
    "@attribute class $1" '@data' "${@:2}"
}

# reads_as_plain LINE FLAGS...: the line says what the first of plain.arff does.
reads_as_plain() {
  arff '{0,1}' 'a,"1,2,8\n0,4,7",0' 'b,"5,6,7",1' >plain.arff
  arff '{0,1}' "$1" 'b,"5,6,7",1' >other.arff
  trains plain.arff
  trains other.arff "${@:2}"
  cmp plain.arff.model other.arff.model
}

test_arff_white_space_separates() {
  reads_as_plain 'a,"1,2,8\n0,4,7",0 {2}'
  reads_as_plain $'a\t"1 2\\t8\\r\\n\\n0 , 4,,7 % note" 0,,{ 2 } % note'
}

test_arff_sparse_rows() {
  reads_as_plain 'a,"{0 1,1 2,2 8}\n{1 4}",0'
  reads_as_plain '{1 "{0 1 1 2 2 8},{1}\n0,4,7"} {2}'
}

test_arff_weights_are_refused() {
  for line in 'a,"1,2,8,{0.5}\n0,4,7",0' 'a,"1,2,8\n0,4,7",0,{5}'; do
    reads_as_plain "$line" --ignore-weights
    grep -q 'have a {weight}, which is not used' err
    expect 3 err 'other than 1.*--ignore-weights' cv other.arff
  done
}

test_arff_escapes() { reads_as_plain "'\\141','\\'1\\',2,8\\0120,4,7','0'"; }

test_arff_values_are_as_declared() {
  arff '{0,1}' 'a,"1,2,7",0' 'b,"1,3,7",2' >a.arff
  expect 3 err ':11: "2" is not among the values that attribute "class" declares' inspect a.arff
  arff '{0.5,1.5}' 'a,"1,2,7",0.5' 'b,"1,3,7",1.5' >a.arff
  expect 0 out '^task +classification' inspect a.arff
  arff '{EU,NA}' 'a,"1,2,7",EU' 'b,"1,3,7",NA' >a.arff
  expect 0 out '^  NA +1$' inspect a.arff
}

test_arff_inner_and_outer_names_may_be_the_same() {
  arff '{0,1}' 'a,"1,2,7",0' 'b,"1,3,7",1' | sed 's/attribute x/attribute id/' >a.arff
  trains a.arff
  expect 0 out '^features +3$' evaluate a.arff --model a.arff.model --allow-training-bags
}

test_arff_bag_without_rows() {
  arff '{0,1}' 'a,"1,2,7",0' 'b,"1,3,7",1' 'c,?,1' | sed 's/{a,b}/string/' >a.arff
  trains a.arff
  expect 0 out '^c,,,,$' predict a.arff --model a.arff.model
}

test_arff_other_labels_are_not_features() {
  arff $'{0,1}\n@attribute wren {0,1}\n@attribute jay {0,1}' 'a,"1,2,7",0,1,0' 'b,"1,3,7",1,0,1' >a.arff
  expect 0 out '^features +3$' inspect a.arff
  grep -qE '^task +several$' out
  trains a.arff
  expect 0 out '^bag,prediction_class,.*,probability_jay_1,novelty$' predict a.arff --model a.arff.model
  expect 0 err '"class"\) and 1 more may hold other labels' inspect a.arff --label-column jay
  expect 0 out '^features +4$' inspect a.arff --feature-column wren
  trains a.arff --label-column wren
  expect 0 err 'the label is column 6 \("wren"\)' evaluate a.arff --model a.arff.model --allow-training-bags
}

test_arff_nominal_features_are_categories() {
  arff '{0,1}' 'a,"1,2,NA\n1,2,7",0' 'b,"1,3,EU",1' | sed 's/{7,8}/{EU,NA,7}/' >a.arff
  expect 0 out '^features +5$' inspect a.arff
}
