"""Gives sheaf-mil a folder of slides, as h5py, NumPy and safetensors write them."""

import csv
import json
import os
import re
import subprocess
import sys
from typing import NamedTuple

import h5py
import numpy as np
import pytest
from safetensors.numpy import save_file

from programs import MIL

# A process starts with its parent's peak of memory, so a small one stands between.
MEASURE = """
import resource, subprocess, sys
assert subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL) in (0, 3)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss / 1024, usage.ru_utime)
"""


class Usage(NamedTuple):
    megabytes: float
    seconds: float


@pytest.fixture
def work(tmp_path):
    return tmp_path


def mil(*arguments, code=0):
    done = subprocess.run([MIL, *arguments], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


def write_h5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, compression="gzip")


def usage_of(*arguments):
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, MIL, *arguments])
    return Usage(*map(float, printed.split()))


def megabytes(*arguments):
    """A run's peak memory beyond an idle run's, which is about 200 MB in a CUDA build."""
    return usage_of(*arguments).megabytes - usage_of("--help").megabytes


def small_model(work):
    """An empty folder of bags, and a model that takes two features."""
    (work / "bags").mkdir()
    (work / "small.csv").write_text("1,a,1,20\n0,b,15,4\n")
    mil("train", work / "small.csv", "--model", work / "model")
    return work / "bags", work / "model"


def test_formats(work):
    random = np.random.default_rng(0)
    mixed, plain, labels, model = (
        work / "mixed",
        work / "plain",
        work / "labels.csv",
        work / "model",
    )
    mixed.mkdir()
    plain.mkdir()
    labels.write_text("slide_id,label\n" + "".join(f"s{i},{i % 2}\n" for i in range(40)))
    for i in range(40):
        x = random.normal(size=(random.integers(8, 30), 12)).astype(np.float16)
        x[5, :6] += 4 * (i % 2)
        coords = np.stack([np.arange(len(x)) * 100_000, np.full(len(x), 2**24 + 1)], 1)
        np.save(plain / f"s{i}.npy", np.asfortranarray(x, np.float64))
        if i % 5 == 0:
            save_file({"features": x, "coords": coords}, mixed / f"s{i}.safetensors")
        elif i % 5 == 1:
            write_h5(mixed / f"s{i}.h5", feats=x[None], coords=coords[None])
        else:
            write_h5(
                mixed / f"s{i}.h5", features=x.astype([">f2", "<f4", ">f8"][i % 3]), coords=coords
            )

    mil("train", labels, "--bags", mixed, "--model", model)
    flags = ["--model", model, "--json", "--allow-training-bags"]
    assert json.loads(mil("evaluate", labels, "--bags", plain, *flags))["auc"] == 1
    scores = work / "scores.csv"
    assert mil("predict", mixed, "--model", model, "--instances", scores) == mil(
        "predict", plain, "--model", model
    )
    rows = list(csv.DictReader(scores.open()))
    for i in range(1, 40, 2):
        top = max(
            (row for row in rows if row["bag"] == f"s{i}"), key=lambda row: float(row["score"])
        )
        assert (top["row"], top["x"], top["y"]) == ("6", "500000", "16777217"), top

    bad = mixed / "s1.h5"
    for arrays, cause in [
        ({"embeddings": x}, "named features or feats"),
        ({"features": x, "coords": coords[1:]}, "coords has the shape"),
        ({"features": np.array([[b"a"]])}, "does not hold numbers"),
    ]:
        write_h5(bad, **arrays)
        assert cause in mil("predict", mixed, "--model", model, code=3)
    bad.write_bytes(bad.read_bytes()[:1000])
    assert "s1.h5: it cannot be read as HDF5: truncated" in mil(
        "predict", mixed, "--model", model, code=3
    )
    with h5py.File(bad, "w") as file:
        file.create_dataset("features", (2**40, 12), "f4", chunks=(1, 12))
    assert "2^30 values" in mil("predict", mixed, "--model", model, code=3)


def test_values_that_are_not_there(work):
    x = np.arange(24, dtype="f4").reshape(12, 2)
    bags, model = small_model(work)
    write_h5(bags / "a.h5", features=x)
    whole = mil("predict", bags, "--model", model)

    def refusal():
        return mil("predict", bags, "--model", model, code=3)

    def write_virtual(rows):
        layout = h5py.VirtualLayout(x.shape, "f4")
        layout[:rows] = h5py.VirtualSource("../source.h5", "x", x.shape)[:rows]
        with h5py.File(bags / "a.h5", "w") as file:
            file.create_virtual_dataset("features", layout)

    write_h5(work / "source.h5", x=x)
    write_virtual(12)
    assert mil("predict", bags, "--model", model) == whole
    write_virtual(8)
    assert "never written" in refusal()
    write_virtual(12)
    write_h5(work / "source.h5", x=x[:8])
    assert "is too small" in refusal()
    write_h5(work / "source.h5", y=x)
    assert "is gone" in refusal()
    (work / "source.h5").unlink()
    assert '"../source.h5", is gone' in refusal()

    for chunks in [None, (4, 2)]:
        with h5py.File(bags / "a.h5", "w") as file:
            array = file.create_dataset("features", x.shape, "f4", chunks=chunks)
            if chunks:
                array[:8] = x[:8]
        assert "never written" in refusal()
    with h5py.File(bags / "a.h5", "w") as file:
        file.create_dataset("features", data=x, external=[(str(work / "raw"), 0, x.nbytes)])
    assert mil("predict", bags, "--model", model) == whole
    os.truncate(work / "raw", 8)
    assert "truncated" in refusal()


