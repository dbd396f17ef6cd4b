"""What a model's answers can be trusted for."""

import json
import random
import re
from pathlib import Path
from statistics import fmean

import pytest

from programs import cells, has, mil, read, refuses, write

HEADER = "bag,label,a,cost,c,d,e,f,g,h"


def noise(path, state, bags, signal=0, unit=1):
    """Writes and returns bags of three rows and eight features. `signal` is added to `a` in the odd
    bags, which have the label 1, and `cost` is multiplied by `unit`."""

    def draw():
        nonlocal state
        state = state * 48271 % 2147483647
        return state / 2147483647

    data = []
    for bag in (row // 3 for row in range(3 * bags)):
        values = [draw() + bag % 2 * signal, (1 + draw()) * unit, *(draw() for _ in range(6))]
        data.append([f"b{bag}", bag % 2, *(f"{value:.4f}" for value in values)])
    write(path, data, HEADER)
    return data


def spread(predictions, column, middle):
    """A column's mean distance from `middle`."""
    header, *rows = cells(predictions)
    return fmean(abs(float(row[header.index(column)]) - middle) for row in rows)


def test_noise_gives_no_confident_answers():
    noise("old.csv", 1, 60)
    noise("new.csv", 2, 60)
    mil("train old.csv --model model", out="^bags")
    assert spread(mil("predict new.csv --model model").out, "probability_1", 0.5) < 0.1
    mil("train old.csv --model model --no-calibration", out="^bags")
    assert spread(mil("predict new.csv --model model").out, "probability_1", 0.5) > 0.2


def test_survival_stops_before_it_overfits():
    timed = [[row[0], int(row[0][1:]) * 37 % 61 + 1, *row[1:]] for row in noise("old.csv", 1, 60)]
    write("old.csv", timed, HEADER.replace("label", "t,seen"))
    write(
        "new.csv",
        [[row[0], *row[2:]] for row in noise("new.csv", 2, 60)],
        HEADER.replace("label,", ""),
    )
    train = "train old.csv --time-column t --event-column seen --model model"
    mil(train, out="^best_epoch +[1-5]$")
    # The limit is the standard error of a risk from 30 events.
    assert spread(mil("predict new.csv --model model", out="^bag,risk").out, "risk", 0) < 0.26
    assert "best_epoch" not in mil(f"{train} --no-early-stopping --no-calibration", out="^bags").out
    assert spread(mil("predict new.csv --model model").out, "risk", 0) > 0.7


def test_intervals_at_the_edges():
    noise("apart.csv", 1, 12, 9)
    said = mil("cv apart.csv --folds 3", out=r"^  auc +0\.757. to 1$")
    assert has(r"^  accuracy +0\.757. to 1$", said.out)
    write(
        "rare.csv", [[f"b{n}", int(n > 28), n * 7 % 30 + 0.5] for n in range(1, 31)], "bag,label,x"
    )
    mil("cv rare.csv --folds 2", out=r"^  balanced_accuracy +0\.5 to 0\.5$")


def test_given_folds_with_uneven_classes_are_noticed():
    def cv(positives, flags=""):
        """Folds of ten bags, with so many positive ones. Half of each class has each value."""
        bags = [(fold, int(i < count)) for fold, count in enumerate(positives) for i in range(10)]
        lines = [[f"b{n}", label, fold, n % 2] for n, (fold, label) in enumerate(bags)]
        write("folds.csv", lines, "bag,label,part,x")
        return mil(f"cv folds.csv --fold-column part --no-groups --hidden 4 {flags}")

    # Of the 224 pairs, 24 are ranked rightly by the training bags' shares, and 56 tie.
    said = cv([2, 4, 8])
    found = re.search(r"shares would score 0\.23\. Among .* the AUC is ([\d.]+)", said.err)
    assert float(found[1]) > float(re.search(r"^auc +(\S+)", said.out, re.MULTILINE)[1])
    assert "With --balance" in cv([0, 10, 10, 0]).err
    assert "given folds" not in cv([4, 4, 4]).err + cv([2, 4, 8], "--balance").err


def test_other_data_is_refused():
    noise("old.csv", 1, 30, 1)
    new = noise("new.csv", 2, 30, 1)
    cents = noise("cents.csv", 2, 30, 1, 100)
    noise("hundreds.csv", 2, 30, 1, 0.01)
    mil("train old.csv --model model --epochs 2", out="^bags")
    assert not has('b[12][0-9]"', read("model"))
    assert not refuses(
        "predict cents.csv --model model",
        '"cost" lies far outside.* 30 of the 30 bags.*--allow-shift',
    ).out
    refuses("evaluate hundreds.csv --model model", '"cost" is far smaller')
    said = mil("predict cents.csv --model model --allow-shift", err='^warning: feature "cost"')
    assert spread(said.out, "novelty", 0) > 3
    said = mil(
        "predict new.csv --model model", out="^bag,prediction,probability_0,probability_1,novelty$"
    )
    assert spread(said.out, "novelty", 1) < 0.3
    assert "warning" not in said.err
    write("one.csv", new + [["odd29", *row[1:]] for row in cents[-3:]], HEADER)
    mil(
        "predict one.csv --model model --json",
        out=r'"novelty":[0-9.]+,"notices":\[\{"kind":"novel_bags",'
        r'"message":"1 of the 31 bags, such as ."odd29',
    )


def test_samples_without_numbers_have_no_novelty_and_do_not_set_its_scale():
    draw = random.Random(1)

    def samples(path):
        each = [
            {"label": i % 2, "rows": [{"x": draw.gauss(0, 1)} for _ in range(3 * (i % 3 == 0))]}
            for i in range(300)
        ]
        Path(path).write_text("\n".join(map(json.dumps, each)))

    samples("old.jsonl")
    samples("new.jsonl")
    mil("train old.jsonl --model model --epochs 1")
    novelty = [
        row.split(",")[-1] for row in mil("predict new.jsonl --model model").out.splitlines()[1:]
    ]
    assert [bool(each) for each in novelty] == [i % 3 == 0 for i in range(300)]
    assert 0.75 < fmean(float(each) ** 2 for each in novelty if each) ** 0.5 < 1.25
    mil("predict new.jsonl --model model --json", out='"novelty":null')


def test_training_bags_are_not_scored():
    old, new = noise("old.csv", 1, 30, 1), noise("new.csv", 2, 30, 1)
    mil("train old.csv --model model --epochs 2", out="^bags")
    refuses(
        "evaluate old.csv --model model",
        "30 of the 30 bags.*same rows as a training bag.*--allow-training-bags",
    )
    mil("evaluate old.csv --model model --allow-training-bags --json", out='"kind":"training_bags"')
    mil("evaluate new.csv --model model --json", out=r'"notices":\[\]')
    mil("predict old.csv --model model", out="^b29,")
    write("new.csv", new + [["renamed29", *row[1:]] for row in old[:-4:-1]], HEADER)
    refuses("evaluate new.csv --model model", '1 of the 31 bags, such as "renamed29"')


def test_notices_reach_json_and_the_report():
    data = noise("stained.csv", 1, 12)
    write(
        "stained.csv",
        [[*row, "red" if n % 2 else "blue"] for n, row in enumerate(data)],
        f"{HEADER},stain",
    )
    mil(
        "cv stained.csv --folds 2 --epochs 1 --json --report report.html",
        out=r'"notices":\[\{"kind":"[a-z_]+","message":"[^}]*2 categories[^}]*--ignore-column',
        err="2 categories.*--ignore-column",
    )
    assert has("<p class='notice'>.*2 categories.*--ignore-column", read("report.html"))
    mil(
        "train stained.csv --epochs 1 --json --model model --resume",
        out='"notices":.*"kind":"resume".*2 categories',
    )


def test_scores_outlast_a_failed_output():
    noise("old.csv", 1, 300, 1)
    noise("new.csv", 2, 300, 1)
    small, full = "--epochs 1 --hidden 4", "--instances /dev/full"
    said = mil(
        f"cv old.csv --folds 2 {small} --predictions /dev/full {full} --report report.html",
        code=1,
        out="^auc",
    )
    assert said.err.count("No space left") == 2
    assert "Top instances" in read("report.html")
    mil(f"train old.csv {small} --model model", out="^bags")
    mil(f"evaluate new.csv --model model {full} --predictions bags.csv", code=1, out="^auc")
    assert has("^b299,", read("bags.csv"))
    mil(f"predict new.csv --model model {full}", code=1, out="^b299,")


def test_an_instance_scores_the_same_in_any_bag():
    noise("old.csv", 1, 12, 2)
    mil("train old.csv --model model", out="^bags")
    tumour, normal = "2.5,1.5" + ",.5" * 6, ".5,1.5" + ",.5" * 6
    bags = [f"whole,{tumour}", f"whole,{tumour}", f"focal,{tumour}", f"focal,{normal}"]
    write("new.csv", bags, HEADER.replace("label,", ""))
    mil("predict new.csv --model model --instances rows.csv", out="^whole,1,")
    whole, _, focal, other = (float(row[4]) for row in cells(read("rows.csv"))[1:])
    assert whole == pytest.approx(focal, abs=1e-4)
    assert other < 0 < focal
