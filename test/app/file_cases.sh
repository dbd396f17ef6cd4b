# shellcheck shell=bash disable=SC2154
# Folders of bags, pipes, launchers and the machine, for command_line_test.sh.

torch=$(dirname "${BASH_SOURCE[0]}")/torch

# with_save SCRIPT: runs it with save(path, rows, coords, **metadata), which writes a safetensors file.
with_save() {
  python3 - <<END
import json, random, struct, zlib
random.seed(1)
def save(path, rows, coords=(), **metadata):
    header, data = {"__metadata__": metadata}, b""
    for name, array in ("features", rows), ("coords", coords):
        if array:
            raw = b"".join(struct.pack(f"<{len(row)}f", *row) for row in array)
            shape, place = [len(array), len(array[0])], [len(data), len(data + raw)]
            header[name], data = {"dtype": "F32", "shape": shape, "data_offsets": place}, data + raw
    text = json.dumps(header).encode()
    open(path + ".safetensors", "wb").write(struct.pack("<Q", len(text)) + text + data)
$1
END
}

# bags_of FILE: the first column below its header, in one line.
bags_of() { tail -n +2 "$1" | cut -d, -f1 | xargs; }

test_a_mixed_folder_loses_no_bag() {
  printf '%s\n' 0,a,1,2,3.5 1,b,4,5,7.5 >three.csv
  trains three.csv
  mkdir bags
  with_save 'save("bags/a", [[1, 2, 3]])'
  cp "$torch"/{plain,negated,numpy,model}.pt bags
  "$mil" predict bags --model three.csv.model >out 2>err || true
  if grep -q 'without libzip' err; then echo "Skipped: there is no libzip" && return; fi
  cp "$torch/half.pt" bags/a.pt
  cp three.csv.model bags/ours.safetensors
  touch bags/b.npz
  expect 0 err '"model.pt", hold the weights' predict bags --model three.csv.model
  [ "$(bags_of out)" = 'a negated numpy plain' ]
  [ "$(tail -n 3 out | cut -d, -f2- | uniq | wc -l)" = 1 ]
  grep -q '"a.pt", have the name of another' err
  grep -q '"b.npz", are not' err
  printf '%s\n' slide,label a,0 plain,1 >labels.csv
  expect 0 out '^instances +3$' inspect labels.csv --bags bags
  sed -i s/^a,/a.pt,/ labels.csv
  expect 0 out '^instances +4$' inspect labels.csv --bags bags
  cp "$torch/bad-list.pt" bags
  expect 3 err 'bad-list.pt: it holds neither' predict bags --model three.csv.model
}

