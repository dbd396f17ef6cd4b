"""The models that `sheaf-mil train` saves, for bags in memory."""

import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheaf import _mil

__all__ = ["Label", "Model", "load"]


class Label(NamedTuple):
    """What a model has learnt to tell."""

    name: str
    """Its column's, if the model has several labels."""
    classes: tuple[str, ...]
    """Empty for an amount or survival. Of two, the second is the positive one."""
    is_survival: bool


def _spelt(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _one_hot(column: NDArray[Any], categories: list[str]) -> NDArray[Any]:
    found = np.array([_spelt(value) for value in column], str)[:, None] == np.array(categories)
    return np.where(found.any(1, keepdims=True), found, np.nan)


class Model:
    """A trained network, from `load`.

    A bag is a matrix with a row for each instance, in the units of the training file; NaN is a
    missing value. A data frame's columns are found by the names in `features`, if there are any.
    """

    def __init__(self, model: _mil.Model) -> None:
        self._model = model
        self.features = tuple(model.features)
        """The names of a bag's columns; empty if they had none."""
        self.labels = tuple(Label(t.name, tuple(t.classes), t.is_survival) for t in model.tasks)

    def predict(self, bags: Iterable[Any]) -> NDArray[np.float64]:
        """A row for each bag: each class's probability, the amount or the risk, label by label.

        A bag without rows gets NaN.
        """
        matrices = self._matrices(bags)
        outputs = sum(len(label.classes) or 1 for label in self.labels)
        rows = np.full((len(matrices), outputs), np.nan)
        found, _ = self._run(matrices, False)
        rows[[len(matrix) > 0 for matrix in matrices]] = np.reshape(found, (-1, outputs))
        return rows

    def instance_scores(self, bags: Iterable[Any]) -> list[NDArray[np.float32]]:
        """For each bag, the model's answer if it sees only one instance, as `--instances` has it.

        That is the log-odds of the positive or predicted class, the amount or the risk: a vector,
        or with several labels a column for each.
        """
        count = len(self.labels)
        return self._explained(bags, 0 if count == 1 else slice(count))

    def attention(self, bags: Iterable[Any]) -> list[NDArray[np.float32]]:
        """For each bag, each instance's share of its attention."""
        if "attention" not in self._model.pools:
            raise ValueError(f"the model pools by {', '.join(self._model.pools)}, not by attention")
        return self._explained(bags, -1)

    def _explained(self, bags: Iterable[Any], which: int | slice) -> list[NDArray[np.float32]]:
        matrices = self._matrices(bags)
        found = iter(self._run(matrices, True)[1])
        nothing: list[list[float]] = [[]] * (len(self.labels) + 1)
        return [
            np.array((next(found) if len(m) else nothing)[which], np.float32).T for m in matrices
        ]

    def _run(self, matrices: list[NDArray[np.float32]], explains: bool) -> tuple[Any, Any]:
        filled = [matrix for matrix in matrices if len(matrix)]
        return self._model.predict(filled, any(np.isnan(m).any() for m in filled), explains)

    def _matrices(self, bags: Iterable[Any]) -> list[NDArray[np.float32]]:
        return [self._matrix(number, bag) for number, bag in enumerate(bags)]

    def _matrix(self, number: int, bag: Any) -> NDArray[np.float32]:
        categories, width = self._model.categories, self._model.width
        if self.features and hasattr(bag, "columns"):
            if lacking := [name for name in self.features if name not in bag.columns]:
                raise ValueError(f"bag {number} lacks the column {lacking[0]!r}")
            bag = bag[list(self.features)]
        if np.ma.isMaskedArray(bag):
            bag = bag.astype(object).filled(np.nan)
        rows = np.asarray(bag, object if categories else None)
        if rows.shape == (0,):
            rows = rows.reshape(0, width)
        if rows.ndim != 2 or rows.shape[1] != width:
            raise ValueError(
                f"bag {number} has the shape {rows.shape}, but the model takes a list of bags,"
                f" each of shape (rows, {width})"
            )
        if categories:
            rows = np.column_stack(
                [_one_hot(c, categories[f]) if f in categories else c for f, c in enumerate(rows.T)]
            )
        with np.errstate(over="ignore"):
            matrix = np.require(rows, np.float32, "CA")
        if np.isinf(matrix).any():
            raise ValueError(f"bag {number} has a value that is infinite, or beyond float32")
        return matrix


def load(path: str | os.PathLike[str], device: Any = "cpu") -> Model:
    """Reads a model, onto "cpu", "cuda" or a GPU such as "cuda:1"."""
    named = re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device))
    if named is None:
        raise ValueError(f'the device is {device!r}, not "cpu", "cuda" or such as "cuda:1"')
    os.stat(path)
    return Model(_mil.load(os.fspath(path), -1 if named[0] == "cpu" else int(named[1] or 0)))
