"""PyTorch's operators: under torch.compile, in CUDA graphs and in exported programs."""

import collections
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sheaf
from cases import EVERY, KEYS, SOURCES, TARGETS, case, each_case, each_operation, inputs
from sheaf import Segments

torch = pytest.importorskip("torch")
from torch._dynamo.backends.common import aot_autograd  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class Noting(TorchDispatchMode):
    """Has calls go through the operators, and notes them."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if function.namespace == "sheaf":
            self.calls.append((function, arguments, options or {}))
        return function(*arguments, **(options or {}))


def with_gradients(function, *arguments):
    """The results, and the gradients of those of the first two arguments that they depend on."""
    results = function(*arguments)
    results = results if isinstance(results, list) else [results]
    seeds = [y.detach().cos() for y in results]
    found = torch.autograd.grad(results, arguments[:2], seeds, allow_unused=True)
    return [each.detach().clone() for each in [*results, *found] if each is not None]


def assert_same_bits(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=0, atol=0, equal_nan=True)


def opcheck(calls):
    def leaf(x):
        return x.detach().clone().requires_grad_(x.requires_grad)

    for function, arguments, options in calls:
        given = torch.utils._pytree.tree_map_only(torch.Tensor, leaf, arguments)
        if function.__name__.endswith("_backward.default") and given[-2] is not None:
            given = (*given[:-2], given[-2].detach(), given[-1])
        torch.library.opcheck(function, given, options)


@each_case
def test_opcheck(name, over, device):
    function = case(name, over, device)
    with Noting() as noted:
        with_gradients(function, *inputs(device))
    assert noted.calls
    # Along an axis, the backward operator's own checks would only repeat those for bags.
    opcheck(noted.calls if over == "bags" else noted.calls[:1])
    with Noting():
        assert torch.autograd.gradcheck(function, inputs(device), fast_mode=True)
        assert torch.autograd.gradgradcheck(function, inputs(device), fast_mode=True)


def test_opcheck_of_grouping(device):
    keys, ones = torch.tensor(KEYS, device=device), torch.ones(6, 2, device=device)
    with Noting() as noted:
        Segments.from_keys(keys, 3).lengths()
        Segments.from_keys(keys.to(torch.uint8), 300)
        Segments.from_lengths(keys, 8)
        Segments.from_offsets(keys.new_tensor([0, 1, 4]), 4)
        Segments.from_edges(keys, keys, 3, 3)
        Segments.from_ranges(keys, keys + 1, 6)
        sheaf.windows(keys, keys, keys, keys + 1, span=2)
        sheaf.scatter.scatter_add(ones.cpu().T.requires_grad_(), keys.cpu(), 1, None, 3)
        sheaf.scatter.segment_max_csr(ones, keys.new_tensor([1, 1, 4]))
        sheaf.scatter.scatter_softmax(ones, keys[:, None].repeat(1, 2), 0, 100_000)
    opcheck(noted.calls)
    seen = {function.__name__.split(".")[0] for function, _, _ in noted.calls}
    only_for_jax = {"split_keys", "split_edges", "transpose_edges"}
    # These are in test_pyg_layers.py.
    seen |= {"convolve", "isomorphic", "relate", "attend", "principal"}
    assert seen >= sheaf._table.OPERATIONS.keys() - sheaf._signatures.KEYWORDS.keys() - only_for_jax


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("makes_outputs", [False, True])
@each_operation
def test_a_gradient_reads_the_stash_and_has_the_eager_bits(
    name, makes_outputs, dtype, device, monkeypatch
):
    monkeypatch.setattr(sheaf._tensors.LIBRARY, "always_makes_outputs", makes_outputs)
    function, misses = case(name, "bags", device), sheaf._core.stash_misses()
    wanted = with_gradients(function, *inputs(device, dtype))
    with Noting():
        found = with_gradients(function, *inputs(device, dtype))
    assert_same_bits(found, wanted)
    assert sheaf._core.stash_misses() == misses


@pytest.mark.parametrize("name", ["max", "median", "mode", "sort", "topk", "softmax"])
def test_the_backward_operator_does_not_evaluate_again(name, device):
    """These gradients depend on the input only through what the forward pass found."""
    with Noting() as noted:
        wanted = with_gradients(case(name, "bags", device), *inputs(device))[1]
    backward, (x, *rest), options = noted.calls[-1]
    with torch.no_grad():
        assert_same_bits(backward(x.flip(0), *rest, **options)[0], wanted)
        assert not torch.equal(backward(x.flip(0), *rest[:-2], None, None, **options)[0], wanted)


def test_tables_of_other_bags_are_refused():
    with Noting() as noted:
        sheaf.median(torch.ones(6), Segments.from_keys(torch.tensor(KEYS), 3))
    function, (*arrays, tables, _, saves), options = noted.calls[-1]
    with pytest.raises(ValueError, match="`keys`, which is int32 of shape"):
        function(*arrays, tables, [400, 6, 6], saves, **options)


def counted(function, *arguments):
    """How often each of Sheaf's operators is in the compiled forward and backward graphs."""
    counts = collections.Counter()

    def compiler(graph, _):
        names = [str(node.target).split(".") for node in graph.graph.nodes]
        counts.update(name[1] for name in names if name[0] == "sheaf")
        return graph

    backend = aot_autograd(
        fw_compiler=compiler,
        partition_fn=torch._functorch.partitioners.min_cut_rematerialization_partition,
    )
    found = with_gradients(torch.compile(function, fullgraph=True, backend=backend), *arguments)
    torch.testing.assert_close(found, with_gradients(function, *arguments))
    return dict(counts)


