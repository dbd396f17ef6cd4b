"""No input is narrowed before it is used, and none is dropped."""

import math
import statistics
import warnings
from fractions import Fraction

import numpy as np
import pytest

import sheaf
from sheaf import Segments

DATES = [20240101, 20240103, 20240105]
NANOSECONDS = 1_700_000_000_000_000_000


@pytest.fixture(params=["numpy", "jax", "torch", "torch on a GPU"])
def array(request):
    """Makes an array of one library from numbers and NumPy's name of a type."""
    if request.param == "numpy":
        return np.array
    if request.param == "jax":
        jax = pytest.importorskip("jax")

        def made(values, dtype):
            with jax.enable_x64(True):
                return jax.numpy.array(values, dtype)

        return made
    device = "cpu" if request.param == "torch" else request.getfixturevalue("gpu")
    torch = pytest.importorskip("torch")
    return lambda values, dtype: torch.tensor(np.array(values, dtype), device=device)


def type_of(y):
    return str(y.dtype).removeprefix("torch.")


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint32", "uint64"])
def test_long_integers_keep_their_digits(array, dtype):
    dates, seconds = array(DATES, dtype), array([1_700_000_000 + n for n in (0, 10, 20)], dtype)
    assert sheaf.median(dates).tolist() == sheaf.mean(dates).tolist() == 20240103
    assert sheaf.std(seconds, correction=1).tolist() == 10
    assert sheaf.several(dates, ["max", "mean"]).tolist() == [20240105, 20240103]
    assert sheaf.softmax(dates).tolist()[2] == pytest.approx(1 / (1 + math.exp(-2) + math.exp(-4)))
    assert sheaf.sum(array([123456789], dtype), weights=array([1], "float32")).tolist() == 123456789
    assert sheaf.sum(seconds).tolist() == 5_100_000_030


def test_integers_beyond_float64(array):
    offsets = [[0, 7], [10, 1], [20, 2], [3, 2]]
    x = array([[NANOSECONDS + n for n in row] for row in offsets], "int64")
    small, kept = np.array(offsets, float), [True, True, True, False]
    edges = Segments.from_edges([0, 1, 2, 1, 3], [0, 0, 0, 1, 1], 4, 2)
    for found, wanted in [
        (sheaf.std(x, 0), small.std(0)),
        (sheaf.var(x, -1, keepdims=True), small.var(-1, keepdims=True)),
        (sheaf.var(x, Segments.from_keys([1, 0, 1, 0])), [small[1::2].var(0), small[::2].var(0)]),
        (sheaf.var(x, edges, mask=kept), [small[:3].var(0), [0, 0]]),
        (sheaf.several(x, ["mean", "std"], 1)[:, 1], small.std(1)),
        (sheaf.several(x, ["max"], Segments.from_lengths([0, 4]))[0], [[-np.inf] * 2]),
        (sheaf.softmax(x, 0), np.exp(small) / np.exp(small).sum(0)),
        (sheaf.sum(x, 0, weights=[-1, 1, 0, 0]), [10, -6]),
        (sheaf.mean(array([2**62 + 1, -(2**62)], "int64")), 0.5),
        (sheaf.std(array([2**63 - 1, -(2**63)], "int64")), 2.0**63),
        (sheaf.std(array([2**63 - 2, 2**63 + 4], "uint64")), 3),
    ]:
        np.testing.assert_allclose(found.tolist(), wanted, rtol=1e-6)


@pytest.mark.parametrize(("dtype", "start"), [("int64", 2**62), ("uint64", 2**63 - 1)])
def test_standardize_keeps_the_differences_of_long_integers(dtype, start):
    x, bags = np.array([start, 5, start + 2, 9], dtype), sheaf.Segments.from_keys([0, 1, 0, 1])
    assert sheaf.standardize(x, bags, epsilon=0, weight=3, bias=1).tolist() == [-2, -2, 4, 4]
    assert sheaf.standardize(x[::2], epsilon=0, mean_scale=0).tolist() == pytest.approx([1, 1])


def test_means_and_variances_of_any_integers_match_fractions():
    random = np.random.default_rng(0)
    for bits in range(4, 64, 4):
        x = random.integers(-(2**bits), 2**bits) + random.integers(0, 1000, 7)
        exact = [Fraction(int(value)) for value in x]
        assert sheaf.mean(x) == pytest.approx(float(statistics.mean(exact)), rel=1e-15)
        assert sheaf.var(x) == pytest.approx(float(statistics.pvariance(exact)), rel=1e-14)


