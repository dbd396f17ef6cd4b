"""Each of the short samples has learnt by its end."""

import os
from pathlib import Path

import pytest

from programs import BIN, TESTS, run

SHARED = TESTS.parents[1] / "shared/data"
MUSK = Path(os.environ.get("SHEAF_MIL_DATA", SHARED / "mil"), "clean1.data").absolute()
CORA = Path(os.environ.get("SHEAF_CORA", SHARED / "graphs/cora")).absolute()
needs_images = pytest.mark.skipif(
    not os.path.isdir("/usr/share/datasets/fashion-mnist"),
    reason="dataset-fashion-mnist is not installed",
)


def lines_of(sample, *arguments):
    """The words of each line that it prints."""
    return [line.split() for line in run([BIN / f"sheaf-{sample}", *arguments]).out.splitlines()]


def last_line(sample, *arguments):
    return lines_of(sample, *arguments)[-1]


def test_regression():
    [words] = [words for words in lines_of("regression") if words[:2] == ["step", "500:"]]
    assert float(words[-1]) < 0.015


def test_forces():
    words = last_line("forces")
    assert words[0] == "on" and float(words[-1]) < 0.005


def test_boosting():
    words = last_line("boosting")
    assert words[1] == "60:" and float(words[-1]) < 0.13
    assert float(words[3].rstrip(",")) == pytest.approx(0.9, abs=0.01)


def test_bags_of_bags():
    assert float(last_line("bags-of-bags")[-1]) > 0.98


def test_language_model():
    lines = lines_of("language-model", "/usr/share/common-licenses/GPL-3")
    [words] = [words for words in lines if words[:2] == ["held-out", "perplexity"]]
    assert float(words[5].rstrip(",")) < float(words[7]) / 2


def test_mil_on_generated_bags():
    words = last_line("mil-sample")
    assert words[2] == "200" and float(words[-1]) > 0.9


@pytest.mark.skipif(not MUSK.exists(), reason="set SHEAF_MIL_DATA to the public MIL sets")
def test_mil_on_musk():
    words = last_line("mil-sample", MUSK)
    assert words[2] == "92" and float(words[-1]) > 0.8


@pytest.mark.skipif(not CORA.exists(), reason="set SHEAF_CORA to the folder of its .npy files")
def test_cora():
    accuracies = {words[0]: float(words[-1]) for words in lines_of("cora", CORA)}
    assert accuracies["GCN"] >= 0.805 and accuracies["GAT"] >= 0.815


@needs_images
def test_fashion_mnist_in_either_precision():
    plain, mixed = last_line("fashion-mnist"), last_line("fashion-mnist", "--mixed")
    assert plain[1] == mixed[1] == "12" and float(plain[-1]) >= 0.88
    assert float(mixed[-1]) == pytest.approx(float(plain[-1]), abs=0.005)


@needs_images
def test_image_bags():
    words = last_line("image-bags")
    assert words[1] == "2" and float(words[-1]) >= 0.97
