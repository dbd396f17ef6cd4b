"""JSON, linked tables, fields beside bags, and a table for each bag."""

import datetime
import gzip
import json
import random
from pathlib import Path

import pytest

from programs import cells, mil, npy, refuses, write

QUICK = "--epochs 3 --hidden 8"


def inspected(arguments, **wanted):
    return json.loads(mil(f"inspect {arguments} --json", **wanted).out)


def documents(path, samples):
    write(path, [json.dumps(sample) for sample in samples])


def day(number):
    return datetime.date(2020, 1, 1) + datetime.timedelta(number)


@pytest.fixture
def reads_json():
    documents("probe.json", [{"label": 0, "x": 1}])
    try:
        mil("inspect probe.json")
    except AssertionError:
        refuses("inspect probe.json", "without simdjson")
        pytest.skip("there is no simdjson")


def stays(count=60):
    """The label follows the values of one kind of event."""
    draw = random.Random(1)
    return [
        {
            "label": s % 2,
            "age": draw.randrange(20, 90),
            "events": [
                {"name": name, "value": round(draw.gauss(3 * (s % 2) * (name == "hr"), 1), 2)}
                for name in ["hr", *draw.choices(["hr", "bp", "temp"], k=draw.randrange(5))]
            ],
        }
        for s in range(count)
    ]


def link_stays(samples):
    write("stays.csv", ([f"s{n}", s["age"], s["label"]] for n, s in samples), "stay,age,label")
    rows = [
        (at, [event["value"], f"s{n}", event["name"]])
        for n, s in samples
        for at, event in enumerate(s["events"])
    ]
    # The stays' rows are mingled, and only each one's own keep their order.
    write("events.csv", [row for _, row in sorted(rows, key=lambda r: r[0])], "value,stay,name")
    return "stays.csv --link events.csv:stay"


def answers(arguments):
    return [row[1:] for row in cells(mil(f"predict {arguments}").out)]


def test_json_and_linked_tables_give_the_same_predictions(reads_json):
    samples = stays()
    Path("stays.json.gz").write_bytes(gzip.compress(json.dumps(samples, indent=1).encode()))
    linked = link_stays(list(enumerate(samples)))
    mil(f"train stays.json.gz --model json.model {QUICK}")
    mil(f"train {linked} --model linked.model {QUICK}")
    wanted = answers("stays.json.gz --model json.model")
    assert len({row[1] for row in wanted}) > 30
    assert answers(f"{linked} --model linked.model") == wanted
    assert answers(f"{linked} --model json.model") == wanted
    assert answers("stays.json.gz --model linked.model") == wanted
    refuses("evaluate stays.json.gz --model linked.model", "--allow-training-bags")


def test_a_model_predicts_unseen_missing_and_reordered_fields(reads_json):
    samples = stays()
    documents("train.jsonl", samples)
    mil(f"train train.jsonl --model m {QUICK}")
    changed = [
        {
            "extra": {"deep": [1, 2]},
            "events": [{"value": e["value"], "unit": "x", "name": e["name"]} for e in s["events"]],
            "age": s["age"],
        }
        for s in samples
    ]
    documents("new.jsonl", changed)
    assert answers("new.jsonl --model m") == answers("train.jsonl --model m")
    documents("new.jsonl", [{"events": s["events"]} for s in samples])
    documents("null.jsonl", [{"events": s["events"], "age": None} for s in samples])
    mil("predict new.jsonl --model m", err='count as missing: "age"')
    assert answers("new.jsonl --model m") == answers("null.jsonl --model m")


def test_a_field_of_mostly_unseen_categories_is_refused():
    linked = link_stays(list(enumerate(stays())))
    mil(f"train {linked} --model m {QUICK}")
    wanted, events = answers(f"{linked} --model m"), Path("events.csv").read_text()
    write("events.csv", events.replace("temp", "Temp"))
    assert answers(f"{linked} --model m") == wanted
    write("events.csv", events.replace("hr", "pulse").replace("bp", "pressure"))
    refuses(f"predict {linked} --model m", r'events\[\].name" has 2 categories .* --allow-unseen')
    mil(f"predict {linked} --model m --allow-unseen --allow-shift", err="count as missing")


