"""Grouped statistics agree with pandas, over kinds of keys, nulls, ties and empty groups."""

import datetime
import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sheaf
from sheaf import Segments

pd, pa, pl = (pytest.importorskip(name) for name in ("pandas", "pyarrow", "polars"))

DAY = datetime.datetime(2024, 2, 28)
POOLS = {
    "Int64": [-(2**63), -1, 7, 2**63 - 1],
    "UInt64": [0, 5, 2**63, 2**64 - 1],
    "Int8": [-128, 0, 127],
    "float64": [-np.inf, -1.5, -0.0, 0.0, 1e-310],
    "boolean": [False, True],
    "object": ["", "b", "a", "é"],
    "string": ["", "b", "a", "é"],
    "category": ["b", "a", "c"],
    "datetime64[ns]": [DAY + datetime.timedelta(hours=h) for h in (0, -900_000, 5)],
}
LIBRARIES = {
    "pandas": lambda column: column,
    "arrow": pa.array,
    "chunks": lambda column: pa.chunked_array([pa.array(column)[:2], pa.array(column)[2:]]),
    "polars": pl.from_pandas,
}
STATISTICS = {
    "sum": (sheaf.sum, lambda x: x.sum()),
    "mean": (sheaf.mean, lambda x: x.mean()),
    "max": (lambda x, bags: sheaf.max(x, bags, empty=-9), lambda x: x.max().fillna(-9)),
    "min": (sheaf.min, lambda x: x.min()),
    "lower": (partial(sheaf.median, method="lower"), lambda x: x.quantile(0.5, "lower")),
    "std": (lambda x, bags: sheaf.std(x, bags, ddof=1), lambda x: x.std()),
    "median": (sheaf.median, lambda x: x.median()),
    "quantiles": (
        lambda x, bags: sheaf.quantile(x, [0.1, 0.5, 1], bags).T.ravel(),
        lambda x: x.quantile([0.1, 0.5, 1]),
    ),
    "first": (lambda x, bags: sheaf.first(x, bags, empty=-9), lambda x: x.first().fillna(-9)),
    "last": (sheaf.last, lambda x: x.last()),
    "count": (sheaf.count, lambda x: x.count()),
    "distinct": (sheaf.count_distinct, lambda x: x.nunique()),
    "several": (
        lambda x, bags: sheaf.several(x, ["count", "mean", "median"], bags),
        lambda x: x.agg(["count", "mean", "median"]),
    ),
}


@st.composite
def frames(draw):
    rows = draw(st.integers(1, 40))

    def column(pool, dtype):
        some = st.sampled_from(pool + [None] * draw(st.booleans()))
        return pd.Series(draw(st.lists(some, min_size=rows, max_size=rows)), dtype=dtype)

    kinds = draw(st.lists(st.sampled_from(sorted(POOLS)), min_size=1, max_size=3))
    frame = pd.DataFrame({f"k{i}": column(POOLS[kind], kind) for i, kind in enumerate(kinds)})
    return frame, column([-2, 0, 1, 5], draw(st.sampled_from(["Int64", "Float64"])))


@pytest.mark.parametrize("library", LIBRARIES)
@given(frames())
def test_groups_and_their_statistics_are_those_of_pandas(library, drawn):
    frame, x = drawn
    convert = LIBRARIES[library]
    keys, bags = sheaf.group_by(*(convert(frame[name]) for name in frame))
    whole = frame.notna().all(axis=1)
    groups = x.astype(float)[whole].groupby([frame[name][whole] for name in frame], observed=True)
    wanted = groups.size().index
    assert len(bags) == len(wanted)
    for level, found in enumerate(keys if frame.shape[1] > 1 else [keys]):
        assert pd.Series(found).tolist() == wanted.get_level_values(level).tolist()
    for name, (own, theirs) in STATISTICS.items():
        assert_allclose(
            own(convert(x), bags), theirs(groups).to_numpy(float), 1e-12, 1e-12, True, name
        )
    for method in ("average", "min", "max", "dense", "ordinal"):
        ranks = groups.rank(method.replace("ordinal", "first"), ascending=False).reindex(x.index)
        assert_array_equal(sheaf.rank(convert(x), bags, method=method, descending=True), ranks)


def test_text_of_numpy_and_the_order_of_categories():
    assert sheaf.group_by(np.array([b"b", b"a"])).keys.tolist() == [b"a", b"b"]
    assert sheaf.group_by(["b", None, "a"]).keys.tolist() == ["a", "b"]
    sizes = ["small", "medium", "large"]
    for column in (
        pd.Categorical(sizes[::-2], sizes),
        pl.Series(sizes[::-2], dtype=pl.Enum(sizes)),
    ):
        assert sheaf.group_by(column).keys.tolist() == ["small", "large"]
    with pytest.raises(ValueError, match="the columns have 1 and 2 rows"):
        sheaf.group_by([1], ["a", "b"])


