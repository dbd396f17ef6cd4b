# shellcheck shell=bash disable=SC2154
# sheaf-mil under mpirun, for app/command_line_test.sh.

launch=$(dirname "${BASH_SOURCE[0]}")/launch.sh
quick=(--epochs 3 --hidden '6,4' --device "$([ "${SHEAF_REQUIRE_CUDA:-0}" = 1 ] && echo cuda || echo cpu)")
undropped=(--dropout 0 --input-dropout 0)

# on RANKS CODE STREAM PATTERN ARGUMENTS...: as `expect`, on so many ranks.
on() {
  local program=$mil
  mil=$launch expect "${@:2:3}" "$1" "$program" "${@:5}"
}

# apart CODE PATTERN SCRIPT: three ranks run SCRIPT, with the program as $0 and their number as $rank.
apart() {
  local program=$mil
  mil=$launch expect "$1" err "$2" 3 bash -c "rank=\$OMPI_COMM_WORLD_RANK; $3" "$program"
}

# close A B: the files differ only in numbers, by rounding, and in the notice that ranks are idle.
close() {
  [ "$(wc -l <"$1")" = "$(wc -l <"$2")" ]
  paste -d '\n' "$1" "$2" | sed -E 's/,?\{"kind":"idle_ranks"[^}]*\}//; s/\[,/[/' | awk -F '[,:}]' 'NR % 2 { split($0, a); next }
    { for (i = 1; i <= NF; ++i) if (a[i] != $i && !($i ~ /^-?[0-9]/ && (a[i] - $i) ^ 2 < 1e-8)) { print a[i], $i; exit 1 } }'
}

table() { echo bag,label,x,y && rows; }

# cohort: 14 slides of 1 to 40 rows with coordinates, and one of none, in `bags`; and labels.csv.
cohort() {
  mkdir bags
  python3 - <<'END'
import json, random, struct
random.seed(1)
with open("labels.csv", "w") as labels:
    print("slide,label,months,seen,patient", file=labels)
    for slide in range(15):
        rows = random.randint(1, 40) if slide != 7 else 0
        values = [random.gauss(slide % 2, 1) for _ in range(3 * rows)]
        values += [place for row in range(rows) for place in divmod(row, 6)]
        header = json.dumps({
            "features": {"dtype": "F32", "shape": [rows, 3], "data_offsets": [0, 12 * rows]},
            "coords": {"dtype": "F32", "shape": [rows, 2], "data_offsets": [12 * rows, 20 * rows]},
        }).encode()
        with open(f"bags/s{slide}.safetensors", "wb") as file:
            file.write(struct.pack(f"<Q{len(header)}s{5 * rows}f", len(header), header, *values))
        print(f"s{slide},{slide % 2},{slide + 0.5},{int(slide % 3 > 0)},p{slide // 4 * 2 + slide % 2}", file=labels)
END
  slides=(labels.csv --bags bags --bag-column slide)
}

test_cv_gives_exactly_what_one_process_gives() {
  cohort
  table >table.csv
  for flags in "table.csv --folds 3 --repeats 2 --tune=true --patience 1" "table.csv --folds 2" \
    "${slides[*]} --time-column months --event-column seen --folds 4 --sample-rows 9 --heatmaps now/maps"; do
    for ranks in 1 2 3; do
      mkdir now
      # shellcheck disable=SC2206  # The flags are several words.
      local cv=(cv $flags "${quick[@]}" --predictions now/bags.csv --instances now/rows.csv --report now/report.html)
      if [ $ranks = 1 ]; then expect 0 out '^folds' "${cv[@]}"; else on $ranks 0 out '^folds' "${cv[@]}"; fi
      cp out now
      grep -v '% *, .* left$' err >now/notes
      mv now $ranks
      diff -r 1 $ranks
    done
    rm -r 1 2 3
  done
}

test_training_follows_one_process() {
  cohort
  table >table.csv
  for flags in "table.csv --batch-bags 2" "${slides[*]} --label-column label --balance --batch-rows 70 --memory 0" \
    "${slides[*]} --label-column label --label-column months --patience 2 --tune --pool attention" \
    "${slides[*]} --label-column label --merge-by patient" \
    "${slides[*]} --time-column months --event-column seen --pool max --batch-bags 3"; do
    # shellcheck disable=SC2206  # The flags are several words.
    local train=(train $flags "${quick[@]}" "${undropped[@]}" --json --model model) data=bags
    [[ $flags != table* ]] || data=table.csv
    expect 0 out training_loss "${train[@]}"
    "$mil" predict $data --model model 2>err | cat out - >wanted
    for ranks in 2 3; do
      on $ranks 0 out training_loss "${train[@]}"
      "$mil" predict $data --model model 2>err | cat out - >found
      close wanted found
    done
  done
}

