"""Holds the report's bands, calibration, survival statistics and breakdowns to scikit-learn and
lifelines."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import logrank_test
from scipy import stats
from sklearn import calibration, metrics

from programs import mil

SMALL = "--hidden 8 --epochs 4"


def cohort(path, patients, seed, slides=1):
    """Bags of one row, whose feature tells of the patient's label, time and event."""
    random = np.random.default_rng(seed)
    label = random.random(patients) < 0.4
    table = pd.DataFrame(
        {
            "patient": [f"p{seed}-{p}" for p in range(patients)],
            "label": label.astype(int),
            "time": np.ceil(random.exponential(np.where(label, 3, 8))).clip(1, 19),
            "event": (random.random(patients) < 0.7).astype(int),
            "site": random.choice(["north", "south", "west"], patients),
        }
    )
    table = table.loc[table.index.repeat(slides)].reset_index(drop=True)
    table["a"] = 1.5 * table["label"] + random.normal(size=len(table))
    table.rename_axis("bag").to_csv(path)
    return table


def scored(command, table):
    said = mil(f"{command} --json --predictions predictions.csv --report report.html")
    rows = pd.read_csv("predictions.csv", float_precision="round_trip")
    return json.loads(said.out), rows.join(table[["patient", "site"]], on="bag")


def figure(title):
    return Path("report.html").read_text().split(f"<h2>{title}</h2>")[1].split("</figure>")[0]


def paths(title, kind):
    """The points of a chart's paths of one kind, in its axes' units."""
    svg = figure(title)
    width = float(re.findall(r"y='310'[^>]*>([^<]*)", svg)[-1])
    moves = re.findall(rf"class='{kind}'.* d='(.*)'", svg)
    points = [re.findall(r"[ML]([-.\de]+) ([-.\de]+)", d) for d in moves]
    return [(np.array(line, float) - [64, 292]) / [360 / width, -280] for line in points]


def agree(found, wanted, error=1e-4):
    np.testing.assert_allclose(found, wanted, atol=error)


CLASSES = "--feature-column a --ignore-column time --ignore-column event --ignore-column site"
SURVIVAL = "--time-column time --event-column event --ignore-column label --ignore-column site"


def test_calibration_and_the_band_of_an_evaluation():
    cohort("train.csv", 100, 0)
    mil(f"train train.csv {CLASSES} {SMALL} --model model")
    _, rows = scored("evaluate test.csv --model model", cohort("test.csv", 400, 1))
    truth, probability = rows["label"].to_numpy(), rows["probability_1"].to_numpy()
    shares, means = calibration.calibration_curve(
        truth, probability, n_bins=10, strategy="quantile"
    )
    agree(paths("Calibration", "points")[0].T, [means, shares])
    wilson = [stats.binomtest(round(40 * s), 40).proportion_ci(method="wilson") for s in shares]
    agree(paths("Calibration", "bars")[0][:, 1], np.ravel(wilson), 0.02)
    brier = float(re.search(r"Brier score ([.\d]+)", figure("Calibration"))[1])
    agree(brier, metrics.brier_score_loss(truth, probability), 5e-4)

    outline = paths("ROC curve", "band")[0]
    rates, high, low = *outline[:101].T, outline[:100:-1, 1]
    agree(rates, np.linspace(0, 1, 101))
    draws = np.random.default_rng(2).integers(400, size=(300, 400))
    heights = [np.interp(rates, *metrics.roc_curve(truth[d], probability[d])[:2]) for d in draws]
    agree([low[10:], high[10:]], np.quantile(heights, [0.025, 0.975], axis=0)[:, 10:], 0.05)


