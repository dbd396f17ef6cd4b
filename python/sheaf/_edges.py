"""The public operations over the edges of a graph. None makes a row of features for each edge."""

from typing import Any, Literal

from sheaf._functions import _checked
from sheaf._segments import Segments
from sheaf._signatures import described
from sheaf._table import evaluate

__all__ = ["edge_attention", "edge_scores", "edge_softmax", "propagate"]

Kind = Literal["dot", "gat", "gatv2"]
Loops = Literal["keep", "add", "replace"]


@described
def edge_scores(
    source_rows: Any,
    target_rows: Any,
    edges: Segments,
    *,
    kind: Kind = "dot",
    vector: Any = None,
    slope: float | None = None,
    scale: float | None = None,
) -> Any:
    """A score for each edge and head, as `[edges, heads]`, from the rows at its two ends.

    Example:
        >>> edges = sheaf.Segments.from_edges([1, 0], [0, 0], 2, 1)
        >>> sheaf.edge_scores([[1.0, 2], [3, 4]], [[1.0, 10]], edges)[:, 0]
        array([43., 21.])
    """
    scoring = {"kind": kind, "vector": vector, "slope": slope, "scale": scale}
    options = {"target_rows": target_rows, **scoring}
    return evaluate("edge_scores", source_rows, options, None, _checked(edges))[0]


@described
def edge_softmax(scores: Any, edges: Segments) -> Any:
    """The softmax among the edges of each bag.

    Args:
        scores: A row for each edge.

    Example:
        >>> sheaf.edge_softmax([3.0, 8, 3], sheaf.Segments.from_edges([0, 1, 2], [0, 1, 0], 3, 2))
        array([0.5, 1. , 0.5])
    """
    return evaluate("edge_softmax", scores, {}, None, _checked(edges))[0]


@described
def edge_attention(
    values: Any,
    source_rows: Any,
    target_rows: Any,
    edges: Segments,
    *,
    kind: Kind = "dot",
    vector: Any = None,
    slope: float | None = None,
    scale: float | None = None,
    loops: Loops = "keep",
    factors: Any = None,
) -> Any:
    """`edge_scores`, `edge_softmax` and the weighted sum in one call. An empty bag gives zeros.

    Args:
        values: `[rows, heads, width]`, or for one head `[rows, width]`.
        factors: What the weights are multiplied by after the softmax, as for dropout:
            `[edges, heads]`, with a row for each added loop at the end.

    Example:
        >>> edges, level = sheaf.Segments.from_edges([1], [0], 2, 2), np.zeros(2)
        >>> sheaf.edge_attention([[2.0], [4]], level, level, edges, kind="gat", loops="add")[:, 0]
        array([3., 4.])
    """
    options = {"source_rows": source_rows, "target_rows": target_rows, "vector": vector}
    options.update(factors=factors, kind=kind, slope=slope, scale=scale, loops=loops)
    return evaluate("edge_attention", values, options, None, _checked(edges))[0]


@described
def propagate(
    x: Any,
    edges: Segments,
    *,
    edge_weights: Any = None,
    loops: Loops = "keep",
    loop_weight: Any = None,
    normalize: bool = False,
    average: bool = False,
    bias: Any = None,
) -> Any:
    """Each bag's weighted sum of rows, with the loops, normalisation and bias of a convolution.

    Args:
        edge_weights: A vector with a weight for each edge. A loop that replaces others takes the
            weight of the last of them.
        loop_weight: The weight of each new loop, as a number or an array of one; by default, 1.
        normalize: Divides each weight by the square roots of the degrees at both its ends, as GCN
            does. A node's degree is the total weight of its bag.
        average: Divides each weight by the degree of its target instead, which gives a mean.
        bias: An array in the shape of a row, which is added to each sum.

    Example:
        >>> edges = sheaf.Segments.from_edges([0, 1], [1, 0], 2, 2)
        >>> sheaf.propagate([2.0, 6], edges, loops="replace", normalize=True)
        array([4., 4.])
    """
    options = {"edge_weights": edge_weights, "loop_weight": loop_weight, "bias": bias}
    options.update(loops=loops, normalize=normalize, average=average)
    return evaluate("propagate", x, options, None, _checked(edges))[0]