def test_weights_are_not_rounded_to_the_inputs_type(array):
    half, single = array([1, 3], "float16"), array([1, -1], "float32")
    for found, wanted, dtype in [
        (sheaf.mean(half, weights=array([70_000, 70_000], "int32")), 2, "float16"),
        (sheaf.mean(half, weights=[70_000, 70_000]), 2, "float16"),
        (sheaf.mean(half, weights=[1e-9, 1e-9]), 2, "float16"),
        (sheaf.median(half, weights=array([4096, 4097], "int16")), 3, "float16"),
        (sheaf.sum(single, weights=array([2**24 + 1, 2**24], "int32")), 1, "float32"),
        (sheaf.mean(single, weights=[3e60, 1e60]), 0.5, "float32"),
    ]:
        assert (found.tolist(), type_of(found)) == (wanted, dtype)
    bags = Segments.from_edges([0, 1], [0, 0], 2, 1)
    assert sheaf.mean(half, bags, edge_weights=array([70_000] * 2, "int32")).tolist() == [2]
    assert sheaf.sum(array([1], "bool"), weights=array([123456789], "int32")).tolist() == 123456789


def test_unsigned_integers(array):
    x = array([3_000_000_000, 5], "uint32")
    assert (sheaf.max(x).tolist(), type_of(sheaf.max(x))) == (3_000_000_000, "uint32")
    assert sheaf.sum(x).tolist() == 3_000_000_005
    assert sheaf.sort(x).values.tolist() == sheaf.group_by(x).keys.tolist() == [5, 3_000_000_000]
    with pytest.raises(IndexError, match="key 3000000000 "):
        Segments.from_keys(x.cpu() if hasattr(x, "cpu") else x, 9)


def test_jax_gets_its_usual_types_where_they_hold_the_result():
    jnp = pytest.importorskip("jax.numpy")
    x = jnp.array([1, 2, 4])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        results = [sheaf.sum(x), sheaf.mean(x), sheaf.argmax(x), sheaf.sort(x).indices]
        assert len(Segments.from_keys(x.astype("uint32"))) == 5
    assert [type_of(y) for y in results] == ["int32", "float32", "int32", "int32"]
    with pytest.raises(IndexError, match="target 4294967296 "):
        Segments.from_edges(x[:1], np.array([2**32]), 2, 2)


def test_any_byte_but_zero_is_true():
    image = pytest.importorskip("PIL.Image")
    flags = np.asarray(image.fromarray(np.array([[255, 0, 255]], np.uint8)).convert("1"))[0]
    assert flags.view(np.uint8).tolist() == [255, 0, 255]
    x = np.array([1.0, 2, 4])
    assert (sheaf.sum(flags), sheaf.cumsum(flags).tolist()) == (2, [1, 1, 2])
    assert sheaf.mean(flags) == pytest.approx(2 / 3)
    assert (sheaf.sum(x, weights=flags), sheaf.sum(x, mask=flags)) == (5, 5)
    assert (sheaf.median(x, mask=flags), sheaf.mode(flags).counts) == (2.5, 2)


def test_options_keep_their_digits():
    bags = Segments.from_lengths([0])
    assert sheaf.max(np.zeros(0, int), bags, empty=np.int64(2**62 + 3))[0] == 2**62 + 3


def test_ordinary_types_are_taken(array):
    flags = array([True, False, True], "bool")
    assert sheaf.median(flags, method="lower").tolist() is True
    x = array([[1, 2], [3, 4]], "float32")
    assert sheaf.quantile(x, [0, 1], 1, broadcast=True).tolist() == [1, 4]
    assert len(Segments.from_keys(array([], "float32"), 2)) == 2


def test_numpy_gets_its_own_int64():
    bags = Segments.from_keys([0, 1, 1])
    x = np.array([3, 1, 1])
    results = [bags.lengths(), sheaf.sum(x, bags), sheaf.argmax(x), *sheaf.mode(x, bags)]
    results += [*sheaf.sort(x), sheaf.group_by(x).keys]
    assert {y.dtype.type for y in results} == {np.int64}


MASKED = np.ma.masked_equal([1.0, 9], 9)


@pytest.mark.parametrize(
    "call",
    [
        lambda: sheaf.sum([MASKED, MASKED], 0),
        lambda: sheaf.sum(([MASKED],), 0),
        lambda: sheaf.sum([1.0, np.ma.masked]),
        lambda: sheaf.sum(np.ones((1, 2)), weights=[MASKED]),
        lambda: sheaf.sum(pytest.importorskip("torch").ones(2), weights=MASKED),
        lambda: sheaf.sum(pytest.importorskip("jax.numpy").ones((1, 2)), weights=[MASKED]),
        lambda: sheaf.max([1.0], empty=np.ma.masked),
    ],
)
def test_masks_are_not_lost(call):
    with pytest.raises(ValueError, match="masked"):
        call()


def test_a_negative_number_of_rows_is_refused():
    with pytest.raises(ValueError, match="-1, is negative"):
        Segments.from_offsets([0, 2], -1)


@pytest.mark.parametrize(
    "name", ["sort", "topk", "softmax", "log_softmax", "cumsum", "logcumsumexp"]
)
def test_rows_are_mixed_only_on_request(name):
    function, k = getattr(sheaf, name), [2] * (name == "topk")
    x = np.array([[4.0, 1], [2, 3]])
    for matrix in (x, x.tolist()):
        with pytest.raises(ValueError, match="-1 for each row, or None for all"):
            function(matrix, *k)
    np.testing.assert_array_equal(
        np.ravel(function(x, *k, None)), np.ravel(function(x.ravel(), *k))
    )
