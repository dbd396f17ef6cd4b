"""Each operation against NumPy's, over axes and over each kind of bags."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

import sheaf
from sheaf import Segments


def mode_of(v):
    values, counts = np.unique(v, return_counts=True)
    return values[counts.argmax()]


# The operation, what it gives for a vector, and for an empty one.
REDUCTIONS = {
    "sum": (sheaf.sum, np.sum, 0),
    "prod": (sheaf.prod, np.prod, 1),
    "mean": (sheaf.mean, np.mean, np.nan),
    "max": (sheaf.max, np.max, -np.inf),
    "min": (sheaf.min, np.min, np.inf),
    "var": (sheaf.var, np.var, np.nan),
    "std": (lambda *a, **o: sheaf.std(*a, correction=0.5, **o), lambda v: v.std(ddof=0.5), np.nan),
    "logsumexp": (sheaf.logsumexp, np.logaddexp.reduce, -np.inf),
    "norm": (lambda *a, **o: sheaf.norm(*a, p=3, **o), lambda v: np.linalg.norm(v, 3), 0),
    "median": (sheaf.median, np.median, np.nan),
    "mode": (lambda *a, **o: sheaf.mode(*a, **o).values, mode_of, np.nan),
}
for method in ["linear", "lower", "higher", "nearest", "midpoint", "weibull", "inverted_cdf"]:
    REDUCTIONS[method] = (
        lambda x, over, method=method, **o: sheaf.quantile(x, 0.375, over, method=method, **o),
        lambda v, method=method: np.quantile(v, 0.375, method=method),
        np.nan,
    )
each_reduction = pytest.mark.parametrize("name", REDUCTIONS)
eighths = st.integers(-24, 24).map(lambda n: n / 8)


def floats(shape):
    return arrays.arrays(np.float64, shape, elements=eighths)


@st.composite
def bagged(draw, kinds=("keys", "lengths", "offsets", "edges")):
    """An array, its bags and each one's rows."""
    kind, size = draw(st.sampled_from(kinds)), draw(st.integers(1, 5))
    keys = np.array(draw(st.lists(st.integers(0, size - 1), max_size=20)), np.int64)
    rows, members = len(keys), np.arange(len(keys))
    lengths = np.bincount(keys, minlength=size)
    if kind == "edges":
        rows = 4
        members = draw(arrays.arrays(np.int32, len(keys), elements=st.integers(0, 3)))
        bags = Segments.from_edges(members, keys, rows, size)
    elif kind == "keys":
        bags = Segments.from_keys(keys, size)
    else:
        keys = np.sort(keys)
        offsets = [0, *lengths.cumsum()]
        bags = (
            Segments.from_lengths(lengths) if kind == "lengths" else Segments.from_offsets(offsets)
        )
    assert (len(bags), bags.rows, bags.lengths().tolist()) == (size, rows, lengths.tolist())
    x = draw(floats((rows, draw(st.integers(1, 3)))))
    return x, bags, [members[keys == bag] for bag in range(size)]


partitioned = bagged(("keys", "lengths", "offsets"))


def looped(function, x, members, mask=None, empty=np.nan):
    columns = range(x.shape[1])
    kept = [[x[m if mask is None else m[mask[m, c]], c] for c in columns] for m in members]
    return np.array([[function(v) if len(v) else empty for v in row] for row in kept])


@each_reduction
@given(bagged(), st.data())
def test_over_bags(name, case, data):
    (x, bags, members), (ours, theirs, empty) = case, REDUCTIONS[name]
    assert_allclose(ours(x, bags), looped(theirs, x, members, None, empty), atol=1e-12)
    mask = data.draw(arrays.arrays(bool, x.shape))
    wanted = looped(theirs, x, members, mask, 7)
    assert_allclose(ours(x, bags, mask=mask, empty=7), wanted, atol=1e-12)
    assert_allclose(
        ours(np.where(mask, x, np.nan), bags, skip_nan=True, empty=7), wanted, atol=1e-12
    )


@each_reduction
@given(floats(arrays.array_shapes(max_side=4)), st.booleans(), st.data())
def test_over_axes(name, x, keepdims, data):
    ours, theirs, _ = REDUCTIONS[name]
    one = st.integers(-x.ndim, x.ndim - 1)
    over = data.draw(st.none() | one | arrays.valid_tuple_axes(x.ndim, min_size=1))
    axes = range(x.ndim) if over is None else np.atleast_1d(over)
    moved = np.moveaxis(x, axes, range(len(axes)))
    wanted = np.apply_along_axis(theirs, 0, moved.reshape(-1, *moved.shape[len(axes) :]))
    found = ours(x, over, keepdims=keepdims)
    assert found.shape == x.sum(over, keepdims=keepdims).shape
    assert_allclose(found.reshape(wanted.shape), wanted, atol=1e-12)


