"""A bad index is an error by the caller's next wait, and is named as the caller gave it."""

import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")
from sheaf import scatter  # noqa: E402


@pytest.mark.parametrize("bad", [-(2**63), 2**62, 2**63 - 1, -1, 70_000])
@pytest.mark.parametrize("dim", [0, 1])
def test_an_index_with_several_axes(bad, dim):
    src, index = torch.ones(4, 4), torch.zeros(4, 4, dtype=torch.int64)
    index[1, 2] = bad
    large = torch.zeros([70_000, 4] if dim == 0 else [4, 70_000])
    for call in [
        lambda: scatter.scatter_add(src, index, dim, dim_size=3),
        lambda: scatter.scatter_add(src, index, dim, large),
        lambda: scatter.scatter_softmax(src, index, dim, 70_000),
        lambda: scatter.gather_coo(src, index),
    ]:
        with pytest.raises(IndexError, match=f" {bad} at position 6 "):
            call()
    assert not large.any()


def test_no_index_fits_no_places():
    with pytest.raises(IndexError, match="key 0 "):
        scatter.scatter_add(torch.ones(1), torch.tensor([0]), dim_size=0)


@pytest.mark.parametrize(
    ("indptr", "named"),
    [
        ([1, 3, 9], r"\[2\] has 9"),
        ([1, 3, 2], r"\[2\] has 2"),
        ([[0, 2], [-1, 2]], r"\[1, 0\] has -1"),
    ],
)
def test_offsets(indptr, named):
    with pytest.raises(ValueError, match=named):
        scatter.segment_csr(
            torch.ones(2, 4) if len(indptr) == 2 else torch.ones(4), torch.tensor(indptr)
        )


# The GPU is kept busy, so that the check has not run when the call returns.
PROGRAM = """
import torch, sheaf
from sheaf.scatter import scatter_add, segment_csr

x = torch.ones(4, 2, device="cuda")
good, bad = (torch.tensor(each, device="cuda") for each in ({good}, {bad}))
call = lambda given: {call}
call(good).tolist()
torch.cuda._sleep(2_000_000_000)
call(good)
assert not torch.cuda.current_stream().query(), "good input was waited for"
try:
    print("numbers", call(bad).tolist())
except (RuntimeError, IndexError, ValueError):
    print("raised", flush=True)
try:
    sheaf.synchronize()
except (IndexError, ValueError) as error:
    print(type(error).__name__, error, flush=True)
"""


@pytest.mark.parametrize(
    ("call", "good", "bad", "cause", "named"),
    [
        (
            "scatter_add(x, given, 0, dim_size=3)",
            [1, 1, 0, 2],
            [1, 1, -1, 7],
            "an index is out of range",
            "IndexError Segments.from_keys: key -1 at position 2",
        ),
        (
            "scatter_add(x, given, 0, dim_size=3)",
            [[0, 1]] * 4,
            [[0, -(2**63)]] * 4,
            "an index is out of range",
            f"IndexError Segments.from_keys: key {-(2**63)} at position 1",
        ),
        (
            "sheaf.sum(x, sheaf.Segments.from_offsets(given))",
            [0, 1, 4],
            [0, 1, 5],
            "offsets or lengths",
            "the bags hold 5 rows, not 4",
        ),
        (
            "sheaf.quantile(x, given, 0, broadcast=True)",
            [0.5, 0.5],
            [0.5, 2.0],
            "a quantile",
            "the quantile 2 at position 1",
        ),
    ],
)
def test_on_a_gpu_pytorchs_own_wait_fails(call, good, bad, cause, named, gpu):
    program = PROGRAM.format(call=call, good=good, bad=bad)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.startswith("raised") and named in done.stdout, done
    assert cause in done.stderr, done
