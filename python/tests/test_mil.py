"""sheaf.mil against the program in the package."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sheaf

FORMATS = Path(__file__).parents[2] / "test/formats"


def program(*arguments):
    start = [sys.executable, "-c", "from sheaf._program import main; main()"]
    done = subprocess.run([*start, *arguments], capture_output=True, text=True, check=True)
    return list(csv.DictReader(done.stdout.splitlines()))


def test_answers_are_the_programs(tmp_path, device):
    table, path = FORMATS / "mil-2.csv", FORMATS / "mil-2.safetensors"
    model = sheaf.mil.load(path, device)
    assert model.features == ("x", "y", "z", "site")
    assert model.labels == (("label", ("no", "yes"), False), ("size", (), False))
    bags = {}
    for row in csv.DictReader(table.read_text().splitlines()):
        bags.setdefault(row["bag"], []).append(
            [float(row[c] or "nan") for c in "xyz"] + [row["site"]]
        )
    rows = program("predict", table, "--model", path, "--instances", tmp_path / "scores.csv")
    wanted = [[float(value) for value in list(row.values())[2:]] for row in rows]
    assert_allclose(model.predict(bags.values()), wanted, atol=1e-5)
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    wanted = np.array(
        [[row["score_label"], row["score_size"], row["attention"]] for row in rows], float
    )
    assert_allclose(np.concatenate(model.instance_scores(bags.values())), wanted[:, :2], atol=1e-5)
    assert_allclose(np.concatenate(model.attention(bags.values())), wanted[:, 2], atol=1e-5)


def test_a_model_of_the_first_format():
    model = sheaf.mil.load(FORMATS / "mil-1.safetensors")
    assert model.features == ("x", "y")
    bags = [np.zeros((0, 2)), np.array([[3, 0, 90], [np.nan, 1, -2]]).T]
    assert_allclose(model.predict(bags), [[np.nan, np.nan], [0.70064676, 0.29935324]], atol=1e-6)
    assert [scores.shape for scores in model.instance_scores(bags)] == [(0,), (3,)]
    assert model.predict([]).shape == (0, 2)
    with pytest.raises(ValueError, match=r"bag 0 has the shape \(2,\).*list of bags"):
        model.predict(bags[1])
    with pytest.raises(ValueError, match="bag 1 .* infinite"):
        model.predict([bags[1], [[1e300, 0]]])


def test_a_data_frames_columns_are_found_by_name():
    pandas = pytest.importorskip("pandas")
    model = sheaf.mil.load(FORMATS / "mil-1.safetensors")
    frame = pandas.DataFrame({"y": [None, 1, -2], "note": "a", "x": [3, 0, 90]})
    assert model.predict([frame])[0, 1] == pytest.approx(0.29935324, abs=1e-6)
    with pytest.raises(ValueError, match="lacks the column 'x'"):
        model.predict([frame[["y"]]])


def test_what_is_no_model_is_refused():
    with pytest.raises(FileNotFoundError):
        sheaf.mil.load(FORMATS / "absent")
    with pytest.raises(ValueError, match="not a model"):
        sheaf.mil.load(FORMATS / "sgd-1.safetensors")