FRAMES = {"pandas": lambda frame: frame, "arrow": pa.table, "polars": pl.from_pandas}


@pytest.mark.parametrize("library", FRAMES)
@given(frames())
def test_a_frame_is_its_columns(library, drawn):
    frame, x = drawn
    keys, bags = sheaf.group_by(FRAMES[library](frame))
    apart = sheaf.group_by(*(frame[name] for name in frame), np.zeros(len(frame)))
    assert [pd.Series(each).tolist() for each in keys] == [
        pd.Series(each).tolist() for each in apart.keys[:-1]
    ]
    values = pd.DataFrame({"x": x, "back": x.array[::-1]})
    wanted = np.stack([sheaf.mean(values[name], apart.bags) for name in values], 1)
    assert_allclose(sheaf.mean(FRAMES[library](values), bags), wanted, 1e-14)


@pytest.mark.parametrize("library", LIBRARIES)
def test_text_as_values_and_nulls_in_a_mask(library):
    convert, bags = LIBRARIES[library], Segments.from_keys([0, 0, 0, 0, 1])
    words = convert(pd.Series([None, "b", "c", "b", None]))
    found = [f(words, bags) for f in (sheaf.first, sheaf.max, lambda *a: sheaf.mode(*a).values)]
    assert np.array(found).tolist() == [["b", None], ["c", None], ["b", None]]
    assert sheaf.last(words, bags, empty="?").tolist() == ["b", "?"]
    mask = convert(pd.Series([True, None, False, True, None], dtype="boolean"))
    assert sheaf.sum([1, 2, 4, 8, 16], bags, mask=mask).tolist() == [9, 0]


def test_keys_that_numpy_or_arrow_would_mistake():
    assert sheaf.group_by(["a", np.nan, "a"]).keys.tolist() == ["a"]
    assert len(sheaf.group_by([2**63, 2**63 + 1, -1]).bags) == 3
    assert sheaf.group_by(pa.array(["b", None, "a"], pa.string_view())).keys.tolist() == ["a", "b"]
    sizes = pd.Categorical(["large", "small"], ["small", "large"], ordered=True)
    assert sheaf.group_by(pa.array(sizes)).keys.tolist() == ["small", "large"]
    words, numbers = sheaf.group_by(pd.MultiIndex.from_tuples([("b", 1), ("a", 2)])).keys
    assert words.tolist() == ["a", "b"] and numbers.tolist() == [2, 1]


def test_tensors_and_text_group_together(device):
    torch = pytest.importorskip("torch")
    (numbers, words), bags = sheaf.group_by(
        torch.tensor([0.5, np.nan, 0.5], device=device), list("bca")
    )
    assert numbers.device.type == device and words.tolist() == ["a", "b"]
    assert sheaf.sum(torch.tensor([1, 2, 4], device=device), bags).tolist() == [4, 1]


@pytest.mark.parametrize("library", ["numpy", *LIBRARIES])
def test_dates_keep_their_type_and_their_digits(library):
    start = np.datetime64("2024-05-06T07:08:09.123456789")
    dates = np.append(start + np.array([1, 1, 4, 10, 7]), np.datetime64("NaT"))
    x = dates if library == "numpy" else LIBRARIES[library](pd.Series(dates))
    bags = Segments.from_keys([0, 0, 0, 0, 1, 2])
    found = [f(x, bags) for f in (sheaf.max, sheaf.min, sheaf.median, sheaf.mean, sheaf.last)]
    found += [sheaf.mode(x, bags).values, *sheaf.quantile(x, [0.75], bags)]
    found += [sheaf.median(x, bags, weights=[1.0, 1, 1, 9, 1, 1])]
    for result, first in zip(found, [10, 1, 2, 4, 10, 1, 5, 10], strict=True):
        assert result.dtype == dates.dtype
        assert_array_equal(result, [start + first, start + 7, dates[-1]])
    assert sheaf.max(x) == start + 10 and sheaf.median(x) == start + 4 == sheaf.mean(x)
    assert sheaf.sum(dates - start) == np.timedelta64(23, "ns")
    with pytest.raises(ValueError, match="sum: does not take dates"):
        sheaf.sum(x)
    with pytest.raises(ValueError, match="sort: cannot leave nulls out"):
        sheaf.sort(x)


