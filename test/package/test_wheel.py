"""The Python package, installed in a fresh environment and used with no compiler in reach.

SHEAF_PACKAGE is a wheel or a git URL. The package's own tests run with each version of PyTorch that
SHEAF_TORCH lists.
"""

import os
import re
import sys
from pathlib import Path

import pytest

from programs import TESTS, has, read, run

PACKAGE = os.environ["SHEAF_PACKAGE"]
if os.path.exists(PACKAGE):
    PACKAGE = os.path.abspath(PACKAGE)
READERS_LIBRARIES = ["CLI11", "Csv", "HDF5", "PNG", "simdjson", "Zip", "ZLIB"]
USE = """
import numpy, sheaf, sheaf.mil
bags = sheaf.Segments.from_keys([1, 0, 1])
assert sheaf.median(numpy.array([1.0, 5, 2]), bags).tolist() == [5, 1.5]
"""


def install(*arguments):
    if not os.path.exists("env"):
        run([sys.executable, "-m", "venv", "env"])
    run(["env/bin/pip", "install", "--disable-pip-version-check", "--no-compile", *arguments])


def alone(*command, **wanted):
    return run(["env", "-i", f"PATH={Path('env/bin').absolute()}", *command], **wanted)


def test_the_package_and_its_program_work():
    install(PACKAGE)
    alone("python", "-c", USE)
    alone("sheaf-mil", "demo", out="top_instance_planted")


@pytest.mark.skipif(not PACKAGE.endswith(".whl"), reason="only a wheel bundles libraries")
def test_a_wheel_brings_its_libraries_and_their_licences():
    install(PACKAGE)
    [site] = Path("env").absolute().glob("lib/*/site-packages")
    # Only what every Linux has, and NVIDIA's, may come from outside the wheel.
    usual = (
        r"lib(c|m|z|stdc\+\+|gcc_s|resolv|rt|dl|pthread|cublas|cublasLt)\.so|linux-vdso|ld-linux"
    )
    for pattern in "_core*.so", "_mil*.so", "sheaf-mil":
        [file] = site.glob(f"sheaf/{pattern}")
        loaded = run(["ldd", file]).out.splitlines()
        assert [
            line for line in loaded if not has(f"=> {re.escape(str(site))}|{usual}", line)
        ] == []
    [licences] = site.glob("sheaf_tensor-*/licenses")
    assert "GCC RUNTIME LIBRARY EXCEPTION" in read(licences / "libgomp1")


@pytest.mark.skipif(PACKAGE.endswith(".whl"), reason="a wheel is built already")
def test_the_reductions_need_none_of_the_readers_libraries():
    hidden = [f"cmake.define.CMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in READERS_LIBRARIES]
    install(PACKAGE, *(f"--config-settings={setting}" for setting in hidden))
    alone("python", "-c", USE)
    alone("sheaf-mil", "demo", code=1, err="built without sheaf-mil")


@pytest.mark.parametrize("version", os.environ.get("SHEAF_TORCH", "").split())
def test_the_tests_pass_with_pytorch(version):
    install(PACKAGE, "pytest", "hypothesis", "pandas", f"torch=={version}")
    run(["env/bin/python", "-m", "pytest", "-q", TESTS.parent / "python/tests"])
