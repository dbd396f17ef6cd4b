"""sheaf.scatter against loops over the elements."""

import itertools
import math
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")
from sheaf import scatter  # noqa: E402

REFERENCES = {
    "sum": sum,
    "mul": math.prod,
    "mean": lambda v: statistics.fmean(v or [0]),
    "min": lambda v: min(v, default=0),
    "max": lambda v: max(v, default=0),
    "std": lambda v: statistics.stdev(v) if len(v) > 1 else 0,
    "logsumexp": lambda v: math.log(sum(map(math.exp, v or [0]))),
    "median": lambda v: statistics.median(v or [0]),
    "mode": lambda v: min(statistics.multimode(v or [0])),
}
SIZE = 4


def integers(draw, shape, low, high):
    count = math.prod(shape)
    values = draw(st.lists(st.integers(low, high), min_size=count, max_size=count))
    return torch.tensor(values, dtype=torch.int64).reshape(shape)


@st.composite
def scatters(draw):
    """`src`, an index in one of its forms, `dim`, and the index for each element."""
    shape = draw(st.lists(st.integers(0, 4), min_size=1, max_size=3))
    dim = draw(st.integers(-len(shape), len(shape) - 1))
    own = [draw(st.sampled_from([1, n])) for n in shape]
    form = draw(st.sampled_from(["vector", "short", "ones", "expanded"]))
    axes = draw(st.integers(2, 3)) if form == "short" else len(shape)
    if form == "vector":
        own = [n if d == dim % len(shape) else 1 for d, n in enumerate(shape)]
    own[axes:] = [1] * len(own[axes:])
    index = integers(draw, own, 0, SIZE - 1)
    forms = {"vector": index.flatten(), "expanded": index.expand(shape)}
    given = forms.get(form, index.reshape(own[:axes]))
    return integers(draw, shape, -3, 3).double(), given, dim, index.expand(shape)


def groups(src, full, dim):
    """The shape of the result, and for each of its places the places along `dim` and the values."""
    shape = list(src.shape)
    shape[dim] = SIZE
    found = {place: ([], []) for place in itertools.product(*map(range, shape))}
    for place in itertools.product(*map(range, src.shape)):
        to = list(place)
        to[dim] = int(full[place])
        found[tuple(to)][0].append(place[dim])
        found[tuple(to)][1].append(src[place].item())
    return shape, found.values()


def assert_holds(found, values, shape, dtype=torch.float64):
    assert found.is_contiguous()
    torch.testing.assert_close(found.cpu(), torch.tensor(values, dtype=dtype).reshape(shape))


def check(found, name, src, full, dim):
    shape, members = groups(src, full, dim)
    wanted = [REFERENCES[name](values) for _, values in members]
    if isinstance(found, tuple):
        found, places = found
        first = [
            p[v.index(w)] if v else src.shape[dim]
            for (p, v), w in zip(members, wanted, strict=True)
        ]
        assert_holds(places, first, shape, torch.int64)
    assert_holds(found, wanted, shape)


@pytest.mark.parametrize("name", REFERENCES)
@given(scatters())
def test_scatter(name, device, case):
    src, index, dim, full = case
    arguments = src.to(device), index.to(device), dim
    check(getattr(scatter, f"scatter_{name}")(*arguments, dim_size=SIZE), name, src, full, dim)
    if name in ("sum", "mul", "mean", "min", "max"):
        check(scatter.scatter(*arguments, dim_size=SIZE, reduce=name), name, src, full, dim)
    assert torch.equal(scatter.broadcast(index, src, dim), full)


