"""Times whole layers with their gradients, beside PyTorch Geometric as an expert would run it.

Compiling takes far longer than timing. So several processes each compile a row at once, and are
then timed one after another.
"""

import argparse
import multiprocessing
import os
import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from statistics import geometric_mean

import torch
import torch_geometric

import layer_worker
from compare import processor
from layer_case import OURS, PEERS, Case
from layer_worker import Measured

MEAN_RATIO, LARGE_RATIO, SMALL_RATIO = 2.0, 1.3, 0.9
WAYS = [*PEERS, *OURS]


def _pool(workers: int) -> ProcessPoolExecutor:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # The other cores have rows of their own.
    # A forked process cannot use CUDA.
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


def warm(cases: list[Case], given: argparse.Namespace) -> None:
    with _pool(given.workers) as pool:
        jobs = [pool.submit(layer_worker.prepare, c.label, given.device, given.ways) for c in cases]
        for job in jobs:
            job.result()


def measure(cases: list[Case], given: argparse.Namespace) -> Iterator[tuple[Case, Measured]]:
    with ExitStack() as stack:
        pools = [stack.enter_context(_pool(1)) for _ in cases[: given.workers]]
        for start in range(0, len(cases), len(pools)):
            turn = list(zip(pools, cases[start:], strict=False))
            how = (given.device, given.ways)
            for job in [pool.submit(layer_worker.prepare, c.label, *how) for pool, c in turn]:
                job.result()
            for pool, case in turn:
                timing = pool.submit(layer_worker.measure, case.label, *how, given.profile)
                yield case, timing.result()


def _ratios(times: dict[str, float]) -> dict[str, float]:
    peers = [times[way] for way in PEERS if way in times]
    return {way: min(peers) / times[way] for way in OURS if way in times and peers}


def _line(case: Case, found: Measured) -> str:
    ratios, least = _ratios(found.times), LARGE_RATIO if case.is_large else SMALL_RATIO
    misses = [f"{way} misses {least:g}x" for way, ratio in ratios.items() if ratio < least]
    cells = [f"{found.times[way]:.4g}" if way in found.times else "" for way in WAYS]
    cells += [f"{ratios[way]:.2f}" if way in ratios else "" for way in OURS]
    verdict = "; ".join(misses + found.faults) or ("met" if ratios else "")
    return f"| {case.label} | {' | '.join(cells)} | {verdict} |"


def _means(rows: list[tuple[Case, Measured]]) -> Iterator[str]:
    for family in dict.fromkeys(case.family for case, _ in rows):
        every = [_ratios(found.times) for case, found in rows if case.family == family]
        for way in OURS:
            if ratios := [each[way] for each in every if way in each]:
                mean = geometric_mean(ratios)
                verdict = f" (misses {MEAN_RATIO:g}x)" if mean < MEAN_RATIO else ""
                yield (
                    f"- {family}, {way}: {mean:.2f}x the best peer in geometric mean{verdict}, "
                    f"and {min(ratios):.2f}x at worst"
                )


def _setting(given: argparse.Namespace) -> list[str]:
    lines = [f"torch {torch.__version__}, PyTorch Geometric {torch_geometric.__version__}"]
    if set(given.ways) & set(OURS):
        import sheaf

        lines += sheaf.about().splitlines()
    return [*lines, f"CPU: {processor()}"]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--filter", default="", help="a regular expression for the rows' names")
    add("--ways", nargs="+", choices=WAYS, default=WAYS)
    add("--profile", nargs="+", choices=WAYS, default=[], help="list these ways' kernels")
    add("--warm", action="store_true", help="only fill Inductor's cache; the peers need no Sheaf")
    add("--workers", type=int, default=len(os.sched_getaffinity(0)), help="rows compiled at once")
    return parser.parse_args()


def main() -> None:
    given = _arguments()
    cases = [c for c in layer_worker.cases(given.device) if re.search(given.filter, c.label)]
    if not cases:
        raise SystemExit(f"no row matches {given.filter!r}")
    if given.warm:
        return warm(cases, given)
    print(*[f"- {line}" for line in _setting(given)], sep="\n")
    print("\n| Row | Eager, ms | Compiled, ms | CSR, ms | Sheaf, ms | Sheaf compiled, ms ", end="")
    print("| Ratio | Compiled ratio | Targets |\n|---|--:|--:|--:|--:|--:|--:|--:|---|")
    rows = []
    for case, found in measure(cases, given):
        rows.append((case, found))
        print(_line(case, found), *found.profiles, sep="\n", flush=True)
    print("", *_means(rows), sep="\n")
    if any(found.faults for _, found in rows):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
