"""Eager calls: autograd, autocast, data loaders and streams."""

import re
import subprocess
import sys
import weakref

import pytest

import sheaf
from cases import KEYS, case, each_case, inputs
from sheaf import Segments
from test_arrays import assert_no_leak

torch = pytest.importorskip("torch")


@each_case
def test_first_and_second_derivatives(name, over, device):
    function = case(name, over, device)
    assert torch.autograd.gradcheck(function, inputs(device), check_batched_grad=True)
    assert torch.autograd.gradgradcheck(
        function, inputs(device), fast_mode=True, check_batched_grad=True
    )


def test_third_derivatives(device):
    function = case("weighted mean", "bags", device)

    def slopes(*xw):
        return torch.autograd.grad(function(*xw).square().sum(), xw, create_graph=True)

    assert torch.autograd.gradgradcheck(slopes, inputs(device))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (sheaf.sum, torch.sum),
        (sheaf.max, torch.amax),
        (sheaf.softmax, torch.softmax),
        (sheaf.logcumsumexp, torch.logcumsumexp),
        (sheaf.median, lambda x, dim: x.quantile(0.5, dim)),
    ],
)
def test_values_and_gradients_are_pytorchs(ours, theirs, dtype, device):
    x = inputs(device, dtype)[0]
    exact = x.detach().double().requires_grad_()
    found, wanted = ours(x.T, -1), theirs(exact.T, -1)
    assert (found.dtype, found.device) == (x.dtype, x.device)
    seed = torch.rand_like(found)
    found.backward(seed)
    wanted.backward(seed.double())
    tolerance = 4 * torch.finfo(dtype).eps
    for a, b in [(found, wanted), (x.grad, exact.grad)]:
        torch.testing.assert_close(a.double(), b, rtol=tolerance, atol=tolerance)


def test_no_layout_is_misread():
    negated = torch.tensor([3j]).conj().imag
    moved = torch.frombuffer(bytearray(b"\0\0\0\x80\x3f"), dtype=torch.float32, offset=1)
    assert [sheaf.sum(x).item() for x in (negated, moved, torch.ones(1).expand(5))] == [-3, 1, 5]
    with pytest.raises(ValueError, match="dense"):
        sheaf.sum(torch.eye(2).to_sparse())


def test_a_changed_input_is_an_error_if_it_is_needed(device):
    x = inputs(device)[0]
    h = x * 1
    needs, needs_not = sheaf.std(h, 0), sheaf.sum(h, 0)
    h += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        needs.sum().backward()
    needs_not.sum().backward()
    assert x.grad.eq(1).all()


def test_a_changed_result_does_no_harm(device):
    x = inputs(device)[0]
    top = sheaf.topk(x, 2, 0)
    top.indices.fill_(10**9)
    found = sheaf.softmax(x, 0).mul_(3)[0] + top.values.sum()
    wanted = x.softmax(0)[0] * 3 + x.topk(2, 0).values.sum()
    torch.testing.assert_close(*[torch.autograd.grad(y.sum(), x) for y in (found, wanted)])


def test_what_is_saved_goes_through_pytorch(device):
    x = inputs(device)[0]
    wanted = torch.autograd.grad((x * 2).std(0, correction=0).sum(), x)
    h = x * 2
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, torch.clone):
        hooked = sheaf.std(h, 0)
    h.detach().fill_(0)
    from torch.utils.checkpoint import checkpoint

    again = checkpoint(lambda x: sheaf.std(x * 2, 0), x, use_reentrant=False)
    for y in (hooked, again):
        torch.testing.assert_close(torch.autograd.grad(y.sum(), x), wanted)


def test_memory_is_let_go_early():
    x = inputs("cpu")[0]
    h = x * 2
    storage, total = weakref.ref(h.untyped_storage()), sheaf.sum(h, 0)
    del h
    assert storage() is None
    before = sheaf._core.bytes_in_use()
    loss = sheaf.softmax(total, 0).sum()
    assert sheaf._core.bytes_in_use() > before
    loss.backward()
    x.grad = None
    assert sheaf._core.bytes_in_use() == before


