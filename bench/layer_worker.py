"""Compiles, checks and times one row of whole layers, in a process that holds it meanwhile."""

import gc
import itertools
import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

import layer_cases
import pooling_cases
from layer_case import COMPILED, OURS, PEERS, SHEAF_COMPILED, Case, Setup
from timer import batches, milliseconds, wait_for

warnings.filterwarnings("ignore", "Sparse|TensorFloat32|Warning: Profiler|The usage of `scatter")

FAMILIES = [layer_cases, pooling_cases]


def cases(device: str) -> list[Case]:
    return [case for family in FAMILIES for case in family.cases(device)]


class Step:
    """A forward and a backward pass. It gives the result and the gradients."""

    def __init__(self, case: Case, setup: Setup, way: str) -> None:
        self._setup, self._new, self._forward = setup, case.new, setup.forward
        if way in (COMPILED, SHEAF_COMPILED):
            self._forward = torch.compile(setup.forward, dynamic=False, fullgraph=setup.fullgraph)
        self._batches = itertools.cycle(setup.batches)
        self._seed: Tensor | None = None

    def __call__(self, batch: Sequence[Tensor] | None = None) -> list[Tensor]:
        batch = next(self._batches) if batch is None else batch
        if self._new:
            batch = [each if each.is_floating_point() else each.clone() for each in batch]
        y = self._forward(*batch)
        if self._seed is None:
            self._seed = torch.randn_like(y)
        return [y.detach(), *torch.autograd.grad(y, self._setup.leaves, self._seed)]

    def first(self) -> list[Tensor]:
        return self(self._setup.batches[0])


@dataclass
class Measured:
    times: dict[str, float] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    profiles: list[str] = field(default_factory=list)


_held: dict[str, Step] = {}


def _release() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def _step(label: str, device: str, way: str) -> Step | None:
    case = next(case for case in cases(device) if case.label == label)
    torch.manual_seed(0)
    setup = case.make(device, way)
    return Step(case, setup, way) if setup else None


def prepare(label: str, device: str, ways: list[str]) -> None:
    """Compiles a row, while other processes compile theirs."""
    _held.clear()
    torch.compiler.reset()
    for way in ways:
        # What fails here, as when the rows together exhaust a GPU, is tried again in its turn.
        with suppress(RuntimeError):
            if way in (COMPILED, SHEAF_COMPILED) and (step := _step(label, device, way)):
                _held[way] = step
                step.first()
        _release()


def _profile(step: Step, device: str, calls: int = 3) -> list[str]:
    with profile(activities=[getattr(ProfilerActivity, device.upper())]) as recorded:
        batches(step, 1, calls, wait_for(device))
    clock = "self_device_time_total" if device == "cuda" else "self_cpu_time_total"
    found = [(getattr(e, clock) / calls, e.count / calls, e.key) for e in recorded.key_averages()]
    found = sorted((each for each in found if each[0] > 0), reverse=True)
    total = (sum(each[0] for each in found), sum(each[1] for each in found), "in all")
    return [
        f"{time:9.0f} us {count:4.0f} x {name.replace('sheaf::detail::', '')[:130]}"
        for time, count, name in [total, *found[:14]]
    ]


def _differs(y: Tensor, expected: Tensor) -> bool:
    return not (y - expected).norm() <= 1e-3 * expected.norm()


def measure(label: str, device: str, ways: list[str], profiled: list[str]) -> Measured:
    """Times a prepared row, while the other processes wait."""
    found, expected = Measured(), None
    for way in ways:
        try:
            step = _held.pop(way, None) or _step(label, device, way)
            if step is None:
                continue
            results = step.first()
            wait_for(device)(results)
            expected = results[0] if expected is None else expected
            if _differs(results[0], expected):
                found.faults.append(f"{way} gives another result")
            if way in OURS and not all(map(torch.equal, results, step.first())):
                found.faults.append(f"{way} does not repeat")
            rivals = [time for each, time in found.times.items() if each in PEERS and way in PEERS]
            best = min(rivals, default=math.inf)
            found.times[way] = milliseconds(step, wait_for(device), device, best)
            if way in profiled:
                found.profiles += [f"{label}, {way}:", *_profile(step, device)]
        except Exception as error:
            found.faults.append(f"{way} fails: {' '.join(repr(error).split())[:400]}")
    step, results, expected = None, [], None
    _release()
    return found
