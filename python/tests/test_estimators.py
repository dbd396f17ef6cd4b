"""sheaf.mil's estimators against the program, scikit-learn and lifelines."""

import csv
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sheaf.mil import Classifier, Notice, Regressor, Survival, cross_validate, load

pytestmark = pytest.mark.filterwarnings("ignore::sheaf.mil.Notice")

BRIEF = {"hidden": (8, 4), "epochs": 3}
FLAGS = ["--hidden", "8,4", "--epochs", "3"]
APT = {"hidden": 16, "calibration": False, "learning_rate": 0.02}


def program(*arguments):
    start = [sys.executable, "-c", "from sheaf._program import main; main()"]
    return subprocess.run([*start, *arguments], capture_output=True, text=True, check=True).stdout


def shifted(count=24, seed=0, classes=("no", "yes")):
    """Bags of noise, in which the first row is shifted along the feature of the bag's class."""
    random = np.random.default_rng(seed)
    bags = [random.standard_normal((3 + b % 5, 4)).astype(np.float32) for b in range(count)]
    kinds = np.arange(count) % len(classes)
    for bag, kind in zip(bags, kinds, strict=True):
        bag[0, kind] += 6
    return bags, np.array(classes)[kinds]


def write(path, bags, **of_bags):
    with path.open("w") as file:
        out = csv.writer(file)
        out.writerow(["bag", *of_bags, *"abcd"])
        for b, bag in enumerate(bags):
            out.writerows(
                [b, *(values[b] for values in of_bags.values()), *row] for row in bag.tolist()
            )
    return path


@pytest.mark.parametrize("threshold", [0.3, "sensitivity=0.9"])
def test_a_threshold_decides_the_class(threshold):
    bags, y = shifted(classes=("MUT", "WT"))
    model = Classifier(threshold=threshold, positive_class="MUT", **BRIEF).fit(bags, y)
    (kept,) = pickle.loads(pickle.dumps(model)).model_.thresholds
    assert kept == threshold if threshold == 0.3 else 0 < kept < 1
    assert_array_equal(model.predict(bags) == "MUT", model.predict_proba(bags)[:, 0] >= kept)


def survival_of(bags):
    times = np.exp(-np.array([bag[:, 0].max() for bag in bags], float))
    return np.stack([times, np.arange(len(bags)) % 4 != 0], 1)


@pytest.mark.parametrize("kind", ["classes", "values", "survival"])
def test_the_same_data_and_seed_give_the_programs_model(tmp_path, kind, device):
    bags, classes = shifted(classes=("MUT", "WT"))
    patients = [f"p{b // 3}" for b in range(24)]
    outcomes = survival_of(bags)
    model, y, columns, flags = {
        "classes": (Classifier, classes, {"label": classes}, []),
        "values": (Regressor, outcomes[:, 0], {"label": outcomes[:, 0]}, []),
        "survival": (
            Survival,
            outcomes,
            dict(zip("te", outcomes.T, strict=True)),
            ["--time-column", "t", "--event-column", "e"],
        ),
    }[kind]
    table = write(tmp_path / "bags.csv", bags, patient=patients, **columns)
    program(
        "train",
        table,
        "--model",
        tmp_path / "theirs",
        "--seed",
        "5",
        "--device",
        device,
        *FLAGS,
        *flags,
    )
    model(seed=5, device=device, **BRIEF).fit(bags, y, patients).save(tmp_path / "ours")
    assert_array_equal(
        load(tmp_path / "ours").predict(bags), load(tmp_path / "theirs").predict(bags)
    )
    answers = (
        program("predict", table, "--model", tmp_path / "theirs", *flags),
        program(
            "predict", table, "--model", tmp_path / "ours", "--ignore-column", "patient", *flags
        ),
    )
    assert answers[0] == answers[1]


def test_bags_by_name_give_the_model_of_their_folder(tmp_path):
    bags, y = shifted()
    named = {f"s{b * 7 % 24}": bag.astype(np.float16) for b, bag in enumerate(bags)}
    for name, bag in named.items():
        np.save(tmp_path / name, bag)
    (tmp_path / "labels.csv").write_text(
        "".join(f"{n},{c}\n" for n, c in zip(named, y, strict=True))
    )
    program("train", tmp_path / "labels.csv", "--bags", tmp_path, "--model", tmp_path / "m", *FLAGS)
    assert_array_equal(
        Classifier(**BRIEF).fit(named, y).predict_proba(bags), load(tmp_path / "m").predict(bags)
    )