def test_keys_are_grouped_once(device):
    def pool(x, w, keys):
        bags = Segments.from_keys(keys, 3)
        return sheaf.var(x, bags, empty=0) + sheaf.sum(x, bags, weights=sheaf.softmax(w, bags))

    names = ["var", "sum", "softmax"]
    names += [f"{name}_backward" for name in names] + ["from_keys"]
    found = counted(pool, *inputs(device), torch.tensor(KEYS, device=device))
    assert found == dict.fromkeys(names, 1)


def test_edges_are_grouped_and_transposed_once(device):
    def layers(x, w, sources, targets):
        bags = Segments.from_edges(sources, targets, 6, 6)
        return sheaf.sum(sheaf.sum(x, bags, edge_weights=w).sin(), bags)

    edges = [torch.tensor(each, device=device) for each in (SOURCES, TARGETS)]
    assert counted(layers, *inputs(device), *edges) == {
        "from_edges": 1,
        "sum": 2,
        "sum_backward": 2,
    }


@pytest.mark.parametrize("makes_outputs", [False, True])
def test_operators_share_what_they_work_out(makes_outputs, monkeypatch):
    monkeypatch.setattr(sheaf._tensors.LIBRARY, "always_makes_outputs", makes_outputs)
    x, ends = torch.ones(9, 8, requires_grad=True), torch.arange(50_000) % 9
    before = sheaf._core.bytes_in_use()
    with Noting():
        bags = Segments.from_edges(ends, ends, 9, 9)
        held = [sheaf._core.bytes_in_use()]
        for _ in range(2):
            torch.autograd.grad(sheaf.sum(x, bags).sum(), x)
            held.append(sheaf._core.bytes_in_use())
    assert held[0] + 32 * len(ends) <= held[1] == held[2]
    del bags
    assert sheaf._core.bytes_in_use() == before


def test_bags_from_outside_keep_their_tables():
    x, keys = torch.ones(50_000, 8), torch.arange(50_000) % 7
    bags = Segments.from_keys(keys, 7)
    compiled = torch.compile(sheaf.sum, fullgraph=True, backend="aot_eager")
    before = sheaf._core.bytes_in_use()
    assert compiled(x, bags)[0, 0] == 7143
    # The split has a number for each row.
    assert sheaf._core.bytes_in_use() - before >= 8 * len(x)
    other = Segments.from_keys(keys.flip(0) // 4, 7)
    assert_same_bits(compiled(x, other), sheaf.sum(x, other))


def everything(x, w, keys):
    bags = Segments.from_keys(keys, 3)
    results = [operation(x, w, bags) for operation in EVERY.values()]
    return [*results, sheaf.softmax(x, -1), sheaf.var(x, 0)]


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_inductor_with_new_values_at_each_step(mode, device):
    if (mode, device) == ("reduce-overhead", "cpu"):
        pytest.skip("CUDA graphs need a GPU")
    skips = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    compiled = torch.compile(everything, fullgraph=True, mode=mode)
    for step in range(5):
        keys = torch.tensor(KEYS, device=device).roll(step)
        arguments = *inputs(device, torch.float32, step), keys
        found = with_gradients(compiled, *arguments)
        # The gradient adds thirty terms, in an order of the compiler's.
        wanted = with_gradients(everything, *arguments)
        torch.testing.assert_close(found, wanted, rtol=1e-5, atol=1e-4)
    assert torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] == skips


