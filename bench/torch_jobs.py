"""PyTorch's ways to do the whole jobs, and the operations around reductions."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cases import CASES
from rows import COMPILED, DETERMINISTIC, Spec
from torch_bags import Bags
from torch_peers import Ways, given_of, input_of, keys_of

warnings.filterwarnings("ignore", "Sparse")


def is_compiled(spec: Spec) -> bool:
    return spec.job not in ("", "network", "everyday") and CASES[spec.operation].compiles


def compiled(forward: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """For this row's shapes alone. Its first call compiles it, and is not timed."""
    torch.compiler.reset()
    function: Callable[[], Tensor] = torch.compile(lambda: forward().contiguous(), dynamic=False)
    return function


def with_gradient(forward: Callable[[], Tensor], inputs: list[Tensor]) -> Callable[[], Any]:
    """Results and gradients are made contiguous, as Sheaf's are."""
    for tensor in inputs:
        tensor.requires_grad_()
    seed: list[Tensor] = []

    def both() -> Any:
        result = forward().contiguous()
        if not seed:
            seed.append(torch.randn_like(result))
        return [grad.contiguous() for grad in torch.autograd.grad(result, inputs, seed)]

    return both


def _deterministic(call: Callable[[], Any]) -> Any:
    torch.use_deterministic_algorithms(True)
    try:
        return call()
    finally:
        torch.use_deterministic_algorithms(False)


def _suits(way: str, spec: Spec, is_cuda: bool) -> bool:
    lengths = np.asarray(spec.lengths)
    if way in ("embedding_bag", "segment_reduce"):
        # On a GPU these have a thread for each slice, and take seconds over a very long one.
        return not spec.by_keys and bool(not is_cuda or lengths.max() < 1e5)
    if way == "loop":
        return bool(len(lengths) <= 300 and lengths.min() > 0)
    return way != "padding" or bool(lengths.max() <= 8 * lengths.mean())


def _grouping(spec: Spec, x: Tensor) -> Ways:
    case, by_keys, count = CASES[spec.operation], spec.by_keys, len(spec.lengths)
    rows, width = spec.shape
    given = given_of(spec, x.device.type)

    def reduce(way: str) -> Any:
        is_vector = width == 1 and way != "embedding_bag"  # Vectors have quicker kernels.
        return case.in_bags(Bags(way, given, by_keys, rows, count), x.view(-1) if is_vector else x)

    names = [way for way in case.ways if _suits(way, spec, x.is_cuda)]
    forwards: Ways = {name: partial(reduce, name) for name in names}
    if case.compiles:
        forwards[COMPILED] = compiled(forwards[names[0]])
    if spec.gradient:
        return {name: with_gradient(forward, [x]) for name, forward in forwards.items()}
    if spec.family == "keys" and case.native == "sum" and x.is_cuda:
        forwards[DETERMINISTIC] = partial(_deterministic, forwards["index_add_"])
    return forwards


def _edges(spec: Spec, x: Tensor) -> Ways:
    case, nodes = CASES[spec.operation], len(x)
    targets = keys_of(spec, x.device.type)
    skewed = (torch.rand(len(targets), device=x.device, dtype=torch.float64) ** 3 * nodes).long()
    sources = torch.randperm(nodes, device=x.device)[skewed]
    weights = torch.rand(len(targets), device=x.device)
    is_weighted = case.is_weighted

    def scatter() -> Any:
        rows = x.index_select(0, sources)
        bags = Bags(case.ways[0], targets, True, len(targets), nodes)
        return case.in_bags(bags, rows * weights[:, None] if is_weighted else rows)

    def csr(rows: Tensor, columns: Tensor) -> Callable[[], Tensor]:
        """The structure is ready; weights arrive in the order of the edges."""
        order = (rows * nodes + columns).argsort()
        starts = functional.pad(rows.bincount(minlength=nodes).cumsum(0), (1, 0)).int()
        places = columns[order].int()
        make = partial(torch.sparse_csr_tensor, starts, places, size=(nodes, nodes))
        ones = make(torch.ones_like(weights))
        return lambda: make(weights.detach()[order]) if is_weighted else ones

    matrix, transposed = csr(targets, sources), csr(sources, targets)
    plain, seed = x.detach(), torch.randn_like(x)
    places = (targets * nodes + sources).argsort().argsort()

    def products() -> Any:
        sparse = matrix()
        results = [sparse @ plain, transposed() @ seed]
        if is_weighted:
            results.append(
                torch.sparse.sampled_addmm(sparse, seed, plain.T, beta=0).values()[places]
            )
        return results

    ways: Ways = {}
    if case.native == "sum":
        ways["CSR"] = products
    elif case.native and not x.is_cuda:
        ways["CSR"] = with_gradient(lambda: torch.sparse.mm(matrix(), x, reduce=case.native), [x])
    inputs = [x, weights] if is_weighted else [x]
    ways["gather and scatter"] = with_gradient(scatter, inputs)
    if case.compiles:
        ways[COMPILED] = with_gradient(compiled(scatter), inputs)
    return ways


def _around(spec: Spec, x: Tensor) -> Ways:
    case = CASES[spec.operation]
    operands = case.operands(x, spec.count)
    functions = case.others | {"PyTorch": case.around}
    forwards: Ways = {name: partial(function, *operands) for name, function in functions.items()}
    if case.compiles:
        forwards[COMPILED] = compiled(forwards["PyTorch"])
    if not spec.gradient:
        return forwards
    inputs = [each for each in operands if torch.is_tensor(each) and each.is_floating_point()]
    return {name: with_gradient(forward, inputs) for name, forward in forwards.items()}


def ways(spec: Spec, device: str) -> Ways:
    x = input_of(spec, device)
    return {"around": _around, "edges": _edges}.get(spec.job, _grouping)(spec, x)
