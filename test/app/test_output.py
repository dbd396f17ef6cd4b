"""Flags' values, and what sheaf-mil writes and prints."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from programs import (
    MIL,
    can_mount,
    has,
    mil,
    npy,
    read,
    refuses,
    rows,
    run,
    same,
    slides,
    started,
    table,
    trains,
    wait_until,
    with_mount,
    write,
)

USED = "already uses that file"
MODEL = "--model labels.csv.model"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).iterdir()}


def test_no_output_replaces_an_input():
    write("table.csv", slides())
    npy("bags/unlisted.npy", [1, 2])
    os.symlink("bags/s2.npy", "link")
    os.symlink("new.csv", "dangling")
    write("labels.csv.model.checkpoint", ["unfinished"])
    before = contents("bags")
    for output in ("bags/s1.npy", "link", "labels.csv.model.checkpoint"):
        refuses(f"predict bags {MODEL} --predictions {output}", USED)
        refuses(f"evaluate labels.csv --bags bags {MODEL} --instances {output}", USED)
    refuses("cv labels.csv --bags bags --folds 2 --report bags/unlisted.npy", USED)
    refuses("train labels.csv --bags bags --model bags/s3.npy", USED)
    refuses(f"predict bags {MODEL} --predictions new.csv --instances dangling", USED)
    refuses(f"predict bags {MODEL} --instances out", USED)
    refuses(f"predict - --bags bags {MODEL} --predictions table.csv", USED, stdin=Path("table.csv"))
    assert contents("bags") == before
    for _ in range(2):
        mil("train labels.csv --bags bags --model bags/model.safetensors", out="^bags +6$")


def test_an_output_keeps_its_mode():
    slides()
    Path("private.csv").touch(0o600)
    mil(f"predict bags {MODEL} --predictions private.csv")
    assert has("^s6,", read("private.csv"))
    assert os.stat("private.csv").st_mode & 0o777 == 0o600


def test_an_output_can_be_stdout():
    slides()
    # It is like /dev/stdout, but a fault cannot replace the machine's own link.
    os.symlink("/proc/self/fd/1", "stdout")
    for output in ("stdout", "-"):
        evaluate = f"evaluate labels.csv --bags bags {MODEL} --allow-training-bags"
        said = mil(f"{evaluate} --predictions {output}", out="^accuracy")
        assert said.out.startswith("bag,label,prediction,probability_0,probability_1,novelty\n")
        run(
            ["sh", "-c", f'"$0" predict bags {MODEL} --predictions {output} | wc -l', MIL],
            out="^7$",
        )
    refuses("train labels.csv --bags bags --model stdout", "a model needs a file")


def test_standard_streams_need_no_links_in_dev():
    if not can_mount():
        pytest.skip("no mount namespace can be made")
    slides()
    os.mkdir("dev")
    run(with_mount("dev", "/dev", f"predict bags {MODEL} --predictions -"), out="^s6,")
    assert not os.listdir("dev")
    run(with_mount("dev", "/dev", f"predict bags {MODEL} --instances out"), 3, err=USED)
    over_input = f"predict - --bags bags {MODEL} --predictions labels.csv"
    run(with_mount("dev", "/dev", over_input), 3, err=USED, stdin=Path("labels.csv"))


def test_ctrl_c_leaves_no_draft():
    table()
    trains("clean.csv")
    write("long.csv", (f"b{n % 500},{n},1" for n in range(1, 400_001)))
    write("scores/all.csv", "old")

    def is_writing():
        with suppress(FileNotFoundError):
            return any(
                "/scores/" in os.readlink(f) for f in Path(f"/proc/{process.pid}/fd").iterdir()
            )

    predict = "predict long.csv --model clean.csv.model --instances scores/all.csv"
    with started(["env", "--default-signal=INT", MIL, *predict.split()]) as process:
        wait_until(is_writing, process)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert contents("scores") == {Path("scores/all.csv"): b"old"}


def test_two_runs_cannot_train_one_model():
    text = table()
    os.mkdir("models")
    os.mkfifo("slow.csv")
    with started([MIL, "train", "slow.csv", "--model", "models/m", "--seed", "1"]) as first:
        with open("slow.csv", "w") as pipe:  # This waits until the first run is reading.
            refuses(
                "train clean.csv --model models/../models/m", "another run is training this model"
            )
            pipe.write(text)
        assert first.wait() == 0
    assert os.listdir("models") == ["m"]


def test_numbers_are_decimal():
    table()
    mil("train clean.csv --model plain --seed 10 --epochs 10 --hidden 10,8", out="^bags")
    mil("train clean.csv --model padded --seed 010 --epochs 010 --hidden 010,08", out="^bags")
    assert same("plain", "padded")
    mil("cv clean.csv --folds 010 --seed 08 --epochs 1 --threads 09", out="^folds +10$")
    for seed in ("-1", "0x10", "18446744073709551616", "1.5"):
        refuses(f"demo --seed {seed}", "is not a whole number", code=2)


def test_empty_values_are_refused_at_once():
    table()
    refuses("train clean.csv --model ''", "--model: the value is empty", code=2)
    for flag in ("--report", "--bags", "--group-column", "--seed", "--positive-class", "--epochs"):
        refuses(f"cv clean.csv {flag} ''", f"{flag}: the value is empty", code=2)
    refuses("train clean.csv --model /dev/null", "a model needs a file")


def test_names_do_not_reach_the_terminal():
    file, raw = "\x1b[2J\udcff.csv", "\x1b|\udcff|\x9b"
    data = [
        [f"\x1b{bag}", "\x1b[31m\x9bred" if label else 0, 2 if y == 1 else x, y]
        for bag, label, x, y in rows()
    ]
    write(file, data, "bag,label,x,y")
    assert not has(raw, "".join(mil(f"inspect {file}", out=r"^  \\u001b\[31m\\u009bred +6$")))
    mil(f"inspect {file} --json", out=r'"\\u001b\[31m\\u009bred":6')
    said = mil(f"cv {file} --folds 2 --epochs 1 --report page")
    assert has(r"<title>.*\\u001b\[2J\\xff.csv", read("page"))
    assert not has(raw, read("page") + said.err)
    trains(file)
    said = mil(f"predict {file} --model {file}.model --instances instances.csv", out=r"^\\u001bb1,")
    assert not has(raw, said.out + said.err + read("instances.csv"))
    refuses(f"inspect {file}.gone", r"\\xff.csv.gone: No such file")
    refuses("demo --pool \x1b", r"\\u001b", code=2)
