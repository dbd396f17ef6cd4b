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
