"""Each command at work."""

import os
import re
import signal

import pytest

from programs import MIL, has, has_trained, mil, read, refuses, same, started, wait_until, write

HEADER = "bag,label,x,y"


@pytest.fixture(autouse=True)
def easy(empty_folder):
    data = [
        [f"@b{bag}", "<b>" if bag % 2 else "=off", x, y]
        for bag in range(1, 13)
        for x, y in [(bag % 2 * 9, 2), (0, 1)]
    ]
    write("easy.csv", data, HEADER)
    write("unlabelled.csv", [[row[0], *row[2:]] for row in data], "bag,x,y")
    return data


def test_inspect_and_cv():
    mil("inspect easy.csv", out="^  <b> +6$")
    mil(
        "cv easy.csv --folds 3 --json",
        out=r'^\{"bags":12,"instances":24,"features":2,"folds":3,"repeats":1,"accuracy":1.0,',
    )
    mil(
        "cv easy.csv --folds 3 --repeats 2 --pool max --predictions folds.csv --report report.html",
        out="^auc +1  ± 0 among folds  ± 0 among repeats$",
    )
    assert (
        len(re.findall("(?m)^'@b[0-9]+,[12],[123],('=off,'=off|<b>,<b>),", read("folds.csv"))) == 24
    )
    assert "Predicted &#60;b&#62;" in read("report.html")
    assert not has("<b>|<script|src=|href=", read("report.html"))


def test_train_evaluate_and_predict(easy):
    mil("train easy.csv --model model --positive-class <b>", out="^training_loss")
    mil("evaluate easy.csv --model model --allow-training-bags", out="^accuracy +1$")
    mil(
        "predict unlabelled.csv --model model",
        out="^bag,prediction,probability_=off,probability_<b>,novelty$",
    )
    mil(
        "predict unlabelled.csv --model model --json --instances instances.csv",
        out=r'^\[\{"bag":"@b1","prediction":"<b>","probabilities":',
    )
    assert has("^'@b1,1,2,<b>,[0-9]", read("instances.csv"))

    write("rare.csv", [row for row in easy if row[0] == "@b1" or row[1] == "=off"], HEADER)
    mil("train rare.csv --model rare", err='class "<b>" has only 1 of the bags.*--balance')

    # The order of a file's rows changes nothing.
    write("reversed.csv", easy[::-1], HEADER)
    mil("train reversed.csv --model again --positive-class <b>", out="^bags")
    assert same("model", "again")


def test_training_that_is_stopped_and_resumed_ends_as_if_it_had_not_been():
    train = "train easy.csv --epochs 60 --batch-bags 1"
    mil(f"{train} --model unbroken", out="^bags")
    for number in (signal.SIGINT, signal.SIGKILL):
        again = f"{train} --model {number.name}"
        with started([MIL, *again.split()]) as process:
            wait_until(lambda name=number.name: has_trained(f"{name}.checkpoint"), process)
            process.send_signal(number)
            assert process.wait() == -number
        refuses(again, "go on with --resume")
        refuses(f"{again} --resume --seed 1", "other data or other flags")
        mil(f"{again} --resume", err="resuming after epoch ([1-9]|0 .*fold [2-4])")
        assert same("unbroken", number.name)
        assert not os.path.exists(f"{number.name}.checkpoint")


def test_help_and_errors():
    mil("train easy.csv --model model", out="^bags")
    mil("--help", out="Examples")
    mil("predict --help", out="sheaf-mil predict slides")
    refuses("cv easy.csv --pool product", "product not in", code=2)
    refuses("cv easy.csv --recipe original", "original not in", code=2)
    refuses("cv easy.csv --folds 1", "--folds", code=2)
    refuses("cv easy.csv --hidden 8 --dropout 0.1", "acts between layers", code=2)
    refuses("cv easy.csv --learning-rate nan", "nan is not a number", code=2)
    refuses("cv easy.csv --folds 13", "13 folds are more than the 12 bags")
    refuses("cv absent.csv", "absent.csv: No such file")
    refuses("train easy.csv --model ./easy.csv", "already uses that file")
    refuses("cv easy.csv --report absent/report.html", "its folder cannot be written to")
    refuses("predict easy.csv --model easy.csv", "easy.csv")
    refuses("evaluate unlabelled.csv --model model", "--label-column")
    refuses("predict easy.csv --model model --predictions /dev/full", "No space left", code=1)
    refuses("demo --device cuda", "no GPU is available", code=1, CUDA_VISIBLE_DEVICES="")
