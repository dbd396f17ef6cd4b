# shellcheck shell=bash disable=SC2154
# Tables as people export them, for command_line_test.sh.

# reads_as_clean FILE FLAGS...: FILE gives the model that clean.csv does, but for its columns.
reads_as_clean() {
  [ -e clean.csv ] || (echo bag,label,x,y && rows) >clean.csv
  trains clean.csv
  "$mil" predict clean.csv --model clean.csv.model >wanted 2>err
  trains "$@"
  cp err notices
  "$mil" predict "$@" --model "$1.model" 2>err | cmp - wanted
}

test_row_numbers_of_pandas_and_r() {
  (echo ,bag,label,x,y && rows | nl -v0 -w1 -s,) >pandas.csv
  (echo '"bag" "label" "x" "y"' && rows | nl -w1 -s, | sed -E 's/([^,]+),([^,]+)/"\1" "\2"/; s/,/ /g') >r.txt
  for file in pandas.csv r.txt; do
    reads_as_clean $file
    grep -q 'column 1 has no name' notices
  done
  slides
  (echo ,wsi,status && tail -n +2 labels.csv | nl -v0 -w1 -s,) >indexed.csv
  expect 0 out '^bags +6$' inspect indexed.csv --bags bags
}

test_remarks() {
  (echo bag,label,x,Notes,y, && rows | awk -F, -v OFS=, '{ print $1, $2, $3, "seen", $4, NR }') >notes.csv
  reads_as_clean notes.csv
  [ "$(grep -c 'is not used' notices)" = 2 ]
}

test_aligned_columns() {
  (echo bag,label,x,y && rows) | awk -F, '{ printf "%5s %7s %4s  %6s\n", $1, $2, $3, $4 }' >aligned.txt
  reads_as_clean aligned.txt
}

test_booleans() {
  (echo bag,label,x,y && rows | sed 's/,9,/,1,/') >clean.csv
  sed -E '2,$s/^([^,]+,.),1,/\1,True,/; 2,$s/^([^,]+,.),0,/\1,FALSE,/' clean.csv >booleans.csv
  reads_as_clean booleans.csv
  printf '%s\n' bag,label,x a,False,1 a,True,2 b,False,3 c,True,4 c,False,5 >instances.csv
  expect 0 out '"classes":\{"False":1,"True":2\}' inspect instances.csv --json
}

test_gzip_and_stdin() {
  (echo bag,label,x,y && rows) | gzip >data.csv.gz
  reads_as_clean data.csv.gz
  "$mil" predict - --model clean.csv.model <clean.csv 2>err | cmp - wanted
  head -c -9 data.csv.gz >cut.csv.gz
  expect 3 err 'gzip file is truncated' inspect cut.csv.gz
}

test_encodings() {
  (echo bag,label,x,y && rows | sed 's/^b/é€/') >clean.csv
  for encoding in utf-16 windows-1252; do
    iconv -f utf-8 -t $encoding clean.csv >$encoding.csv
    expect 3 err "--encoding $encoding" inspect $encoding.csv
    reads_as_clean $encoding.csv --encoding $encoding
  done
  expect 3 err ':2: this is not ascii text' inspect clean.csv --encoding ascii
  expect 2 err 'iconv --list' inspect clean.csv --encoding excel
}

test_accents_may_be_characters_of_their_own() {
  (echo bag,label,x,y && rows | sed 's/^b/é/; s/,1,/,métastase,/') >clean.csv
  sed $'3s/é/e\xcc\x81/g' clean.csv >apart.csv
  reads_as_clean apart.csv
}

