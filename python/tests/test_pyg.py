"""sheaf.pyg against PyTorch Geometric's own aggregations."""

import copy
import pickle
from fractions import Fraction

import pytest

import sheaf

torch = pytest.importorskip("torch")
geometric = pytest.importorskip("torch_geometric")
from sheaf import pyg  # noqa: E402

nn = geometric.nn
AGGREGATIONS = [(name, {}) for name in ("Sum", "Mean", "Max", "Min", "Var", "Std", "Softmax")] + [
    ("Softmax", {"t": 0.5, "learn": True}),
    ("Softmax", {"t": 2.0, "semi_grad": True}),
    ("Median", {"fill_value": 3.0}),
    ("Quantile", {"q": 0.3, "interpolation": "higher"}),
    ("Quantile", {"q": [0.25, 0.5]}),
    ("Multi", {"aggrs": ["mean", "min", "max", "std"]}),
    ("Multi", {"aggrs": ["median", "max", "mul", "max", "sum"], "mode": "sum"}),
]


def assert_same(ours, theirs, x, *arguments, **options):
    results = []
    for model in (ours, theirs):
        y = model(x, *arguments, **options)
        seed = torch.linspace(1, 2, y.numel(), dtype=y.dtype, device=y.device).reshape(y.shape)
        results.append((y, torch.autograd.grad(y, [x, *model.parameters()], seed)))
    torch.testing.assert_close(*results, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("name", "options"), AGGREGATIONS)
@pytest.mark.parametrize(("shape", "dim"), [((9, 4), -2), ((2, 9, 4), 1), ((9, 2, 4), 0)])
def test_aggregations(name, options, shape, dim, device):
    torch.manual_seed(0)
    ours, theirs = (getattr(m, f"{name}Aggregation")(**options).to(device) for m in (pyg, nn))
    x = torch.randn(shape, device=device, requires_grad=True)
    index = torch.tensor([3, 0, 0, 3, 1, 0, 3, 3, 0], device=device)
    assert_same(ours, theirs, x, index, dim_size=5, dim=dim)
    ptr = torch.tensor([0, 4, 5, 5, 9], device=device)
    index = index.sort().values
    torch.testing.assert_close(ours(x, index, ptr, dim=dim), ours(x, index, dim=dim))


def graph(device):
    torch.manual_seed(0)
    edges = (torch.rand(30, 30) < 0.15).nonzero().T
    return torch.randn(30, 8, device=device, requires_grad=True), edges.to(device)


def test_convert_keeps_what_a_model_does(device):
    x, edges = graph(device)
    several = ["mean", "min", "max", "std"]
    layers = [
        nn.SAGEConv(8, 8, aggr="median"),
        nn.SAGEConv(8, 8, aggr=several),
        nn.GCNConv(8, 8),
        nn.GATConv(8, 4, heads=2),
        nn.GENConv(8, 8, learn_t=True, norm=None),
        nn.PNAConv(8, 8, several, ["identity", "attenuation"], torch.tensor([1, 2, 3])),
    ]
    for theirs in layers:
        ours = copy.deepcopy(theirs.to(device))
        assert pyg.convert(ours) is ours and ours.state_dict().keys() == theirs.state_dict().keys()
        kinds = {type(m) for m in ours.modules() if isinstance(m, nn.Aggregation)}
        assert {k for k in kinds if k.__module__ != "sheaf.pyg"} <= {
            nn.DegreeScalerAggregation,
            nn.aggr.fused.FusedAggregation,
        }
        assert_same(ours, theirs, x, edges)
    ours = pickle.loads(pickle.dumps(pyg.convert(copy.deepcopy(layers[0]))))
    assert_same(ours, layers[0], x, geometric.EdgeIndex(edges).sort_by("col")[0])


def test_what_sheaf_lacks_is_left_or_refused():
    model = pyg.convert(nn.MultiAggregation([nn.StdAggregation(semi_grad=True), "mul"]))
    assert [type(part) for part in model.aggrs] == [nn.StdAggregation, nn.MulAggregation]
    with pytest.raises(ValueError, match="semi_grad"):
        pyg.VarAggregation(semi_grad=True)


def test_quantiles_come_with_the_state():
    ours = pyg.QuantileAggregation(0.9, "higher")
    ours.load_state_dict(nn.QuantileAggregation(0.1).state_dict())
    assert ours(torch.arange(11.0)[:, None]).item() == 1


