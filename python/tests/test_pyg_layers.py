"""Converted convolutions against PyTorch Geometric's own."""

import copy
import io
import pickle
import random
from functools import partial
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")
geometric = pytest.importorskip("torch_geometric")
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from sheaf import pyg  # noqa: E402

nn = geometric.nn
pytestmark = pytest.mark.filterwarnings("ignore:Sparse", "ignore:The usage of `scatter")

STATISTICS = ["sum", "mean", "max", "min", "var", "std"]
SCALERS = ["identity", "amplification", "attenuation", "linear", "inverse_linear"]
DEGREES = torch.tensor([1, 3, 2, 1])
TIGHT = {"rtol": 1e-8, "atol": 1e-8}


class Draw(random.Random):
    """A random graph, and random arguments for a layer on it."""

    def __init__(self, seed):
        super().__init__(seed)
        torch.manual_seed(seed)
        self.flow = self.choice(["source_to_target", "target_to_source"])
        self.counts = (self.randint(1, 9),) * 2
        self.widths = (self.choice([2, 4, 6]),) * 2
        self.out = self.choice([2, 4, 6])

    def flags(self, *names):
        return {name: self.random() < 0.5 for name in names}

    def features(self, may_lack_targets=False, any_flow=False):
        """The layer's `in_channels`, and its `x`, which may be a pair."""
        x = torch.randn(self.counts[0], self.widths[0])
        if self.random() < 0.5:
            return self.choice([self.widths[0], self.widths]), x
        # With the other flow, PyTorch Geometric's layers need both ends to be alike.
        if self.flow == "source_to_target" or any_flow:
            self.counts = (self.counts[0], self.randint(1, 9))
            self.widths = (self.widths[0], self.choice([2, 4, 6]))
        lacks = may_lack_targets and self.flow == "source_to_target" and self.random() < 0.3
        pair = (x, None if lacks else torch.randn(self.counts[1], self.widths[1]))
        is_alike = self.widths[0] == self.widths[1]
        return self.widths[0] if is_alike and self.random() < 0.5 else self.widths, pair

    def edges(self, repeats_loops=True):
        """So few nodes have repeated edges and self-loops. The last is often isolated."""
        limits = [max(1, count - self.randint(0, 1)) for count in self.counts]
        pairs = [tuple(map(self.randrange, limits)) for _ in range(self.choice([0, 3, 12, 40]))]
        if not repeats_loops:
            pairs = [p for i, p in enumerate(pairs) if p[0] != p[1] or p not in pairs[:i]]
        edges = torch.tensor(pairs, dtype=torch.int64).reshape(-1, 2).t()
        return edges if self.flow == "source_to_target" else edges.flip(0)

    def size(self, x):
        return self.counts if isinstance(x, tuple) and x[1] is None or self.random() < 0.3 else None


def gcn(draw):
    options = draw.flags("improved", "cached", "normalize", "bias")
    options["add_self_loops"] = options["normalize"] and draw.random() < 0.7
    is_weighted = draw.random() < 0.5
    # Of a node's several weighted self-loops, PyTorch Geometric keeps any one.
    edges = draw.edges(repeats_loops=not is_weighted)
    weights = torch.rand(edges.shape[1]) + 0.1 if is_weighted else None
    x = torch.randn(draw.counts[0], draw.widths[0])
    return nn.GCNConv(draw.widths[0], draw.out, flow=draw.flow, **options), [x, edges, weights]


def sage(draw):
    widths, x = draw.features(True)
    aggr = draw.choice([*STATISTICS, "mean", draw.sample(STATISTICS, 3)])
    options = draw.flags("normalize", "root_weight", "project", "bias")
    options["normalize"] &= options["bias"]  # A row of zeros would have only noise for a gradient.
    if isinstance(aggr, list):
        options["aggr_kwargs"] = {"mode": draw.choice(["cat", "sum"])}
    layer = nn.SAGEConv(widths, draw.out, aggr, flow=draw.flow, **options)
    return layer, [x, draw.edges(), draw.size(x)]


