"""Folders of bags, pipes, launchers and the machine."""

import gzip
import os
import random
import re
import shutil
import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from programs import (
    MIL,
    TESTS,
    can_mount,
    cells,
    mil,
    npy,
    read,
    refuses,
    run,
    safetensors,
    same,
    slides,
    started,
    table,
    trains,
    wait_until,
    with_mount,
    write,
)

TORCH = TESTS / "app/torch"
PREDICT = "predict bags --model labels.csv.model"


def bags_of(predictions):
    return " ".join(row[0] for row in cells(predictions)[1:])


def remove(pattern):
    for path in Path().glob(pattern):
        path.unlink()


def skip_without(library, arguments):
    with started([MIL, *arguments.split()]) as process:
        process.wait()
    if f"without {library}" in read("log"):
        pytest.skip(f"there is no {library}")


def test_a_mixed_folder_loses_no_bag():
    write("three.csv", ["0,a,1,2,3.5", "1,b,4,5,7.5"])
    trains("three.csv")
    safetensors("bags/a", [[1, 2, 3]])
    for name in ("plain", "negated", "numpy", "model"):
        shutil.copy(TORCH / f"{name}.pt", "bags")
    predict = "predict bags --model three.csv.model"
    skip_without("libzip", predict)
    shutil.copy(TORCH / "half.pt", "bags/a.pt")
    shutil.copy("three.csv.model", "bags/ours.safetensors")
    write("bags/b.npz", "")
    said = mil(predict, err='"model.pt", hold the weights')
    assert bags_of(said.out) == "a negated numpy plain"
    assert len({tuple(row[1:]) for row in cells(said.out)[-3:]}) == 1
    assert '"a.pt", have the name of another' in said.err
    assert '"b.npz", are not' in said.err
    write("labels.csv", ["a,0", "plain,1"], "slide,label")
    mil("inspect labels.csv --bags bags", out="^instances +3$")
    write("labels.csv", ["a.pt,0", "plain,1"], "slide,label")
    mil("inspect labels.csv --bags bags", out="^instances +4$")
    shutil.copy(TORCH / "bad-list.pt", "bags")
    refuses(predict, "bad-list.pt: it holds neither")


def test_a_row_finds_its_file_in_a_subfolder():
    slides()
    npy("bags/external/s1.npy", [1, 2, 3, 4, 5, 6, 7, 1, 2, 3])
    npy("bags/.hidden/s1.npy", [1, 1, 2, 1])
    os.symlink("..", "bags/external/loop")
    for name in ("external/s1.npy", "external/s1", "./external/s1.svs", "/scans/external/s1.svs"):
        write("both.csv", [f"{name},0", "scans/s1.svs,1"], "slide,label")
        mil("inspect both.csv --bags bags", out="^instances +7$")
    write("absent.csv", ["external/s2.npy,0", "s1,1"], "slide,label")
    refuses("inspect absent.csv --bags bags", '"external/s2.npy" has no file.*such as "s2.npy"')
    assert bags_of(mil(PREDICT).out) == "external/s1 s1 s2 s3 s4 s5 s6"
    refuses(f"{PREDICT} --predictions bags/external/s1.npy", "already uses")
    os.mkdir("bags/internal")
    for path in [*Path("bags").glob("*.npy")]:
        shutil.move(path, "bags/internal")
    refuses("inspect labels.csv --bags bags", '"external/s1.npy" and "internal/s1.npy"')
    shutil.rmtree("bags/external")
    mil("inspect labels.csv --bags bags", out="^bags +6$")


