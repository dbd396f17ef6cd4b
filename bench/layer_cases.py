"""The family `layers`: PyTorch Geometric's convolutions, as they are and converted."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch_geometric
from torch import Tensor
from torch_geometric import nn
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, to_torch_csr_tensor

from layer_case import CSR, OURS, Case, Setup

HEADS = 4
RELATIONS = 8
PNA = (["mean", "min", "max", "std"], ["identity", "amplification", "attenuation"])

# Its heuristic waits for the GPU, to choose a kernel that needs pyg-lib.
torch_geometric.backend.use_segment_matmul = False


def _gin(width: int, **_: Any) -> Any:
    linear = partial(torch.nn.Linear, width, width)
    return nn.GINConv(torch.nn.Sequential(linear(), torch.nn.ReLU(), linear()))


# Each takes the width, whether the layer itself adds the self-loops, and a histogram of degrees.
LAYERS: dict[str, Callable[..., Any]] = {
    "gcn": lambda width, loops, **_: nn.GCNConv(width, width, normalize=loops),
    "sage-mean": lambda width, **_: nn.SAGEConv(width, width, "mean"),
    "sage-max": lambda width, **_: nn.SAGEConv(width, width, "max"),
    "gin": _gin,
    "gat": lambda width, loops, **_: nn.GATConv(width, width // HEADS, HEADS, add_self_loops=loops),
    "gatv2": lambda width, loops, **_: nn.GATv2Conv(
        width, width // HEADS, HEADS, add_self_loops=loops
    ),
    "transformer": lambda width, **_: nn.TransformerConv(width, width // HEADS, HEADS),
    "pna": lambda width, degrees, **_: nn.PNAConv(width, width, *PNA, degrees),
    "rgcn": lambda width, **_: nn.RGCNConv(width, width, RELATIONS),
}


def _graph(nodes: int, edges: int, device: str) -> Tensor:
    """Distinct edges without self-loops, in no order. A few nodes have many."""
    ends = (torch.rand(2, edges * 5 // 4, device=device).square() * nodes).long()
    pairs = (ends[0] * nodes + ends[1])[ends[0] != ends[1]].unique()
    pairs = pairs[torch.randperm(len(pairs), device=device)[:edges]]
    return torch.stack([pairs // nodes, pairs % nodes])


def _prepared(kind: str, way: str, nodes: int, edges: Tensor, *types: Tensor) -> list[Any]:
    """What an expert gives a peer's layer. Its own self-loops would wait for the GPU."""
    rest: list[Any] = list(types)
    if kind in ("gcn", "gat", "gatv2"):
        edges = add_self_loops(edges, num_nodes=nodes)[0]
    if kind == "gcn":
        edges, *rest = gcn_norm(edges, None, nodes, add_self_loops=False)
    if way == CSR:
        return [to_torch_csr_tensor(edges.flip(0), *rest, size=(nodes, nodes))]
    return [edges, *rest]


def _make(
    kind: str, width: int, nodes: int, edges: int, new: bool, device: str, way: str
) -> Setup | None:
    # The other layers gather a row for each edge from a matrix too.
    products = ["gcn", "sage-mean", "gin"] + ["sage-max"] * (device == "cpu")
    if way == CSR and kind not in products:
        return None
    x = torch.randn(nodes, width, device=device, requires_grad=True)
    graphs = [[_graph(nodes, edges, device)] for _ in range(4 if new else 1)]
    if kind == "rgcn":
        graphs = [[*graph, torch.randint(RELATIONS, (edges,), device=device)] for graph in graphs]
    degrees = graphs[0][0][1].bincount(minlength=nodes).bincount().cpu()
    layer = LAYERS[kind](width, loops=way in OURS, degrees=degrees).to(device)
    leaves = [x, *layer.parameters()]
    if way in OURS:
        import sheaf

        sheaf.pyg.convert(layer)
    elif new:
        return Setup(lambda *graph: layer(x, *_prepared(kind, way, nodes, *graph)), graphs, leaves)
    else:
        graphs = [_prepared(kind, way, nodes, *graph) for graph in graphs]
    return Setup(lambda *graph: layer(x, *graph), graphs, leaves)


def cases(device: str) -> list[Case]:
    share = 1 if device == "cuda" else 8
    sizes = {"kept": (200_000 // share, 3_000_000 // share, False), "new": (5_000, 25_000, True)}
    return [
        Case(
            "layers",
            f"{kind}/{width}/{name}",
            not new,
            partial(_make, kind, width, nodes, edges, new),
            new,
        )
        for name, (nodes, edges, new) in sizes.items()
        for kind in LAYERS
        for width in (64, 256)
    ]
