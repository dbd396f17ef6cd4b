"""Times the Python package: whole jobs beside the same in C++, small calls and compiled calls."""

import argparse
import gc
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

import sheaf
from cases import CASES
from compare import processor, run_sheaf
from rows import Spec
from timer import batches, milliseconds, wait_for
from torch_jobs import with_gradient
from torch_peers import given_of, input_of


def timed(call: Callable[[], Any], device: str) -> float:
    call()
    return milliseconds(call, wait_for(device), device)


def job_of(spec: Spec, device: str) -> Callable[[], Any]:
    x, given = input_of(spec, device), given_of(spec, device)
    group = sheaf.Segments.from_keys if spec.by_keys else sheaf.Segments.from_offsets
    count = len(spec.lengths) if spec.by_keys else len(x)
    reduce = CASES[spec.operation].package

    def forward() -> Any:
        return reduce(sheaf, x, group(given, count))

    return with_gradient(forward, [x]) if spec.gradient else forward


def jobs(binary: str, device: str) -> Iterator[str]:
    yield "| Row | C++, ms | Python, ms | Share |\n|---|--:|--:|--:|"
    means = []
    for family in ("offsets", "keys"):
        with tempfile.TemporaryDirectory() as folder:
            _, runs = run_sheaf(
                binary, [f"--device={device}", "--filter", f"^{family}/"], Path(folder)
            )
            specs = [Spec.load(path) for path in sorted(Path(folder).glob("*.json"))]
        shares = []
        for spec in specs:
            own, python = runs[spec.name]["real_time"], timed(job_of(spec, device), device)
            shares.append(own / python)
            yield f"| {spec.name} | {own:.3g} | {python:.3g} | {shares[-1]:.2f} |"
        means.append(f"- {family}: {statistics.geometric_mean(shares):.2f} of C++'s speed (0.8)")
    yield "\n" + "\n".join(means)


def small_calls(device: str) -> Iterator[str]:
    x, keys = torch.rand(8, 4, device=device), torch.arange(8, device=device) % 3
    bags, tracked, array = (
        sheaf.Segments.from_keys(keys, 3),
        x.clone().requires_grad_(),
        x.cpu().numpy(),
    )
    calls: dict[str, Callable[[], Any]] = {
        "NumPy": lambda: sheaf.sum(array, 0),
        "PyTorch": lambda: sheaf.sum(x, bags),
        "PyTorch, with weights": lambda: sheaf.sum(x, bags, weights=x),
        "PyTorch, recorded": lambda: sheaf.sum(tracked, bags),
        "PyTorch, recorded softmax": lambda: sheaf.softmax(tracked, bags),
        "PyTorch, making bags": lambda: sheaf.Segments.from_keys(keys, 3),
        "PyTorch's own sum": lambda: x.sum(0),
    }
    yield "\n| A call on 8 x 4 | us in all |\n|---|--:|"
    gc.disable()
    for name, call in calls.items():
        yield f"| {name} | {1e6 * min(batches(call, 9, 2000)):.1f} |"
    gc.enable()


def poolings() -> dict[str, Callable[..., Any]]:
    """Each takes the rows, their keys and offsets, and bags that are kept."""
    new = sheaf.Segments.from_keys

    def attention(x: Any, keys: Any, offsets: Any, kept: Any) -> Any:
        bags = new(keys, len(kept))
        return sheaf.sum(x, bags, weights=sheaf.softmax(x[:, 0], bags))

    def summary(x: Any, keys: Any, offsets: Any, kept: Any) -> Any:
        bags = new(keys, len(kept))
        return sheaf.mean(x, bags), sheaf.std(x, bags), sheaf.max(x, bags)

    return {
        "mean by new keys": lambda x, keys, _, kept: sheaf.mean(x, new(keys, len(kept))),
        "softmax by new keys": lambda x, keys, _, kept: sheaf.softmax(x, new(keys, len(kept))),
        "median by new keys": lambda x, keys, _, kept: sheaf.median(x, new(keys, len(kept))),
        "attention pooling by new keys": attention,
        "mean, deviation and maximum by new keys": summary,
        "maximum by new offsets": lambda x, _, offsets, __: sheaf.max(
            x, sheaf.Segments.from_offsets(offsets, len(x))
        ),
        "deviation in kept bags": lambda x, _, __, kept: sheaf.std(x, kept),
    }


def eager_and_compiled(function: Callable[..., Any], given: list[Any], device: str) -> list[float]:
    """The milliseconds of each with its gradient. They take turns, so noise falls on both."""
    torch.compiler.reset()
    x = given[0]
    results = function(*given)
    seeds = [torch.ones_like(y) for y in (results if isinstance(results, tuple) else [results])]

    def step(forward: Callable[..., Any]) -> Any:
        return torch.autograd.grad(forward(*given), x, seeds)

    calls = [partial(step, each) for each in (function, torch.compile(function, fullgraph=True))]
    return [
        min(each)
        for each in zip(*[[timed(c, device) for c in calls] for _ in range(5)], strict=True)
    ]


def compiled_calls(device: str) -> Iterator[str]:
    tiny = [torch.rand(8, 4, device=device, requires_grad=True)]
    plain, fused = eager_and_compiled(torch.neg, tiny, device)
    own = fused - plain
    yield f"\ntorch.compile's own cost for a call with its gradient is {own:.3f} ms.\n"
    yield "| With gradient | Rows | Eager, ms | Compiled, ms | Over eager, less that cost (1.1) |"
    yield "|---|--:|--:|--:|--:|"
    large = 2_000_000 if device == "cuda" else 250_000
    for rows, width in [(5000, 128), (large, 64), (8 * large, 1)]:
        x, size = torch.rand(rows, width, device=device, requires_grad=True), rows // 25
        keys = torch.randint(size, (rows,), device=device)
        offsets = torch.nn.functional.pad(keys.bincount(minlength=size).cumsum(0), (1, 0))
        given = [x, keys, offsets, sheaf.Segments.from_keys(keys, size)]
        for name, function in poolings().items():
            eager, both = eager_and_compiled(function, given, device)
            times = f"{eager:.3g} | {both:.3g} | {(both - own) / eager:.2f}"
            yield f"| {name} | {rows:,} x {width} | {times} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the sheaf-bench program")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", choices=["jobs", "calls", "compiled"], help="one of the tables")
    arguments = parser.parse_args()
    device = arguments.device
    tables = {
        "jobs": jobs(arguments.binary, device),
        "calls": small_calls(device),
        "compiled": compiled_calls(device),
    }
    for line in [*sheaf.about().splitlines(), f"CPU: {processor()}", f"torch {torch.__version__}"]:
        print(f"- {line}")
    print()
    for name in [arguments.only] if arguments.only else tables:
        for line in tables[name]:
            print(line, flush=True)


if __name__ == "__main__":
    main()