def test_cross_validation_is_the_programs(tmp_path):
    metrics = pytest.importorskip("sklearn.metrics")
    bags, y = shifted(classes=("tumour", "unaffected"))
    groups = np.arange(24) // 2
    model = Classifier(**BRIEF)
    found = cross_validate(model, bags, y, groups=groups, folds=3, repeats=2)
    table = write(tmp_path / "bags.csv", bags, label=y, patient=groups)
    wanted = json.loads(program("cv", table, "--folds", "3", "--repeats", "2", "--json", *FLAGS))
    for name, score in found.scores.items():
        assert score[:3] == (wanted[name], wanted[f"{name}_ci_low"], wanted[f"{name}_ci_high"])
    assert found.classes.tolist() == ["tumour", "unaffected"]
    areas = [metrics.roc_auc_score(y, repeat[:, 1]) for repeat in found.predictions]
    assert found.scores["auc"].mean == pytest.approx(np.mean(areas))
    assert_array_equal(found.folds[:, ::2], found.folds[:, 1::2])
    assert not hasattr(model, "classes_")
    found.report(tmp_path / "report.html")
    assert "ROC curve" in (tmp_path / "report.html").read_text()
    assert_array_equal(cross_validate(model, bags, y, folds=groups % 2).folds, [groups % 2])


@pytest.mark.parametrize(
    "classes", [("MUT", "WT"), (10, 9, -1), (True, False), (2.0, 1.0), ("b", "B", "a")]
)
def test_classes_are_in_scikit_learns_order(classes):
    bags, y = shifted(48, classes=classes)
    model = Classifier(**APT).fit(bags, y.tolist())
    assert_array_equal(model.classes_, np.unique(y), strict=True)
    bags, y = shifted(12, 1, classes)
    assert_array_equal(model.predict(bags), y, strict=True)
    assert_array_equal(model.classes_[model.predict_proba(bags).argmax(1)], y)
    assert model.score(bags, y) == 1
    if len(classes) == 2:
        firsts = [scores[0] > 0 for scores in model.instance_scores(bags)]
        assert_array_equal(firsts, y == model.positive_class_)


def test_scikit_learn_drives_the_estimators():
    selection = pytest.importorskip("sklearn.model_selection")
    from sklearn import base, exceptions, metrics

    bags, y = shifted(40)
    model = Classifier(**APT)
    assert base.is_classifier(model) and base.is_regressor(Regressor())
    assert repr(base.clone(model)) == "Classifier(hidden=16, learning_rate=0.02, calibration=False)"
    with pytest.raises(exceptions.NotFittedError):
        model.predict(bags)
    assert selection.cross_val_score(model, bags, y, cv=2, scoring="roc_auc").min() > 0.9
    search = selection.GridSearchCV(
        model, {"learning_rate": [1e-9, 0.02]}, cv=2, scoring="neg_log_loss"
    )
    assert search.fit(bags, y).best_params_ == {"learning_rate": 0.02}
    values = [bag[:, 0].max() for bag in bags]
    regressor = Regressor(**APT).fit(bags, values)
    assert regressor.score(bags, values) == pytest.approx(
        metrics.r2_score(values, regressor.predict(bags))
    )
    assert selection.cross_val_score(Survival(**APT), bags, survival_of(bags), cv=2).min() > 0.6


def test_survival_takes_each_usual_form_and_scores_as_lifelines():
    pandas, utils = pytest.importorskip("pandas"), pytest.importorskip("lifelines.utils")
    bags, _ = shifted()
    y = survival_of(bags)
    model = Survival(**BRIEF).fit(bags, y)
    risks = model.predict(bags)
    assert model.score(bags, y) == pytest.approx(utils.concordance_index(y[:, 0], -risks, y[:, 1]))
    records = np.rec.fromarrays([y[:, 1] == 1, y[:, 0]], names="status,days")
    for form in (records, pandas.DataFrame({"event": y[:, 1], "days": y[:, 0]})):
        assert_array_equal(Survival(**BRIEF).fit(bags, form).predict(bags), risks)
    with pytest.raises(ValueError, match="1 is a censored time"):
        model.fit(bags, pandas.DataFrame(y, columns=["months", "censorship"]))


def test_several_labels():
    bags, y = shifted(48, classes=(0, 1, 2))
    both = np.stack([y, y == 1], 1)
    model = Classifier(**APT).fit(bags, both)
    assert [part.shape for part in model.predict_proba(bags)] == [(48, 3), (48, 2)]
    assert_array_equal(model.predict(bags), both)
    assert model.instance_scores(bags)[0].shape == (3, 2)
    found = cross_validate(Regressor(**BRIEF), bags, both, folds=2)
    assert (found.predictions.shape, [*found.label_scores]) == ((1, 48, 2), ["label1", "label2"])


