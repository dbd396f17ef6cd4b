"""Columns and bags that would make a score mislead."""

import math
import re
from types import SimpleNamespace

import pytest

from programs import cells, has, mil, npy, read, refuses, same, trains, write


def donors(header, more, label=lambda s: s.coin):
    """Writes and returns data.csv: 40 donors with 3 bags of 2 rows each. The features tell the
    donor but not the label, which by default is the donor's and random. `more` gives the last
    columns, from the donor d, bag b, row r and label y, and the random u() and the donor's own."""
    seed = 12345

    def u():
        nonlocal seed
        seed = seed * 16807 % 2147483647
        return seed / 2147483647

    def cell(value):
        return (
            value
            if isinstance(value, str)
            else f"{int(value)}"
            if value % 1 == 0
            else f"{value:.6g}"
        )

    data, s = [f"bag,label,x1,x2,x3,x4,x5,x6,{header}".split(",")], SimpleNamespace(u=u)
    for d in range(1, 41):
        s.d, s.own, s.coin = d, u(), int(2 * u())
        s.first = getattr(s, "first", s.own)
        centres = [30 * u() for _ in range(6)]
        for b in range(3 * d - 2, 3 * d + 1):
            s.b = b
            s.y = label(s)
            for r in (2 * b - 1, 2 * b):
                s.r = r
                features = [centre + u() for centre in centres]
                last = more(s)
                data.append(
                    [
                        *map(
                            cell,
                            [
                                f"s{b}",
                                s.y,
                                *features,
                                *(last if isinstance(last, tuple) else [last]),
                            ],
                        )
                    ]
                )
    write("data.csv", data)
    return data


def shows(pattern, arguments="data.csv"):
    """inspect's JSON has the pattern, and no refusal."""
    out = mil(f"inspect {arguments} --json", out=pattern).out
    assert "cannot be trained on" not in out
    return out


def coin(s):
    return s.coin


def by_turns(s):
    return s.b % 2


def donor(s):
    return f"D{s.d}"


def noise(s):
    return s.u()