test_other_files_are_named() {
  while read -r kind bytes; do
    printf '%b' "$bytes" >file
    expect 3 err "this is [^;]*$kind.*; " inspect file
  done <<'END'
HDF5 \x89HDF\r\n\x1a\n\0\0
Parquet PAR1\x15\x04\x15\0PAR1
MATLAB MATLAB 5.0 MAT-file\0\x01IM
xlsx PK\x03\x04\x14\0
NumPy \x93NUMPY\x01\0
JSON [{"bag": "a", "x": [1, 2]}]\n
JSON {"bag":"a"}\n{"bag":"b"}\n
END
  printf '%s\n' PAR1,bag,label 1,a,0 2,b,1 >file
  expect 0 out '^features +1$' inspect file
}

test_a_row_has_a_limit() {
  head -c 3000000 /dev/zero | tr '\0' , | sed 's/,,/1,/g' >wide.csv
  expect 3 err ':1: a row can have at most 2\^20 fields' inspect wide.csv
}

test_the_rows_choose_the_columns_and_not_the_model() {
  rows | awk -F, -v OFS=, '{ print $1, $3, $4, $2 }' >last.csv
  rows | awk -F, -v OFS=, '{ print $2, $1, $3, $4 }' | sed s/b// >first.csv
  trains last.csv --bag-column 1 --label-column 4
  "$mil" predict last.csv --model last.csv.model 2>err | sed 1d | sed s/b// >wanted
  "$mil" predict first.csv --model last.csv.model 2>err | sed 1d | cmp - wanted
  cut -d, -f2- first.csv >unlabelled.csv
  "$mil" predict unlabelled.csv --model last.csv.model 2>err | sed 1d | cmp - wanted
  cut -d, -f1-3 first.csv >short.csv
  expect 3 err 'not clear whether the bag is column 1.* or column 2' \
    predict short.csv --model last.csv.model
}

test_a_models_column_name_does_not_overrule_the_files() {
  (echo id,label,x,y && rows) >old.csv
  trains old.csv --bag-column id
  (echo id,bag,label,x,y && rows | nl -w1 -s,) >new.csv
  expect 3 err 'could both be the bag' predict new.csv --model old.csv.model
}

test_a_category_is_known_in_another_spelling() {
  (echo bag,label,x,y,organ,dose && rows | awk -F, '{ print $0 "," (NR % 3 ? "Lung" : "Liver") "," NR % 2 ".0" }') >data.csv
  trains data.csv --category-column dose
  "$mil" predict data.csv --model data.csv.model >wanted 2>err
  sed 's/Lung/lung/; s/\.0$//' data.csv | "$mil" predict - --model data.csv.model 2>err | cmp - wanted
  expect 0 out '^features +5$' inspect <(sed 2s/Lung/lung/ data.csv)
  expect 0 err 'has not seen, such as "Skin"' predict <(sed s/Liver/Skin/ data.csv) --model data.csv.model
  sed s/Lung/Skin/ data.csv >other.csv
  expect 3 err '"organ".*in 16 of 24 rows.*--allow-unseen' predict other.csv --model data.csv.model
  expect 0 out '^b12,' predict other.csv --model data.csv.model --allow-unseen
  expect 0 out '^b1,' predict <(head -n 3 other.csv) --model data.csv.model
}

test_categories_need_not_start_with_a_letter() {
  for words in '**FUEL** **TOLL** FOOD' '35-44 45-54 55-64' '<18 18-64 65+' '1st 2nd 3rd' 'train bus car'; do
    (echo bag,label,x,y,z && rows | awk -v words="$words" '{ split(words, word, " "); print $0 "," word[NR % 3 + 1] }') >data.csv
    expect 0 out '^features +5$' inspect data.csv
  done
}

test_all_unusable_columns_are_named_at_once() {
  (echo bag,label,x,y,mass,day,name,mixed && rows | awk '{ print $0 "," NR " mg,2024-01-" NR ",n" NR "," (NR < 9 ? NR : "high") }') >data.csv
  expect 3 err '4 columns cannot be features: .*"mass".*"day".*"name".*on line 10, .*"mixed"' cv data.csv
  # shellcheck disable=SC2046  # The flags are several words.
  trains data.csv $(grep -o -- '--ignore-column [0-9]' err)
}
