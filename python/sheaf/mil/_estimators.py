"""Estimators that follow scikit-learn's conventions, without needing it."""

import copy
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sheaf import _mil
from sheaf.mil._bags import dataset, names_of
from sheaf.mil._model import Model, Reason
from sheaf.mil._running import Progress, filled, gpu_of, running
from sheaf.mil._values import array_of, text_of

if sys.version_info >= (3, 11):
    from typing import Self
else:
    from typing_extensions import Self

Columns = str | int | Sequence[str | int] | None


def _label_columns(y: Any) -> list[tuple[str, NDArray[Any]]]:
    """Each label's name, if it has one, and its values."""
    if y is None:
        raise ValueError("y is None, but each bag needs a label")
    if names := names_of(y):
        return [(name, np.asarray(y[name])) for name in names]
    values = np.asarray(y) if getattr(y, "dtype", None) == np.uint16 else array_of(y)
    if values.dtype == np.uint16 and getattr(y, "dtype", None) != np.uint16:
        values = (values.astype(np.uint32) << 16).view(np.float32)  # It was BFloat16.
    if values.dtype.names:
        return [(name, values[name]) for name in values.dtype.names]
    if values.ndim not in (1, 2) or values.shape[1:] == (0,):
        raise ValueError(f"y has the shape {values.shape}, but should have a row for each bag")
    name = getattr(y, "name", "")
    columns = [values] if values.ndim == 1 else values.T
    return [(name if isinstance(name, str) else "", column) for column in columns]


def _numbers(values: NDArray[Any]) -> NDArray[np.float64]:
    if values.dtype.kind == "O":
        return np.array([value if text_of(value) else np.nan for value in values], np.float64)
    return np.ascontiguousarray(values, np.float64)


def _named(label: _mil.Label, name: str) -> _mil.Label:
    label.name = name
    return label


