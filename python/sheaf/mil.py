"""The models that `sheaf-mil train` saves, for bags in memory."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheaf import _mil

__all__ = ["Label", "Model", "Notice", "load"]


class Label(NamedTuple):
    """What a model has learnt to tell."""

    name: str
    """Its column's, if the model has several labels."""
    classes: tuple[str, ...]
    """Empty for an amount or survival. Of two, the second is the positive one."""
    is_survival: bool


class Notice(UserWarning):
    """Something that was assumed or passed over, as the program says it on the terminal."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        """A name that programs can rely on, such as `missing_values`."""


def _texts(column: Iterable[Any], categories: list[str]) -> list[str]:
    """A number has no spelling of its own, so it gets that of the category with its value."""
    spellings: dict[float, str] = {}
    for name in categories:
        with suppress(ValueError):
            spellings.setdefault(float(name), name)

    def text(value: Any) -> str:
        spelt = str(value)
        if isinstance(value, str | bool | np.bool_):
            return spelt
        if value is None or spelt in ("nan", "<NA>", "NaT"):
            return ""
        whole = spelt.removesuffix(".0")
        with suppress(ValueError):
            return whole if whole in categories else spellings.get(float(spelt), whole)
        return spelt

    return [text(value) for value in column]


class Model:
    """A trained network, from `load`.

    A bag is a matrix with a row for each instance, in the units of the training file; NaN is a
    missing value. A data frame's columns are found by their names, if the training file had names.
    Bags that are far from the training bags raise a ValueError, and lesser doubts a Notice.
    """

    def __init__(self, model: _mil.Model, allow_shift: bool, allow_unseen: bool) -> None:
        self._model = model
        self._allow_shift, self._allow_unseen = allow_shift, allow_unseen
        self._categories = model.categories
        self._is_named = bool(model.features)
        self.features = tuple(model.features or (f"x{f}" for f in range(model.width)))
        """The names of a bag's columns; x0, x1 and so on if they had none."""
        self.labels = tuple(Label(t.name, tuple(t.classes), t.is_survival) for t in model.tasks)

    def predict(self, bags: Iterable[Any]) -> NDArray[np.float64]:
        """A row for each bag: each class's probability, the amount or the risk, label by label.

        A bag without rows gets NaN.
        """
        is_filled, answers = self._run(bags)
        outputs = sum(len(label.classes) or 1 for label in self.labels)
        rows = np.full((len(is_filled), outputs), np.nan)
        rows[is_filled] = np.reshape(answers.predictions, (-1, outputs))
        return rows

    def novelty(self, bags: Iterable[Any]) -> NDArray[np.float64]:
        """Each bag's distance from the training bags, where theirs is about 1.

        No shift is refused here. A bag without rows gets NaN.
        """
        if not self._model.has_profile:
            raise ValueError("an earlier release trained this model, so it knows no training data")
        is_filled, answers = self._run(bags, allow_shift=True)
        values = np.full(len(is_filled), np.nan)
        values[is_filled] = answers.novelty
        return values

    def instance_scores(self, bags: Iterable[Any]) -> list[NDArray[np.float32]]:
        """For each bag, the model's answer if it sees only one instance, as `--instances` has it.

        That is the log-odds of the positive or predicted class, the amount or the risk: a vector,
        or with several labels a column for each.
        """
        count = len(self.labels)
        return self._explained(*self._run(bags, explains=True), 0 if count == 1 else slice(count))

    def attention(self, bags: Iterable[Any]) -> list[NDArray[np.float32]]:
        """For each bag, each instance's share of its attention."""
        if "attention" not in self._model.pools:
            raise ValueError(f"the model pools by {', '.join(self._model.pools)}, not by attention")
        return self._explained(*self._run(bags, explains=True), -1)

    def _explained(
        self, is_filled: list[bool], answers: _mil.Answers, which: int | slice
    ) -> list[NDArray[np.float32]]:
        found = iter(answers.explanations)
        nothing: list[list[float]] = [[]] * (len(self.labels) + 1)
        return [np.array((next(found) if f else nothing)[which], np.float32).T for f in is_filled]

    def _run(
        self, bags: Iterable[Any], explains: bool = False, allow_shift: bool = False
    ) -> tuple[list[bool], _mil.Answers]:
        """Which bags have rows, and the answers for those."""
        tables = [self._table(number, bag) for number, bag in enumerate(bags)]
        notices = self._number_categories(tables)
        matrices = [self._matrix(number, table) for number, table in enumerate(tables)]
        missing = sum(int(np.isnan(matrix).sum()) for matrix in matrices)
        inputs = [self._one_hot(matrix) for matrix in matrices] if self._categories else matrices
        answers = self._model.predict(inputs, missing, explains, allow_shift or self._allow_shift)
        for kind, message in notices + answers.notices:
            warnings.warn(Notice(message, kind), stacklevel=3)
        return [len(matrix) > 0 for matrix in matrices], answers

    def _table(self, number: int, bag: Any) -> NDArray[Any]:
        """A bag's values in the order of the features; a copy if some of those have categories."""
        width = len(self.features)
        if self._is_named and hasattr(bag, "columns"):
            if lacking := [name for name in self.features if name not in bag.columns]:
                raise ValueError(f"bag {number} lacks the column {lacking[0]!r}")
            bag = bag[list(self.features)]
        if np.ma.isMaskedArray(bag):
            bag = bag.astype(object).filled(np.nan)
        rows = np.asarray(bag, object).copy() if self._categories else np.asarray(bag)
        if rows.shape == (0,):
            rows = rows.reshape(0, width)
        if rows.ndim != 2 or rows.shape[1] != width:
            raise ValueError(
                f"bag {number} has the shape {rows.shape}, but the model takes a list of bags,"
                f" each of shape (rows, {width})"
            )
        return rows

    def _number_categories(self, tables: list[NDArray[Any]]) -> list[tuple[str, str]]:
        """Replaces each category by its place among the model's, or NaN; returns the notices."""
        notices = []
        for f, categories in self._categories.items():
            texts = _texts((value for table in tables for value in table[:, f]), categories)
            rows = Counter(texts)
            places, told = self._model.places(
                f, self.features[f], [*rows], [*rows.values()], len(tables), self._allow_unseen
            )
            notices += told
            place_of = {t: np.nan if p < 0 else p for t, p in zip(rows, places, strict=True)}
            found = (place_of[text] for text in texts)
            for table in tables:
                table[:, f] = np.fromiter(found, float, len(table))
        return notices

    def _matrix(self, number: int, table: NDArray[Any]) -> NDArray[np.float32]:
        with np.errstate(over="ignore"):
            matrix = np.require(table, np.float32, ["C", "A"])
        if np.isinf(matrix).any():
            raise ValueError(f"bag {number} has a value that is infinite, or beyond float32")
        return matrix

    def _one_hot(self, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        columns = np.hsplit(matrix, matrix.shape[1])
        for f, categories in self._categories.items():
            places = columns[f]
            columns[f] = np.where(np.isnan(places), places, places == np.arange(len(categories)))
        return np.ascontiguousarray(np.hstack(columns), np.float32)


def load(
    path: str | os.PathLike[str],
    device: Any = "cpu",
    *,
    allow_shift: bool = False,
    allow_unseen: bool = False,
) -> Model:
    """Reads a model, onto "cpu", "cuda" or a GPU such as "cuda:1".

    With `allow_shift` it answers even for features that are far from the training bags', and with
    `allow_unseen` even if a column is mostly of categories that it has not seen.
    """
    named = re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device))
    if named is None:
        raise ValueError(f'the device is {device!r}, not "cpu", "cuda" or such as "cuda:1"')
    os.stat(path)
    gpu = -1 if named[0] == "cpu" else int(named[1] or 0)
    return Model(_mil.load(os.fspath(path), gpu), allow_shift, allow_unseen)
