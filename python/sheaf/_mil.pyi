from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

class Task:
    name: str
    classes: list[str]
    is_survival: bool

class Model:
    tasks: list[Task]
    width: int
    features: list[str]
    categories: dict[int, list[str]]
    pools: list[str]
    def predict(
        self, bags: Sequence[NDArray[np.float32]], has_missing: bool, explains: bool, /
    ) -> tuple[list[list[float]], list[list[list[float]]]]: ...

def load(path: str, gpu: int, /) -> Model: ...