test_a_row_finds_its_file_in_a_subfolder() {
  slides
  mkdir bags/external bags/.hidden
  npy bags/external/s1.npy 5 '\01\02\03\04\05\06\07\01\02\03'
  cp bags/s1.npy bags/.hidden
  ln -s .. bags/external/loop
  for name in external/s1.npy external/s1 ./external/s1.svs /scans/external/s1.svs; do
    printf '%s\n' slide,label "$name,0" scans/s1.svs,1 >both.csv
    expect 0 out '^instances +7$' inspect both.csv --bags bags
  done
  printf '%s\n' slide,label external/s2.npy,0 s1,1 >absent.csv
  expect 3 err '"external/s2.npy" has no file.*such as "s2.npy"' inspect absent.csv --bags bags
  expect 0 out '^external/s1,' predict bags --model labels.csv.model
  [ "$(bags_of out)" = 'external/s1 s1 s2 s3 s4 s5 s6' ]
  expect 3 err 'already uses' predict bags --model labels.csv.model --predictions bags/external/s1.npy
  mkdir bags/internal
  mv bags/*.npy bags/internal
  expect 3 err '"external/s1.npy" and "internal/s1.npy"' inspect labels.csv --bags bags
  rm -r bags/external
  expect 0 out '^bags +6$' inspect labels.csv --bags bags
}

test_all_the_slides_at_fault_are_named_at_once() {
  slides
  (cat labels.csv && seq -f 'gone%g,1' 30) >more.csv
  expect 3 err ':8: bag "gone1" has no file.* 29 more: "gone2" on line 9' inspect more.csv --bags bags
  [ "$(grep -o 'gone[0-9]*' err | sort -u | wc -l)" = 30 ]
  with_save 'for slide in "14": save("bags/s" + slide, [[1, 2, 3]])'
  rm bags/s[14].npy
  expect 3 err 's1.safetensors, bags/s4.safetensors: there are 3 features, but bags/s2.npy has 2' \
    inspect labels.csv --bags bags
  truncate -s 20 bags/s[25].npy
  with_save 'save("bags/s4", [[1, float("inf")]])'
  expect 3 err 's2.npy, bags/s5.npy: .*; bags/s4.safetensors: feature 2' inspect labels.csv --bags bags
}

test_one_vector_is_a_bag_of_one_row() {
  slides
  npy bags/s1.npy 1 '\03\04'
  "$mil" predict bags --model labels.csv.model >wanted 2>err
  LC_ALL=C sed -i 's/(1, 2)/(2,)  /' bags/s1.npy
  expect 0 out '^s1,' predict bags --model labels.csv.model
  cmp out wanted
}

test_a_cohort_has_one_encoder() {
  slides
  rm bags/s[123].npy
  with_save '
save("bags/s1", [[1, 2]], encoder="UNI")
save("bags/s2", [[2, 3]], extractor="uni-02627079")
save("bags/s3", [[3, 4]], encoder="None")'
  expect 0 out '^bags +6$' inspect labels.csv --bags bags
  with_save 'save("bags/s3", [[3, 4]], encoder="virchow")'
  expect 3 err 's3.safetensors: the encoder is "virchow", but .* is "uni".*--mixed-encoders' \
    cv labels.csv --bags bags
  expect 0 out '^bags +6$' inspect labels.csv --bags bags --mixed-encoders
}

test_a_file_that_changes_stops_training_and_keeps_the_checkpoint() {
  slides
  local train=(train labels.csv --bags bags --memory 0 --epochs 1000 --hidden 4 --model model)
  for values in '[[2, 0], [2, 1]]' '[[2, 1], [2, float("nan")]]'; do
    rm -f bags/s2.* model.checkpoint
    with_save "save('bags/s2', [[2, 1], [2, 0]]); save('other', $values)"
    "$mil" "${train[@]}" >out 2>err &
    until [ -e model.checkpoint ]; do kill -0 $!; done
    mv other.safetensors bags/s2.safetensors
    local code=0
    wait $! || code=$?
    [ $code = 3 ]
    grep -q 'bags/s2.safetensors: the file changed' err
    [ -e model.checkpoint ]
  done
}

# painted PNG: the percentage of its pixels that show an instance.
painted() {
  with_save "
file, pixels = open('$1', 'rb').read()[8:], b''
width, height = struct.unpack('>II', file[8:16])
while file:
    size = struct.unpack('>I', file[:4])[0]
    pixels, file = pixels + file[8 : 8 + size] * (file[4:8] == b'IDAT'), file[12 + size :]
pixels = zlib.decompress(pixels)
assert not any(pixels[:: width + 1]), 'the rows are filtered'
print(round(100 * sum(map(bool, pixels)) / width / height))"
}

can_draw() {
  "$mil" predict bags --model labels.csv.model --heatmaps maps >out 2>err || true
  if grep -q 'without libpng' err; then echo "Skipped: there is no libpng" && false; fi
}

test_a_heat_map_has_squares_of_the_patches_size() {
  slides
  can_draw || return 0
  with_save '
grid = [[256 * x, 256 * y] for x in range(61) for y in range(61)]
for name, coords, said in [
    ("whole", grid, {}),
    ("overlapping", grid, {"patch_size_level0": "512"}),
    ("sample", random.sample(grid, len(grid) // 20), {}),
    ("thinned", [at for at in grid if at[0] % 768 == at[1] % 768 == 0], {"unit": "um", "tile_size_um": "256"}),
]:
    save("bags/" + name, [[1, 2]] * len(coords), coords, **said)'
  expect 0 out '^sample,' predict bags --model labels.csv.model --heatmaps maps
  [ "$(painted maps/whole.png) $(painted maps/sample.png) $(painted maps/thinned.png)" = '100 5 12' ]
  cmp maps/whole.png maps/overlapping.png
}

test_heat_maps_have_distinct_names_that_fit() {
  slides
  can_draw || return 0
  local short long name
  short=$(printf 'ж%.0s' {1..34}) long=$(printf 'я%.0s' {1..150})
  mkdir -p named/sub
  echo "slide,$short,${long}1$long,${long}2$long,a/b" >named.csv
  for name in a b sub/a "$short$short$short"; do
    with_save "save('named/$name', [[len('$name'), ord('$name'[0])]], [[0, 0]])"
    echo "$name$(printf ",$(($(wc -l <named.csv) % 2))%.0s" 1 2 3 4)" >>named.csv
  done
  expect 0 out '^bags +4$' cv named.csv --bags named --bag-column 1 --label-column={2..5} \
    --folds 2 --epochs 1 --heatmaps maps
  [ "$(find maps -type f | iconv -f utf-8 -t utf-8 | grep -c '\.png$')" = 16 ]
  ls "maps/a.$short.png" maps/sub/a.a%2Fb.png >out
}

test_gzip_has_the_same_limit_through_a_pipe() {
  with_save '
packer = zlib.compressobj(wbits=31)
member = packer.compress(b"1,a,2\n" * 20_000) + packer.flush()
open("two.gz", "wb").write(member * 2)
open("cut.gz", "wb").write(member + member[:-9])
packer = zlib.compressobj(wbits=31)
open("bomb.gz", "wb").write((packer.compress(b"\n" * (1 << 22)) + packer.flush()) * 40)'
  expect 0 out '^instances +40000$' inspect - < <(cat two.gz)
  expect 3 err 'the gzip file is truncated' inspect - < <(cat cut.gz)
  expect 3 err 'unpacks to over 700 times' inspect bomb.gz
  expect 3 err 'unpacks to over 700 times' inspect - < <(cat bomb.gz)
}

test_a_launcher_of_one_rank_needs_no_mpi() {
  (echo bag,label,x,y && rows) >table.csv
  OMPI_COMM_WORLD_SIZE=1 expect 0 out '^bags +12$' inspect table.csv
  SLURM_STEP_NUM_TASKS=2 expect 0 out '^bags +12$' inspect table.csv
}

# A build with MPI finds no other ranks here, as under the launcher of another MPI.
test_ranks_that_would_repeat_each_other_are_refused() {
  (echo bag,label,x,y && rows) >table.csv
  export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self OMPI_MCA_pml=ob1
  PMI_SIZE=2 PMI_RANK=0 expect 2 err '2 ranks .*the whole job' train table.csv --model model
  [ ! -e model ]
}

test_threads_keep_within_the_mask_and_the_quota() {
  local alone=(unshare --map-root-user --mount) program=$mil core
  unset OMP_NUM_THREADS
  core=$(taskset --cpu-list --pid $$ | grep -oE '[0-9]+$')
  mil=taskset expect 0 out ' 1 thread' --cpu-list "$core" "$program" --version
  mkdir -p groups/cpu
  "${alone[@]}" mount --bind groups /sys/fs/cgroup || { echo "Skipped: no mount namespace can be made" && return; }
  echo 50000 100000 >groups/cpu.max
  echo 50000 >groups/cpu/cpu.cfs_quota_us
  echo 100000 >groups/cpu/cpu.cfs_period_us
  local within=("${alone[@]:1}" sh -c 'mount --bind groups /sys/fs/cgroup && exec "$@"' sh "$program" --version)
  mil=unshare expect 0 out ' 1 thread' "${within[@]}"
  OMP_NUM_THREADS=3 mil=unshare expect 0 out ' 3 threads' "${within[@]}"
}
