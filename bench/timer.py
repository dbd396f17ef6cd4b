"""The one clock of the benchmarks that are written in Python."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

Call = Callable[[], Any]
Wait = Callable[[Any], object]


def wait_for(device: str) -> Wait:
    """Waits for what PyTorch has queued on the device."""
    return lambda _: device == "cuda" and torch.cuda.synchronize()


def batches(
    call: Call, count: int, calls: int = 1, wait: Wait = id, before: Call = tuple
) -> list[float]:
    """The seconds that a call takes in each of `count` batches of `calls`.

    `before` runs ahead of each batch, off the clock, and `wait` gets the batch's last result.
    """

    def batch() -> float:
        before()
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / calls

    return [batch() for _ in range(count)]


def milliseconds(call: Call, wait: Wait, device: str, best: float = math.inf) -> float:
    """Warmed up and in batches, as Sheaf is timed. `best` is the time of the quickest rival."""

    def median(count: int, calls: int = 1) -> float:
        return 1e3 * statistics.median(batches(call, count, calls, wait))

    first = median(1)
    once = first if first > max(500, 5 * best) else median(1)
    if once > 200 or once > 5 * best:  # Too slow for noise to change the verdict.
        return once
    calls = max(10 if device == "cuda" and once < 5 else 1, int(2 / once))
    return median(7 if once < 20 else 3, calls)
