"""JAX's transforms. Its arrays outside them are tested beside those of NumPy."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sheaf
from cases import EVERY, KEYS, SOURCES, TARGETS, each_case, each_operation, numbers
from sheaf import Segments

jax = pytest.importorskip("jax")
import jax.numpy as jnp  # noqa: E402
from jax.test_util import check_grads  # noqa: E402


@pytest.fixture(params=["cpu", "cuda"], autouse=True)
def place(request):
    """JAX's default device."""
    try:
        (first, *_) = jax.devices(request.param)
    except RuntimeError:
        if os.environ.get("SHEAF_REQUIRE_CUDA") == "1":
            raise
        pytest.skip("there is no GPU")
    with jax.default_device(first):
        yield first


@pytest.fixture
def wide():
    with jax.enable_x64(True):
        yield


def traced(name, over):
    """The bags are made inside, of traced keys."""

    def function(x, w, keys):
        return EVERY[name](x, w, 0 if over == "axis" else Segments.from_keys(keys, 3))

    return function


@each_case
def test_jit_and_two_orders_of_gradients(name, over, wide, place):
    function, keys = jax.jit(traced(name, over)), jnp.array(KEYS)
    found = function(*numbers(), keys)
    assert found.devices() == {place}
    assert_allclose(found, traced(name, over)(*numbers(), KEYS), rtol=1e-12)
    given = tuple(map(jnp.array, numbers()))
    order = 2 if over == "bags" else 1
    check_grads(lambda x, w: function(x, w, keys), given, order, ["rev"], eps=1e-5)


@each_operation
def test_32_bits_and_vmap(name):
    function, misses = traced(name, "bags"), sheaf._core.stash_misses()

    def loss(x, w, keys):
        y = function(x, w, keys)
        return jnp.sin(y).sum(), y

    both = jax.grad(loss, (0, 1), has_aux=True)
    xs, ws = (jnp.array(each) for each in zip(numbers(0), numbers(1), strict=True))
    keys, one = jnp.array(KEYS), jax.jit(both)
    wanted = jax.tree.map(lambda *y: np.stack(y), *[one(xs[i], ws[i], keys) for i in range(2)])
    assert wanted[1].dtype == np.float32
    assert_allclose(wanted[1][0], function(*numbers(), KEYS), rtol=1e-5, atol=1e-6)
    assert sheaf._core.stash_misses() == misses
    found = jax.jit(jax.vmap(both, (0, 0, None)))(xs, ws, keys)
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-4, atol=1e-5), found, wanted)


def test_jacobians_and_gradients_of_batches(wide):
    x, bags = jnp.array(numbers()[0]), Segments.from_keys(KEYS)

    def theirs(x):
        terms = jnp.exp(x)
        return terms / jax.ops.segment_sum(terms, jnp.array(KEYS), 3)[jnp.array(KEYS)]

    for transform in [
        jax.jacrev,
        lambda f: jax.jacrev(jax.jacrev(lambda x: f(x)[0, 0])),
        lambda f: jax.grad(lambda x: jax.vmap(f, 1)(x)[0, 0]),
        lambda f: jax.grad(jax.checkpoint(lambda x: f(x)[0, 0])),
    ]:
        found = transform(lambda x: sheaf.softmax(x, bags))(x)
        assert_allclose(found, transform(theirs)(x), atol=1e-12)


def test_each_sample_can_have_its_own_bags():
    x, keys = jnp.array([1.0, 2, 4]), jnp.array([[0, 0, 1], [1, 0, 1]])
    found = jax.vmap(lambda k: sheaf.sum(x, Segments.from_keys(k, 2)))(keys)
    assert found.tolist() == [[3, 4], [2, 5]]


MAKERS = {
    "keys": (lambda a: Segments.from_keys(a, 3), KEYS),
    "many bags": (lambda a: Segments.from_keys(a, 300), KEYS),
    "lengths": (Segments.from_lengths, [2, 0, 4]),
    "offsets": (lambda a: Segments.from_offsets(a, 6), [0, 2, 2, 6]),
    "edges": (lambda a: Segments.from_edges(a[0], a[1], 6, 3), [SOURCES, TARGETS]),
}