def texts_of(values: Any) -> list[str] | None:
    """Each bag's group or fold."""
    return None if values is None else [text_of(value) for value in array_of(values).tolist()]


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator:
    """The parameters are sheaf-mil's flags, and None leaves a flag out.

    A bag is a matrix, a frame, or a dictionary of numbers, texts, dates, dictionaries and lists.
    `as_of` names the field of such a dictionary that holds its date, and hides its later rows.

    `progress` is True or False, or a function of a stage's name and the fraction done. By default a
    long job draws a bar in a notebook or on a terminal.
    """

    parts: str | None = None
    recipe: str | None = None
    pool: str | Sequence[str] | None = None
    hidden: int | Sequence[int] | None = None
    dropout: float | None = None
    input_dropout: float | None = None
    centring: float | None = None
    extremes: str | None = None
    ensemble: int | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    batch_bags: int | None = None
    batch_rows: int | None = None
    sample_rows: int | None = None
    precision: str | None = None
    patience: int | None = None
    tune: bool = False
    calibration: bool = True
    seed: int = 0
    ignore_column: Columns = None
    feature_column: Columns = None
    category_column: Columns = None
    as_of: str | Sequence[str] | None = None
    all_features: bool = False
    no_groups: bool = False
    keep_spellings: bool = False
    allow_shift: bool = False
    allow_unseen: bool = False
    device: Any = "auto"
    memory: int | None = None
    progress: Progress = None

    _estimator_type: ClassVar[str | None] = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Changes parameters, for the next `fit`."""
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        values = ((f.name, repr(getattr(self, f.name)), repr(f.default)) for f in fields(self))
        changed = (f"{name}={value}" for name, value, default in values if value != default)
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        kind = self._estimator_type
        return utils.Tags(
            estimator_type=kind,
            target_tags=utils.TargetTags(required=True, multi_output=True),
            classifier_tags=utils.ClassifierTags() if kind == "classifier" else None,
            regressor_tags=utils.RegressorTags() if kind == "regressor" else None,
            input_tags=utils.InputTags(two_d_array=False, three_d_array=True, allow_nan=True),
        )

    def set_fit_request(self, *, groups: bool | str | None = True) -> Self:
        """Says whether scikit-learn's metadata routing gives `groups` to `fit`, as by default."""
        self._metadata_request = self._requests(groups)
        return self

    def get_metadata_routing(self) -> Any:
        """For scikit-learn's metadata routing."""
        return copy.deepcopy(vars(self).get("_metadata_request")) or self._requests(True)

    def _requests(self, groups: bool | str | None) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        requests = MetadataRequest(owner=type(self).__name__)
        requests.fit.add_request(param="groups", alias=groups)
        return requests

    def fit(self, bags: Iterable[Any], y: Any, groups: Any = None) -> Self:
        """Trains on a list of bags. The `groups`, such as patients, stay whole in the inner folds.

        Matrices in a dictionary by name, or of 16-bit floats, are trained on as the files of a
        folder are, without a copy. Dictionaries of fields, and the rows of a frame with nested
        columns, are trained on as JSON is. Other bags are trained on as a table is.
        """
        with self._running() as run:
            model = _mil.train(self._dataset(bags, y, groups), self._train_options(), run)
        # A pickle is opened on the CPU, unless the user has named a GPU.
        gpu = gpu_of(self.device)
        self.model_ = Model(model, -1 if gpu is None else gpu, self.allow_shift, self.allow_unseen)
        self.important_fields_ = self.model_.important_fields
        self._learn_labels(y, model.tasks)
        return self

    def instance_scores(self, bags: Iterable[Any]) -> list[NDArray[np.float32]]:
        """For each bag, the output if the model sees only one instance; see `Model`."""
        return self._fitted().instance_scores(bags)

    def attention(self, bags: Iterable[Any]) -> list[NDArray[np.float32]]:
        """For each bag, each instance's fraction of its attention."""
        return self._fitted().attention(bags)

    def novelty(self, bags: Iterable[Any]) -> NDArray[np.float64]:
        """Each bag's distance from the training bags, where theirs is about 1."""
        return self._fitted().novelty(bags)

    def explain(self, bags: Iterable[Any], count: int = 10) -> list[list[Reason]]:
        """For each bag, the paths that moved its prediction most; see `Model`."""
        return self._fitted().explain(bags, count)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as sheaf-mil does."""
        self._fitted().save(path)

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", ValueError)
            raise error(f"this {type(self).__name__} is not fitted yet; call fit first")
        self.model_._allowed.update(allow_shift=self.allow_shift, allow_unseen=self.allow_unseen)
        return self.model_

    def _running(self) -> AbstractContextManager[_mil.Run]:
        # The attribute positive_class_ says that.
        return running(gpu_of(self.device), self.memory, self.progress, ("positive_class",))

    def _params_of(self, options: type) -> dict[str, Any]:
        return {name: value for name, value in self.get_params().items() if hasattr(options, name)}

    def _dataset(self, bags: Iterable[Any], y: Any, groups: Any, folds: Any = None) -> _mil.Dataset:
        options = self._params_of(_mil.DatasetOptions)
        return dataset(
            bags, self._labels(y), groups=texts_of(groups), folds=texts_of(folds), **options
        )

    def _train_options(self) -> _mil.TrainOptions:
        options = self._params_of(_mil.TrainOptions)
        if isinstance(self.pool, str):
            options["pool"] = self.pool.split(",")
        elif self.pool is not None and len(self.pool) == 0:
            raise ValueError("pool gives no pooling")
        if self.hidden is not None:
            options["hidden"] = np.atleast_1d(self.hidden).tolist()
        if options.get("threshold") is not None:
            options["threshold"] = str(options["threshold"])
        return filled(_mil.TrainOptions(), **options)

    def _labels(self, y: Any) -> list[_mil.Label]:
        raise NotImplementedError

    def _learn_labels(self, y: Any, tasks: list[_mil.Task]) -> None:
        """Sets the attributes that describe the labels."""

    def _arranged(self, values: NDArray[np.float64]) -> Any:
        """The library's predictions, whose last axis is the outputs, as scikit-learn has them."""
        return values[..., 0] if values.shape[-1] == 1 else values


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(Estimator):
    """Learns each bag's class, or with a column of `y` for each, several.

    The parameters are sheaf-mil's flags, and None leaves a flag out. After `fit`, `classes_` has
    the classes in scikit-learn's order, and of two, `positive_class_` is the one that instances are
    scored for.
    """

    balance: bool = False
    positive_class: Any = None
    threshold: float | str | None = None

    _estimator_type = "classifier"

    def predict_proba(self, bags: Iterable[Any]) -> Any:
        """A row for each bag and a column for each of `classes_`; for several labels, a list."""
        return self._arranged(self._fitted().predict(bags))

    def predict(self, bags: Iterable[Any]) -> NDArray[Any]:
        """Each bag's most probable class, or with a `threshold` the class that it gives."""
        values = self._fitted().predict(bags)
        if (empty := np.flatnonzero(np.isnan(values[:, 0]))).size:
            raise ValueError(f"bag {empty[0]} has no rows, and so no class")
        for (_, order), threshold in zip(self._orders, self.model_.thresholds, strict=True):
            if threshold is not None:
                is_positive = values[:, max(order)] >= threshold
                values[:, max(order)], values[:, min(order)] = is_positive, ~is_positive
        found = [classes[values[:, order].argmax(1)] for classes, order in self._orders]
        if len(found) == 1:
            return found[0]
        is_alike = len({column.dtype.kind for column in found}) == 1
        return np.stack(found, 1, dtype=None if is_alike else object)

    def score(self, bags: Iterable[Any], y: Any, sample_weight: Any = None) -> float:
        """The fraction of the bags whose classes are all predicted."""
        wanted = [values for _, values in _label_columns(y)]
        found = self.predict(bags).reshape(-1, len(self._orders)).T
        if np.shape(wanted) != found.shape:
            raise ValueError(f"y has the shape {np.shape(y)}, but there are {found.shape[1]} bags")
        hits = [a == b for a, b in zip(wanted, found, strict=True)]
        return float(np.average(np.all(hits, 0), weights=sample_weight))

    def _labels(self, y: Any) -> list[_mil.Label]:
        labels = []
        for name, values in _label_columns(y):
            if values.dtype.kind == "f" and (values % 1 > 0).any():
                raise ValueError("the labels have fractions; to learn numbers, use a Regressor")
            labels.append(_named(_mil.Label.classes([*map(text_of, values.tolist())]), name))
            labels[-1].positive_class = text_of(self.positive_class)
        return labels

    def _learn_labels(self, y: Any, tasks: list[_mil.Task]) -> None:
        self._orders: list[tuple[NDArray[Any], list[int]]] = []
        positives, first = [], 0
        for (_, values), task in zip(_label_columns(y), tasks, strict=True):
            output_of = {name: first + c for c, name in enumerate(task.classes)}
            classes = np.unique(values)
            # A class is not learnt if none of its bags has rows.
            classes = classes[[text_of(value) in output_of for value in classes.tolist()]]
            if classes.dtype.kind == "O":
                classes = np.array(classes.tolist())
            order = [output_of[text_of(value)] for value in classes.tolist()]
            self._orders.append((classes, order))
            positives.append(classes[order.index(first + 1)] if len(order) == 2 else None)
            first += len(order)
        every = [classes for classes, _ in self._orders]
        self.classes_: Any = every[0] if len(tasks) == 1 else every
        self.positive_class_: Any = positives[0] if len(tasks) == 1 else positives

    def _arranged(self, values: NDArray[np.float64]) -> Any:
        parts = [values[..., order] for _, order in self._orders]
        return parts[0] if len(parts) == 1 else parts


