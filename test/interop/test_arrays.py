"""NumPy and safetensors write files, Sheaf copies them, and they read the copies."""

import itertools
import subprocess

import ml_dtypes
import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from programs import BIN

KEPT = {name: name for name in ["f2", "f4", "f8", "i4", "i8", "b1"]}
READ_AS = KEPT | {"i1": "i4", "u1": "i4", "i2": "i4", "u2": "i4", "u4": "i8", "u8": "i8"}
SHAPES = [(), (0,), (5,), (3, 0), (2, 3), (2, 3, 4, 2)]
random = np.random.default_rng(1)


def draw(name, shape):
    if name[0] in "iu":
        most = min(np.iinfo(name).max, 2**63 - 1)
        return np.asarray(random.integers(np.iinfo(name).min, most, shape, name, endpoint=True))
    values = np.asarray(random.normal(size=shape))
    return np.asarray(values > 0) if name == "b1" else values.astype(name)


def copy(path):
    to = path.with_stem("copy")
    subprocess.run([BIN / "sheaf-interop", "copy", path, to], check=True)
    return to


def check(found, array, dtype):
    np.testing.assert_array_equal(found, array.astype(dtype), strict=True)


def test_npy_files_come_back_the_same(tmp_path):
    path = tmp_path / "array.npy"
    cases = itertools.product(READ_AS, SHAPES, ["C<", "F<", "F>"])
    for turn, (name, shape, (order, ends)) in enumerate(cases):
        array = np.asarray(draw(name, shape), ends + name, order)
        with path.open("wb") as file:
            np.lib.format.write_array(file, array, version=(1 + turn // 3 % 3, 0))
        check(np.load(copy(path)), array, READ_AS[name])


def test_safetensors_come_back_the_same(tmp_path):
    path = tmp_path / "arrays.safetensors"
    arrays = {f"{name} é {shape}": draw(name, shape) for name in READ_AS for shape in SHAPES}
    arrays["brain"] = draw("f4", (7,)).astype(ml_dtypes.bfloat16)
    metadata = {"note": 'a "[quoted]"\nline ü'}
    save_file(arrays, path, metadata)
    with safe_open(copy(path), "np") as file:
        assert file.metadata() == metadata
        assert sorted(file.keys()) == sorted(arrays)
        for key, array in arrays.items():
            check(file.get_tensor(key), array, READ_AS.get(key[:2], array.dtype))
