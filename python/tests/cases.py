"""A call of every operation, for arrays of any library. One that is not named gets a row too."""

import sys

import numpy as np
import pytest

import sheaf
from sheaf import Segments

KEYS = [2, 0, 2, 2, 0, 2]
SOURCES, TARGETS = [0, 1, 4, 3, 4, 1], [0, 0, 2, 2, 0, 0]

# Of a matrix of 6 x 3, a vector of 6 weights and what to work over.
OPERATIONS = {
    "sum": lambda x, w, over: sheaf.sum(x, over),
    "weighted sum": lambda x, w, over: sheaf.sum(x, over, weights=w),
    "weighted mean": lambda x, w, over: sheaf.mean(x, over, weights=w, empty=0),
    "masked mean": lambda x, w, over: sheaf.mean(x, over, mask=x > 0.3, empty=0),
    "masked max": lambda x, w, over: sheaf.max(x, over, mask=x > 0.3, empty=0),
    "argmax": lambda x, w, over: sheaf.argmax(x, over) * x[0],
    "argmin": lambda x, w, over: sheaf.argmin(x, over) * x[0],
    "count": lambda x, w, over: sheaf.count(x, over, mask=x > 0.3) * sheaf.sum(x, over),
    "count_distinct": lambda x, w, over: sheaf.count_distinct(x > 0.3, over) * sheaf.sum(x, over),
    "rank": lambda x, w, over: (sheaf.rank(x, over, method="min") > 1.5) * x,
    "weighted std": lambda x, w, over: sheaf.std(x, over, weights=w, empty=0),
    "several with a mask": lambda x, w, over: sheaf.several(
        x, ["median", "mean", "count", "max"], over, mask=x > 0.3, empty=0
    ),
    "var": lambda x, w, over: sheaf.var(x, over, correction=1, empty=0),
    "norm": lambda x, w, over: sheaf.norm(x, over, p=3),
    "mode": lambda x, w, over: sheaf.mode(x, over, empty=0).values,
    "weighted median": lambda x, w, over: sheaf.median(x, over, weights=w, empty=0),
    "masked median": lambda x, w, over: sheaf.median(x, over, mask=x > 0.3, empty=0),
    "quantile": lambda x, w, over: sheaf.quantile(x, [0.1, 0.7], over, empty=0),
    "quantile for each": lambda x, w, over: sheaf.quantile(x, w[:3], over, empty=0, broadcast=True),
    "several": lambda x, w, over: sheaf.several(x, ["mean", "max", "std"], over, empty=0),
    "topk": lambda x, w, over: sheaf.topk(x, 3, over, empty=0).values,
    "sort": lambda x, w, over: sheaf.sort(x, over).values,
    "softmax": lambda x, w, over: sheaf.softmax(x, over),
    "log_softmax": lambda x, w, over: sheaf.log_softmax(x, over),
    "softmax_sum": lambda x, w, over: sheaf.softmax_sum(x, x * 3, over),
    "softmax_sum for each head": lambda x, w, over: sheaf.softmax_sum(
        x[:, None], x[:, 1:] * 2, over
    ),
    "weighted softmax_sum": lambda x, w, over: sheaf.softmax_sum(x, w, over),
    "standardize": lambda x, w, over: sheaf.standardize(x, over, epsilon=0.1),
    "weighted standardize": lambda x, w, over: sheaf.standardize(
        x, over, epsilon=0.1, weight=w[:3], bias=w[3:], mean_scale=w[1:4]
    ),
    "weighted rows": lambda x, w, over: sheaf.standardize(x, over, epsilon=0.1, weight=w[:, None]),
    "cumsum": lambda x, w, over: sheaf.cumsum(x, over, reverse=True),
    "logcumsumexp": lambda x, w, over: sheaf.logcumsumexp(x, over),
}


def edges_like(x, size=3):
    if not hasattr(x, "is_cuda"):
        return Segments.from_edges(SOURCES, TARGETS, 6, size)
    # The same, with no constant that compiled code would copy to a GPU.
    edges = sys.modules["torch"].arange(6, device=x.device)
    return Segments.from_edges(edges * edges % 6, edges // 2 % 2 * 2, 6, size)


OVER_BAGS = {
    "expand": lambda x, w, bags: sheaf.expand(x[:3], bags),
    "attention": lambda x, w, bags: sheaf.attention(x, x * x, x[:, :2] * w[:, None], bags),
    "matmul": lambda x, w, bags: sheaf.matmul(x, x.reshape(3, 3, 2) * w[:2], bags),
    "linear": lambda x, w, bags: sheaf.linear(x, w.reshape(2, 3), w[:2]),
    "edge softmax_sum": lambda x, w, bags: sheaf.softmax_sum(x, w, edges_like(x)),
    "edge_scores": lambda x, w, bags: sheaf.edge_scores(x, x[:3] * w[0], edges_like(x), scale=2),
    "edge_softmax": lambda x, w, bags: sheaf.edge_softmax(x * w[:, None], edges_like(x)),
    "edge_attention": lambda x, w, bags: sheaf.edge_attention(
        x, x - 0.3, x[3:] * 0.01, edges_like(x), kind="gatv2", vector=w[:3], factors=w[:, None]
    ),
    "edge_attention with loops": lambda x, w, bags: sheaf.edge_attention(
        x, w - 0.3, w * 0.01, edges_like(x, 6), kind="gat", slope=0.1, loops="replace"
    ),
    "propagate": lambda x, w, bags: sheaf.propagate(
        x, edges_like(x, 6), loops="replace", normalize=True
    ),
    "propagate with weights": lambda x, w, bags: sheaf.propagate(
        x,
        edges_like(x, 6),
        edge_weights=w,
        loops="add",
        loop_weight=w[0],
        normalize=True,
        bias=x[0],
    ),
    "edge weights": lambda x, w, bags: sheaf.mean(x, edges_like(x), edge_weights=w, empty=0),
    "edges": lambda x, w, bags: sheaf.std(x, edges_like(x), empty=0),
}


def plain(function):
    return lambda x, w, over: function(x, over, empty=0)


for name in sorted(sheaf._signatures.KEYWORDS.keys() - OPERATIONS.keys() - OVER_BAGS.keys()):
    OPERATIONS[name] = plain(getattr(sheaf, name))
EVERY = OPERATIONS | OVER_BAGS
CASES = [(name, over) for name in OPERATIONS for over in ("axis", "bags")]
each_case = pytest.mark.parametrize(
    ("name", "over"), CASES + [(name, "bags") for name in OVER_BAGS]
)
each_operation = pytest.mark.parametrize("name", EVERY)


def numbers(seed=0):
    """No two are close, nor is any near 0.3, so a small step changes no choice."""
    order = np.random.default_rng(seed).permutation(24)
    values = (order + 1.5 + np.sin(order) / 5) / 27
    return values[:18].reshape(6, 3), values[18:]


def inputs(device, dtype=None, seed=0):
    import torch

    return [torch.tensor(each).to(device, dtype).requires_grad_() for each in numbers(seed)]


def case(name, over, device):
    import torch

    over = 0 if over == "axis" else Segments.from_keys(torch.tensor(KEYS, device=device), 3)
    return lambda x, w: EVERY[name](x, w, over)
