"""Runs sheaf-mil's defaults on seeded cohorts whose truth is known, and fails if they mislead.

Without signal the mean score must be within .03 of .5, and the interval must hold .5 in 92% to 99%
of the draws. With a weak signal the calibration slope on new bags must be between 0.7 and 1.4.
"""

import argparse
import csv
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

SURVIVAL = ("--time-column", "months", "--event-column", "event")

# What each cohort without signal has, and the flags that it is run with.
NOISE = {
    "classes": ((), ()),
    "classes, 3 repeats": ((), ("--repeats", "3")),
    "classes, subjects": (("subjects",), ()),
    "classes, copies": (("copies",), ()),
    "classes, outcomes": (("outcomes",), ()),
    "survival": (("survival",), SURVIVAL),
    "survival, 3 repeats": (("survival",), (*SURVIVAL, "--repeats", "3")),
    "survival, subjects, copies, outcomes": (
        ("survival", "subjects", "copies", "outcomes"),
        SURVIVAL,
    ),
}


def mil(program, folder, *arguments):
    command = [program, *arguments, "--json", "--threads", "1"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def write_table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def outcome_of(random, risk, is_survival):
    """The log-odds of the label, or the logarithm of the hazard, is `risk`."""
    if not is_survival:
        return {"label": int(random.logistic() < risk)}
    death, lost = random.exponential(30 * np.exp(-risk)), random.exponential(60)
    return {"months": round(min(death, lost) + 0.01, 2), "event": int(death < lost)}


def noise_cohort(random, traits):
    """50 subjects, whose bags resemble each other and say nothing of their outcomes."""
    rows = []
    for subject in range(50):
        columns = outcome_of(random, 0, "survival" in traits)
        if "outcomes" in traits and "survival" in traits:
            columns["censorship"] = 1 - columns["event"]
            columns["survival_months_pfi"] = round(columns["months"] * random.uniform(0.6, 1), 2)
        elif "outcomes" in traits:
            columns["responder"] = columns["label"]
        if "subjects" in traits:
            columns["individual"] = f"d{subject}"
        own = random.normal(size=16) * ("subjects" in traits)
        bags = [own + random.normal(size=(4, 16)) for _ in range(1 + ("subjects" in traits))]
        if "copies" in traits and random.random() < 0.5:
            bags.append(bags[0])
        for bag in bags:
            name = {"bag": f"b{random.integers(1 << 40):x}"}
            rows += [name | columns | {f"x{f}": x for f, x in enumerate(r)} for r in bag.round(3)]
    return rows


def draw_noise(program, name, seed):
    """The score and its interval."""
    traits, flags = NOISE[name]
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "bags.csv"), noise_cohort(np.random.default_rng(seed), traits))
        scores = mil(program, folder, "cv", "bags.csv", "--folds", "5", *flags)
    metric = "c_index" if "survival" in traits else "auc"
    return [scores[metric + end] for end in ("", "_ci_low", "_ci_high")]


def draw_weak(program, is_survival, likeness, seed):
    """For 300 new bags: the risk or log-odds from a model of 150 others, and the outcome.

    A bag's rows share noise of the deviation `likeness`, and a weak shift that tells its risk.
    """
    random = np.random.default_rng(seed)
    direction = random.choice([-1, 1], 384) / np.sqrt(384)
    with tempfile.TemporaryDirectory() as folder:
        for part, count in (("old", 150), ("new", 300)):
            Path(folder, part).mkdir()
            rows = []
            for bag in range(count):
                risk = 1.5 * random.normal()
                shared = likeness * random.normal(size=384)
                shared += 2 * np.sqrt(likeness**2 + 1 / 30) * risk * direction
                features = random.normal(size=(30, 384)) + shared
                np.save(Path(folder, part, f"{part}{bag}.npy"), features.astype(np.float32))
                rows.append({"bag": f"{part}{bag}"} | outcome_of(random, risk, is_survival))
            write_table(Path(folder, f"{part}.csv"), rows)
        flags = SURVIVAL if is_survival else ("--positive-class", "1")
        mil(program, folder, "train", "old.csv", "--bags", "old", "--model", "model", *flags)
        said = {
            bag["bag"]: bag for bag in mil(program, folder, "predict", "new", "--model", "model")
        }
    if is_survival:
        return np.array([[said[row["bag"]]["risk"], row["event"], row["months"]] for row in rows])
    odds = [np.log(p["1"] / p["0"]) for p in (said[row["bag"]]["probabilities"] for row in rows)]
    return np.array([odds, [row["label"] for row in rows]]).T


def logistic_slope(odds, labels):
    inputs, weights = np.c_[odds, np.ones(len(odds))], np.zeros(2)
    for _ in range(20):
        said = 1 / (1 + np.exp(-inputs @ weights))
        curvature = inputs.T * (said * (1 - said)) @ inputs
        weights += np.linalg.solve(curvature, inputs.T @ (labels - said))
    return weights[0]


def cox_slope(risks, events, times):
    order = np.argsort(-times)
    risks, seen, slope = risks[order], events[order] == 1, 0.0
    for _ in range(20):
        total, first, second = (np.cumsum(np.exp(slope * risks) * risks**n) for n in range(3))
        mean = first / total
        slope += (risks - mean)[seen].sum() / (second / total - mean**2)[seen].sum()
    return slope


def check_noise(pool, program, name, seeds):
    scores, lows, highs = np.array(list(pool.map(partial(draw_noise, program, name), seeds))).T
    covered = np.mean((lows <= 0.5) & (highs >= 0.5))
    is_met = abs(scores.mean() - 0.5) <= 0.03 and 0.92 <= covered <= 0.99
    return is_met, f"mean {scores.mean():.3f}, covered in {covered:.1%} of {len(seeds)} draws"


def check_weak(pool, program, kind, seeds):
    is_survival, likeness = kind
    draws = list(pool.map(partial(draw_weak, program, is_survival, likeness), seeds))
    slope_of = cox_slope if is_survival else logistic_slope
    slope = slope_of(*np.concatenate(draws).T)
    quartiles = np.quantile([slope_of(*draw.T) for draw in draws], [0.25, 0.5, 0.75]).round(2)
    return 0.7 <= slope <= 1.4, (
        f"slope {slope:.2f} over {len(seeds)} draws, with the quartiles {quartiles}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mil", type=Path, help="the program sheaf-mil")
    parser.add_argument("--draws", type=int, default=200, help="a tenth as many have a signal")
    parser.add_argument("--jobs", type=int, default=1, help="how many run at once")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern that chooses among the checks")
    arguments = parser.parse_args()
    checks = [(f"no signal: {name}", check_noise, name, arguments.draws) for name in NOISE]
    for name, likeness in product(("classes", "survival"), (0, 1)):
        kind, draws = (name == "survival", likeness), max(arguments.draws // 10, 1)
        checks.append((f"weak signal: {name}, likeness {likeness}", check_weak, kind, draws))
    missed = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for number, (title, check, kind, draws) in enumerate(checks):
            if not re.search(arguments.only, title):
                continue
            seeds = [(arguments.seed, number, draw) for draw in range(draws)]
            is_met, figures = check(pool, arguments.mil.resolve(), kind, seeds)
            print(f"{title}: {figures}{'' if is_met else '  MISSED'}", flush=True)
            missed += not is_met
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
