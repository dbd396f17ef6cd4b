"""PyTorch's ways to do the whole jobs, and the operations around reductions."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rows import COMPILED, DETERMINISTIC, Spec
from torch_peers import Ways, input_of, keys_of

warnings.filterwarnings("ignore", "Sparse")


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


class _Bags:
    """One call's bags. What a way needs of the offsets or keys is worked out once, on the clock."""

    def __init__(self, way: str, spec: Spec, count: int, given: Tensor) -> None:
        self.way, self.given, self.by_keys = way, given, spec.by_keys
        self.rows, self.count = spec.shape[0], count
        # By hand, as the compiler cannot trace cached_property.
        self.known: dict[str, Tensor] = {}

    @property
    def lengths(self) -> Tensor:
        if "lengths" not in self.known:
            self.known["lengths"] = self.count_rows()
        return self.known["lengths"]

    def count_rows(self) -> Tensor:
        if not self.by_keys:
            return self.given.diff()
        ones = self.given.new_ones(1).expand(self.rows)
        return self.given.new_zeros(self.count).scatter_add_(0, self.given, ones)

    @property
    def ids(self) -> Tensor:
        if self.by_keys:
            return self.given
        if "ids" not in self.known:
            self.known["ids"] = torch.repeat_interleave(self.lengths, output_size=self.rows)
        return self.known["ids"]

    def reduce(self, x: Tensor, how: str) -> Tensor:
        if self.way == "segment_reduce":
            return torch.segment_reduce(x, how, offsets=self.given, unsafe=True)
        if self.way == "embedding_bag":
            if how == "min":
                return -self.reduce(-x, "max")
            rows = torch.arange(self.rows, device=x.device)
            return functional.embedding_bag(rows, x, self.given, mode=how, include_last_offset=True)
        out = x.new_zeros(self.count, *x.shape[1:])
        if self.way == "index_add_" and how == "sum":
            return out.index_add_(0, self.ids, x)
        cells = self.ids[:, None].expand_as(x) if x.dim() > 1 else self.ids
        if how == "sum":
            return out.scatter_add_(0, cells, x)
        return out.scatter_reduce_(0, cells, x, f"a{how}", include_self=False)

    def median(self, x: Tensor) -> Tensor:
        starts = self.lengths.cumsum(0) - self.lengths
        if self.way == "sort":
            values, order = x.movedim(0, -1).contiguous().sort()
            by_bag = self.ids[order].sort(stable=True).indices
            middles = (starts + self.lengths // 2).clamp(max=self.rows - 1)
            return values.gather(-1, by_bag[..., middles])
        ids = self.ids
        if self.by_keys:
            ids, order = ids.sort()
            x = x[order]
        if self.way == "loop":
            return torch.stack([bag.median(0).values for bag in x.split(self.lengths.tolist())])
        padded = x.new_full((self.count, int(self.lengths.max()), *x.shape[1:]), torch.nan)
        padded[ids, torch.arange(self.rows, device=x.device) - starts[ids]] = x
        return padded.nanmedian(1).values


def _reduce_bags(way: str, spec: Spec, count: int, x: Tensor, given: Tensor) -> Tensor:
    bags = _Bags(way, spec, count, given)
    if spec.shape[1] == 1 and way != "embedding_bag":
        x = x.view(-1)  # Vectors have quicker kernels.
    if spec.operation in ("sum", "max"):
        return bags.reduce(x, spec.operation)
    if spec.operation == "median":
        return bags.median(x)
    if spec.operation == "softmax":
        terms = (x - bags.reduce(x.detach(), "max").index_select(0, bags.ids)).exp()
        return terms / bags.reduce(terms, "sum").index_select(0, bags.ids)
    counts = bags.lengths.clamp(min=1).view(-1, *[1] * (x.dim() - 1))
    mean = bags.reduce(x, "sum") / counts
    deviation = (bags.reduce(x * x, "sum") / counts - mean * mean).clamp(min=1e-5).sqrt()
    return torch.stack([mean, bags.reduce(x, "max"), bags.reduce(x, "min"), deviation], 1)


def _deterministic(call: Callable[[], Any]) -> Any:
    torch.use_deterministic_algorithms(True)
    try:
        return call()
    finally:
        torch.use_deterministic_algorithms(False)


def _grouping(spec: Spec, x: Tensor) -> Ways:
    lengths = np.asarray(spec.lengths)
    given = keys_of(spec, x.device.type)
    names = ["scatter_reduce"] if spec.operation == "max" else ["index_add_", "scatter_add_"]
    if not spec.by_keys:
        given = functional.pad(torch.tensor(lengths, device=x.device).cumsum(0), (1, 0))
        # On a GPU these have a thread for each slice, and take seconds over a very long one.
        names += ["embedding_bag", "segment_reduce"] * int(not x.is_cuda or lengths.max() < 1e5)
    if spec.operation == "median":
        names = ["loop"] * int(len(lengths) <= 300 and lengths.min() > 0)
        names += ["padding"] * int(lengths.max() <= 8 * lengths.mean()) + ["sort"]
    forwards: dict[str, Callable[[], Tensor]] = {
        name: partial(_reduce_bags, name, spec, len(lengths), x, given) for name in names
    }
    if spec.operation != "median":  # The compiler calls the same sort.
        forwards[COMPILED] = compiled(forwards[names[0]])
    if spec.gradient:
        return {name: with_gradient(forward, [x]) for name, forward in forwards.items()}
    ways: Ways = dict(forwards)
    if spec.family == "keys" and spec.operation == "sum" and x.is_cuda:
        ways[DETERMINISTIC] = partial(_deterministic, forwards["index_add_"])
    return ways


def _edges(spec: Spec, x: Tensor) -> Ways:
    nodes = len(x)
    targets = keys_of(spec, x.device.type)
    skewed = (torch.rand(len(targets), device=x.device, dtype=torch.float64) ** 3 * nodes).long()
    sources = torch.randperm(nodes, device=x.device)[skewed]
    weights = torch.rand(len(targets), device=x.device)
    is_weighted = spec.operation == "weighted-sum"

    def scatter() -> Tensor:
        rows = x.index_select(0, sources)
        if spec.operation == "max":
            cells = targets[:, None].expand_as(rows)
            return torch.zeros_like(x).scatter_reduce_(0, cells, rows, "amax", include_self=False)
        terms = rows * weights[:, None] if is_weighted else rows
        return torch.zeros_like(x).index_add_(0, targets, terms)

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
    if spec.operation != "max":
        ways["CSR"] = products
    elif not x.is_cuda:
        ways["CSR"] = with_gradient(lambda: torch.sparse.mm(matrix(), x, reduce="amax"), [x])
    ways["gather and scatter"] = with_gradient(scatter, [x, weights][: 1 + is_weighted])
    ways[COMPILED] = with_gradient(compiled(scatter), [x, weights][: 1 + is_weighted])
    return ways


def _around(spec: Spec, x: Tensor) -> Ways:
    inputs = [x]

    def other(*shape: int) -> Tensor:
        inputs.append(torch.randn(shape, device=x.device))
        return inputs[-1]

    forwards: dict[str, Callable[[], Tensor]] = {}
    forward: Callable[[], Tensor]
    match spec.operation:
        case "gather":
            rows = torch.randint(len(x), (spec.count,), device=x.device)
            forward = partial(x.index_select, 0, rows)
            forwards["embedding"] = partial(functional.embedding, rows, x)
        case "cross-entropy":
            labels = torch.randint(x.shape[1], (len(x),), device=x.device)
            forward = partial(functional.cross_entropy, x, labels)
        case "layer-norm":
            width = x.shape[1]
            forward = partial(functional.layer_norm, x, [width], other(width), other(width))
        case "gather-columns":
            columns = torch.randint(x.shape[1], (x.shape[1] // 4,), device=x.device)
            forward = partial(x.index_select, 1, columns)
        case "take-along":
            places = torch.randint(x.shape[1], (len(x), x.shape[1] // 4), device=x.device)
            forward = partial(x.gather, 1, places)
        case "scatter":
            rows = torch.randint(len(x), (len(x) // 4,), device=x.device)
            forward = partial(x.index_copy, 0, rows, other(len(rows), x.shape[1]))
        case "masked-mean":
            kept = torch.rand_like(x) < 0.9
            forward = lambda: x.where(kept, 0).sum(1) / kept.sum(1)  # noqa: E731
        case "masked-softmax":
            kept = torch.rand_like(x) < 0.9
            forward = lambda: x.where(kept, -torch.inf).softmax(1)  # noqa: E731
        case "non-zero":
            return {"PyTorch": (x.view(-1) > 1).nonzero}
        case "tan":
            forward = x.tanh_().tan
        case "power":
            forward = partial(x.abs_().add_(0.5).pow, 1.7)
        case "concatenate":
            forward = partial(torch.cat, [x, other(*x.shape)], 1)
        case "product":
            factor = other(len(x), x.shape[2], spec.count)
            forward = partial(x.bmm, factor)
            forwards["broadcasting"] = lambda: (x[..., None] * factor[:, None]).sum(2)
        case "top-1":
            forward = lambda: x.topk(1).values  # noqa: E731
            forwards["max"] = lambda: x.max(1).values
        case _:
            forward = {
                "softmax": lambda: x.softmax(1),
                "pad": lambda: functional.pad(x, (1, 2)),
                "mod": lambda: x.fmod(0.75),
                "cumulative-logsumexp": lambda: x.logcumsumexp(1),
                "gelu": lambda: functional.gelu(x),
                "transpose": lambda: x.T,
                "swap-heads": lambda: x.transpose(1, 2),
                "cumulative-sum": lambda: x.cumsum(1) if len(x) > 1 else x.view(-1).cumsum(0),
                "sort": lambda: x.sort(dim=1, stable=True).values,
                "max-apart": lambda: x.amax((0, 2)),
            }.get(spec.operation, lambda: x.topk(spec.count).values)
    forwards["PyTorch"] = forward
    forwards[COMPILED] = compiled(forward)
    return {name: with_gradient(call, inputs) for name, call in forwards.items()}


def ways(spec: Spec, device: str) -> Ways:
    x = input_of(spec, device)
    return {"around": _around, "edges": _edges}.get(spec.job, _grouping)(spec, x)
