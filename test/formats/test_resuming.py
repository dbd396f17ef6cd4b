"""sheaf-mil finishes a run of each format that a release was killed in. The model must predict as
that release's own did."""

import json
import shutil
from pathlib import Path

import pytest

from programs import TESTS, cells, has, mil, read, refuses, same

SAVED = TESTS / "formats"


def assert_predicts(model, data, run=None, tolerance=1e-5, suffix="csv"):
    """As the stored predictions of `run` have it, which by default has the name of the data."""

    def fields(text):
        return [
            float(f) if i and has(r"^-?\d", f) else f
            for row in cells(text)
            for i, f in enumerate(row)
        ]

    found = mil(f"predict '{SAVED}/{data}.{suffix}' --model '{model}'").out
    assert fields(found) == pytest.approx(
        fields(read(SAVED / f"{run or data}.predictions.csv")), abs=tolerance
    )


def resume(checkpoint, data, flags, place, suffix="csv"):
    shutil.copy(SAVED / f"{checkpoint}.safetensors", "model.checkpoint")
    return mil(
        f"train '{SAVED}/{data}.{suffix}' {flags} --model model --resume",
        err=f"resuming after epoch {place}",
    ).out


def network_in(model):
    """The bytes of each tensor of a nested network."""
    file = Path(model).read_bytes()
    start = 8 + int.from_bytes(file[:8], "little")
    return {
        name: file[start:][slice(*tensor["data_offsets"])]
        for name, tensor in json.loads(file[8:start]).items()
        if name.startswith("nested.")
    }


def test_format_1():
    resume("mil-checkpoint-1", "mil-checkpoint-1", "--hidden 8,4 --epochs 40 --seed 7", "24 of 40")
    assert_predicts("model", "mil-checkpoint-1")


def test_format_2():
    flags = (
        "--label-column label --label-column size --hidden 8,4 --epochs 40 --patience 40 --seed 7"
        " --ensemble 2 --pool attention,instance,sum,transformer --input-dropout 0.1"
    )
    # The best epoch lies before the checkpoint, so only the last loss shows how training went on.
    assert has(r"^training_loss +0\.805", resume("mil-checkpoint-2", "mil-2", flags, "23 of 40"))
    assert_predicts("model", "mil-2")
    assert_predicts(SAVED / "mil-2.safetensors", "mil-2")


def test_format_2_reads_its_data_literally():
    """This run took a patient and a copy of the label for features, two spellings for two
    categories, and the commoner class for the positive one."""
    resume("mil-literal-2", "mil-literal-2", "--hidden 4 --pool max --epochs 40", "21 of 40")
    assert_predicts("model", "mil-literal-2")


def test_format_3_is_refused_and_left_as_it_is():
    shutil.copy(SAVED / "mil-checkpoint-3.safetensors", "model.checkpoint")
    flags = "--time-column months --event-column event --model model --resume"
    refuses(f"train '{SAVED}/mil-3.csv' {flags}", "has format 3, which no release wrote")
    assert same("model.checkpoint", SAVED / "mil-checkpoint-3.safetensors")


def test_format_4_goes_on_in_an_inner_fold():
    flags = "--time-column months --event-column event --hidden 8,4 --epochs 12"
    flags += " --learning-rate 0.02 --seed 7"
    resume("mil-checkpoint-4", "mil-3", flags, "5 of 12, in inner fold 3")
    # Cox's loss gives a head's bias a gradient of mere rounding, which Adam makes into whole steps.
    assert_predicts("model", "mil-3", "mil-checkpoint-3", 1e-3)
    # The last network is trained after the checkpoint, so an unbroken run gives the same one.
    mil(f"train '{SAVED}/mil-3.csv' {flags} --parts network --model unbroken")
    predict = f"predict '{SAVED}/mil-3.csv' --model"
    assert mil(f"{predict} model").out == mil(f"{predict} unbroken").out


def test_a_model_of_format_3_knows_its_training_bags():
    assert_predicts(SAVED / "mil-3.safetensors", "mil-3")
    refuses(
        f"evaluate '{SAVED}/mil-3.csv' --model '{SAVED}/mil-3.safetensors'",
        "24 of the 24 bags.*same rows as a training bag",
    )


def test_models_of_format_4_predict_as_they_did():
    assert_predicts(SAVED / "mil-4.safetensors", "mil-4", suffix="jsonl")
    assert_predicts(SAVED / "mil-flat-4.safetensors", "mil-3", "mil-flat-4")


def test_format_5_goes_on_with_nested_samples():
    flags = "--hidden 2 --epochs 200 --seed 7 --device cpu"
    resume("mil-checkpoint-5", "mil-4", flags, "46 of 200, in inner fold 4", "jsonl")
    # Over so many epochs another processor's rounding leads to another network. But the last one is
    # trained after the checkpoint, so an unbroken run on this processor gives the same.
    mil(f"train '{SAVED}/mil-4.jsonl' {flags} --model unbroken")
    assert network_in("model") == network_in("unbroken") != {}
