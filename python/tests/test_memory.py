"""Memory is let go when PyTorch's own would be, and is not taken for what a call does not reach."""

import ctypes
import math
import mmap

import pytest

import sheaf
from sheaf import Segments

torch = pytest.importorskip("torch")
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from sheaf import scatter  # noqa: E402


@pytest.fixture(autouse=True)
def in_one_thread():
    """PyTorch's own thread for a GPU lets go of gradients only some time after a backward pass."""
    with torch.autograd.set_multithreading_enabled(False):
        yield


def in_use(device):
    return sheaf._core.bytes_in_use() if device == "cpu" else torch.cuda.memory_allocated()


def drawn(device):
    x = torch.rand(512, 64, generator=torch.Generator().manual_seed(0))
    return x.to(device).requires_grad_()


def keys_for(h):
    return torch.arange(h.numel(), device=h.device).reshape(h.shape) % 251


STEPS = {
    "softmax": lambda h: sheaf.softmax(h, 0),
    "sort": lambda h: sheaf.sort(h, 0).values,
    "logcumsumexp": lambda h: sheaf.logcumsumexp(h, 1),
    "scatter_softmax": lambda h: scatter.scatter_softmax(h, keys_for(h), 0, 300),
    "scatter_add": lambda h: scatter.scatter_add(h, keys_for(h), 0, dim_size=512),
    "changed in place": lambda h: sheaf.softmax(h, 1).mul_(2),
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_checkpoint_holds_no_results(step, device):
    def chain(h):
        for _ in range(8):
            h = step(h * 3)
        return h[0].square().sum()

    x = drawn(device)
    wanted = torch.autograd.grad(chain(x), x)
    before = in_use(device)
    loss = checkpoint(chain, x, use_reentrant=False)
    assert in_use(device) - before < x.nbytes / 8
    torch.testing.assert_close(torch.autograd.grad(loss, x), wanted, rtol=0, atol=0)


def test_a_checkpoint_evaluates_only_twice():
    misses = sheaf._core.stash_misses()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        checkpoint(
            lambda h: sheaf.softmax(h * 2, 0)[0, 0], drawn("cpu"), use_reentrant=False
        ).backward()
    calls = [event.name for event in profile.events() if event.name.startswith("sheaf::")]
    assert calls == ["sheaf::softmax", "sheaf::softmax", "sheaf::softmax_backward"]
    assert sheaf._core.stash_misses() == misses


@pytest.mark.parametrize("name", [*STEPS, "edges", "attention"])
def test_what_hooks_move_away_is_not_also_kept(name, device):
    def two_kinds_of_bags(h):
        keys = keys_for(h)[:, 0].contiguous()
        if name == "edges":
            return sheaf.std(h, Segments.from_edges(keys.flip(0), keys % 7, 512, 7))
        others = Segments.from_lengths([500, 12])
        return sheaf.attention(h, h, h, Segments.from_keys(keys % 2, 2), key_bags=others)

    x, step = drawn(device), STEPS.get(name, two_kinds_of_bags)
    wanted = torch.autograd.grad(step(x)[0].square().sum(), x)
    before = in_use(device)
    with torch.autograd.graph.saved_tensors_hooks(
        lambda saved: (saved.device, saved.cpu().clone()), lambda kept: kept[1].to(kept[0])
    ):
        loss = step(x)[0].square().sum()
    assert in_use(device) - before < x.nbytes / 8
    torch.testing.assert_close(torch.autograd.grad(loss, x), wanted)


def test_a_result_that_the_gradient_does_not_read_is_let_go(device):
    x = drawn(device)
    before = in_use(device)
    loss = sheaf.max(x[None], 0).sum()
    assert loss.requires_grad and in_use(device) - before < 1.5 * x.nbytes  # The indices stay.


def test_a_kept_loss_holds_no_bags(device):
    x, keys = drawn(device).flatten(), torch.arange(512 * 64, device=device) % 300
    before = in_use(device)
    loss = sheaf.sum(x, Segments.from_keys(keys, 300)).sum()
    torch.autograd.grad(loss, x, retain_graph=True)
    assert torch.autograd.grad(loss, x)[0].eq(1).all()
    assert in_use(device) - before < x.nbytes / 8


class Largest(TorchDispatchMode):
    """Notes the size of the largest new tensor, Sheaf's results among them, and that of the tables
    of bags, which have a few words for each member.
    """

    elements = words = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        results = function(*arguments, **(options or {}))
        if not any(each.alias_info for each in function._schema.returns):
            for each in filter(torch.is_tensor, torch.utils._pytree.tree_leaves(results)):
                size = "words" if each.dtype == torch.int32 and each.dim() == 1 else "elements"
                setattr(self, size, max(getattr(self, size), each.numel()))
        return results


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_a_few_rows_make_nothing_of_the_size_of_out(dtype, device):
    random = torch.Generator().manual_seed(0)
    src, out = (torch.ones(rows, 64, dtype=dtype, device=device) for rows in (100, 20_000))
    index = torch.randint(20_000, (100, 64), generator=random).to(device)
    vector = index[:, 0].contiguous()
    with Largest() as largest:
        for each in (vector, index):
            for reduce in ("sum", "mul", "mean", "min", "max"):
                scatter.scatter(src, each, 0, out, None, reduce)
            scatter.scatter_logsumexp(src, each, 0, out)
            scatter.scatter_softmax(src, each, 0, len(out))
        scatter.segment_coo(src, vector, out)
    assert 0 < largest.elements <= 2 * src.numel() and largest.words <= 8 * src.numel()


@pytest.mark.parametrize("slices", [(), (1, 1), (2,)], ids=str)
def test_rows_that_offsets_leave_out_are_not_read(slices):
    """Only the second page of each slice's eighty can be read."""
    page, count, protect = mmap.PAGESIZE, math.prod(slices), ctypes.CDLL(None).mprotect
    x = torch.frombuffer(mmap.mmap(-1, count * 80 * page), dtype=torch.float32).fill_(1)
    for first, pages in [(0, 1), (2, 78), (80, 1), (82, 78)][: 2 * count]:
        assert protect(ctypes.c_void_p(x.data_ptr() + first * page), pages * page, 0) == 0
    x, rows = x.reshape(*slices, -1, 8).requires_grad_(), page // 32
    indptr = torch.tensor([rows, rows + 50, 2 * rows]).expand(*slices, 3)
    y = scatter.segment_csr(x, indptr, reduce="max")
    assert y.eq(1).all() and torch.autograd.grad(y.sum(), x)[0].sum() == y.numel()