@pytest.mark.parametrize(
    "dtype", [torch.int8, torch.int32, torch.int64, torch.bfloat16, torch.float32]
)
@given(scatters())
def test_out_takes_part_in_any_type(dtype, device, case):
    src, index, dim, full = case
    shape, members = groups(src, full, dim)
    divide = (lambda a, b: a / b) if dtype.is_floating_point else (lambda a, b: a // b)
    for name, reference in [
        ("sum", lambda v: 1 + sum(v)),
        ("mul", math.prod),
        ("mean", lambda v: divide(1 + sum(v), max(len(v), 1))),
        ("min", lambda v: min([1, *v])),
        ("max", lambda v: max([1, *v])),
    ]:
        out = torch.ones(shape, dtype=dtype, device=device)
        assert scatter.scatter(src.to(device, dtype), index.to(device), dim, out, None, name) is out
        assert_holds(out, [reference(v) for _, v in members], shape, dtype)


@given(scatters())
def test_softmax(device, case):
    src, index, dim, full = case
    shape, _ = groups(src, full, dim)
    totals = src.new_zeros(shape).scatter_add(dim, full, src.exp()).gather(dim, full)
    arguments = src.to(device), index.to(device), dim
    torch.testing.assert_close(scatter.scatter_softmax(*arguments).cpu(), src.exp() / totals)
    torch.testing.assert_close(scatter.scatter_log_softmax(*arguments).cpu(), src - totals.log())


@st.composite
def segments(draw):
    shape = draw(st.lists(st.integers(1, 5), min_size=1, max_size=3))
    dim = draw(st.integers(0, len(shape) - 1))
    slices = [draw(st.sampled_from([1, n])) for n in shape[:dim]]
    indptr = integers(draw, [*slices, SIZE + 1], 0, shape[dim]).sort().values
    if draw(st.booleans()):
        indptr[..., 0], indptr[..., -1] = 0, shape[dim]
    index = (torch.arange(shape[dim])[:, None] >= indptr[..., None, :]).sum(-1) - 1
    return integers(draw, shape, -3, 3).double(), indptr, index, dim


@given(segments())
def test_segments_and_gathers(device, case):
    src, indptr, index, dim = (each.to(device) if torch.is_tensor(each) else each for each in case)
    full = index.reshape(index.shape + (1,) * (src.dim() - dim - 1)).expand(src.shape)
    spare = index.where(index >= 0, SIZE)
    for name in ("sum", "add", "mean", "min", "max"):
        csr = getattr(scatter, f"segment_{name}_csr")(src, indptr)
        coo = getattr(scatter, f"segment_{name}_coo")(src, spare, dim_size=SIZE + 1)
        wanted = getattr(scatter, f"scatter_{name}")(
            src, full.where(full >= 0, SIZE), dim, dim_size=SIZE + 1
        )
        torch.testing.assert_close(coo, wanted)
        wanted = wanted if isinstance(wanted, tuple) else (wanted,)
        torch.testing.assert_close(
            csr if isinstance(csr, tuple) else (csr,), [y.narrow(dim, 0, SIZE) for y in wanted]
        )
    bags = scatter.segment_csr(src, indptr, reduce="mean")
    wanted = bags.gather(dim, full.clamp(0, SIZE - 1))
    torch.testing.assert_close(scatter.gather_coo(bags, index.clamp(0, SIZE - 1)), wanted)
    is_covered = (full >= 0) & (full < SIZE)
    torch.testing.assert_close(
        scatter.gather_csr(bags, indptr, src.clone()), wanted.where(is_covered, src)
    )
    found = scatter.gather_csr(bags, indptr)
    torch.testing.assert_close(found, (wanted * is_covered).narrow(dim, 0, int(indptr.max())))


def test_worked_values():
    src, index = (
        torch.tensor([[2.0, 0, 1, 4], [0, 2, 1, 3]]),
        torch.tensor([[2, 0, 2, 2], [0, 0, 1, 1]]),
    )
    out = torch.tensor([[0.0, 9, 3], [1, 5, -1]])
    assert scatter.scatter_add(src, index).tolist() == [[0, 0, 7], [2, 4, 0]]
    assert scatter.scatter_max(src, index, out=out)[1].tolist() == [[4, 4, 3], [1, 4, 4]]
    assert out.tolist() == [[0, 9, 4], [2, 5, -1]]
    assert scatter.scatter_quantile(src[0], index[0], [0.25, 1]).tolist() == [
        [0, 0, 1.5],
        [0, 0, 4],
    ]
    assert scatter.scatter_median(src[1].int(), index[1], method="lower").tolist() == [0, 1]
    assert scatter.scatter_std(src[1], index[1], unbiased=False).tolist() == [1, 1]
    joined = scatter.scatter_logsumexp(src[0, 1:2], index[0, 1:2], out=torch.zeros(2))
    assert joined.tolist() == pytest.approx([math.log(2), 0])
    assert scatter.scatter(torch.ones(0, 3), index[0, :0], 0).shape == (0, 3)


def test_an_index_out_of_range_reaches_no_other_slice():
    for bad in (2, -1):
        with pytest.raises(IndexError):
            scatter.scatter(torch.ones(3, 2), torch.tensor([[0, 1], [1, bad], [0, 0]]), dim_size=2)
    with pytest.raises(ValueError, match="out is"):
        scatter.scatter(torch.ones(1, 2), torch.tensor([0, 1]), out=torch.zeros(3, 2))


def everything(src, index, indptr):
    results = [getattr(scatter, f"scatter_{name}")(src, index, dim_size=3) for name in REFERENCES]
    return (
        *[y[0] if isinstance(y, tuple) else y for y in results],
        scatter.scatter_softmax(src, index),
        scatter.scatter_max(src, index[0], out=src[:, :3] * 0.9)[0],
        scatter.scatter_mean(src, index[0], out=src[:, :3] * 0.9),
        scatter.segment_csr(src, indptr, reduce="min"),
        scatter.gather_coo(src, index),
    )


def test_gradients_and_compile(device):
    src = torch.rand(2, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    others = torch.tensor([[2, 0, 2, 2, 0], [0, 0, 1, 0, 0]]), torch.tensor([[1, 1, 3, 5]])
    src, *others = (each.to(device) for each in (src, *others))
    src.requires_grad_()
    assert torch.autograd.gradcheck(lambda x: everything(x, *others), [src], fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda x: everything(x, *others), [src], fast_mode=True)
    compiled = torch.compile(everything, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(src, *others), everything(src, *others))


@pytest.mark.parametrize("width", [1, 3, 40])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_operators_read_their_stash_along_any_axis(width, dtype, device):
    def results(src):
        arguments = src, torch.tensor([2, 0, 2, 2, 0], device=device), 1
        indptr = torch.tensor([[1, 1, 3, 4]], device=device)
        found = [getattr(scatter, f"scatter_{name}")(*arguments, dim_size=3) for name in REFERENCES]
        found += [scatter.scatter_log_softmax(*arguments, eps, 3) for eps in (0, 0.5)]
        found += [scatter.scatter_softmax(src[0], arguments[1], 0, 3)]
        found += [scatter.scatter_logsumexp(*arguments, None, 3, 0.5)]
        found += [scatter.scatter_quantile(src, arguments[1], [0.2, 0.9], 1, dim_size=3)]
        found += [
            scatter.segment_max_csr(src, indptr),
            scatter.segment_csr(src, indptr, None, "min"),
        ]
        found += [scatter.gather_csr(src[:, :3], indptr, src * 2)]
        values = [y[0] if isinstance(y, tuple) else y for y in found]
        return [(y, torch.autograd.grad(y, src, y.detach().cos())) for y in values]

    src = torch.rand(2, 5, width, generator=torch.Generator().manual_seed(0))
    src = src.to(device, dtype).requires_grad_()
    # Under hooks, calls go through the operators.
    with torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda saved: saved):
        through_operators = results(src)
    torch.testing.assert_close(through_operators, results(src), rtol=0, atol=0)
    wanted = torch.zeros_like(src[:, :3]).index_add(1, src.new_tensor([2, 0, 2, 2, 0]).long(), src)
    torch.testing.assert_close(through_operators[0][0], wanted)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64], ids=str)