def test_a_label_in_later_rows_is_not_seen():
    """Each account's rows tell its label from the sample's own day on."""
    draw = random.Random(2)
    samples, rows = [], []
    for account in range(300):
        label, now = draw.randrange(2), draw.randrange(50, 100)
        samples.append([account, day(now), label])
        for late in 0, *(draw.randrange(-50, 30) for _ in range(8)):
            value = draw.gauss(5 * label * (late >= 0), 1)
            rows.append([account, day(now + late), f"{value:.2f}"])
    write("loans.csv", samples, "account,date,label")
    write("moves.csv", rows, "account,date,value")
    command = f"cv loans.csv --link moves.csv:account --folds 3 --json {QUICK}"
    refuses(command, "--as-of date hides them, and --as-of none allows them")
    assert json.loads(mil(f"{command} --as-of none").out)["auc"] > 0.95
    assert 0.38 < json.loads(mil(f"{command} --as-of date").out)["auc"] < 0.62
    write("loans.csv", samples, "account,start date,label")
    refuses(command, "--as-of 'start date' hides them")


def drivers(part):
    """20 drivers with 6 samples each. Their results tell the driver, whose label is random."""
    draw = random.Random(3)
    labels = [draw.randrange(2) for _ in range(20)]
    samples = [[d, day(10 * n + 5), labels[d], part(d, n)] for d in range(20) for n in range(6)]
    results = [[d, day(n), d + draw.random(), n % 3] for d in range(20) for n in range(0, 60, 4)]
    write("top.csv", samples, "who,date,label,split")
    write("results.csv", results, "who,date,pace,grid")
    return "top.csv --link results.csv:who --as-of date"


def test_samples_with_one_history_are_a_group():
    found = inspected(drivers(lambda d, n: ""))
    assert (found["bags"], found["groups"]) == (120, 20)
    assert "who" not in found["fields"]


def test_documents_with_one_history_are_a_group(reads_json):
    draw = random.Random(4)
    pasts = [[{"a": draw.random(), "b": draw.random()} for _ in range(5)] for _ in range(20)]
    samples = [
        {"shop_id": s, "kind_id": draw.randrange(12), "label": draw.randrange(2), "past": past[:n]}
        for s, past in enumerate(pasts)
        for n in (2, 3, 5)
    ]
    documents("all.jsonl", samples)
    found = inspected("all.jsonl")
    assert found["groups"] == 20
    assert "shop_id" not in found["fields"] and found["fields"]["kind_id"] == ["category"]


def test_a_split_may_part_a_group_only_in_time():
    by_time = drivers(lambda d, n: "test" if n > 3 else "train")
    mil(f"cv {by_time} {QUICK}", err="follows time", out="^auc")
    refuses(f"cv {drivers(lambda d, n: 'test' if n % 2 else 'train')}", "group .* --no-groups")


def test_copies_are_a_group_unless_they_come_by_chance(reads_json):
    samples = stays()
    documents("all.jsonl", samples + [s | {"events": s["events"][::-1]} for s in samples[:5]])
    assert inspected("all.jsonl")["groups"] == 60
    documents("few.jsonl", [{"label": n % 2, "tags": ["a", "b"][: n % 3]} for n in range(60)])
    assert "groups" not in inspected("few.jsonl")


def test_ids_and_outcomes_are_no_features_at_any_level(reads_json):
    samples = stays()
    for n, s in enumerate(samples):
        s |= {"file": f"f{n}", "code": f"case_{n:03}", "chart": {"verdict": ["ok", "bad"][n % 2]}}
        s |= {"death_date": str(day(n))} if n % 2 else {}
        for at, event in enumerate(s["events"]):
            event |= {"row": 6 * n + at, "stay_id": n, "uuid": f"u{n}x{at}", "ward": 10 * (n % 2)}
            event |= {"label": int(at == 0 and n % 2), "drug_id": (n + at) % 7}
    documents("all.jsonl", samples)
    kept = {"age", "events", "events[].name", "events[].value", "events[].drug_id"}
    assert set(inspected("all.jsonl")["fields"]) == kept
    found = inspected("all.jsonl --feature-column events.ward --ignore-column name")
    assert set(found["fields"]) == kept - {"events[].name"} | {"events[].ward"}
    found = inspected("all.jsonl --ignore-column events --category-column age")
    assert found["fields"] == {"age": ["category"]}
    refuses("inspect all.jsonl --ignore-column nothing", '"nothing" is not among')


