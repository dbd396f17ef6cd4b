"""sheaf.mil on dictionaries and nested columns, against the program on JSON."""

import csv
import datetime
import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sheaf

pytestmark = pytest.mark.filterwarnings("ignore::sheaf.mil.Notice")

Y = np.arange(40) % 2


def patients():
    random = np.random.default_rng(0)
    return [
        {
            "age": None if number == 3 else int(random.integers(20, 90)),
            "seen": datetime.date(2020, 2, 1 + number % 9),
            "home": {"urban": bool(random.integers(2))},
            "visits": [
                {
                    "day": datetime.datetime(2020, 1 + visit // 3, int(random.integers(1, 28)), 6),
                    "ward": str(random.choice(["a", "b"])),
                    "cost": float(random.normal(2 * label)),
                    "drugs": [f"d{d}" for d in random.integers(4, size=random.integers(3))],
                }
                for visit in range(random.integers(5))
            ],
        }
        for number, label in enumerate(Y)
    ]


def classifier(**more):
    return sheaf.mil.Classifier(hidden=8, epochs=3, device="cpu", **more)


@pytest.fixture(scope="module")
def model():
    return classifier(as_of="seen").fit(patients(), Y)


def test_dictionaries_give_the_programs_model(model, tmp_path):
    lines = (p | {"label": int(label)} for p, label in zip(patients(), Y, strict=True))
    (tmp_path / "p.jsonl").write_text("\n".join(json.dumps(p, default=str) for p in lines))
    program = [sys.executable, "-c", "from sheaf._program import main; main()"]
    for command in "train --as-of seen --hidden 8 --epochs 3", "predict":
        arguments = [*command.split(), tmp_path / "p.jsonl", "--model", tmp_path / "m"]
        done = subprocess.run(program + arguments, capture_output=True, text=True, check=True)
    found = model.predict_proba(patients())
    assert len(set(found[:, 1])) > 30
    assert_array_equal(sheaf.mil.load(tmp_path / "m").predict(patients()), found)
    rows = list(csv.reader(done.stdout.splitlines()))[1:]
    assert_allclose([float(row[3]) for row in rows], found[:, 1], atol=1e-5)


def test_frames_with_nested_columns_are_dictionaries(model):
    arrow, pandas = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    wanted = model.predict_proba(patients())
    table = arrow.Table.from_pylist(patients())
    chunked = arrow.concat_tables([table[:7], table[7:]])
    as_frames = [p | {"visits": pandas.DataFrame(p["visits"])} for p in patients()]
    for samples in table, chunked, arrow.array(patients()), table.to_pandas(), as_frames:
        assert_array_equal(model.predict_proba(samples), wanted)
    assert_allclose(model.predict_proba(table.to_batches()[0][5:20]), wanted[5:20], atol=1e-6)
    polars = pytest.importorskip("polars")
    assert_array_equal(model.predict_proba(polars.from_arrow(table)), wanted)


def test_a_matrix_in_a_dictionary_is_a_bag_of_instances():
    random = np.random.default_rng(1)
    slides = [random.normal(size=(5, 3)) for _ in Y]
    bags = [
        {"slide": s, "age": np.float32(y + random.normal(0, 0.3))}
        for s, y in zip(slides, Y, strict=True)
    ]
    model = classifier().fit(bags, Y)
    assert len(model.model_.features) == 3
    assert model.score(bags, Y) > 0.8
    with pytest.raises(ValueError, match='fields such as "age"'):
        model.predict(slides)
    with pytest.raises(ValueError, match="takes bags of instances with 3 features"):
        model.predict([{"age": 1}])


def test_bags_of_words():
    bags = [["salt", f"spice {n % 7}", ["rice", "pasta"][y]] for n, y in enumerate(Y)]
    assert classifier().fit(bags, Y).predict([["pasta"], ["rice"]]).tolist() == [1, 0]


def transactions():
    pandas = pytest.importorskip("pandas")
    cards = np.tile(np.arange(len(Y)), 3)
    days = np.datetime64("2020-01-01") + np.arange(len(cards))
    amounts = np.random.default_rng(2).normal(3 * Y[cards])
    return pandas.DataFrame({"card": [f"c{c:02}" for c in cards], "day": days, "amount": amounts})


def test_groups_of_frames_with_dates():
    frame = transactions()
    model = classifier().fit(frame.groupby("card"), Y)
    wanted = model.predict_proba(
        [{"instances": rows[["day", "amount"]]} for _, rows in frame.groupby("card")]
    )
    assert_array_equal(model.predict_proba(frame.groupby(["card"])), wanted)
    assert model.score(frame.groupby("card"), Y) > 0.9
    flat = classifier(ignore_column="day").fit(frame.groupby("card"), Y)
    assert flat.model_.features == ("amount",)
    assert len(flat.instance_scores(frame.groupby("card"))) == len(Y)
    rows = pytest.importorskip("polars").from_pandas(frame)
    assert_array_equal(model.predict_proba(rows.group_by("card", maintain_order=True)), wanted)
    with pytest.raises(ValueError, match="maintain_order"):
        model.predict(rows.group_by("card"))


def test_a_remedy_for_several_columns_is_a_list():
    frame = transactions().astype({"day": str}).assign(fee=[f"{n} EUR" for n in range(120)])
    with pytest.raises(ValueError, match=r"ignore_column=\[1, 3\]"):
        classifier().fit(frame.groupby("card"), Y)


def test_a_search_routes_groups_to_fit():
    sklearn = pytest.importorskip("sklearn")
    from sklearn.model_selection import GridSearchCV, GroupKFold

    given = []

    class Watched(sheaf.mil.Classifier):
        def fit(self, bags, y, groups=None):
            given.append(groups)
            return super().fit(bags, y, groups)

    with sklearn.config_context(enable_metadata_routing=True):
        for asks in True, False:
            model = Watched(hidden=4, epochs=1, device="cpu").set_fit_request(groups=asks)
            search = GridSearchCV(model, {"seed": [0]}, cv=GroupKFold(2), refit=False)
            search.fit(patients(), Y, groups=np.arange(len(Y)) // 2)
    assert [groups is not None for groups in given] == [True, True, False, False]


def test_what_is_no_document_is_refused():
    endless = {}
    endless["more"] = [endless]
    for bags, cause in [
        ([endless], "32 deep"),
        ([{"x": object()}], "cannot hold a object"),
        ([{"x": 1j}], "cannot hold a complex"),
        ([{"x": 1}, np.ones((2, 2))], "others are dictionaries"),
    ]:
        with pytest.raises(ValueError, match=cause):
            classifier().fit(bags, Y[: len(bags)])
    with pytest.raises(ValueError, match="which only documents have"):
        classifier(as_of="day").fit([np.ones((2, 2))] * 2, [0, 1])