def test_all_the_slides_at_fault_are_named_at_once():
    write("more.csv", slides() + "".join(f"gone{n},1\n" for n in range(1, 31)))
    said = refuses(
        "inspect more.csv --bags bags", ':8: bag "gone1" has no file.* 29 more: "gone2" on line 9'
    )
    assert len(set(re.findall(r"gone\d+", said.err))) == 30
    for slide in "14":
        safetensors(f"bags/s{slide}", [[1, 2, 3]])
    remove("bags/s[14].npy")
    inspect = "inspect labels.csv --bags bags"
    refuses(
        inspect, "s1.safetensors, bags/s4.safetensors: there are 3 features, but bags/s2.npy has 2"
    )
    for slide in "25":
        os.truncate(f"bags/s{slide}.npy", 20)
    safetensors("bags/s4", [[1, float("inf")]])
    refuses(inspect, "s2.npy, bags/s5.npy: .*; bags/s4.safetensors: feature 2")


def test_one_vector_is_a_bag_of_one_row():
    slides()
    npy("bags/s1.npy", [3, 4])
    wanted = mil(PREDICT).out
    npy("bags/s1.npy", [3, 4], (2,))
    assert mil(PREDICT, out="^s1,").out == wanted


def test_a_cohort_has_one_encoder():
    slides()
    remove("bags/s[123].npy")
    safetensors("bags/s1", [[1, 2]], encoder="UNI")
    safetensors("bags/s2", [[2, 3]], extractor="uni-02627079")
    safetensors("bags/s3", [[3, 4]], encoder="None")
    mil("inspect labels.csv --bags bags", out="^bags +6$")
    safetensors("bags/s3", [[3, 4]], encoder="virchow")
    refuses(
        "cv labels.csv --bags bags",
        's3.safetensors: the encoder is "virchow", but .* is "uni".*--mixed-encoders',
    )
    mil("inspect labels.csv --bags bags --mixed-encoders", out="^bags +6$")


def test_training_reads_no_coordinates():
    slides()
    remove("bags/s1.npy")
    safetensors("bags/s1", [[1, 1], [2, 1]], [[0, 0]])
    shutil.move("labels.csv.model", "before")
    trains("labels.csv", "--bags bags")
    assert same("labels.csv.model", "before")
    refuses(f"{PREDICT} --instances -", "coords has the shape")


@pytest.mark.parametrize("values", [[[2, 0], [2, 1]], [[2, 1], [2, float("nan")]]])
def test_a_file_that_changes_stops_training_and_keeps_the_checkpoint(values):
    slides()
    remove("bags/s2.npy")
    safetensors("bags/s2", [[2, 1], [2, 0]])
    safetensors("other", values)
    train = "train labels.csv --bags bags --memory 0 --epochs 1000 --hidden 4 --model model"
    with started([MIL, *train.split()]) as process:
        wait_until(Path("model.checkpoint").exists, process)
        os.replace("other.safetensors", "bags/s2.safetensors")
        assert process.wait() == 3
    assert "bags/s2.safetensors: the file changed" in read("log")
    assert os.path.exists("model.checkpoint")


def painted(path):
    """The percentage of a PNG's pixels that show an instance."""
    file, pixels = Path(path).read_bytes()[8:], b""
    width, height = struct.unpack(">II", file[8:16])
    while file:
        size = struct.unpack(">I", file[:4])[0]
        pixels, file = pixels + file[8 : 8 + size] * (file[4:8] == b"IDAT"), file[12 + size :]
    pixels = zlib.decompress(pixels)
    assert not any(pixels[:: width + 1]), "the rows are filtered"
    return round(100 * sum(map(bool, pixels)) / width / height)


