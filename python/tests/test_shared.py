"""Bags are made once for an index tensor, are never stale, and go when it does."""

import concurrent.futures
import subprocess
import sys
import types

import pytest

import sheaf
from sheaf import Segments

torch = pytest.importorskip("torch")
from sheaf._shared import edges_of, kept, keys_of, offsets_of  # noqa: E402

NODES = 9
MADE = []


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    MADE.clear()


@kept
def weighted(edge_index, size, dtype, loops):
    """Leaves out the self-loops unless `loops`, and gives each edge the degree of its target."""
    if type(edge_index) is torch.Tensor:
        MADE.append(size)
    sources, targets = edge_index if loops else edge_index[:, edge_index[0] != edge_index[1]]
    bags = Segments.from_edges(sources, targets, size, size)
    return bags, bags.lengths()[targets].to(dtype)


def layer(x, edge_index, loops=True):
    bags, weights = weighted(edge_index, len(x), x.dtype, loops)
    return sheaf.sum(x, bags, edge_weights=weights)


def reference(x, edge_index, loops=True):
    sources, targets = edge_index if loops else edge_index[:, edge_index[0] != edge_index[1]]
    weights = targets.bincount(minlength=len(x))[targets]
    return torch.zeros_like(x).index_add(0, targets, x[sources] * weights[:, None])


def graph(device, seed=0, edges=40, nodes=NODES):
    random = torch.Generator().manual_seed(seed)
    x = torch.randint(5, (nodes, 3), generator=random).float().to(device)
    return x.requires_grad_(), torch.randint(nodes, (2, edges), generator=random).to(device)


def assert_agree(function, wanted, x, *rest):
    both = [each(x, *rest) for each in (function, wanted)]
    torch.testing.assert_close(*both)
    if torch.is_grad_enabled():
        torch.testing.assert_close(*[torch.autograd.grad(y.square().sum(), x) for y in both])


def test_views_of_one_index_share_their_bags(device):
    x, edge_index = graph(device)
    assert keys_of(edge_index[0], NODES) is keys_of(edge_index[0], NODES)
    assert edges_of(edge_index, NODES, NODES) is edges_of(edge_index.detach(), NODES, NODES)
    for row in (0, 1):
        wanted = edge_index[row].bincount(minlength=NODES + 1)
        assert keys_of(edge_index[row], NODES + 1).lengths().equal(wanted)
        assert edges_of(edge_index, NODES + 1, NODES + 1, row == 0).lengths().equal(wanted)
    assert offsets_of(edge_index.new_tensor([0, 4, 9]), NODES).lengths().tolist() == [4, 5]
    with pytest.raises(ValueError, match=r"\[2, edges\], not \[40, 2\]"):
        edges_of(edge_index.T, NODES, NODES)


WRITES = {
    "in place": lambda index: index.add_(1).remainder_(NODES),
    "one element of a view": lambda index: index[1][7].add_(1).remainder_(NODES),
    "a swap": lambda index: index[0].copy_(index[0].flip(0)),
    "new data": lambda index: setattr(index, "data", index.flip(0)),
    "through data": lambda index: index.data[1][7].add_(1).remainder_(NODES),
    "through NumPy": lambda index: index.numpy()[0].sort(),
}


@pytest.mark.parametrize("mode", ["eager", "inference", "compiled"])
@pytest.mark.parametrize("write", WRITES)
def test_made_once_and_never_stale(write, mode, device):
    is_uncounted = write == "through data" and mode != "inference"
    if device == "cuda" and (write == "through NumPy" or is_uncounted):
        pytest.skip("NumPy has no GPU, and the other is an assertion")
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    function = compiled if mode == "compiled" else layer
    with torch.inference_mode(mode == "inference"):
        x, edge_index = graph(device)
        for made in (1, 2):
            for _ in range(3):
                assert_agree(function, reference, x, edge_index)
            assert len(MADE) == made
            WRITES[write](edge_index)


def test_what_was_made_for_inference_serves_training(device):
    x, edge_index = graph(device)
    with torch.inference_mode():
        layer(x, edge_index)
    assert_agree(layer, reference, x, edge_index)
    assert len(MADE) == 1


@pytest.mark.parametrize("through", ["wrapper", "tensor"])
def test_pytorch_geometrics_subclasses(through, comparisons, device):
    geometric = pytest.importorskip("torch_geometric")
    x, plain = graph(device)
    wrapped = geometric.EdgeIndex(plain)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for made in (1, 2):
        for function in (layer, layer, compiled, compiled):
            torch.testing.assert_close(function(x, wrapped), reference(x, plain))
        assert len(MADE) == made
        assert keys_of(wrapped[1], NODES).lengths().equal(plain[1].bincount(minlength=NODES))
        (wrapped if through == "wrapper" else plain).copy_(plain.flip(0))


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_inductor_reuses_buffers_and_changes_inputs(mode, comparisons, device):
    if (mode, device) == ("reduce-overhead", "cpu"):
        pytest.skip("CUDA graphs need a GPU")

    def model(each, x, edge_index):
        for shift in (1, 2, 3):
            x = each(x, (edge_index * shift + (x[0, 0] >= 0)) % NODES) / 64
        return each(each(x, edge_index), edge_index)

    compiled = torch.compile(model, fullgraph=True, mode=mode)
    changing = torch.compile(lambda x, index: (layer(x, index), index.copy_(index.flip(0)))[0])
    x, edge_index = graph(device)
    for _ in range(4):
        assert_agree(lambda *y: compiled(layer, *y), lambda *y: model(reference, *y), x, edge_index)
        with torch.no_grad():
            changing(x, edge_index)
        assert_agree(layer, reference, x, edge_index)