@dataclass(kw_only=True, eq=False, repr=False)
class Regressor(Estimator):
    """Learns each bag's number, or with a column of `y` for each, several.

    The parameters are sheaf-mil's flags, and None leaves a flag out.
    """

    _estimator_type = "regressor"

    def predict(self, bags: Iterable[Any]) -> NDArray[np.float64]:
        """Each bag's number, or NaN if it has no rows."""
        return np.asarray(self._arranged(self._fitted().predict(bags)))

    def score(self, bags: Iterable[Any], y: Any) -> float:
        """R2, or of several labels its mean."""
        return self._fitted()._score(bags, self._labels(y), "r2")

    def _labels(self, y: Any) -> list[_mil.Label]:
        return [_named(_mil.Label.regression(_numbers(v)), name) for name, v in _label_columns(y)]


@dataclass(kw_only=True, eq=False, repr=False)
class Survival(Estimator):
    """Learns each bag's risk from censored times, with Cox's loss.

    `y` has two columns: the time, and 1 if the event was seen then or 0 if the time is censored.
    They come in that order unless only the first is Boolean, as in scikit-survival, or is named
    `event`. The parameters are sheaf-mil's flags, and None leaves a flag out.
    """

    early_stopping: bool = True

    def predict(self, bags: Iterable[Any]) -> NDArray[np.float64]:
        """The logarithm of each bag's relative hazard, or NaN if it has no rows."""
        return self._fitted().predict(bags)[:, 0]

    def score(self, bags: Iterable[Any], y: Any) -> float:
        """Harrell's C-index."""
        return self._fitted()._score(bags, self._labels(y), "c_index")

    def _labels(self, y: Any) -> list[_mil.Label]:
        columns = _label_columns(y)
        if len(columns) != 2:
            raise ValueError(
                f"y has {len(columns)} columns, but survival needs a time and an event"
            )
        is_event = [name == "event" or values.dtype.kind == "b" for name, values in columns]
        (name, times), (of_events, events) = columns[::-1] if is_event == [True, False] else columns
        label = _named(_mil.Label.survival(_numbers(times), _numbers(events)), name)
        label.event_name = of_events
        return [label]