def test_a_fitted_estimator_pickles(device):
    bags, y = shifted()
    model = Classifier(device=device, **BRIEF).fit(bags, y)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.get_params() == model.get_params()
    assert_array_equal(copy.predict_proba(bags), model.predict_proba(bags))
    assert_array_equal(copy.predict(bags), model.predict(bags))


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_frames_give_the_programs_model(tmp_path, library):
    module = pytest.importorskip(library)
    bags, y = shifted()
    cells = [
        {
            "a": bag[:, 0].tolist(),
            "b": [None if v > 1 else int(v * 3) for v in bag[:, 1]],
            "c": [None if v > 1 else "lung" if v > 0 else "skin" for v in bag[:, 2]],
            "d": [bool(v > 0) for v in bag[:, 3]],
        }
        for bag in bags
    ]
    frame = module.table if library == "pyarrow" else module.DataFrame
    table = write(
        tmp_path / "bags.csv", [np.array([*c.values()], object).T for c in cells], label=y
    )
    program("train", table, "--model", tmp_path / "theirs", *FLAGS)
    Classifier(**BRIEF).fit([frame(c) for c in cells], y).save(tmp_path / "ours")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    model = load(tmp_path / "ours")
    wanted = [
        float(row["probability_yes"])
        for row in csv.DictReader(
            program("predict", table, "--model", tmp_path / "ours").splitlines()
        )
    ]
    turned = [frame(dict(reversed(c.items()))) for c in cells]
    assert_array_equal(model.predict(turned)[:, 1], wanted)
    mixed = [turned[0], [], [*zip(*cells[1].values(), strict=True)]]
    assert_allclose(model.predict(mixed)[:, 1], [wanted[0], np.nan, wanted[1]], atol=1e-6)


def test_tensors_and_arrays_of_any_type_are_taken(device):
    torch = pytest.importorskip("torch")
    bags, y = shifted()
    bags = [np.round(np.abs(bag) * 4) for bag in bags]
    model = Classifier(**BRIEF).fit(bags, y)
    wanted = model.predict_proba(bags)
    tensors = [torch.tensor(bag, device=device, requires_grad=True) for bag in bags]
    assert_array_equal(
        Classifier(**BRIEF).fit(tensors, torch.tensor(y == "yes")).predict_proba(bags), wanted
    )
    for dtype in (torch.bfloat16, torch.float16, torch.float64, torch.uint8):
        assert_array_equal(model.predict_proba([t.to(dtype) for t in tensors]), wanted)
    for dtype in (np.uint16, ">f4", object, np.longdouble):
        assert_allclose(
            model.predict_proba([np.asfortranarray(b, dtype) for b in bags]), wanted, atol=1e-6
        )


def test_a_copy_of_the_label_is_no_feature():
    bags, y = shifted(40)
    leaky = [np.insert(bag, 1, c == "yes", 1) for bag, c in zip(bags, y, strict=True)]
    with pytest.warns(Notice, match="copies of a label.*column 2") as caught:
        model = Classifier(**BRIEF).fit(leaky, y)
    assert (caught[0].message.kind, caught[0].filename) == ("outcomes", __file__)
    assert_allclose(
        model.predict_proba(leaky), Classifier(**BRIEF).fit(bags, y).predict_proba(bags), atol=1e-6
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert len(Classifier(feature_column=2, **BRIEF).fit(leaky, y).model_.features) == 5
    with pytest.raises(ValueError, match="feature 2 is a copy of a label.*all_features"):
        model.fit([bag.astype(np.float16) for bag in leaky], y)


@pytest.fixture
def ctrl_c():
    """A shell starts what it runs in the background with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_progress_is_shown_and_ctrl_c_stops_the_threads(capsys, ctrl_c):
    bags, y = shifted()
    seen = []

    def interrupt(stage, share):
        seen.append((stage, share))
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        cross_validate(Classifier(epochs=100_000, progress=interrupt), bags, y)
    assert [stage for stage, _ in seen] == ["cross-validating"]
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        Classifier(epochs=100_000, progress=True).fit(bags, y)
    assert "\rtraining [...." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (Classifier(), [0, 1], "4 bags, but 2 labels"),
        (Classifier(), [0, 1, None, 1], 'label of bag "2" is missing'),
        (Classifier(), [0.5, 1, 0, 1], "use a Regressor"),
        (Classifier(positive_class=2), [0, 1, 0, 1], 'positive_class "2" is not one of'),
        (Classifier(epochs=0), [0, 1, 0, 1], "epochs: 0 is not a number from 1"),
        (Classifier(epochs=2.5), [0, 1, 0, 1], "epochs cannot be 2.5"),
        (Classifier(pool="best"), [0, 1, 0, 1], '"best" is not among'),
        (Classifier(device="tpu"), [0, 1, 0, 1], "the device is 'tpu'"),
        (Regressor(), [0, 1, np.inf, 2], "not a finite Float32"),
        (Survival(), [0, 1, 0, 1], "needs a time and an event"),
    ],
)
def test_bad_input_is_refused(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(shifted(4)[0], y)