def test_nullable_integers_keep_their_digits():
    x = pd.Series([2**62 + 1, None, 2], dtype="Int64")
    assert sheaf.sum(x) == 2**62 + 3 and sheaf.min(x, mask=[True, True, False]) == 2**62 + 1
    assert sheaf.mean([1.0, 2, 7], weights=pd.Series([1, None, 2], dtype="Float64")) == 5
    assert sheaf.several(x, ["count", "min"]).tolist() == [2, 2]


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_nullable_column_gives_a_null_for_no_values(library):
    bags = Segments.from_keys([0, 0, 1], 3)
    small, large = (LIBRARIES[library](pd.Series([n, 1, None], dtype="Int64")) for n in (7, 2**62))
    assert_array_equal(sheaf.mode(small, bags).values, [1, np.nan, np.nan])
    assert_array_equal(sheaf.topk(small, 2, bags).values[:2], [[7, 1], [np.nan, np.nan]])
    assert sheaf.max(large, bags).tolist() == [2**62, None, None]
    assert sheaf.max(small, Segments.from_keys([0, 1, 1])).dtype == np.int64
    assert_array_equal(sheaf.max(pd.Series([7, 1, 2]), bags, empty=np.nan), [7, 2, np.nan])


@pytest.mark.parametrize("library", LIBRARIES)
def test_dates_keep_their_zone(library):
    hours = pd.Series(pd.to_datetime([1, 5, None], unit="h", utc=True)).dt.tz_convert("Asia/Tokyo")
    x, bags = LIBRARIES[library](hours), Segments.from_keys([0, 0, 1])

    def series(y):
        return y.to_pandas() if hasattr(y, "to_pandas") else pd.Series(y)

    latest = sheaf.max(x, bags)
    for found, rows in [
        (latest, [1, 2]),
        (sheaf.expand(latest, bags), [1, 1, 2]),
        (sheaf.first(x, bags, empty=hours[1]), [0, 1]),
        (sheaf.group_by(x).keys, [0, 1]),
    ]:
        assert str(series(found).dt.tz) == "Asia/Tokyo"
        assert series(found).tolist() == hours[rows].tolist()
    assert len(sheaf.quantile(x, [0, 0.5, 1], bags)) == 3
    earliest = sheaf.min(x)
    assert (earliest.as_py() if hasattr(earliest, "as_py") else earliest) == hours[0]
    keys = [0, 0, 0]
    assert sheaf.windows(keys, x, keys, hours.dt.tz_convert("UTC")).lengths().tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="only the times of the rows have a time zone"):
        sheaf.windows(keys, x, keys, hours.dt.tz_localize(None))


@pytest.mark.parametrize("keys", [["b", None, "a", "b", None], [None] * 5])
@pytest.mark.parametrize(
    "values",
    [
        pd.Series([1.5, 2, -3, 4, 5]),
        pd.Series([1, 2, None, 4, 5], dtype="Float64"),
        pd.Series(list("vwxyz")),
        pd.Series(pd.date_range("2024-03-01", periods=5, tz="Europe/Paris")),
    ],
)
def test_expand_gives_nulls_to_rows_without_a_key_as_pandas_does(keys, values):
    keys = pd.Series(keys, dtype="string")
    _, bags = sheaf.group_by(keys)
    found = pd.Series(sheaf.expand(sheaf.first(values, bags), bags))
    wanted = values.groupby(keys).transform("first")
    assert found.isna().tolist() == wanted.isna().tolist()
    assert found.dropna().tolist() == wanted.dropna().tolist()


def test_only_columns_of_integers_are_expanded_to_rows_without_a_key():
    bags = Segments.from_keys([1, -1, 0], skip=-1)
    assert_array_equal(sheaf.expand(pd.Series([3, 4]), bags), [4, np.nan, 3])
    assert sheaf.expand(pl.Series([3, 2**62 + 1]), bags).tolist() == [2**62 + 1, None, 3]
    with pytest.raises(ValueError, match="in no bag gets NaN, so the values must be floats"):
        sheaf.expand(np.array([3, 4]), bags)


def test_expand_takes_text_and_nulls():
    bags = Segments.from_keys([1, 0, 1])
    modes = sheaf.mode(pd.Series(["b", None, "b"]), bags).values
    assert sheaf.expand(modes, bags).tolist() == ["b", None, "b"]
    assert sheaf.expand(np.array(["a", "b"]), bags).tolist() == ["b", "a", "b"]
    assert sheaf.expand(pl.Series([None, 2**62 + 1]), bags).tolist() == [2**62 + 1, None, 2**62 + 1]
    assert_array_equal(sheaf.expand(pd.array([None, 3], "Int64"), bags), [3, np.nan, 3])
    with pytest.raises(ValueError, match="sum: .* text and other objects can only be counted"):
        sheaf.sum(modes)


def test_a_skipped_key():
    bags = Segments.from_keys([1, -1, 0, 1], skip=-1)
    assert len(bags) == 2 and sheaf.sum([1, 2, 4, 8], bags).tolist() == [4, 9]
    assert Segments.from_keys([9, 0], skip=9).lengths().tolist() == [1]
    with pytest.raises(IndexError, match="key -2 at position 1"):
        Segments.from_keys([-1, -2], 3, skip=-1)