@pytest.fixture
def comparisons(monkeypatch):
    """Notes for each whether a GPU would be waited for, and fails where one would assert."""
    waited, library = [], sheaf._shared.LIBRARY

    def matches(fingerprint, tensors, waits):
        waited.append(waits)
        is_same = library.matches(fingerprint, tensors, True)
        assert waits or is_same
        return is_same

    noting = types.SimpleNamespace(
        matches=matches, fingerprint=library.fingerprint, stream=library.stream
    )
    monkeypatch.setattr(sheaf._shared, "LIBRARY", noting)
    return waited


@pytest.mark.parametrize("trains", [False, True])
def test_compiled_code_waits_once_for_a_kept_index(trains, comparisons, device):
    x, edge_index = graph(device)
    compiled = torch.compile(layer, fullgraph=True)
    with torch.set_grad_enabled(trains):
        for _ in range(4):
            assert_agree(compiled, reference, x, edge_index)
    assert comparisons == [True, False, False]


def test_a_graph_break_at_a_shape_that_depends_on_the_index(device):
    compiled, (x, edge_index) = torch.compile(layer, backend="aot_eager"), graph(device)
    for _ in range(2):
        assert_agree(compiled, reference, x, edge_index, False)
    assert len(MADE) == 1


def test_shapes_that_change_or_depend_on_the_index(device):
    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    for seed, (nodes, edges) in enumerate([(9, 40), (300, 700)]):
        with torch.compiler.set_stance("fail_on_recompile" if seed else "default"):
            assert_agree(compiled, reference, *graph(device, seed, edges, nodes), False)


def test_no_edges_and_no_bags(device):
    def pool(x, keys):
        return sheaf.sum(x, keys_of(keys, 0))

    x, edge_index = graph(device, edges=0)
    for wrap in (lambda f: f, lambda f: torch.compile(f, fullgraph=True, backend="aot_eager")):
        assert_agree(wrap(layer), reference, x, edge_index)
        assert wrap(pool)(x[:0], edge_index[0]).shape == (0, 3)


def test_an_exported_program_groups_by_itself():
    class Layer(torch.nn.Module):
        forward = staticmethod(lambda x, edge_index: layer(x, edge_index))

    for strict in (False, True):
        program = torch.export.export(Layer(), graph("cpu"), strict=strict)
        assert "sheaf.kept" not in str(program.graph)
        assert_agree(program.module(), reference, *graph("cpu", 1))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_freed_with_the_index_or_the_cache(is_compiled):
    function = torch.compile(layer, fullgraph=True, backend="aot_eager") if is_compiled else layer
    function(*graph("cpu", edges=5000))
    sheaf.empty_cache()
    before = sheaf._core.bytes_in_use()
    x, edge_index = graph("cpu", edges=5000)
    for free in (sheaf.empty_cache, lambda: edge_index.set_()):
        torch.autograd.grad(function(x, edge_index).sum(), x)
        held = sheaf._core.bytes_in_use()
        assert held - before > 40 * 5000  # The split and the transposed edges too.
        torch.autograd.grad(function(x, edge_index).sum(), x)
        assert sheaf._core.bytes_in_use() == held
        free()
        assert sheaf._core.bytes_in_use() == before


def test_slices_of_one_tensor_do_not_pile_up():
    keys = torch.arange(200_000) % 300
    before = sheaf._core.bytes_in_use()
    for batch in keys.split(1000):
        keys_of(batch, 300)
    assert sheaf._core.bytes_in_use() - before < 20 * 5000


def test_threads(device):
    graphs = [graph(device, seed) for seed in range(3)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: assert_agree(layer, reference, *graphs[i % 3]), range(60)))


def test_a_captured_graph_follows_its_index(gpu):
    x, edge_index = graph(gpu)
    x, captured = x.detach(), torch.cuda.CUDAGraph()
    layer(x, edge_index)
    with torch.cuda.graph(captured):
        y = layer(x, edge_index)
    for seed in (1, 2):
        edge_index.copy_(graph(gpu, seed)[1])
        captured.replay()
        torch.testing.assert_close([y, layer(x, edge_index)], [reference(x, edge_index)] * 2)


def test_on_a_gpu_nothing_waits_and_an_uncounted_write_fails(gpu):
    program = """
import torch, sheaf._shared
keys = torch.tensor([0, 1, 1], device="cuda")
call = lambda: sheaf._shared.keys_of(keys, 2).lengths()
call(), call().tolist()
torch.cuda._sleep(2_000_000_000)
call()
assert not torch.cuda.current_stream().query(), "it waited"
keys.data.zero_()
print(call().tolist())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert not done.stdout and "increment_version" in done.stderr, done
