"""sheaf-mil and the programs of Sheaf::distributed, under mpirun."""

import os
import random
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from planted import write_samples
from programs import (
    BIN,
    MIL,
    TESTS,
    has,
    has_trained,
    mil,
    npy,
    read,
    run,
    safetensors,
    same,
    started,
    table,
    trains,
    wait_until,
    write,
)

LAUNCH = TESTS / "distributed/launch.sh"
HAS_GPU = os.environ.get("SHEAF_REQUIRE_CUDA") == "1"
DEVICE = f"--device {'cuda' if HAS_GPU else 'cpu'}"
QUICK = f"--epochs 3 --hidden 6,4 {DEVICE}"
UNDROPPED = "--dropout 0 --input-dropout 0"
SLIDES = "labels.csv --bags bags --bag-column slide"
LABELLED = f"{SLIDES} --label-column label"
TIMED = f"{SLIDES} --time-column months --event-column seen"


def on(ranks, arguments, program=MIL, **wanted):
    return run([LAUNCH, ranks, program, *shlex.split(arguments)], **wanted)


def apart(script, code, err):
    """Three ranks run a script, with the program as $0 and their number as $rank."""
    return run(
        [LAUNCH, 3, "bash", "-c", f"rank=$OMPI_COMM_WORLD_RANK; {script}", MIL], code, err=err
    )


def assert_close(found, wanted):
    """The texts differ only in numbers, by rounding, and in the notice that ranks are idle."""

    def fields(text):
        plain = re.sub(r',?\{"kind":"idle_ranks"[^}]*\}', "", text).replace("[,", "[")
        return [float(f) if has(r"^-?\d[-+\d.e]*$", f) else f for f in re.split("[,:}\n]", plain)]

    assert fields(found) == pytest.approx(fields(wanted), abs=1e-4)


