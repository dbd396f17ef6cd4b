"""Holds the scores, curves and heat maps of sheaf-mil to scikit-learn, lifelines and Pillow, and
runs the manual's walk through a cohort."""

import json
import os
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from PIL import Image
from sklearn import metrics

from programs import MIL, TESTS

DOCS = TESTS.parent / "docs"


@pytest.fixture
def random():
    return np.random.default_rng(0)


def cv(labels, *flags):
    """Cross-validates noisy bags, some of them alike, with a row of `labels` each."""
    random = np.random.default_rng(1)
    signal = labels.iloc[:, 0].rank(pct=True).to_numpy()
    rows = labels.assign(
        bag=range(len(labels)), x=np.round(signal * 3 + random.normal(size=len(labels)))
    )
    rows.to_csv("bags.csv", index=False)
    outputs = ["--json", "--predictions", "predictions.csv", "--report", "report.html"]
    command = [MIL, "cv", "bags.csv", "--folds", "3", "--epochs", "5", *outputs, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), pd.read_csv("predictions.csv", float_precision="round_trip")


def curves(title):
    """The lines of one of the report's charts, in its axes' units."""
    svg = Path("report.html").read_text().split(f"<h2>{title}</h2>")[1].split("</svg>")[0]
    width = float(re.findall(r"y='310'[^>]*>([^<]*)", svg)[-1])
    lines = [re.findall(r"[ML]([^ ]*) ([^ML]*)", d) for d in re.findall(r"'line'.* d='(.*)'", svg)]
    return [(np.array(line, float) - [64, 292]) / [360 / width, -280] for line in lines]


def agree(found, wanted):
    np.testing.assert_allclose(found, wanted, atol=1e-4 if np.ndim(wanted) else 1e-12)


def agree_on_class(scores, truth, called, probability):
    agree(scores["auc"], metrics.roc_auc_score(truth, probability))
    agree(scores["average_precision"], metrics.average_precision_score(truth, probability))
    agree(scores["sensitivity"], metrics.recall_score(truth, called))
    agree(scores["specificity"], metrics.recall_score(truth, called, pos_label=0))


def test_two_classes(random):
    scores, rows = cv(pd.DataFrame({"label": random.random(150) < 0.4}).astype(int))
    truth, probability = rows["label"], rows["probability_1"]
    agree_on_class(scores, truth, rows["prediction"], probability)
    agree(
        curves("ROC curve")[0].T, metrics.roc_curve(truth, probability, drop_intermediate=False)[:2]
    )
    precision, recall, _ = metrics.precision_recall_curve(truth, probability)
    agree(curves("Precision and recall")[0][1::2].T, [recall[-2::-1], precision[-2::-1]])
    draws = random.integers(150, size=(1000, 150))
    areas = [metrics.roc_auc_score(truth.values[d], probability.values[d]) for d in draws]
    # Wilson's bounds, for a proportion that has 5/3 of the bootstrap's variance.
    auc = scores["auc"]
    pull = 1.976**2 * 5 / 3 * np.var(areas) / (auc * (1 - auc))
    bounds = np.sort(np.roots([1 + pull, -2 * auc - pull, auc**2]))
    np.testing.assert_allclose([scores["auc_ci_low"], scores["auc_ci_high"]], bounds, atol=0.015)


def test_three_classes(random):
    scores, rows = cv(pd.DataFrame({"label": random.integers(3, size=150)}))
    truth, called, probabilities = (
        rows["label"],
        rows["prediction"],
        rows.filter(like="probability"),
    )
    agree(scores["balanced_accuracy"], metrics.balanced_accuracy_score(truth, called))
    agree(scores["auc"], metrics.roc_auc_score(truth, probabilities, multi_class="ovr"))
    agree(scores["average_precision"], metrics.average_precision_score(truth, probabilities))
    agree(scores["specificity"], np.mean([np.mean(called[truth != c] != c) for c in range(3)]))