def graph(draw):
    (widths, x), aggr = draw.features(True), draw.choice(["add", "mean", "max"])
    edges = draw.edges()
    weights = torch.randn(edges.shape[1]) if aggr != "max" and draw.random() < 0.7 else None
    layer = nn.GraphConv(widths, draw.out, aggr, flow=draw.flow, **draw.flags("bias"))
    return layer, [x, edges, weights, draw.size(x)]


def gin(draw):
    x, width = draw.features(True)[1], draw.widths[0]
    if isinstance(x, tuple) and x[1] is not None:
        x = (x[0], torch.randn(len(x[1]), width))
    options = {"aggr": draw.choice(["add", "add", "mean", "max"]), **draw.flags("train_eps")}
    first = torch.nn.Linear(width, draw.out)
    chain = torch.nn.Sequential(first, torch.nn.ReLU(inplace=True), nn.Linear(draw.out, 2))
    network = draw.choice([first, chain, nn.MLP([width, 3, 2], norm=None), torch.tanh])
    layer = nn.GINConv(network, draw.random(), flow=draw.flow, **options)
    return layer, [x, draw.edges(), draw.size(x)]


def attention_options(draw, *names):
    options = draw.flags("concat", "add_self_loops", "bias", "residual", *names)
    return options | {
        "heads": draw.randint(1, 3),
        "negative_slope": draw.random(),
        "flow": draw.flow,
    }


def gat(draw):
    widths, x = draw.features(True)
    layer = nn.GATConv(widths, draw.out, **attention_options(draw))
    return layer, [x, draw.edges(), None, draw.size(x)]


def gatv2(draw):
    widths, x = draw.features()
    options = attention_options(draw, "share_weights")
    options["share_weights"] &= draw.widths[0] == draw.widths[1]
    return nn.GATv2Conv(widths, draw.out, **options), [x, draw.edges()]


def transformer(draw):
    widths, x = draw.features(any_flow=True)
    options = draw.flags("concat", "beta", "bias", "root_weight")
    layer = nn.TransformerConv(widths, draw.out, draw.randint(1, 3), flow=draw.flow, **options)
    return layer, [x, draw.edges()]


def pna(draw):
    parts = [draw.choices(names, k=draw.randint(1, 4)) for names in (STATISTICS, SCALERS)]
    options = draw.flags("divide_input", "train_norm")
    options |= {name: draw.choice([1, 1, 2]) for name in ("towers", "post_layers")}
    options["flow"] = draw.flow
    layer = nn.PNAConv(draw.widths[0], draw.out, *parts, DEGREES, **options)
    return layer, [torch.randn(draw.counts[0], draw.widths[0]), draw.edges()]


def rgcn(draw):
    relations, has_ids = draw.choice([1, 3, 20]), draw.random() < 0.3
    if has_ids:
        widths, x = draw.choice([(draw.counts[0], None), (5, torch.randint(5, draw.counts[:1]))])
    else:
        widths, x = draw.features()
    options = draw.choice([{}, {"num_bases": 2}, {} if has_ids else {"num_blocks": 2}])
    options |= {"aggr": draw.choice(["mean", "add", "max"]), **draw.flags("root_weight", "bias")}
    layer, edges = nn.RGCNConv(widths, draw.out, relations, flow=draw.flow, **options), draw.edges()
    return layer, [x, edges, torch.randint(relations, edges.shape[1:])]


