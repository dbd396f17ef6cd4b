"""Thresholds, scores by a column, the report of an evaluation, and a table's heat maps."""

import json
import os
import random

from programs import (
    cells,
    has,
    mil,
    read,
    refuses,
    rows,
    safetensors,
    same,
    slides,
    table,
    trains,
    write,
)

QUICK = "--folds 2 --epochs 2 --hidden 4"
HOSTILE = "</svg><script>\\ & '\x1b"


def noisy(path, flipped=()):
    """60 bags in two fixed folds, of which some have the other label."""
    noise = random.Random(0)
    data = [[b, b % 2 ^ (b in flipped), b // 30, b % 2 + noise.gauss(0, 0.7)] for b in range(60)]
    write(path, data, "bag,label,fold,a")


def test_a_threshold_is_chosen_without_the_scored_bags():
    noisy("first.csv")
    noisy("second.csv", flipped=range(0, 30, 3))
    calls = []
    for file in ("first.csv", "second.csv"):
        flags = "--fold-column fold --threshold sensitivity=0.9 --predictions p.csv"
        mil(f"cv {file} {flags}", out="^threshold +0")
        calls.append([row[4:] for row in cells(read("p.csv"))[1:31]])
    assert calls[0] == calls[1]
    assert any(called == "1" and float(positive) < 0.5 for called, _, positive in calls[0])


def test_a_model_keeps_its_threshold():
    table()
    trains("clean.csv", "--threshold 0.001")
    mil("predict clean.csv --model clean.csv.model", out=r"\A.*\n(b\d+,1,.*\n){12}\Z")
    said = mil("predict clean.csv --model clean.csv.model --json")
    assert {bag["prediction"] for bag in json.loads(said.out)} == {"1"}
    mil(
        "evaluate clean.csv --model clean.csv.model --allow-training-bags --report page",
        out=r"^specificity +0\nthreshold +0.001$",
    )
    assert has("<h2>Threshold</h2>", read("page"))


def test_thresholds_that_cannot_be_had():
    table()
    for value in ("0", "1", "95", "nan", "sensitivity", "sensitivity=1", "recall=0.9"):
        refuses(f"cv clean.csv --threshold {value}", "is neither a probability", code=2)
    refuses("cv clean.csv --threshold sensitivity=0.9 --no-calibration", "inner folds", code=2)
    refuses("cv clean.csv --threshold 0.3 --task regression", "needs a label with two classes")
    mil(f"cv clean.csv {QUICK} --threshold sensitivity=0.99", err="^warning: .*too few training")


def test_scores_by_a_column_change_no_other():
    sites = ["10", "9", HOSTILE, "NA"]
    write("sites.csv", rows(lambda bag, _: [sites[bag % 4]]), "bag,label,x,y,<site>")
    cv = f"cv sites.csv {QUICK} --ignore-column '<site>' --json"
    plain = json.loads(mil(cv).out)
    scores = json.loads(mil(f"{cv} --by '<site>' --report page").out)
    by_site = scores.pop("by_column")
    assert scores == plain
    assert list(by_site) == ["9", "10", "(missing)", HOSTILE]
    assert [(site["bags"], site["auc"]) for site in by_site.values()] == [(3, None)] * 4
    assert "&#60;script&#62;" in read("page") and not has("<script|<site|\x1b", read("page"))
    refuses(f"{cv} --by y", 'bag "b1" has both "1.5" and "1" in column 4')
    refuses(f"{cv} --by centre", '--by "centre" is not among')
    write("many.csv", [[b, b % 2, b + 0.5] for b in range(101)], "bag,label,a")
    refuses("cv many.csv --by a", "has 101 values, but --by takes at most 100")


def test_an_evaluation_of_one_class_has_a_report():
    table()
    trains("clean.csv")
    write("some.csv", [row for row in rows() if row[1] == 1], "bag,label,x,y")
    evaluate = "evaluate some.csv --model clean.csv.model --allow-training-bags --allow-shift"
    mil(f"{evaluate} --report page")
    assert has("<h1>Evaluation of some.csv", read("page")) and "Top instances" in read("page")
    assert not has("nan|ROC|first repeat", read("page"))
    refuses(f"{evaluate} --report clean.csv.model", "already uses that file")


def test_risk_groups_that_lie_apart_have_no_hazard_ratio():
    data = [[b, b + 1, 1, 20.5 - b] for b in range(20)]
    write("times.csv", data, "bag,days,dead,a")
    mil("train times.csv --time-column days --event-column dead --all-features --model model")
    said = mil("evaluate times.csv --model model --allow-training-bags --json --report page")
    scores = json.loads(said.out)
    assert scores["hazard_ratio"] is None and scores["log_rank_p"] < 0.001
    assert "no finite estimate" in read("page")


def cells_of_patients(path, header):
    """Four patients with two slides of a row of three cells, and one cell that lies nowhere."""
    data = [
        [
            f"p{p}",
            f"../{s}",
            p % 2,
            HOSTILE,
            p + s / 2 + c / 8,
            100 * s + 10 * c,
            7 if c < 3 else "NA",
        ]
        for p in range(4)
        for s in range(2)
        for c in range(4)
    ]
    write(path, data, header)


def test_geojson_from_a_table():
    cells_of_patients("cells.csv", "patient,slide,label,instance,a,left,top")
    cv = f"cv cells.csv {QUICK} --merge-by patient --all-features"
    refuses(f"{cv} --geojson maps", "--geojson needs coordinates, .* --x-column")
    refuses(f"{cv} --x-column left", "go together", code=2)
    refuses(f"{cv} --x-column instance --y-column top", "which is no coordinate")
    flags = "--x-column left --y-column top --geojson maps --instances rows.csv --report page"
    mil(f"{cv} {flags}", out="^features +1$")
    assert len(os.listdir("maps")) == 8 and "class='bar'" in read("page")
    found = json.loads(read("maps/p3.%2E%2E%2F1.geojson"))["features"]
    assert [cell["geometry"]["coordinates"] for cell in found] == [
        [[[x, 2], [x + 10, 2], [x + 10, 12], [x, 12], [x, 2]]] for x in (95, 105, 115)
    ]
    assert found[0]["properties"]["name"] == HOSTILE.replace("\x1b", "\\u001b")
    scores = [float(row[-2]) for row in cells(read("rows.csv")) if row[0] == "p3"][4:7]
    assert [cell["properties"]["measurements"]["score"] for cell in found] == scores


def test_drawing_at_x_and_y_does_not_change_the_model():
    table()
    mil(f"cv clean.csv {QUICK} --predictions plain.csv")
    mil(f"cv clean.csv {QUICK} --predictions drawn.csv --geojson maps", err="are features too")
    assert same("plain.csv", "drawn.csv") and len(os.listdir("maps")) == 12


def test_geojson_has_the_patches_of_a_file():
    slides()
    safetensors("bags/sub/new", [[1, 2]] * 2, [[0, 64], [256, 64]], patch_size_level0="512")
    mil("predict bags --model labels.csv.model --allow-shift --geojson maps")
    first, _ = json.loads(read("maps/sub/new.geojson"))["features"]
    assert first["geometry"]["coordinates"] == [[[0, 64], [512, 64], [512, 576], [0, 576], [0, 64]]]
    assert first["properties"].keys() == {"objectType", "color", "measurements"}