def test_compile(device):
    x, edges = graph(device)
    layer = nn.SAGEConv(8, 8, aggr=pyg.MultiAggregation(["median", "mean", "std"])).to(device)
    assert_same(torch.compile(layer, fullgraph=True, backend="aot_eager"), layer, x, edges)
    several, ptr = layer.aggr_module, torch.tensor([1, 9, 9, 28], device=device)
    compiled = torch.compile(several, fullgraph=True, backend="aot_eager", dynamic=True)
    assert_same(compiled, several, x, ptr=ptr)


def test_an_index_of_pytorch_geometric_is_an_index(device):
    index = geometric.Index([0, 0, 2], dim_size=3, is_sorted=True, device=device)
    x = torch.tensor([1.0, 2, 4], device=device)
    for found in [
        sheaf.sum(x, sheaf.Segments.from_keys(index)),
        sheaf.sum(x, sheaf.Segments.from_edges(torch.arange(3, device=device), index, 3, 3)),
        sheaf.scatter.scatter_add(x, index),
        sheaf.scatter.segment_csr(x, geometric.Index([0, 2, 2, 3], device=device)),
    ]:
        assert found.tolist() == [3, 0, 4]
    assert sheaf.group_by(index).keys.tolist() == [0, 2]


@pytest.mark.parametrize("name", ["Sum", "Mean", "Max", "Min", "Var", "Std"])
@pytest.mark.parametrize("ptr", [[0, 3, 5], [1, 1, 4, 6]])
def test_offsets_may_leave_rows_out(name, ptr, device):
    x = torch.randn(6, 2, generator=torch.Generator().manual_seed(0))
    ptr, theirs = torch.tensor(ptr), getattr(nn, f"{name}Aggregation")()
    for ours in (pyg.convert(copy.deepcopy(theirs)), pyg.MultiAggregation([name.lower(), "max"])):
        found = ours(x.to(device), ptr=ptr.to(device))[:, :2]
        torch.testing.assert_close(found.cpu(), theirs(x, ptr=ptr))


@pytest.mark.parametrize(("name", "options"), AGGREGATIONS)
@pytest.mark.parametrize("dtype", [torch.int32, torch.int8], ids=str)
def test_integers_get_pytorch_geometrics_types(name, options, dtype, device):
    ours, theirs = (getattr(m, f"{name}Aggregation")(**options) for m in (pyg, nn))
    x, index = torch.tensor([[1, 4], [3, -2], [2, 7]], dtype=dtype), torch.tensor([0, 1, 0])
    found = ours.to(device)(x.to(device), index.to(device))
    torch.testing.assert_close(found.cpu(), theirs(x, index))


def test_a_part_of_several_is_called_if_it_is_your_own(device):
    class Doubled(pyg.SumAggregation):
        def forward(self, *arguments, **options):
            return 2 * super().forward(*arguments, **options)

    hooked = pyg.MedianAggregation()
    hooked.register_forward_hook(lambda module, arguments, y: y + 100)
    several = pyg.MultiAggregation([Doubled(), "max", "sum", hooked]).to(device)
    assert several(torch.tensor([[1.0], [2]], device=device)).tolist() == [[6, 2, 3, 101]]


@pytest.mark.parametrize("q", ["1/3", "2/3", "1/7", "0.07", "0.29", "0.6"])
def test_a_whole_rank_is_not_moved_by_the_rounding_of_q(q, device):
    q = Fraction(q)
    counts = torch.tensor([q.denominator * times + 1 for times in range(1, 8)])
    x = torch.cat([torch.arange(float(count)) for count in counts])[:, None].to(device)
    index = torch.repeat_interleave(counts).to(device)
    for method in ("lower", "higher", "midpoint"):
        ours = pyg.QuantileAggregation(0.5, method).to(device)
        ours.load_state_dict(nn.QuantileAggregation(float(q)).state_dict())
        assert ours(x, index).flatten().tolist() == [q.numerator * times for times in range(1, 8)]


def test_quantiles_follow_their_buffer():
    ours, x = pyg.QuantileAggregation(1 / 3, "lower"), torch.tensor([[0.0], [10], [20], [30]])
    assert ours(x).item() == ours.bfloat16()(x).item() == 10
    ours.q.fill_(1)
    assert ours(x).item() == 30
    ours.q = torch.zeros(1, 1)
    assert ours(x).item() == 0


def test_an_index_is_read_if_ptr_leaves_rows_out(device):
    x, index, ptr = (
        torch.tensor([[1.0], [2], [4]]),
        torch.tensor([0, 1, 1]),
        torch.tensor([1, 1, 2]),
    )
    found = pyg.SumAggregation()(x.to(device), index.to(device), ptr.to(device))
    torch.testing.assert_close(found.cpu(), nn.SumAggregation()(x, index, ptr))
