"""PyTorch's ways to do the rows of everyday.cpp."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from rows import Spec
from torch_peers import Ways, input_of


def _step_on_rows(spec: Spec, device: str) -> Callable[[], None]:
    count, width = spec.shape
    table = nn.Embedding(count, width, sparse=True, device=device)
    rows = torch.randint(count, (spec.count,), device=device)
    seed = torch.randn(spec.count, width, device=device)
    kind = torch.optim.SGD if spec.operation == "sgd-rows" else torch.optim.SparseAdam
    optimizer = kind(table.parameters(), lr=1e-3)

    def step() -> None:
        table(rows).backward(seed)
        optimizer.step()
        optimizer.zero_grad()

    return step


def ways(spec: Spec, device: str) -> Ways:
    name = spec.operation
    if name.endswith("-rows"):
        return {"PyTorch": _step_on_rows(spec, device)}
    x = input_of(spec, device)
    integers = partial(torch.randint, device=device)
    if name == "normal":
        return {"PyTorch": partial(torch.randn, spec.shape, device=device)}
    if name == "linear":
        layer = nn.Linear(x.shape[1], spec.count, device=device).requires_grad_(False)
        return {"PyTorch": partial(nn.functional.linear, x, layer.weight, layer.bias)}
    if name == "gather-columns":
        at = integers(x.shape[1], (spec.count,))
        return {
            "index_select": partial(x.index_select, 1, at),
            "gather": partial(x.gather, 1, at.expand(len(x), -1)),
        }
    if name == "take-along":
        return {"PyTorch": partial(x.gather, 1, integers(x.shape[1], (len(x), spec.count)))}
    if name == "nonzero":
        return {"PyTorch": (x > spec.count).nonzero}
    if name == "mod":
        numbers = integers(2**31 - 1, spec.shape) if spec.layout == "integers" else x * 1000
        return {"PyTorch": partial(torch.fmod, numbers, 37)}
    if name == "search-sorted":
        among = torch.randn(spec.count, device=device).sort().values
        return {"PyTorch": partial(torch.searchsorted, among, x)}
    if name == "gelu":
        seed = torch.randn_like(x.requires_grad_())
        return {"PyTorch": lambda: torch.autograd.grad(nn.functional.gelu(x), x, seed)}
    if name == "count":
        gappy = x.where(x <= 1, torch.nan)
        return {"PyTorch": lambda: (gappy == gappy).sum(1)}
    if name == "rank":
        ranks = torch.arange(1, x.shape[1] + 1, dtype=torch.float64, device=device).expand(x.shape)
        empty = partial(torch.empty_like, ranks, memory_format=torch.contiguous_format)
        return {"PyTorch": lambda: empty().scatter_(1, x.argsort(dim=1, stable=True), ranks)}
    if name == "count-distinct":
        labels = integers(spec.count, spec.shape)
        return {"PyTorch": lambda: labels.sort(1).values.diff().count_nonzero(1) + 1}
    return {"PyTorch": partial(x.cumsum, 1)}
