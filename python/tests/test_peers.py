"""sheaf.scatter against the real torch_scatter, and sheaf.pyg against PyTorch Geometric.

SHEAF_TEST_PEERS=1 turns this on, and torch_scatter is then needed. The peers run on the CPU.
What is left out of a comparison is a row of the table in docs/reference/pyg.md.
"""

import copy
import importlib
import math
import os
import random

import pytest

if os.environ.get("SHEAF_TEST_PEERS") != "1":
    pytest.skip("SHEAF_TEST_PEERS=1 compares with torch_scatter", allow_module_level=True)
torch, theirs, nn, ours, pyg = map(
    importlib.import_module,
    ["torch", "torch_scatter", "torch_geometric.nn", "sheaf.scatter", "sheaf.pyg"],
)

TRIALS = int(os.environ.get("SHEAF_TEST_EXAMPLES", 40))
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
REALS = [*FLOATS, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
TYPES = [*REALS, torch.bool, torch.complex64]
REDUCTIONS = ["sum", "add", "mean", "min", "max"]


def integers(draw, shape, low, high):
    values = [draw.randint(low, high) for _ in range(math.prod(shape))]
    return torch.tensor(values, dtype=torch.int64).reshape(shape)


def values(draw, shape, dtype, rare=()):
    """Small numbers with many ties, and at times many that are `rare`."""
    x = integers(draw, shape, -3 if dtype.is_signed else 0, 3).to(dtype)
    if dtype.is_complex:
        x += 1j * integers(draw, shape, -3, 3)
    if rare and draw.random() < 0.4:
        x[integers(draw, shape, 0, 2) > 0] = draw.choice(rare)
    return x


def limits(name, dtype):
    """The values that need care, as far as the function treats them as its peer does."""
    if dtype not in REALS or (dtype.itemsize < 4 and dtype not in FLOATS):
        return []
    info = torch.finfo(dtype) if dtype in FLOATS else torch.iinfo(dtype)
    if "min" in name or "_max" in name:
        return [info.min, info.max] + [-math.inf, math.inf] * (dtype in FLOATS)
    if "logsumexp" not in name or dtype not in FLOATS:
        return []
    # In float16 the peer's eps is 0, and its result for +inf too.
    return [-math.inf] + [math.inf] * (dtype != torch.float16)


def distinct(draw, x):
    """Without ties or zeros, so that there is one gradient."""
    order = torch.tensor(draw.sample(range(1, x.numel() + 1), x.numel()), dtype=x.dtype)
    return (order / max(x.numel(), 1) + 0.5).reshape(x.shape)


def moved(arguments, device):
    return {k: v.to(device, copy=True) if torch.is_tensor(v) else v for k, v in arguments.items()}


def assert_close(found, wanted, note):
    # The peers round at each step, and add 1e-6 to a deviation's count.
    error = max(8 * torch.finfo(wanted.dtype).eps, 2e-6) if wanted.dtype in FLOATS else 0
    error = 1e-6 if wanted.is_complex() else error
    torch.testing.assert_close(
        found.cpu(), wanted, rtol=error, atol=error, equal_nan=True, msg=lambda m: f"{m}\n{note}"
    )


def results_of(function, arguments):
    results = function(**arguments)
    return list(results) if isinstance(results, tuple) else [results]


def gradient_of(function, arguments, name):
    x = arguments[name] = arguments[name].clone().requires_grad_()
    y = results_of(function, arguments)[0]
    seed = torch.linspace(1, 2, y.numel(), dtype=y.dtype, device=y.device).reshape(y.shape)
    return torch.autograd.grad(y, x, seed)[0]


def compare(name, arguments, device, draw, settle=None):
    """Returns whether torch_scatter takes the arguments. `settle` hides what differs on purpose."""
    mine, peer, note = getattr(ours, name), getattr(theirs, name), f"{name} of {arguments}"
    try:
        wanted = results_of(peer, moved(arguments, "cpu"))
    except (RuntimeError, ValueError):
        return False
    given = moved(arguments, device)
    found = results_of(mine, given)
    assert "out" not in given or found[0] is given["out"]
    found = [each.cpu() for each in found]
    if settle:
        settle(found, wanted)
    for pair in zip(found, wanted, strict=True):
        assert_close(*pair, note)
    src = arguments["src"]
    if src.dtype == torch.float64 and src.numel() and "out" not in arguments:
        smooth = arguments | {"src": distinct(draw, src)}
        slopes = gradient_of(peer, moved(smooth, "cpu"), "src")
        if slopes.isfinite().all():
            assert_close(gradient_of(mine, moved(smooth, device), "src"), slopes, note)
    return True


def shape_and_axis(draw):
    shape = [draw.choice([1, 2, 3, 5]) for _ in range(draw.randint(1, 3))]
    return shape, draw.randrange(len(shape))


def resized(shape, dim, length):
    return [length if d == dim else n for d, n in enumerate(shape)]


def trials(name, dtype):
    return [random.Random(f"{name} {dtype} {trial}") for trial in range(TRIALS)]


SCATTERS = [*REDUCTIONS, "mul", "std", "logsumexp", "softmax", "log_softmax"]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("name", [f"scatter_{name}" for name in SCATTERS])
def test_scatters(name, dtype, device):
    if (dtype.is_complex and name == "scatter_std") or (
        dtype == torch.bool and name == "scatter_mean"
    ):
        pytest.skip("the peer's result is no statistic")
    taken = 0
    for draw in trials(name, dtype):
        shape, dim = shape_and_axis(draw)
        # The peer counts the members of a mean or a deviation by an index that it has not spread.
        spreads = name not in ("scatter_mean", "scatter_std")
        partial = [draw.choice([1, n]) for n in shape] if spreads else shape
        size = draw.choice([4, 4, 4, 70_000])
        index = integers(draw, draw.choice([[shape[dim]], shape, partial]), 0, 3) * (size // 4)
        arguments = {
            "src": values(draw, shape, dtype, limits(name, dtype)),
            "index": index,
            "dim": draw.choice([dim, dim - len(shape)]),
        }
        extra = draw.choice(["", "dim_size", "out"])
        if extra == "out" and "softmax" not in name:
            start = values(draw, resized(shape, dim, 4), dtype) * (name != "scatter_std")
            arguments["out"] = start.to(dtype).repeat_interleave(size // 4, dim)
        elif extra:
            arguments["dim_size"] = size
        if "log" in name and draw.random() < 0.3 and arguments["src"].isfinite().all():
            arguments["eps"] = 0.25
        if name == "scatter_std":
            arguments["unbiased"] = draw.random() < 0.5

        def settle(found, wanted, a=arguments):
            if name == "scatter_logsumexp" and "out" in a:
                terms, size = (a["src"] > -math.inf).float(), a["out"].shape[a["dim"]]
                counts = theirs.scatter(terms, a["index"], a["dim"], None, size)
                wanted[0] = wanted[0].where(counts > 0, a["out"])
            if name == "scatter_max" and dtype == torch.uint8 and "out" not in a:
                wanted[1] = wanted[1].where(wanted[0] > 0, found[1])

        taken += compare(name, arguments, device, draw, settle)
    assert taken >= TRIALS / 2 or dtype not in FLOATS


def stale_places_hidden(found, wanted):
    """Where no element beats the start, the peer's place is that of an earlier range."""
    if len(found) > 1:
        info = (torch.finfo if found[0].is_floating_point() else torch.iinfo)(found[0].dtype)
        is_beaten = (found[0] > info.min) & (found[0] < info.max) & (found[0] != 0)
        wanted[1] = wanted[1].where(is_beaten, found[1])


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("name", [f"segment_{name}_coo" for name in REDUCTIONS] + ["gather_coo"])
def test_sorted_indices(name, dtype, device):
    for draw in trials(name, dtype):
        shape, dim = shape_and_axis(draw)
        index = integers(draw, shape[: dim + 1], 0, 3).sort().values
        if name == "gather_coo":
            stretch = draw.choice([1, 1, 20_000])
            src = values(draw, resized(shape, dim, 4), dtype).repeat_interleave(stretch, dim)
            wide = src if dtype != torch.float64 else src.float()
            arguments = {"src": src if stretch == 1 else wide, "index": index * stretch}
        else:
            arguments = {"src": values(draw, shape, dtype, limits(name, dtype)), "index": index}
            extra = draw.choice(["", "dim_size", "out"])
            if extra == "dim_size":
                arguments["dim_size"] = 6
            elif extra == "out" and "min" not in name and "max" not in name:
                # The peer starts the first range from place 0 of `out`, wherever that range is.
                arguments["out"] = values(draw, resized(shape, dim, 5), dtype)
                index[..., 0] = 0
        assert compare(name, arguments, device, draw, stale_places_hidden)


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("name", [f"segment_{name}_csr" for name in REDUCTIONS] + ["gather_csr"])
def test_offsets(name, dtype, device):
    for draw in trials(name, dtype):
        shape, dim = shape_and_axis(draw)
        slices = [draw.choice([1, n]) for n in shape[:dim]]
        indptr = integers(draw, [*slices, 5], 0, shape[dim]).sort().values
        has_out = draw.random() < 0.3
        # The peer leaves memory as it finds it for what is in no range, and so for its gradient.
        if (name == "gather_csr" or dtype == torch.float64) and not has_out:
            indptr[..., 0], indptr[..., -1] = 0, shape[dim]
        shapes = [shape, resized(shape, dim, 4)][:: -1 if name == "gather_csr" else 1]
        arguments = {"src": values(draw, shapes[0], dtype, limits(name, dtype)), "indptr": indptr}
        if has_out:
            arguments["out"] = values(draw, shapes[1], dtype)
        assert compare(name, arguments, device, draw, stale_places_hidden)


AGGREGATIONS = [
    *[(name, {}) for name in ("Sum", "Mean", "Max", "Min", "Var", "Std", "Softmax", "Median")],
    ("Softmax", {"t": 0.5, "learn": True}),
    ("Softmax", {"t": 2.0, "semi_grad": True}),
    *[
        ("Quantile", {"q": q, "interpolation": method, "fill_value": 2.0})
        for q in (1 / 3, [0.2, 0.6], 1.0)
        for method in ("linear", "lower", "higher", "midpoint", "nearest")
    ],
    ("Multi", {"aggrs": ["sum", "mean", "min", "max", "var", "std"]}),
    ("Multi", {"aggrs": ["median", "max", "mul", "sum"]}),
]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize(("name", "options"), AGGREGATIONS, ids=str)
def test_aggregations(name, options, dtype, device):
    is_statistic = dtype in REALS or name in ("Sum", "Max", "Min", "Median")
    if not is_statistic or (name == "Softmax" and dtype == torch.uint8):  # It wraps x - max(x).
        pytest.skip("the peer's result is no statistic")
    peer = getattr(nn, f"{name}Aggregation")(**options)
    mine = pyg.convert(copy.deepcopy(peer)).to(device)
    taken = 0
    for draw in trials(f"{name} {options}", dtype):
        shape, dim = shape_and_axis(draw)
        shape[dim] = draw.randint(1, 12)
        x, index = values(draw, shape, dtype), integers(draw, [shape[dim]], 0, 2)
        arguments = {"x": x, "index": index, "dim": draw.choice([dim, dim - len(shape)])}
        form = draw.choice(["index", "dim_size", "both", "ptr", "partial"])
        if form == "dim_size":
            arguments["dim_size"] = 5
        elif form != "index":
            arguments["index"] = index.sort().values
            arguments["ptr"] = torch.searchsorted(arguments["index"], torch.arange(5))
        # With `ptr` alone the peer's mean of integers is an integer.
        if form in ("ptr", "partial") and (dtype in FLOATS or name in ("Sum", "Max", "Min")):
            del arguments["index"]
            if form == "partial" and name != "Softmax":
                arguments["ptr"] = arguments["ptr"].clamp(draw.randint(0, 1), shape[dim] - 1)
        try:
            wanted = peer(**arguments)
        except (
            RuntimeError,
            ValueError,
            IndexError,
        ):  # The last is its quantile of an empty bag 0.
            continue
        taken += 1
        note = f"{peer} of {arguments}"
        assert_close(mine(**moved(arguments, device)), wanted, note)
        if dtype == torch.float64 and form != "partial":
            smooth = arguments | {"x": distinct(draw, x)}
            slopes = gradient_of(peer, dict(smooth), "x")
            assert_close(gradient_of(mine, moved(smooth, device), "x"), slopes, note)
    assert taken >= TRIALS // 10 or dtype not in FLOATS
