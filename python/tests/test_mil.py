"""sheaf.mil against the program in the package."""

import csv
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sheaf

FORMATS = Path(__file__).parents[2] / "test/formats"

pytestmark = pytest.mark.filterwarnings("ignore::sheaf.mil.Notice")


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
    with pytest.raises(ValueError, match='bag "1".* infinite'):
        model.predict([bags[1], [[1e300, 0]]])


def test_a_data_frames_columns_are_found_by_name():
    pandas = pytest.importorskip("pandas")
    model = sheaf.mil.load(FORMATS / "mil-1.safetensors")
    frame = pandas.DataFrame({"y": [None, 1, -2], "note": "a", "x": [3, 0, 90]})
    assert model.predict([frame])[0, 1] == pytest.approx(0.29935324, abs=1e-6)
    with pytest.raises(ValueError, match="lacks the column 'x'"):
        model.predict([frame[["y"]]])


def graded(random, grades=(1.0, 2.0), unit=1):
    """24 bags with a cost, and a grade that gives the label."""
    return [[[random.uniform(1, 2) * unit, grades[bag % 2]] for _ in range(4)] for bag in range(24)]


def write(path, bags):
    rows = [f"b{b},{b % 2},{cost},{grade}\n" for b, bag in enumerate(bags) for cost, grade in bag]
    path.write_text("bag,label,cost,grade\n" + "".join(rows))
    return path


def trained(folder, bags):
    flags = ["--category-column", "grade", "--feature-column", "grade", "--hidden", "8"]
    program("train", write(folder / "old.csv", bags), "--model", folder / "model", *flags)
    return folder / "model"


def test_other_data_is_noticed(tmp_path):
    random = np.random.default_rng(0)
    path = trained(tmp_path, graded(random))
    model, fresh, cents = sheaf.mil.load(path), graded(random), graded(random, unit=100)
    rows = program("predict", write(tmp_path / "new.csv", fresh), "--model", path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_allclose(model.novelty(fresh), [float(row["novelty"]) for row in rows], 1e-5)
        assert_allclose(model.predict(fresh)[:, 1], [float(r["probability_1"]) for r in rows], 1e-5)
    for method in (model.predict, model.instance_scores):
        with pytest.raises(ValueError, match='"cost" lies far outside.*allow_shift'):
            method(cents)
    with pytest.warns(sheaf.mil.Notice, match='"cost" lies far outside') as caught:
        sheaf.mil.load(path, allow_shift=True).predict(cents)
    assert (caught[0].message.kind, caught[0].filename) == ("shift", __file__)
    assert model.novelty(cents).min() > 3
    with pytest.warns(sheaf.mil.Notice) as caught:
        model.predict([[[np.nan, None]], []])
    kinds = {warning.message.kind for warning in caught}
    assert kinds == {"missing_values", "empty_bags", "blank_bags", "empty_features"}


@pytest.mark.parametrize(
    ("written", "given"),
    [
        (("1.0", "2.0"), (1.0, np.float32(2))),
        (("1", "2"), ("1.0", 2.0)),
        (("Lung", "Skin"), ("lung", "Skin")),
    ],
)
def test_a_category_is_known_however_it_is_spelt(tmp_path, written, given):
    path = trained(tmp_path, graded(np.random.default_rng(0), written))
    model = sheaf.mil.load(path)
    wanted = model.predict(graded(np.random.default_rng(1), written))
    assert (wanted.argmax(1) == np.arange(24) % 2).all()
    assert_allclose(model.predict(graded(np.random.default_rng(1), given)), wanted)
    unseen = graded(np.random.default_rng(1), (7, 8))
    with pytest.raises(ValueError, match="has not seen.*allow_unseen"):
        model.predict(unseen)
    with pytest.warns(sheaf.mil.Notice, match="has not seen|missing"):
        sheaf.mil.load(path, allow_unseen=True).predict(unseen)


def test_a_model_of_files_has_as_many_features_as_they_have(tmp_path):
    (tmp_path / "bags").mkdir()
    for bag in range(4):
        np.save(tmp_path / f"bags/s{bag}.npy", np.random.default_rng(bag).random((2, 5)))
    (tmp_path / "labels.csv").write_text("slide,label\ns0,0\ns1,1\ns2,0\ns3,1\n")
    program(
        "train", tmp_path / "labels.csv", "--bags", tmp_path / "bags", "--model", tmp_path / "m"
    )
    model = sheaf.mil.load(tmp_path / "m")
    assert len(model.features) == 5
    assert model.predict([np.ones((3, len(model.features)))]).shape == (1, 2)


def test_what_is_no_model_is_refused():
    with pytest.raises(FileNotFoundError):
        sheaf.mil.load(FORMATS / "absent")
    with pytest.raises(ValueError, match="not a model"):
        sheaf.mil.load(FORMATS / "sgd-1.safetensors")
