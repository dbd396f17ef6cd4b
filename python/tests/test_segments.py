"""A `Segments` gives one answer, whatever becomes of the arrays that it was made from."""

import copy
import pickle

import numpy as np
import pytest

import sheaf
from sheaf import Segments

X = [1.0, 2, 4, 8]
# How to make the bags, from which numbers, and what overwrites those. All sum X to [3, 12].
KINDS = {
    "keys": (lambda a: Segments.from_keys(a, 2), [0, 0, 1, 1], [0, 1, 0, 1]),
    "many bags": (lambda a: Segments.from_keys(a, 300), [0, 0, 1, 1], [0, 1, 0, 1]),
    "lengths": (Segments.from_lengths, [2, 2], [1, 3]),
    "offsets": (Segments.from_offsets, [0, 2, 4], [0, 1, 4]),
    "offsets and rows": (lambda a: Segments.from_offsets(a, 4), [0, 2, 4], [0, 1, 4]),
    "edges": (
        lambda a: Segments.from_edges(a[0], a[1], 4, 2),
        [[0, 1, 2, 3], [0, 0, 1, 1]],
        [[0, 0, 0, 0], [0, 1, 0, 1]],
    ),
}
each_kind = pytest.mark.parametrize(("make", "numbers", "others"), KINDS.values(), ids=KINDS)


def copies(bags):
    return [bags, copy.copy(bags), copy.deepcopy(bags), pickle.loads(pickle.dumps(bags))]


@each_kind
def test_numpy(make, numbers, others):
    given = np.array(numbers)
    bags = make(given)
    given[:] = others
    for each in copies(bags):
        assert sheaf.sum(X, each)[:2].tolist() == [3, 12]


@pytest.mark.parametrize("size", [256, 257])
def test_many_keys(size):
    keys = np.arange(2001) % size
    bags, lengths = Segments.from_keys(keys), np.bincount(keys).tolist()
    keys[:] = 0
    assert [each.lengths().tolist() for each in copies(bags)] == [lengths] * 4


@each_kind
def test_jax(make, numbers, others):
    jnp = pytest.importorskip("jax.numpy")
    given = jnp.array(numbers)
    bags = make(given)
    given.delete()
    for each in copies(bags):
        assert sheaf.sum(X, each)[:2].tolist() == [3, 12]


@each_kind
def test_pytorch_eager_and_compiled(make, numbers, others, device):
    torch = pytest.importorskip("torch")
    torch.compiler.reset()
    compiled = torch.compile(sheaf.sum, fullgraph=True, backend="aot_eager")
    x = torch.tensor(X, device=device)
    for maker in (make, torch.compile(lambda a: make(a), fullgraph=True, backend="aot_eager")):
        given = torch.tensor(numbers, device=device)
        bags = maker(given)
        given.copy_(torch.tensor(others))
        assert compiled(x, bags)[:2].tolist() == [3, 12]
        for each in copies(bags):
            assert sheaf.sum(x, each)[:2].tolist() == [3, 12]


def test_inductor_keeps_the_copy(device):
    torch = pytest.importorskip("torch")
    keys = torch.tensor([0, 0, 1, 1], device=device)
    bags = torch.compile(lambda keys: Segments.from_keys(keys, 2), fullgraph=True)(keys)
    keys.zero_()
    assert sheaf.sum(torch.tensor(X, device=device), bags).tolist() == [3, 12]
