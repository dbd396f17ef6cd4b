"""torch.func, forward mode, batches of gradients and nested tensors."""

import re

import pytest

import sheaf
from cases import EVERY, KEYS, OPERATIONS, case, each_case, each_operation, inputs
from sheaf import Segments

torch = pytest.importorskip("torch")
from torch import func  # noqa: E402
from torch.autograd import functional  # noqa: E402
from torch.testing import assert_close  # noqa: E402


def values(device, seed=0):
    return tuple(x.detach() for x in inputs(device, seed=seed))


def loss_of(function):
    return lambda x, w: function(x, w).sin().sum() + w.square().sum()


@each_case
def test_jacobians_and_hessians_are_autograds(name, over, device):
    function, given = case(name, over, device), values(device)
    wanted = functional.jacobian(function, given)
    assert_close(func.jacrev(function, (0, 1))(*given), wanted)
    assert_close(func.jacfwd(function, (0, 1))(*given), wanted)
    loss = loss_of(function)
    assert_close(func.hessian(loss, (0, 1))(*given), functional.hessian(loss, given))


@each_case
@pytest.mark.parametrize("dims", [(1, 0), (1, None), (None, 0)])
def test_vmap_is_a_loop(name, over, dims, device):
    function, samples = case(name, over, device), [values(device, seed) for seed in range(2)]
    samples = [
        [
            x if d is not None else samples[0][i]
            for i, (x, d) in enumerate(zip(each, dims, strict=True))
        ]
        for each in samples
    ]
    batch = [
        xs[0] if d is None else torch.stack(xs, d) for *xs, d in zip(*samples, dims, strict=True)
    ]
    assert_close(func.vmap(function, dims)(*batch), torch.stack([function(*x) for x in samples]))
    found = func.vmap(func.grad(loss_of(function), (0, 1)), dims)(*batch)
    wanted = [functional.jacobian(loss_of(function), tuple(each)) for each in samples]
    assert_close(found, tuple(map(torch.stack, zip(*wanted, strict=True))))


@pytest.mark.parametrize(
    "function",
    [
        sheaf.sum,
        lambda x: sheaf.argmax(x, (0, -1), keepdims=True),
        lambda x: sheaf.topk(x, 2, (0, 2)).indices,
        lambda x: sheaf.several(x, ["min", "var"], None),
        lambda x: sheaf.sort(x, -2).indices,
        lambda x: sheaf.quantile(x, [0.2, 0.5], -1),
        lambda x: sheaf.mean(x[0, 0, 0]),
    ],
)
def test_vmap_over_any_axes(function):
    x = torch.rand(2, 5, 3, 4, 2, generator=torch.Generator().manual_seed(0))
    wanted = torch.stack([torch.stack([function(y) for y in each]) for each in x])
    assert_close(func.vmap(func.vmap(function))(x), wanted)


def test_each_sample_can_have_its_own_bags(device):
    def pool(x, keys):
        return sheaf.logsumexp(x, Segments.from_keys(keys, 3), empty=0).sum()

    x = torch.stack([values(device, seed)[0] for seed in range(3)])
    keys = torch.stack([torch.tensor(KEYS, device=device).roll(i) for i in range(3)])
    wanted = [
        functional.jacobian(lambda y, k=k: pool(y, k), y) for y, k in zip(x, keys, strict=True)
    ]
    assert_close(func.vmap(func.grad(pool))(x, keys), torch.stack(wanted))


@each_operation
def test_forward_mode_agrees_with_differences(name, device):
    assert torch.autograd.gradcheck(
        case(name, "bags", device), inputs(device), check_forward_ad=True, fast_mode=True
    )


@pytest.mark.parametrize("outer", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("inner", [func.jacfwd, func.jacrev])
def test_the_modes_nest_in_any_order(outer, inner):
    x = values("cpu")[1]
    assert_close(outer(inner(sheaf.logsumexp))(x), func.hessian(lambda x: x.logsumexp(0))(x))


def test_batched_gradients_have_gradients(device):
    x = inputs(device)[0]

    def penalty(function):
        rows = functional.jacobian(function, x, create_graph=True, vectorize=True)
        return torch.autograd.grad(rows.square().sum(), x)

    assert_close(penalty(lambda x: sheaf.softmax(x, 0)), penalty(lambda x: x.softmax(0)))


def test_transforms_are_compiled(device):
    bags = Segments.from_keys(torch.tensor(KEYS, device=device), 3)
    each = func.vmap(func.grad(lambda x: sheaf.std(x, bags, empty=0).sum()))
    x = torch.stack([values(device, seed)[0] for seed in range(2)])
    assert_close(torch.compile(each, fullgraph=True, backend="aot_eager")(x), each(x))


LENGTHS = [2, 0, 4]


def nested(x):
    return torch.nested.nested_tensor_from_jagged(x, torch.tensor([0, 2, 2, 6], device=x.device))


@pytest.mark.parametrize(
    "name", [name for name in OPERATIONS if not re.search("weighted|arg|each", name)]
)
def test_the_ragged_axis_is_the_bags(name, device):
    x = inputs(device)[0]
    found, wanted = (
        EVERY[name](nested(x), None, 1),
        EVERY[name](x, None, Segments.from_lengths(LENGTHS)),
    )
    found = found.values() if found.is_nested else found
    assert_close(found, wanted)
    assert_close(*[torch.autograd.grad(y.sin().sum(), x) for y in (found, wanted)])


def test_nested_results_are_pytorchs(device):
    x = values(device)[0]
    whole = torch.nested.nested_tensor(x.split([2, 4]), layout=torch.jagged)
    parts = whole.unbind()
    assert_close(sheaf.mean(whole, 1, keepdims=True), torch.stack([y.mean(0, True) for y in parts]))
    assert_close(sheaf.argmax(whole, -2), torch.stack([y.argmax(0) for y in parts]))
    assert_close(
        sheaf.sum(whole, 1, weights=whole), torch.stack([y.square().sum(0) for y in parts])
    )
    for found, wanted in [
        (sheaf.softmax(whole, 1) + whole, lambda y: y.softmax(0) + y),
        (sheaf.sort(whole, 1).indices, lambda y: y.argsort(0)),
        (sheaf.logsumexp(whole, 2), lambda y: y.logsumexp(1)),
        (sheaf.attention(whole, whole, whole, scale=1), lambda y: (y @ y.T).softmax(1) @ y),
    ]:
        assert_close(list(found.unbind()), [wanted(y) for y in parts])
    compiled = torch.compile(lambda x: sheaf.std(x, 1), fullgraph=True, backend="aot_eager")
    assert_close(compiled(whole), torch.stack([y.std(0, correction=0) for y in parts]))


def test_what_cannot_be_nested_is_refused():
    x = values("cpu")[0]
    whole = nested(x)
    gaps = torch.nested.nested_tensor_from_jagged(x, whole.offsets(), torch.tensor([1, 0, 2]))
    for message, call in [
        ("over axis 1", lambda: sheaf.sum(whole)),
        ("over axis 1", lambda: sheaf.sum(whole, (1, 2))),
        ("over axis 1", lambda: sheaf.sum(whole, Segments.from_lengths([3]))),
        ("no gaps", lambda: sheaf.sum(gaps, 1)),
        ("along axis 1", lambda: sheaf.sum(whole.transpose(1, 2), 1)),
        ("weights must be jagged", lambda: sheaf.sum(whole, 1, weights=x)),
        ("x must be jagged", lambda: sheaf.sum(x, 0, weights=whole)),
        ("the same offsets", lambda: sheaf.sum(whole, 1, weights=nested(x))),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
