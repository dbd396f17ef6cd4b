"""A trained model, of any kind."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheaf import _mil
from sheaf.mil._bags import dataset
from sheaf.mil._running import filled, gpu_of, running


class Label(NamedTuple):
    """What a model has learnt to tell."""

    name: str
    """Its column's, if the model has several labels."""
    classes: tuple[str, ...]
    """Empty for a regression or survival. Of two, the second is the positive one."""
    is_survival: bool


class Reason(NamedTuple):
    """One value of a bag that has moved its prediction."""

    path: str
    """Such as `events[17].value`. A list's own path stands for its length."""
    value: str
    """What is there; empty if that is missing."""
    effect: float
    """What it adds to the log-odds of the positive or predicted class, the value or the risk."""
    label: str
    """Its name, if the model has several."""


def reasons_of(found: list[list[_mil.Reason]]) -> list[list[Reason]]:
    return [[Reason(r.path, r.value, r.effect, r.task) for r in reasons] for reasons in found]


class Model:
    """A trained model, from `load` or as an estimator's `model_`.

    A bag is a matrix with a row for each instance, in the units of the training data; NaN is a
    missing value. A data frame's columns are found by their names, if the training data had names.
    Bags that are far from the training bags raise a ValueError, and nearer ones a Notice.
    """

    def __init__(self, model: _mil.Model, gpu: int, allow_shift: bool, allow_unseen: bool) -> None:
        self._model = model
        self._gpu = gpu
        self._allowed = {"allow_shift": allow_shift, "allow_unseen": allow_unseen}
        self._names = model.features
        self.features = tuple(self._names or (f"x{f}" for f in range(model.width)))
        """The names of a bag's columns; x0, x1 and so on if they had none."""
        self.labels = tuple(Label(t.name, tuple(t.classes), t.is_survival) for t in model.tasks)
        self.thresholds = tuple(task.threshold for task in model.tasks)
        """For each label, the probability from which a bag is positive, if training set one."""
        self.important_fields = {each.field: each.share for each in model.important_fields}
        """Each field's importance on the training bags, the greatest first."""

    def predict(self, bags: Iterable[Any]) -> NDArray[np.float64]:
        """A row for each bag: each class's probability, the value or the risk, label by label.

        A bag without rows gets NaN.
        """
        return self._predict(bags).values

    def novelty(self, bags: Iterable[Any]) -> NDArray[np.float64]:
        """Each bag's distance from the training bags, where theirs is about 1.

        No shift is refused here. A bag without numbers gets NaN.
        """
        novelty = self._predict(bags, allow_shift=True).novelty
        if novelty is None:
            raise ValueError("an earlier release trained this model, so it knows no training data")
        return novelty

    def instance_scores(self, bags: Iterable[Any]) -> list[NDArray[np.float32]]:
        """For each bag, the model's output if it sees only one instance, as `--instances` has it.

        That is the log-odds of the positive or predicted class, the value or the risk: a vector,
        or with several labels a column for each.
        """
        scores = self._predict(bags, instances=True).instance_scores
        return [rows[:, 0] for rows in scores] if len(self.labels) == 1 else scores

    def attention(self, bags: Iterable[Any]) -> list[NDArray[np.float32]]:
        """For each bag, each instance's fraction of its attention."""
        predictions = self._predict(bags, instances=True)
        if len(predictions.attention) < len(predictions.values):
            raise ValueError("the model does not pool by attention")
        return predictions.attention

    def explain(self, bags: Iterable[Any], count: int = 10) -> list[list[Reason]]:
        """For each bag, the `count` paths that moved its prediction most, label by label."""
        if count < 1:
            raise ValueError(f"count is {count}, but must be at least 1")
        return reasons_of(self._predict(bags, reasons=count).reasons)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file that `load`, sheaf-mil and `mil::Model::Load` read."""
        self._model.save(path)

    def _options(self, **options: Any) -> _mil.PredictOptions:
        return filled(_mil.PredictOptions(), **self._allowed | options)

    def _predict(self, bags: Iterable[Any], **options: int) -> _mil.Predictions:
        data = dataset(bags, features=self._names)
        with running() as run:
            return self._model.predict(data, self._options(**options), run)

    def _score(self, bags: Iterable[Any], labels: list[_mil.Label], name: str) -> float:
        """One score, even on the training bags."""
        data = dataset(bags, labels, self._names, no_groups=True)
        with running(unsaid=("training_bags",)) as run:
            options = self._options(allow_training_bags=True, bootstrap=0)
            return next(e.mean for e in self._model.evaluate(data, options, run) if e.name == name)

    def __getstate__(self) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder) / "model")
            return {"file": path.read_bytes(), "gpu": self._gpu, **self._allowed}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "model").write_bytes(state["file"])
            model = _mil.Model.load(path, state["gpu"])
        Model.__init__(self, model, state["gpu"], state["allow_shift"], state["allow_unseen"])


def load(
    path: str | os.PathLike[str],
    device: Any = "cpu",
    *,
    allow_shift: bool = False,
    allow_unseen: bool = False,
) -> Model:
    """Reads a model, onto "cpu", "cuda" or a GPU such as "cuda:1".

    With `allow_shift` it predicts even for features that are far from the training bags', and with
    `allow_unseen` even if a column is mostly of categories that it has not seen.
    """
    gpu = gpu_of(device)
    if gpu is None:
        raise ValueError('only training takes the device "auto"; name the one to load onto')
    os.stat(path)
    return Model(_mil.Model.load(path, gpu), gpu, allow_shift, allow_unseen)