def test_lists_of_arrow():
    lists = pa.array([[9.0], [1.0, 2], None, [], [4.0]])[1:]
    values, bags = Segments.from_arrow(lists)
    assert np.shares_memory(values, lists.values.to_numpy())
    assert sheaf.sum(values, bags).tolist() == [3, 0, 0, 4]
    values, bags = Segments.from_arrow(pl.Series([[None, 1], [None], [2, None, 3]]))
    assert values.tolist() == [1, 2, 3] and bags.lengths().tolist() == [1, 0, 2]
    rows = pa.array([[[1, 2], [3, 4]], []], pa.list_(pa.list_(pa.int32(), 2)))
    assert sheaf.sum(*Segments.from_arrow(rows)).tolist() == [[4, 6], [0, 0]]
    with pytest.raises(ValueError, match="needs a column of lists"):
        Segments.from_arrow(pa.array([1]))


@given(st.lists(st.tuples(st.sampled_from(["a", "b", None]), st.integers(0, 9)), min_size=1))
def test_windows_are_pandass_rolling_ones(events):
    frame = pd.DataFrame(events, columns=["key", "day"])
    frame["time"] = pd.Timestamp(DAY) + pd.to_timedelta(frame.day, "D")
    frame["x"] = np.arange(len(frame)) ** 2.0
    windows = sheaf.windows(frame.key, frame.time, frame.key, frame.time, span=pd.Timedelta("3D"))
    windows = pickle.loads(pickle.dumps(windows))
    wanted = pd.Series(np.nan, frame.index)
    for _, part in frame.sort_values("time").groupby("key"):
        wanted[part.index] = part.rolling("3D", on="time", closed="left").x.mean()
    assert_allclose(sheaf.mean(frame.x, windows), wanted)


MAKERS = {
    "windows": lambda keys, times: sheaf.windows(keys, times, keys[1:], times[1:] + 1, span=2),
    "ranges": lambda keys, times: Segments.from_ranges(keys + 1, times, 4),
    "skip": lambda keys, _: Segments.from_keys(keys, 2, skip=-1),
}
KEYS, TIMES, VALUES = [0, -1, 0, 1], [3, 1, 2, 4], [1.0, 2, 5, 9]


def spread_and_peaks(x, bags):
    return ((sheaf.std(x, bags, empty=0) + sheaf.max(x, bags, empty=0)) ** 2).sum()


@pytest.mark.parametrize("kind", MAKERS)
def test_bags_are_made_in_compiled_code_or_passed_to_it(kind, device):
    torch = pytest.importorskip("torch")
    keys, times = (torch.tensor(each, device=device) for each in (KEYS, TIMES))
    x = torch.tensor(VALUES, device=device, requires_grad=True)
    make, compile = MAKERS[kind], partial(torch.compile, fullgraph=True, backend="aot_eager")
    losses = [
        spread_and_peaks(x, make(keys, times)),
        compile(spread_and_peaks)(x, make(keys, times)),
        compile(lambda x, *given: spread_and_peaks(x, make(*given)))(x, keys, times),
        spread_and_peaks(x, compile(make)(keys, times)),
    ]
    wanted, *found = (torch.cat([loss[None], *torch.autograd.grad(loss, x)]) for loss in losses)
    assert wanted.count_nonzero() > 2 and all(torch.equal(each, wanted) for each in found)


def test_rows_in_no_bag_are_expanded_to_nan_and_pass_no_gradient_on(device):
    torch = pytest.importorskip("torch")
    keys = torch.tensor(KEYS, device=device)
    y = torch.tensor([5.0, 7], device=device, requires_grad=True)

    def expanded(y, keys):
        return sheaf.expand(y, Segments.from_keys(keys, 2, skip=-1))

    for function in expanded, torch.compile(expanded, fullgraph=True, backend="aot_eager"):
        rows = function(y, keys)
        assert_array_equal(rows.tolist(), [5, np.nan, 5, 7])
        assert torch.autograd.grad(rows, y, rows.new_tensor(VALUES))[0].tolist() == [6, 9]


@pytest.mark.parametrize("kind", ["windows", "ranges"])
def test_ranges_are_made_under_jit_or_passed_to_it(kind):
    jax = pytest.importorskip("jax")
    keys, times, x = map(jax.numpy.array, (KEYS, TIMES, VALUES))
    make, slopes = MAKERS[kind], jax.grad(spread_and_peaks)
    wanted = slopes(x, make(keys, times))
    assert wanted.any()
    assert_array_equal(jax.jit(slopes)(x, make(keys, times)), wanted)
    assert_array_equal(jax.jit(lambda x, *given: slopes(x, make(*given)))(x, keys, times), wanted)