def test_code_that_was_compiled_for_another_build_is_not_reused(tmp_path):
    program = """import sheaf, torch
torch.compiler.config.cache_key_tag = "the user's"
assert torch.compile(lambda x: sheaf.sum(x, 0))(torch.ones(3, 2)).tolist() == [3, 3]
assert torch.compiler.config.cache_key_tag.startswith("the user's")
print(torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"])
"""
    shutil.copytree(Path(sheaf.__file__).parent, tmp_path / "sheaf")
    environment = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}

    def count_reused():
        command = [sys.executable, "-c", program]
        return int(subprocess.check_output(command, cwd=tmp_path, env=environment))

    assert [count_reused(), count_reused()] == [0, 1]
    with open(tmp_path / "sheaf" / Path(sheaf._core.__file__).name, "ab") as module:
        module.write(b"another build")
    assert count_reused() == 0


@pytest.mark.parametrize("kind", ["keys", "offsets", "edges"])
def test_cuda_graphs_with_bags_from_outside(kind, gpu):
    def pool(x, w, bags):
        return sheaf.mean(x, bags, empty=0) + sheaf.std(x * w[:, None], bags, empty=0)

    compiled = torch.compile(pool, fullgraph=True, mode="reduce-overhead")
    for step in range(5):
        keys = torch.tensor(KEYS, device=gpu).roll(step)
        bags = {
            "keys": Segments.from_keys(keys, 3),
            "offsets": Segments.from_offsets(keys.new_tensor([0, step, 5, 6]), 6),
            "edges": Segments.from_edges(keys.new_tensor(SOURCES), keys, 6, 3),
        }[kind]
        arguments = *inputs(gpu, torch.float32, step), bags
        found = with_gradients(compiled, *arguments)
        torch.testing.assert_close(found, with_gradients(pool, *arguments))


def test_outputs_are_aligned(device):
    """These are slices of larger tensors inside."""
    x, out = (torch.ones(n, 1, device=device, requires_grad=True) for n in (6, 3))
    with Noting():
        ranges = sheaf.scatter.segment_csr(x, torch.tensor([1, 2, 4], device=device))
        products = sheaf.scatter.scatter_mul(x, torch.tensor(KEYS, device=device), 0, out * 2)
        (gradient,) = torch.autograd.grad(products.sum(), x)
    assert ranges.data_ptr() % 16 == gradient.data_ptr() % 16 == 0


def test_options_at_their_defaults_are_not_refused():
    """Inductor spells them all out."""
    given = torch.ones(2), None, None, [], [], 0
    found, _ = torch.ops.sheaf.several(*given, reductions=["sum"], empty=None, correction=0.0)
    assert found.tolist() == [2]


def test_narrow_integers_are_compiled(device):
    def summary(x, keys):
        bags = Segments.from_keys(keys, 2)
        return sheaf.max(x, bags), sheaf.sum(x, bags), sheaf.mean(x, 0)

    x, keys = (torch.tensor(each, device=device).byte() for each in ([200, 100], [1, 1]))
    found = torch.compile(summary, fullgraph=True, backend="aot_eager")(x, keys)
    assert [y.tolist() for y in found] == [[0, 200], [0, 300], 150]
    assert [y.dtype for y in found] == [torch.uint8, torch.int64, torch.float32]


def test_shapes_and_types_without_data():
    x = torch.ones(2, 3, 4, dtype=torch.int32)
    for function in [
        sheaf.sum,
        lambda x: sheaf.mean(x, (0, -1), keepdims=True),
        lambda x: sheaf.argmin(x, 1),
        lambda x: sheaf.mode(x, -1).counts,
        lambda x: sheaf.topk(x, 5, (2, 1)).indices,
        lambda x: sheaf.topk(x, 5, (0, 2)).values,
        lambda x: sheaf.several(x, ["min", "max"]),
        lambda x: sheaf.quantile(x, [0.5], 1, keepdims=True),
        lambda x: sheaf.cumsum(x > 0, 1),
    ]:
        real, meta = function(x), function(x.to("meta"))
        assert (real.shape, real.dtype, real.stride()) == (meta.shape, meta.dtype, meta.stride())