def test_several_labels(random):
    labels = pd.DataFrame(random.integers(2, size=(90, 2)), columns=["a", "b"])
    flags = [word for name in "abc" for word in ("--label-column", name)]
    scores, rows = cv(labels.assign(c=random.random(90)), *flags)
    for name in "ab":
        columns = f"label_{name}", f"prediction_{name}", f"probability_{name}_1"
        agree_on_class(scores["tasks"][name], *(rows[column] for column in columns))
    agree(
        scores["auc"], metrics.roc_auc_score(rows[["label_a", "label_b"]], rows.filter(regex="_1$"))
    )
    agree(scores["r2"], metrics.r2_score(rows["label_c"], rows["prediction_c"]))


def test_survival(random):
    labels = pd.DataFrame({"t": random.integers(1, 9, 150), "e": random.integers(2, size=150)})
    scores, rows = cv(labels, "--time-column", "t", "--event-column", "e")
    agree(scores["c_index"], concordance_index(rows["time"], -rows["risk"], rows["event"]))
    halves = rows.groupby(rows["risk"] > 0)
    for line, (_, half) in zip(curves("Kaplan-Meier curves"), halves, strict=True):
        fitted = KaplanMeierFitter().fit(half["time"], half["event"]).survival_function_
        agree(line[::2], fitted.reset_index())


def write_cohort(random):
    """30 patients with two slides each. A tumour is a disc of shifted patches."""
    Path("features").mkdir()
    Path("splits").mkdir()
    slides = pd.DataFrame({"case_id": np.arange(60) // 2, "slide_id": [f"s{i}" for i in range(60)]})
    slides["label"] = np.where(slides["case_id"] % 2, "tumour", "normal")
    slides["months"] = 40 - 25 * (slides["case_id"] % 2) + slides["case_id"] % 7
    slides["event"] = (slides["case_id"] % 5 != 0).astype(int)
    slides.to_csv("slides.csv", index=False)
    grid = np.stack(np.meshgrid(range(24), range(16)), -1).reshape(-1, 2)
    for slide in slides.itertuples():
        places = grid[np.hypot(*((grid - [11.5, 7.5]) / [12, 8]).T) < 1]
        x = random.normal(size=(len(places), 16))
        if slide.label == "tumour":
            x[np.hypot(*(places - random.integers([7, 5], [17, 11])).T) < 3, :4] += 3
        with h5py.File(f"features/{slide.slide_id}.h5", "w") as file:
            file["features"], file["coords"] = x.astype("f2"), places * 256 + [1000, 70]
    for split in range(3):
        parts = ((slides["case_id"] // 2 + split) % 5).map({0: "test", 1: "val"}).fillna("train")
        pd.get_dummies(parts).set_index(slides["slide_id"]).to_csv(
            f"splits/splits_{split}_bool.csv"
        )


def test_the_walk(random):
    write_cohort(random)
    script = "".join(
        re.findall(r"```sh\n(.*?)```", (DOCS / "sheaf-mil-cohort.md").read_text(), re.S)
    )
    environment = os.environ | {"PATH": f"{MIL.parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(re.findall(r"^auc +(\S+)", done.stdout, re.M)[0]) > 0.95
    assert float(re.findall(r"^c_index +(\S+)", done.stdout, re.M)[0]) > 0.6
    assert Path("report.html").read_text().count("class='map'") == 6
    assert len(list(Path("maps").glob("s*.png"))) == 60
    patches = pd.read_csv("patches.csv").query("bag == 's2'")
    picture = Image.open("maps/s2.png")
    assert picture.size == (24 * 8, 16 * 8)
    levels = np.asarray(picture)[4::8, 4::8].astype(int)
    drawn = levels[(patches["y"] - 70) // 256, (patches["x"] - 1000) // 256]
    assert np.abs(drawn - 1 - 254 / (1 + np.exp(-patches["score"]))).max() < 0.501
    assert np.count_nonzero(levels) == len(patches)