def test_scores_by_patient_and_by_site():
    table = cohort("all.csv", 60, 0, slides=3)
    scores, rows = scored(f"cv all.csv {CLASSES} {SMALL} --folds 3 --repeats 2 --by site", table)

    def mean_of_repeats(some):
        return np.mean(
            [
                [metrics.roc_auc_score(truth, p), metrics.recall_score(truth, p > 0.5)]
                for _, repeat in some.groupby("repeat")
                for truth, p in [(repeat["label"], repeat["probability_1"])]
            ],
            0,
        )

    patients = rows.groupby(["repeat", "patient"])[["label", "probability_1"]].mean().reset_index()
    wanted = [(scores["by_group"], "groups", patients)]
    wanted += [(scores["by_column"][site], "bags", some) for site, some in rows.groupby("site")]
    assert len(wanted) == 4
    for found, unit, some in wanted:
        assert found[unit] == len(some) / 2
        agree([found["auc"], found["sensitivity"]], mean_of_repeats(some), 1e-12)
        assert found["auc_ci_low"] < found["auc"] <= found["auc_ci_high"]


@pytest.mark.parametrize("command", ["evaluate", "cv"])
def test_risk_groups(command):
    cohort("train.csv", 100, 0)
    table = cohort("test.csv", 120, 1, slides=2)
    if command == "cv":
        scores, rows = scored(f"cv test.csv {SURVIVAL} {SMALL} --folds 3", table)
    else:
        mil(f"train train.csv {SURVIVAL} {SMALL} --model model")
        scores, rows = scored("evaluate test.csv --model model", table)
    inflation = 5 / 3 if command == "cv" else 1
    patients = rows.groupby("patient")[["time", "event", "risk"]].mean()
    patients["high"] = patients.pop("risk") > 0
    halves = [half for _, half in patients.groupby("high")]

    cox = CoxPHFitter().fit(patients, "time", "event").summary.loc["high"]
    reach = 1.959964 * cox["se(coef)"] * np.sqrt(inflation)
    found = [scores[f"hazard_ratio{part}"] for part in ("", "_ci_low", "_ci_high")]
    agree(np.log(found), cox["coef"] + np.array([0, -reach, reach]))
    test = logrank_test(*(half[column] for column in ("time", "event") for half in halves))
    agree(scores["log_rank_chi2"], test.test_statistic, 1e-9)
    assert scores["log_rank_p"] == pytest.approx(stats.chi2.sf(test.test_statistic / inflation, 1))

    title = "Kaplan-Meier curves"
    assert f"Hazard ratio {found[0]:#.3g} " in figure(title)
    ticks = np.array(re.findall(r"y='310'[^>]*>([^<]*)", figure(title)), float)
    at_risk = re.findall(r"class='risk'.*", figure(title))
    drawn = zip(*(paths(title, kind) for kind in ("line", "band", "marks")), at_risk, strict=True)
    for half, (line, band, marks, counts) in zip(halves, drawn, strict=True):
        fitted = KaplanMeierFitter().fit(half["time"], half["event"])
        agree(line[::2], fitted.survival_function_.reset_index())
        bounds = [band[::-1][: len(line) : 2, 1], band[: len(line) : 2, 1]]
        agree(bounds, fitted.confidence_interval_.T)
        censored = np.unique(half["time"][half["event"] == 0])
        agree(marks.T, [censored, fitted.predict(censored)])
        wanted = [np.sum(half["time"] >= tick) for tick in ticks]
        assert [*map(int, re.findall(r">(\d+)<", counts))] == wanted


def test_a_threshold_keeps_its_sensitivity_on_new_bags():
    cohort("train.csv", 600, 0)
    flags = f"{CLASSES} --hidden 16 --threshold sensitivity=0.9"
    threshold = json.loads(mil(f"train train.csv {flags} --model model --json").out)["threshold"]
    scores, rows = scored("evaluate test.csv --model model", cohort("test.csv", 2000, 1))
    assert scores["threshold"] == threshold
    assert (rows["prediction"] == (rows["probability_1"] >= threshold)).all()
    agree(scores["sensitivity"], metrics.recall_score(rows["label"], rows["prediction"]), 1e-12)
    agree(scores["sensitivity"], 0.9, 0.05)
    agree(paths("ROC curve", "marks")[0][0], [1 - scores["specificity"], scores["sensitivity"]])
