from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

class Task:
    name: str
    classes: list[str]
    is_survival: bool

class Answers:
    predictions: list[list[float]]
    explanations: list[list[list[float]]]
    novelty: list[float]
    notices: list[tuple[str, str]]

class Model:
    tasks: list[Task]
    width: int
    features: list[str]
    categories: dict[int, list[str]]
    pools: list[str]
    has_profile: bool
    def places(
        self,
        feature: int,
        column: str,
        texts: Sequence[str],
        rows: Sequence[int],
        bags: int,
        allows_unseen: bool,
        /,
    ) -> tuple[list[int], list[tuple[str, str]]]: ...
    def predict(
        self,
        bags: Sequence[NDArray[np.float32]],
        missing: int,
        explains: bool,
        allows_shift: bool,
        /,
    ) -> Answers: ...

def load(path: str, gpu: int, /) -> Model: ...