def test_compile_with_new_bags_at_each_call(device):
    def pool(x, keys, size):
        bags = Segments.from_keys(keys, size)
        h = x.sin()
        attended = sheaf.sum(h, bags, weights=sheaf.softmax(h[:, 0], bags))
        return attended + sheaf.median(h, bags, empty=0) * bags.lengths()[:, None]

    torch.compiler.reset()
    compiled = torch.compile(pool, fullgraph=True, dynamic=True)
    for rows, size in [(9, 4), (30, 7)]:
        x = torch.rand(rows, 5, device=device, requires_grad=True)
        keys = torch.randint(size, (rows,), device=device)
        with torch.compiler.set_stance("default" if rows == 9 else "fail_on_recompile"):
            found, wanted = compiled(x, keys, size), pool(x, keys, size)
        torch.testing.assert_close(found, wanted)
        torch.testing.assert_close(*[torch.autograd.grad(y.sum(), x) for y in (found, wanted)])


def test_compile_takes_and_gives_bags(device):
    def everything(x, w, given, keys):
        bags = [given, Segments.from_keys(keys), Segments.from_lengths([1, 0, 5])]
        results = [operation(x, w, given) for operation in EVERY.values()]
        return results + [sheaf.sum(x, each) for each in bags], bags[2]

    arguments = *inputs(device), Segments.from_keys(KEYS), torch.tensor(KEYS, device=device)
    found, bags = torch.compile(everything, fullgraph=True, backend="aot_eager")(*arguments)
    both = found, everything(*arguments)[0]
    torch.testing.assert_close(*both, rtol=0, atol=0)
    totals = [sum(y.sin().sum() for y in results) for results in both]
    torch.testing.assert_close(*[torch.autograd.grad(y, arguments[:2]) for y in totals])
    assert sheaf.sum(torch.ones(6), bags).tolist() == [1, 0, 5]


def test_compile_with_rows_that_only_the_offsets_know(device):
    def repeat(y, offsets):
        return sheaf.expand(y, Segments.from_offsets(offsets)) * 2

    y, offsets = torch.tensor([1.0, 2], device=device), torch.tensor([0, 1, 3], device=device)
    assert torch.compile(repeat, fullgraph=True, backend="aot_eager")(y, offsets).tolist() == [
        2,
        4,
        4,
    ]


class Pool(torch.nn.Module):
    def forward(self, x, offsets, keys):
        ranges = Segments.from_offsets(offsets, x.shape[0])
        bags = Segments.from_keys(keys, offsets.shape[0] - 1)
        return sheaf.max(x, ranges) + sheaf.var(x, bags, ddof=1, empty=0)


def test_export(tmp_path, device):
    given = torch.zeros(5), torch.tensor([0, 1, 3, 5]), torch.tensor([0, 1, 2, 0, 1])
    rows, bags = torch.export.Dim("rows"), torch.export.Dim("bags", min=3)
    program = torch.export.export(
        Pool(), tuple(x.to(device) for x in given), dynamic_shapes=({0: rows}, {0: bags}, {0: rows})
    )
    (var,) = [node for node in program.graph.nodes if node.target is torch.ops.sheaf.var.default]
    assert var.kwargs == {"empty": 0, "correction": 1}
    torch.export.save(program, tmp_path / "pool.pt2")
    check = f"""
torch.set_default_device({device!r})
x = torch.arange(4.0, requires_grad=True)
y = torch.export.load('pool.pt2').module()(x, torch.tensor([0, 3, 4]), torch.tensor([0, 1, 0, 1]))
assert y.tolist() == [4, 5], y
assert torch.autograd.grad(y[0], x)[0].tolist() == [-2, 0, 3, 0]
"""
    for modules in ("sheaf, torch", "torch, sheaf"):
        subprocess.run([sys.executable, "-c", f"import {modules}{check}"], check=True, cwd=tmp_path)


def test_every_operation_is_exported_and_loaded(tmp_path):
    class Everything(torch.nn.Module):
        forward = staticmethod(everything)

    arguments = *inputs("cpu"), torch.tensor(KEYS)
    torch.export.save(torch.export.export(Everything(), arguments), tmp_path / "all.pt2")
    loaded = torch.export.load(tmp_path / "all.pt2").module()
    arguments = *inputs("cpu", seed=1), torch.tensor(KEYS).flip(0)
    assert_same_bits(with_gradients(loaded, *arguments), with_gradients(everything, *arguments))
