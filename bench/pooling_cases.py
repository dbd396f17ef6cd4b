"""The family `poolings`: the mean, attention and normalising within bags whose keys are new."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn, utils

from layer_case import CSR, OURS, Case, Setup

ROWS_IN_BAG = 20


def _mean_by_matrix(x: Tensor, size: int, is_sorted: bool, keys: Tensor) -> Tensor:
    keys, rows = (keys, torch.arange(len(x), device=x.device)) if is_sorted else keys.sort()
    offsets = torch._convert_indices_from_coo_to_csr(keys, size)
    matrix = torch.sparse_csr_tensor(offsets, rows, x.new_ones(len(x)), (size, len(x)))
    return matrix @ x / offsets.diff().clamp(min=1)[:, None]


def _make(kind: str, rows: int, width: int, is_sorted: bool, device: str, way: str) -> Setup | None:
    size = rows // ROWS_IN_BAG
    x = torch.randn(rows, width, device=device, requires_grad=True)
    scores = torch.randn(rows, 1, device=device, requires_grad=True)
    drawn = [torch.randint(size, (rows,), device=device) for _ in range(4)]
    batches = [[keys.sort().values if is_sorted else keys] for keys in drawn]
    if way == CSR:
        mean = partial(_mean_by_matrix, x, size, is_sorted)
        return Setup(mean, batches, [x]) if kind == "mean" else None
    library: Any = nn
    if way in OURS:
        import sheaf

        library = sheaf.pyg
    if kind == "mean":
        return Setup(lambda keys: library.global_mean_pool(x, keys, size), batches, [x])
    if kind == "norm":
        norm = library.GraphNorm(width).to(device)
        return Setup(lambda keys: norm(x, keys, size), batches, [x, *norm.parameters()])

    def attend(keys: Tensor) -> Tensor:
        if way in OURS:
            return sheaf.softmax_sum(x, scores, sheaf.Segments.from_keys(keys, size))
        return utils.scatter(utils.softmax(scores, keys, num_nodes=size) * x, keys, 0, size)

    return Setup(attend, batches, [x, scores])


def cases(device: str) -> list[Case]:
    """A batch of graphs has sorted keys, and the targets of edges are in no order."""
    sizes = {"large": (2_000_000 // (1 if device == "cuda" else 8), 64), "small": (5_000, 128)}
    return [
        Case(
            "poolings",
            f"{kind}/{order}/{name}",
            name == "large",
            partial(_make, kind, rows, width, order == "sorted"),
            new=True,
        )
        for name, (rows, width) in sizes.items()
        for kind in ("mean", "attention", "norm")
        for order in ("sorted", "shuffled")
    ]