def test_autocast(device):
    x, w = inputs(device, torch.float32)
    bags = Segments.from_keys(KEYS)
    with torch.autocast(device, torch.bfloat16):
        h = x @ x[:3]
        pooled = sheaf.sum(h, bags, weights=sheaf.softmax(h[:, 0], bags))
        results = [h, pooled, sheaf.max(h, bags), sheaf.attention(x, h, x, bags)]
    assert [y.dtype for y in results] == [
        torch.bfloat16,
        torch.float32,
        torch.bfloat16,
        torch.bfloat16,
    ]
    (pooled.sum() + results[3].sum()).backward()
    assert x.grad.dtype == torch.float32 and x.grad.isfinite().all()


def test_autocast_narrows_only_attention(device):
    x, w = torch.ones(1, device=device).bfloat16(), torch.tensor([1e100], dtype=torch.float64)
    with torch.autocast(device, torch.bfloat16):
        assert sheaf.sum(x, weights=w.to(device)).item() == 1e100
        assert sheaf.norm(torch.tensor([123456789], device=device)).item() == 123456789


def test_gradients_pass_through_mixed_types(device):
    x = torch.tensor([1, 3], dtype=torch.float16, device=device, requires_grad=True)
    w = torch.tensor([1.0, 3], device=device, requires_grad=True)
    long = torch.tensor([2**60, 5], device=device)

    def losses(x, w):
        weights = torch.tensor([70_000, 210_000], device=device)
        return sheaf.mean(x, weights=weights), sheaf.sum(long, weights=w)

    for function in (losses, torch.compile(losses, fullgraph=True, backend="aot_eager")):
        results = function(x, w)
        assert [y.dtype for y in results] == [torch.float16, torch.float64]
        gradients = torch.autograd.grad(results, (x, w))
        assert [g.tolist() for g in gradients] == [[0.25, 0.75], [2**60, 5]]


def test_an_option_that_needs_a_gradient_is_refused():
    x, half = torch.ones(2, 2), torch.tensor(0.5, requires_grad=True)
    bags = Segments.from_keys([0, 0], 2)
    for call in [
        lambda: sheaf.max(x, bags, empty=half),
        lambda: sheaf.norm(x, p=half),
        lambda: sheaf.var(x, correction=half),
        lambda: sheaf.quantile(x, [half]),
        lambda: sheaf.attention(x, x, x, bags, scale=half),
    ]:
        with pytest.raises(ValueError, match="needs a gradient"):
            call()
    with torch.no_grad():
        assert sheaf.max(x, bags, empty=half).tolist() == [[1, 1], [0.5, 0.5]]


def test_any_gradient_of_pytorchs_is_a_seed(device):
    x, keys = inputs(device)[0], torch.tensor(KEYS, device=device)
    ours = sheaf.scatter.scatter_sum(x * x, keys, 0)
    # Differentiated again, `abs` sends zeros that have no memory.
    (slopes,) = torch.autograd.grad(ours.abs().sum(), x, create_graph=True)
    (found,) = torch.autograd.grad(slopes.square().sum(), x, retain_graph=True)
    torch.testing.assert_close(found, 8 * x)
    (found,) = torch.autograd.grad(torch.nn.functional.embedding(keys, ours, sparse=True).sum(), x)
    torch.testing.assert_close(found, 2 * x * keys.bincount()[keys, None])


def test_a_subclass_is_an_index():
    class Marked(torch.Tensor):
        pass

    bags = Segments.from_keys(torch.tensor([1, 0, 1]).as_subclass(Marked))
    assert sheaf.sum(torch.ones(3), bags).tolist() == [1, 2]


def test_jit_trace_is_refused():
    with pytest.raises(ValueError, match="torch.jit.trace"):
        torch.jit.trace(lambda x: sheaf.sum(x), torch.ones(2))


