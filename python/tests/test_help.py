"""The package explains itself: its examples run, and its arguments, hints and errors are right."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sheaf
from sheaf import Segments

TABLE = sheaf._table.OPERATIONS
MAKERS = [Segments.from_keys, Segments.from_lengths, Segments.from_offsets, Segments.from_edges]
FUNCTIONS = [f for name in sheaf.__all__ if inspect.isfunction(f := getattr(sheaf, name))]
FUNCTIONS += [*MAKERS, Segments.from_ranges, Segments.from_arrow, Segments.lengths]


def name_of(each):
    return each.__name__


@pytest.mark.parametrize("described", [sheaf, Segments, *FUNCTIONS], ids=name_of)
def test_the_example_runs(described):
    if "import pyarrow" in described.__doc__:
        pytest.importorskip("pyarrow")
    names = {"sheaf": sheaf, "np": np}
    example = doctest.DocTestParser().get_doctest(described.__doc__, names, "", None, 0)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted > 0 and results.failed == 0


@pytest.mark.parametrize("function", FUNCTIONS, ids=name_of)
def test_each_argument_is_explained_and_has_a_type(function):
    parameters = dict(inspect.signature(function).parameters)
    parameters.pop("self", None)
    section = inspect.getdoc(function).partition("Args:")[2].partition("Example:")[0]
    assert re.findall(r"^    (\w+): \w*\W+\w", section, re.M) == list(parameters)
    assert all(each.annotation is not each.empty for each in parameters.values())


@pytest.mark.parametrize("name", sheaf._signatures.KEYWORDS)
def test_a_signature_is_the_tables(name):
    parameters, operation = inspect.signature(getattr(sheaf, name)).parameters, TABLE[name]
    for_scatter = {"limits", "dtype"}
    forms_of_q = {"qs", "quantiles"}
    own = {*operation.arrays, *operation.options} - for_scatter - forms_of_q
    if name == "rank":
        own = own - {"ties"} | {"method"}
    assert (
        parameters.keys() - {"over", "axis", "ddof", "bags", "key_bags", "edges", "broadcast"}
        == own
    )
    for key in own & operation.options.keys() - {"q", "k", "reductions"}:
        assert parameters[key].default == operation.options[key]


def test_numpys_names():
    x = np.arange(24.0).reshape(2, 3, 4) ** 2
    for name in ("sum", "mean", "prod", "max", "min", "median", "argmax", "var", "std"):
        options = {"axis": 1, "keepdims": True} | ({"ddof": 1} if name in ("var", "std") else {})
        np.testing.assert_allclose(
            getattr(sheaf, name)(x, **options), getattr(np, name)(x, **options)
        )
    np.testing.assert_allclose(sheaf.cumsum(x, axis=-1), x.cumsum(-1))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, r"max\(\) got .* 'weights'", lambda: sheaf.max([1], weights=[1])),
        (TypeError, r"sum\(\) got .* 'dtype'", lambda: sheaf.sum([1], dtype="float32")),
        (TypeError, "over or axis, not both", lambda: sheaf.sum([1], 0, axis=0)),
        (ValueError, "correction or ddof, not both", lambda: sheaf.var([1], ddof=1, correction=1)),
        (ValueError, "^norm: p must be above 0", lambda: sheaf.norm([1.0], p=0)),
        (
            ValueError,
            "^std: keepdims has no",
            lambda: sheaf.std([1], Segments.from_keys([0]), keepdims=True),
        ),
        (
            ValueError,
            "^median: .* is inverted_cdf",
            lambda: sheaf.median([1], weights=[1], method="linear"),
        ),
        (ValueError, "^sum: .* Segments.from_edges", lambda: sheaf.sum([1.0], edge_weights=[1])),
        (ValueError, "^Segments.from_lengths: bag 0", lambda: Segments.from_lengths([-1])),
        (ValueError, "^group_by: needs vectors", lambda: sheaf.group_by([[0.5]])),
        (ValueError, "^mean: the tuple of axes is empty", lambda: sheaf.mean([1.0], ())),
    ],
)
def test_errors_are_in_pythons_names(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_empty_cache():
    sheaf.cumsum(np.ones(1 << 16))
    assert sheaf._core.bytes_cached() >= 8 << 16
    sheaf.empty_cache()
    assert sheaf._core.bytes_cached() == 0


HINTS = """
from typing import Any
import sheaf

class Tensor: ...
class NumPy:
    __array_interface__: dict[str, Any]

bags = sheaf.Segments.from_keys([0])
reveal_type(sheaf.var(Tensor(), bags, ddof=1))  # "__main__.Tensor"
reveal_type(sheaf.sum([1, 2], axis=0))  # "Any"
reveal_type(sheaf.argmax(NumPy()))  # "Any"
reveal_type(sheaf.topk(Tensor(), 2).indices)  # "Any"
sheaf.max(Tensor(), weights=[1])  # error
sheaf.median(Tensor(), method="mid")  # error
sheaf.sum(Tensor(), "rows")  # error
sheaf.summ  # error
"""


def test_a_type_checker_follows_the_hints(tmp_path):
    pytest.importorskip("mypy")
    flags = ["--no-site-packages", "--follow-imports=silent", "--ignore-missing-imports"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *flags, "-c", HINTS],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env={"MYPYPATH": str(Path(__file__).parents[1])},
    )
    for number, line in enumerate(HINTS.splitlines(), 1):
        said = "".join(re.findall(rf"^<string>:{number}: (.*)", done.stdout, re.M))
        assert line.partition("  # ")[2] in said and bool(said) == ("#" in line), done.stdout
