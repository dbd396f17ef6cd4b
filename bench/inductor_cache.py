"""Fills Inductor's cache on disk from several processes, so that a timed row only loads from it."""

import gc
import math
import multiprocessing
import os
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import suppress

import torch

import torch_jobs
from rows import COMPILED, Spec

_PROCESS_BYTES = 1 << 30  # PyTorch itself, or its context on the GPU.
_COPIES = 10  # Of a row's largest tensor: inputs, results, gradients and temporaries.

_filled: set[str] = set()


def _bytes_of(spec: Spec) -> int:
    """Over edges, the largest tensor has a row for each edge; in a gather, for each index."""
    rows = max(spec.shape[0], sum(spec.lengths), spec.count if spec.operation == "gather" else 0)
    return _COPIES * 4 * rows * math.prod(spec.shape[1:])


def _free_bytes(device: str) -> int:
    if device == "cpu":
        return os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    torch.cuda.empty_cache()
    return int(torch.cuda.mem_get_info()[0])


def _compile(spec: Spec, device: str) -> None:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # The other cores have rows of their own.
    with suppress(torch.cuda.OutOfMemoryError):  # Then the row is compiled in its turn.
        torch_jobs.ways(spec, device)[COMPILED]()
    torch.compiler.reset()
    gc.collect()
    torch.cuda.empty_cache()


def fill(specs: list[Spec], device: str) -> None:
    """Runs as many rows at once as there are cores, and as fit in the device's memory."""
    specs = [spec for spec in specs if torch_jobs.is_compiled(spec) and spec.name not in _filled]
    _filled.update(spec.name for spec in specs)
    if not specs:
        return
    free = _free_bytes(device)
    workers = min(len(specs), len(os.sched_getaffinity(0)), max(1, free // 2 // _PROCESS_BYTES))
    free -= workers * _PROCESS_BYTES
    running: dict[Future[None], int] = {}
    # A forked process cannot use CUDA.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for spec in specs:
            need = _bytes_of(spec)
            while running and (len(running) == workers or sum(running.values()) + need > free):
                for done in wait(running, return_when=FIRST_COMPLETED).done:
                    done.result()
                    del running[done]
            running[pool.submit(_compile, spec, device)] = need
        for future in running:
            future.result()