test_the_default_recipe_learns_on_ranks() {
  cohort
  on 3 0 out '^training_loss +0\.[23]' train "${slides[@]}" --label-column label "${quick[@]:4}" --model model
  expect 0 out '^accuracy +1$' evaluate "${slides[@]}" --label-column label --model model --allow-training-bags
}

test_a_rank_reads_only_its_own_slides() {
  cohort
  if ! strace -o log true; then
    echo "Skipped: which files a rank opens is seen with strace"
    return
  fi
  for command in "train ${slides[*]} --label-column label ${quick[*]} --patience 1 --tune" "predict bags --instances rows.csv"; do
    apart 0 ' 15 bags' "exec strace -f -e trace=openat -o opened\$rank \"\$0\" $command --memory 0 --model model"
    for rank in 0 1 2; do
      grep -o 'bags/s[0-9]*.safetensors' opened$rank | sort -u >own$rank
      xargs cat <own$rank | wc -c
    done >bytes
    [ "$(cat own? | wc -l) $(sort -u own? | wc -l)" = "15 15" ]
    sort -n bytes | xargs | awk '{ exit !($3 < 1.1 * $1) }'
    lacks 'O_WRONLY.*= [0-9]' <(grep "\"$PWD" opened1 opened2)
  done
}

test_predict_and_evaluate_deal_out_the_bags() {
  cohort
  table >table.csv
  head -n 3 table.csv >one.csv
  expect 0 out '^bags' train "${slides[@]}" --label-column label "${quick[@]}" --model bags.model
  trains table.csv
  for flags in "predict bags --model bags.model --heatmaps now/maps" "predict one.csv --model table.csv.model" \
    "evaluate table.csv --model table.csv.model --json --allow-training-bags"; do
    for ranks in 1 2 3; do
      mkdir now
      # shellcheck disable=SC2086  # The flags are several words.
      on $ranks 0 out bag $flags --instances now/rows.csv "${quick[@]:4}"
      cp out now
      mv now $ranks
      close 1/out $ranks/out
      close 1/rows.csv $ranks/rows.csv
      diff <(cd 1 && find .) <(cd $ranks && find .)
    done
    rm -r 1 2 3
  done
}

test_what_is_long_or_wide_is_shared_in_rounds() {
  mkdir long wide
  seq 8 | awk '{ print $1 "," $1 % 2 }' >labels.csv
  python3 - <<'END'
import random
random.seed(1)
for folder, shape in ("long", (50_000, 2)), ("wide", (1, 150_000)):
    for bag in range(1, 9):
        header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}, }}".ljust(117)
        with open(f"{folder}/{bag}.npy", "wb") as file:
            file.write(b"\x93NUMPY\1\0\x76\0" + f"{header}\n".encode() + random.randbytes(shape[0] * shape[1]))
END
  for folder in wide long; do
    for ranks in 1 2; do
      on $ranks 0 out loss train labels.csv --bags $folder "${quick[@]}" "${undropped[@]}" --learning-rate 1e-7 --no-calibration --json --model model
      mv out $ranks
    done
    close 1 2
  done
  for ranks in 1 2; do on $ranks 0 out '^8,' predict long --model model --instances $ranks.csv; done
  cmp 1.csv 2.csv
}

test_only_the_first_rank_speaks() {
  table >table.csv
  on 3 0 out '^bags' inspect table.csv
  "$mil" inspect table.csv 2>err | cmp - out
  on 3 0 err 'fewer bags than the 3 ranks.*raise --batch-bags$' train table.csv --model model --batch-bags 2 "${quick[@]}"
  [ -z "$(sort out err | uniq -d)" ]
  on 3 2 err 'is required' train table.csv
  [ "$(grep -c 'is required' err)" = 1 ]
  on 3 3 err '^sheaf-mil: absent.csv' cv absent.csv
  [ "$(grep -c absent.csv err)" = 1 ]
  on 2 3 err 'a file and not a pipe' cv - <table.csv
}

