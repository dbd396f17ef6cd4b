"""Gives the sheaf-mil in argv[1] a folder of slides, as h5py, NumPy and safetensors write them."""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from safetensors.numpy import save_file


def mil(*arguments, code=0):
    done = subprocess.run([sys.argv[1], *arguments], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


def write_h5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, compression="gzip")


def check(work):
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
    assert (
        json.loads(mil("evaluate", labels, "--bags", plain, "--model", model, "--json"))["auc"] == 1
    )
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


with tempfile.TemporaryDirectory() as folder:
    check(Path(folder))
print("sheaf-mil reads folders of .h5, .npy and .safetensors files")
