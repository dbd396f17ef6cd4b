"""The table of operations: how the peers run each. The names are those of cases.cpp."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

Function = Callable[..., Any]


def _absent(*_: Any) -> Any:
    raise NotImplementedError("a row of cases.py lacks the function that its family needs")


@dataclass(frozen=True)
class Case:
    """A row needs only the functions of the families that cases.cpp puts it in."""

    # PyTorch along a dimension, of (*operands, dim).
    along: Function = _absent
    # PyTorch as an operation around reductions, of (*operands).
    around: Function = _absent
    # Makes the operands of (x, spec.count), off the clock. Those of floats get a gradient.
    operands: Callable[[Tensor, int], list[Any]] = lambda x, _: [x]
    # More peers beside `along` or `around`, with the same arguments.
    others: dict[str, Function] = field(default_factory=dict)
    # PyTorch over bags or edges, of (torch_bags.Bags, x), and the ways of Bags that it is timed in.
    in_bags: Function = _absent
    ways: tuple[str, ...] = ("PyTorch",)
    # Its name in scatter_reduce, if that and PyTorch's other kernels for bags have it.
    native: str = ""
    # Whether it takes a weight for each edge.
    is_weighted: bool = False
    # Whether torch.compile is a peer of its whole jobs.
    compiles: bool = True
    # JAX's function along an axis, and whether `in_bags` also runs on the Bags of jax_peers.
    jax_along: str = ""
    jax_in_bags: bool = False
    # The Python package in a whole job, of (sheaf, x, segments).
    package: Function = _absent


def _weighted_median(x: Tensor, weights: Tensor, dim: int) -> Tensor:
    values, order = x.movedim(dim, -1).contiguous().sort()
    running = weights.movedim(dim, -1).gather(-1, order).cumsum(-1)
    return values.gather(-1, torch.searchsorted(running, running[..., -1:] / 2))


def _places(x: Tensor, dim: int, *shape: int) -> Tensor:
    return torch.randint(x.shape[dim], shape, device=x.device)


def _normal(x: Tensor, *shape: int) -> Tensor:
    return torch.randn(shape, device=x.device)


def _masked(x: Tensor, _: int) -> list[Tensor]:
    return [x, torch.rand_like(x) < 0.9]


def _bags(x: Tensor, count: int) -> list[Any]:
    return [torch.randint(count, (len(x),), device=x.device), count]


def _added(x: Tensor, keys: Tensor, count: int) -> Tensor:
    if count == 1:
        return x.sum(0, keepdim=True)
    return x.new_zeros(count, x.shape[1]).scatter_add(0, keys[:, None].expand_as(x), x)


def _softmax_sum(x: Tensor, scores: Tensor, keys: Tensor, count: int) -> Tensor:
    if count == 1:
        return scores.T.softmax(1) @ x
    peaks = scores.new_full((count, 1), -torch.inf)
    terms = (scores - peaks.scatter_reduce(0, keys[:, None], scores.detach(), "amax")[keys]).exp()
    return _added(terms * x, keys, count) / _added(terms, keys, count).clamp(min=1)


def _standardize(x: Tensor, weight: Tensor, bias: Tensor, keys: Tensor, count: int) -> Tensor:
    if count == 1:
        return functional.batch_norm(x, None, None, weight, bias, training=True)
    lengths = _added(x.new_ones(len(x), 1), keys, count).clamp(min=1)
    centred = x - (_added(x, keys, count) / lengths).index_select(0, keys)
    scales = (_added(centred.square(), keys, count) / lengths + 1e-5).rsqrt() * weight
    return centred * scales.index_select(0, keys) + bias


def _edges(x: Tensor, count: int) -> list[Tensor]:
    return list(torch.randint(len(x), (2, len(x) * count), device=x.device))


def _propagate(x: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
    roots = (_added(x.new_ones(len(targets), 1), targets, len(x)) + 1).rsqrt()
    scaled = x * roots
    return (_added(scaled.index_select(0, sources), targets, len(x)) + scaled) * roots


def _edge_attention(x: Tensor, keys: Tensor, queries: Tensor, *edges: Tensor) -> Tensor:
    sources, targets = edges
    scores = (keys.index_select(0, sources) * queries.index_select(0, targets)).sum(1, keepdim=True)
    return _softmax_sum(x.index_select(0, sources), scores, targets, len(x))


def _looped_product(x: Tensor, matrices: Tensor, keys: Tensor, count: int) -> Tensor:
    order = keys.argsort()
    parts = x.index_select(0, order).split(keys.bincount(minlength=count).tolist())
    y = torch.cat([part @ matrix for part, matrix in zip(parts, matrices.unbind(), strict=True)])
    return torch.empty_like(y).index_copy(0, order, y)


def _padded_product(x: Tensor, matrices: Tensor, keys: Tensor, count: int) -> Tensor:
    ordered, order = keys.sort()
    lengths = keys.bincount(minlength=count)
    longest = int(lengths.max())
    ranks = torch.arange(len(x), device=x.device) - (lengths.cumsum(0) - lengths)[ordered]
    places = torch.empty_like(keys).index_copy(0, order, ordered * longest + ranks)
    padded = x.new_zeros(count * longest, x.shape[1]).index_copy(0, places, x)
    return (padded.view(count, longest, -1) @ matrices).flatten(0, 1).index_select(0, places)


def _top_k(**others: Function) -> Case:
    return Case(around=lambda x, k: x.topk(k).values, operands=lambda x, k: [x, k], others=others)


_BY_OFFSETS = ("embedding_bag", "segment_reduce")
_ADDING = ("index_add_", "scatter_add_", *_BY_OFFSETS)

CASES = {
    "sum": Case(
        along=Tensor.sum,
        in_bags=lambda bags, x: bags.reduce(x, "sum"),
        ways=_ADDING,
        native="sum",
        jax_along="numpy.sum",
        jax_in_bags=True,
        package=lambda sheaf, x, bags: sheaf.sum(x, bags),
    ),
    "weighted-sum": Case(
        in_bags=lambda bags, x: bags.reduce(x, "sum"), ways=_ADDING, native="sum", is_weighted=True
    ),
    "max": Case(
        along=Tensor.amax,
        in_bags=lambda bags, x: bags.reduce(x, "max"),
        ways=("scatter_reduce", *_BY_OFFSETS),
        native="amax",
        jax_along="numpy.max",
        jax_in_bags=True,
        package=lambda sheaf, x, bags: sheaf.max(x, bags, empty=0),
    ),
    "argmax": Case(along=Tensor.argmax, jax_along="numpy.argmax"),
    "first": Case(along=lambda x, dim: x.select(dim, 0).clone()),
    "last": Case(along=lambda x, dim: x.select(dim, -1).clone()),
    "variance": Case(along=partial(Tensor.var, correction=0), jax_along="numpy.var"),
    "logsumexp": Case(along=Tensor.logsumexp, jax_along="nn.logsumexp"),
    "softmax": Case(
        around=lambda x: x.softmax(1),
        in_bags=lambda bags, x: bags.softmax(x),
        ways=_ADDING,
        jax_in_bags=True,
        package=lambda sheaf, x, bags: sheaf.softmax(x, bags),
    ),
    "several": Case(
        in_bags=lambda bags, x: bags.several(x),
        ways=_ADDING,
        jax_in_bags=True,
        package=lambda sheaf, x, bags: sheaf.several(
            x, ["mean", "max", "min", "std"], bags, empty=0
        ),
    ),
    "median": Case(
        along=lambda x, dim: x.median(dim) if x.dim() > 1 else x.median(),
        others={
            "PyTorch sort": lambda x, dim: x.sort(dim).values.select(dim, x.shape[dim] // 2),
            "NumPy": np.median,
        },
        in_bags=lambda bags, x: bags.median(x),
        ways=("loop", "padding", "sort"),
        compiles=False,  # The compiler calls the same sort.
        jax_in_bags=True,
        package=lambda sheaf, x, bags: sheaf.median(x, bags, empty=0),
    ),
    "weighted-median": Case(along=_weighted_median, operands=lambda x, _: [x, torch.rand_like(x)]),
    "mode": Case(along=Tensor.mode),
    "gelu": Case(around=functional.gelu),
    "mod": Case(around=lambda x: x.fmod(0.75)),
    "pad": Case(around=lambda x: functional.pad(x, (1, 2))),
    "transpose": Case(around=lambda x: x.T),
    "swap-heads": Case(around=lambda x: x.transpose(1, 2)),
    "cumulative-sum": Case(around=lambda x: x.cumsum(1) if len(x) > 1 else x.view(-1).cumsum(0)),
    "cumulative-logsumexp": Case(around=lambda x: x.logcumsumexp(1)),
    "sort": Case(around=lambda x: x.sort(dim=1, stable=True).values),
    "max-apart": Case(around=lambda x: x.amax((0, 2))),
    "top-1": _top_k(max=lambda x, _: x.max(1).values),
    "top-8": _top_k(),
    "top-1000": _top_k(),
    "layer-norm": Case(
        around=lambda x, scale, shift: functional.layer_norm(x, scale.shape, scale, shift),
        operands=lambda x, _: [x, _normal(x, x.shape[1]), _normal(x, x.shape[1])],
    ),
    "scatter": Case(
        around=lambda x, rows, values: x.index_copy(0, rows, values),
        operands=lambda x, _: [x, _places(x, 0, len(x) // 4), _normal(x, len(x) // 4, x.shape[1])],
    ),
    "gather": Case(
        around=lambda x, rows: x.index_select(0, rows),
        operands=lambda x, count: [x, _places(x, 0, count)],
        others={"embedding": lambda x, rows: functional.embedding(rows, x)},
    ),
    "gather-columns": Case(
        around=lambda x, columns: x.index_select(1, columns),
        operands=lambda x, _: [x, _places(x, 1, x.shape[1] // 4)],
    ),
    "take-along": Case(
        around=lambda x, places: x.gather(1, places),
        operands=lambda x, _: [x, _places(x, 1, len(x), x.shape[1] // 4)],
    ),
    "cross-entropy": Case(
        around=functional.cross_entropy, operands=lambda x, _: [x, _places(x, 1, len(x))]
    ),
    "masked-mean": Case(
        around=lambda x, kept: x.where(kept, 0).sum(1) / kept.sum(1), operands=_masked
    ),
    "masked-softmax": Case(
        around=lambda x, kept: x.where(kept, -torch.inf).softmax(1), operands=_masked
    ),
    "non-zero": Case(around=Tensor.nonzero, operands=lambda x, _: [x.view(-1) > 1], compiles=False),
    "tan": Case(around=torch.tan, operands=lambda x, _: [x.tanh_()]),
    "power": Case(around=lambda x: x.pow(1.7), operands=lambda x, _: [x.abs_().add_(0.5)]),
    "concatenate": Case(
        around=lambda x, y: torch.cat([x, y], 1), operands=lambda x, _: [x, torch.randn_like(x)]
    ),
    "product": Case(
        around=torch.bmm,
        operands=lambda x, count: [x, _normal(x, len(x), x.shape[2], count)],
        others={"broadcasting": lambda x, factor: (x[..., None] * factor[:, None]).sum(2)},
    ),
    "softmax-sum": Case(
        around=_softmax_sum, operands=lambda x, count: [x, _normal(x, len(x), 1), *_bags(x, count)]
    ),
    "standardize": Case(
        around=_standardize,
        operands=lambda x, count: [x, *[_normal(x, x.shape[1]) for _ in "ab"], *_bags(x, count)],
    ),
    "propagate": Case(around=_propagate, operands=lambda x, count: [x, *_edges(x, count)]),
    "edge-attention": Case(
        around=_edge_attention,
        operands=lambda x, count: [x, *[_normal(x, *x.shape) for _ in "ab"], *_edges(x, count)],
    ),
    "bag-product": Case(
        around=_looped_product,
        operands=lambda x, count: [x, _normal(x, count, x.shape[1], x.shape[1]), *_bags(x, count)],
        others={"padding": _padded_product},
        compiles=False,  # The bags' lengths are read on the host.
    ),
}
