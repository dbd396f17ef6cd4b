"""Splits, names, and bags that are empty or copied."""

import re

import pytest

from programs import (
    arff,
    cells,
    has,
    mil,
    npy,
    read,
    refuses,
    rows,
    same,
    slides,
    table,
    trains,
    write,
)


def split_table(parts=("train", "val", "Test"), path="split.csv"):
    """Bags 1 to 6 are for training, 7 and 8 for validation and the rest for testing."""
    return write(path, rows(lambda bag, _: [parts[(bag > 6) + (bag > 8)]]), "bag,label,x,y,split")


def test_train_takes_only_the_training_bags():
    write("part.csv", split_table().splitlines()[:13])
    trains("split.csv", "--fold-column split")
    trains("part.csv", "--fold-column split")
    assert same("split.csv.model", "part.csv.model")


def test_only_the_test_bags_are_scored():
    write("changed.csv", re.sub(r"(?m)^(b7|b10),(.),0,1", r"\1,\2,50,50", split_table()))
    trains("split.csv", "--fold-column split")
    mil("evaluate split.csv --fold-column split --model split.csv.model", out="^bags +4$")
    mil("cv split.csv --fold-column split --predictions first.csv", out="^folds +1$")
    mil("cv changed.csv --fold-column split --predictions second.csv", out="^folds +1$")
    first, second = cells(read("first.csv")), cells(read("second.csv"))
    assert [row[0] for row in first] == ["bag", "b9", "b10", "b11", "b12"]
    assert first[1] == second[1]


def test_flags_that_cannot_be_honoured():
    split_table("123", "folds.csv")
    refuses("train folds.csv --fold-column split --model model", "only cv can use")
    trains("folds.csv", "--ignore-column split")
    rest = "folds.csv --fold-column split --model folds.csv.model"
    refuses(f"evaluate {rest}", "only cv can use")
    refuses(f"predict {rest}", "takes every bag", code=2)
    split_table((1, 2, "Test"), "mixed.csv")
    refuses("cv mixed.csv --fold-column split", "mark every bag")
    slides()
    refuses("predict bags --model labels.csv.model --bag-column 2", "leave out --bag-column")
    refuses("inspect labels.csv --bags bags --instance-column 1", "leave out --instance-column")
    write("a.arff", arff("{0,1}", 'a,"1,2,7",0'))
    refuses("inspect a.arff --separator tab", "leave out --separator")


def test_other_labels_are_not_features():
    write("labels.csv", rows(lambda *_: [0, 1]), "bag,label,x,y,instance_label,class")
    mil("inspect labels.csv --label-column label", out="^features +2$")
    mil("inspect labels.csv --label-column label --feature-column class", out="^features +3$")


def test_copies_are_named():
    write("twins.csv", table() + "twin,1,0,1\ntwin,1,9,3.5\n")
    mil("inspect twins.csv", err='the same rows.*: "b3" and "twin";')
    slides()
    npy("bags/s5.npy", [2, 1, 1, 1])
    mil("cv labels.csv --bags bags --folds 2", err='the same rows.*: "s1" and "s5";')


def test_only_known_extensions_are_dropped():
    labels = slides()
    write("loose.csv", labels.replace("s1,", "s1.rescan,"))
    refuses("inspect loose.csv --bags bags", '"s1.rescan" has no file')
    write("known.csv", labels.replace("s1,", "s1.ome.tiff,").replace("s2,", "s2.SVS,"))
    mil("inspect known.csv --bags bags", out="^bags +6$")


def test_names_spelt_in_two_ways():
    write("names.csv", ["1,0,p,1", "1.0,0,P,2", "2,1,q,3"], "bag,label,who,x")
    mil(
        "inspect names.csv --group-column who",
        out='one group: "1" and "1.0";',
        err='"P" and "p", are read as one',
    )
    write("names.csv", ["é,no,1", "É,no.,2", "甲,yes,3", "乙,ｙｅｓ,4"], "bag,label,x")
    said = mil("inspect names.csv", out='one group: "é" and "[^"]*";')
    assert '"no." differs only in spelling from "no"' in said.out


@pytest.mark.parametrize("mark", ["NA", "nan", "?", "#REF!", "None"])
def test_missing_names_are_not_names(mark):
    write("bag.csv", ["a,0,p,1", f"{mark},1,q,2"], "bag,label,who,x")
    refuses("inspect bag.csv --ignore-column who", ":3: the bag is missing")
    write("who.csv", ["a,0,p,1", f"b,1,{mark},2"], "bag,label,who,x")
    refuses("inspect who.csv --group-column who", ":3: the group is missing")
    refuses("inspect who.csv --fold-column who", ":3: the fold is missing")
    trains("who.csv", "--instance-column who")
    mil("predict who.csv --model who.csv.model --instances -", out="^b,1,3,,1,")


def test_a_missing_label_is_no_class():
    write("label.csv", ["a,yes,1", "b,<NA>,2"], "bag,label,x")
    refuses("inspect label.csv", ":3: the label is missing")


def test_a_bag_without_values_is_named():
    table()
    trains("clean.csv")
    write("blank.csv", ["a,1,2", "blank,NaN,", "blank,?,NA"], "bag,x,y")
    mil(
        "predict blank.csv --model clean.csv.model",
        err='warning: .*only missing values.*: "blank"$',
    )


def test_a_slide_without_rows_stops_nothing():
    slides()
    model = "--model labels.csv.model"
    wanted = re.sub("(?m)^s1,.*", "s1,,,,", mil(f"predict bags {model}").out)
    npy("bags/s1.npy", [])
    found = mil(
        f"predict bags {model} --instances patches.csv", err='warning: .*no rows.*: "s1"$'
    ).out
    assert [line[:10] for line in found.split()] == [line[:10] for line in wanted.split()]
    assert len(cells(read("patches.csv"))) == 11
    mil(f"predict bags {model} --json", out=r'^\[\{"bag":"s1","prediction":null,')
    mil(
        f"evaluate labels.csv --bags bags {model} --predictions scored.csv --allow-training-bags",
        out="^bags +5$",
    )
    assert has("^s1,1,,,,$", read("scored.csv"))
    mil(f"train labels.csv --bags bags {model}", out="^bags +5$")


def test_a_table_of_labels_has_no_instances():
    write("tiles.csv", [f"{line},t" for line in slides().split()[1:]], "slide,label,tile_id")
    mil(
        "predict tiles.csv --bags bags --model labels.csv.model --instances -",
        out="^bag,row,class,",
    )