@pytest.mark.parametrize("shape", [(9, 5000, 1), (9, 700, 5), (3, 20_000, 2), (9, 300, 40)])
def test_large_sums_along_a_later_axis(shape, dtype, device):
    random = torch.Generator().manual_seed(0)
    src = torch.randint(-9, 9, shape, generator=random).to(device, dtype)
    src.requires_grad_(dtype.is_floating_point)
    for own in (shape[1:2], shape[:2], shape):
        index = torch.randint(7, own, generator=random, dtype=torch.int32).to(device)
        full = scatter.broadcast(index, src, 1).long()
        found = scatter.scatter_add(src, index, 1, dim_size=7)
        assert found.equal(torch.zeros_like(src[:, :7]).scatter_add(1, full, src))
        if src.requires_grad:
            assert torch.autograd.grad(found, src, found)[0].equal(found.gather(1, full))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_sum_along_a_later_axis_may_overflow_on_its_way(dtype, device):
    top = torch.finfo(dtype).max
    src = torch.tensor([top, top, -top], dtype=dtype, device=device).repeat(9, 1)
    assert scatter.scatter_add(src, torch.zeros_like(src).long()).eq(top).all()


def test_vmap(device):
    src = torch.rand(4, 2, 5, generator=torch.Generator().manual_seed(0)).to(device)
    others = [torch.tensor(each, device=device) for each in ([[2, 0, 2, 2, 0]], [[1, 1, 3, 5]])]
    found = torch.func.vmap(lambda x: everything(x, others[0].expand(2, 5), others[1]))(src)
    each = [everything(x, others[0].expand(2, 5), others[1]) for x in src]
    torch.testing.assert_close(found, tuple(map(torch.stack, zip(*each, strict=True))))


