"""Times every way that the peers have to do a row: warmed up, in batches, as Sheaf is timed."""

import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import torch

import torch_jobs
import torch_networks
import torch_peers
from rows import COMPILED, Spec

Call = Callable[[], Any]


def versions(device: str) -> str:
    names = ["torch", "numpy"] + ["jax"] * (device == "cuda")
    return ", ".join(f"{name} {version(name)}" for name in names)


def milliseconds(call: Call, wait: Callable[[Any], object], device: str, best: float) -> float:
    def each(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / calls * 1e3

    first = each(1)
    once = first if first > max(500, 5 * best) else each(1)
    if once > 200 or once > 5 * best:  # Too slow for noise to change the verdict.
        return once
    batch = max(10 if device == "cuda" and once < 5 else 1, int(2 / once))
    return statistics.median(each(batch) for _ in range(7 if once < 20 else 3))


def _has_jax(spec: Spec, device: str) -> bool:
    if spec.operation == "softmax" and max(spec.lengths, default=0) > 1e6:
        return False  # It has taken minutes.
    return device == "cuda" and spec.family in ("dense", "segment", "offsets", "keys")


def prepare(specs: list[Spec], device: str) -> None:
    if for_jax := [spec for spec in specs if _has_jax(spec, device)]:
        import jax_peers

        jax_peers.compile_all(for_jax)


def time_all(spec: Spec, device: str) -> dict[str, float]:
    times: dict[str, float] = {}

    def add(ways: dict[str, Call], wait: Callable[[Any], object]) -> None:
        for name, call in ways.items():
            if name == COMPILED:
                wait(call())
            times[name] = milliseconds(call, wait, device, min(times.values(), default=1e9))

    module = {"": torch_peers, "network": torch_networks}.get(spec.job, torch_jobs)
    ways = module.ways(spec, device)
    add(ways, lambda _: device == "cuda" and torch.cuda.synchronize())
    del ways
    if _has_jax(spec, device):
        import jax_peers  # JAX is a peer on the GPU only.

        add({"JAX": jax_peers.way(spec, device)}, jax_peers.wait)
    return times
