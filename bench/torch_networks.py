"""PyTorch's ways to attend within bags, to run other layers, to group by ids and to train LeNet."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import scaled_dot_product_attention as attend

from rows import COMPILED, Spec
from torch_jobs import compiled, with_gradient
from torch_peers import Ways, input_of


def _attention(spec: Spec, device: str) -> Ways:
    dtype = getattr(torch, spec.operation)
    sizes = [spec.count] * len(spec.lengths) if spec.count else list(spec.lengths)
    lists = [sizes, list(spec.lengths), list(spec.lengths)]
    inputs = [torch.randn(sum(n), *spec.shape[1:], device=device, dtype=dtype) for n in lists]
    lengths = [torch.tensor(n, device=device) for n in lists]
    offsets = [functional.pad(n.cumsum(0), (1, 0)) for n in lengths]
    longest = [max(n) for n in lists]

    def looped() -> Tensor:
        bags = zip(*(x.split(n) for x, n in zip(inputs, lists, strict=True)), strict=True)
        parts = [attend(*(x.transpose(0, 1)[None] for x in bag)) for bag in bags]
        return torch.cat([part[0].transpose(0, 1) for part in parts])

    def padded() -> Tensor:
        real = [
            torch.arange(m, device=device) < n[:, None]
            for m, n in zip(longest, lengths, strict=True)
        ]
        blocks = [
            x.new_zeros(*kept.shape, *x.shape[1:]).index_put((kept,), x).transpose(1, 2)
            for x, kept in zip(inputs, real, strict=True)
        ]
        return attend(*blocks, attn_mask=real[1][:, None, None]).transpose(1, 2)[real[0]]

    def nested() -> Tensor:
        shared = [offsets[0 if spec.count else 1], offsets[1], offsets[1]]
        blocks = [
            torch.nested.nested_tensor_from_jagged(x, at, min_seqlen=min(n), max_seqlen=max(n))
            for x, at, n in zip(inputs, shared, lists, strict=True)
        ]
        return attend(*(x.transpose(1, 2) for x in blocks)).transpose(1, 2).values()

    forwards = {"looped": looped, "padded": padded}
    if device == "cuda":  # On the CPU, nested tensors hold all the scores.
        forwards["nested"] = nested
        with_gradient(nested, inputs)()  # The first call takes seconds.
    if dtype == torch.bfloat16:
        from torch.nn.attention.varlen import varlen_attn

        starts = [at.int() for at in offsets[:2]]
        forwards["varlen_attn"] = partial(varlen_attn, *inputs, *starts, *longest[:2])
    return {name: with_gradient(forward, inputs) for name, forward in forwards.items()}


def _layer(spec: Spec, device: str) -> Ways:
    x = torch.randn(*spec.shape, device=device)
    width = spec.shape[1]
    if spec.operation == "rms-norm":
        norm = nn.RMSNorm(width, 1e-6).to(device)
        calls = {"PyTorch": lambda: norm(x), COMPILED: compiled(lambda: norm(x))}
        return {name: with_gradient(call, [x, norm.weight]) for name, call in calls.items()}
    torch.backends.cudnn.allow_tf32 = False  # As in Sheaf, and in PyTorch's other products.
    gru = nn.GRU(width, width).to(device)
    # The orders of the rows are found once, outside the clock.
    lengths = [n for n in spec.lengths if n > 0]
    bags = torch.arange(len(x), device=device).split(lengths)
    places = nn.utils.rnn.pack_sequence(list(bags), enforce_sorted=False)
    back = places.data.argsort()
    grid = nn.utils.rnn.pad_sequence(list(bags))
    real = torch.cat([torch.arange(n) * len(lengths) + k for k, n in enumerate(lengths)]).to(device)

    def packed() -> Tensor:
        rows = nn.utils.rnn.PackedSequence(x.index_select(0, places.data), places.batch_sizes)
        return gru(rows)[0].data.index_select(0, back)

    def padded() -> Tensor:
        return gru(functional.embedding(grid, x))[0].flatten(0, 1).index_select(0, real)

    forwards = {"packed": packed} | ({"padded": padded} if grid.numel() < 8 * len(x) else {})
    return {name: with_gradient(run, [x, *gru.parameters()]) for name, run in forwards.items()}


def _grouping(spec: Spec, device: str) -> Ways:
    if spec.operation == "group-by":
        kinds = torch.randint(spec.count, spec.shape, device=device)
        ids = kinds if spec.layout == "dense" else kinds * 0x61C8864680B583EB
        return {"torch.unique": partial(torch.unique, ids, return_inverse=True)}
    lengths = torch.tensor(np.asarray(spec.lengths), device=device)
    ends = lengths.cumsum(0)
    which = torch.arange(spec.count, device=device) * 7919 % len(lengths)

    def select() -> Tensor:
        chosen = lengths[which]
        shifts = torch.repeat_interleave(ends[which] - chosen.cumsum(0), chosen)
        return shifts + torch.arange(len(shifts), device=device)

    return {"PyTorch": select}


def _lenet(spec: Spec, device: str) -> Ways:
    x = input_of(spec, device)
    labels = torch.arange(len(x), device=device) % 10
    model = nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    ).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)

    def step() -> None:
        functional.cross_entropy(model(x), labels).backward()
        optimizer.step()
        optimizer.zero_grad()

    return {"PyTorch": step}


def ways(spec: Spec, device: str) -> Ways:
    """Skipping NaN is judged against Sheaf's own plain reduction."""
    makers = {"attention": _attention, "layer": _layer, "group": _grouping, "lenet": _lenet}
    return makers[spec.family](spec, device) if spec.family in makers else {}
