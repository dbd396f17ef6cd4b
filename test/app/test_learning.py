"""sheaf-mil's two parts, its baseline and its explanations."""

import csv
import json
import math
import random
import signal
import statistics

import pytest

from planted import write_samples
from programs import MIL, has_trained, mil, read, refuses, same, slides, started, wait_until, write


def records(path):
    return list(csv.DictReader(read(path).splitlines()))


def top_paths(path):
    """Each bag's, in the file's order."""
    tops = {}
    for row in records(path):
        tops.setdefault(row["bag"], row["path"])
    return list(tops.values())


@pytest.mark.parametrize("cause", ["outlier", "category", "word", "inner"])
def test_the_top_path_is_the_planted_cause(cause):
    write_samples("old.jsonl", cause, 160)
    causes = write_samples("new.jsonl", cause, 100, seed=2)
    fields = json.loads(mil("train old.jsonl --model model --json").out)["important_fields"]
    assert next(iter(fields)).replace("[]", "") == "events." + causes[0].split(".")[1].split("[")[0]
    scores = json.loads(mil("evaluate new.jsonl --model model --json --explanations why.csv").out)
    assert scores["auc"] > 0.99
    assert sum(map(str.__eq__, top_paths("why.csv")[1::2], causes)) >= 45


def test_noise_stays_at_chance_with_modest_probabilities():
    write_samples("noise.jsonl", "none", 200)
    scores = json.loads(mil("cv noise.jsonl --folds 3 --epochs 8 --json --predictions p.csv").out)
    assert scores["auc_ci_low"] < 0.5 < scores["auc_ci_high"]
    assert scores["baseline"]["auc_gain_ci_low"] < 0 < scores["baseline"]["auc_gain_ci_high"]
    said = [float(row[f"probability_{row['label']}"]) for row in records("p.csv")]
    assert -statistics.fmean(map(math.log, said)) < math.log(2) + 0.02


def test_the_baseline_is_the_ridge_model_on_the_same_folds():
    write_samples("some.jsonl", "outlier", 60)
    cv = "cv some.jsonl --folds 3 --repeats 2 --json"
    whole = json.loads(mil(f"{cv} --parts network --epochs 1 --report report.html").out)
    alone = json.loads(mil(f"{cv} --parts ridge").out)
    assert whole["baseline"]["auc"] == pytest.approx(alone["auc"])
    assert whole["baseline"]["auc_gain"] == pytest.approx(whole["auc"] - alone["auc"])
    assert whole["fields_alone"]["auc"] < 0.7
    assert alone["fields_alone"]["auc_gain_ci_low"] > 0
    for title in "Baseline", "own fields alone", "Important fields", "events[].value":
        assert title in read("report.html")


def test_the_output_does_not_depend_on_the_threads():
    write_samples("some.jsonl", "word", 600)
    for threads in 1, 3:
        mil(f"train some.jsonl --epochs 1 --threads {threads} --model {threads}")
    assert same("1", "3")


def test_a_table_of_instances_is_explained_value_by_value():
    draw, rows = random.Random(3), []
    for bag in range(80):
        for row in range(5):
            mass = draw.gauss(8 if bag % 2 and row == bag % 5 else 0, 1)
            rows.append([f"b{bag}", bag % 2, draw.choice(["red", "blue"]), round(mass, 3)])
    write("table.csv", rows, "bag,label,colour,mass")
    mil(
        "cv table.csv --folds 2 --explanations why.csv",
        out=r"important_fields\n +instances\[\].mass",
    )
    causes = [f"instances[{bag % 5}].mass" for bag in range(1, 80, 2)]
    found = {row["bag"]: row for row in reversed(records("why.csv"))}
    assert sum(found[f"b{2 * i + 1}"]["path"] == path for i, path in enumerate(causes)) >= 36
    assert float(found["b1"]["value"]) == rows[6][3]


def test_what_cannot_be_explained_is_refused():
    slides()
    refuses("predict bags --model labels.csv.model --explanations why.csv", "pass --instances")
    write_samples("some.jsonl", "outlier", 20)
    mil("train some.jsonl --parts ridge --model model")
    refuses("predict some.jsonl --model model --instances rows.csv", "ask for --explanations")
    refuses("train some.jsonl --model model --pool max", "--pool is for a matrix of instances")


def test_a_field_in_other_units_is_refused():
    write_samples("old.jsonl", "outlier", 60)
    mil("train old.jsonl --parts ridge --model model")
    refuses("evaluate old.jsonl --model model", "same rows as a training bag")
    samples = [json.loads(line) for line in read("old.jsonl").splitlines()]
    for event in (event for sample in samples for event in sample["events"]):
        event["value"] *= 100
    write("cents.jsonl", map(json.dumps, samples))
    refuses("predict cents.jsonl --model model", r'field "events\[\].value" lies far outside')


def test_an_interrupted_run_ends_as_an_unbroken_one():
    write_samples("some.jsonl", "word", 60)
    train = "train some.jsonl --epochs 60 --hidden 8 --model"
    mil(f"{train} unbroken")
    with started([MIL, *train.split(), "model"]) as process:
        wait_until(lambda: has_trained("model.checkpoint"), process)
        process.send_signal(signal.SIGINT)
        process.wait()
    mil(f"{train} model --resume", err="resuming after epoch")
    assert same("model", "unbroken")
