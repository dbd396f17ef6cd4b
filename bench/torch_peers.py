"""PyTorch's and NumPy's ways to do each row."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cases import CASES
from rows import GRAPH, Spec
from torch_bags import Bags

Ways = dict[str, Callable[[], Any]]


def input_of(spec: Spec, device: str) -> Tensor:
    if spec.limit:
        return torch.randint(spec.limit, spec.shape, dtype=torch.int32, device=device)
    if spec.values == "labels":
        return torch.randint(100, spec.shape, device=device).float()
    if spec.values == "fractions":
        return torch.randint(1 << 23, spec.shape, device=device).float() / (1 << 23)
    flat = torch.randn(math.prod(spec.shape) + spec.offset, device=device)
    return flat[spec.offset :].view(spec.shape)


def keys_of(spec: Spec, device: str) -> Tensor:
    ids = torch.repeat_interleave(torch.tensor(np.asarray(spec.lengths), device=device))
    return ids[torch.randperm(len(ids), device=device)]


def given_of(spec: Spec, device: str) -> Tensor:
    """The keys or the offsets of a whole job."""
    if spec.by_keys:
        return keys_of(spec, device)
    return functional.pad(torch.tensor(np.asarray(spec.lengths), device=device).cumsum(0), (1, 0))


def _dense(spec: Spec, x: Tensor) -> Ways:
    case = CASES[spec.operation]
    dim = max(spec.dim, 0)  # A row over all the elements has a vector for its input.
    operands = case.operands(x, spec.count)
    ways: Ways = {}
    for name, function in ({"PyTorch": case.along} | case.others).items():
        if name != "NumPy":
            ways[name] = partial(function, *operands, dim)
        elif not x.is_cuda:
            ways[name] = partial(function, *(operand.numpy() for operand in operands), dim)
    return ways


def _native(spec: Spec, x: Tensor, reduce: str) -> Ways:
    """PyTorch's own kernels for bags, with all that they need made beforehand."""
    lengths = torch.tensor(np.asarray(spec.lengths), device=x.device)
    bags, operation = len(lengths), spec.operation
    ids = torch.repeat_interleave(lengths)
    if spec.by_keys:
        ids = ids[torch.randperm(len(ids), device=x.device)]
    offsets = functional.pad(lengths.cumsum(0), (1, 0))
    rows = ids.argsort(stable=True)
    cells = ids[:, None].expand_as(x)
    ways: Ways = {
        "embedding_bag": lambda: functional.embedding_bag(rows, x, offsets[:-1], mode=operation),
        "scatter_reduce": lambda: x.new_zeros(bags, x.shape[1]).scatter_reduce_(
            0, cells, x, reduce, include_self=operation == "sum"
        ),
    }
    if not spec.by_keys:
        ways["segment_reduce"] = lambda: torch.segment_reduce(
            x, operation, offsets=offsets, unsafe=True
        )
    if not spec.by_keys and bags <= 100 and min(spec.lengths) > 0:
        sizes = list(spec.lengths)
        ways = {"loop": lambda: torch.stack([getattr(b, reduce)(0) for b in x.split(sizes)])} | ways
    return ways


def _segmented(spec: Spec, x: Tensor) -> Ways:
    case, count = CASES[spec.operation], len(spec.lengths)
    x.requires_grad_(spec.gradient)
    if case.native:
        ways = _native(spec, x, case.native)
    else:
        bags = Bags(case.ways[0], given_of(spec, x.device.type), spec.by_keys, len(x), count)
        ways = {bags.way: partial(case.in_bags, bags, x)}
    if not spec.gradient:
        return ways
    seed = torch.randn(count, x.shape[1], device=x.device)

    def both(forward: Callable[[], Tensor]) -> Any:
        return torch.autograd.grad(forward(), x, seed)

    return {name: partial(both, forward) for name, forward in ways.items()}


def _training_step(spec: Spec, x: Tensor, capturable: bool) -> Callable[[], None]:
    *widths, attention = spec.layers
    sizes = [
        *zip(widths, widths[1:], strict=False),
        (widths[-1], attention),
        (widths[-1], attention),
    ]
    sizes += [(attention, 1), (widths[-1], 1)]
    layers = nn.ModuleList(nn.Linear(a, b, device=x.device) for a, b in sizes)
    *encoder, content, gate, score, classifier = layers
    score.register_parameter("bias", None)  # It would cancel in the softmax.
    optimizer = torch.optim.AdamW(layers.parameters(), 1e-5, fused=True, capturable=capturable)
    bags = len(spec.lengths)
    ids = torch.repeat_interleave(torch.tensor(np.asarray(spec.lengths))).to(x.device)
    labels = torch.rand(bags, 1, device=x.device)

    def pool(h: Tensor, scores: Tensor) -> Tensor:
        if bags == 1:
            return scores.softmax(0).T @ h
        peaks = scores.new_zeros(bags, 1)
        peaks.scatter_reduce_(0, ids[:, None], scores.detach(), "amax", include_self=False)
        terms = (scores - peaks.index_select(0, ids)).exp()
        totals = terms.new_zeros(bags, 1).index_add_(0, ids, terms)
        return h.new_zeros(bags, h.shape[1]).index_add_(0, ids, terms * h) / totals

    def loss() -> Tensor:
        h = x
        for layer in encoder:
            h = layer(h).relu_()
        logits = classifier(pool(h, score(content(h).tanh() * gate(h).sigmoid())))
        return functional.binary_cross_entropy_with_logits(logits, labels)

    if spec.operation == "mixed":
        loss = torch.autocast(x.device.type, torch.bfloat16, cache_enabled=not capturable)(loss)

    def step() -> None:
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def _training(spec: Spec, x: Tensor) -> Ways:
    ways: Ways = {"PyTorch": _training_step(spec, x, capturable=False)}
    if x.is_cuda:
        step = _training_step(spec, x, capturable=True)
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                step()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            step()
        ways[GRAPH] = lambda: (graph.replay(), step)  # The step owns the tensors.
    return ways


def ways(spec: Spec, device: str) -> Ways:
    if spec.family == "segments" or (spec.family == "switches" and spec.lengths):
        return {}
    x = input_of(spec, device)
    if spec.family == "overhead":
        return {"PyTorch": partial(x.requires_grad_().add, x)}
    if spec.family == "train":
        return _training(spec, x)
    if spec.family == "split":
        return {"PyTorch": lambda: (x.sort(stable=True), x.bincount(minlength=spec.limit))}
    return _segmented(spec, x) if spec.lengths else _dense(spec, x)