@pytest.mark.parametrize("name", ["sum", "mul", "mean", "min", "max", "logsumexp"])
@pytest.mark.parametrize("is_shared", [True, False])
def test_a_few_rows_into_a_large_out(name, is_shared, device):
    """Against the same in a small one, whose places are spread out."""
    random = torch.Generator().manual_seed(0)
    src, start = (torch.rand(3, n, 2, generator=random).double().to(device) for n in (7, 4))
    index = torch.randint(3, (7,) if is_shared else (3, 7, 1), generator=random).to(device)
    both = []
    for stretch in (1, 5000):
        leaves = [src.clone().requires_grad_(), start.clone().requires_grad_()]
        out = leaves[1].repeat_interleave(stretch, 1)
        results = getattr(scatter, f"scatter_{name}")(leaves[0], index * stretch, 1, out)
        results = results if isinstance(results, tuple) else (results,)
        assert results[0] is out
        reached = [y[:, ::stretch] for y in results]
        both.append((reached, torch.autograd.grad(reached[0].sin().sum(), leaves)))
    torch.testing.assert_close(*both)
    assert torch.equal(out[:, 1::stretch], start) and results[-1][:, 1].ne(0).all()


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.int32])
@pytest.mark.parametrize("width", [1, 3, 70])
def test_out_changes_in_place_as_its_copy_in_float64_does(dtype, width):
    random = torch.Generator().manual_seed(width)
    src, start = ((torch.randn(2, n, width, generator=random) * 99).round() for n in (900, 400))
    src[0, 5] = start[1, 7] = math.nan if dtype.is_floating_point else 0
    src, start = src.to(dtype), start.to(dtype)
    for shape in ((900,), (2, 900), (2, 900, width)):
        index = (torch.rand(shape, generator=random) ** 3 * 400).long()
        full = scatter.broadcast(index, src, 1)
        for ours, theirs in (("sum", "sum"), ("max", "amax"), ("min", "amin")):
            wanted = start.double().scatter_reduce(1, full, src.double(), theirs).to(dtype)
            found = scatter.scatter(src, index, 1, start.clone(), reduce=ours)
            torch.testing.assert_close(found, wanted, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("width", [1, 3])
def test_a_crowded_place_of_a_large_out_keeps_its_digits_and_its_range(dtype, width):
    count, limits = 50_000, torch.finfo(dtype)
    src = torch.full((count, width), limits.eps / 4, dtype=dtype)
    index, out = torch.full((count,), 7), torch.ones(count, width, dtype=dtype)
    src[-3:], index[-3:] = src.new_tensor([[1], [1], [-1]]) * limits.max, 9
    scatter.scatter_add(src, index, 0, out)
    wanted = torch.ones_like(out)
    wanted[7], wanted[9] = 1 + (count - 3) * limits.eps / 4, limits.max
    torch.testing.assert_close(out, wanted, rtol=8 * limits.eps, atol=0)


def test_a_change_in_place_is_whole_and_seen():
    out, index = torch.tensor([1.0, 2, 4], dtype=torch.float64), torch.tensor([1, 2, 2])
    with pytest.raises(IndexError, match="key 3 at position 1"):
        scatter.scatter_add(out.clone(), index + 1, out=out)
    product = (out * torch.ones(3, requires_grad=True)).sum()
    assert scatter.scatter_add(out, index, out=out).tolist() == [1, 3, 10]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    huge = 2.0**1023
    assert one_group(scatter.scatter_add, [huge, -huge], torch.float64, "cpu", huge) == huge


def test_a_large_size_changes_no_softmax_and_no_gather(device):
    src = torch.rand(6, 50, generator=torch.Generator().manual_seed(0)).to(device)
    index = torch.tensor([2, 0, 2, 2, 0, 1], device=device)
    found = scatter.scatter_softmax(src, index * 5000, 0, 20_000)
    torch.testing.assert_close(found, scatter.scatter_softmax(src, index, 0))
    table = src.repeat_interleave(5000, 0).requires_grad_()
    both = [scatter.gather_coo(table, index * 5000), table[index * 5000]]
    torch.testing.assert_close(*[(y, torch.autograd.grad(y.sin().sum(), table)) for y in both])


def one_group(function, values, dtype, device, start=None, **options):
    src = torch.tensor(values, dtype=dtype, device=device)
    if start is not None:
        options["out"] = torch.tensor([start], dtype=dtype, device=device)
    if "csr" in function.__name__:
        results = function(src, torch.tensor([0, len(values)], device=device), **options)
    else:
        results = function(
            src, torch.zeros(len(values), dtype=torch.int64, device=device), **options
        )
    return tuple(y.item() for y in results) if isinstance(results, tuple) else results.item()


def test_nothing_is_narrowed_first(device):
    half, nanoseconds = torch.float16, 1_700_000_000_000_000_000
    for function, values, dtype, start, wanted in [
        (scatter.scatter_median, [20240101, 20240103, 20240105], torch.int64, None, 20240103),
        (scatter.scatter_std, [1_700_000_000 + n for n in (0, 10, 20)], torch.int64, None, 10),
        (scatter.scatter_std, [nanoseconds + n for n in (0, 10, 20)], torch.int64, None, 10),
        (
            scatter.scatter_mean,
            [nanoseconds + n for n in range(7)],
            torch.int64,
            None,
            nanoseconds + 3,
        ),
        (scatter.scatter_mean, [-(2**62) - 1] * 2 + [-(2**62)], torch.int64, None, -(2**62) - 1),
        (scatter.segment_mean_csr, [-(2**62) - 1] * 2 + [-(2**62)], torch.int64, None, -(2**62)),
        (scatter.scatter_mean, [2**62, 2**62 + 2], torch.int64, 2**62, 3 * 2**61 + 1),
        (scatter.scatter_mul, [300, 300], half, 0.001, 90.0625),
        (scatter.scatter_mul, [2.0**-100] * 2, torch.float32, 2.0**100, 2.0**-100),
        (scatter.scatter_add, [60_000, 60_000], half, -60_000, 60_000),
        (scatter.scatter_add, [2048, 1], half, -2048, 1),
        (scatter.scatter_mean, [2048, 1], half, -2048, 0.5),
    ]:
        assert one_group(function, values, dtype, device, start) == wanted, (function, values)


def test_a_sum_that_overflows_without_out():
    huge = 2.0**127
    assert one_group(scatter.scatter_add, [huge, huge], torch.float32, "cpu", -huge) == huge


def test_torch_scatters_own_results(device):
    single, inf = torch.float32, math.inf
    top = torch.finfo(single).max
    for function, values, dtype, options, wanted in [
        (scatter.scatter_max, [-inf, -inf], single, {}, (0, 2)),
        (scatter.scatter_max, [-inf, -1], single, {}, (-1, 1)),
        (scatter.scatter_max, [-65504], torch.float16, {}, (0, 1)),
        (scatter.scatter_min, [inf, top], single, {}, (0, 2)),
        (scatter.scatter_min, [2**31 - 1], torch.int32, {}, (0, 1)),
        (scatter.scatter, [-inf], single, {"reduce": "max"}, 0),
        (scatter.segment_coo, [inf], single, {"reduce": "min"}, 0),
        (scatter.segment_csr, [-inf], single, {"reduce": "max"}, -top),
        (scatter.scatter_logsumexp, [-inf, -inf], single, {}, 0),
        (scatter.scatter_logsumexp, [inf], single, {}, top),
        (scatter.scatter_logsumexp, [1, 1], single, {"eps": 2}, pytest.approx(1 + math.log(4))),
        (scatter.scatter_log_softmax, [5], single, {"eps": 1}, pytest.approx(-math.log(2))),
        (scatter.segment_mean_csr, [-3, 0], torch.int64, {}, -1),
        (scatter.segment_mean_coo, [-3, 0], torch.int32, {}, -1),
        (scatter.scatter_mean, [-3, 0], torch.int64, {}, -2),
        (scatter.scatter_mean, [1j, 2], torch.complex64, {}, 1 + 0.5j),
    ]:
        assert one_group(function, values, dtype, device, **options) == wanted, (function, values)
    src = torch.tensor([-inf, 1], device=device, requires_grad=True)
    scatter.scatter(src, torch.tensor([0, 1], device=device), reduce="max").sum().backward()
    assert src.grad.tolist() == [0, 1]


def test_what_differs_from_torch_scatter_on_purpose(device):
    assert math.isnan(one_group(scatter.scatter_max, [1, math.nan], torch.float32, device)[0])
    assert math.isnan(one_group(scatter.scatter_min, [1, math.nan], torch.float32, device)[0])
    assert one_group(scatter.scatter_min, [255], torch.uint8, device) == (255, 0)
    assert one_group(scatter.scatter_softmax, [-math.inf], torch.float32, device) == 0
    assert one_group(scatter.scatter_logsumexp, [-math.inf], torch.float32, device, 3) == 3
    with pytest.raises(ValueError, match="dim_size is 2, but out has 1"):
        one_group(scatter.scatter_add, [1], torch.float32, device, 0, dim_size=2)


def test_compile_with_a_large_out_and_with_changing_shapes(device):
    def step(src, index, out):
        scatter.scatter_add(src, index, 0, out)
        return scatter.scatter_max(src * 2, index, 0, out)[1], scatter.scatter_softmax(
            src, index, 0
        )

    random = torch.Generator().manual_seed(0)
    for dynamic in (False, True):
        torch.compiler.reset()
        src = torch.rand(6, 3, generator=random).to(device)
        index = torch.randint(3, (6, 3), generator=random).to(device)
        outs = [torch.zeros(30_000, 3, device=device) for _ in range(2)]
        compiled = torch.compile(step, fullgraph=True, backend="aot_eager", dynamic=dynamic)
        torch.testing.assert_close(compiled(src, index, outs[0]), step(src, index, outs[1]))
        torch.testing.assert_close(*outs)