def test_what_extractors_say(work):
    bags, model = small_model(work)
    x, coords = np.ones((2, 2), "f4"), [[0, 0], [2560, 0]]
    for name in "trident", "stamp", "fixed":
        write_h5(bags / f"{name}.h5", features=x, coords=coords)
    write_h5(bags / "vector.h5", features=x[0], coords=coords)

    def say(name, holder, **attributes):
        with h5py.File(bags / f"{name}.h5", "a") as file:
            file[holder].attrs.update(attributes)

    say("trident", "features", encoder="uni")
    say("trident", "coords", patch_size_level0=256)
    say("stamp", "/", extractor="uni-0a1b2c3d", unit="um", tile_size_um=128.0)
    say("fixed", "/", encoder=np.bytes_("UNI"))
    mil("predict", bags, "--model", model, "--heatmaps", work / "maps")
    widths = {path.stem: path.read_bytes()[19] for path in (work / "maps").glob("*.png")}
    assert widths == {"trident": 8 * 11, "stamp": 8 * 21, "fixed": 8 * 2}, widths
    for name, holder, key in [
        ("trident", "features", "encoder"),
        ("stamp", "/", "extractor"),
        ("fixed", "/", "encoder"),
    ]:
        say(name, holder, **{key: np.bytes_("conch") if name == "fixed" else "conch"})
        assert f'{name}.h5: the encoder is "conch"' in mil(
            "predict", bags, "--model", model, code=3
        )
        say(name, holder, **{key: "uni"})
    write_h5(bags / "packed.h5", features=x.astype("i2"))
    say("packed", "features", scale_factor=0.01)
    assert "features is packed" in mil("predict", bags, "--model", model, code=3)


def test_what_hdf5_cannot_read(work):
    bags, model = small_model(work)
    with h5py.File(bags / "a.h5", "w") as file:
        file.create_dataset("features", data=np.zeros((500, 2)), compression="lzf")
    assert 'the filter "lzf"' in mil("predict", bags, "--model", model, code=3)
    write_h5(bags / "a.h5", features=np.zeros((5, 2)))
    assert "this is an HDF5 file" in mil("inspect", bags / "a.h5", code=3)
    with (bags / "a.h5").open("r+b") as file:
        file.seek(8)
        file.write(b"\x09")  # The version of the superblock.
    assert "newer HDF5 than this" in mil("predict", bags, "--model", model, code=3)


def test_empty_and_blank_slides(work):
    bags, model = small_model(work)
    write_h5(bags / "empty.h5", features=np.zeros((0, 2)), coords=np.zeros((0, 2)))
    np.save(bags / "blank.npy", np.full((3, 2), np.nan))
    done = subprocess.run([MIL, "predict", bags, "--model", model], capture_output=True)
    assert b"\nempty,,,,\n" in done.stdout
    assert re.search(b'no rows.*"empty"\n.*only missing values.*"blank"', done.stderr)


def test_memory_of_many_files(work):
    random = np.random.default_rng(0)
    for i in range(2000):
        np.save(work / f"s{i}.npy", random.normal(size=(2, 2048)).astype(np.float16))
    (work / "labels.csv").write_text("".join(f"s{i},{i % 2}\n" for i in range(2000)))
    assert megabytes("inspect", work / "labels.csv", "--bags", work) < 50


def test_memory_of_a_long_line(work):
    with (work / "line.csv").open("w") as file:
        file.writelines("1," * 25_000 for _ in range(1000))
    assert "at most 16 MiB" in mil("inspect", work / "line.csv", code=3)
    assert megabytes("inspect", work / "line.csv") < 100


def test_cost_of_many_classes(work):
    table, rows, model = work / "table.csv", work / "rows.csv", work / "model"
    table.write_text("".join(f"c{i},{i},{i % 7}.5\n" for i in range(3000)))
    mil("train", table, "--model", model, "--epochs", "1", "--hidden", "4", "--batch-bags", "500")
    rows.write_text("".join(f"b{i},{i}.5\n" for i in range(300)))
    predict = ["predict", rows, "--model", model]
    assert usage_of(*predict, "--json").seconds < 3 * usage_of(*predict).seconds + 0.2
    rows.write_text("".join(f"b,{i}.5\n" for i in range(10_000)))
    assert megabytes(*predict, "--instances", os.devnull) < 150


def test_memory_of_a_long_bag(work):
    bags, model = small_model(work)
    np.save(bags / "long.npy", np.tile(np.float32([[1, 20], [15, 4]]), (500_000, 1)))
    assert megabytes("predict", bags, "--model", model) < 100