@pytest.mark.parametrize(("make", "given"), MAKERS.values(), ids=MAKERS)
def test_bags_go_into_jit_and_come_out(make, given):
    x, own = jnp.array(numbers()[0]), make(given)
    wanted = sheaf.sum(np.asarray(x), own)
    counts = jax.jit(jax.grad(lambda x, bags: sheaf.sum(x, bags).sum()))
    out_of_jit = jax.jit(make)(jnp.array(given))
    for bags in (own, make(jnp.array(given)), out_of_jit, pickle.loads(pickle.dumps(out_of_jit))):
        assert_allclose(jax.jit(sheaf.sum)(x, bags), wanted, rtol=1e-6)
        assert_allclose(jax.jit(lambda x, bags=bags: sheaf.sum(x, bags))(x), wanted, rtol=1e-6)
        assert_allclose(sheaf.sum(x, bags), wanted, rtol=1e-6)
        assert counts(x, bags).sum() == x.size
        assert_array_equal(bags.lengths(), own.lengths())


def test_a_program_groups_once():
    def loss(x, keys):
        bags = Segments.from_keys(keys, 3)
        return (sheaf.median(x, bags, empty=0) * sheaf.var(x, bags, empty=0)).sum()

    text = jax.jit(jax.grad(loss)).lower(jnp.ones((6, 2)), jnp.array(KEYS)).as_text()
    names = ["from_keys", "split_keys", "median", "var"]
    assert [text.count(f'operation = "{name}"') for name in names] == [1, 1, 2, 2]


def test_large_arrays_keep_the_order_of_the_stream():
    random = np.random.default_rng(0)
    x, keys = random.random((200_000, 8), np.float32), random.integers(0, 1000, 200_000)

    def pool(x, keys):
        bags = Segments.from_keys(keys, 1000)
        shares = sheaf.softmax(x[:, 0] * 2, bags)
        return sheaf.sum(x + 1, bags, weights=shares) - sheaf.median(x * x, bags)

    compiled = jax.jit(pool)
    first, *rest = [compiled(x, keys) for _ in range(3)]
    assert_allclose(first, pool(x, keys), rtol=1e-5)
    assert_array_equal(rest, [first, first])


def test_types_under_jit():
    x = jnp.array([200, 100, 7], jnp.uint8)
    found = jax.jit(lambda x: (sheaf.max(x), sheaf.sum(x), sheaf.median(x), sheaf.argmin(x)))(x)
    assert [y.tolist() for y in found] == [200, 307, 100, 2]
    assert [y.dtype for y in found] == [jnp.uint8, jnp.int32, jnp.float32, jnp.int32]
    mean = jax.jit(lambda x: sheaf.mean(x, weights=[3e60, 1e60]))(jnp.array([1, -1], jnp.bfloat16))
    assert (mean.tolist(), mean.dtype) == (0.5, jnp.bfloat16)
    assert jax.jit(lambda x: sheaf.max(x, 0, empty=2**40))(jnp.ones((0, 2))).tolist() == [2**40] * 2


def test_errors_under_jit():
    x = jnp.array([2**30, 2**30])
    for error, message, function in [
        (RuntimeError, "must fit int32", sheaf.sum),
        (RuntimeError, "from_keys: key 1073741824 ", lambda x: Segments.from_keys(x, 2).lengths()),
        (RuntimeError, "the bags are for 1 rows", lambda x: sheaf.max(x, Segments.from_keys([0]))),
        (IndexError, "sum: dimension 1 is out of range", lambda x: sheaf.sum(x, 1)),
        (ValueError, "outside jax.jit", sheaf.group_by),
        (jax.errors.ConcretizationTypeError, "concrete", Segments.from_keys),
    ]:
        with pytest.raises((error, ValueError), match=message):
            jax.block_until_ready(jax.jit(function)(x))


def test_either_can_be_imported_first(place):
    if place.platform != "cpu":
        pytest.skip("the order of imports does not depend on the device")
    check = "assert jax.jit(sheaf.sum)(jax.numpy.ones(2), sheaf.Segments.from_keys([0, 0])) == 2"
    for modules in ("sheaf, jax", "jax, sheaf"):
        code = f"import {modules}, sys; {check}; assert 'torch' not in sys.modules"
        subprocess.run([sys.executable, "-c", code], check=True)