def test_a_call_is_one_node(device):
    x, w = inputs(device)
    y = sheaf.mean(x, Segments.from_keys(KEYS), weights=w)
    assert [id(node.variable) for node, _ in y.grad_fn.next_functions if node] == [id(x), id(w)]


def pooled_batch(seed):
    x = torch.rand(200_000, 4, generator=torch.Generator().manual_seed(seed))
    bags = Segments.from_keys(torch.arange(len(x)) % 7)
    return sheaf.median(x, bags), bags, sheaf.get_num_threads()


def test_forked_workers():
    wanted = [pooled_batch(seed)[0] for seed in range(3)]
    loader = torch.utils.data.DataLoader(
        range(3),
        None,
        num_workers=2,
        collate_fn=pooled_batch,
        timeout=60,
        multiprocessing_context="fork",
    )
    for (found, bags, threads), own in zip(loader, wanted, strict=True):
        assert torch.equal(found, own) and bags.lengths().sum() == 200_000 and threads == 1


def test_there_is_one_openmp_runtime():
    """In a new process, as scikit-learn brings its own copy into this one."""
    program = "import sheaf, torch; sheaf.sum(torch.ones(1)); print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert len(set(re.findall(r"/\S*libgomp\S*", maps))) == 1


def test_nothing_leaks():
    x, keys = inputs("cpu")[0], torch.tensor(KEYS)
    seed = torch.ones_like(x)
    assert_no_leak(
        lambda: torch.autograd.grad(sheaf.softmax(x, Segments.from_keys(keys, 3)), x, seed), x, keys
    )


def step(x, keys):
    bags = Segments.from_keys(keys, 100)
    y = sheaf.median(x, bags) + sheaf.sum(x, bags, weights=sheaf.softmax(x[:, 0], bags))
    y = y + sheaf.max(x, Segments.from_lengths(bags.lengths()))
    return y.detach(), torch.autograd.grad(y.sum(), x)[0]


def drawn(gpu):
    return torch.rand(5000, 8, device=gpu, requires_grad=True), torch.randint(
        100, (5000,), device=gpu
    )


def test_the_current_stream_is_used_and_not_waited_for(gpu):
    x, keys = drawn(gpu)
    wanted = step(x, keys)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        step(x, keys)
        late = torch.zeros_like(x)
        torch.cuda._sleep(2_000_000_000)
        found = step(late.copy_(x.detach()).requires_grad_(), keys)
        assert not torch.cuda.current_stream().query()
    torch.cuda.synchronize()
    torch.testing.assert_close(found, wanted, rtol=0, atol=0)


def test_memory_comes_from_pytorch(gpu):
    x = torch.ones(1 << 20, device=gpu)
    before = torch.cuda.memory_allocated()
    y = sheaf.cumsum(x)
    assert torch.cuda.memory_allocated() - before == y.nbytes
    del y
    assert torch.cuda.memory_allocated() == before
    with pytest.raises(MemoryError, match="out of memory on cuda"):
        sheaf.topk(x, 2**40)


def test_cuda_graphs(gpu):
    x, keys = drawn(gpu)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        step(x, keys)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = step(x, keys)
    for old, new in zip((x, keys), drawn(gpu), strict=True):
        old.detach().copy_(new.detach())
    graph.replay()
    torch.testing.assert_close(found, step(x, keys), rtol=0, atol=0)


def test_gradients_of_tensors_that_the_binding_copies():
    x = torch.tensor([1.0, 2, 4])
    misaligned = torch.frombuffer(bytearray(13), dtype=torch.float32, offset=1).copy_(x)
    for leaf in (misaligned, torch._neg_view(-x)):
        loss = sheaf.norm(leaf.requires_grad_())
        others = [torch.full((3,), 9.0) for _ in range(9)]  # They take the copy's memory.
        torch.testing.assert_close(torch.autograd.grad(loss, leaf)[0], x / x.norm())
        del others
    with pytest.raises(ValueError, match="dense layout"):
        sheaf.sum(torch.eye(2).to_sparse().requires_grad_())