# shellcheck disable=SC2016  # Each rank's shell expands these.
test_ranks_that_disagree_are_named() {
  cohort
  mkdir 0 1 2
  for rank in 0 1 2; do
    table >$rank/table.csv
    cp -r bags labels.csv $rank
    "$mil" train $rank/table.csv --model $rank/model --epochs 1 --seed $((rank / 2)) >out 2>err
  done
  apart 2 'the flags: .*ranks 0-1 have .*"--seed" "0"; rank 2 has .*"--seed" "1"' 'exec "$0" cv 0/table.csv --seed $((rank / 2))'
  apart 3 'model: the ranks disagree: ranks 0-1 have .*; rank 2 has' 'cd $rank; exec "$0" predict table.csv --model model'
  sed -i 2s/9/8/ 1/table.csv
  apart 3 'table.csv: the ranks disagree: ranks 0, 2 have 12 bags .*; rank 1 has 12' 'cd $rank; exec "$0" cv table.csv'
  cp bags/s1.safetensors 1/bags/extra.safetensors
  apart 3 "the bags' files: .*; rank 1 has 16 bags" 'cd $rank; exec "$0" predict bags --model ../0/model'
  touch 0/new.checkpoint
  apart 3 'new.checkpoint: .*ranks 1-2 have no such file' 'cd $rank; exec "$0" train table.csv --model new --resume'
}

test_a_rank_with_another_copy_of_a_file_is_named() {
  cohort
  mkdir 0 1 2
  for rank in 0 1 2; do cp -r bags labels.csv $rank; done
  local rest="${slides[*]} --label-column label ${quick[*]}"
  apart 0 ' 15 bags' "cd \$rank; exec \"\$0\" train $rest --model model"
  # In train, at most one of these ranks owns the file.
  for odd in 1 2; do
    printf 1234 | dd of=$odd/bags/s2.safetensors bs=1 seek=200 conv=notrunc status=none
    for command in "train --model new" "cv --folds 2"; do
      apart 3 "bags/s2.safetensors: the ranks disagree: .*; rank $odd has values" \
        "cd \$rank; exec \"\$0\" $command $rest"
    done
    cp bags/s2.safetensors $odd/bags
  done
}

test_a_script_of_one_rank_runs_several_commands() {
  table >table.csv
  # shellcheck disable=SC2016  # The rank's shell expands these.
  "$launch" 1 bash -c '"$0" train table.csv --model model --epochs 1 && "$0" predict table.csv --model model' "$mil" >out 2>err
  grep -q '^b12,' out
}

test_ranks_divide_only_the_cores_that_they_share() {
  unset OMP_NUM_THREADS
  taskset --cpu-list 1 true || { echo "Skipped: this needs the cores 0 and 1" && return; }
  taskset --cpu-list 0,1 "$mil" --version | grep -q ' 2 threads' || { echo "Skipped: a quota allows one core" && return; }
  # shellcheck disable=SC2016  # Each rank's shell expands these.
  local bound=(2 bash -c 'shift $OMPI_COMM_WORLD_RANK; exec taskset --cpu-list $1 "$0" --version' "$mil")
  mil=$launch expect 0 out ' 1 thread' "${bound[@]}" 0,1 0,1
  mil=$launch expect 0 out ' 2 threads' "${bound[@]}" 0,1 1
}

test_a_bad_file_ends_the_job() {
  cohort
  expect 0 out '^bags' train "${slides[@]}" --label-column label "${quick[@]}" --model model
  echo old >rows.csv
  mkdir two
  cp bags/s4.safetensors two
  # The larger file is the first rank's.
  head -c 9 /dev/zero >two/small.safetensors
  on 2 3 err '^sheaf-mil: rank 1: .*small.safetensors' predict two --model model --instances rows.csv
  rm two/small.safetensors
  npy two/narrow.npy 1 '\01\02'
  on 2 3 err 'narrow.npy: there are 2 features, but .*s4.safetensors has 3' predict two --model model --instances rows.csv
  [ "$(cat rows.csv)" = old ]
  lacks '^\.sheaf' <(ls -A)
}

test_training_resumes_after_a_rank_is_killed() {
  cohort
  local train=(train "${slides[@]}" --label-column label "${quick[@]:2}" --epochs 250 --no-calibration --sample-rows 9 --batch-bags 4)
  on 2 0 out training_loss "${train[@]}" --model wanted
  for victim in 1 0; do
    rm -f model
    # shellcheck disable=SC2016  # Each rank's shell expands these.
    "$launch" 2 bash -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$@"' - "$mil" "${train[@]}" --model model >out 2>err &
    until grep -saqE '"epoch":"[1-9]' model.checkpoint; do
      kill -0 $!
      sleep 0.01
    done
    kill -KILL "$(cat pid$victim)"
    if wait $!; then false; fi
    grep -q "rank $victim .* signal 9" out err
    [ ! -e model ]
    cp model.checkpoint alone.checkpoint
    expect 0 err 'resuming after epoch [1-9]' "${train[@]}" --model alone --resume
    on 2 0 err 'resuming after epoch [1-9]' "${train[@]}" --model model --resume
    cmp model wanted
    # A kill between naming a whole draft and renaming it leaves that draft.
    lacks 'checkpoint|sheaf-lock' <(ls -A)
  done
}
