"""Times every way that the peers have to do a row: warmed up, in batches, as Sheaf is timed."""

import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import torch

import torch_jobs
import torch_peers
from rows import Spec

Call = Callable[[], Any]


def versions(device: str) -> str:
    names = ["torch", "numpy"] + ["jax"] * (device == "cuda")
    return ", ".join(f"{name} {version(name)}" for name in names)


def _milliseconds(
    call: Call, wait: Callable[[Any], object], device: str, best: float, is_eager: bool
) -> float:
    def each(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / calls * 1e3

    first = each(1)
    once = first if is_eager and first > max(1000, 5 * best) else each(1)
    if once > 200 or once > 5 * best:  # Too slow for noise to change the verdict.
        return once
    batch = max(10 if device == "cuda" and once < 5 else 1, int(2 / once))
    return statistics.median(each(batch) for _ in range(7 if once < 20 else 3))


def time_all(spec: Spec, device: str) -> dict[str, float]:
    times: dict[str, float] = {}

    def add(ways: dict[str, Call], wait: Callable[[Any], object]) -> None:
        for name, call in ways.items():
            times[name] = _milliseconds(
                call, wait, device, min(times.values(), default=1e9), name != "JAX"
            )

    ways = (torch_jobs if spec.job else torch_peers).ways(spec, device)
    add(ways, lambda _: device == "cuda" and torch.cuda.synchronize())
    del ways
    if device == "cuda" and spec.job:
        torch.cuda.empty_cache()  # JAX needs the room.
    if device == "cuda" and spec.family in ("dense", "segment", "offsets", "keys"):
        import jax_peers  # JAX is a peer on the GPU only.

        add({"JAX": jax_peers.way(spec)}, jax_peers.wait)
    return times