@given(bagged())
def test_indices_are_rows(case):
    x, bags, members = case
    top, low, mode = (
        sheaf.topk(x, 2, bags),
        sheaf.topk(x, 2, bags, smallest=True),
        sheaf.mode(x, bags),
    )
    for bag, rows in enumerate(members):
        for c, v in enumerate(x[rows].T):
            falling = [*rows[np.argsort(-v, kind="stable")], -1, -1]
            rising = [*rows[np.argsort(v, kind="stable")], -1, -1]
            assert top.indices[bag, :, c].tolist() == falling[:2]
            assert top.values[bag, :, c].tolist() == [*np.sort(v)[::-1], -np.inf, -np.inf][:2]
            assert low.indices[bag, :, c].tolist() == rising[:2]
            assert (sheaf.argmax(x, bags)[bag, c], sheaf.argmin(x, bags)[bag, c]) == (
                falling[0],
                rising[0],
            )
            places = rows[v == mode.values[bag, c]]
            assert (mode.indices[bag, c], mode.counts[bag, c]) == ([*places, -1][0], len(places))


@given(partitioned)
def test_operations_that_keep_the_shape(case):
    x, bags, members = case
    for found, reference in [
        (sheaf.softmax(x, bags), lambda v: np.exp(v) / np.exp(v).sum(0)),
        (sheaf.log_softmax(x, bags), lambda v: np.log(np.exp(v) / np.exp(v).sum(0))),
        (sheaf.cumsum(x, bags), lambda v: v.cumsum(0)),
        (sheaf.cumsum(x, bags, reverse=True), lambda v: v[::-1].cumsum(0)[::-1]),
        (sheaf.logcumsumexp(x, bags), lambda v: np.log(np.exp(v).cumsum(0))),
        (sheaf.sort(x, bags).values, lambda v: np.sort(v, 0)),
        (sheaf.sort(x, bags, descending=True).values, lambda v: -np.sort(-v, 0)),
        (sheaf.expand(sheaf.sum(x, bags), bags), lambda v: v.sum(0) + 0 * v),
    ]:
        for rows in members:
            assert_allclose(found[rows], reference(x[rows]), atol=1e-12)


@given(bagged(), st.data())
def test_weights_and_several(case, data):
    x, bags, members = case
    w = data.draw(arrays.arrays(np.int64, len(x), elements=st.integers(1, 4)))
    repeated = [np.repeat(rows, w[rows]) for rows in members]
    assert_allclose(sheaf.sum(x, bags, weights=w), looped(np.sum, x, repeated, None, 0))
    assert_allclose(sheaf.mean(x, bags, weights=w), looped(np.mean, x, repeated), atol=1e-12)
    middle = looped(lambda v: np.quantile(v, 0.5, method="inverted_cdf"), x, repeated)
    assert_array_equal(sheaf.median(x, bags, weights=w), middle)
    wanted = [looped(f, x, members, None, 0) for f in (np.std, np.max, np.sum)]
    found = sheaf.several(x, ["std", "max", "sum"], bags, empty=0)
    assert_allclose(found, np.stack(wanted, 1), atol=1e-12)


def test_edge_weights():
    bags = Segments.from_edges([2, 0, 2], [1, 1, 0], rows=3, size=3)
    assert sheaf.sum([1.0, 10, 100], bags, edge_weights=[1, 2, 3]).tolist() == [300, 102, 0]


def test_a_vector_of_quantiles_leads_unless_it_is_to_broadcast():
    x = np.arange(10.0).reshape(2, 5)
    assert sheaf.quantile(x, np.array([0.25, 1]), 1).tolist() == [[1, 6], [4, 9]]
    assert sheaf.quantile(x, [0.25, 1], 1, broadcast=True).tolist() == [1, 9]


@given(partitioned, st.booleans())
def test_attention(case, causal):
    x, bags, members = case
    keys, values = x[::-1] / 2, np.tile(x, 2)
    found = sheaf.attention(x, keys, values, bags, causal=causal, scale=0.3)
    for rows in members:
        shares = np.exp(0.3 * x[rows] @ keys[rows].T)
        shares = np.tril(shares) if causal else shares
        assert_allclose(found[rows], shares / shares.sum(1)[:, None] @ values[rows], atol=1e-12)


def test_attention_to_other_bags():
    one_each, two_and_none = Segments.from_lengths([1, 1]), Segments.from_lengths([2, 0])
    found = sheaf.attention([[0.0], [0]], [[1], [2]], [[4], [8]], one_each, key_bags=two_and_none)
    assert found.tolist() == [[6], [0]]


@given(arrays.arrays(st.sampled_from([np.int64, np.int8, np.uint16]), st.integers(0, 20)))
def test_group_by(ids):
    keys, bags = sheaf.group_by(ids)
    wanted, inverse = np.unique(ids, return_inverse=True)
    assert keys.dtype == ids.dtype and keys.tolist() == wanted.tolist()
    assert_array_equal(sheaf.expand(np.arange(len(keys)), bags), inverse)
