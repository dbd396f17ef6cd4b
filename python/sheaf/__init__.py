"""Reductions over axes or ragged bags, for the arrays of NumPy and PyTorch.

    bags = sheaf.Segments.from_keys(index, 1000)
    sheaf.median(x, bags)

A result is of the same library and on the same device as `x`, and is the same to the bit each
time. NaN propagates. Reductions share these arguments:

over          An axis, a tuple of them, a `Segments`, or None for all the elements. Sorts, softmaxes
              and scans of several axes must be given one.
keepdims      Keeps the reduced axes, with length 1.
empty         The result for a bag or slice without elements.
weights       A vector along what is reduced, or an array with all the axes of `x` that broadcasts.
edge_weights  For bags from edges: a weight for each edge, or for each edge and head.
mask          Booleans, shaped as weights may be. Elements for which it is false are left out.
skip_nan      Leaves out the elements that are NaN.

`sheaf.scatter` has torch_scatter's functions, `sheaf.pyg` aggregations for PyTorch Geometric, and
`sheaf.mil` the models of sheaf-mil.
"""

import importlib
from typing import TYPE_CHECKING, Any

from sheaf import _core, _with_torch
from sheaf._functions import (
    Mode,
    Sorted,
    argmax,
    argmin,
    attention,
    cumsum,
    expand,
    log_softmax,
    logcumsumexp,
    logsumexp,
    max,
    mean,
    median,
    min,
    mode,
    norm,
    prod,
    quantile,
    several,
    softmax,
    sort,
    std,
    sum,
    topk,
    var,
)
from sheaf._segments import Groups, Segments, group_by
from sheaf._threads import get_num_threads, set_num_threads

if TYPE_CHECKING:
    from sheaf import mil as mil
    from sheaf import pyg as pyg
    from sheaf import scatter as scatter
else:

    def __getattr__(name: str) -> Any:
        if name in ("mil", "pyg", "scatter"):
            return importlib.import_module(f"sheaf.{name}")
        raise AttributeError(f"module 'sheaf' has no attribute {name!r}")


_with_torch.define_operator()

__version__ = _core.version
__all__ = [
    "Groups",
    "Mode",
    "Segments",
    "Sorted",
    "about",
    "argmax",
    "argmin",
    "attention",
    "cumsum",
    "expand",
    "get_num_threads",
    "group_by",
    "log_softmax",
    "logcumsumexp",
    "logsumexp",
    "max",
    "mean",
    "median",
    "min",
    "mode",
    "norm",
    "prod",
    "quantile",
    "set_num_threads",
    "several",
    "softmax",
    "sort",
    "std",
    "sum",
    "synchronize",
    "topk",
    "var",
]


def about() -> str:
    """The version, the vector instructions in use, and the GPUs."""
    return _core.about()


def synchronize(gpu: int = 0) -> None:
    """Waits for Sheaf's work on a GPU, and raises an error that names any bad key or offset."""
    _core.synchronize(gpu)