DRAWS = [gcn, sage, graph, gin, gat, gatv2, transformer, pna, rgcn]
# Each takes the width.
USUAL = {
    "gcn": lambda n: nn.GCNConv(n, n),
    "sage": lambda n: nn.SAGEConv(n, n, "max"),
    "graph": lambda n: nn.GraphConv(n, n // 2, "mean"),
    "gin": lambda n: nn.GINConv(
        torch.nn.Sequential(nn.Linear(n, n), torch.nn.ReLU(), nn.Linear(n, n)), train_eps=True
    ),
    "gat": lambda n: nn.GATConv(n, n // 2, 2),
    "gatv2": lambda n: nn.GATv2Conv(n, n // 2, 2),
    "transformer": lambda n: nn.TransformerConv(n, n // 2, 2),
    "pna": lambda n: nn.PNAConv(n, n, ["mean", "max", "std"], SCALERS[:2], DEGREES),
    "rgcn": lambda n: nn.RGCNConv(n, n, 3),
}


def usual(name, device, nodes=12, edges=50, width=4):
    """PyTorch Geometric's layer, the converted one, and their arguments."""
    torch.manual_seed(0)
    theirs = USUAL[name](width).to(device)
    arguments = [torch.randn(nodes, width), torch.randint(nodes, (2, edges))]
    arguments += [torch.randint(3, (edges,))] * (name == "rgcn")
    return theirs, pyg.convert(copy.deepcopy(theirs)), placed(arguments, device, torch.float32)


def placed(value, device, dtype):
    if isinstance(value, tuple | list):
        return type(value)(placed(each, device, dtype) for each in value)
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        return value.to(device, dtype).requires_grad_()
    return value.to(device) if isinstance(value, torch.Tensor) else value


def results(model, arguments, order=1):
    """The result, and the gradients of it or of its gradients' squares."""
    y = model(*arguments)
    leaves = torch.utils._pytree.tree_leaves([arguments, list(model.parameters())])
    leaves = [each for each in leaves if getattr(each, "requires_grad", False)]
    seed = torch.linspace(-1, 2, y.numel(), device=y.device).reshape(y.shape)
    loss = (y * seed).sum()
    if order == 2:
        first = torch.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
        loss = loss + sum(each.square().sum() for each in first)
    return y, torch.autograd.grad(loss, leaves, materialize_grads=True)


def assert_agree(ours, theirs, arguments, order=1, tolerance=1e-4):
    both = [results(model, arguments, order) for model in (ours, theirs)]
    torch.testing.assert_close(*both, rtol=tolerance, atol=tolerance)


def reasons(model):
    return [entry.reason for entry in pyg.report(model) if not entry.fused]


class Largest(TorchDispatchMode):
    """Notes the largest tensor. Any such mode has a layer take its steps one by one."""

    elements = 0

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        made = operator(*arguments, **(options or {}))
        for each in torch.utils._pytree.tree_leaves(made):
            if isinstance(each, torch.Tensor):
                self.elements = max(self.elements, each.nbytes // 4)
        return made


@pytest.mark.parametrize("make", DRAWS)
@given(seed=st.integers(0, 2**31))
def test_values_and_gradients(make, device, seed):
    theirs, arguments = make(Draw(seed))
    for parameter in theirs.parameters():
        parameter.data += 0.3 * torch.rand_like(parameter)
    ours = pyg.convert(copy.deepcopy(theirs.to(device, torch.float64)))
    arguments = placed(arguments, device, torch.float64)
    expected = results(theirs, arguments)
    torch.testing.assert_close(results(copy.deepcopy(ours), arguments), expected, **TIGHT)
    with Largest():
        torch.testing.assert_close(results(copy.deepcopy(ours), arguments), expected, **TIGHT)
    # As for a large graph on a GPU.
    with patch.object(pyg._dense, "_PLAIN", ()), patch.object(pyg._whole, "is_traced", bool):
        torch.testing.assert_close(results(ours, arguments), expected, **TIGHT)
    assert [entry.fused for entry in pyg.report(ours)] == [True]
    assert ours.state_dict().keys() == theirs.state_dict().keys()


@pytest.mark.parametrize("name", USUAL)
def test_second_derivatives(name, device):
    theirs, ours, arguments = usual(name, device)
    arguments[0] = arguments[0].detach().double().requires_grad_()
    assert_agree(ours.double(), theirs.double(), arguments, order=2, tolerance=1e-7)


@pytest.mark.parametrize("name", USUAL)
def test_compiled_in_one_graph_for_any_size(name, device):
    torch.compiler.reset()
    theirs, ours, _ = usual(name, device)
    ours.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    for nodes, edges in [(12, 50), (9, 31)]:
        assert_agree(ours, theirs, usual(name, device, nodes, edges)[2])


@pytest.mark.parametrize("name", ["gcn", "gat"])
def test_a_compiled_gradient_reads_what_the_forward_pass_left(name, device):
    torch.compiler.reset()
    _, ours, (x, edges) = usual(name, device)
    leaves, compiled = [x, *ours.parameters()], torch.compile(ours, backend="aot_eager")
    expected = torch.autograd.grad(ours(x, edges).square().sum(), leaves)

    # Where that is gone, or the tensors have moved, it evaluates again.
    loss = compiled(x, edges).square().sum()
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, torch.clone):
        moved = compiled(x, edges).square().sum()
    for each in (loss, loss, moved):
        found = torch.autograd.grad(each, leaves, retain_graph=True)
        torch.testing.assert_close(found, expected, rtol=0, atol=0)

    # Evaluating again would give other gradients after a write that autograd does not see.
    def after_a_write(layer):
        own = x.detach().clone().requires_grad_()
        loss = layer(own, edges).square().sum()
        own.data.zero_()
        return torch.autograd.grad(loss, [own, *ours.parameters()])

    torch.testing.assert_close(after_a_write(compiled), after_a_write(ours), rtol=0, atol=0)


@pytest.mark.parametrize("kind", [nn.GATConv, nn.RGCNConv])
def test_compiled_where_sizes_depend_on_the_edges(kind, device):
    torch.compiler.reset()
    x, edges, types = usual("rgcn", device)[2]
    theirs = kind(4, 4, 20).to(device)  # So many heads, or relations.
    ours = pyg.convert(copy.deepcopy(theirs))
    ours.compile(fullgraph=True, backend="aot_eager")
    pair = (x, x[:7].detach().requires_grad_())
    assert_agree(ours, theirs, [pair, edges % 7, types if kind is nn.RGCNConv else None])


@pytest.mark.parametrize("name", ["sage", "gin", "rgcn", "gat", "pna"])
def test_the_operator_of_a_whole_layer(name, device, monkeypatch):
    """Checkpoints and second derivatives call it."""
    _, ours, arguments = usual(name, device)
    monkeypatch.setattr(pyg._whole, "is_traced", lambda _: False)
    calls, rows = [], ("convolve", "isomorphic", "relate", "attend", "principal")

    class Noting(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, given=(), options=None):
            if operator.__name__.split(".")[0] in rows:
                calls.append((operator, given, options))
            return operator(*given, **(options or {}))

    with Noting():
        ours(*arguments)
    torch.library.opcheck(*calls.pop(), test_utils=["test_schema", "test_faketensor"])


@pytest.mark.parametrize("name", USUAL)
def test_autocast(name, device):
    theirs, ours, arguments = usual(name, device, width=16)
    exact = results(theirs, arguments)
    with torch.autocast(device, torch.bfloat16):
        (y, gradients), expected = results(ours, arguments), theirs(*arguments)
    assert y.dtype == expected.dtype and not reasons(ours)
    assert (y - exact[0]).norm() < 0.03 * exact[0].norm()
    assert (gradients[0] - exact[1][0]).norm() < 0.15 * exact[1][0].norm()


@pytest.mark.parametrize("name", USUAL)
def test_gradients_repeat_to_the_bit(name, device):
    _, ours, arguments = usual(name, device, nodes=300, edges=20_000, width=16)
    again = [each.detach().clone().requires_grad_(each.requires_grad) for each in arguments]
    torch.testing.assert_close(results(ours, arguments), results(ours, again), rtol=0, atol=0)


@pytest.mark.parametrize("name", USUAL)
def test_the_number_of_threads_changes_no_bit(name):
    _, ours, arguments = usual(name, "cpu", nodes=3000, edges=20_000, width=32)
    threads, found = torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            found.append(results(ours, arguments))
    finally:
        torch.set_num_threads(threads)
    torch.testing.assert_close(*found, rtol=0, atol=0)


@pytest.mark.parametrize("name", USUAL)
def test_no_tensor_has_a_row_for_each_edge(name, device):
    edges, width, sizes = 5000, 64, []
    *layers, arguments = usual(name, device, 20, edges, width)
    for layer in layers:
        with Largest() as largest:
            results(layer, arguments)
        sizes.append(largest.elements)
    assert sizes[1] < edges * width // 4 < sizes[0]


@pytest.mark.parametrize("name", [name for name in USUAL if name != "graph"])
def test_a_small_layer_is_one_step_of_autograd(name, device):
    _, ours, arguments = usual(name, device)
    y = ours(*arguments)
    steps = {type(step).__name__ for step, _ in y.grad_fn.next_functions if step}
    assert steps == {"AccumulateGrad"}


@pytest.mark.parametrize("name", USUAL)
def test_a_result_changed_in_place_and_checkpoints(name, device):
    *layers, arguments = usual(name, device)
    for wrap in (lambda f, *x: f(*x).relu_(), partial(checkpoint, use_reentrant=False)):
        found = [
            torch.autograd.grad(wrap(f, *arguments).sum(), [arguments[0], *f.parameters()])
            for f in layers
        ]
        torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", USUAL)
def test_an_activation_in_place_repeats_no_work(name, device, monkeypatch):
    _, ours, arguments = usual(name, device)
    monkeypatch.delattr("sheaf._operators.pull")
    ours(*arguments).relu_().sum().backward()
    assert arguments[0].grad.any()


@pytest.mark.parametrize("name", USUAL)
def test_copies_and_pickles_stay_fused(name):
    theirs, ours, arguments = usual(name, "cpu")
    ours(*arguments)
    torch.save(ours, stored := io.BytesIO())
    loaded = torch.load(io.BytesIO(stored.getvalue()), weights_only=False)
    for each in (copy.deepcopy(ours), pickle.loads(pickle.dumps(ours)), loaded):
        assert type(each) is getattr(pyg, type(theirs).__name__)
        assert_agree(each, theirs, arguments)
        assert not reasons(each)


@pytest.mark.parametrize("name", USUAL)
def test_a_hook_on_messages_is_obeyed_until_it_is_removed(name):
    *layers, arguments = usual(name, "cpu")
    hooks = [each.register_message_forward_hook(lambda _, __, y: y.tanh()) for each in layers]
    assert_agree(*layers, arguments)
    assert reasons(layers[1])[0] == "it has a hook on its messages"
    for hook in hooks:
        hook.remove()
    assert_agree(*layers, arguments)
    assert not reasons(layers[1])


@pytest.mark.parametrize("name", USUAL)
def test_hooks_on_linear_layers_are_obeyed(name):
    *layers, arguments = usual(name, "cpu")
    for module in [module for layer in layers for module in layer.modules()]:
        if isinstance(module, nn.Linear):
            module.register_forward_hook(lambda _, __, y: y.tanh())
    assert_agree(*layers, arguments)


@pytest.mark.parametrize("name", [name for name in USUAL if name != "rgcn"])
def test_a_copy_is_explained(name):
    theirs, ours, arguments = usual(name, "cpu")
    layers, mask = (copy.deepcopy(ours), theirs), torch.randn(50)
    for layer in layers:
        geometric.explain.algorithm.utils.set_masks(layer, mask, arguments[1])
    assert_agree(*layers, arguments)
    assert not torch.allclose(layers[0](*arguments), ours(*arguments))


def sparse(edges):
    return geometric.utils.to_torch_csr_tensor(edges, size=(12, 12))


DETOURS = [
    ("sparse matrix", nn.GCNConv, {}, lambda x, e: [x, sparse(e)]),
    ("sparse matrix", nn.GATv2Conv, {"add_self_loops": False}, lambda x, e: [x, sparse(e)]),
    ("dense matrix", nn.GCNConv, {}, lambda x, e: [torch.stack([x, -x]), e]),
    ("row for each edge", nn.SAGEConv, {"aggr": "softmax"}, lambda x, e: [x, e]),
    ("had weights", nn.GraphConv, {"aggr": "max"}, lambda x, e: [x, e, e[0] + 1.0]),
    ("plain sum", nn.GATConv, {"aggr": "mean"}, lambda x, e: [x, e]),
    *[
        ("features on edges", kind, {"edge_dim": 2}, lambda x, e: [x, e, e.t().float().sin()])
        for kind in (nn.GATConv, nn.GATv2Conv, nn.TransformerConv)
    ],
    *[
        (reason, nn.PNAConv, {"aggregators": ["max"], "scalers": SCALERS, "deg": DEGREES} | more, f)
        for reason, more, f in [
            ("several layers", {"pre_layers": 2}, lambda x, e: [x, e]),
            ("features on edges", {"edge_dim": 2}, lambda x, e: [x, e, e.t().float().sin()]),
        ]
    ],
]


@pytest.mark.parametrize(("reason", "kind", "options", "arguments"), DETOURS)
def test_what_is_not_fused_is_right_and_reported(reason, kind, options, arguments):
    given = arguments(*usual("gcn", "cpu")[2])
    theirs = kind(4, 4, **options)
    ours = pyg.convert(copy.deepcopy(theirs))
    torch.testing.assert_close(ours(*given), theirs(*given))
    assert reason in reasons(ours)[0] and reason in str(pyg.report(ours))


@pytest.mark.parametrize("name", ["gat", "gatv2", "transformer"])
def test_attention_weights_are_returned(name):
    *layers, arguments = usual(name, "cpu")
    torch.testing.assert_close(*[f(*arguments, return_attention_weights=True) for f in layers])
    assert reasons(layers[1]) == ["its last call asked for the attention weights"]


@pytest.mark.parametrize("kind", [pyg.GATConv, pyg.GATv2Conv, pyg.TransformerConv])
@pytest.mark.parametrize("targets", [6, 4])
def test_dropout_keeps_the_mean(kind, targets, device):
    torch.manual_seed(0)
    layer, x = kind(3, 2, 2, dropout=0.4).to(device), torch.randn(6, 3).to(device)
    arguments = (x, x[:targets]), torch.randint(4, (2, 20)).to(device)
    with torch.no_grad():
        draws = torch.stack([layer(*arguments) for _ in range(400)])
        expected = layer.eval()(*arguments)
    assert draws.std(0)[:4].min() > 0.01 and not reasons(layer)
    assert ((draws.mean(0) - expected).abs() <= 5 * draws.std(0) / 20 + 1e-5).all()


def test_subclasses_keep_their_own_messages():
    layers = []
    for package in (nn, pyg):

        class Scaled(package.SAGEConv):
            def message(self, x_j, index):
                return x_j * index[:, None]

        torch.manual_seed(0)
        layers.append(pyg.convert(Scaled(4, 4)))
        assert "subclass" in reasons(layers[-1])[0]
    assert_agree(*layers, usual("sage", "cpu")[2])


def test_a_cached_graph_outlasts_the_next_argument(device):
    *layers, (x, edges) = usual("gcn", device)
    for layer in layers:
        layer.cached = True
        layer(x, edges)
    assert_agree(*layers, [x, edges[:, :3]])


@pytest.mark.parametrize("name", USUAL)
def test_edges_changed_in_place_and_other_kinds_of_index(name, device):
    theirs, ours, (x, edges, *rest) = usual(name, device)
    ours(x, edges, *rest)
    edges[1, :20] = 3
    assert_agree(ours, theirs, [x, edges, *rest])
    for other in (edges.int(), geometric.EdgeIndex(edges, sparse_size=(12, 12))):
        torch.testing.assert_close(ours(x, other, *rest), ours(x, edges, *rest))
        assert not reasons(ours)


@pytest.mark.parametrize("name", USUAL)
def test_a_node_out_of_range_is_an_error(name):
    _, ours, arguments = usual(name, "cpu")
    arguments[1][1, 7] = 12
    with pytest.raises((ValueError, IndexError), match="12|3[678]"):
        ours(*arguments)


def test_a_relation_out_of_range_is_an_error():
    _, ours, arguments = usual("rgcn", "cpu")
    arguments[2][7] = 3
    with pytest.raises((ValueError, IndexError), match="3"):
        ours(*arguments)


class Lazy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.SAGEConv((-1, -1), 4)
        self.second = nn.GATConv((-1, -1), 2, heads=2, add_self_loops=False)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).tanh(), edge_index)


@pytest.mark.parametrize("way", ["to_hetero", "to_hetero of converted", "HeteroConv"])
def test_heterogeneous_models(way, device):
    torch.manual_seed(0)
    x = {"user": torch.randn(5, 3, device=device), "item": torch.randn(8, 6, device=device)}
    kinds = [("user", "buys", "item"), ("item", "sold", "user"), ("user", "knows", "user")]
    edges = {kind: torch.randint(5, (2, 20), device=device) for kind in kinds}

    def model(inner=lambda module: module):
        if way != "HeteroConv":
            return nn.to_hetero(inner(Lazy()), (list(x), kinds)).to(device)
        layers = nn.GraphConv((-1, -1), 4), nn.TransformerConv((-1, -1), 4), nn.GCNConv(-1, 4)
        return nn.HeteroConv(dict(zip(kinds, layers, strict=True))).to(device)

    theirs = model()
    ours = model(pyg.convert) if way == "to_hetero of converted" else pyg.convert(model())
    first, expected = ours(x, edges), theirs(x, edges)
    assert first["item"].shape == expected["item"].shape
    ours.load_state_dict(theirs.state_dict())
    torch.testing.assert_close(ours(x, edges), expected)
    assert len(pyg.report(ours)) >= 3 and not reasons(ours)


def trained_gat(convert, device, nodes, steps):
    """The parameters after training, and a GPU's peak memory."""
    torch.manual_seed(0)
    x = torch.randn(nodes, 32, device=device)
    labels = x[:, :4].argmax(1)
    edges = (torch.rand(2, 15 * nodes, device=device).square() * nodes).long()
    model = convert(nn.GAT(32, 64, 3, 4, heads=4, dropout=0.1).to(device))
    optimizer, losses = torch.optim.Adam(model.parameters(), 0.01), []
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated() if device == "cuda" else 0
    for _ in range(steps):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x, edges), labels, reduction="none").mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    assert losses[-1] < losses[0]
    return model.state_dict(), torch.cuda.max_memory_allocated() - before if before else 0


def test_a_gat_trained_twice_has_the_same_bits(device):
    nodes = 20_000 if device == "cuda" else 200
    runs = [trained_gat(pyg.convert, device, nodes, 100)[0] for _ in range(2)]
    torch.testing.assert_close(*runs, rtol=0, atol=0)


def test_a_gat_trains_in_half_the_memory(gpu):
    ours, theirs = (trained_gat(f, gpu, 20_000, 100)[1] for f in (pyg.convert, lambda m: m))
    assert 0 < ours <= theirs / 2
