"""How arrays come and go: their layouts, types, lifetimes and errors."""

import gc
import multiprocessing
import pickle
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sheaf
from sheaf import Segments

X = np.arange(24.0).reshape(4, 6) ** 2


def misaligned(x):
    moved = np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    assert x.itemsize == 1 or not moved.flags.aligned
    return moved


def field(x):
    records = np.zeros(x.shape, [("a", "i1"), ("b", x.dtype)])
    records["b"] = x
    return records["b"]


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        misaligned,
        field,
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.repeat(x, 2, -1)[..., ::2],
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        lambda x: x.view(np.recarray),
        np.ndarray.tolist,
    ],
)
def test_no_layout_is_misread(layout):
    bags = Segments.from_keys(layout(np.array([1, 0, 1, 0])))
    found = sheaf.sum(layout(X), bags, weights=layout(X[:, 1].copy()), mask=layout(X > 9))
    terms = X * X[:, 1:2] * (X > 9)
    assert_array_equal(found, [terms[1] + terms[3], terms[0] + terms[2]])


def test_a_dense_array_is_not_copied():
    x = np.ones((1000, 1000))
    tracemalloc.start()
    sheaf.cumsum(x, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 100


def test_a_result_has_memory_of_its_own():
    x = np.ones((3, 1))
    results = [f(x, 1) for f in (sheaf.sum, sheaf.max, sheaf.cumsum, sheaf.median)]
    results.append(sheaf.expand(x, Segments.from_lengths([1, 1, 1])))
    for result in results:
        assert result.flags.writeable and not np.shares_memory(result, x)
    assert type(sheaf.sum(x)) is np.float64


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
def test_integers(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x, bags = np.array([100, 3, 100, 6], dtype), Segments.from_lengths(np.array([4, 0], dtype))
    for found, wanted, kind in [
        (sheaf.sum(x, bags), [209, 0], "i8"),
        (sheaf.max(x, bags), [100, low], dtype),
        (sheaf.min(x, bags), [3, high], dtype),
        (sheaf.mode(x, bags).values, [100, 0], dtype),
        (sheaf.median(x, bags, method="lower"), [6, 0], dtype),
        (sheaf.median(x, bags, empty=0), [53, 0], "f8"),
        (sheaf.mean(x, bags, empty=0), [52.25, 0], "f8"),
    ]:
        assert found.dtype == kind and found.tolist() == wanted
    with pytest.raises(ValueError, match="cannot hold"):
        sheaf.max(x, bags, empty=2.0**70)


def test_floats_keep_their_type_or_take_the_widest():
    x = np.array([1, 2], np.float16)
    assert sheaf.sum(x).dtype == sheaf.sum(x, 0, weights=[0.5, 1]).dtype == np.float16
    assert sheaf.sum(x, 0, weights=np.ones(2, np.float32)).dtype == np.float32
    assert sheaf.sum([1, 2], 0, weights=[0.5, 0.25]) == 1
    assert sheaf.max([2**62 + 1], Segments.from_lengths([0, 1]), empty=2**62 + 3)[0] == 2**62 + 3


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (
            IndexError,
            r"key 5 at position 1 is not in \[0, 2\)",
            lambda: Segments.from_keys([0, 5], 2),
        ),
        (IndexError, "key -1 at position 0", lambda: Segments.from_keys([-1])),
        (IndexError, "dimension 2 is out of range", lambda: sheaf.sum(X, 2)),
        (MemoryError, "out of memory on cpu", lambda: sheaf.topk(X, 2**45, 0)),
        (ValueError, "the offsets fall", lambda: Segments.from_offsets([0, 2, 1])),
        (
            ValueError,
            "from_keys: keys must be int32 or int64, not float64",
            lambda: Segments.from_keys([0.0], 1),
        ),
        (ValueError, "the bags are for 1 rows", lambda: sheaf.sum(X, Segments.from_keys([0]))),
        (ValueError, "is not between 0 and 1", lambda: sheaf.quantile(X, 50)),
        (ValueError, '"mid" is not one of linear', lambda: sheaf.median(X, method="mid")),
        (ValueError, '"mode" is not one of sum', lambda: sheaf.several(X, ["sum", "mode"])),
        (ValueError, "sum: the mask must be bool", lambda: sheaf.sum(X, mask=X)),
        (ValueError, "not complex128", lambda: sheaf.mean(X * 1j)),
        (ValueError, "not <U1", lambda: sheaf.mode(["a"])),
        (ValueError, "not complex128", lambda: sheaf.sum(X, mask=X * 1j)),
        (ValueError, r"from 2\^63", lambda: sheaf.max(np.array([2**63], np.uint64))),
        (ValueError, "masked array", lambda: sheaf.sum(np.ma.masked_less(X, 4))),
        (ValueError, "Segments.from_keys", lambda: sheaf.sum(X, np.array([0, 1, 0, 1]))),
        (ValueError, "over: cannot be", lambda: sheaf.sum(X, 0.5)),
        (ValueError, "k: cannot be", lambda: sheaf.topk(X, 1.5, 0)),
        (ValueError, "must be Segments", lambda: sheaf.expand(X, 0)),
        (ValueError, "8", lambda: sheaf.sum(np.ones((1,) * 9))),
    ],
)
def test_errors(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_numpys_own_scalars_are_options():
    bags = Segments.from_keys([0, 0], np.int32(2))
    assert sheaf.max([1, 2], bags, empty=np.int64(7), skip_nan=np.True_).tolist() == [2, 7]
    assert sheaf.quantile([[1, 2]], np.float32(0.5), np.int64(1), keepdims=1).tolist() == [[1.5]]


def test_no_rows_and_no_bags():
    for bags in (Segments.from_keys([]), Segments.from_lengths([]), Segments.from_offsets([0])):
        assert sheaf.median(np.ones((0, 3)), bags).shape == (0, 3)


def test_bags_keep_their_own_copy_and_can_be_pickled():
    keys = np.array([1, 0, 1, 0])
    bags = Segments.from_keys(keys, 3)
    again = pickle.loads(pickle.dumps(bags))
    keys[:] = 2
    assert (
        sheaf.sum([1, 2, 3, 4], bags).tolist()
        == sheaf.sum([1, 2, 3, 4], again).tolist()
        == [6, 4, 0]
    )


def test_other_libraries_get_their_own_arrays():
    jnp = pytest.importorskip("jax.numpy")
    found = sheaf.sum(jnp.asarray(X).T, Segments.from_keys(jnp.arange(6) % 2), weights=[1] * 6)
    assert type(found) is type(jnp.ones(1))
    assert_array_equal(found, [X.T[::2].sum(0), X.T[1::2].sum(0)])


def test_other_threads_run_meanwhile():
    x, ticks, done = np.random.default_rng(0).random(2_000_000), [], threading.Event()

    def tick():
        while not done.wait(0.0001):
            ticks.append(None)

    thread, interval = threading.Thread(target=tick), sys.getswitchinterval()
    sheaf.sort(x[:9])
    sys.setswitchinterval(1000)  # Only a call that lets the GIL go lets the other thread in.
    try:
        thread.start()
        before = len(ticks)
        sheaf.sort(x)
        assert len(ticks) > before
    finally:
        sys.setswitchinterval(interval)
        done.set()
        thread.join()


def large_sum(threads):
    sheaf.set_num_threads(threads)
    random = np.random.default_rng(0)
    x = random.normal(size=(100_000, 8)).astype(np.float32)
    return sheaf.sum(x, Segments.from_keys(random.integers(0, 9, len(x)))).tobytes()


def test_a_forked_child_gets_the_same_bits_with_any_threads():
    before = sheaf.get_num_threads()
    wanted = large_sum(2)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(large_sum, [1, 3]).get(60) == [wanted, wanted]
    sheaf.set_num_threads(before)


def resident_bytes():
    gc.collect()
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * 4096


def assert_no_leak(step, *held):
    """Over 10^5 steps, in which the least block of memory would add up to 3 MB."""
    for _ in range(2000):
        step()
    before = resident_bytes(), sheaf._core.bytes_in_use(), [sys.getrefcount(x) for x in held]
    for _ in range(100_000):
        step()
    assert resident_bytes() - before[0] < 1_500_000
    assert (sheaf._core.bytes_in_use(), [sys.getrefcount(x) for x in held]) == before[1:]


def test_nothing_leaks():
    keys = np.array([1, 0, 1, 0])

    def step():
        sheaf.mode(X, Segments.from_keys(keys, 2))
        try:
            sheaf.sum(X, 5)
        except IndexError:
            return

    assert_no_leak(step, X, keys)


def test_importing_needs_only_numpy():
    code = "import sheaf, sheaf.mil, sys; sheaf.sum([1])"
    code += "; assert 'torch' not in sys.modules and 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