def test_a_subject_is_on_one_side():
    donors("individual", donor)
    cv = "cv data.csv --folds 5 --bootstrap 0 --hidden 32 --epochs 30 --learning-rate 0.01"
    assert has("^features +6$", mil(f"{cv} --predictions folds.csv", out=r"^auc +0\.[2-6]").out)
    assert len({((int(row[0][1:]) + 2) // 3, row[2]) for row in cells(read("folds.csv"))[1:]}) == 40
    mil(f"{cv} --no-groups", out=r"^auc +(1|0\.[89])")


@pytest.mark.parametrize(
    ("name", "value", "label"),
    [
        ("Patient ID", lambda s: s.d, by_turns),
        ("case_id", lambda s: f"c{s.d}", by_turns),
        ("subjID", lambda s: f"2024010{s.d:05}", by_turns),
        ("who", donor, coin),
        ("who", lambda s: 7 if s.d == 1 else donor(s), coin),
        ("who", lambda s: chr(97 + s.d % 7) + chr(97 + s.d % 11), coin),
        ("who", donor, lambda s: s.coin if s.b % 17 else 1 - s.coin),
        ("nr", lambda s: s.d, coin),
        ("nr", lambda s: s.d, lambda s: s.d > 20),
        ("nr", lambda s: 17 + 9 * s.d, lambda s: s.d > 20),
        ("nr", lambda s: int(1e6 * s.own), coin),
        ("nr", lambda s: s.d, lambda s: s.own),
    ],
)
def test_a_subject_is_known_by_its_name_or_its_structure(name, value, label):
    donors(name, value, label)
    shows('"features":6,.*"group":"column 9 .*"groups":40')


def test_a_subject_is_known_without_a_header_or_from_the_bags_names():
    write("bare.csv", donors("who", donor)[1:])
    shows('"groups":40', "bare.csv --bag-column 1 --label-column 2")
    trains("bare.csv", "--bag-column 1 --label-column 2")
    mil("predict bare.csv --model bare.csv.model", out="^s120,")
    for label, name in [
        (coin, lambda d, b: f"m{d}_{b}"),
        (by_turns, lambda d, b: f"TCGA-A1-{1000 + d}-0{b}"),
    ]:
        data = donors("z", noise, label)
        for row in data[1:]:
            row[0] = name((int(row[0][1:]) + 2) // 3, row[0][1:])
        write("data.csv", data)
        shows('"groups":40')


@pytest.mark.parametrize(
    ("features", "value", "label"),
    [
        (8, lambda s: "F" if s.own < 0.5 else "M", coin),
        (11, lambda s: f"site{s.d % 5}", coin),
        (26, lambda s: f"site{s.d % 20}", by_turns),
        (10, lambda s: f"site{s.d % 4}", lambda s: s.d % 2),
        (7, lambda s: int(20 + 40 * s.own), lambda s: s.own >= 0.5),
        (7, lambda s: s.d % 10, lambda s: s.d % 10 > 4),
        (7, lambda s: 5 * s.y + s.u(), coin),
        (7, lambda s: 3 * s.y + s.own, coin),
        (7, lambda s: s.y + s.first / 4 + s.b / 999, lambda s: s.own),
    ],
)
def test_categories_and_strong_features_stay(features, value, label):
    donors("z", value, label)
    assert not has('"groups?":', shows(f'"features":{features},'))


def test_a_feature_that_tells_the_label_is_named():
    donors("z", lambda s: 3 * s.y + s.own)
    shows("tell the label without a mistake")


def test_a_subject_in_a_table_of_labels():
    for bag in range(1, 121):
        npy(f"bags/s{bag}.npy", [bag, 1, 2, 3])
    data = donors("who,sex", lambda s: (donor(s), "F" if s.d % 2 else "M"))[::2]
    write("labels.csv", [row[:2] + row[8:] for row in data])
    slides = "labels.csv --bags bags"
    shows('"group":"column 3 .*"groups":40', slides)
    shows('"groups":40', f"{slides} --ignore-column who")
    assert '"groups":' not in shows('"bags":120', f"{slides} --no-groups")
    write("cases.csv", [[row[0], row[8]] for row in data[1:]], "bag,case_id")
    refuses("cv cases.csv --bags bags", "which column is the label")
    write("apart.csv", ["s1,s3", "s2,s4"], "train,test")
    refuses(f"cv {slides} --splits apart.csv", 'group "D1" is in split .*--no-groups')


def test_a_subject_in_two_parts_is_refused():
    donors("patient,part", lambda s: (f"p{s.d}", "train" if s.b % 3 else "test"))
    refuses("cv data.csv --split-column part", 'group "p1" is in split .*--no-groups')
    donors("patient,part", lambda s: (f"p{s.d}", s.b % 3))
    refuses("cv data.csv --fold-column part", 'group "p1" is in fold .*--no-groups')
    mil("cv data.csv --fold-column part --no-groups --epochs 1", out="^folds +3$")


def test_splits_may_list_subjects():
    donors("patient", lambda s: s.d)
    write("data.csv", re.sub("(?m)^s", "", read("data.csv")))
    write("numbers.csv", [[d, d + 30 if d <= 10 else ""] for d in range(1, 31)], "train,test")
    shows(
        r'"numbers":\{"train":90,"val":0,"test":30\}',
        "data.csv --splits numbers.csv --group-column patient",
    )
    donors("patient", lambda s: f"p{s.d}")
    write("names.csv", ["p1,p3", "p2,"], "train,test")
    shows(r'"names":\{"train":6,"val":0,"test":3\}', "data.csv --splits names.csv")


def test_copies_and_spellings_are_one_group():
    data = donors("serial", lambda s: s.r)
    copies = [[f"copy{row[0]}", *row[1:8], 241 + n] for n, row in enumerate(data[10:0:-1])]
    write("data.csv", data + copies)
    shows('"bags":125,.*"groups":120')
    assert '"groups":' not in shows('"bags":125', "data.csv --no-groups")
    donors("who", lambda s: f"{'p' if s.b % 2 else 'P'}{s.d}", by_turns)
    shows('"groups":40', "data.csv --group-column who")
    shows('"groups":80', "data.csv --group-column who --keep-spellings")
    donors("part", lambda s: f"{s.d % 2}{'.0' * (s.d > 20)}")
    mil("cv data.csv --fold-column part --epochs 1", out="^folds +2$")
    # Bags of a few bits are alike by chance.
    write("bits.csv", [row[:2] + row[8:] for row in donors("z", lambda s: int(2 * s.u()))])
    assert '"groups":' not in shows('"bags":120', "bits.csv")


def test_a_split_is_found():
    for name, parts in [
        ("is_test", (0, 1)),
        ("is_train", ("True", "False")),
        ("arm", ("Train", "Test")),
        ("split", ("train", "test")),
    ]:
        donors(name, lambda s, parts=parts: parts[s.d > 30])
        shows('"features":6,.*"train":90,"val":0,"test":30')
    assert has("^bags +90$", trains("data.csv").out)
    mil("evaluate data.csv --model data.csv.model", out="^bags +30$")
    mil("predict data.csv --model data.csv.model", out="^s1,")
    refuses("cv data.csv --folds 3", "its own split.*--no-splits")
    mil(
        "cv data.csv --folds 3 --no-splits --epochs 1 --json",
        out='"bags":120,"instances":240,"features":6,"folds":3',
    )
    donors(
        "fold_0,fold_1,fold_2",
        lambda s: tuple("test" if s.d % 3 == f else "train" for f in range(3)),
    )
    mil("cv data.csv --epochs 1 --json", out='"features":6,"folds":3')
    refuses("train data.csv --model model", "3 splits.*--split-column.*--no-splits")
    trains("data.csv", "--split-column fold_1")
    donors("kfold", lambda s: s.d % 4)
    mil("cv data.csv --epochs 1 --json", out='"features":6,"folds":4')
    assert has("^bags +120$", trains("data.csv").out)
    donors("split", lambda s: s.d % 2)
    refuses("cv data.csv", "looks like a split.*--fold-column 9.*--no-splits")
    donors("split", lambda s: "train" if s.r % 2 else "test")
    refuses("cv data.csv", "differs within a bag")


@pytest.mark.parametrize(
    ("name", "value", "label"),
    [
        ("z", lambda s: s.y, coin),
        ("z", lambda s: 5 - 3 * s.y + s.u() / 100, coin),
        ("diagnosis", lambda s: "sick" if s.y else "well", coin),
        ("z", lambda s: math.log(s.y), lambda s: s.b + s.u()),
        ("z", lambda s: s.y * 7 % 3, lambda s: s.b % 3),
        ("label_is_two", lambda s: s.y == 2, lambda s: s.b % 3),
        ("z", lambda s: s.r + 1000, coin),
        ("z", lambda s: s.b, lambda s: s.b > 60),
        ("Unnamed: 0", lambda s: s.r % 100, coin),
        ("survival_months", lambda s: s.own, coin),
    ],
)
def test_outcomes_and_ids_are_no_features(name, value, label):
    donors(name, value, label)
    shows('"features":6,')
    shows('"features":[78],', f"data.csv --feature-column '{name}'")


def months(s):
    return 1 + 99 * s.u()


def test_names_of_rows_and_other_endpoints_are_no_features():
    donors("row_id", lambda s: f"r{s.r}")
    shows('"features":6,')
    donors(
        "event,censorship,survival_months_pfi,z,age",
        lambda s: (
            s.b % 2,
            1 - s.b % 2,
            s.y / (1 + s.own),
            s.y if s.b % 3 else s.y / 3,
            40 + s.own,
        ),
        months,
    )
    shows('"features":7,', "data.csv --time-column label --event-column event")
    shows('"features":10,', "data.csv --time-column label --event-column event --all-features")


def test_files_with_a_copy_of_the_label_are_refused():
    for bag in range(1, 21):
        npy(f"bags/s{bag}.npy", [bag, bag % 2, 63, bag % 2])
    write("labels.csv", [[f"s{bag}", bag % 2] for bag in range(1, 21)])
    refuses("cv labels.csv --bags bags", "feature 2 is a copy of a label.*--all-features")
    trains("labels.csv", "--bags bags --all-features")


def test_the_task_is_not_turned_round():
    donors("event,censorship", lambda s: (s.b % 3 > 0, s.b % 3 == 0), months)
    text = write("data.csv", read("data.csv").replace("label", "months"))
    timed = "data.csv --time-column months"
    refuses(
        f"cv {timed} --event-column censorship", "says that 1 is a censored time.*--censored-column"
    )
    refuses(f"cv {timed} --censored-column event", "says that 1 is an event.*--event-column")
    shows('"events":40', f"{timed} --event-column censorship --event-value 1")
    for number, flag in enumerate(["--event-column=event", "--censored-column=censorship"]):
        trains("data.csv", f"--time-column months {flag}")
        mil(
            f"evaluate data.csv --model data.csv.model --allow-training-bags --predictions {number}"
        )
    assert same("0", "1")
    refuses(
        "cv data.csv --label-column months", "look like times.*--time-column 2 --event-column 9"
    )
    shows(
        "regression",
        "data.csv --label-column months --ignore-column event --ignore-column censorship",
    )
    write("sizes.csv", text.replace("months", "size"))
    shows("regression", "sizes.csv --label-column size")


@pytest.mark.parametrize(
    ("rare", "common", "positive"),
    [
        ("MUT", "WT", "MUT"),
        ("WT", "MUT", "MUT"),
        ("MSI", "MSS", "MSI"),
        ("fraud", "legit", "fraud"),
        ("apple", "pear", "apple"),
        ("pear", "apple", "pear"),
        ("HPV-", "HPV+", "HPV[+]"),
        ("0", "1", "1"),
    ],
)
def test_the_positive_class(rare, common, positive):
    donors("z", noise, lambda s: common if s.b % 4 else rare)
    shows(f'"positive_class":"{positive}"')


def test_a_label_that_says_it_is_missing():
    marks = {1: "[Not Available]", 2: "[Not Evaluated]"}
    donors("z", noise, lambda s: marks.get(s.b, "MUT" if s.b % 2 else "WT"))
    refuses("cv data.csv", ":2: the label is missing.*--skip-unlabelled")
    shows(r'"classes":\{"WT":59,"MUT":59\}', "data.csv --skip-unlabelled")
    shows(r'"\[Not Available\]":1', "data.csv --keep-spellings")