def take_files(folder):
    """The files' contents by their paths. The folder is left empty."""
    files = {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
    shutil.rmtree(folder)
    os.mkdir(folder)
    return files


@pytest.fixture(autouse=True)
def cohort(empty_folder):
    """14 slides of 1 to 40 rows with coordinates, and one of none; and a table."""
    draw = random.Random(1)
    labels = []
    for slide in range(15):
        rows = draw.randint(1, 40) if slide != 7 else 0
        features = [[draw.gauss(slide % 2, 1) for _ in range(3)] for _ in range(rows)]
        safetensors(f"bags/s{slide}", features, [divmod(row, 6) for row in range(rows)])
        patient = f"p{slide // 4 * 2 + slide % 2}"
        labels.append([f"s{slide}", slide % 2, slide + 0.5, int(slide % 3 > 0), patient])
    write("labels.csv", labels, "slide,label,months,seen,patient")
    table("table.csv")


def copy_for_each_rank():
    for rank in "012":
        shutil.copytree("bags", f"{rank}/bags")
        for file in ("labels.csv", "table.csv"):
            shutil.copy(file, rank)


@pytest.mark.parametrize(
    "flags",
    [
        "table.csv --folds 3 --repeats 2 --tune=true --patience 1",
        "table.csv --folds 2 --threshold sensitivity=0.6 --by label",
        f"{TIMED} --folds 4 --sample-rows 9 --heatmaps now/maps",
    ],
)
def test_cv_gives_exactly_what_one_process_gives(flags):
    cv = f"cv {flags} {QUICK} --predictions now/bags.csv --instances now/rows.csv"
    cv += " --report now/report.html"

    def outputs(said):
        return said.out, re.sub(r"(?m)^.*%, .* left\n", "", said.err), take_files("now")

    os.mkdir("now")
    wanted = outputs(mil(cv, out="^folds"))
    for ranks in (2, 3):
        assert outputs(on(ranks, cv)) == wanted


@pytest.mark.parametrize(
    "flags",
    [
        "table.csv --batch-bags 2",
        f"{LABELLED} --balance --batch-rows 70 --memory 0",
        f"{LABELLED} --label-column months --patience 2 --tune --pool attention",
        f"{LABELLED} --merge-by patient",
        f"{TIMED} --pool max --batch-bags 3",
    ],
)
def test_training_follows_one_process(flags):
    train = f"train {flags} {QUICK} {UNDROPPED} --json --model model"
    predict = f"predict {'table.csv' if flags.startswith('table') else 'bags'} --model model"
    wanted = mil(train, out="training_loss").out + mil(predict).out
    for ranks in (2, 3):
        assert_close(on(ranks, train).out + mil(predict).out, wanted)


def test_nested_samples_follow_one_process():
    write_samples("nested.jsonl", "inner", 24)
    cv = f"cv nested.jsonl --folds 3 {QUICK} --explanations why.csv"
    wanted = mil(cv, out="^important_fields").out + read("why.csv")
    assert on(2, cv).out + read("why.csv") == wanted
    train = f"train nested.jsonl {QUICK} {UNDROPPED} --batch-bags 2 --json --model model"
    predict = "predict nested.jsonl --model model --explanations why.csv"
    wanted = mil(train, out="important_fields").out + mil(predict).out
    assert_close(on(3, train).out + on(2, predict).out, wanted)
    assert len(read("why.csv").splitlines()) == 1 + 24 * 10


def test_the_default_recipe_learns_on_ranks():
    on(3, f"train {LABELLED} {DEVICE} --model model", out=r"^training_loss +0\.[23]")
    mil(f"evaluate {LABELLED} --model model --allow-training-bags", out="^accuracy +1$")


def test_a_rank_reads_only_its_own_slides():
    if not shutil.which("strace") or subprocess.run(["strace", "-o", "log", "true"]).returncode:
        pytest.skip("which files a rank opens is seen with strace")
    for command in (
        f"train {LABELLED} {QUICK} --patience 1 --tune",
        "predict bags --instances rows.csv",
    ):
        traced = 'exec strace -f -e trace=openat -o opened$rank "$0"'
        apart(f"{traced} {command} --memory 0 --model model", 0, " 15 bags")
        own = [
            set(re.findall(r"bags/s\d+.safetensors", read(f"opened{rank}"))) for rank in range(3)
        ]
        assert sum(map(len, own)) == len(set().union(*own)) == 15
        sizes = [sum(map(os.path.getsize, files)) for files in own]
        assert max(sizes) < 1.1 * min(sizes)
        assert not has(
            f'"{re.escape(os.getcwd())}.*O_WRONLY.*= [0-9]', read("opened1") + read("opened2")
        )


def test_predict_and_evaluate_deal_out_the_bags():
    write("one.csv", read("table.csv").splitlines()[:3])
    mil(f"train {LABELLED} {QUICK} --model bags.model", out="^bags")
    trains("table.csv")
    os.mkdir("now")
    for flags in (
        "predict bags --model bags.model --heatmaps now/maps",
        "predict one.csv --model table.csv.model",
        "evaluate table.csv --model table.csv.model --json --allow-training-bags",
        f"evaluate {LABELLED} --model bags.model --allow-training-bags --report now/report.html",
    ):
        texts, names = [], []
        for ranks in (1, 2, 3):
            said = on(ranks, f"{flags} --instances now/rows.csv {DEVICE}", out="bag")
            texts.append(said.out + read("now/rows.csv"))
            names.append(take_files("now").keys())
            assert_close(texts[-1], texts[0])
            assert names[-1] == names[0]


def test_what_is_long_or_wide_is_shared_in_rounds():
    write("labels.csv", [[bag, bag % 2] for bag in range(1, 9)])
    draw = random.Random(1)
    for folder, shape in ("long", (50_000, 2)), ("wide", (1, 150_000)):
        for bag in range(1, 9):
            npy(f"{folder}/{bag}.npy", draw.randbytes(shape[0] * shape[1]), shape)
    flags = f"{QUICK} {UNDROPPED} --learning-rate 1e-7 --no-calibration --json --model model"
    for folder in ("wide", "long"):
        train = f"train labels.csv --bags {folder} {flags}"
        assert_close(on(1, train, out="loss").out, on(2, train).out)
    for ranks in (1, 2):
        on(ranks, f"predict long --model model --instances {ranks}.csv", out="^8,")
    assert same("1.csv", "2.csv")


def test_only_the_first_rank_speaks():
    assert on(3, "inspect table.csv", out="^bags").out == mil("inspect table.csv").out
    said = on(
        3,
        f"train table.csv --model model --batch-bags 2 {QUICK}",
        err="fewer bags than the 3 ranks.*raise --batch-bags$",
    )
    lines = (said.out + said.err).splitlines()
    assert len(lines) == len(set(lines))
    assert on(3, "train table.csv", code=2).err.count("is required") == 1
    assert on(3, "cv absent.csv", code=3, err="^sheaf-mil: absent.csv").err.count("absent.csv") == 1
    on(2, "cv -", code=3, err="a file and not a pipe", stdin=Path("table.csv"))


def test_ranks_that_disagree_are_named():
    copy_for_each_rank()
    for rank in range(3):
        mil(f"train {rank}/table.csv --model {rank}/model --epochs 1 --seed {rank // 2}")
    apart(
        'exec "$0" cv 0/table.csv --seed $((rank / 2))',
        2,
        'the flags: .*ranks 0-1 have .*"--seed" "0"; rank 2 has .*"--seed" "1"',
    )
    at_home = 'cd $rank; exec "$0"'
    apart(
        f"{at_home} predict table.csv --model model",
        3,
        "model: the ranks disagree: ranks 0-1 have .*; rank 2 has",
    )
    write("1/table.csv", read("table.csv").replace("9", "8", 1))
    apart(
        f"{at_home} cv table.csv",
        3,
        "table.csv: the ranks disagree: ranks 0, 2 have 12 bags .*; rank 1 has 12",
    )
    shutil.copy("bags/s1.safetensors", "1/bags/extra.safetensors")
    apart(
        f"{at_home} predict bags --model ../0/model", 3, "the bags' files: .*; rank 1 has 16 bags"
    )
    write("0/new.checkpoint", "")
    apart(
        f"{at_home} train table.csv --model new --resume",
        3,
        "new.checkpoint: .*ranks 1-2 have no such file",
    )


def test_a_rank_with_another_copy_of_a_file_is_named():
    copy_for_each_rank()
    apart(f'cd $rank; exec "$0" train {LABELLED} {QUICK} --model model', 0, " 15 bags")
    # In train, at most one of these ranks owns the file.
    for odd in (1, 2):
        with open(f"{odd}/bags/s2.safetensors", "r+b") as file:
            file.seek(8 + int.from_bytes(file.read(8), "little"))
            file.write(b"1234")
        for command in ("train --model new", "cv --folds 2"):
            cause = f"bags/s2.safetensors: the ranks disagree: .*; rank {odd} has values"
            apart(f'cd $rank; exec "$0" {command} {LABELLED} {QUICK}', 3, cause)
        shutil.copy("bags/s2.safetensors", f"{odd}/bags")


def test_a_script_of_one_rank_runs_several_commands():
    script = '"$0" train table.csv --model model --epochs 1 && "$0" predict table.csv --model model'
    run([LAUNCH, 1, "bash", "-c", script, MIL], out="^b12,")


def test_ranks_divide_only_the_cores_that_they_share(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("this needs the cores 0 and 1")
    if " 2 threads" not in run(["taskset", "--cpu-list", "0,1", MIL, "--version"]).out:
        pytest.skip("a quota allows one core")
    script = 'shift $OMPI_COMM_WORLD_RANK; exec taskset --cpu-list $1 "$0" --version'
    run([LAUNCH, 2, "bash", "-c", script, MIL, "0,1", "0,1"], out=" 1 thread")
    run([LAUNCH, 2, "bash", "-c", script, MIL, "0,1", "1"], out=" 2 threads")


def test_a_bad_file_ends_the_job():
    mil(f"train {LABELLED} {QUICK} --model model", out="^bags")
    write("rows.csv", "old")
    # The larger file is the first rank's.
    write("two/small.safetensors", "\0" * 9)
    shutil.copy("bags/s4.safetensors", "two")
    predict = "predict two --model model --instances rows.csv"
    on(2, predict, code=3, err="^sheaf-mil: rank 1: .*small.safetensors")
    os.remove("two/small.safetensors")
    npy("two/narrow.npy", [1, 2])
    on(2, predict, code=3, err="narrow.npy: there are 2 features, but .*s4.safetensors has 3")
    assert read("rows.csv") == "old"
    assert not [*Path().glob(".sheaf*")]


def test_training_resumes_after_a_rank_is_killed():
    train = f"train {LABELLED} --hidden 6,4 {DEVICE} --epochs 250 --no-calibration"
    train += " --sample-rows 9 --batch-bags 4"
    on(2, f"{train} --model wanted", out="training_loss")
    noted = ["bash", "-c", 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$@"', "-", MIL]
    for victim in (1, 0):
        with started([LAUNCH, 2, *noted, *train.split(), "--model", "model"]) as job:
            wait_until(lambda: has_trained("model.checkpoint"), job)
            os.kill(int(read(f"pid{victim}")), signal.SIGKILL)
            assert job.wait() != 0
        assert has(f"rank {victim} .* signal 9", read("log"))
        assert not os.path.exists("model")
        shutil.copy("model.checkpoint", "alone.checkpoint")
        mil(f"{train} --model alone --resume", err="resuming after epoch [1-9]")
        on(2, f"{train} --model model --resume", err="resuming after epoch [1-9]")
        assert same("model", "wanted")
        # A kill between naming a whole draft and renaming it leaves that draft.
        assert not has("checkpoint|sheaf-lock", " ".join(os.listdir()))
        os.remove("model")


def test_the_sample_learns_alone_and_on_ranks():
    sample = BIN / "sheaf-data-parallel"
    run([sample], out=r"^step 200 on 1 ranks: loss 0\.0")
    assert len(on(3, "", sample, out=r"^step 200 on 3 ranks: loss 0\.0").out.splitlines()) == 4


ENDING = BIN / "sheaf-ending"


def test_no_rank_waits_for_one_that_has_ended():
    on(
        3,
        "early",
        ENDING,
        err="AllReduce: the ranks disagree: ranks 0-1 have Float32 .*; rank 2 has ended",
    )
    on(3, "failure", ENDING, code=7)
    on(3, "child", ENDING, out="^sum 3$")
    on(3, "own-mpi", ENDING, out="^sum 3$")
    run([ENDING, "own-mpi"], out="^sum 1$")


def test_a_fault_that_no_call_reports_ends_the_job():
    on(2, "watched", ENDING, code=1, err="^Sheaf: rank 1: no link$")


@pytest.mark.skipif(not HAS_GPU, reason="a fault of NCCL needs a GPU")
def test_a_fault_of_nccl_ends_the_job():
    on(2, "cut", ENDING, code=1, err="^Sheaf: rank [01]: NCCL: ", NCCL_NET="Socket")