def test_fields_beside_bags_and_a_linked_label():
    draw = random.Random(5)
    for slide in range(60):
        npy(f"bags/s{slide}.npy", [draw.randrange(99) for _ in range(8)])
    write("slides.csv", ([f"s{s}", f"p{s // 2}"] for s in range(60)), "slide,patient")
    clinical = [[f"p{p}", 40 + 9 * (p % 2) + draw.randrange(10), p % 2, p] for p in range(30)]
    write("clinical.csv", clinical, "patient,age,label,months")
    data = "slides.csv --bags bags --link clinical.csv:patient"
    found = inspected(data, err='so these are none: "age", "months"')
    assert (found["groups"], found["features"], "fields" in found) == (30, 2, False)
    data += " --feature-column age"
    assert inspected(data)["fields"] == {"clinical.age": ["number"]}
    assert inspected(f"{data} --merge-by patient")["bags"] == 30
    assert json.loads(mil(f"cv {data} --folds 3 --json {QUICK}").out)["auc"] > 0.85
    mil(f"train {data} --model m {QUICK}")
    assert len(answers("slides.csv --bags bags --link clinical.csv:patient --model m")) == 61
    refuses("predict bags --model m", "takes fields beside")
    refuses("predict slides.csv --bags bags --model m", "--link clinical.csv:patient")


def test_a_table_of_instances_takes_links():
    draw = random.Random(6)
    write("rows.csv", ([f"b{r // 3}", draw.random()] for r in range(60)), "bag,x")
    write("more.csv", ([f"b{b}", b % 2, draw.random()] for b in range(20)), "bag,label,dose")
    found = inspected("rows.csv --link more.csv:bag")
    assert (found["bags"], found["instances"], list(found["fields"])) == (20, 60, ["more.dose"])


def test_a_table_for_each_bag_is_as_one_table():
    draw = random.Random(7)
    rows = [[f"b{r // 4}", r // 4 % 2, draw.randrange(999), draw.randrange(99)] for r in range(80)]
    write("whole.csv", rows, "bag,label,u,v")
    write("labels.csv", [row[:2] for row in rows[::4]], "name,diagnosis")
    for b in range(20):
        own = [row[:1:-1] if b % 2 else row[2:] for row in rows[4 * b : 4 * b + 4]]
        write(f"cells/b{b}.csv", own, "v,u" if b % 2 else "u,v")
    mil(f"train whole.csv --model whole.model {QUICK}")
    mil(f"train labels.csv --bags cells --model cells.model {QUICK}")
    wanted = mil("predict whole.csv --model whole.model").out
    assert mil("predict labels.csv --bags cells --model cells.model").out == wanted
    assert sorted(cells(mil("predict cells --model cells.model").out)) == sorted(cells(wanted))
    Path("cells/b3.csv").unlink()
    refuses("inspect labels.csv --bags cells", 'no file in cells: "b3" on line 5')


def test_a_table_of_events_for_each_bag_is_a_list():
    samples = stays(20)
    write("labels.csv", ([n, s["label"], s["age"]] for n, s in enumerate(samples)), "id,label,age")
    for n, s in enumerate(samples):
        events = [[f"{at}:30", *event.values()] for at, event in enumerate(s["events"])]
        write(f"stays/{n}.txt", [] if n == 4 else events, "Time,Parameter,Value")
    assert inspected("labels.csv --bags stays --feature-column age")["fields"] == {
        "age": ["number"],
        "instances": ["list"],
        "instances[].Parameter": ["category"],
        "instances[].Time": ["number"],
        "instances[].Value": ["number"],
    }
    mil(f"train labels.csv --bags stays --model m {QUICK}")
    assert len(answers("stays --model m")) == 21


def test_no_result_is_written_over_a_linked_table():
    linked = link_stays(list(enumerate(stays())))
    before = Path("events.csv").read_text()
    refuses(f"train {linked} --model events.csv", "events.csv")
    assert Path("events.csv").read_text() == before
    refuses("inspect stays.csv --link events.csv", "a file and its key")
