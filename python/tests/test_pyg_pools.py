"""The norms, readouts and functions of sheaf.pyg against PyTorch Geometric's."""

import copy
import pickle
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")
geometric = pytest.importorskip("torch_geometric")
from torch.testing import assert_close  # noqa: E402
from torch_geometric import nn, utils  # noqa: E402
from torch_geometric.nn import global_max_pool  # noqa: E402

from sheaf import pyg  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:The usage of `scatter")
Linear = torch.nn.Linear
MODULES = {
    "GraphNorm": lambda width: nn.GraphNorm(width, eps=0.01),
    "InstanceNorm": lambda width: nn.InstanceNorm(width, eps=0.01),
    "tracking": lambda width: nn.InstanceNorm(width, 0.01, 0.3, True, True),
    "attention": lambda width: nn.AttentionalAggregation(Linear(width, 1)),
    "gates": lambda width: nn.AttentionalAggregation(Linear(width, 5), Linear(width, 5)),
    "MLPs": lambda width: nn.AttentionalAggregation(
        nn.MLP([width, 4, 1], norm="graph_norm"), nn.MLP([width, 3])
    ),
    "Set2Set": lambda width: nn.Set2Set(width, 2, num_layers=2),
}


@st.composite
def batches(draw):
    """Keys with empty and single bags, perhaps a long one, sorted or not; and a width."""
    torch.manual_seed(draw(st.integers(0, 99)))
    lengths = draw(st.lists(st.sampled_from([0, 1, 2, 5, 30, 600]), min_size=1, max_size=5))
    keys = torch.arange(len(lengths) + 1).repeat_interleave(torch.tensor([*lengths, 2]))
    keys = keys if draw(st.booleans()) else keys[torch.randperm(len(keys))]
    return keys, draw(st.sampled_from([None, len(lengths) + 3])), draw(st.sampled_from([1, 6, 36]))


def results(function, leaves, order=1):
    found = [function()]
    for turn in range(order):
        y = torch.cat([each.flatten() for each in found])
        total = (y * torch.linspace(-1, 2, len(y), dtype=y.dtype, device=y.device)).sin().sum()
        found += torch.autograd.grad(total, leaves, create_graph=turn + 1 < order)
    return found


def twins(name, width, device):
    theirs = MODULES[name](width).to(device, torch.float64)
    for parameter in theirs.parameters():
        torch.nn.init.uniform_(parameter, -0.5, 1)
    return pyg.convert(copy.deepcopy(theirs)), theirs


def call(module, x, keys, size):
    if isinstance(module, nn.Aggregation):
        return module(x, keys, dim_size=size)
    return module(x, keys, size)


def rows(*shape, device):
    return torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)


@pytest.mark.parametrize("name", MODULES)
@given(batches(), st.booleans())
def test_modules(name, device, batch, has_batch):
    keys, size, width = batch
    ours, theirs = twins(name, width, device)
    assert type(ours) is getattr(pyg, type(theirs).__name__)
    x = rows(len(keys), width, device=device)
    given = (keys.to(device), size) if has_batch else (None, None)
    # cuDNN's LSTM has neither a second derivative nor a gradient in evaluation.
    is_lstm = name == "Set2Set"
    for training in [True] if is_lstm else [True, False]:
        found = [
            results(lambda m=m: call(m, x, *given), [x, *m.parameters()], 1 if is_lstm else 2)
            for m in (ours.train(training), theirs.train(training))
        ]
        assert_close(*found, rtol=1e-6, atol=1e-6)
        assert_close(ours.state_dict(), theirs.state_dict())
        # Theirs keep the graph of the last batch.
        for key, buffer in theirs.named_buffers():
            setattr(theirs, key, buffer.detach())


@pytest.mark.parametrize("name", ["GraphNorm", "tracking", "attention"])
def test_modules_are_compiled_and_pickled(name, device):
    torch.manual_seed(0)
    torch.compiler.reset()
    ours, theirs = twins(name, 6, device)
    ours = pickle.loads(pickle.dumps(ours))
    assert all(entry.fused for entry in pyg.report(ours))
    compiled = torch.compile(call, fullgraph=True, backend="aot_eager")
    for count in (40, 31):
        x, keys = rows(count, 6, device=device), torch.randint(4, (count,), device=device)
        found = [
            results(lambda f=f, m=m, x=x, keys=keys: f(m, x, keys, 5), [x, *m.parameters()])
            for f, m in [(compiled, ours), (call, theirs)]
        ]
        assert_close(*found)
    assert_close(ours.state_dict(), theirs.state_dict())


def test_attention_takes_ptr_and_any_axis(device):
    torch.manual_seed(0)
    ours, theirs = twins("attention", 4, device)
    x, ptr = rows(2, 7, 4, device=device), torch.tensor([0, 3, 3, 7], device=device)
    index = torch.arange(3, device=device).repeat_interleave(ptr.diff())
    assert_close(results(lambda: ours(x, ptr=ptr), [x]), results(lambda: theirs(x, index), [x]))


@given(
    batches(),
    st.sampled_from(["sum", "add", "mean", "min", "amax", "mul"]),
    st.sampled_from([0, 1, -1]),
)
def test_functions(device, batch, reduce, dim):
    keys, size, width = batch
    keys = keys.to(device)
    x = rows(len(keys), 2, width, device=device)
    moved = x.movedim(0, dim).detach().requires_grad_()
    for ours, theirs, arguments in [
        (pyg.scatter, utils.scatter, (moved, keys, dim, size, reduce)),
        (pyg.softmax, utils.softmax, (moved, keys, None, size, dim)),
        (pyg.gather, lambda x, index, dim: x.index_select(dim, index), (moved, keys % 2, dim)),
    ]:
        assert_close(*[results(lambda f=f, a=arguments: f(*a), [moved]) for f in (ours, theirs)])
    for name in ("global_add_pool", "global_mean_pool", "global_max_pool"):
        for y in (x[:, 0, 0], x[:, 0], x.movedim(0, 1)):
            for index in (keys, None):
                assert_close(*[getattr(each, name)(y, index, size) for each in (pyg, nn)])


def test_functions_on_integers_offsets_and_nothing(device):
    x, index = torch.tensor([[3, -7, 4], [2, 0, 2]], dtype=torch.int32, device=device)
    for reduce in ("sum", "mean", "max", "mul"):
        assert_close(*[each.scatter(x, index.long(), 0, 4, reduce) for each in (pyg, utils)])
    assert pyg.scatter(x, index, reduce="any").tolist() == [-7, 0, 4]
    ptr = torch.tensor([0, 1, 1, 3], device=device)
    assert_close(pyg.softmax(x / 2, ptr=ptr), utils.softmax(x / 2, index.sort().values.long()))
    nothing, keys = rows(0, 3, device=device), index[:0].long()
    assert pyg.global_mean_pool(nothing, keys).shape == pyg.gather(nothing, keys).shape == (0, 3)
    assert pyg.GraphNorm(3).to(device)(nothing, keys).shape == (0, 3)
    with pytest.raises(ValueError, match="not one of sum"):
        pyg.scatter(x, index, reduce="median")
    with pytest.raises(ValueError, match="must be a vector"):
        pyg.gather(x, index[None])


def test_functions_are_compiled(device):
    def model(library, gather, x, keys):
        shares = library.softmax(x, keys, num_nodes=5)
        return gather(library.scatter(shares * x, keys, 0, 5, "mean"), keys)

    torch.manual_seed(0)
    x, keys = rows(20, 3, device=device), torch.randint(4, (20,), device=device)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    assert_close(
        results(lambda: compiled(pyg, pyg.gather, x, keys), [x]),
        results(lambda: model(utils, torch.Tensor.__getitem__, x, keys), [x]),
    )


def readout(x, batch):
    return global_max_pool(x, batch)


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Sequential("x, batch", [(nn.global_add_pool, "x, batch -> x")])

    @torch.no_grad()
    def forward(self, x, batch):
        return self.head(x, batch) + readout(x, batch) + self.more(x.softmax(0), batch)

    def more(self, x, batch):
        return geometric.nn.global_mean_pool(x, batch) + pyg.scatter(x, batch)


def test_pools_that_a_model_calls_are_replaced_or_named():
    model, given = Net(), (torch.randn(5, 2), torch.tensor([0, 0, 1, 1, 1]))
    wanted = model(*given)
    with pytest.warns(UserWarning, match="Net calls .*global_max_pool, global_mean_pool"):
        pyg.convert(model)
    assert_close(pickle.loads(pickle.dumps(model))(*given), wanted)
    assert [entry[:3] for entry in pyg.report(model)] == [
        ("", "global_max_pool", False),
        ("", "global_mean_pool", False),
        ("", "scatter", True),
        ("head", "global_add_pool", True),
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pyg.convert(model.head)
