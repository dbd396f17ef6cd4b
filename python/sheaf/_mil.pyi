from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The options have the attributes of their namesakes in C++.
class TrainOptions: ...
class FoldOptions: ...
class PredictOptions: ...
class DatasetOptions: ...

class Notice:
    kind: str
    message: str

class Task:
    name: str
    classes: list[str]
    is_survival: bool
    threshold: float | None

class Estimate:
    name: str
    task: str
    mean: float
    low: float
    high: float
    fold_deviation: float
    repeat_deviation: float

class Comparison:
    name: str
    task: str
    score: float
    gain: float
    low: float
    high: float

class Importance:
    field: str
    share: float

class Reason:
    path: str
    value: str
    effect: float
    task: str

class Predictions:
    reasons: list[list[Reason]]
    values: NDArray[np.float64]
    novelty: NDArray[np.float64] | None
    instance_scores: list[NDArray[np.float32]]
    attention: list[NDArray[np.float32]]

class FoldResult:
    name: str
    repeat: int
    bags: list[int]
    predictions: NDArray[np.float64]

class Label:
    name: str
    event_name: str
    positive_class: str
    @staticmethod
    def classes(names: Sequence[str], /) -> Label: ...
    @staticmethod
    def regression(values: NDArray[np.float64], /) -> Label: ...
    @staticmethod
    def survival(times: NDArray[np.float64], events: NDArray[np.float64], /) -> Label: ...

class Column:
    @staticmethod
    def of_numbers(numbers: NDArray[np.float64], /) -> Column: ...
    @staticmethod
    def of_texts(places: NDArray[np.int64], texts: Sequence[str], /) -> Column: ...
    @staticmethod
    def of_lists(offsets: NDArray[np.int64], items: Column, /) -> Column: ...
    @staticmethod
    def of_records(fields: Sequence[tuple[str, Column]], /) -> Column: ...
    @staticmethod
    def of_objects(objects: list[Any], /) -> Column: ...

class Documents:
    def __init__(self, column: Column, count: int, plain: Callable[[Any], Any], /) -> None: ...

class Dataset:
    @staticmethod
    def of_documents(
        documents: Documents,
        bags: Sequence[NDArray[Any]],
        labels: Sequence[Label],
        options: DatasetOptions,
        /,
    ) -> Dataset: ...
    @staticmethod
    def of_matrices(
        bags: Sequence[NDArray[Any]], labels: Sequence[Label], options: DatasetOptions, /
    ) -> Dataset: ...
    @staticmethod
    def of_fields(
        fields: Sequence[tuple[str, NDArray[Any], list[str]]],
        lengths: Sequence[int],
        labels: Sequence[Label],
        options: DatasetOptions,
        /,
    ) -> Dataset: ...

class Run:
    notices: list[Notice]
    def __init__(
        self, gpu: int | None, memory: int | None, show: Callable[[str, float], None] | None, /
    ) -> None: ...

class Model:
    tasks: list[Task]
    width: int
    features: list[str]
    important_fields: list[Importance]
    @staticmethod
    def load(path: str | PathLike[str], gpu: int, /) -> Model: ...
    def save(self, path: str | PathLike[str], /) -> None: ...
    def predict(self, data: Dataset, options: PredictOptions, run: Run, /) -> Predictions: ...
    def evaluate(self, data: Dataset, options: PredictOptions, run: Run, /) -> list[Estimate]: ...

class CrossValidation:
    scores: list[Estimate]
    tasks: list[Task]
    baseline: list[Comparison]
    fields_alone: list[Comparison]
    important_fields: list[Importance]
    def reasons(self, count: int, /) -> list[list[Reason]]: ...
    def folds(self) -> list[FoldResult]: ...
    def save_report(self, path: str | PathLike[str], /) -> None: ...

def train(data: Dataset, options: TrainOptions, run: Run, /) -> Model: ...
def cross_validate(
    data: Dataset, options: TrainOptions, folds: FoldOptions, run: Run, /
) -> CrossValidation: ...
