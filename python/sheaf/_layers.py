"""The public operations that are whole steps of a network's layer."""

from types import EllipsisType
from typing import Any

from sheaf import _signatures as takes
from sheaf._functions import _checked, _run
from sheaf._segments import Segments
from sheaf._signatures import Over, Unpack, like_input
from sheaf._table import evaluate

__all__ = ["attention", "linear", "matmul", "softmax_sum", "standardize"]


@like_input
def attention(
    queries: Any,
    keys: Any,
    values: Any,
    bags: Segments | None = None,
    *,
    key_bags: Segments | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Any:
    """Attention within bags, in linear memory. A query that sees no key gets zeros.

    Args:
        queries: `[rows, heads, width]`, or for one head `[rows, width]`.
        keys: The same, with a row for each key.
        values: A row for each key, which may have a width of its own.
        bags: Those of the queries. PyTorch's nested tensors bring their own.
        key_bags: Those of the keys and values, as many as the queries have; by default, the same.
        causal: A bag's last query sees all its keys, the one before it all but the last, and so on.
        scale: What the dot products are multiplied by; by default, 1 / sqrt(width).

    Example:
        >>> x = np.zeros((3, 1))
        >>> sheaf.attention(x, x, [[2.0], [4], [9]], sheaf.Segments.from_lengths([2, 1]))[:, 0]
        array([3., 3., 9.])
    """
    if bags is None and (key_bags is not None or not getattr(queries, "is_nested", False)):
        raise ValueError("attention: needs bags")
    options = {"keys": keys, "values": values, "causal": causal, "scale": scale}
    return evaluate("attention", queries, options, None, _checked(bags, key_bags))[0]


@like_input
def softmax_sum(
    x: Any, scores: Any, over: Over | EllipsisType = ..., **options: Unpack[takes.Along]
) -> Any:
    """Attention pooling: the sum of `x` in each slice or bag, weighted by the softmax of `scores`.

    One that is empty, or whose scores are all -inf, gives 0.

    Args:
        scores: A vector along what is summed, or an array with the first axes of `x`, with which
            it broadcasts. So `[rows, heads]` weights each head of `[rows, heads, width]`, and with
            `[rows, 1, width]` every head pools the same rows. For bags from edges they are
            `[edges]` or `[edges, heads]`.

    Example:
        >>> bags = sheaf.Segments.from_keys([0, 1, 0])
        >>> sheaf.softmax_sum([[2.0, 20], [5, 50], [4, 40]], [7.0, -1, 7], bags)
        array([[ 3., 30.],
               [ 5., 50.]])
    """
    return _run("softmax_sum", x, over, options, scores=scores)[0]


@like_input
def standardize(
    x: Any,
    over: Over | EllipsisType = ...,
    *,
    epsilon: float = 1e-5,
    weight: Any = None,
    bias: Any = None,
    mean_scale: Any = None,
    **options: Unpack[takes.Along],
) -> Any:
    """(x - mean) / sqrt(variance + epsilon) * weight + bias, within each slice or bag.

    Args:
        epsilon: At least 0. If it is 0, a slice of equal values gives 0.
        weight: An array that broadcasts to `x`, such as a vector with a number for each column.
        bias: The same.
        mean_scale: A number for each column. As in GraphNorm, only the mean times this is
            subtracted, and the variance is the mean square of what is left.

    Example:
        >>> sheaf.standardize([1.0, 10, 3, 30], sheaf.Segments.from_keys([0, 1, 0, 1]), epsilon=0)
        array([-1., -1.,  1.,  1.])
    """
    more = {"epsilon": epsilon, "weight": weight, "bias": bias, "mean_scale": mean_scale}
    return _run("standardize", x, over, options, **more)[0]


@like_input
def matmul(x: Any, matrices: Any, bags: Segments) -> Any:
    """Multiplies each row by the matrix of its bag. The result is in the order of the rows.

    Args:
        x: `[rows, inputs]`.
        matrices: `[bags, inputs, outputs]`.
        bags: Each row must be in exactly one.

    Example:
        >>> matrices = [[[1.0], [1]], [[1], [-1]]]
        >>> sheaf.matmul([[5.0, 2], [5, 2]], matrices, sheaf.Segments.from_keys([1, 0]))
        array([[3.],
               [7.]])
    """
    return evaluate("matmul", x, {"matrices": matrices}, None, _checked(bags))[0]


@like_input
def linear(x: Any, weight: Any, bias: Any = None) -> Any:
    """`x @ weight.T + bias`. On the CPU, its bits do not depend on the number of threads.

    Args:
        x: `[..., inputs]`.
        weight: `[outputs, inputs]`.
        bias: `[outputs]`.

    Example:
        >>> sheaf.linear([[5.0, 2]], [[1.0, 1], [1, -1]], [0.0, 10])
        array([[ 7., 13.]])
    """
    return evaluate("linear", x, {"weight": weight, "bias": bias})[0]