def test_a_heat_map_has_squares_of_the_patches_size():
    slides()
    skip_without("libpng", f"{PREDICT} --heatmaps maps")
    grid = [[256 * x, 256 * y] for x in range(61) for y in range(61)]
    thinned = [at for at in grid if at[0] % 768 == at[1] % 768 == 0]
    for name, coords, said in [
        ("whole", grid, {}),
        ("overlapping", grid, {"patch_size_level0": "512"}),
        ("sample", random.Random(1).sample(grid, len(grid) // 20), {}),
        ("thinned", thinned, {"unit": "um", "tile_size_um": "256"}),
    ]:
        safetensors(f"bags/{name}", [[1, 2]] * len(coords), coords, **said)
    mil(f"{PREDICT} --heatmaps maps", out="^sample,")
    assert [painted(f"maps/{name}.png") for name in ("whole", "sample", "thinned")] == [100, 5, 12]
    assert same("maps/whole.png", "maps/overlapping.png")
    assert "Score (log-odds)" in ElementTree.parse("maps/colour_bar.svg").getroot().itertext()


def test_a_table_has_heat_maps():
    grid = [[b, b % 2, b + x / 9, x, y] for b in range(4) for x in range(4) for y in range(x + 1)]
    write("cells.csv", grid, "bag,label,a,X,Y")
    trains("cells.csv")
    skip_without("libpng", "predict cells.csv --model cells.csv.model --heatmaps maps")
    mil("predict cells.csv --model cells.csv.model --heatmaps maps")
    assert painted("maps/3.png") == 62


def test_heat_maps_have_distinct_names_that_fit():
    slides()
    skip_without("libpng", f"{PREDICT} --heatmaps maps")
    short, long = "ж" * 34, "я" * 150
    names = ["a", "b", "sub/a", short * 3]
    for name in names:
        safetensors(f"named/{name}", [[len(name), ord(name[0])]], [[0, 0]])
    labels = [[name, *[line % 2] * 4] for line, name in enumerate(names, 1)]
    write("named.csv", labels, f"slide,{short},{long}1{long},{long}2{long},a/b")
    columns = " ".join(f"--label-column={column}" for column in range(2, 6))
    mil(
        f"cv named.csv --bags named --bag-column 1 {columns} --folds 2 --epochs 1 --heatmaps maps",
        out="^bags +4$",
    )
    maps = {os.fsencode(path).decode("utf-8") for path in Path("maps").rglob("*.png")}
    assert len(maps) == 16
    assert {f"maps/a.{short}.png", "maps/sub/a.a%2Fb.png"} <= maps


def test_gzip_has_the_same_limit_through_a_pipe():
    member = gzip.compress(b"1,a,2\n" * 20_000, 6)
    mil("inspect -", out="^instances +40000$", stdin=member * 2)
    refuses("inspect -", "the gzip file is truncated", stdin=member + member[:-9])
    bomb = gzip.compress(b"\n" * (1 << 22), 6) * 40
    Path("bomb.gz").write_bytes(bomb)
    refuses("inspect bomb.gz", "unpacks to over 700 times")
    refuses("inspect -", "unpacks to over 700 times", stdin=bomb)


def test_a_launcher_of_one_rank_needs_no_mpi():
    table()
    mil("inspect clean.csv", out="^bags +12$", OMPI_COMM_WORLD_SIZE="1")
    mil("inspect clean.csv", out="^bags +12$", SLURM_STEP_NUM_TASKS="2")


def test_ranks_that_would_repeat_each_other_are_refused():
    """A build with MPI finds no other ranks here, as under the launcher of another MPI."""
    table()
    alone = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_btl": "self", "OMPI_MCA_pml": "ob1"}
    refuses(
        "train clean.csv --model model",
        "2 ranks .*the whole job",
        code=2,
        PMI_SIZE="2",
        PMI_RANK="0",
        **alone,
    )
    assert not os.path.exists("model")


def test_threads_keep_within_the_mask(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    run(["taskset", "--cpu-list", max(os.sched_getaffinity(0)), MIL, "--version"], out=" 1 thread")


def test_threads_keep_within_the_quota(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if not can_mount():
        pytest.skip("no mount namespace can be made")
    write("groups/cpu.max", ["50000 100000"])
    write("groups/cpu/cpu.cfs_quota_us", ["50000"])
    write("groups/cpu/cpu.cfs_period_us", ["100000"])
    within = with_mount("groups", "/sys/fs/cgroup", "--version")
    run(within, out=" 1 thread")
    run(within, out=" 3 threads", OMP_NUM_THREADS="3")
