"""What users pickled with a release opens whole. The files were made by 0.1.0, and never change."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import sheaf

FORMATS = Path(__file__).parents[2] / "test/formats"
# Each bag's rows, of five.
MEMBERS = {
    "keys": [[1, 4], [], [0, 2, 3], []],
    "lengths": [[0, 1], [], [2, 3, 4]],
    "offsets": [[0], [], [1, 2, 3, 4]],
    "edges": [[4], [4, 0, 1], []],
    "group_by": [[1, 4], [3], [0, 2]],
}


def stored(name):
    return pickle.loads((FORMATS / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_segments_of_each_kind(library):
    array_type = np.ndarray if library == "numpy" else pytest.importorskip("torch").Tensor
    every = stored(f"segments-{library}-1")
    assert every.keys() == MEMBERS.keys()
    for kind, members in MEMBERS.items():
        for bags in (every[kind], pickle.loads(pickle.dumps(every[kind]))):
            assert (len(bags), bags.rows, type(bags.lengths())) == (len(members), 5, array_type)
            assert bags.lengths().tolist() == [len(rows) for rows in members]
            sums = [sum(10**row for row in rows) for rows in members]
            assert sheaf.sum(10 ** np.arange(5), bags).tolist() == sums
    weighted = sheaf.sum(np.ones(5), every["edges"], edge_weights=[1, 2, 4, 8])
    assert weighted.tolist() == [4, 11, 0]


def test_a_converted_model(device):
    torch, nn = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.nn")
    ours = stored("pyg-1")
    assert {type(part).__module__ for part in ours.aggr_module.aggrs} == {"sheaf.pyg"}
    assert ours.lin_l.bias.tolist() == pytest.approx([0.0217, -0.1475], abs=1e-4)
    parts = ["sum", "mean", "max", "min", "var", "std", "median"]
    parts += [nn.SoftmaxAggregation(0.5, learn=True), nn.QuantileAggregation(1 / 3, "lower")]
    theirs = nn.SAGEConv(2, 2, aggr=nn.MultiAggregation(parts))
    theirs.load_state_dict(ours.state_dict())
    x = torch.tensor([[0.0, 3], [1, -1], [2, 5], [4, 2]])
    edges = torch.tensor([[0, 1, 2, 3, 0, 2, 1], [0, 0, 0, 0, 1, 1, 3]])
    torch.testing.assert_close(ours(x, edges), theirs(x, edges))
    torch.testing.assert_close(
        ours.to(device)(x.to(device), edges.to(device)).cpu(), theirs(x, edges)
    )
